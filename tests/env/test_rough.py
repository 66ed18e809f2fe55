"""Terrain, the curriculum, randomisation, and what a reset must forget."""

import mujoco
import numpy as np
import pytest
import torch
from small_envs import go1
from small_runs import SMALL_TERRAIN

import gpusim
from gpusim.env.mirror import Symmetry

QUIET = [
    f"observations.policy.{name}.noise=0"
    for name in ("base_lin_vel", "base_ang_vel", "gravity", "joint_pos", "joint_vel", "height_scan")
]
RANGES = {
    "friction": (0.4, 1.2),
    "link_mass": (0.8, 1.2),
    "com": (-0.03, 0.03),
    "armature": (1.0, 2.0),
    "kp": (0.9, 1.1),
    "kd": (0.5, 1.5),
    "motor_strength": (0.8, 1.0),
    "joint_friction": (0.05, 0.3),
    "encoder_offset": (-0.02, 0.02),
}
RANDOM = [f"randomize.{key}=[{low},{high}]" for key, (low, high) in RANGES.items()]


def rough(*overrides, num_envs=15):
    """On C MuJoCo, which needs no compiling: none of this depends on the backend."""
    overrides = [*SMALL_TERRAIN, "randomize.push_speed=null", *overrides]
    return gpusim.make("go1_rough", num_envs, backend="mujoco", overrides=overrides)


def idle(env):
    return torch.zeros(env.num_envs, env.num_actions)


def test_feet_on_boxes_get_the_drawn_friction():
    env = rough("terrain.shares.box_stairs_down=1000", "randomize.friction=[0.3,0.4]", num_envs=2)
    for _ in range(10):
        env.step(idle(env))
    for i in range(2):
        data = mujoco.MjData(model := env.sim.batch.get_model(i))
        data.qpos = env.sim.qpos[i]
        mujoco.mj_forward(model, data)
        assert set(model.geom_type[data.contact.geom2]) == {mujoco.mjtGeom.mjGEOM_BOX.value}
        assert 0.3 <= data.contact.friction[:, 0].min() <= data.contact.friction[:, 0].max() <= 0.4


def test_the_height_scan_is_what_rays_find():
    env = rough(*QUIET, "curriculum.enabled=false")
    env.sim.qpos[:, 0] += 2.0
    env.sim.qpos[:, 2] += 1.0
    scan = env.step(idle(env))[4]["final_obs"]["policy"][:, -77:].view(-1, 11, 7) / 5
    model = env.sim.model
    data, ground, errors = mujoco.MjData(model), model.geom("ground").id, []
    mujoco.mj_kinematics(model, data)
    for qpos, seen in zip(env.sim.qpos.numpy(), scan, strict=True):
        matrix = np.zeros(9)
        mujoco.mju_quat2Mat(matrix, qpos[3:7])
        yaw = np.arctan2(matrix[3], matrix[0])
        for (i, j), value in np.ndenumerate(seen):
            point = complex(*qpos[:2]) + np.exp(1j * yaw) * 0.1 * complex(i - 5, j - 3)
            start = np.array([point.real, point.imag, 10.0])
            height = 10.0 - mujoco.mj_rayHfield(model, data, ground, start, np.array([0, 0, -1.0]))
            errors.append(value - np.clip(qpos[2] - env.robot.qpos[2] - height, -1, 1))
    assert np.abs(errors).max() < 1e-4 and scan.std((1, 2)).max() > 0.02


def test_the_curriculum_moves_envs_by_what_they_did():
    env = rough(
        "episode_seconds=0.1", "commands={forward:[1,1],standing:0}", "curriculum.start_level=1"
    )
    start = env.ground.level.clone()
    assert set(start.tolist()) == {0, 1}
    env.reset()
    assert torch.equal(env.ground.level, start)  # resets that no episode precedes grade nobody
    walked = torch.arange(15) % 2 == 0
    env.sim.qpos[walked, 0] = env.ground.origin[walked, 0].double() + 4.1
    env.sim.qpos[walked, 2] = 3.0
    for _ in range(5):
        env.step(idle(env))
    assert torch.equal(env.ground.level, torch.where(walked, start + 1, (start - 1).clamp(min=0)))
    origins = env.scene.terrain.origins[env.ground.level, env.ground.column]
    assert np.abs(env.sim.qpos[:, :2].numpy() - origins[:, :2]).max() <= 0.5


