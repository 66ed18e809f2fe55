"""A stored policy meets a task by the names of its joints and terms. Equal sizes aren't enough."""

from itertools import zip_longest
from typing import Any

from gpusim.config.task import TaskSpec, TermTable
from gpusim.env.base import VectorEnv
from gpusim.env.env import Env
from gpusim.errors import GpusimError
from gpusim.learn.runs.run import Run

_SELECTORS = ("joints", "name")  # the parameters that say which values a term stands for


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
        for old_term, new_term in zip_longest(_terms(before), _terms(now), fillvalue=("", "", [])):
            (old, old_func, old_keys), (new, new_func, new_keys) = old_term, new_term
            # A term may be renamed, and a user's function may move to another file.
            moved = old == new and "." in old_func
            if not (old_func == new_func or moved) or old_keys != new_keys:
                return f"task.{key} has {_shown(*new_term)} where it had {_shown(*old_term)}"
    return None


def _terms(table: TermTable | None) -> list[tuple[str, str, list[Any]]]:
    """Each one's name, function and selectors."""
    return [
        (name, str(term.get("func", name)), [term[key] for key in _SELECTORS if term.get(key)])
        for name, term in (table or {}).items()
        if term is not None
    ]


def _shown(name: str, func: str, selectors: list[Any]) -> str:
    return " of ".join([func or "no term", *map(str, selectors)])
