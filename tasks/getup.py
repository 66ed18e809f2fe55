"""A legged robot gets up from the ground."""

import math

import mujoco
import numpy as np
import torch
from torch import Tensor

from gpusim.config import Count, Fraction, NonNegative, Positive
from gpusim.env.declaration import term
from gpusim.env.env import Env
from gpusim.env.mirror import per_joint
from gpusim.errors import GpusimError, unknown
from gpusim.robots.geometry import lowest, servo_lengths, solid_geoms
from gpusim.tasks.common.rewards import sum_of_squares

_DROP_HEIGHT = 0.1  # m under the robot's lowest point
_SETTLING_TIME = 0.8  # s
_LEVEL = math.cos(math.radians(45))  # the least height of a vertical unit vector


class Falls:
    """Where C MuJoCo leaves the robot, after drops in random attitudes and poses.

    They follow the env's seed, so an evaluation meets other falls than training did.
    """

    def __init__(self, env: Env, count: int) -> None:
        model, random = env.robot.model, np.random.default_rng(env.seed)
        data = mujoco.MjData(model)
        starts = np.array([self._start(env, random) for _ in range(count)])
        if env.loops:
            closed = env.loops.close(env.memory.constant(starts), steps=8)
            starts = closed.cpu().numpy()
        qpos = np.array([self._drop(env, data, start[: model.nq]) for start in starts])
        up = 1 - 2 * np.square(qpos[:, 4:6]).sum(1)  # the height of the base's z axis
        on_back = up < -_LEVEL
        on_feet = (up > _LEVEL) & (qpos[:, 2] > env.robot.min_height)
        others = ~on_back & ~on_feet
        if not on_back.any() or not others.any():
            raise GpusimError(
                f"of {count} drops, {on_back.sum()} left the robot on its back and {others.sum()}"
                " lying otherwise. Raise `drops`, and see that its trunk has collision shapes."
            )
        self.on_back = env.memory.constant(qpos[on_back])
        self.others = env.memory.constant(qpos[others])

    @staticmethod
    def _start(env: Env, random: np.random.Generator) -> np.ndarray:
        parts, qpos = env.parts, env.scene.qpos.copy()
        travel = (parts.limits - parts.default_pose).clip(-math.pi, math.pi)
        pose = parts.default_pose + random.uniform() ** 0.5 * random.uniform(*travel)
        attitude = random.normal(size=4)
        qpos[3:7] = attitude / np.linalg.norm(attitude)
        qpos[env.robot.model.jnt_qposadr[env.robot.joints[parts.actuator_ids]]] = pose
        return qpos

    @staticmethod
    def _drop(env: Env, data: mujoco.MjData, start: np.ndarray) -> np.ndarray:
        model = env.robot.model
        mujoco.mj_resetData(model, data)
        data.qpos, data.ctrl = start, servo_lengths(model, start)
        mujoco.mj_kinematics(model, data)
        data.qpos[2] += _DROP_HEIGHT - lowest(model, data, solid_geoms(model))
        mujoco.mj_step(model, data, round(_SETTLING_TIME / model.opt.timestep))
        return np.concatenate([[0.0, 0.0], data.qpos[2:]])


@term("event", symmetric=True)
def fallen(
    env: Env, mask: Tensor, on_back: Fraction = 0.25, standing: Fraction = 0.0, drops: Count = 512
) -> None:
    """Lay the robot down: `on_back` of the time, or else on its side or belly.

    A share `standing` of the envs is left as it is.
    """
    falls = env.shared(Falls, drops)
    kind, which, spared = env.memory.uniform(3, 0.0, 1.0).unbind(1)
    back, other = (
        poses[(which * len(poses)).long().clamp(max=len(poses) - 1)]
        for poses in (falls.on_back, falls.others)
    )
    qpos = env.state.qpos.clone()
    qpos[:, : back.shape[1]] = torch.where((kind < on_back)[:, None], back, other)
    qpos[:, :3] += env.ground.origin
    env.write_state(mask & (spared >= standing), qpos, torch.zeros_like(env.state.qvel))


@term("action", mirror=per_joint)
def soft_position(env: Env, action: Tensor, scale: Positive, pull: Fraction) -> Tensor:
    """For all joints: the position + `pull` * its way to the default pose + `scale` * action.

    It is between `relative_position`, whose freedom finds the roll over, and `joint_position`,
    whose spring finds the stance.
    """
    reading = env.state.joint_offset + env.actuators.encoder_offset
    position = env.state.joint_pos * env.constant(env.sim.model.actuator_biasprm[:, 1] < 0)
    return position - pull * reading + scale * action


@term("reward")
def upright(env: Env) -> Tensor:
    """From 0 on its back to 1 on its feet, linear in the angle."""
    return 1 - env.state.base_rotation[:, 2, 2].clamp(-1.0, 1.0).acos() / math.pi


