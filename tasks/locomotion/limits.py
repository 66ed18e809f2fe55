"""How fast a policy can go, how hard it can be pushed, and whether its motors hold it back."""

import math
from itertools import takewhile

import numpy as np
import torch

from gpusim.env.env import Env
from gpusim.tasks.locomotion.gait_report import ResettablePolicy, Trial, run_trial, speed_tolerance

_RUNG, _LAST = 0.25, 8.0  # m/s
_KEEPS_UP = 0.8  # of the command
_RUN_SECONDS = 4.0
_WALK_SPEED = 0.5  # m/s, as the push comes
_BEFORE, _AFTER = 1.0, 2.0  # s around a push
_OVERLOADED = 0.15  # the share of the time at its limit, past which a motor is too weak


def _fails(trial: Trial) -> bool:
    least = trial.command - speed_tolerance(trial.command)
    return bool(trial.falls) or float(trial.speed.mean()) < least


def weakness(env: Env, policy: ResettablePolicy, trials: list[Trial]) -> str:
    """A sentence, if a motor is at its limit as one of `trials` or the fastest command fails.

    A robot that follows a faster command is strong enough for the slower ones.
    """
    if (fastest := env.get("commands.forward")[1]) > trials[-1].command:
        trials = [*trials, run_trial(env, policy, fastest)]
    for trial in reversed(list(takewhile(_fails, reversed(trials)))):
        shares, speed = trial.at_limit.mean((0, 1)), float(trial.speed.mean())
        if shares.max(initial=0.0) > _OVERLOADED:
            outcome = "falls" if trial.falls else f"reaches {speed:.2f} m/s"
            return (
                f"The robot is too weak for {trial.command:g} m/s: it {outcome}, with"
                f" {env.parts.joint_names[shares.argmax()]} at its limit for {shares.max():.0%} of"
                " the time. Check robot.effort and robot.speed, or narrow task.commands.forward."
            )
    return ""


def top_speed(env: Env, policy: ResettablePolicy) -> float:
    """The highest speed that it holds from a standing start, with no falls."""
    best, highest = 0.0, env.get("commands.forward")[1]
    for command in np.arange(min(max(highest, _RUNG), 1.0), _LAST, _RUNG).tolist():
        trial = run_trial(env, policy, command, _RUN_SECONDS)
        if trial.falls:
            break
        best = max(best, float(trial.speed.mean()))
        if best < _KEEPS_UP * command:
            break
    return best


def largest_push(env: Env, policy: ResettablePolicy) -> float:
    """The largest change of velocity that all envs survive, each pushed in another direction."""
    env.commands.hold((min(_WALK_SPEED, env.get("commands.forward")[1]), 0.0, 0.0))
    survived = 0.0
    while survived < _LAST and _survives(env, policy, survived + _RUNG):
        survived += _RUNG
    return survived


@torch.no_grad()
def _survives(env: Env, policy: ResettablePolicy, speed: float) -> bool:
    obs, _ = env.reset()
    policy.reset()
    for step in range(round((_BEFORE + _AFTER) / env.dt)):
        if step == round(_BEFORE / env.dt):
            angles = torch.arange(env.num_envs, device=env.device) * (math.tau / env.num_envs)
            qvel = env.sim.qvel.clone()
            qvel[:, :2] += speed * torch.stack([angles.cos(), angles.sin()], 1)
            env.write_state(torch.ones_like(env.terminated), qvel=qvel)
        obs, _, fell, truncated, _ = env.step(policy(obs))
        policy.reset(truncated)
        if fell.any():
            return False
    return True
