"""The rewards of walking and reaching against their definitions, on C MuJoCo's own fields."""

import mujoco
import numpy as np
import pytest
from small_envs import arm, go1, random_actions
from small_runs import SMALL_TERRAIN

from gpusim.tasks.getup import posture
from gpusim.tasks.library import LIBRARY
from gpusim.tasks.manipulation import lift, objects, spin
from gpusim.tasks.tracking import errors

ON_AN_ARM = {"tip_distance", "tip_near"}
# test_standard.py compares each of these with Gymnasium's.
IN_GYMNASIUM = {"forward_speed", "contact_cost", "pendulum_cost"}
ON_WHEELS = {"on_wheels", "lifted_wheels"}  # in robots/test_in_tasks.py
ELSEWHERE = [x for module in (posture, errors, lift, objects, spin) for x in vars(module).values()]
WALKING = {name for name, term in LIBRARY["rewards"].items() if term not in ELSEWHERE}
LEGGED = sorted(WALKING - ON_AN_ARM - IN_GYMNASIUM - ON_WHEELS - {"upper_body"})
DT = 0.02


def above_ground(model, data, point):
    ray, ground = np.array([*point[:2], 10.0]), model.geom("ground").id
    return point[2] - 10 + mujoco.mj_rayHfield(model, data, ground, ray, [0, 0, -1.0])


class Oracle:
    """Repeats one env's steps, and keeps its own account of the feet."""

    def __init__(self, env, index):
        self.env, self.index, self.model = env, index, env.sim.model
        self.air, self.down, self.loaded = np.zeros((3, len(env.robot.feet)))
        self.action, self.change = np.zeros((2, env.num_actions))
        self.swung, self.steps = np.zeros(len(env.robot.feet)), 0

    def forces(self, data):
        """By body: from the ground, and from the robot itself."""
        model, totals, force = self.model, np.zeros((2, self.model.nbody, 3)), np.zeros(6)
        for i, contact in enumerate(data.contact):
            mujoco.mj_contactForce(model, data, i, force)
            first, second = model.geom_bodyid[contact.geom]
            push, source = force[:3] @ contact.frame.reshape(3, 3), int(first > 0 and second > 0)
            totals[source, first] -= push
            totals[source, second] += push
        return totals

    def step(self, action):
        env, model, robot, feet = self.env, self.model, self.env.robot, self.env.robot.feet
        data, standing = mujoco.MjData(model), robot.qpos[7:]
        data.qpos, data.qvel = env.sim.qpos[self.index], env.sim.qvel[self.index]
        data.qacc_warmstart = env.sim.state["qacc_warmstart"][self.index]
        data.ctrl, before = standing + robot.action_scale * action, data.qvel.copy()
        touched = np.zeros((2, model.nbody), bool)
        peak = np.zeros(len(feet))
        for _ in range(4):
            mujoco.mj_step(model, data)
            touched |= np.linalg.norm(forces := self.forces(data), axis=2) > 1
            peak = np.maximum(peak, np.linalg.norm(forces[0, feet], axis=1))
        torque, on_feet = data.actuator_force.copy(), forces[0, feet]
        loaded = np.linalg.norm(on_feet, axis=1) > 1
        contact = loaded | (touched[0, feet] & (self.loaded == 0))
        landed = contact & (self.air > 0)
        swings = self.air[landed]
        self.air, self.down = (self.air + DT) * ~contact, (self.down + DT) * contact
        previous, self.action, self.loaded = self.action, action, loaded
        unchanged = np.maximum(self.air, self.down)

        mujoco.mj_forward(model, data)
        local, foot_speeds, body = np.zeros(6), np.zeros((len(feet), 6)), mujoco.mjtObj.mjOBJ_XBODY
        mujoco.mj_objectVelocity(model, data, body, robot.base, local, 1)
        for foot, speed in zip(feet, foot_speeds, strict=True):
            mujoco.mj_objectVelocity(model, data, body, foot, speed, 0)
        spin, velocity, upright = local[:3], local[3:], data.xmat[robot.base][8]
        bottoms = data.xpos[feet, 2] - 0.023
        grounds = np.array([p[2] - above_ground(model, data, p) for p in data.xpos[feet]])
        footing = min(bottoms.min(), grounds.max())
        grounds[grounds < footing - robot.qpos[2]] = footing
        height = min(above_ground(model, data, data.qpos[:3]), data.qpos[2] - grounds.min())
        command = env.command[self.index].numpy()
        moving, (low, high) = np.linalg.norm(command) > 0.1, model.jnt_range[1:].T
        inner = np.clip(data.qpos[7:], low + 0.4 * (high - low), high - 0.4 * (high - low))
        weight = 9.81 * model.body_mass.sum()
        alone = contact.sum() == 1 and unchanged.min() <= 0.41
        sideways = np.sum(on_feet[:, :2] ** 2, 1) > 4 * on_feet[:, 2] ** 2 + 1

        soles = bottoms - grounds
        size, jerk = robot.qpos[2], action - previous - self.change
        beat, apex = np.sqrt(size / 9.81), 0.2 * size
        air, down = self.air / (1.28 * beat), self.down / (1.23 * 1.28 * beat)
        self.swung = np.where(air > 0, air.clip(max=1), self.swung)
        self.change, self.steps = action - previous, self.steps + 1
        on_arc = np.exp(-((2 * soles / apex - 2 * np.sin(np.pi * air)) ** 2))
        fl, fr, rl, rr = contact.astype(int)
        due = (self.steps * DT / 0.47 + np.array([0.5, 0, 0, 0.5])) % 1 < 0.55
        stillness = (
            max(1 - np.abs(data.qpos[7:] - standing).mean() / 0.2, -1),
            np.clip(1 - soles.max() / apex, -1, 1),
            min(self.down.min() / 0.3, 1),
        )
        dragged = (1 - soles / apex).clip(0, 1) * np.linalg.norm(foot_speeds[:, 3:5], axis=1)
        width = 0.25 + 0.2 * np.linalg.norm(command[:2])
        return {
            "stride": moving
            * np.mean(on_arc * air * (air <= 1) + self.swung * down * (down <= 1) / 2),
            "rhythm": moving * (abs(fl - rr) + abs(fr - rl) + (fl == fr) / 2 + (rl == rr) / 2),
            "short_swing": moving * (1 - swings / (1.16 * beat)).clip(0).sum(),
            "stand_still": (not moving) * np.mean(stillness),
            "foot_clearance": dragged.sum() / np.sqrt(9.81 * size),
            "soft_landing": peak[landed].sum() / weight,
            "follow_clock": moving * np.mean(due == contact),
            "power": np.abs(torque * data.qvel[6:]).sum(),
            "action_smoothness": np.sum(jerk**2),
            "constant": 1,
            "alive": upright > np.cos(robot.max_tilt),
            "track_lin_vel": np.exp(-np.sum((velocity[:2] - command[:2]) ** 2) / width**2),
            "track_yaw_vel": np.exp(-((spin[2] - command[2]) ** 2) / 0.25),
            "vertical_speed": velocity[2] ** 2,
            "roll_pitch_rate": np.sum(spin[:2] ** 2),
            "tilt": 1 - upright**2,
            "height_error": (height / robot.qpos[2] - 1) ** 2,
            "torque": np.sum(torque**2),
            "effort": np.sum((torque / weight / robot.qpos[2]) ** 2),
            "joint_speed": np.sum(data.qvel[6:] ** 2),
            "joint_acc": np.sum(((data.qvel - before)[6:] / DT) ** 2),
            "action_size": np.sum(action**2),
            "action_rate": np.sum((action - previous) ** 2),
            "pose": np.sum((data.qpos[7:] - standing) ** 2),
            "joint_limits": np.abs(data.qpos[7:] - inner).sum(),
            "collision": len(set(np.flatnonzero(touched.any(0))) - {0, *feet}),
            "air_time": moving * np.sum(swings - 0.5),
            "swing": moving * np.sum(self.air[self.air < 0.25]) / 0.25,
            "idle_feet": moving * np.sum(unchanged > 0.11),
            "single_stance": moving * alone * unchanged.min(),
            "foot_slip": np.sum(foot_speeds[contact, 3:5] ** 2),
            "stumble": sideways.sum(),
        }


