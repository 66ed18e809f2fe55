"""`make train`, as it is: the Go1 learns to walk, and the same policy trots in C MuJoCo."""

import json

from gpusim.cli import main
from gpusim.tasks.locomotion.gait_report import gait_faults


def test_the_go1_learns_to_walk(tmp_path):
    run, judged = tmp_path / "run", tmp_path / "judged"
    assert main(["train", "task=go1_flat", "device=cpu", "threads=1", f"out={run}"]) == 0
    summary = json.loads((run / "summary.json").read_text())
    assert summary["walks"], summary["verdict"]
    assert summary["eval"]["survival"] >= 0.99
    assert summary["top_speed"] > 2.25 and summary["largest_push"] >= 2

    keys = ["backend=mujoco", "episodes=16", "threads=1", f"out={judged}"]
    assert main(["eval", f"run={run}", *keys]) == 0
    figures = json.loads((judged / "summary.json").read_text())
    assert figures["lin_vel_error"] < 0.2 and figures["yaw_vel_error"] < 0.25  # standing: 0.77, 0.5
    (trot,) = (trial for trial in figures["gait"] if trial["command"] == 0.5)
    assert not gait_faults(trot)
