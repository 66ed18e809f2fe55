"""The clip of a tracking policy's export. `controller.onnx` plays it from its first frame."""

from pathlib import Path
from typing import Any

from gpusim.config.task import TaskSpec
from gpusim.env.env import Env
from gpusim.errors import notice
from gpusim.tasks.tracking.files import write_clip
from gpusim.tasks.tracking.reference import Motions

_FILE = "motion.npz"


def from_first_frame(task: TaskSpec, clip: int) -> TaskSpec:
    """Episodes start on this clip, with no noise."""
    starts = {
        name: {"func": "start_on_clip", "when": "reset", "clip": clip}
        for name, term in task.events.items()
        if term and term.get("func", name) == "start_on_clip"
    }
    return task.replace(events=task.events | starts)


def write_motion(env: Env, out: Path) -> dict[str, Any]:
    """Write the clip that `env` is on, with a frame per step. Returns its part of deploy.json."""
    motions = env.shared(Motions)
    clip = motions.clips[motions.firsts.searchsorted(int(motions.start), side="right") - 1]
    if len(motions.clips) > 1:
        names = ", ".join(f"{k}: {each.name}" for k, each in enumerate(motions.clips))
        notice(f"the export plays {clip.name}. `clip` chooses from {names}.")
    clip = clip.resampled(env.robot.model, 1 / env.dt)
    write_clip(clip, env.robot.model, out / _FILE)
    return {"file": _FILE, "name": clip.name, "seconds": round(clip.seconds, 6)}
