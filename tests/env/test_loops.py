"""Episodes start with closed loops closed, and with mimic joints where their leaders put them."""

import mujoco
import numpy as np
import pytest
import torch
from small_envs import go1

MODEL = """<mujoco><compiler angle="radian"/><option timestep=".005" integrator="implicitfast"/>
<default>
  <joint axis="0 1 0" armature=".005" damping=".05"/>
  <geom type="capsule" size=".015" fromto="0 0 0 .1 0 0" mass=".3" contype="0"/>
</default>
<worldbody><body name="stand" pos="0 0 .8" euler="0 0 .3"><geom/>
  <body name="boom"><joint name="lift" range="-1 1" pos=".01 0 0"/><geom/>
    <body name="plate" pos=".4 0 0"><joint name="level"/><geom/><site name="top" pos="0 0 .12"/>
  </body></body>
  <body name="rod" pos="0 0 .1">{rod}<geom/><site name="end" pos=".4 0 .02"/></body>
</body></worldbody>{ties}
<actuator><position joint="lift" kp="100" kv="5" forcerange="-40 40"/></actuator></mujoco>"""
HINGE, SLIDE = '<joint name="follow"/>', '<joint name="follow" type="slide" axis="1 0 0"/>'
LINKAGES = {
    "four-bar": (HINGE, '<connect site1="top" site2="end"/>'),
    "ball": ('<joint type="ball"/>', '<connect body1="rod" body2="plate" anchor=".4 0 .02"/>'),
    "weld": (HINGE + SLIDE.replace("follow", "out"), '<weld body1="rod" body2="plate"/>'),
    "mimics": (
        HINGE,
        '<joint joint1="follow" joint2="level" polycoef="0 2 0 0 0"/>'
        '<joint joint1="level" joint2="lift" polycoef=".1 -1 .5 0 0"/>',
    ),
    "tendon": (SLIDE, '<tendon tendon1="sum"/>'),
}
TENDON = """<tendon><fixed name="sum">
<joint joint="lift" coef=".2"/><joint joint="follow" coef="-1"/></fixed></tendon>"""


def linkage(folder, rod, ties, *overrides, **options):
    ties = f"<equality>{ties}</equality>" + TENDON * ("tendon" in ties)
    (folder / "arm.xml").write_text(MODEL.format(rod=rod, ties=ties))
    (folder / "task.yaml").write_text(
        "{kind: generic, robot: {source: arm.xml}, own_actuators: true, episode_seconds: 1,"
        " reset: {joint_pos: 0.5}, observations: {policy: {joint_pos: {}}},"
        " rewards: {alive: {weight: 1}}}"
    )
    return go1(*overrides, task=str(folder / "task.yaml"), num_envs=32, **options)


def worst_gap(env):
    """By C MuJoCo's own residuals."""
    model, gaps = env.sim.model, []
    data = mujoco.MjData(model)
    for qpos in env.state.qpos.numpy():
        data.qpos = qpos
        mujoco.mj_forward(model, data)
        gaps.append(np.abs(data.efc_pos[: data.ne]).max())
    return max(gaps)


@pytest.mark.parametrize("name", LINKAGES)
def test_a_reset_keeps_the_linkage_together(name, tmp_path):
    env = linkage(tmp_path, *LINKAGES[name])
    assert worst_gap(env) < 1e-3
    assert env.state.joint_pos.std() > 0.22  # uniform noise of 0.5 has 0.29


def test_a_linkage_stops_before_its_followers_limit(tmp_path):
    rod, tie = '<joint name="follow" range="-.2 .2"/>', '<joint joint1="follow" joint2="lift"/>'
    env = linkage(tmp_path, rod, tie)
    assert worst_gap(env) < 1e-3 and 0.1 < env.state.joint_pos.abs().max() < 0.201


@pytest.mark.parametrize("lift", [0.51, 0.9])
def test_a_default_pose_is_closed_where_qpos0_is_outside_the_limits(lift, tmp_path):
    rod = '<joint name="follow" range=".4 1"/>'
    tie = '<joint joint1="follow" joint2="lift"/>'
    pose = f"robot.pose={{lift:{lift},follow:0.505}}"
    env = linkage(tmp_path, rod, tie, pose, "reset.joint_pos=0", "own_actuators=false")
    assert worst_gap(env) < 1e-3 and (env.state.joint_pos - lift).abs().max() < 1e-3


def test_the_loop_is_closed_inside_the_kernel(tmp_path):
    fused = linkage(tmp_path, *LINKAGES["four-bar"], backend="fused")
    assert all(fused.fused.values())
    plain = linkage(tmp_path, *LINKAGES["four-bar"])
    torch.testing.assert_close(fused.state.qpos, plain.state.qpos, atol=1e-4, rtol=0)
