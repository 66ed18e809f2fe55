"""Reading clips, and `gpusim check motion=`."""

import json

import mujoco
import numpy as np
import pytest
from clips import built_in, sway, write_clip
from small_runs import refused

from gpusim import GpusimError
from gpusim.cli import main
from gpusim.compat.tracking import with_clip_keys
from gpusim.config.robot import RobotSpec
from gpusim.config.task import MotionConfig
from gpusim.robots.geometry import scalar_joints
from gpusim.robots.load import load_robot
from gpusim.tasks.tracking.clip import Clip, body_motion
from gpusim.tasks.tracking.files import read_clips, write_clips

ROBOT = built_in("g1_29dof")
QPOS = sway(ROBOT, np.arange(6) / 30)
W_LAST = [0, 1, 2, 4, 5, 6, 3, *range(7, 36)]
JOINTS = scalar_joints(ROBOT.model)
HEADER = ["x", "y", "z", "qw", "qx", "qy", "qz", *JOINTS]


def text(rows, header=None, delimiter=","):
    lines = [*([header] if header else []), *np.asarray(rows).tolist()]
    return "".join(delimiter.join(map(str, line)) + "\n" for line in lines)


def read(path, robot=ROBOT, **keys):
    [clip] = read_clips(MotionConfig(motion=str(path), **keys), robot)
    return clip


def changed(index, value, rows=QPOS):
    rows = rows.copy()
    rows[index] = value
    return rows


