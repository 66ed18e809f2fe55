"""Bodies, sites, IMUs, objects and contacts, against C MuJoCo."""

import mujoco
import numpy as np
import pytest
import torch
from small_envs import arm, go1, idle, random_actions

from gpusim import GpusimError

BALL = '<mujoco><worldbody><body><geom size="0.05"/></body></worldbody></mujoco>'


def forward(env, index=0):
    data = mujoco.MjData(env.sim.model)
    data.qpos, data.qvel = env.sim.qpos[index], env.sim.qvel[index]
    mujoco.mj_forward(env.sim.model, data)
    return data


def velocity(env, data, kind, name, local=False):
    model, found = env.sim.model, np.zeros(6)
    kind = getattr(mujoco.mjtObj, f"mjOBJ_{kind}")
    mujoco.mj_objectVelocity(model, data, kind, mujoco.mj_name2id(model, kind, name), found, local)
    return found


def test_bodies_sites_and_an_imu_on_a_fixed_base(tmp_path):
    env = arm(tmp_path, "observations.policy.imu={site:hand}")
    resting = env.observe()["policy"][0, -6:]
    torch.testing.assert_close(resting[3:], -9.81 * resting[:3])
    for step in range(4):
        before = velocity(env, forward(env), "SITE", "hand")
        obs = env.step(random_actions(env, step))[0]["policy"]
    data = forward(env)
    for frame, theirs, speeds in [
        (env.state.body("lower"), data.body("lower"), velocity(env, data, "XBODY", "lower")),
        (env.state.site("hand"), data.site("hand"), velocity(env, data, "SITE", "hand")),
        (env.state.base, data.body("turret"), velocity(env, data, "XBODY", "turret")),
    ]:
        ours = [frame.pos[0], frame.rotation[0].flatten(), frame.ang_vel[0], frame.lin_vel[0]]
        np.testing.assert_allclose(
            torch.cat(ours), [*theirs.xpos, *theirs.xmat, *speeds], atol=1e-5
        )
    axes, change = (
        data.site("hand").xmat.reshape(3, 3),
        velocity(env, data, "SITE", "hand") - before,
    )
    felt = (change[3:] / env.dt + [0, 0, 9.81]) @ axes
    expected = [*velocity(env, data, "SITE", "hand", local=True)[:3], *-axes[2], *felt]
    np.testing.assert_allclose(obs[0, -9:], expected, atol=1e-3)
    np.testing.assert_allclose(env.state.bodies(["upper|lower"]).pos[0], data.xpos[2:], atol=1e-6)
    assert env.state.base_height[0] == pytest.approx(0.1)  # over the file's own floor


def test_an_object_falls_on_the_robot_and_is_put_back(tmp_path):
    (tmp_path / "ball.xml").write_text(BALL)
    ball = f"objects.ball={{source:{tmp_path / 'ball.xml'},pos:[0,0,0.5]}}"
    env = go1(ball, "terminations.body_contact.against=ground", "episode_seconds=0.4")
    qpos, qvel = env.parts.free_joint("ball")
    assert (qpos, qvel) == (slice(19, 26), slice(18, 24)) and env.observe()["policy"].shape[1] == 48
    hit = torch.zeros(4, env.sim.model.nbody)
    for _ in range(20):
        hit += env.state.touches("objects")
        assert not env.step(idle(env))[2].any()
    assert (hit > 0).nonzero()[:, 1].tolist() == [env.robot.base, env.sim.model.nbody - 1] * 4
    assert env.state.body("ball").pos.tolist() == [[0, 0, 0.5]] * 4
    with pytest.raises(GpusimError, match=r"task.objects.ball: can't add"):
        go1(ball.replace("ball.xml", "none.xml"))


def test_feet_that_touch_each_other_are_not_on_the_ground():
    env = go1("reset={joint_pos:0,base_vel:0}", task="g1_flat", num_envs=1)
    env.set_state(env.robot.qpos + 3 * np.eye(19)[2], np.zeros(18))
    action, pressed = idle(env), 0
    action[0, env.parts.joints([".*hip_roll.*"])] = torch.tensor([-1.5, 1.5])
    for _ in range(25):
        env.step(action)
        pressed += env.state.touches("self")[0, env.parts.feet]
        assert not env.state.touches("ground").any() and not env.state.foot_contact.any()
    assert pressed.all()
    np.testing.assert_allclose(env.gait.air_time, 0.5, rtol=1e-5)


def test_contacts_between_two_control_steps_are_seen():
    """Robots are thrown at the ground, half on their backs, and some bounce off within a step."""
    env = go1("terminations={body_contact:null,tilted:null,low:null}", "substeps=8", num_envs=16)
    model, qpos, qvel = env.sim.model, np.tile(env.robot.qpos, (16, 1)), np.zeros((16, 18))
    qpos[:8, 2], qpos[:8, 3:7], qvel[:8, 2] = np.linspace(0.06, 0.25, 8), [0, 1, 0, 0], -4
    qpos[8:, 2], qvel[8:, 2] = qpos[8:, 2] - np.linspace(0.001, 0.008, 8), 0.1
    touched = np.zeros((8, 16, model.nbody), bool)
    for i in range(16):
        data = mujoco.MjData(model)
        data.qpos, data.qvel, data.ctrl = qpos[i], qvel[i], env.robot.qpos[7:] - [0, 0, 0.5] * 4
        for substep in range(8):
            mujoco.mj_step(model, data)
            mujoco.mj_rnePostConstraint(model, data)
            touched[substep, i, 1:] = np.linalg.norm(data.cfrc_ext[1:, 3:], axis=1) > 1
    env.set_state(qpos, qvel)
    env.step(idle(env) - torch.tensor([0, 0, 2.0] * 4))
    brief = touched.any(0) & ~touched[-1]
    assert brief[:, env.robot.base].any() and brief[:, env.robot.feet].any()
    np.testing.assert_array_equal(env.state.touching, touched.any(0))
    np.testing.assert_array_equal(env.state.foot_contact, touched.any(0)[:, env.robot.feet])
