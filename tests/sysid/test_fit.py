"""`fit` against C MuJoCo, whose motors are hidden from it."""

import csv
import json

import mujoco
import numpy as np
import pytest

import gpusim
from gpusim.cli import main
from gpusim.config.robot import RobotSpec
from gpusim.reports import write_csv
from gpusim.robots.load import load_robot
from gpusim.sysid import report
from gpusim.sysid.identify import identify
from gpusim.sysid.logs import read_log
from gpusim.sysid.replay import LogReplay
from gpusim.sysid.windows import LogWindows

TOLERANCES = {"armature": 0.1, "damping": 0.1, "friction": 0.15}


@pytest.fixture
def fitted(tmp_path):
    """The summary of a fit to logs, each of which is a list of rows. It draws nothing."""

    def run(bench, *logs):
        hanging, pieces = bench.hanging, []
        for rows in logs:
            write_csv(tmp_path / "log.csv", rows)
            pieces += read_log(tmp_path / "log.csv", hanging)
        windows = LogWindows(pieces, hanging)
        return report.summary(hanging, windows, identify(LogReplay(hanging, windows, threads=1)))

    return run


def assert_recovered(summary, motors, joints=slice(None)):
    assert summary["reason"] is None
    for key, tolerance in TOLERANCES.items():
        found = np.array(list(summary["parameters"][key].values()))
        np.testing.assert_allclose(found[joints], motors[key][joints], rtol=tolerance, err_msg=key)
    assert summary["parameters"]["delay"] == pytest.approx(motors["delay"], abs=0.0025)


def without(rows, *columns):
    return [{key: x for key, x in row.items() if key not in columns} for row in rows]


def test_the_go2s_motors_and_encoders_are_found(go2, fitted):
    motors, rows = go2.logged()
    summary = fitted(go2, rows)
    assert_recovered(summary, motors)
    offsets = list(summary["parameters"]["encoder_offset"].values())
    np.testing.assert_allclose(offsets, motors["encoder_offset"], atol=0.015)
    assert summary["held_out_error"]["after"] < 0.0015 < 0.02 < summary["held_out_error"]["before"]


def test_the_command_writes_a_robot_with_the_hidden_motors(arm, tmp_path, capsys):
    motors, rows = arm.logged()
    write_csv(tmp_path / "a (1).csv", rows)
    keys = [f"robot={arm.source}", f"log={tmp_path / 'a (1).csv'}", f"out={tmp_path}", "threads=1"]
    assert main(["fit", *keys]) == 0
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert_recovered(summary, motors)
    assert "gains that the real robot used" in capsys.readouterr().out
    # Gravity doesn't turn the first joint, so nothing tells where its zero is.
    assert summary["intervals"]["encoder_offset"]["pan"] is None
    assert summary["parameters"]["encoder_offset"]["pan"] == 0

    robot = load_robot(RobotSpec(source=str(tmp_path / "robot.yaml")), None)
    for key, field in zip(TOLERANCES, ("armature", "damping", "frictionloss"), strict=True):
        assert getattr(robot.model, f"dof_{field}").tolist() == [
            *summary["parameters"][key].values()
        ]
    assert robot.properties.delay == summary["parameters"]["delay"]
    low, high = summary["intervals"]["friction"]["elbow"]
    assert robot.properties.uncertainty.friction["elbow"] == pytest.approx((high - low) / 2, 0.06)
    assert main(["fit", *keys]) == 2 and "would be lost" in capsys.readouterr().err


def test_the_intervals_hold_the_true_values_and_are_not_much_too_wide(arm, fitted):
    misses = []  # in half-widths
    for seed in range(6):
        motors, rows = arm.logged(seed)
        for key, intervals in fitted(arm, rows)["intervals"].items():
            if key in TOLERANCES:
                low, high = np.transpose(list(intervals.values()))
                misses += list(abs(2 * motors[key] - low - high) / (high - low))
    assert np.mean(np.array(misses) <= 1) > 0.85
    assert np.median(misses) > 0.15  # 0.34 for a normal distribution


def test_untidy_logs_give_the_same_motors(arm, fitted):
    """Two files with their own clocks and orders of columns, with jitter, gaps and glitches."""
    motors, rows = arm.logged()
    rng = np.random.default_rng(0)
    for row in rows:
        row["time"] += rng.uniform(-3e-4, 3e-4)
        row["elbow/position"] = None if rng.random() < 0.1 else row["elbow/position"]
        row["pan/position"] += 0.5 * (rng.random() < 0.003)
        row["pan/torque"] = "n/a"
    first = [row | {"time": row["time"] + 1.7e9} for row in rows[:900] + rows[1000:1200]]
    second = [dict(reversed(row.items())) for row in rows[1200:]]
    assert_recovered(fitted(arm, first, second), motors)


def test_a_steady_pull_biases_no_value_and_is_not_taken_for_an_offset(arm, fitted):
    motors, rows = arm.logged()
    rows = [row | {"elbow/target": row["elbow/target"] - 0.01} for row in rows]  # 0.15 N m
    summary = fitted(arm, rows)
    assert_recovered(summary, motors)
    assert summary["intervals"]["encoder_offset"]["elbow"] is None


