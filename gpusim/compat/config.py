"""A run's `config.yaml`."""

from importlib.resources import files
from typing import Any

import yaml

from gpusim.compat.robot import upgrade_robot
from gpusim.compat.tracking import with_clip_keys
from gpusim.config import merged

Values = dict[str, Any]

_PROGRAMS = ("ant", "humanoid", "cartpole", "cartpole_pixels", "pendulum")

# What the first release did, before these keys existed.
_FIRST_ALGO: Values = {
    "cnn": [],
    "precision": "float32",
    "codec": "none",
    "codec_level": None,
    "optimizer": "adam",
    "muon_gain": 3.3,
}
_FIRST_BY_ALGO: dict[str, Values] = {
    "ppo": {
        "final_rate": 1.0,
        "clip_values": True,
        "normalize_rewards": False,
        "command_gain": 1.0,
        "symmetry_method": "augmentation",
    },
    "sac": {"symmetry_method": "augmentation"},
}


def upgrade_config(values: Values) -> Values:
    """`values` with their `version`, as this version holds them, less that key."""
    task, algo = values.get("task"), values.get("algo")
    upgraded = {key: value for key, value in values.items() if key != "version"}
    if isinstance(task, dict):
        upgraded["task"] = with_clip_keys(with_standard_terms(task))
        if values["version"] == 1:
            upgraded["task"] = with_costs_in_seconds(with_blind_applied(upgraded["task"]))
        if isinstance(task.get("robot"), dict):
            upgraded["task"] |= {"robot": upgrade_robot(task["robot"])}
    if isinstance(algo, dict) and values["version"] == 1:
        upgraded["algo"] = with_later_keys(algo)
    return upgraded


def with_standard_terms(task: Values) -> Values:
    """The standard tasks were programs, and a run stored only their `kind`."""
    if task.get("actions") or task.get("kind") not in _PROGRAMS:
        return task
    tasks = yaml.safe_load(files(__package__).joinpath("standard_tasks.yaml").read_bytes())
    return merged(tasks[task["kind"]], task)


def with_blind_applied(task: Values) -> Values:
    """`blind` left out three built-in terms and no others, and a policy keeps its layout."""
    if not task.get("blind"):
        return task
    unmeasured = ("base_lin_vel", "base_height", "height_scan")
    terms = task["observations"].get("policy") or {}
    hidden = [name for name in terms if (terms[name] or {}).get("func", name) in unmeasured]
    return merged(task, {"blind": False, "observations": {"policy": dict.fromkeys(hidden)}})


def with_costs_in_seconds(task: Values) -> Values:
    """`raise_costs` counted its calls, which came every 0.32 s of each env's time on a CPU."""
    curricula = dict(task.get("curriculum") or {})
    for name, entry in curricula.items():
        is_ours = isinstance(entry, dict) and entry.get("func", name) == "raise_costs"
        if is_ours and "iterations" in entry:
            curricula[name] = {key: entry[key] for key in entry if key != "iterations"}
            curricula[name]["seconds"] = 0.32 * float(entry["iterations"])
    return task | {"curriculum": curricula} if curricula else task


def with_later_keys(algo: Values) -> Values:
    """Each key that the first release lacked gets the value that describes what it did."""
    return _FIRST_ALGO | _FIRST_BY_ALGO.get(str(algo.get("name")), {}) | algo
