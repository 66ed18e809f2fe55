"""Servos on tendons, and what a keyframe sets, against the file in C MuJoCo."""

import re

import mujoco
import numpy as np
import pytest
import torch

import gpusim
from gpusim.config.robot import RobotSpec
from gpusim.errors import GpusimError
from gpusim.robots.drop import stands
from gpusim.robots.editable_yaml import editable_yaml
from gpusim.robots.freeze import freeze
from gpusim.robots.load import load_file, load_robot

GRIP = 'tendon="split" ctrlrange="0 200" gainprm="0.02" biastype="affine" biasprm="0 -100 -10"'
ARM = f"""<mujoco><compiler angle="radian"/><option timestep="0.002" integrator="implicitfast"/>
  <default><joint armature="0.05"/><position kp="60" kv="2"/></default>
  <worldbody><geom type="plane" size="0 0 1"/>
    <body name="marker" mocap="true"><geom size="0.01" contype="0" conaffinity="0"/></body>
    <body name="upper" pos="0 0 0.5"><joint name="shoulder"/><geom size="0.02"/><site name="root"/>
      <body name="wrist" pos="0.1 0 0"><joint name="pitch" axis="0 1 0"/><joint name="roll"
          axis="1 0 0"/><geom size="0.03"/><site name="tip" pos="0.1 0 0.02"/>
        <body pos="0.1 0.005 0"><joint name="left" type="slide" axis="0 1 0" range="0 0.04"/>
          <geom type="box" size="0.02 0.005 0.02"/></body>
        <body pos="0.1 -0.005 0"><joint name="right" type="slide" axis="0 -1 0" range="0 0.04"/>
          <geom type="box" size="0.02 0.005 0.02"/></body>
    </body></body>
    <body name="cube" pos="1 0 0.02"><freejoint name="cube"/>
      <geom type="box" size="0.02 0.02 0.02" mass="0.02"/></body>
  </worldbody>
  <tendon>
    <fixed name="sum"><joint joint="pitch" coef="1"/><joint joint="roll" coef="1"/></fixed>
    <fixed name="gap"><joint joint="pitch" coef="1"/><joint joint="roll" coef="-1"/></fixed>
    <fixed name="split"><joint joint="left" coef="0.5"/><joint joint="right" coef="0.5"/></fixed>
    <spatial name="cable"><site site="root"/><site site="tip"/></spatial>
  </tendon>
  <equality><joint joint1="left" joint2="right"/></equality>
  <actuator>
    <position joint="shoulder"/><position tendon="sum"/><position name="b" tendon="gap"/>
    <general name="grip" {GRIP}/>
  </actuator>
  <keyframe><key name="holding" qpos="0 0 0 0.02 0.02 0.2 0 0.5 1 0 0 0" ctrl="0.01 0 0 25"
    mpos="0.3 0.2 0.1"/></keyframe>
</mujoco>"""


def rollout(model, qpos, ctrl):
    data = mujoco.MjData(model)
    data.qpos, data.ctrl = qpos, ctrl
    mujoco.mj_step(model, data, 300)
    return data.qpos


def test_servos_on_tendons_act_as_in_the_file(load):
    robot, file = load(ARM, walking=False), mujoco.MjModel.from_xml_string(ARM)
    assert robot.driven == ["shoulder", "sum", "b", "grip"] and stands(robot)
    assert robot.target_limits[:, 3] == pytest.approx([0, 0.04])
    ours = rollout(robot.model, robot.qpos, [0.3, 0.5, -0.2, 0.01])
    assert ours == pytest.approx(rollout(file, robot.qpos, [0.3, 0.5, -0.2, 50]), abs=1e-6)


def test_motors_on_tendons_become_servos(load):
    robot = load(re.sub("<position (name=.b. )?tendon", "<motor tendon", ARM), walking=False)
    assert robot.guesses["kp"] == ["sum", "gap"]
    end = rollout(robot.model, robot.qpos, [0, 0.5, -0.1, 0.04])
    assert end[1:3] == pytest.approx([0.2, 0.3], abs=0.06)


@pytest.mark.parametrize(
    "actuator", ['<motor site="tip"/>', '<motor tendon="cable"/>', '<adhesion body="wrist" @/>']
)
def test_an_actuator_that_is_no_servo_is_not_dropped_unasked(load, actuator):
    actuator = actuator.replace("@", 'ctrlrange="0 1"')
    text = ARM.replace("</actuator>", f"{actuator}</actuator>").replace(' 25"', ' 25 0"')
    with pytest.raises(GpusimError, match=r"own_actuators=true, or set `joints`"):
        load(text, walking=False)
    assert load(text, walking=False, joints=["shoulder", "grip"]).model.nu == 2