BACKWARDS = [*range(7), *range(35, 6, -1)]
SAVED = {
    "clean": text(QPOS),
    "xyzw": text(QPOS[:, W_LAST], [HEADER[k] for k in W_LAST]),
    "header": text(QPOS, HEADER),
    "other order": text(QPOS[:, BACKWARDS], [HEADER[k] for k in BACKWARDS]),
    "short names": text(QPOS, [name.removesuffix("_joint").upper() for name in HEADER]),
    "generic names": text(QPOS, [f"col {k}" for k in range(36)]),
    "pandas": text(QPOS, list(range(36))),
    "numpy": "# " + text(QPOS, HEADER, " "),
    "title": "Take 3, slow\n\n" + text(QPOS, HEADER),
    "semicolons": text(QPOS, HEADER, ";"),
    "decimal commas": text(QPOS, None, ";").replace(".", ","),
    "tabs": text(QPOS, None, "\t"),
    "windows": "\ufeff" + text(QPOS).replace("\n", "\r\n"),
    "blank lines": "\n" + text(QPOS).replace("\n", "\n \n") + ",,,\n",
    "padded": text(QPOS, None, ", ").replace("\n", ",\n"),
    "quoted": text([[f'"{x}"' for x in row] for row in QPOS]),
    "notes": text(QPOS, [*HEADER, "Remarks"]).replace("\n", ",left; then right\n"),
    "one note": text(QPOS).replace("\n", ",good, but 2 slips\n", 1),
    "notes first": "take one," + text(QPOS).replace("\n", "\nagain,", 5),
    "units": text([["m"] * 3 + ["-"] * 4 + ["rad"] * 29], HEADER) + text(QPOS),
    "frame numbers": text(np.c_[1:7, QPOS]),
    "pandas index": text(np.c_[0:6, QPOS], ["", *HEADER]),
    "times": text(np.c_[QPOS, np.arange(6) / 30], [*HEADER, "Time (s)"]),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_csv_as_people_save_it(tmp_path, form):
    (tmp_path / "clip.csv").write_bytes(SAVED[form].encode())
    clip = read(tmp_path / "clip.csv")
    assert np.allclose(clip.qpos, QPOS, atol=1e-12) and clip.seconds == pytest.approx(5 / 30)


TURNED_AROUND = changed(np.s_[:, 3:7], [0, 0, 0, 1])  # upright in either order
FAULTY = {
    "35 columns, and this robot needs 36": text(QPOS[:, :-1]),
    "37 columns.* `time`, `frame`": text(np.c_[np.ones(6), QPOS]),
    "line 7, column 3 is empty": text(QPOS) + "1,2\n",
    "line 4, column 9 is 'nan'": text(changed((2, 8), np.nan), HEADER),
    "line 1, column 2 is empty": text(changed((0, 1), np.nan)).replace("nan", ""),
    "line 3, column 1 is '#DIV/0!'": text(changed((2, 0), np.nan)).replace("nan", "#DIV/0!"),
    "line 1, column 1 is '#N/A'": text(changed((0, 0), np.nan)).replace("nan", "#N/A"),
    "Put the base's x, y, z and quaternion first": text(QPOS[:, ::-1], HEADER[::-1]),
    "starts with .*y.* Put the base's x": text(QPOS, [HEADER[1], HEADER[0], *HEADER[2:]]),
    "in degrees": text(changed(np.s_[:, 7:], np.degrees(QPOS[:, 7:]))),
    "in centimetres": text(changed(np.s_[:, :3], 100 * QPOS[:, :3])),
    "in millimetres": text(changed(np.s_[:, :3], 1000 * QPOS[:, :3])),
    "unknown joint 'left_nee'. Did you mean left_knee": SAVED["header"].replace(
        "left_knee_joint", "left_nee"
    ),
    "no column for right_knee_joint": SAVED["header"].replace("right_knee", "left_knee"),
    "quaternion has length 0 in frame 3": text(changed(np.s_[3, 3:7], 0)),
    "can't be told .* quat_order": text(TURNED_AROUND),
    "time in line 4 isn't later": text(np.c_[[0, 0.1, 0.1, 0.2, 0.3, 0.4], QPOS], ["t", *HEADER]),
    "20 apart, in no unit": text(np.c_[0:120:20, QPOS]),
    "states the rates 30 and 120": "# fps: 120\n# source fps: 30\n" + text(QPOS),
    "none of this robot's joints, but LF_0": text(
        QPOS, [*HEADER[:7], *(f"{'LR'[k % 2]}F_{k}" for k in range(29))]
    ),
    "one frame": text(QPOS[:1]),
    "no rows of numbers": "",
}


@pytest.mark.parametrize("message", FAULTY)
def test_a_faulty_csv_is_refused_with_the_cause(tmp_path, message):
    (tmp_path / "clip.csv").write_text(FAULTY[message])
    with pytest.raises(GpusimError, match=f"clip.csv: .*{message}"):
        read(tmp_path / "clip.csv")


def test_the_quaternion_order_is_announced_unless_it_is_given(tmp_path, caplog):
    path = tmp_path / "clip.csv"
    path.write_text(text(TURNED_AROUND))
    assert read(path, quat_order="xyzw").qpos[0, 3:7].tolist() == [1, 0, 0, 0]
    assert read(path, quat_order="wxyz").qpos[0, 3:7].tolist() == [0, 0, 0, 1]
    assert "quaternions" not in caplog.text
    path.write_text(text(TURNED_AROUND, HEADER))
    assert read(path).qpos[0, 6] == 1 and "are wxyz, as its header says" in caplog.text
    path.write_text(text(QPOS))
    assert read(path) and "are wxyz, as xyzw would topple" in caplog.text
    rocking = np.tile(ROBOT.qpos, (6, 1))  # facing +x, the hips move over planted feet
    rocking[:, [7, 13]] += 0.02 * np.arange(6)[:, None]
    foot = body_motion(ROBOT.model, rocking, np.zeros((6, 35)), ROBOT.feet)[0][:, 0]
    rocking[:, :3] -= foot - foot[0]
    path.write_text(text(rocking[:, W_LAST]))
    assert np.allclose(read(path).qpos, rocking) and "wxyz would make its feet slide" in caplog.text


def test_a_robot_that_lies_down_is_not_stood_up_by_the_wrong_order(tmp_path):
    on_its_back = changed(np.s_[:, 2:7], [0.1, 0, 1, 0, 0])
    (tmp_path / "clip.csv").write_text(text(on_its_back))
    with pytest.raises(GpusimError, match="can't be told"):
        read(tmp_path / "clip.csv")


def test_the_base_is_in_the_frame_of_the_robots_file(tmp_path):
    moved = load_robot(RobotSpec(source="g1_29dof", origin=(0.05, 0, -0.1)))
    (tmp_path / "clip.csv").write_text(text(QPOS))
    foot, still = ROBOT.feet, np.zeros((len(QPOS), ROBOT.model.nv))
    found = body_motion(moved.model, read(tmp_path / "clip.csv", moved).qpos, still, foot)[0]
    assert np.allclose(found, body_motion(ROBOT.model, QPOS, still, foot)[0])


@pytest.mark.parametrize(
    ("title", "fps"),
    [
        ("# fps: 120", 120),
        ("Frame rate (Hz),59.94", 59.94),
        ("Walk, 100 FPS, filtered at 6 Hz", 100),
        ("# 200 Hz", 200),
        ("# dt=0.02", 50),
        ("Sway at 2 Hz", 30),
    ],
)
def test_a_stated_rate_wins_over_the_usual_one_and_the_key_over_both(tmp_path, caplog, title, fps):
    (tmp_path / "clip.csv").write_text(f"{title}\n{text(QPOS)}")
    assert read(tmp_path / "clip.csv").fps == fps
    assert f"taken at {fps} frames a second" in caplog.text
    assert read(tmp_path / "clip.csv", motion_fps=30).fps == 30


@pytest.mark.parametrize(("name", "unit"), [(None, 1), ("time", 1), ("timestamp_ms", 1000)])
def test_a_column_of_rounded_times_gives_the_rate(tmp_path, name, unit):
    times = unit * (7 + np.arange(6) / 120).round(4)
    (tmp_path / "clip.csv").write_text(text(np.c_[times, QPOS], name and [name, *HEADER]))
    clip = read(tmp_path / "clip.csv")
    assert clip.fps == 120 and np.allclose(clip.qpos, QPOS)


def test_dropped_frames_are_filled_in_by_their_times(tmp_path):
    times = np.delete(np.arange(20), [3, 4, 11]) / 50
    (tmp_path / "clip.csv").write_text(text(np.c_[times, sway(ROBOT, times)], ["t", *HEADER]))
    clip = read(tmp_path / "clip.csv")
    assert clip.fps == 50 and np.allclose(clip.qpos, sway(ROBOT, np.arange(20) / 50), atol=1e-3)


@pytest.mark.parametrize("offset", [-0.1, -0.02, 0.0, 0.02, 0.3])
def test_a_clip_is_set_on_the_ground_with_its_leap(tmp_path, offset):
    leap = np.tile(ROBOT.qpos, (30, 1))
    leap[6:26, 2] += 0.4 * np.sin(np.linspace(0, np.pi, 20))  # in the air for most of the clip
    leap[2, 2] -= 0.03
    path, stored = tmp_path / "clip.csv", leap + offset * np.eye(36)[2]
    path.write_text(text(stored, HEADER))
    assert np.allclose(read(path).qpos, leap)
    assert np.allclose(read(path, motion_on_ground=False).qpos, stored)
    write_clips([read(path)], ROBOT.model, tmp_path / "copy")
    assert np.allclose(read(tmp_path / "copy").qpos, leap)
    assert np.allclose(read(tmp_path / "copy", motion_on_ground=False).qpos, stored)


@pytest.fixture
def two_arms(tmp_path):
    """On a fixed stand. The shoulders have no limits, and the left wrist turns twice around."""
    arms = "".join(
        f'<body name="{side}_upper" pos="0 {y} 0"><joint name="{side}_shoulder"/><geom/>'
        f'<body pos=".3 0 0"><joint name="{side}_elbow" range="-2 2"/><geom/>'
        f'<body name="{side}_hand" pos=".3 0 0"><joint name="{side}_wrist" range="-6.3 6.3"/>'
        "<geom/></body></body></body>"
        for side, y in (("right", -0.3), ("left", 0.3))
    )
    (tmp_path / "arms.xml").write_text(
        '<mujoco><compiler angle="radian"/><default><joint axis="0 1 0" armature=".02"/>'
        '<geom type="capsule" size=".02" fromto="0 0 0 .3 0 0"/></default>'
        f'<worldbody><body pos="0 0 1.5"><geom/>{arms}</body></worldbody></mujoco>'
    )
    return load_robot(RobotSpec(source=str(tmp_path / "arms.xml"), tip="left_hand"), False)


@pytest.mark.parametrize("lowest", [-np.pi, 0])
def test_angles_that_were_kept_within_a_turn_are_unwrapped(tmp_path, two_arms, lowest):
    times = np.arange(91)[:, None] / 30
    qpos = [0, -0.5, -4, 1, 0.5, 0] + times * [2, 0.3, 3, -4, -0.3, 0]
    np.savetxt(tmp_path / "clip.csv", (qpos - lowest) % (2 * np.pi) + lowest, delimiter=",")
    assert np.allclose(read(tmp_path / "clip.csv", two_arms).qpos, qpos)
    qpos[:, 0] *= 60  # over half a turn in each frame, and never wrapped
    np.savetxt(tmp_path / "clip.csv", qpos, delimiter=",")
    assert np.allclose(read(tmp_path / "clip.csv", two_arms).qpos, qpos)


@pytest.mark.parametrize(("column", "what"), [(0, "the base"), (22, "left_shoulder_pitch_joint")])
def test_a_jump_is_refused_until_the_key_says_what_it_is(tmp_path, column, what):
    path, qpos = tmp_path / "clip.csv", sway(ROBOT, np.arange(12) / 30)
    qpos[7:, column] -= 1.0
    path.write_text(text(qpos, HEADER))
    with pytest.raises(GpusimError, match=f"{what} jumps by .* frame 6 to 7. Set motion_jumps"):
        read(path)
    assert np.allclose(read(path, motion_jumps="keep").qpos, qpos)
    first, second = read_clips(MotionConfig(motion=str(path), motion_jumps="split"), ROBOT)
    assert np.allclose(first.qpos, qpos[:7]) and np.allclose(second.qpos, qpos[7:])


def mjlab_arrays(robot=ROBOT, qpos=QPOS, bodies=np.s_[1:]):
    data, pos, quat = mujoco.MjData(robot.model), [], []
    for data.qpos in qpos:
        mujoco.mj_kinematics(robot.model, data)
        pos.append(data.xpos[bodies].copy())
        quat.append(data.xquat[bodies].copy())
    joints = qpos[:, 7 * robot.floating :]
    return {"fps": [50], "joint_pos": joints, "body_pos_w": pos, "body_quat_w": quat}


# The G1's joints as Isaac Lab lists them.
BREADTH_FIRST = [0, 6, 12, 1, 7, 13, 2, 8, 14, 3, 9, 15, 22, 4, 10, 16, 23, 5, 11, 17, 24]
BREADTH_FIRST += [18, 25, 19, 26, 20, 27, 21, 28]


@pytest.mark.parametrize("bodies", [np.s_[1:], np.s_[:], [1, 5, 7, 13, 23, 30]])
@pytest.mark.parametrize("order", [range(29), BREADTH_FIRST])
@pytest.mark.parametrize("w_last", [False, True])
def test_the_bodies_of_an_npz_prove_its_layout(tmp_path, bodies, order, w_last):
    arrays = mjlab_arrays(bodies=bodies) | {"joint_pos": QPOS[:, 7:][:, order]}
    arrays["body_quat_w"] = np.roll(arrays["body_quat_w"], -w_last, axis=2)
    np.savez(tmp_path / "clip.npz", **arrays)
    assert np.allclose(read(tmp_path / "clip.npz").qpos, QPOS)


def test_a_fixed_robots_npz_is_checked_too(tmp_path, two_arms):
    path = tmp_path / "clip.npz"
    qpos = [0.6, -0.8, 0.2, -0.5, 0.9, -0.3] + 0.1 * np.sin(np.arange(9) / 8)[:, None]
    arrays = mjlab_arrays(two_arms, qpos)
    arrays["body_pos_w"] += np.array([2, 0, -1.5])  # it stood elsewhere
    for order in (range(6), [0, 3, 1, 4, 2, 5], [3, 0, 4, 1, 5, 2]):
        np.savez(path, **arrays | {"joint_pos": qpos[:, order]})
        assert np.allclose(read(path, two_arms).qpos, qpos)
    np.savez(path, **arrays | {"joint_pos": qpos[:, ::-1]})
    with pytest.raises(GpusimError, match="Add an array `joint_names`"):
        read(path, two_arms)


def test_the_rate_key_leaves_an_npz_alone_but_not_a_runs_copy(tmp_path):
    np.savez(tmp_path / "clip.npz", **mjlab_arrays())
    clip = read(tmp_path / "clip.npz", motion_fps=60)
    write_clips([clip], ROBOT.model, tmp_path / "copy")
    assert clip.fps == 50 and read(tmp_path / "copy", motion_fps=60).fps == 60


def test_a_released_run_keeps_the_height_and_rate_of_its_clips():
    stored = {"kind": "tracking", "motion": "a.npz", "motion_fps": 30.0}
    assert with_clip_keys(stored) == stored | {"motion_fps": None, "motion_on_ground": False}
    assert with_clip_keys(stored | {"motion": "a.csv", "motion_fps": 120})["motion_fps"] == 120
    todays = stored | {"motion_on_ground": True}
    assert with_clip_keys(todays) == todays


def test_an_npz_of_mjlabs(tmp_path):
    path, arrays = tmp_path / "clip.npz", mjlab_arrays()
    np.savez(path, **arrays)
    assert np.allclose(read(path).qpos, QPOS) and read(path).fps == 50
    backwards = arrays | {"joint_pos": QPOS[:, :6:-1]}
    np.savez(path, **backwards, joint_names=JOINTS[::-1])
    assert np.allclose(read(path).qpos, QPOS)
    crouching = changed(np.s_[:, [10, 16]], 1.5)[:, 7:]
    for message, content in {
        "joints in another order": backwards,
        "joint_pos is NaN or infinite at frame 2": arrays
        | {"joint_pos": changed(2, np.nan)[:, 7:]},
        "12 columns of joints, and needs 29": arrays | {"joint_pos": QPOS[:, 7:19]},
        "no array 'fps', only poses": {"poses": QPOS},
        "starts with the base's 7 columns": arrays | {"joint_pos": QPOS},
        "no links to prove": mjlab_arrays(bodies=[1]) | {"joint_pos": crouching[:, BREADTH_FIRST]},
        "plain arrays": arrays | {"fps": np.array([{}])},
    }.items():
        np.savez(path, **content)
        with pytest.raises(GpusimError, match=message):
            read(path)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(GpusimError, match="can't be read as an npz"):
        read(path)


def test_stored_clips_come_back_in_their_order_and_only_for_their_robot(tmp_path):
    clips = [Clip(name, 24.0, QPOS[k:]) for k, name in enumerate(["b", "a"])]
    write_clips(clips, ROBOT.model, tmp_path)
    (tmp_path / "README.md").write_text("Not a clip.")
    config = MotionConfig(motion=str(tmp_path))
    for found, clip in zip(read_clips(config, ROBOT), clips, strict=True):
        assert (found.name, found.fps) == (clip.name, 24) and np.array_equal(found.qpos, clip.qpos)
    with pytest.raises(GpusimError, match="unknown joint 'left_hip_pitch_joint'"):
        read_clips(config, built_in("go1"))


def test_resampling_and_velocities_match_the_closed_form():
    model, flipped = ROBOT.model, sway(ROBOT, np.arange(31) / 30)
    flipped[::2, 3:7] *= -1  # the same attitudes
    clip = Clip("sway", 30.0, flipped).resampled(model, 50.0)
    times = np.arange(51) / 50
    exact, qvel = sway(ROBOT, times), clip.qvel(model)
    assert np.allclose(np.delete(clip.qpos - exact, np.s_[3:7], 1), 0, atol=2e-4)
    assert np.allclose(abs((clip.qpos * exact)[:, 3:7].sum(1)), 1)
    assert np.allclose(qvel[:, :6], [0.3, 0.1, 0, 0, 0, 0.5])
    speeds = 0.3 * np.cos(3 * times[:, None] + np.arange(29))
    assert np.allclose(qvel[1:-1, 6:], speeds[1:-1], atol=5e-3)
    pos, _, lin_vel, _ = body_motion(model, clip.qpos, qvel, ROBOT.bodies.tolist())
    assert np.allclose(lin_vel[1:-1], (pos[2:] - pos[:-2]) * 25, atol=2e-3)


def test_check_reports_a_clips_faults_and_films_it(tmp_path, capsys):
    robot, path = built_in("go1"), tmp_path / "my clip.csv"
    qpos = np.tile(robot.qpos, (4, 1))
    qpos[2, 2] -= 0.02
    qpos[3, 2], qpos[3, 7] = 0.38, 0.863 + 0.05
    np.savetxt(path, qpos, delimiter=",")
    keys = ["robot=go1", f"motion={path}", "motion_jumps=keep"]
    assert main(["check", *keys, f"out={tmp_path / 'out'}"]) == 0
    [facts] = json.loads((tmp_path / "out/summary.json").read_text())["clips"]
    assert (facts["frames"], facts["seconds"]) == (4, 0.1)
    assert facts["ground_penetration"] == {"most": 0.02, "at_seconds": 0.067, "frames": 1}
    beyond = {"most": 0.05, "at_seconds": 0.1, "frames": 1}
    assert facts["joint_limit_violations"] == {"FL_hip_joint": beyond}
    assert "FL_hip_joint: up to 0.050" in capsys.readouterr().out
    assert (tmp_path / "out/my clip.mp4").stat().st_size

    write_clip(path, ROBOT)
    arguments = ["check", "robot=go1", f"motion={path}", f"out={tmp_path / 'bad'}"]
    assert "needs 19" in refused(capsys, *arguments) and not (tmp_path / "bad").exists()
