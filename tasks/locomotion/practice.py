"""The curriculum of walking: first a gait, then faster commands, reversals and harder pushes.

Each env has a level of speed and a level of push, from 0 to 1. A success raises its level a little
and a fall lowers it by more, so the levels settle at what the robot can do. No level rises while
the robot shuffles or fails to follow its commands.

Speeds are in sqrt(g L) for a robot that stands L high: at equal such speeds, robots move alike.
"""

import math

import numpy as np
import torch
from torch import Tensor

from gpusim.config import NonNegative, Positive
from gpusim.env.declaration import term
from gpusim.env.env import Env
from gpusim.env.sensors import Sensor
from gpusim.robots.geometry import chain
from gpusim.tasks.locomotion.gait import over_feet, speeds_along_command

_MEMORY = 3.0  # s over which a gait is judged
# Shorter swings than these, in sqrt(L / g), are a shuffle. A trot's are about 1.07, and a limit
# near that would hold the levels back.
_SWING, _BIPED_SWING = 0.92, 1.05
_FOLLOWS, _KEEPS_UP = 0.65, 0.8  # shares of the commanded speed: on average, and once settled
_WHEELS_FOLLOW = 0.9  # rolling alone reaches _FOLLOWS, before it has learnt to step sideways
_SETTLING = 6.0  # sqrt(L / g) after a new command or a push
_SPEED_GAIN, _SPEED_LOSS = 0.12, 0.1  # per second of keeping up, and per fall
_PUSH_GAIN, _PUSH_LOSS = 0.07, 0.2  # per push survived, and per fall


class Practice(Sensor):
    """Each env's levels, and how it has been walking."""

    env: Env

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self.speed_level, self.push_level = env.memory.zeros("levels", 2).unbind(1)
        # Running means: a swing's length, the commanded speed, and the speed along the command.
        self._swing, self._asked, self._reached = env.memory.zeros("means", 3).unbind(1)
        # Seconds left in which the robot may still be changing speed, and recovering from a push.
        self.settling, self.recovering = env.memory.zeros("timers", 2).unbind(1)
        self.fast = env.memory.zeros("fast", dtype=torch.bool)  # whether its command is a fast one
        self.unit = math.sqrt(9.81 * env.gait.height)  # m/s

    @property
    def walks(self) -> Tensor:
        legs = len(self.env.gait.stepping)
        if not legs:
            return self._reached >= _WHEELS_FOLLOW * self._asked
        strides = self._swing > (_SWING if legs > 2 else _BIPED_SWING)
        return strides & (self._reached >= _FOLLOWS * self._asked)

    def redrawn(self, due: Tensor, fast: Tensor) -> None:
        self.settling.masked_fill_(due, _SETTLING * self.env.gait.time_unit)
        self.fast.copy_(fast)

    def after_step(self) -> None:
        env, swing = self.env, self.env.gait.last_swing
        # A swing counts by its length, or the taps of an exploring foot would outnumber the steps.
        change = swing * (swing / env.gait.time_unit - self._swing[:, None])
        change = over_feet(env, change) / max(len(env.gait.stepping) * _MEMORY / 2, 1)
        self._swing += change * ~self.fast  # in a run, even a shuffle has long swings
        asked, reached = speeds_along_command(env)
        self._asked += (asked - self._asked) * (env.dt / _MEMORY)
        self._reached += (reached - self._reached) * (env.dt / _MEMORY)

        judged = self.fast & (self.settling <= 0.0) & (self.recovering <= 0.0)
        lead = (10.0 * (reached / asked.clamp(min=1e-6) - _KEEPS_UP)).clamp(-1.0, 1.0)
        lead = torch.where(self.walks, lead, lead.clamp(max=0.0))
        self.speed_level.add_(judged * lead * (_SPEED_GAIN * env.dt)).clamp_(0.0, 1.0)
        recovered = (self.recovering > 0.0) & (self.recovering <= env.dt)
        self.push_level.add_((recovered & self.walks) * _PUSH_GAIN).clamp_(max=1.0)
        self.settling.sub_(env.dt).clamp_(min=0.0)
        self.recovering.sub_(env.dt).clamp_(min=0.0)

    def log(self) -> dict[str, float]:
        return {
            "curriculum/walks": float(self.walks.float().mean()),
            "curriculum/swing": float(self._swing.mean()),
            "curriculum/speed_level": float(self.speed_level.mean()),
            "curriculum/push_level": float(self.push_level.mean()),
        }


def motor_speed(env: Env) -> float:
    """m/s that the legs' motors allow. A leg must swing back as well, so it has half the time."""
    robot = env.robot
    legs = np.isin(robot.joints, [j for foot in robot.feet for j in chain(robot.model, foot)])
    legs[robot.wheels] = False
    return 0.5 * env.gait.height * float(robot.speed_limits[legs].min(initial=np.inf))


@term("event", when="reset", symmetric=True)
def practice_falls(env: Env, mask: Tensor) -> None:
    """A fall lowers the level of the push that came just before it, or else that of speed."""
    practice = env.shared(Practice)
    fell, pushed = mask & env.terminated, practice.recovering > 0.0
    practice.push_level.sub_((fell & pushed) * _PUSH_LOSS).clamp_(min=0.0)
    practice.speed_level.sub_((fell & ~pushed) * _SPEED_LOSS).clamp_(min=0.0)
    practice.recovering.masked_fill_(mask, 0.0)


@term("event", when="step", symmetric=True)
def practice_pushes(
    env: Env, mask: Tensor, top_push: NonNegative, push_seconds: Positive = 5.0
) -> None:
    """Push the base in any direction, by half to all of its level times `top_push` sqrt(g L).

    The next push comes `push_seconds` after the robot has recovered, on average.
    """
    practice, dof = env.shared(Practice), env.parts.base_qvel
    assert dof is not None
    lot, size, turn = env.memory.uniform(3, 0.0, 1.0).unbind(1)
    due = mask & (lot < env.dt / push_seconds) & (practice.recovering <= 0.0)
    speed = (0.5 + 0.5 * size) * practice.push_level * (top_push * practice.unit)
    qvel = env.state.qvel.clone()
    qvel[:, dof] += speed * (math.tau * turn).cos()
    qvel[:, dof + 1] += speed * (math.tau * turn).sin()
    env.write_state(due, qvel=qvel)
    practice.recovering.masked_fill_(due, _SETTLING * env.gait.time_unit)