def _level(env: Env) -> Tensor:
    """1 when upright, falling to 0 at a tilt of 45 degrees."""
    return ((env.state.base_rotation[:, 2, 2] - _LEVEL) / (1 - _LEVEL)).clamp(min=0.0)


def _height_share(env: Env) -> Tensor:
    return env.state.base_height / float(env.robot.qpos[2])


@term("reward")
def raised(env: Env, share: Positive = 0.92) -> Tensor:
    """Once it is level: the base's height squared, up to 1 at this `share` of its standing one."""
    return _level(env) * (_height_share(env) / share).clamp(0.0, 1.0) ** 2


@term("reward")
def standing_pose(env: Env, sigma: Positive = 0.6) -> Tensor:
    """Once it is level: exp(-error / sigma), for the joints' RMS distance from the default pose."""
    return _level(env) * torch.exp(-env.state.joint_offset.square().mean(1).sqrt() / sigma)


@term("reward", "metric")
def standing(env: Env, tilt: Positive = 0.25, share: Positive = 0.8) -> Tensor:
    """On all its feet and nothing else, within `tilt` (rad), and at this `share` of its height."""
    on_ground = env.state.touches("ground")
    feet_only = (on_ground[:, env.parts.feet].amin(1) > 0) & (
        on_ground[:, env.parts.not_feet].sum(1) == 0
    )
    level = env.state.gravity[:, :2].norm(dim=1).atan2(-env.state.gravity[:, 2]) < tilt
    return feet_only & level & (_height_share(env) > share)


@term("reward")
def raised_pose(env: Env, sigma: Positive = 0.5) -> Tensor:
    """`raised`, times the joints' mean of exp(-distance from the default pose / sigma).

    Without `raised`, this would pay for lying on its belly with most joints in place.
    """
    return raised(env) * torch.exp(-env.state.joint_offset.abs() / sigma).mean(1)


@term("reward")
def standing_still(env: Env, sigma: Positive = 2.0) -> Tensor:
    """While `standing`: exp(-(speed / sigma)²), for the joints' RMS speed."""
    return standing(env) * torch.exp(-env.state.joint_vel.square().mean(1) / sigma**2)


@term("reward")
def pitch(env: Env, limit: NonNegative = 0.4) -> Tensor:
    """The squared sine of its pitch, beyond the `limit` that rising on its legs needs."""
    return (env.state.gravity[:, 0].abs() - limit).clamp(min=0.0).square()


@term("reward")
def overspeed(env: Env, limit: NonNegative = 5.0) -> Tensor:
    """The squared speeds of the joints, beyond `limit` (rad/s)."""
    return sum_of_squares((env.state.joint_vel.abs() - limit).clamp(min=0.0))


@term("metric")
def righted(env: Env) -> Tensor:
    """Tilted by less than 45 degrees, and at half its standing height or more."""
    return (_level(env) > 0) & (_height_share(env) > 0.5)


@term("curriculum")
def raise_costs(
    env: Env,
    log: dict[str, float],
    weights: dict[str, float],
    metric: str = "righted",
    above: float = 0.75,
    seconds: Positive = 96.0,
) -> None:
    """Move rewards' weights to `weights`, over `seconds` of each env with `metric` `above` this.

    A robot that pays for speed from the start never finds out how to roll over and rise, and how
    long that takes depends on the robot.
    """
    if metric not in env.terms.metrics:
        raise unknown("metric", metric, env.terms.metrics)
    now = float(env.clock.seconds)
    judged = env.memory.shared("judged", now, torch.float64)  # when the metric was last known
    if f"metric/{metric}" not in log:
        return
    share = (now - float(judged)) / seconds
    judged.fill_(now)
    if log[f"metric/{metric}"] > above:
        for name in weights.keys() & env.terms.rewards.keys():  # the task may have removed some
            key, step = f"rewards.{name}.weight", abs(weights[name]) * share
            env.set(key, float(np.clip(weights[name], env.get(key) - step, env.get(key) + step)))


def _peak(env: Env, value: Tensor) -> Tensor:
    peak = env.memory.zeros("peak", clear=True)
    return peak.copy_(torch.maximum(peak, value))


@term("metric")
def peak_joint_speed(env: Env) -> Tensor:
    """The highest of the episode (rad/s)."""
    return _peak(env, env.state.joint_vel.abs().amax(1))


@term("metric")
def peak_torque(env: Env) -> Tensor:
    """The highest of the episode (N m)."""
    return _peak(env, env.state.torque.abs().amax(1))


@term("metric")
def seconds_down(env: Env) -> Tensor:
    """The time in the episode for which it wasn't `standing`."""
    return env.memory.zeros("seconds", clear=True).add_(~standing(env) * env.dt)
