"""Gait trials: one forward command at a time, and whether the steps are fit for hardware."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from gpusim.env.base import Observations
from gpusim.env.env import Env
from gpusim.tasks.common.actuators import torque_share

ENVS = 16
_SPEEDS = (0.0, 0.2, 0.5, 1.0)  # m/s; those that the task's commands reach
_SECONDS, _SETTLING = 7.0, 2 / 7  # of a trial, and the share of it that isn't measured
_LIFTED = 0.005  # m: a sole that is higher is in the air
_AT_LIMIT = 0.95  # of a motor's torque or speed

Figures = dict[str, Any]


@dataclass(frozen=True)
class Trial:
    """The arrays are by (step, env), and then by foot or by action."""

    command: float  # m/s
    falls: int
    speed: np.ndarray  # along the heading
    height: np.ndarray  # of the soles
    sliding: np.ndarray  # their horizontal speed
    power: np.ndarray  # W, braking included
    action: np.ndarray
    at_limit: np.ndarray  # by joint: whether its motor is at its torque limit or its speed limit

    @property
    def lifted(self) -> np.ndarray:
        return self.height > _LIFTED


class ResettablePolicy(Protocol):
    def __call__(self, obs: Observations) -> Tensor: ...
    def reset(self, done: Tensor | None = None) -> None: ...


def run_trials(env: Env, policy: ResettablePolicy) -> list[Trial]:
    """With the task's noise and randomisation, but no pushes."""
    if "randomize.push_speed" in env.runner.numbers:
        env.set("randomize.push_speed", 0.0)
    fastest = env.get("commands.forward")[1]
    return [run_trial(env, policy, speed) for speed in _SPEEDS if speed <= max(fastest, 0.0)]


@torch.no_grad()
def run_trial(
    env: Env, policy: ResettablePolicy, command: float, seconds: float = _SECONDS
) -> Trial:
    env.commands.hold((command, 0.0, 0.0))
    obs, _ = env.reset()
    policy.reset()
    steps, falls, rows = min(round(seconds / env.dt), env.max_episode_steps - 1), 0, []
    for step in range(max(steps, 4)):
        obs, _, terminated, truncated, _ = env.step(policy(obs))
        policy.reset(terminated | truncated)
        falls += int(terminated.sum())
        if step >= int(_SETTLING * steps):
            state = env.state
            ahead = torch.stack([state.heading.cos(), state.heading.sin()], 1)
            row = (
                (state.base.lin_vel[:, :2] * ahead).sum(1),
                state.sole_height,
                state.sole_vel[..., :2].norm(dim=2),
                (state.torque * state.joint_vel).abs().sum(1),
                env.action,
                _load(env) > _AT_LIMIT,
            )
            rows.append([values.cpu().numpy().copy() for values in row])
    columns = (np.nan_to_num(np.stack(column)) for column in zip(*rows, strict=True))
    return Trial(command, falls, *columns)


def _load(env: Env) -> Tensor:
    """(envs, joints): the larger of each motor's shares of its torque limit and its speed limit."""
    fastest = env.constant(env.robot.speed_limits[env.parts.actuator_ids])
    return torque_share(env).maximum(env.state.joint_vel.abs() / fastest)


def speed_tolerance(command: float) -> float:
    return 0.06 + 0.1 * command if command else 0.02


def measure(env: Env, trial: Trial) -> Figures:
    """Of the feet that step, the worst gives the step rates and the clearance."""
    lifted, speed = trial.lifted, float(trial.speed.mean())
    found: Figures = {"command": trial.command, "falls": trial.falls, "speed": speed}
    if feet := env.gait.stepping:
        up = lifted[..., feet]
        rates = (up[:-1] & ~up[1:]).mean((0, 1)) / env.dt
        planted = ~(up[:-2] | up[1:-1] | up[2:])
        sliding = trial.sliding[1:-1, :, feet][planted]
        found |= {
            "min_step_rate": float(rates.min()),
            "max_step_rate": float(rates.max()),
            "clearance": min(_median_apex(trial.height[..., foot]) for foot in feet),
            "slip": float(np.median(sliding)) if len(sliding) else None,
            "rhythm": _rhythm(env, lifted),
        }
    cost = float(trial.power.mean()) / env.gait.weight
    moving = trial.command > 0.0 and speed > 0.01
    return found | {
        "duty_factor": float(1.0 - lifted.mean()),
        "cost_of_transport": cost / speed if moving else None,
        "action_jitter": float(np.sqrt(np.mean(np.diff(trial.action, 2, axis=0) ** 2))),
    }


def _median_apex(heights: np.ndarray) -> float:
    """Over the whole swings of one foot, whose heights are by (step, env)."""
    apexes = [
        part.max()
        for path in heights.T
        for part in np.split(path, np.flatnonzero(np.diff(path > _LIFTED)) + 1)[1:-1]
        if part[0] > _LIFTED
    ]
    return float(np.median(apexes or [0.0]))


def _rhythm(env: Env, lifted: np.ndarray) -> float:
    """The share of the time that diagonal feet agree; or for a biped, that it has a foot down."""
    feet, group = env.gait.stepping, env.gait.alternating
    pairs = [(a, b) for a, b in combinations(feet, 2) if group[a] == group[b]]
    if not pairs:
        return float(1.0 - lifted[..., feet].all(2).mean())
    return float(np.mean([lifted[..., a] == lifted[..., b] for a, b in pairs]))


def walking_faults(figures: Figures) -> list[str]:
    """What keeps an evaluation over whole episodes from counting as walking."""
    limits = {"survival": (0.95, 1.0), "lin_vel_error": (0.0, 0.2), "yaw_vel_error": (0.0, 0.25)}
    return _outside(figures, limits)


def gait_faults(found: Figures) -> list[str]:
    """What keeps a trial from counting as walking well."""
    command = found["command"]
    tolerance = speed_tolerance(command)
    limits = {"falls": (0.0, 0.0), "speed": (command - tolerance, command + tolerance)}
    if "rhythm" not in found:  # it has only wheels
        limits |= {"duty_factor": (0.9, 1.0)}
    elif command:
        limits |= {
            "min_step_rate": (0.8, np.inf),
            "max_step_rate": (0.0, 3.2),
            "clearance": (0.035, np.inf),
            "slip": (0.0, 0.05 + 0.1 * command),
            "rhythm": (0.8, 1.0),
        }
    else:
        limits |= {"max_step_rate": (0.0, 0.1)}
    return [f"{fault} at {command:g} m/s" for fault in _outside(found, limits)]


def _outside(figures: Figures, limits: dict[str, tuple[float, float]]) -> list[str]:
    return [
        f"{name} is {value:.3g}"
        for name, (low, high) in limits.items()
        if (value := figures.get(name)) is not None and not low <= value <= high
    ]


def verdict(figures: Figures, gaits: list[Figures], too_weak: str = "") -> Figures:
    walking = walking_faults(figures)
    gait = [fault for found in gaits for fault in gait_faults(found)]
    well = not (walking or gait or too_weak)
    if walking:
        sentence = f"The policy doesn't walk: {'; '.join(walking)}."
    elif gait:
        more = f"; and {len(gait) - 3} more" if len(gait) > 3 else ""
        sentence = f"The policy walks, but not well: {'; '.join(gait[:3])}{more}."
    else:
        sentence = f"The policy walks, {'and walks well' if well else 'but not well'}."
    return {"walks": not walking, "walks_well": well, "verdict": f"{sentence} {too_weak}".strip()}
