"""An env's state, as a checkpoint holds it."""

import torch

from gpusim.compat.motors import State, upgrade_motors
from gpusim.errors import GpusimError

ENV_STATE_VERSION = 3
_FIRST_NAMES = {"frames/policy": "obs"}  # Ant's and Humanoid's


def upgrade_env_state(state: State, present: State) -> State:
    """`present` is the state of the env that is to take it. What was never stored comes from it."""
    version = _version(state)
    if version == ENV_STATE_VERSION:
        return state
    state = upgrade_motors(state, present)
    if version == 1:
        state = _with_owners(state, present)
    return state | {"format": present["format"], "env": present["env"] | state["env"]}


def upgrade_progress(state: State) -> State:
    """The clocks and the numbers that were set, which fit an env of any size."""
    version = _version(state)
    if version == ENV_STATE_VERSION:
        return state
    no_seconds = {"run_clock": torch.zeros(2, dtype=torch.float64)}
    if version == 1:  # it had no schedules
        return {"env": no_seconds | {"total_steps": torch.tensor(0)}, "numbers": {}}
    return state | {"env": no_seconds | state["env"]}


def _version(state: State) -> int:
    version = int(state["format"]["version"]) if "format" in state else 1
    if version > ENV_STATE_VERSION:
        raise GpusimError(f"the env's state has version {version}, from a newer gpusim. Upgrade.")
    return version


def _with_owners(old: State, present: State) -> State:
    """Version 1 had one set of names for the env and all its terms."""
    saved, memory = old["env"], {}
    for path, value in present["env"].items():
        names = [path, path.rpartition("/")[2], _FIRST_NAMES.get(path)]
        memory[path] = next((saved[name] for name in names if name in saved), value)
        if path != "generator":
            memory[path] = memory[path].reshape(value.shape)
    state = present | old | {"env": memory, "reported": {}}
    if "sim" not in old:  # CartPole's own kernel kept each position beside its velocity
        qpos, qvel = saved["state"].unflatten(1, (-1, 2)).unbind(2)
        state["sim"] = present["sim"] | {"qpos": qpos, "qvel": qvel}
    return state
