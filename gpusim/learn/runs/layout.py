"""A stored policy meets a task by the names of its joints and terms. Equal sizes aren't enough."""

from itertools import zip_longest
from typing import Any, NamedTuple

from gpusim.config.task import TaskSpec, TermTable
from gpusim.env.base import VectorEnv
from gpusim.env.env import Env
from gpusim.errors import GpusimError
from gpusim.learn.runs.run import Run

_SELECTORS = ("joints", "name")  # the parameters that say which values a term stands for


class _Slot(NamedTuple):
    """A term's place in a policy's input or output."""

    name: str
    func: str
    selectors: list[Any]

    def __str__(self) -> str:
        return " of ".join([self.func, *map(str, self.selectors)])


_NO_TERM = _Slot("", "no term", [])


def require_same_layout(run: Run, env: VectorEnv, group: str = "policy") -> None:
    """Refuse an env whose actions, or whose `group`, mean something else to the run's policy."""
    if difference := layout_difference(run.config().task, env, "policy", group):
        raise GpusimError(
            f"the policy in {run} needs a task with the same observations and actions, in the same"
            f" order, but {difference}."
        )


def layout_difference(trained: TaskSpec, env: VectorEnv, theirs: str, ours: str) -> str | None:
    """The first difference in the joints, the actions, or the observation groups of these names."""
    if not (trained.has_scene and isinstance(env, Env)):
        return None
    task = env.config
    if trained.robot.joints and env.robot.config.joints:
        for k, (old, new) in enumerate(zip_longest(trained.robot.joints, env.robot.config.joints)):
            if old != new:
                return f"joint {k} was {old} and is {new} now. Use the run's own robot file"
    # A config also lists the terms that `blind` leaves out.
    kept = env.terms.observations.get(ours) or {}
    seen = {name: x for name, x in (task.observations.get(ours) or {}).items() if name in kept}
    saw = trained.observations.get(theirs) or {}
    if trained.blind and theirs == "policy" and len(_terms(saw)) > len(seen):
        saw = {name: x for name, x in saw.items() if name in seen}
    tables = {"actions": (trained.actions, task.actions), f"observations.{ours}": (saw, seen)}
    for key, (before, now) in tables.items():
        for was, is_now in zip_longest(_terms(before), _terms(now), fillvalue=_NO_TERM):
            # A term may be renamed, and a user's function may move to another file.
            moved = was.name == is_now.name and "." in was.func
            if not (was.func == is_now.func or moved) or was.selectors != is_now.selectors:
                return f"task.{key} has {is_now} where it had {was}"
    return None


def _terms(table: TermTable | None) -> list[_Slot]:
    return [
        _Slot(name, str(term.get("func", name)), [term[key] for key in _SELECTORS if term.get(key)])
        for name, term in (table or {}).items()
        if term is not None
    ]
