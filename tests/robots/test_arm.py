"""The first step of import alone, and the second for tasks that don't walk."""

import json

import mujoco
import numpy as np
import pytest

from gpusim.cli import main
from gpusim.config.robot import RobotSpec
from gpusim.errors import GpusimError
from gpusim.physics.coverage import unsupported
from gpusim.robots.drop import stands
from gpusim.robots.load import load_file, load_robot
from gpusim.robots.prepare.servos import set_drive
from gpusim.robots.robot import GROUND
from gpusim.robots.sources import model_file

CELL = """<mujoco>
  <compiler angle="radian"/>
  <default><joint axis="0 1 0" range="-2 2"/><geom type="capsule" size="0.03"/></default>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1" pos="0 0 -0.1"/>
    <frame pos="0.5 0 0"><body name="ball" pos="0 0.2 0">
      <freejoint name="loose"/><geom name="ball" type="sphere"/>
    </body></frame>
    <body name="stand"><geom type="box" size="0.1 0.1 0.1"/>
      <body name="upper" pos="0 0 0.2"><joint name="shoulder"/><geom fromto="0 0 0 0 0 0.3"/>
        <body name="lower" pos="0 0 0.3"><joint name="elbow"/>
          <geom name="forearm" fromto="0 0 0 0 0 0.3"/><site name="hand" pos="0 0 0.33"/>
    </body></body></body>
  </worldbody>
  <contact><pair geom1="ball" geom2="forearm"/></contact>
  <actuator><motor joint="shoulder" gear="30" ctrlrange="-1 1"/><motor joint="elbow"/></actuator>
  <sensor><jointpos joint="elbow"/></sensor>
  <keyframe><key name="home" qpos="0.5 0.2 0 1 0 0 0 0.3 1"/></keyframe>
</mujoco>"""


def arm_urdf(tool=True):
    """Three links of 0.3 m on a base, all boxes that overlap at the joints."""
    inertia = '<inertia ixx=".02" iyy=".02" izz=".002" ixy="0" ixz="0" iyz="0"/>'
    middle, text = '<origin xyz="0 0 0.15"/>', ""
    for i, axis in enumerate(("", "0 0 1", "0 1 0", "0 1 0")):
        text += f"""<link name="link{i}"><inertial>{middle}<mass value="2"/>{inertia}</inertial>
          <collision>{middle}<geometry><box size=".06 .06 .34"/></geometry></collision></link>"""
        if i:
            text += f"""<joint name="joint{i}" type="revolute"><origin xyz="0 0 0.3"/>
              <parent link="link{i - 1}"/><child link="link{i}"/><axis xyz="{axis}"/>
              <limit lower="{0 if i == 3 else -2}" upper="2" effort="40"/></joint>"""
    if tool:
        text += """<link name="tool0"/><joint name="flange" type="fixed"><origin xyz="0 0 0.35"/>
          <parent link="link3"/><child link="tool0"/></joint>"""
    return f'<robot name="arm">{text}</robot>'


def rollout(model, qpos, ctrl, steps=200):
    data = mujoco.MjData(model)
    data.qpos[:], data.ctrl[:] = qpos, ctrl
    mujoco.mj_step(model, data, steps)
    return data


@pytest.mark.parametrize("source", ["cell", "gymnasium:ant.xml", "gymnasium:humanoid.xml"])
def test_the_first_step_simulates_as_mujoco_does(source, tmp_path):
    if source == "cell":
        (tmp_path / "cell.xml").write_text(CELL)
        source = str(tmp_path / "cell.xml")
    robot = load_file(RobotSpec(source=source))
    theirs = mujoco.MjModel.from_xml_path(str(model_file(source)))
    ours, expected = (rollout(model, robot.qpos, 0.3) for model in (robot.model, theirs))
    assert np.array_equal(ours.qpos, expected.qpos) and not robot.changes
    assert np.array_equal(ours.sensordata, expected.sensordata)
    assert robot.floating == source.startswith("gymnasium")