@pytest.fixture(scope="module")
def rewards():
    """Ours and the oracle's, by name, from robots that flail on stairs until they tip over."""
    env = go1(
        *SMALL_TERRAIN,
        *(f"rewards.{name}.weight=1" for name in LEGGED),
        "rewards={joint_limits:{share:0.2},idle_feet:{longest:0.11},single_stance:{longest:0.41}}",
        "rewards={follow_clock:{period:0.47},stride:{overshoot:1,height:0.2}}",
        "randomize={friction:null,link_mass:null,push_speed:null}",
        "terminations={body_contact:null,low:null}",
        "curriculum.enabled=false",
        "reset={spread:3,base_vel:1.5}",
        "commands.standing=0.3",
        task="go1_rough",
        num_envs=30,
    )
    oracles, rows = {i: Oracle(env, i) for i in range(30)}, []
    for step in range(30):
        actions = 4 * random_actions(env, step // 5)
        expected = {i: oracle.step(actions[i].numpy()) for i, oracle in oracles.items()}
        ended, found = env.step(actions)[2], env.reward_terms()
        rows += [{k: (found[k][i] / DT, expected[i][k]) for k in LEGGED} for i in oracles]
        oracles = {i: oracle for i, oracle in oracles.items() if not ended[i]}
    return {name: np.array([row[name] for row in rows], float).T for name in LEGGED}


@pytest.mark.parametrize("name", LEGGED)
def test_a_reward_is_what_mujoco_gives(rewards, name):
    ours, expected = rewards[name]
    assert np.ptp(expected) > 0 or name == "constant"
    np.testing.assert_allclose(ours, expected, rtol=2e-3, atol=2e-4)


def test_the_rewards_of_reaching(tmp_path):
    env = arm(tmp_path)
    env.step(random_actions(env))
    data, found = mujoco.MjData(env.sim.model), env.reward_terms()
    for i in range(env.num_envs):
        data.qpos = env.sim.qpos[i]
        mujoco.mj_kinematics(env.sim.model, data)
        distance = np.linalg.norm(data.site("hand").xpos - env.commands["target"][i].numpy())
        assert found["tip_distance"][i] == pytest.approx(-DT * distance, rel=1e-4)
        assert found["near"][i] == pytest.approx(DT * np.exp(-distance / 0.2), rel=1e-4)
