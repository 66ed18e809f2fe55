"""The keys of a stored task that tracks clips."""

from typing import Any


def with_clip_keys(task: dict[str, Any]) -> dict[str, Any]:
    """Clips kept their height, and `motion_fps` was 30 unless it was set, even for an npz.

    The run's copies of the clips hold their rates, and today the key would overrule those.
    """
    if task.get("kind") != "tracking" or "motion_on_ground" in task:
        return task
    is_csv = str(task.get("motion")).lower().endswith((".csv", ".tsv", ".txt"))
    fps = task.get("motion_fps") if is_csv else None
    return task | {"motion_on_ground": False, "motion_fps": None if fps == 30 else fps}