@pytest.mark.parametrize(("share", "level"), [(1.0, 2), (0.6, 1), (0.3, 0)])
def test_slow_commands_earn_a_level_without_leaving_the_tile(share, level):
    slow = "commands={forward:[0.15,0.15],sideways:[0,0],standing:0}"
    env = rough(slow, "episode_seconds=0.1", num_envs=2)
    env.ground.level.fill_(1)
    env.reset()
    qpos, qvel = torch.tensor(env.robot.qpos).repeat(2, 1), torch.zeros(18)
    qpos[:, :3], qvel[0] = env.ground.origin + torch.tensor([0, 0, 1]), 0.15 * share
    for _ in range(5):
        env.set_state(qpos, qvel)
        env.step(idle(env))
    assert env.ground.level.tolist() == [level] * 2


def test_leaving_the_map_truncates():
    env = rough()
    env.sim.qpos[4, :3] = torch.tensor([1e4, -1e4, 2.0])
    _, _, terminated, truncated, info = env.step(idle(env))
    assert truncated.tolist() == [i == 4 for i in range(15)] and not terminated.any()
    assert all(obs.isfinite().all() for obs in info["final_obs"].values())


def test_a_reset_env_is_a_fresh_env():
    settings = [
        *QUIET,
        *RANDOM,
        "history.policy=3",
        "observations.policy.accelerometer={}",
        "curriculum.enabled=false",
        "rewards.short_swing.weight=-0.5",  # a schedule goes on over resets
        "rewards.stand_still.weight=3",
    ]
    used, fresh = rough(*settings), rough(*settings)
    for _ in range(10):
        used.step(torch.rand(15, 12))
    starts = used.sim.qpos.clone()
    torch.testing.assert_close(used.reset(seed=3), fresh.reset(seed=3), atol=0, rtol=0)
    assert not used.sim.contact_force.any()
    for _ in range(4):
        action = torch.rand(15, 12)
        torch.testing.assert_close(used.step(action), fresh.step(action), atol=0, rtol=0)
    used.reset()
    assert (used.sim.qpos != starts).any(1).all()


def test_history_holds_the_last_frames_and_restarts_with_the_episode():
    env = rough("history.policy=3", "episode_seconds=0.08", "commands.heading=false")
    frames = [env.reset()[0]["policy"].view(15, 3, -1)[:, 0]]
    for step in range(4):
        obs, *_, info = env.step(idle(env))
        stacked = info["final_obs"]["policy"].reshape(15, 3, -1)
        frames.append(stacked[:, -1])
        assert all(torch.equal(stacked[:, k], frames[max(step - 1 + k, 0)]) for k in range(3))
    after = obs["policy"].view(15, 3, -1)
    assert torch.equal(after[:, 0], after[:, 2]) and not torch.equal(after[:, 2], frames[-1])


def test_targets_arrive_late_and_offset():
    env = rough("randomize.latency=[0,2]", "randomize.encoder_offset=[-0.1,0.1]", num_envs=30)
    for step in range(4):
        env.step(0.1 * step + idle(env))
    arrived = torch.tensor(env.sim.batch.ctrl) - env.parts.standing + env.actuators.encoder_offset
    latency = 3 - arrived / (0.25 * 0.1)
    np.testing.assert_allclose(latency, latency[:, :1].round().expand(-1, 12), atol=1e-4)
    assert set(latency[:, 0].round().tolist()) == {0, 1, 2}


