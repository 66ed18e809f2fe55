"""The built-in terms, by the table that they are for and then by name."""

import inspect
from collections import defaultdict
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from gpusim.env.declaration import Function, declaration_of
from gpusim.env.terms.tables import terms_in
from gpusim.errors import unknown
from gpusim.tasks.common import (
    actions,
    actuators,
    commands,
    events,
    object_randomizers,
    observations,
    randomize,
    rewards,
    terminations,
)
from gpusim.tasks.getup import aids, falls, posture, report
from gpusim.tasks.locomotion import clock, gait_rewards, practice, terrain_curriculum, upper_body
from gpusim.tasks.locomotion import commands as leg_commands
from gpusim.tasks.locomotion import metrics as leg_metrics
from gpusim.tasks.locomotion import observations as leg_observations
from gpusim.tasks.locomotion import rewards as leg_rewards
from gpusim.tasks.manipulation import actions as arm_actions
from gpusim.tasks.manipulation import lift, objects, reach, spin
from gpusim.tasks.standard import classic, walkers
from gpusim.tasks.tracking import errors, starts, targets
from gpusim.tasks.tracking import observations as clip_observations

_TABLES = {"curriculum": "curriculum", "randomizer": "events"}  # the others are plurals


def _collect(*modules: ModuleType) -> dict[str, dict[str, Function]]:
    tables: dict[str, dict[str, Function]] = defaultdict(dict)
    for module in modules:
        for name, function in terms_in(vars(module)).items():
            for kind in declaration_of(function).kinds:
                tables[_TABLES.get(kind, f"{kind}s")][name] = function
    return tables


_GENERAL = (actions, actuators, commands, events, observations, rewards, terminations)
_COMMON = (
    randomize,
    object_randomizers,
    *_GENERAL,
    terrain_curriculum,
    objects,
    arm_actions,
    lift,
    reach,
    spin,
    walkers,
    classic,
    clip_observations,
    errors,
    starts,
    targets,
)
FOR_ANY_ROBOT = _collect(*_COMMON)
_LEGGED = (leg_commands, leg_observations, leg_rewards, leg_metrics, gait_rewards, clock)
_GETUP = (aids, falls, posture, report)
LIBRARY = _collect(*_COMMON, *_LEGGED, *_GETUP, practice, upper_body)


def randomizer_events(ranges: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The entries of `task.events` that `task.randomize` is short for, in the order they run.

    A key is a parameter of a built-in randomiser, or holds the entry of the user's own. `latency`
    belongs to an actuator term.
    """
    given = {key: value for key, value in ranges.items() if value is not None}
    entries, known = {}, {"latency"}
    for name, function in FOR_ANY_ROBOT["events"].items():
        if "randomizer" in declaration_of(function).kinds:
            parameters = list(inspect.signature(function).parameters.values())[2:]
            own = {p.name: given[p.name] for p in parameters if p.name in given}
            if own and all(p.name in own for p in parameters if p.default is p.empty):
                entries[f"randomize({name})"] = {"func": name, "section": "randomize", **own}
            known |= {parameter.name for parameter in parameters}
    for key in [key for key in given if key not in known]:
        if not isinstance(given[key], dict) or "func" not in given[key]:
            raise unknown("key", f"task.randomize.{key}", (f"task.randomize.{k}" for k in known))
        entries[f"randomize.{key}"] = {"section": f"randomize.{key}", **given[key]}
    return entries