def test_an_arm_keeps_its_base_floor_and_objects(load, assert_same):
    robot = load(CELL, walking=None)
    model = robot.model
    assert [model.joint(j).name for j in range(3)] == ["shoulder", "elbow", "loose"]
    assert robot.qpos.tolist() == [0.3, 1, 0.5, 0.2, 0, 1, 0, 0, 0] == model.key_qpos[0].tolist()
    assert not robot.floating and robot.objects == [model.body("ball").id]
    assert model.site(robot.tip).name == "hand" and model.geom(GROUND).pos[2] == -0.1
    assert {model.geom(g).name for g in (*model.pair_geom1, *model.pair_geom2)} == {
        "ball",
        "forearm",
    }
    assert robot.config.effort == {"shoulder": 30} and stands(robot)
    assert rollout(model, robot.qpos, robot.qpos[:2]).qpos[4] == pytest.approx(-0.07, abs=2e-3)
    assert_same(robot, load_robot(robot.config, walking=False))
    assert not load(CELL, walking=False, objects=[]).objects


@pytest.mark.parametrize(("tool", "length"), [(True, 0.35), (False, 0.32)])
def test_a_urdf_arm(load, tool, length):
    robot = load(arm_urdf(tool), walking=None)
    assert robot.qpos.tolist() == [0, 0, 1] and not unsupported(robot.model)
    data = rollout(robot.model, robot.qpos, robot.qpos, steps=1)
    expected = [length * np.sin(1), 0, 0.9 + length * np.cos(1)]
    assert data.site_xpos[robot.tip] == pytest.approx(expected)
    target = [1.0, 1.2, 0.5]
    assert rollout(robot.model, robot.qpos, target).qpos == pytest.approx(target, abs=0.06)
    assert not rollout(load(arm_urdf(), walking=False, exact=True).model, 0, 0).ncon
    assert load(arm_urdf(), walking=False, floating=True).model.nq == 10


def test_velocity_and_torque_drives(load):
    robot = load(arm_urdf(), walking=False)
    spec = robot.spec.copy()
    set_drive(spec, robot, 0, "velocity")
    set_drive(spec, robot, 1, "torque")
    model = spec.compile()
    assert rollout(model, robot.qpos, [0, 3, 1], steps=5).actuator_force[1] == 3
    assert rollout(model, robot.qpos, [0, 99, 1], steps=5).actuator_force[1] == 40
    assert rollout(model, 0, [0.7, 0, 0], steps=60).qvel[0] == pytest.approx(0.7, abs=0.01)


def test_a_walking_robot_keeps_the_objects_that_are_named(mjcf, load):
    ball = '<body name="ball" pos="1 0 0.1"><freejoint/><geom size="0.1"/></body>'
    text = mjcf.replace("<worldbody>", f"<worldbody>{ball}").replace(
        '"0 0 0.35', '"1 0 1 1 0 0 0 0 0 0.35'
    )
    robot = load(text, objects=["ball"])
    assert robot.model.jnt_bodyid[0] == robot.base and robot.qpos[15:18].tolist() == [1, 0, 1]
    assert stands(robot).qpos[17] == pytest.approx(0.1, abs=2e-3)
    assert robot.config.kp == load(text).config.kp and not load(text).objects
    with pytest.raises(GpusimError, match="Did you mean ball"):
        load(text, objects=["bal"])


def test_check_takes_an_arm(tmp_path, capsys):
    (tmp_path / "arm.urdf").write_text(arm_urdf())
    command = ["check", f"robot={tmp_path / 'arm.urdf'}", "device=cpu"]
    assert main([*command, f"out={tmp_path / 'out'}"]) == 0
    printed = capsys.readouterr().out
    assert "It holds its pose" in printed and "task=reach" in printed
    facts = json.loads((tmp_path / "out/summary.json").read_text())
    assert (facts["floating"], facts["num_actions"], facts["feet"]) == (False, 3, [])
    assert load_robot(RobotSpec(source=str(tmp_path / "out/robot.yaml")), False).model.nu == 3
    assert main([*command, "walking=true"]) == 2 and "task=reach" in capsys.readouterr().err