def test_parameters_stay_within_their_ranges():
    env = rough(*RANDOM, num_envs=64)
    model, params = env.robot.model, env.sim.params
    for _ in range(100):
        before = params["geom_friction"].clone()
        env.reset()
    strength = params["actuator_forcerange"][..., 1].numpy() / model.actuator_forcerange[:, 1]
    heavy = model.body_mass > 0
    drawn = {
        "friction": params["geom_friction"][..., 0],
        "link_mass": params["body_mass"][:, heavy].numpy() / model.body_mass[heavy],
        "com": params["body_ipos"][:, 1].numpy() - model.body_ipos[1],
        "armature": params["dof_armature"][:, 6:].numpy() / model.dof_armature[6:],
        "kp": params["actuator_gainprm"][..., 0].numpy() / 35 / strength,
        "kd": -params["actuator_biasprm"][..., 2].numpy() / 0.5 / strength,
        "motor_strength": strength,
        "joint_friction": params["dof_frictionloss"][:, 6:],
        "encoder_offset": env.actuators.encoder_offset,
    }
    for key, (low, high) in RANGES.items():
        least, most, slack = float(drawn[key].min()), float(drawn[key].max()), (high - low) / 8
        assert low - 1e-6 <= least < low + slack and high - slack < most <= high + 1e-6, key
    assert not torch.equal(before, params["geom_friction"])
    assert torch.equal(params["actuator_gainprm"][..., 0], -params["actuator_biasprm"][..., 1])


def test_a_randomised_env_matches_a_model_compiled_with_its_values():
    env = gpusim.make(
        "go1_flat", 4, device="cpu", overrides=[*RANDOM[:-1], "randomize.base_mass=[0,3]"]
    )
    for _ in range(10):
        env.step(torch.rand(4, 12))
    state, action = env.state_dict(), torch.rand(4, 12)
    env.step(action)
    for i in range(4):
        spec, values = (
            env.scene.spec.copy(),
            {k: v[i].double().numpy() for k, v in state["params"].items()},
        )
        nominal = spec.compile()
        for body in spec.bodies[1:]:
            body.explicitinertial, body.fullinertia, body.iquat = (
                True,
                [np.nan] * 6,
                nominal.body_iquat[body.id],
            )
            body.mass, body.inertia, body.ipos = (
                values[f"body_{k}"][body.id] for k in ("mass", "inertia", "ipos")
            )
        for dof, joint in enumerate(spec.joints[1:], 6):
            joint.armature, joint.frictionloss = (
                values["dof_armature"][dof],
                values["dof_frictionloss"][dof],
            )
        for geom in spec.geoms:
            geom.friction = values["geom_friction"][geom.id]
        for servo in spec.actuators:
            servo.gainprm, servo.biasprm, servo.forcerange = (
                values[f"actuator_{k}"][servo.id] for k in ("gainprm", "biasprm", "forcerange")
            )
        model = spec.compile()
        data = mujoco.MjData(model)
        data.qpos, data.qvel = state["sim"]["qpos"][i], state["sim"]["qvel"][i]
        data.ctrl = env.parts.standing + 0.25 * action[i]
        mujoco.mj_step(model, data, 4)
        np.testing.assert_allclose(env.sim.qvel[i], data.qvel, atol=1e-3)


def test_a_dc_motor_gives_less_torque_at_speed():
    env = rough("motor={no_load_speed:20,stall_torque:36}", "substeps=1", num_envs=3)
    env.sim.qvel[:, 6] = torch.tensor([0.0, 15.0, -15.0])
    env.step(100 + idle(env))
    np.testing.assert_allclose(env.sim.actuator_force[:, 0], [23.7, 36 / 4, 23.7], rtol=1e-5)


def test_pushes_come_at_their_mean_rate():
    pushed, calm = (
        rough(f"randomize.push_speed={v}", "randomize.push_seconds=0.08", num_envs=400)
        for v in (1, "null")
    )
    for env in (pushed, calm):
        env.step(idle(env))
    kick = (pushed.previous_qvel - calm.previous_qvel)[:, :2].abs().amax(1)
    assert (kick > 0).float().mean() == pytest.approx(0.25, abs=0.07) and 0.9 < kick.max() < 1


