"""The migrations of an env's state, and of the terms in a stored config."""

import pytest
import torch

from gpusim.compat.config import with_blind_applied, with_costs_in_seconds
from gpusim.compat.env_state import ENV_STATE_VERSION, upgrade_env_state, upgrade_progress
from gpusim.errors import GpusimError


def state(version, **memory):
    values = {name: torch.tensor(value) for name, value in memory.items()}
    parts = {"env": values, "sim": {}, "params": {}, "numbers": {}}
    return parts | {"format": {"version": torch.tensor(version)}} if version > 1 else parts


PRESENT = state(ENV_STATE_VERSION, run_clock=[0.0, 0.5], total_steps=0, **{"Gait()/gait": [0.0]})


def test_version_1_had_no_owners_for_its_memory():
    upgraded = upgrade_env_state(state(1, gait=[3.0]), PRESENT)
    assert upgraded["env"]["Gait()/gait"] == 3 and upgraded["format"] == PRESENT["format"]
    assert upgrade_progress(state(1, gait=[3.0]))["env"]["total_steps"] == 0


def test_version_2_had_no_clock():
    old = state(2, total_steps=10)
    memory = upgrade_env_state(old, PRESENT)["env"]
    assert memory["total_steps"] == 10 and memory["run_clock"].tolist() == [0, 0.5]
    assert upgrade_progress(old)["env"].keys() == {"total_steps", "run_clock"}


def test_a_newer_state_is_refused():
    with pytest.raises(GpusimError, match="newer gpusim"):
        upgrade_progress(state(ENV_STATE_VERSION + 1))


def test_a_blind_run_keeps_the_terms_that_it_was_trained_with():
    policy = {"base_lin_vel": {"func": "mine.speed"}, "up": {"func": "base_height"}, "gravity": {}}
    task = with_blind_applied({"blind": True, "observations": {"policy": policy}})
    assert task == {"blind": False, "observations": {"policy": policy | {"up": None}}}


def test_raise_costs_counted_its_calls():
    task = with_costs_in_seconds({"curriculum": {"raise_costs": {"iterations": 100}, "a": None}})
    assert task == {"curriculum": {"raise_costs": {"seconds": 32}, "a": None}}
