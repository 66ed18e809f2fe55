"""Strength, damping and delay act on the torque and the target that the joint really gets."""

import numpy as np
import pytest
import torch
from small_envs import arm, go1, idle, random_actions

from gpusim import GpusimError
from gpusim.compat.motors import upgrade_motors

TURNTABLE = """<mujoco><option timestep=".005"/><worldbody><body pos="0 0 1">
  <joint name="turn" actuatorfrcrange="-10 10" {}/><site name="hand" pos=".1 0 0"/>
  <inertial pos="0 0 0" mass="4" diaginertia=".5 .5 .5"/><geom size=".05"/>
</body></worldbody><actuator>{}</actuator></mujoco>"""


def turntable(folder, *keys, joint='armature=".1"', actuators=""):
    (folder / "table.xml").write_text(TURNTABLE.format(joint, actuators))
    (folder / "task.yaml").write_text(
        "name: table\nkind: generic\nepisode_steps: 99\nobservations: {policy: {joint_vel: {}}}\n"
        "rewards: {alive: {weight: 1}}\n"
    )
    return go1(f"robot={folder / 'table.xml'}", *keys, task=folder / "task.yaml", num_envs=1)


@pytest.mark.parametrize("strength", [0.7, 1.3])
@pytest.mark.parametrize("own", [False, True])
def test_strength_scales_a_limit_that_the_file_has_on_the_joint(tmp_path, strength, own):
    keys = [f"randomize.motor_strength=[{strength},{strength}]", f"own_actuators={own}"]
    env = turntable(tmp_path, *keys, actuators='<motor joint="turn" gear="-2"/>' * own)
    env.step(idle(env) + (-90 if own else 90))
    felt = float(env.state.joint_vel) * 0.6 / env.dt
    assert [felt, float(env.state.torque)] == pytest.approx([10 * strength] * 2, rel=1e-4)


def test_a_limit_on_several_torques_cannot_be_raised(tmp_path):
    keys = ["own_actuators=true", "randomize.motor_strength=[1,1.3]"]
    with pytest.raises(GpusimError, match="turn has one limit on the sum"):
        turntable(tmp_path, *keys, actuators='<motor joint="turn"/>' * 2)


def test_randomised_kd_includes_the_damping_on_the_joint(tmp_path):
    def speed(damping, factor):
        servo, keys = '<position joint="turn" kp="5"/>', [f"randomize.kd=[{factor},{factor}]"]
        env = turntable(tmp_path, *keys, joint=f'damping="{damping}"', actuators=servo)
        for _ in range(10):
            env.step(idle(env) + 1)
        return float(env.state.joint_vel)

    assert speed(2, 1.5) == pytest.approx(speed(3, 1), rel=0.01)
    assert speed(2, 1.5) < 0.9 * speed(2, 1)


def test_latency_holds_back_what_an_action_term_adds_to_the_action(tmp_path):
    env, sent = arm(tmp_path, "randomize.latency=[2,2]", "actions.arm.func=relative_position"), []
    for step in range(5):
        env.step(random_actions(env, step))
        sent.append(env.sim.ctrl.clone())
        np.testing.assert_allclose(env.sim.batch.ctrl, sent[max(step - 2, 0)], atol=1e-6)


def test_latency_reaches_an_actuator_on_a_tendon(tmp_path):
    tendon = '</actuator><tendon><fixed name="t"><joint joint="turn" coef="1"/></fixed></tendon>'
    keys = ["own_actuators=true", "randomize.latency=[1,1]"]
    actuators = f'<motor joint="turn"/>{tendon}<actuator><motor tendon="t"/>'
    env = turntable(tmp_path, *keys, actuators=actuators)
    for value in (1, 2, 3):
        env.step(idle(env) + value)
    assert env.sim.actuator_force.tolist() == [[2, 2]]


def test_a_scheduled_latency_mixes_two_whole_steps(tmp_path):
    env = arm(tmp_path, "randomize.latency={steps:[0,1e9],values:[[0.5,0.5],[1,1]]}", num_envs=40)
    env.step(idle(env)), env.step(idle(env) + 1)
    prompt = np.isclose(env.sim.batch.ctrl, env.sim.ctrl).all(1)
    assert 10 < prompt.sum() < 30


def test_the_order_of_a_delay_and_a_network_makes_no_difference(tmp_path):
    np.savez(tmp_path / "servo.npz", weight=np.array([[30.0, -1.0]]))
    network, delay = (
        f"actuators.network.weights={tmp_path}/servo.npz",
        "actuators.delay.seconds=.04",
    )
    envs = [arm(tmp_path, *keys) for keys in ([delay, network], [network, delay], [network])]
    for env in envs:
        for step in range(4):
            env.step(random_actions(env, step))
    first, last, prompt = (env.state.joint_pos for env in envs)
    assert torch.equal(first, last) and not torch.allclose(last, prompt, atol=0.01)
    with pytest.raises(GpusimError, match="both give a joint's torque"):
        arm(tmp_path, network, f"actuators.second={{func:network,weights:{tmp_path}/servo.npz}}")


@pytest.mark.parametrize("speed", [1, 3])
def test_the_tasks_for_hardware_obey_the_robots_speed_limits(speed):
    free = ["terminations={body_contact:null,tilted:null,low:null}", "randomize=null", "substeps=1"]
    env, speeds = go1("robot=go2", f"robot.speed={speed}", *free, task="sim2real"), []
    env.set_state(env.scene.qpos + 9 * np.eye(19)[2], np.zeros(18))  # in the air
    for step in range(30):
        env.step(idle(env) + 4 * (-1) ** (step // 15))
        speeds.append(env.state.joint_vel.abs().clone())
    assert 0.9 * speed < torch.stack(speeds).median() < torch.stack(speeds).max() < 1.6 * speed


def test_motor_takes_the_place_of_the_default_dc_motor():
    env = go1("robot=go2", "motor={no_load_speed:50,stall_torque:30}", task="sim2real")
    assert "dc_motor" not in env.terms.actuators and env.get("motor.no_load_speed") == 50


def test_a_stored_state_with_a_latency_and_a_motor_is_upgraded(tmp_path):
    env = arm(tmp_path, "randomize.latency=[0,2]", "motor={no_load_speed:5,stall_torque:20}")
    old = env.state_dict()
    old["env"] = {name: x for name, x in old["env"].items() if not name.endswith("/lot")}
    old["env"] |= {"latency": torch.ones(4, 1), "actions": torch.arange(36.0).view(4, 3, 3)}
    old["format"]["version"] = torch.tensor(2)
    old["sim"]["actuator_memory"] = torch.zeros(4, 0)
    old["params"]["actuator_forcerange"] *= 0.1
    env.load_state_dict(old)
    assert env.previous_action[0].tolist() == [3, 4, 5]
    assert (env.sim.params["actuator_forcerange"].abs() == 20).all()
    present = env.state_dict()
    assert upgrade_motors(present, present) is present
