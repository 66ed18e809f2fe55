"""What `gpusim check` reports about a clip."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpusim.robots.robot import Robot
from gpusim.tasks.tracking.clip import Clip, beyond_limits, penetration

# Retargeted clips commonly have less than these, and are tracked well all the same.
_DEEP = 0.1  # of the standing height
_FAR = 0.3  # rad


def serious_faults(robot: Robot, clip: Clip, depths: np.ndarray) -> Iterator[str]:
    if robot.feet and depths.max() > _DEEP * robot.qpos[2]:
        yield f"sinks {depths.max():.2f} m into the ground"
    excess = {name: values.max() for name, values in beyond_limits(robot, clip.qpos).items()}
    if excess and excess[worst := max(excess, key=excess.__getitem__)] > _FAR:
        yield f"takes {worst} {excess[worst]:.2f} beyond its limit"


def summary(robot: Robot, clip: Clip) -> dict[str, Any]:
    """As plain values. Each fault has its worst size, and the time of that."""

    def fault(sizes: np.ndarray) -> dict[str, Any]:
        return {
            "most": round(float(sizes.max()), 6),
            "at_seconds": round(int(sizes.argmax()) / clip.fps, 3),
            "frames": int((sizes > 1e-6).sum()),
        }

    return {
        "name": clip.name,
        "frames": len(clip.qpos),
        "fps": clip.fps,
        "seconds": round(clip.seconds, 6),
        "raised_by": round(clip.lift, 6),
        "ground_penetration": fault(penetration(robot, clip.qpos)),
        "joint_limit_violations": {
            name: fault(excess) for name, excess in beyond_limits(robot, clip.qpos).items()
        },
    }


def describe(found: dict[str, Any]) -> str:
    """A `summary`, as text."""

    def line(fault: dict[str, Any], unit: str) -> str:
        if not fault["frames"]:
            return "none"
        return (
            f"up to {fault['most']:.3f}{unit}, at {fault['at_seconds']:.2f} s;"
            f" in {fault['frames']} frames"
        )

    limits = found["joint_limit_violations"]
    lines = [
        f"Clip {found['name']}: {found['seconds']:.2f} s, {found['frames']} frames at"
        f" {found['fps']:g} a second",
        f"  ground penetration: {line(found['ground_penetration'], ' m')}",
        f"  joint limit violations (rad or m):{'' if limits else ' none'}",
        *(f"    {name}: {line(fault, '')}" for name, fault in limits.items()),
    ]
    return "\n".join(lines)
