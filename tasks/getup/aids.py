"""What makes getting up learnable: the action, a harness, and costs that come late."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gpusim.backends.simulator import assign
from gpusim.config import Fraction, NonNegative, Positive
from gpusim.env.declaration import term
from gpusim.env.env import Env
from gpusim.env.mirror import per_joint, scalar
from gpusim.errors import unknown
from gpusim.tasks.getup.posture import height_share, level


@term("action", mirror=per_joint)
def soft_position(
    env: Env, action: Tensor, pull: Fraction, scale: Positive | None = None, most: Positive = 100.0
) -> Tensor:
    """Each joint's target is its position + `pull` * its way to default + `scale` * action.

    It is between `relative_position`, whose freedom finds the roll over, and `joint_position`,
    whose spring finds the stance. The pull is no stronger than an action of size `most`, so that a
    leg far from its place doesn't whip back. The default `scale` is the robot's `action_scale`.
    """
    reading = env.state.joint_offset + env.actuators.encoder_offset
    position = env.state.joint_pos * env.constant(env.sim.model.actuator_biasprm[:, 1] < 0)
    step: Any = env.constant(env.robot.action_scale) if scale is None else scale
    return position - (pull * reading).clamp(-most * step, most * step) + step * action


def _lifted(env: Env) -> Tensor:
    return env.memory.zeros("lifted")


def _down(env: Env) -> Tensor:
    return env.memory.zeros("down", dtype=torch.bool)


def _is_up(env: Env) -> Tensor:
    return (level(env) > 0) & (height_share(env) > 0.8)


@term("event", when="step", symmetric=True, per_env=["xfrc_applied"])
def harness(
    env: Env,
    mask: Tensor,
    lift: Fraction = 0.8,
    lever: NonNegative = 0.5,
    ease: Fraction = 0.12,
    setback: Fraction = 0.12,
) -> None:
    """Pull upwards with up to `lift` of the robot's weight, which both raises and rights it.

    It pulls at a point `lever` standing heights along the base's z axis. Each env's pull falls by
    `ease` of its greatest after an episode that ends up, and else rises by `setback`.
    """
    eased, change = env.memory.zeros("eased"), env.memory.zeros("change")
    eased.copy_((eased + change * (env.steps == 0)).clamp(0.0, 1.0))
    change.copy_(torch.where(env.shared(_down).copy_(~_is_up(env)), -setback, ease))
    force = env.shared(_lifted).copy_(lift * (1 - eased)) * env.gait.weight * mask
    x, y, _ = (lever * env.gait.height * env.state.base_rotation[:, :, 2]).unbind(1)
    zero, loads = torch.zeros_like(force), env.sim.params["xfrc_applied"]
    wrench = torch.stack([zero, zero, force, y * force, -x * force, zero], 1)
    loads[:, env.robot.base] = wrench.to(loads.dtype)


@term("event", when="reset", symmetric=True)
def try_again(env: Env, mask: Tensor, share: Fraction = 0.7) -> None:
    """After this `share` of the episodes in which the `harness` saw it fail, start as before.

    So a rare, hard fall is practised until it succeeds, with more help each time.
    """
    start, lot = env.memory.zeros("start", env.sim.model.nq), env.memory.uniform(1, 0.0, 1.0)[:, 0]
    again = mask & env.truncated & env.shared(_down) & (lot < share)
    assign(start, env.state.qpos, mask & ~again)
    env.write_state(again, start, torch.zeros_like(env.state.qvel))


@term("metric")
def assistance(env: Env) -> Tensor:
    """The share of the robot's weight that the `harness` carries."""
    return env.shared(_lifted)


@term("observation", columns="other", measured=False, mirror=scalar)
def harness_lift(env: Env) -> Tensor:
    """The metric `assistance`, which tells a critic how hard an episode is."""
    return assistance(env)[:, None]


@term("metric")
def unaided(env: Env) -> Tensor:
    """Whether it is level and at 80% of its standing height, with no pull from the `harness`."""
    return _is_up(env) & (assistance(env) == 0)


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
    long that takes depends on the robot. Some can roll over only with a swing, and stop trying when
    that costs too much. So if the metric falls to a third of `above`, the weights go back to their
    start, and then rise only half as far as they had.
    """
    if metric not in env.terms.metrics:
        raise unknown("metric", metric, env.terms.metrics)
    now = float(env.clock.seconds)
    judged = env.memory.shared("judged", now, torch.float64)  # when the metric was last known
    if f"metric/{metric}" not in log:
        return
    share = (now - float(judged)) / seconds
    judged.fill_(now)
    risen, most = env.memory.shared("risen", 0.0), env.memory.shared("most", math.inf)
    rises = log[f"metric/{metric}"] > above and risen < most
    gave_up = log[f"metric/{metric}"] < above / 3 and risen > 0.0
    for name in weights.keys() & env.terms.rewards.keys():  # the task may have removed some
        key, step = f"rewards.{name}.weight", abs(weights[name]) * share
        start = env.memory.shared(f"start_{name}", env.get(key), torch.float64)
        if rises:
            env.set(key, float(np.clip(weights[name], env.get(key) - step, env.get(key) + step)))
        elif gave_up:
            env.set(key, float(start))
    if rises:
        risen.add_(share).clamp_(max=1.0)
    elif gave_up:
        most.copy_(risen / 2)
        risen.zero_()