def test_a_missing_leg_keeps_its_defaults(go2, fitted, caplog):
    motors, rows = go2.logged()
    summary = fitted(
        go2, without(rows, *(name for name in rows[0] if not name.startswith(("FL", "time"))))
    )
    assert_recovered(summary, motors, slice(3))
    assert summary["intervals"]["armature"]["RR_calf_joint"] is None
    assert summary["parameters"]["armature"]["RR_calf_joint"] == 0.01
    assert "no motion of FR_hip_joint" in caplog.text


def test_a_robot_that_stood_on_the_ground_is_told_so(go2, fitted):
    robot, hanging, rows = go2.hanging.robot, go2.hanging, []
    data = mujoco.MjData(robot.model)
    data.qpos = robot.qpos
    for time, target in zip(go2.motion.times[:700], go2.motion.targets, strict=False):
        data.ctrl = robot.targets + 0.3 * (target - robot.targets)
        rows.append({"time": time})
        for name, sent, position in zip(hanging.names, data.ctrl, data.qpos[7:], strict=True):
            rows[-1] |= {f"{name}/target": sent, f"{name}/position": position}
        mujoco.mj_step(robot.model, data)
    assert "stood on the ground" in fitted(go2, rows)["reason"]


def test_swapped_columns_are_not_explained(arm, fitted):
    rows = arm.logged()[1]
    for row in rows:
        row["pan/position"] *= -1
    summary = fitted(arm, rows)
    assert "the error of pan" in summary["reason"] and summary["parameters"] is None


def test_wrong_gains_are_named_and_no_robot_is_written(arm, tmp_path):
    write_csv(tmp_path / "log.csv", arm.logged()[1])
    with pytest.raises(gpusim.GpusimError, match=r"gains were 0\.5 times"):
        gpusim.fit(arm.source, [tmp_path / "log.csv"], tmp_path / "out", kp=30, kd=0.6, threads=1)
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"summary.json", "fit.png"}


def scaled(ending, factor):
    return lambda row: {key: x * factor if key.endswith(ending) else x for key, x in row.items()}


def renamed(old, new):
    return lambda row: {key.replace(old, new): x for key, x in row.items()}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (scaled(("target", "position"), 57.3), "seems to be in degrees"),
        (scaled("target", 57.3), "pan/target .* degrees"),
        (scaled("time", 1000), "milliseconds"),
        (scaled("time", 0.1), "too short"),
        (scaled("time", 0), "hardly changes"),
        (scaled("position", 0), "nothing moves"),
        (scaled("elbow/position", -3), "range is -0.1 to 2"),
        (renamed("elbow", "elbo"), "unknown joint 'elbo'. Did you mean elbow"),
        (renamed("time", "clock"), "no column named `time`"),
        (renamed("/position", "_q"), "pan/position"),
        (renamed("/position", "/position (deg)"), "must be in radians"),
        (lambda row: row | {"pan/target": "high"}, "line 2, column 2 is 'high'"),
    ],
)
def test_a_bad_log_is_refused_by_its_cause(arm, tmp_path, change, message):
    write_csv(tmp_path / "log.csv", list(map(change, arm.logged()[1])))
    with pytest.raises(gpusim.GpusimError, match=message):
        gpusim.fit(arm.source, tmp_path, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_column_may_state_the_unit_of_its_times(arm, tmp_path):
    rows = arm.logged()[1]
    write_csv(
        tmp_path / "log.csv", [renamed("time", "time_ms")(scaled("time", 1e3)(x)) for x in rows]
    )
    [piece] = read_log(tmp_path / "log.csv", arm.hanging)
    np.testing.assert_allclose(piece.times + rows[0]["time"], [row["time"] for row in rows])


def test_the_excitation_keeps_within_the_limits_and_clear_of_the_wall(arm, tmp_path):
    gpusim.fit(arm.source, out=tmp_path, seconds=6, amplitude=0.8)
    header, *rows = csv.reader((tmp_path / "excitation.csv").read_text().splitlines())
    assert header == ["time", "pan/target", "shoulder/target", "elbow/target"]
    targets, model = np.array(rows, float)[:, 1:], mujoco.MjModel.from_xml_path(arm.source)
    assert targets[[0, -1]].tolist() == [[0, 0.5, 0]] * 2
    assert (targets >= model.jnt_range[:, 0]).all() and (targets <= model.jnt_range[:, 1]).all()
    assert np.ptp(targets, axis=0).min() > 0.2
    data = mujoco.MjData(model)
    data.qpos = targets[0]
    for data.ctrl in targets:
        mujoco.mj_step(model, data)
        assert data.nefc == 0 and abs(data.actuator_force).max() < 12


def test_the_go2s_legs_move_so_that_its_base_is_not_pushed_sideways(go2):
    hips = go2.motion.targets[:, 0::3]
    assert np.ptp(hips.sum(1)) < 0.1 * np.ptp(hips[:, 0])
