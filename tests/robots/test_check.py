import json

import matplotlib.image
import numpy as np
import pytest

from gpusim.errors import GpusimError
from gpusim.render.picture import draw
from gpusim.robots.check import check_robot, describe, editable_yaml, stands
from gpusim.robots.load import load_robot
from gpusim.robots.robot import RobotConfig


def test_the_summary_and_description(urdf, load):
    robot = load(urdf)
    summary = json.loads(json.dumps(check_robot(robot)))
    assert (summary["mass"], summary["num_actions"], summary["stands"]) == (12.1, 12, True)
    assert summary["feet"] == ["FL_paw", "FR_paw", "RL_paw", "RR_paw"]
    assert all(text in describe(robot) for text in ("12.100 kg", "RR_shin_joint", *robot.changes))


@pytest.mark.parametrize(("source", "keys"), [("go1", {"kp": 2}), ("g1", {"effort": 0.5})])
def test_a_weak_robot_does_not_stand(source, keys):
    drop = stands(load_robot(RobotConfig(source=source, **keys)))
    assert not drop and "`kp`" in drop.verdict


def test_the_yaml_loads_back(urdf, mjcf, load, assert_same):
    odd = urdf.replace("FL_", "no: [é] #1 ").replace('effort="30"', 'effort="0"', 2)
    for robot in (load(odd, "a: b.urdf"), load(mjcf), load_robot(RobotConfig(source="g1"))):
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
        ("source: go1\nversion: 2", "version 2"),
        ("kp: 3", "set `source`"),
        ("source: robot.yaml", "leads back"),
    ],
)
def test_a_bad_yaml(load, text, message):
    with pytest.raises(GpusimError, match=f"robot.yaml.*{message}"):
        load(text, "robot.yaml")


def test_the_camera_follows_the_robot(tmp_path):
    robot = load_robot(RobotConfig(source="anymal_c"))
    moved = robot.qpos.copy()
    moved[:7] = 30, -8, moved[2], 0, 0, 0, 1
    draw(robot.model, [robot.qpos, moved, moved * np.nan], tmp_path / "new/a.png", ["$", "b", "c"])
    image = matplotlib.image.imread(tmp_path / "new/a.png")
    assert image.shape[:2] == (300, 900)
    first, second, third = np.split(image[..., 0] > image[..., 1] + 0.2, 3, axis=1)  # the red trunk
    assert 0.03 < first.mean() < 0.2 and (first != second).mean() < 0.002 and not third.any()
