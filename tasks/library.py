"""The built-in terms, by the table that they are for and then by name."""

from collections import defaultdict
from types import ModuleType

from gpusim.env.terms import Function, terms_in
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
    """A module has the name of its terms' table, or lists them by table in `TERMS`."""
    tables: dict[str, dict[str, Function]] = defaultdict(dict)
    for module in modules:
        whole = {module.__name__.rpartition(".")[2]: terms_in(vars(module)).values()}
        for table, functions in getattr(module, "TERMS", whole).items():
            tables[table] |= {function.__name__: function for function in functions}
    return tables


_GENERAL = (actions, actuators, commands, events, observations, rewards, terminations)
_COMMON = (*_GENERAL, reach, walkers, pixels, clip_observations, errors, starts, targets)
FOR_ANY_ROBOT = _collect(*_COMMON)
_LEGGED = (leg_commands, leg_observations, leg_rewards, leg_metrics, gait_rewards, clock, getup)
LIBRARY = _collect(*_COMMON, *_LEGGED)
