"""task=reach, on an arm that no config describes."""

import json

import mujoco
import numpy as np
import pytest
from small_envs import ARM, arm
from small_runs import train

import gpusim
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


PALLETISER = """<mujoco><compiler angle="radian"/><option timestep=".005"/>
<default><joint axis="0 1 0" armature=".02"/><geom type="capsule" size=".02" mass=".5"/></default>
<worldbody><body pos="0 0 1"><joint name="yaw" axis="0 0 1" range="-2 2"/>
<geom fromto="0 0 -.2 0 0 -.1"/>
<body><joint name="shoulder" range="-1.5 1.5"/><geom fromto="0 0 0 .5 0 0"/>
<body pos=".5 0 0"><joint name="elbow" range="-2 2"/><geom fromto="0 0 0 .2 0 0"/>
<site name="hand" pos=".2 0 0"/></body></body></body></worldbody>
<equality><joint joint1="elbow" joint2="shoulder" polycoef="0 -1 0 0 0"/></equality></mujoco>"""


def test_targets_and_starts_on_a_clip_keep_a_mimic_joint(tmp_path):
    """The forearm stays level, so the tip moves on a torus."""
    (tmp_path / "arm.xml").write_text(PALLETISER)
    robot = f"robot={tmp_path / 'arm.xml'}"
    env = gpusim.make("reach", 64, backend="mujoco", threads=1, overrides=[robot])
    x, y, z = env.commands["target"].T
    assert ((x.hypot(y) - 0.2).hypot(z - 1) - 0.5).abs().max() < 1e-3 and z.std() > 0.1

    (tmp_path / "lift.csv").write_text("0,0.5,-0.5\n0,0.6,-0.6\n")
    keys = [robot, f"motion={tmp_path / 'lift.csv'}"]
    qpos = gpusim.make("tracking", 64, backend="mujoco", threads=1, overrides=keys).state.qpos
    assert (qpos[:, 1] + qpos[:, 2]).abs().max() < 1e-3 and qpos[:, 1].std() > 0.03
