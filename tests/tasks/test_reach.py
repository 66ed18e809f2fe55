"""task=reach, on an arm that no config describes."""

import json

import mujoco
import numpy as np
import pytest
from small_envs import ARM, arm
from small_runs import train

from gpusim import GpusimError
from gpusim.cli import main


def test_the_targets_can_be_reached_and_are_clear_of_the_floor(tmp_path):
    env = arm(tmp_path, "commands.target.percent=100", num_envs=200)
    targets, data = env.commands["target"].numpy(), mujoco.MjData(env.sim.model)
    mujoco.mj_kinematics(env.sim.model, data)
    reach = np.linalg.norm(targets - data.joint("shoulder").xanchor, axis=1)
    assert reach.min() > 0.28 and 0.59 < reach.max() < 0.602
    assert targets[:, 2].min() > -0.1 and (targets.std(0) > 0.1).all()
    assert not env.has_mirror and not hasattr(env, "gait")


def test_it_trains_plays_and_exports(tmp_path):
    (tmp_path / "arm.xml").write_text(ARM)
    run = train(tmp_path / "run", "task=reach", f"robot={tmp_path / 'arm.xml'}", "backend=mujoco")
    assert main(["play", f"run={run.folder}", "backend=mujoco", "seconds=0.1", "pixels=32"]) == 0
    assert main(["export", f"run={run.folder}", f"out={tmp_path / 'out'}"]) == 0
    deploy = json.loads((tmp_path / "out/deploy.json").read_text())
    [group] = deploy["actions"]
    assert deploy["version"] == 2 and group["relative"]
    assert group["joints"] == ["yaw", "shoulder", "elbow"] and deploy["drive"] == ["position"] * 3


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("rewards.swing.weight=1", "unknown term at task.rewards.swing"),
        ("events.push={when:step,speed:1}", "task.events.push: a fixed base can't be pushed"),
        ("terrain.levels=1", "task.terrain needs a robot with a free base"),
        ("own_actuators=true", "task.actions.arm needs servos"),
    ],
)
def test_what_an_arm_cannot_do_is_refused(tmp_path, override, message):
    with pytest.raises(GpusimError, match=message):
        arm(tmp_path, override)
