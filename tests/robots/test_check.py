import json
import re

import matplotlib.image
import numpy as np
import pytest

import gpusim
from gpusim.cli import main
from gpusim.config.robot import RobotSpec
from gpusim.errors import GpusimError
from gpusim.render.filming.picture import draw
from gpusim.robots.check import describe, summary
from gpusim.robots.drop import stands
from gpusim.robots.editable_yaml import editable_yaml
from gpusim.robots.load import load_robot


def test_the_summary_and_description(urdf, load):
    robot = load(urdf)
    facts = json.loads(json.dumps(summary(robot, stands(robot))))
    assert (facts["mass"], facts["num_actions"], facts["stands"]) == (12.1, 12, True)
    assert facts["feet"] == ["FL_paw", "FR_paw", "RL_paw", "RR_paw"]
    assert all(text in describe(robot) for text in ("12.100 kg", "RR_shin_joint", *robot.changes))


@pytest.mark.parametrize(
    ("source", "keys", "cause"),
    [
        ("go1", {"kp": 2}, "too soft .* raise `kp`"),
        ("g1", {"effort": 0.5}, "torque limit of .*_joint.* raise `effort`"),
        ("go1", {"kp": 1, "effort": 0.5}, "raise `kp` and `effort`"),
        ("go1", {"min_height": 0.32}, r"settle at 0\.\d+ m: lower `min_height`"),
        ("go1", {"joints": [".*(hip|thigh).*"]}, "Nothing drives FL_calf_joint"),
        ("go1", {"pose": {".*thigh.*": 0, ".*calf.*": -2.6}}, "reaches lower than the feet"),
        ("go1", {"pose": {".*thigh.*": 1.3, ".*calf.*": -0.9}}, "centre of mass is not over"),
        ("anymal_c", {"pose": {".H_HFE": -1.2, ".H_KFE": 2.6}}, "holds LH_foot, RH_foot off"),
        ("go1", {"kp": 3e3, "kd": 0, "armature": 0}, "time step is too long|little damping"),
    ],
)
def test_the_verdict_names_the_cause(source, keys, cause):
    drop = stands(load_robot(RobotSpec(source=source, **keys)))
    assert not drop and re.search(cause, drop.verdict)


def test_the_yaml_loads_back(urdf, mjcf, load, assert_same):
    odd = urdf.replace("FL_", "no: [é] #1 ").replace('effort="30"', 'effort="0"', 2)
    odd = odd.replace("RR_shin", "R&#10;R_shin")
    for robot in (load(odd, "a: b.urdf"), load(mjcf), load_robot(RobotSpec(source="g1"))):
        text = editable_yaml(robot)
        again = load(text, "elsewhere/robot.yaml")
        assert again.config == robot.config and len(text.splitlines()) <= 50
        assert_same(robot, again)


def test_a_yaml_reads_paths_from_its_folder_and_yields_to_the_config(urdf, load, tmp_path):
    load(urdf, "dog/dog.urdf")
    robot = load("source: dog.urdf\nkp: 40\nkd: 1", "dog/Dog.YML", kd=2)
    assert robot.config.source == str(tmp_path / "dog/dog.urdf")
    assert robot.model.actuator_biasprm[0, :3].tolist() == [0, -40, -2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source: go1\nfeets: [a]", "Did you mean feet"),
        ("source: go1\nversion: 4", "version 4"),
        ("kp: 3", "set `source`"),
        ("source: robot.yaml", "leads back"),
    ],
)
def test_a_bad_yaml(load, text, message):
    with pytest.raises(GpusimError, match=f"robot.yaml.*{message}"):
        load(text, "robot.yaml")


def test_the_camera_follows_the_robot(tmp_path):
    robot = load_robot(RobotSpec(source="anymal_c"))
    moved = robot.qpos.copy()
    moved[:7] = 30, -8, moved[2], 0, 0, 0, 1
    draw(robot.model, [robot.qpos, moved, moved * np.nan], tmp_path / "new/a.png", ["$", "b", "c"])
    image = matplotlib.image.imread(tmp_path / "new/a.png")
    assert image.shape[:2] == (300, 900)
    first, second, third = np.split(image[..., 0] > image[..., 1] + 0.2, 3, axis=1)  # the red trunk
    assert 0.03 < first.mean() < 0.2 and (first != second).mean() < 0.002 and not third.any()


def test_guessed_gains_are_marked(urdf, mjcf, load):
    robot = load(urdf, kp={"FL.*": 33})
    assert len(robot.guesses["kp"]) == 9 and len(robot.guesses["kd"]) == 12
    assert re.search(r"FL_hip_joint .* 33 .*\?", describe(robot)) and "28?" in describe(robot)
    assert "guessed" in editable_yaml(robot)
    assert not load(mjcf).guesses and "?" not in describe(load_robot(RobotSpec(source="go1")))


def hand(knuckles, name="root", turn=0):
    link = '<body pos="0 0 -.04"><joint axis="0 1 0"/><geom size=".01" pos="0 0 -.02"/>'
    fingers = "".join(
        f'<frame pos="{x} {y} 0">{link * 3}{"</body>" * 3}</frame>' for x, y in knuckles
    )
    body = f'<body name="{name}" pos="0 0 .3" euler="{turn} 0 0"><geom size=".02"/>{fingers}</body>'
    return f"<mujoco><worldbody>{body}</worldbody></mujoco>"


CORNERS = [(0.06, 0.03), (0.06, -0.03), (-0.06, 0.03), (-0.06, -0.03)]


@pytest.mark.parametrize(
    ("text", "feet"),
    [
        (hand([(0.04, -0.03), (0.045, 0), (0.04, 0.03), (-0.04, 0)]), 0),
        (hand(CORNERS[:2], name="leftGripper_base"), 0),
        (hand(CORNERS, turn=180), 0),
        (hand(CORNERS), 4),
    ],
    ids=["row", "name", "upward", "legs"],
)
def test_fingers_are_not_legs(load, text, feet):
    assert len(load(text, walking=None).feet) == feet


def test_train_stops_for_a_robot_that_fails_the_drop_test(tmp_path):
    keys = {"num_envs": 2, "total_steps": 32, "backend": "mujoco", "threads": 1, "eval_episodes": 0}
    overrides = ["task.robot.kp=2", "task.fuse=false"]
    with pytest.raises(GpusimError, match=r"raise `kp`.*drop_test=false"):
        gpusim.train("go1_flat", out=tmp_path / "a", overrides=overrides, **keys)
    assert not (tmp_path / "a").exists()
    overrides.append("task.robot.drop_test=false")
    assert gpusim.train("go1_flat", out=tmp_path / "a", overrides=overrides, **keys).summary


@pytest.mark.parametrize(
    ("robot", "task", "said"),
    [("leap", "spin", "holds the object"), ("panda", "lift", "a cube of")],
)
def test_check_shows_the_object_and_the_target(tmp_path, capsys, robot, task, said):
    assert main(["check", f"robot={robot}", f"out={tmp_path}"]) == 0
    report = capsys.readouterr().out
    assert f"task={task} robot=" in report and said in report
    red, green, blue, _ = np.moveaxis(255 * matplotlib.image.imread(tmp_path / "robot.png"), -1, 0)
    assert (red > green + 50).sum() > 200
    assert ((green > red + 50) & (green > blue + 30)).any() == (task == "lift")
