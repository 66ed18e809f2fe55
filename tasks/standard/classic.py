"""Gymnasium's CartPole-v1 and Pendulum-v1. Their action terms hold Gymnasium's equations.

MuJoCo's models of them only name the joints and give the picture.
"""

import math
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from gpusim.config import NonNegative
from gpusim.env.declaration import term
from gpusim.env.env import Env
from gpusim.env.kinds.actions import Linear

MODELS = {  # by kind of task
    "cartpole": Path(__file__).with_name("cartpole.xml"),
    "cartpole_pixels": Path(__file__).with_name("cartpole.xml"),
    "pendulum": Path(__file__).with_name("pendulum.xml"),
}

_CART_GRAVITY = 9.8  # m/s^2
_POLE_MASS, _MASS = 0.1, 1.1  # kg: the pole, and the pole with the cart
_ARM = 0.5  # m from the hinge to the pole's centre
_PUSH = 10.0  # N
_TRACK, _MAX_TILT = 2.4, math.radians(12)  # m to each side, and rad

_ROD_GRAVITY = 10.0  # m/s^2
_INERTIA = 1 / 3  # kg m^2 about the hinge, of a rod of 1 kg and 1 m
_MAX_TORQUE, _MAX_SPIN = 2.0, 8.0  # N m, rad/s


@term("event", when="reset")
def uniform_start(env: Env, mask: Tensor, pos: NonNegative, vel: NonNegative) -> None:
    """Each hinge and slide starts within these half-widths of zero."""
    noise = env.memory.uniform(2 * env.sim.model.nq, -1.0, 1.0)
    env.write_state(mask, pos * noise[:, 0::2], vel * noise[:, 1::2])


@term("observation", columns="other")
def cart_state(env: Env) -> Tensor:
    """The cart's place and speed, then the pole's angle and its rate."""
    return torch.stack([env.state.qpos, env.state.qvel], 2).flatten(1)


@term("action")
def push_cart(env: Env, action: Tensor) -> None:
    """CartPole's equations: one Euler step, after a push to the left (0) or to the right (1)."""
    qpos, qvel, share = env.state.qpos, env.state.qvel, _POLE_MASS / _MASS
    sin, cos, spin = qpos[:, 1].sin(), qpos[:, 1].cos(), qvel[:, 1]
    # The cart's acceleration if the pole's rate of turn didn't change.
    drive = (2 * action[:, 0] - 1) * (_PUSH / _MASS) + share * _ARM * spin * spin * sin
    spin_rate = (_CART_GRAVITY * sin - drive * cos) / (_ARM * (4 / 3 - share * cos * cos))
    qacc = torch.stack([drive - share * _ARM * spin_rate * cos, spin_rate], 1)
    env.write_state(torch.ones_like(env.terminated), qpos + env.dt * qvel, qvel + env.dt * qacc)


@term("termination")
def cart_failed(env: Env) -> Tensor:
    """The cart is over 2.4 m from the middle, or the pole is tilted by over 12 degrees."""
    return (env.state.qpos.abs() > env.constant([_TRACK, _MAX_TILT])).any(1)


@term("observation", columns="other")
def pendulum_state(env: Env) -> Tensor:
    """The cosine and sine of the angle from upright, and that angle's rate."""
    return torch.cat([env.state.qpos.cos(), env.state.qpos.sin(), env.state.qvel], 1)


def _torque_range(env: Env) -> Linear:
    return Linear(np.zeros(1), np.ones(1), np.array([[-_MAX_TORQUE], [_MAX_TORQUE]]))


@term("action", size=1, linear=_torque_range)
def swing_pendulum(env: Env, action: Tensor) -> None:
    """Pendulum's equations: one step of semi-implicit Euler, with the action as torque (N m)."""
    # Whole turns are dropped, or float32 would lose the angle's precision.
    angle = env.state.qpos - math.tau * (env.state.qpos / math.tau + 0.5).floor()
    torque = _ROD_GRAVITY / 2 * angle.sin() + action.clamp(-_MAX_TORQUE, _MAX_TORQUE)
    spin = (env.state.qvel + torque * (env.dt / _INERTIA)).clamp(-_MAX_SPIN, _MAX_SPIN)
    env.write_state(torch.ones_like(env.terminated), angle + env.dt * spin, spin)


@term("reward")
def pendulum_cost(env: Env) -> Tensor:
    """Pendulum's cost, for the state before the step: angle² + 0.1 rate² + 0.001 torque²."""
    angle = env.state.qpos - env.dt * env.state.qvel
    torque = env.action.clamp(-_MAX_TORQUE, _MAX_TORQUE)
    return (angle.square() + 0.1 * env.previous_qvel.square() + 0.001 * torque.square())[:, 0]
