"""The figures of an attempt to get up, and the verdict on them."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gpusim.config.task import TaskSpec
from gpusim.env.declaration import term
from gpusim.env.env import Env
from gpusim.tasks.getup.posture import height_share, level, standing

Figures = dict[str, Any]

_RELIABLE = 0.9  # the share of episodes that must end standing
_STRAINED = 0.25  # the share of its time at which a robot's motors are taken to be the cause


@term("metric")
def righted(env: Env) -> Tensor:
    """Whether it is tilted by less than 45 degrees, and at half its standing height or more."""
    return (level(env) > 0) & (height_share(env) > 0.5)


def _peak(env: Env, value: Tensor) -> Tensor:
    peak = env.memory.zeros("peak", clear=True)
    return peak.copy_(torch.maximum(peak, value))


@term("metric")
def peak_joint_speed(env: Env) -> Tensor:
    """The highest speed of any joint in the episode so far (rad/s)."""
    return _peak(env, env.state.joint_vel.abs().amax(1))


@term("metric")
def peak_torque(env: Env) -> Tensor:
    """The highest torque of any joint in the episode so far (N m)."""
    return _peak(env, env.state.torque.abs().amax(1))


@term("metric")
def seconds_down(env: Env) -> Tensor:
    """The time in the episode for which it wasn't `standing`."""
    return env.memory.zeros("seconds", clear=True).add_(~standing(env) * env.dt)


@term("metric")
def at_torque_limit(env: Env) -> Tensor:
    """Whether any motor gives all that it can."""
    model, ids = env.sim.model, env.parts.actuator_ids
    limits = np.where(model.actuator_forcelimited, model.actuator_forcerange[:, 1], np.inf)[ids]
    return (env.state.torque.abs() > env.constant(0.99 * limits)).any(1)


def applies_to(task: TaskSpec) -> bool:
    """Whether `success` is to end `standing`."""
    return (task.metrics.get("success") or {}).get("func") == standing.__name__


def verdict(figures: Figures) -> Figures:
    """From the figures of an evaluation. A task may have no metric but `success`."""
    share = f"{math.floor(100 * figures['success'] + 1e-9)}% of the episodes end standing"
    strain, carried = figures.get("at_torque_limit", 0.0), figures.get("assistance", 0.0)
    if carried:
        fault = (
            f"The policy wasn't judged alone: the harness carried {carried:.0%} of the robot's"
            " weight. Set task.events.harness.lift=0."
        )
    elif figures["success"] >= _RELIABLE:
        return {"gets_up": True, "verdict": f"The policy gets up: {share}."}
    elif strain > _STRAINED:
        fault = (
            f"The policy doesn't get up reliably: {share}. A motor is at its torque limit for"
            f" {strain:.0%} of the time, so the robot may be too weak. Check its `effort`."
        )
    else:
        fault = (
            f"The policy doesn't get up reliably: {share}. Raise total_steps. If that doesn't help,"
            " the robot's motors may be too weak, or its joints' ranges too narrow to roll over."
        )
    return {"gets_up": False, "verdict": fault}