def test_the_keyframe_sets_objects_mocap_bodies_and_targets(load, tmp_path):
    robot, file = load(ARM, walking=False), mujoco.MjModel.from_xml_string(ARM)
    freeze(robot, tmp_path)
    frozen = RobotSpec(source=str(tmp_path / "robot.mjz"))
    again = [load_robot(frozen, False), load_robot(frozen.replace(action_scale=0.1), False)]
    for each in (robot, load(editable_yaml(robot), "a.yaml", walking=False), *again):
        assert each.qpos.tolist() == file.key_qpos[0].tolist() == each.model.key_qpos[0].tolist()
        assert each.targets == pytest.approx([0.01, 0, 0, 0.005])
        assert each.model.key_ctrl[0] == pytest.approx(each.targets)
        assert each.model.body("marker").pos.tolist() == [0.3, 0.2, 0.1]
    assert stands(robot).qpos[7] == pytest.approx(0.5, abs=0.01)  # the cube is still held
    assert load_file(robot.settings).qpos.tolist() == robot.qpos.tolist()
    assert load(ARM, walking=False, pose={"shoulder": 0}).targets[0] == 0
    with pytest.raises(GpusimError, match="Did you mean holding"):
        load(ARM, walking=False, keyframe="holdin")


def test_another_robot_in_the_scene_keeps_its_pose(load):
    other = """<body pos="0 1 0.5"><joint name="other" axis="0 1 0"/>
      <geom size="0.03" pos="0.2 0 0"/></body></worldbody>"""
    text = ARM.replace("</worldbody>", other).replace('0 0 0" ctrl', '0 0 0 -0.4" ctrl')
    text = text.replace("</actuator>", '<position joint="other"/></actuator>')
    robot = load(text.replace(' 25"', ' 25 -0.4"'), walking=False)
    assert robot.model.nu == 4 and stands(robot).qpos[-1] == pytest.approx(-0.4, abs=0.01)


@pytest.mark.parametrize("func", ["joint_position", "relative_position"])
def test_a_task_drives_the_tendons(tmp_path, func):
    (tmp_path / "arm.xml").write_text(ARM)
    overrides = [f"robot={tmp_path / 'arm.xml'}", f"actions.arm.func={func}", "reset.joint_pos=0"]
    env = gpusim.make("reach", 1, backend="mujoco", threads=1, overrides=overrides)
    env.reset()
    targets = np.array([0, 0.4, 0.2, 0.035])
    action = torch.tensor((targets - env.robot.targets) / env.robot.action_scale)
    for _ in range(40):
        env.step(action[None].float())
    assert env.state.qpos[0, 1:5].numpy() == pytest.approx([0.3, 0.1, 0.035, 0.035], abs=0.005)


def test_a_task_keeps_the_filters_and_delays_of_the_file(load, tmp_path):
    late = 'delay="0.01" nsample="5"'
    text = ARM.replace('joint="shoulder"/>', f'joint="shoulder" timeconst="0.05" {late}/>')
    text = text.replace('name="b"', f'name="b" {late}').replace(
        GRIP, f'{GRIP} dyntype="filterexact" dynprm="0.0125"'
    )
    robot = load(text, walking=False, pose={"shoulder": 0.5})
    assert "filter or delay of shoulder, b" in str(robot.changes)
    freeze(robot, tmp_path)
    overrides = [f"robot={tmp_path / 'robot.mjz'}", "actions.arm.func=joint_position", "reset=null"]
    env = gpusim.make("reach", 1, backend="fused", threads=1, overrides=overrides)
    env.reset()
    file, scale = mujoco.MjModel.from_xml_string(text), [1, 1, 1, 5000]
    data = mujoco.MjData(file)
    data.ctrl = robot.targets * scale
    mujoco.mj_step(file, data, 500)  # until its filters and delays hold the first targets
    data.qpos, data.qvel = env.sim.qpos[0].numpy(), 0
    for action in (0.0, 1.0, 1.0, -0.1, 0.5):
        env.step(torch.full((1, 4), action))
        data.ctrl = env.sim.ctrl[0].numpy() * scale
        mujoco.mj_step(file, data, env.scene.substeps)
        assert env.sim.qvel[0, :5].numpy() == pytest.approx(data.qvel[:5], abs=2e-3)


def test_a_drone_flies_on_its_own_actuators(tmp_path):
    (tmp_path / "drone.xml").write_text(
        """<mujoco><worldbody><body><freejoint/><geom size="0.1" mass="1"/><site name="rotor"/>
        </body></worldbody><actuator><motor site="rotor" gear="0 0 10.81"/></actuator></mujoco>"""
    )
    task = {
        "kind": "generic",
        "robot": {"source": str(tmp_path / "drone.xml")},
        "own_actuators": True,
        "episode_seconds": 1,
        "rewards": {"alive": {"weight": 1}},
        "observations": {"policy": {"last_action": {}}},
    }
    env = gpusim.make(task, 1, backend="mujoco", threads=1)
    env.reset()
    before = float(env.state.qvel[0, 2])
    env.step(torch.ones(1, 1))
    assert float(env.state.qvel[0, 2]) - before == pytest.approx(env.dt, rel=1e-3)
