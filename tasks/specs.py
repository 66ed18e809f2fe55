"""From a task's plain values to its spec, and from that to its terms."""

from typing import Any

from gpusim.config import build, merged, to_plain
from gpusim.config.expand import collapse, expand
from gpusim.config.run import RunSpec
from gpusim.config.task import TaskSpec
from gpusim.env.terms.tables import Terms, read_terms
from gpusim.tasks.library import FOR_ANY_ROBOT, LIBRARY, randomizer_events


def task_spec(values: Any) -> TaskSpec:
    return build(TaskSpec, expand(build(dict[str, Any], values, "task"), randomizer_events), "task")


def run_spec(values: dict[str, Any]) -> RunSpec:
    return build(RunSpec, values | {"task": task_spec(values.get("task"))})


def changed(task: TaskSpec, changes: dict[str, Any]) -> TaskSpec:
    """`changes` are in the shape of a task's file, so they may use short forms."""
    return task_spec(merged(collapse(to_plain(task)), changes))


def task_terms(task: TaskSpec) -> Terms:
    return read_terms(task, LIBRARY if task.kind == "legged" else FOR_ANY_ROBOT)
