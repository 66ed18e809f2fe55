"""The built-in terms, by the table that they are for and then by name."""

from collections import defaultdict
from types import ModuleType

from gpusim.env.declaration import declaration_of
from gpusim.env.terms.tables import Function, terms_in
from gpusim.tasks import getup
from gpusim.tasks.common import (
    actions,
    actuators,
    commands,
    events,
    observations,
    rewards,
    terminations,
)
from gpusim.tasks.locomotion import clock, gait_rewards
from gpusim.tasks.locomotion import commands as leg_commands
from gpusim.tasks.locomotion import metrics as leg_metrics
from gpusim.tasks.locomotion import observations as leg_observations
from gpusim.tasks.locomotion import rewards as leg_rewards
from gpusim.tasks.manipulation import reach
from gpusim.tasks.standard import pixels, walkers
from gpusim.tasks.tracking import errors, starts, targets
from gpusim.tasks.tracking import observations as clip_observations


def _collect(*modules: ModuleType) -> dict[str, dict[str, Function]]:
    tables: dict[str, dict[str, Function]] = defaultdict(dict)
    for module in modules:
        for name, function in terms_in(vars(module)).items():
            listed = getattr(module, "TERMS", {})
            places = [f"{kind}s" for kind in declaration_of(function).kinds]
            places += [table for table, functions in listed.items() if function in functions]
            for table in places:
                tables[table.replace("curriculums", "curriculum")][name] = function
    return tables


_GENERAL = (actions, actuators, commands, events, observations, rewards, terminations)
_COMMON = (*_GENERAL, reach, walkers, pixels, clip_observations, errors, starts, targets)
FOR_ANY_ROBOT = _collect(*_COMMON)
_LEGGED = (leg_commands, leg_observations, leg_rewards, leg_metrics, gait_rewards, clock, getup)
LIBRARY = _collect(*_COMMON, *_LEGGED)