def test_heading_commands_steer_towards_the_heading():
    env = rough("commands.standing=0", "curriculum.enabled=false")
    turn = env.command[:, 2].clone()
    gentle = turn.abs() < 0.9
    quat = env.sim.qpos[:, 3:7].clone()
    half = turn.double()  # the error is twice the yaw rate, and a quaternion holds half the angle
    env.sim.qpos[:, 3], env.sim.qpos[:, 6] = (
        quat[:, 0] * half.cos() - quat[:, 3] * half.sin(),
        quat[:, 0] * half.sin() + quat[:, 3] * half.cos(),
    )
    env.step(idle(env))
    assert gentle.any() and env.command[gentle, 2].abs().max() < 0.02


@pytest.mark.parametrize("task", ["go1_rough", "anymal_c_rough", "g1_rough"])
def test_the_mirrored_state_gives_the_mirrored_observation(task):
    slopes = "terrain.shares={slopes:1,rough_slopes:0,stairs_up:0,stairs_down:0,obstacles:0}"
    overrides = [*QUIET, "terrain={levels:1,columns:1,border:1,difficulty:[0.5,0.5]}", slopes]
    env = gpusim.make(task, 2, backend="mujoco", overrides=overrides)
    twins = Symmetry(env.robot)
    joints, qpos, qvel = (
        twins.joints.on(env.device),
        env.sim.qpos.clone(),
        torch.rand(2, 18).double(),
    )
    qpos[0, :2], qpos[0, 3:7] = torch.tensor([0.3, 2.5]), torch.tensor([0.9, 0.1, 0.3, 0.3])
    qpos[1] = torch.cat(
        [qpos[0, :7] * torch.tensor([1, -1, 1, 1, -1, 1, -1]), joints(qpos[:, 7:])[0]]
    )
    qvel[1] = torch.cat([qvel[0, :6] * torch.tensor([1, -1, 1, -1, 1, -1]), joints(qvel[:, 6:])[0]])
    env.sim.reset(qpos, qvel)
    feet = (env.sim.bodies.pos[:, env.robot.feet], env.sim.bodies.lin_vel[:, env.robot.feet])
    for ours, mirrored in feet:  # so the joints' reflection really is the robot's
        torch.testing.assert_close(
            mirrored[twins.feet.order], ours * torch.tensor([1, -1, 1]), atol=1e-3, rtol=0
        )
    env.command[1] = env.command[0] * torch.tensor([1, -1, -1])
    env.set_state(qpos, qvel)
    for name, obs in env.observe().items():
        mirror = env.mirror().observations[name].on(env.device)
        torch.testing.assert_close(mirror(obs)[0], obs[1], atol=1e-4, rtol=0)


@pytest.mark.parametrize("depth", [0.15, 1.0])
def test_height_over_a_gap_is_taken_from_the_ground_under_the_feet(depth):
    shares = "slopes:0,rough_slopes:0,stairs_up:0,stairs_down:0,obstacles:0,gaps:1"
    terrain = f"levels:1,columns:1,border:1,gap_width:[0.2,0.2],pit_depth:{depth}"
    env = go1(f"terrain={{{terrain},shares:{{{shares}}}}}", task="go1_rough", num_envs=3)
    x = torch.arange(0.005, 3, 0.01)
    gap = x[env.ground.height(torch.stack([x, 0 * x], 1)) < -0.1].mean()
    qpos = torch.tensor(env.robot.qpos, dtype=torch.float32).repeat(3, 1)
    qpos[1, 0] = gap
    qpos[2, 0] = gap - float(env.gait.soles.places[:, 0].max())  # its front feet are over the gap
    env.set_state(qpos, torch.zeros(18))
    torch.testing.assert_close(env.state.base_height, qpos[:, 2], atol=0.003, rtol=0)
    assert env.state.sole_height[: 3 if depth > 0.5 else 2].abs().max() < 0.003
