"""Reading clips, and `gpusim check motion=`."""

import json

import mujoco
import numpy as np
import pytest
from clips import built_in, sway, write_clip
from small_runs import refused

from gpusim import GpusimError
from gpusim.cli import main
from gpusim.config.task import MotionConfig
from gpusim.robots.geometry import scalar_joints
from gpusim.robots.load import load_robot
from gpusim.robots.robot import RobotConfig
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
}


@pytest.mark.parametrize("form", SAVED)
def test_a_csv_as_people_save_it(tmp_path, form):
    (tmp_path / "clip.csv").write_bytes(SAVED[form].encode())
    clip = read(tmp_path / "clip.csv")
    assert np.allclose(clip.qpos, QPOS, atol=1e-12) and clip.seconds == pytest.approx(5 / 30)


TURNED_AROUND = changed(np.s_[:, 3:7], [0, 0, 0, 1])  # upright in either order
FAULTY = {
    "35 columns, and this robot needs 36": text(QPOS[:, :-1]),
    "37 columns.* frame numbers": text(np.c_[np.arange(6) + 0.5, QPOS]),
    "line 7 has 2 columns": text(QPOS) + "1,2\n",
    "line 4, column 9 is NaN": text(changed((2, 8), np.nan), HEADER),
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
    assert not caplog.text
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
    moved = load_robot(RobotConfig(source="g1_29dof", origin=(0.05, 0, -0.1)))
    (tmp_path / "clip.csv").write_text(text(QPOS))
    foot, still = ROBOT.feet, np.zeros((len(QPOS), ROBOT.model.nv))
    found = body_motion(moved.model, read(tmp_path / "clip.csv", moved).qpos, still, foot)[0]
    assert np.allclose(found, body_motion(ROBOT.model, QPOS, still, foot)[0])


def mjlab_arrays():
    data, pos, quat = mujoco.MjData(ROBOT.model), [], []
    for data.qpos in QPOS:
        mujoco.mj_kinematics(ROBOT.model, data)
        pos.append(data.xpos[1:].copy())
        quat.append(data.xquat[1:].copy())
    return {"fps": [50], "joint_pos": QPOS[:, 7:], "body_pos_w": pos, "body_quat_w": quat}


def test_an_npz_of_mjlabs(tmp_path):
    path, arrays = tmp_path / "clip.npz", mjlab_arrays()
    np.savez(path, **arrays)
    assert np.allclose(read(path).qpos, QPOS) and read(path).fps == 50
    backwards = arrays | {"joint_pos": QPOS[:, :6:-1]}
    np.savez(path, **backwards, joint_names=JOINTS[::-1])
    assert np.allclose(read(path).qpos, QPOS)
    for message, content in {
        "joints in another order": backwards,
        "joint_pos is NaN or infinite at frame 2": arrays
        | {"joint_pos": changed(2, np.nan)[:, 7:]},
        "12 columns of joints, and needs 29": arrays | {"joint_pos": QPOS[:, 7:19]},
        "no array 'fps', only poses": {"poses": QPOS},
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
    qpos[3, 2], qpos[3, 7] = 0.6, 0.863 + 0.05
    np.savetxt(path, qpos, delimiter=",")
    assert main(["check", "robot=go1", f"motion={path}", f"out={tmp_path / 'out'}"]) == 0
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
