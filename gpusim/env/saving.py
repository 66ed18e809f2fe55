"""An env's state as a checkpoint holds it."""

from collections.abc import Callable

import torch

from gpusim.compat.env_state import ENV_STATE_VERSION, upgrade_env_state, upgrade_progress
from gpusim.env.base import State
from gpusim.env.core import EnvCore
from gpusim.env.terms.runner import TermRunner


def save(env: EnvCore, runner: TermRunner) -> State:
    parts = {
        "format": {"version": torch.tensor(ENV_STATE_VERSION)},
        "env": env.memory.state_dict(),
        "sim": env.sim.state,
        "params": env.sim.params,
        "reported": env.sim.reported,  # they lag the state, so they don't follow from it
        "numbers": {
            key: torch.tensor(number.override, dtype=torch.float64)
            for key, number in runner.numbers.items()
            if number.override is not None
        },
    }
    return {
        part: {name: tensor.to("cpu", copy=True) for name, tensor in tensors.items()}
        for part, tensors in parts.items()
    }


def load(env: EnvCore, runner: TermRunner, state: State) -> None:
    state = upgrade_env_state(state, save(env, runner))
    sim = env.sim
    env.memory.load_state_dict(state["env"])
    sim.set_params(**{name: state["params"][name] for name in sim.per_env})
    sim.load_state(state["sim"])
    for name, value in state["reported"].items():
        sim.reported[name].copy_(value)
    _load_numbers(runner, state, lambda key: True)


def load_progress(
    env: EnvCore, runner: TermRunner, state: State, kept: Callable[[str], bool]
) -> None:
    state = upgrade_progress(state)
    env.clock.continue_from(state["env"])
    _load_numbers(runner, state, kept)


def _load_numbers(runner: TermRunner, state: State, kept: Callable[[str], bool]) -> None:
    for number in runner.numbers.values():
        number.replace(None)
    for key, floats in state["numbers"].items():
        if key in runner.numbers and kept(key):
            runner.numbers[key].replace(floats.tolist())
