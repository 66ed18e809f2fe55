"""A gait that follows a clock: the policy observes its phase, and is paid for keeping to it."""

import math
from typing import Literal

import torch
from torch import Tensor

from gpusim.config import Fraction, Positive
from gpusim.env.declaration import term
from gpusim.env.env import Env
from gpusim.env.mirror import Reflection, Symmetry
from gpusim.tasks.locomotion.gait import is_moving, over_feet

GaitName = Literal["trot", "pace", "bound", "walk"]

# By how much of a cycle a foot is ahead: if it is on the left, and for each row further back.
_LEADS = {"trot": (0.5, 0.5), "pace": (0.5, 0.0), "bound": (0.0, 0.5), "walk": (0.5, 0.25)}
_DUTY = {"trot": 0.55, "pace": 0.55, "bound": 0.55, "walk": 0.75}


def _cycles(env: Env, period: float) -> Tensor:
    return env.steps.float() * env.dt / period


def _mirror_clock(symmetry: Symmetry, period: float = 0.5, gait: GaitName = "trot") -> Reflection:
    """Where left and right take turns, the mirror image is half a cycle on."""
    return Reflection.of_signs(-1, -1) if _LEADS[gait][0] else Reflection.of_signs(1, 1)


@term("observation", columns="other", measured=True, mirror=_mirror_clock)
def gait_clock(env: Env, period: Positive = 0.5, gait: GaitName = "trot") -> Tensor:
    """The sine and cosine of a phase that starts with the episode, and turns in `period` s."""
    angle = math.tau * (_cycles(env, period) % 1.0)
    return torch.stack([angle.sin(), angle.cos()], 1)


@term("reward")
def follow_clock(
    env: Env, period: Positive = 0.5, gait: GaitName = "trot", duty: Fraction | None = None
) -> Tensor:
    """Under a command to move: the share of the feet that are down or up as the gait has it.

    A foot is due on the ground for the first `duty` of its cycle: 0.75 in a walk, and else 0.55.
    """
    side, row = _LEADS[gait]
    leads = [side * left + row * k for left, k in zip(env.gait.on_left, env.gait.row, strict=True)]
    phase = (_cycles(env, period)[:, None] + env.constant(leads)) % 1.0
    due = phase < (_DUTY[gait] if duty is None else duty)
    agreeing = over_feet(env, due == (env.state.foot_contact > 0.0))
    return agreeing / max(len(env.gait.stepping), 1) * is_moving(env)
