"""What tasks and exports make of a robot.yaml from `fit`."""

import mujoco
import numpy as np
import pytest
import torch

import gpusim
from gpusim.config.robot import RobotSpec
from gpusim.deploy import description
from gpusim.deploy.joint_order import env_order
from gpusim.deploy.nominal import nominal
from gpusim.deploy.run_policy import build_model
from gpusim.robots.editable_yaml import editable_yaml
from gpusim.robots.freeze import freeze
from gpusim.robots.load import load_robot
from gpusim.tasks import make_env

FITTED = """
version: 3
source: go2
armature: 0.03
damping: {.*: 0.4, FL_.*: 0.8}
friction: {.*: 0.6, FL_.*: 1.0}
encoder_offset: {FL_hip_joint: 0.1}
delay: 0.03
uncertainty:
  armature: {.*: 0.003}
  damping: {.*: 0.1}
  friction: {.*_calf_joint: 0.2}
  delay: 0.001
"""


@pytest.fixture
def source(tmp_path):
    (tmp_path / "robot.yaml").write_text(FITTED)
    return str(tmp_path / "robot.yaml")


def make(task, robot, *overrides, envs=64):
    overrides = [f"robot={robot}", "fuse=false", *overrides]
    return gpusim.make(task, envs, backend="mujoco", overrides=overrides, threads=1)


def delays(env):
    """The substeps after which each env's first joint gets a new target."""
    actions, waited = torch.zeros(env.num_envs, env.num_actions), torch.zeros(env.num_envs)
    env.step(actions)
    old = np.array(env.sim.batch.ctrl)[:, 0]
    for _ in range(12):
        env.step(actions + 1)
        waited += torch.tensor(np.array(env.sim.batch.ctrl)[:, 0] == old)
    return set(waited.tolist())


def test_a_task_for_hardware_draws_within_the_intervals(source):
    env = make("sim2real", source, "substeps=1", "randomize.joint_friction=[0,0]")
    spans = {
        "dof_armature": (6, 0.027, 0.033),
        "dof_damping": (6, 0.7, 0.9),
        "dof_frictionloss": (11, 0.4, 0.8),
    }
    for field, (dof, low, high) in spans.items():
        drawn = env.sim.params[field][:, dof]
        assert [drawn.min(), drawn.max()] == pytest.approx([low, high], abs=0.1 * (high - low))
    offsets = env.actuators.encoder_offset.mean(0)
    assert offsets[:2].tolist() == pytest.approx([0.1, 0], abs=0.01)
    assert delays(env) == {5, 6, 7}
    assert env.mirror().asymmetry is None


def test_any_other_task_has_the_fitted_values_themselves(source):
    env = make("velocity", source, "substeps=1", envs=4)
    assert env.sim.model.dof_damping[[6, 9]].tolist() == [0.8, 0.4]
    assert "dof_damping" not in env.sim.params
    assert delays(env) == {6}


def test_a_robot_that_was_not_fitted_pays_nothing():
    env = make("sim2real", "go2", envs=1)
    assert "dof_damping" not in env.sim.params
    assert "randomize(latency)" in env.terms.actuators


def test_the_joints_damping_is_no_part_of_the_gain(source):
    env = make("sim2real", source, "randomize.kd=[2,2]", "randomize.motor_strength=null", envs=1)
    assert env.sim.params["actuator_biasprm"][0, :, 2].tolist() == [-1.0] * 12
    exported = make_env(nominal(env.config), 1, backend="mujoco")
    deploy = description.of_robot(exported, env_order(exported))
    assert deploy["kd"] == [0.5] * 12 and deploy["joint_damping"] == [0] * 12
    assert deploy["motors"]["delay"] == 0.03 and deploy["motors"]["friction"]["FL_hip_joint"] == 1
    assert not exported.actuators.encoder_offset.any()  # the real encoders bring their own
    joint = build_model(deploy).joint("FL_hip_joint")
    assert [*joint.armature, *joint.damping, *joint.frictionloss] == [0.03, 0.8, 1.0]


def test_it_survives_being_written_and_stored(source, tmp_path):
    robot = load_robot(RobotSpec(source=source))
    (tmp_path / "again.yaml").write_text(editable_yaml(robot))
    stored = freeze(robot, tmp_path).replace(source=str(tmp_path / "robot.mjz"))
    for settings in (RobotSpec(source=str(tmp_path / "again.yaml")), stored):
        again = load_robot(settings)
        assert again.properties == robot.properties
        np.testing.assert_array_equal(again.model.dof_damping, robot.model.dof_damping)


def test_in_a_version_2_file_the_joints_damping_is_still_a_gain(arm, tmp_path):
    (tmp_path / "old.yaml").write_text(f"version: 2\nsource: {arm.source}\nkd: 0.25\n")
    env = make("reach", tmp_path / "old.yaml", envs=1)
    deploy = description.of_robot(env, env_order(env))
    assert deploy["kd"] == [0.3] * 3 and not env.terms.actuators
    assert not mujoco.MjModel.from_xml_string(deploy["mjcf"]).dof_damping.any()
