"""The terms of CartPole seen through a camera. Its physics is Gymnasium's, not MuJoCo's."""

from pathlib import Path

import torch
from torch import Tensor

from gpusim.env.declaration import term
from gpusim.env.env import Env
from gpusim.tasks.standard.classic import CartPole

MODEL = Path(__file__).with_name("cartpole.xml")
_SYSTEM = CartPole()


@term("observation", columns="other")
def cart_state(env: Env) -> Tensor:
    """The cart's place and speed, then the pole's angle and its rate."""
    return torch.stack([env.state.qpos, env.state.qvel], 2).flatten(1)


@term("action")
def push_cart(env: Env, action: Tensor) -> None:
    """One step of explicit Euler, after a push to the left (0) or to the right (1)."""
    qpos, qvel = env.state.qpos, env.state.qvel
    tilt = qpos[:, 1]
    rates = _SYSTEM.accelerations(tilt.sin(), tilt.cos(), qvel[:, 1], action[:, 0])
    everyone = torch.ones_like(env.terminated)
    env.write_state(everyone, qpos + env.dt * qvel, qvel + env.dt * torch.stack(rates, 1))


@term("termination")
def cart_failed(env: Env) -> Tensor:
    return (env.state.qpos.abs() > env.constant([_SYSTEM.track, _SYSTEM.max_tilt])).any(1)
