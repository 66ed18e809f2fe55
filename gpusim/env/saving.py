"""An env's state as a checkpoint holds it."""

from collections.abc import Callable

import torch

from gpusim.compat.motors import upgrade_motors
from gpusim.env.base import State
from gpusim.env.core import EnvCore
from gpusim.env.terms.runner import TermRunner
from gpusim.errors import GpusimError

VERSION = 2  # version 1 has no part "format"
_NAMES_IN_VERSION_1 = {"frames/policy": "obs"}  # Ant's and Humanoid's


def save(env: EnvCore, runner: TermRunner) -> State:
    parts = {
        "format": {"version": torch.tensor(VERSION)},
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
    state = upgrade_motors(state, {"env": env.memory.state_dict(), "params": env.sim.params})
    if "format" not in state:
        state = _from_version_1(state, save(env, runner))
    if (version := int(state["format"]["version"])) > VERSION:
        raise GpusimError(f"the env's state has version {version}, from a newer gpusim. Upgrade.")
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
    if "format" in state:  # version 1 had no schedules
        env.total_steps.copy_(state["env"]["total_steps"])
        _load_numbers(runner, state, kept)


def _load_numbers(runner: TermRunner, state: State, kept: Callable[[str], bool]) -> None:
    for number in runner.numbers.values():
        number.replace(None)
    for key, floats in state["numbers"].items():
        if key in runner.numbers and kept(key):
            runner.numbers[key].replace(floats.tolist())


def _from_version_1(old: State, fresh: State) -> State:
    """What `old` lacks keeps the value that it has in `fresh`."""
    saved, memory = old["env"], {}
    for path, value in fresh["env"].items():
        # Version 1 had one set of names for the env and all its terms.
        names = [path, path.rpartition("/")[2], _NAMES_IN_VERSION_1.get(path)]
        memory[path] = next((saved[name] for name in names if name in saved), value)
        if path != "generator":
            memory[path] = memory[path].reshape(value.shape)
    state = fresh | old | {"env": memory, "reported": {}}
    if "sim" not in old:  # CartPole's own kernel kept each position beside its velocity
        qpos, qvel = saved["state"].unflatten(1, (-1, 2)).unbind(2)
        state["sim"] = fresh["sim"] | {"qpos": qpos, "qvel": qvel}
    return state
