"""The task as it is exported: the robot's own model on flat ground, with no noise, and one clip."""

from gpusim.config import to_plain
from gpusim.config.expand import collapse
from gpusim.config.task import TaskSpec
from gpusim.errors import GpusimError, notice
from gpusim.robots.names import listing
from gpusim.tasks.specs import task_spec, task_terms
from gpusim.tasks.tracking.files import clip_paths


def nominal(task: TaskSpec) -> TaskSpec:
    """Its own events stay, as they may choose the start, or set up what a term reads."""
    terms = task.observations.get("policy") or {}
    quiet = {name: None if term is None else term | {"noise": 0.0} for name, term in terms.items()}
    short = collapse(to_plain(task))
    drawn = short.get("randomize", {})
    calm = {
        "reset": None if short.get("reset") is None else {},
        "randomize": {"latency": drawn.get("latency"), "fitted": drawn.get("fitted") and [0, 0]},
        "terrain": None,
    }
    return task_spec(short | calm).replace(
        observations={"policy": quiet},
        history={name: frames for name, frames in task.history.items() if name == "policy"},
        per_env=[*task.per_env, *task_terms(task).per_env()],  # which a privileged term may read
        fuse=False,
    )


def with_one_clip(task: TaskSpec, clip: int) -> TaskSpec:
    """The others aren't loaded, so they can't get into the files. It starts at its first frame."""
    paths = clip_paths(task.motion)
    names = [path.stem for path in paths]
    if clip >= len(paths):
        raise GpusimError(f"`clip` must be from 0 to {len(paths) - 1}, not {clip}.")
    if len(paths) > 1:
        notice(f"the export plays {names[clip]}. `clip` counts from 0 in {listing(names)}.")
    # A number that the task's own events give for a clip counted in all of them.
    unset = {
        name: term | {"clip": None} for name, term in task.events.items() if term and "clip" in term
    }
    start = {"func": "start_on_clip", "when": "reset"}
    return task.replace(
        motion=str(paths[clip]), events=task.events | unset | {"start_of_export": start}
    )
