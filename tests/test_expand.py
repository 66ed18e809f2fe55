"""Short forms become ordinary terms, and a stored task can still be changed by them."""

import random
from copy import deepcopy

import pytest
import yaml

from gpusim.compat.config import upgrade_config, with_later_keys, with_standard_terms
from gpusim.compose.configs import Configs
from gpusim.config import merged, to_plain, to_yaml
from gpusim.config.expand import expand
from gpusim.tasks.library import randomizer_events
from gpusim.tasks.specs import changed, task_spec

BASE = {
    "name": "walk",
    "commands": {"forward": [-1, 1], "sideways": [0, 0], "yaw_rate": [0, 0]},
    "events": {"disturb": {"when": "reset", "joint_pos": 0.3}},
}
CHANGES = [
    {"commands": {"forward": [0, 2]}},
    {"commands": {"seconds": 3, "height": {"func": "uniform", "range": [0, 1]}}},
    {"curriculum": {"top_speed": 1.5, "top_push": 2}},
    {"curriculum": {"top_push": None}},
    {"reset": {"spread": 2}},
    {"reset": None},
    {"randomize": {"link_mass": [0.9, 1.1]}},
    {"randomize": {"com": [0, 0.1], "kp": {"steps": [0, 9], "values": [[1, 1], [1, 2]]}}},
    {"randomize": {"link_mass": None, "latency": None}},
    {"randomize": {"latency": [0, 2], "push_speed": 1}},
    {"randomize": {"mine": {"func": "my.size", "range": [1, 2]}}},
    {"randomize": None},
    {"motor": {"no_load_speed": 20, "stall_torque": 30}},
    {"motor": None},
    {"terrain": {"levels": 2}},
    {"terrain": None},
]


def test_short_forms_become_these_terms():
    short = {"randomize": {"friction": [1, 2], "latency": [0, 1]}, "reset": {"spread": 1}}
    short |= {"terrain": {}, "curriculum": {"slow_commands": 0.2, "start_level": 1}}
    task = task_spec(BASE | short)
    assert [term.get("func", name) for name, term in task.events.items()] == [
        "terrain_levels",
        "friction",
        "default_pose",
        "disturb",
        "disturb",
    ]
    assert (
        task.events["disturb"]["joint_pos"] == 0.3 and task.events["reset(disturb)"]["spread"] == 1
    )
    assert (task.commands["velocity"]["slow"], task.start_level) == (0.2, 1)
    assert [term["func"] for term in task.actuators.values()] == ["delay"]
    assert task.actions == {"joints": {"func": "servo_target"}} and "off_map" in task.terminations
    assert not {"reset", "randomize", "motor"} & to_plain(task).keys()
    judged = changed(task, {"curriculum": {"enabled": False}})
    assert judged.start_level is None and "slow" not in judged.commands["velocity"]


@pytest.mark.parametrize("seed", range(40))
def test_changing_a_stored_task_equals_changing_its_file(seed):
    values, task = BASE, task_spec(BASE)
    for change in random.Random(seed).choices(CHANGES, k=6):
        values, task = merged(values, change), changed(task, change)
        before = deepcopy(values)
        assert task == task_spec(values) and list(task.events) == list(task_spec(values).events)
        assert values == before


@pytest.mark.parametrize("name", sorted(set(Configs().options("task")) - {"gymnasium"}))
def test_a_built_in_task_is_stored_whole(name):
    task = Configs().task(name)
    stored = yaml.safe_load(to_yaml(task))
    assert expand(stored, randomizer_events) == stored and task_spec(stored) == task


def test_a_task_that_was_stored_by_its_kind_gets_the_terms_it_had():
    stored = {"name": "ant", "tuned": {}, "kind": "ant", "episode_steps": 20}
    task = task_spec(with_standard_terms(stored))
    assert task.episode_steps == 20 and task.rewards["alive"] == {"weight": 1.0}
    edited = to_plain(changed(task, {"rewards": {"alive": None}}))
    assert with_standard_terms(edited) == edited


def test_an_algorithm_of_the_first_release_keeps_its_behaviour():
    algo = with_later_keys({"name": "ppo", "symmetry": "auto"})
    assert (algo["optimizer"], algo["final_rate"], algo["clip_values"]) == ("adam", 1, True)
    assert with_later_keys({"name": "ppo", "optimizer": "muon"})["optimizer"] == "muon"
    assert upgrade_config({"version": 2, "algo": {"name": "ppo"}}) == {"algo": {"name": "ppo"}}
