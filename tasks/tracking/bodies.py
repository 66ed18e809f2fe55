"""Which of a robot's bodies follow the clip, where the task doesn't name them."""

from dataclasses import dataclass

import numpy as np

from gpusim.config.task import TaskSpec
from gpusim.errors import GpusimError
from gpusim.robots.geometry import body_names
from gpusim.robots.names import match
from gpusim.robots.robot import Robot


@dataclass(frozen=True)
class Tracked:
    bodies: list[int]
    anchor: int
    ends: list[int]


def tracked_bodies(robot: Robot, config: TaskSpec) -> Tracked:
    """The base, the bodies where limbs branch off, and three along each limb.

    For a humanoid those are hip, knee and foot, and shoulder, elbow and hand. The anchor is the
    heaviest body that isn't in a limb.
    """
    model, names = robot.model, body_names(robot.model)
    children = np.bincount(model.body_parentid[robot.bodies], minlength=model.nbody)
    trunk = sorted({robot.base, *(int(body) for body in robot.bodies if children[body] > 1)})
    bodies, ends = set(trunk), []
    for end in robot.bodies[children[robot.bodies] == 0].tolist():
        limb = [end]
        while limb[0] != robot.base and (parent := int(model.body_parentid[limb[0]])) not in trunk:
            limb.insert(0, parent)
        if model.body_jntnum[limb].any():
            bodies |= {limb[len(limb) // 4], limb[len(limb) // 2], end}
            ends.append(end)

    def chosen(key: str, patterns: list[str] | None, default: list[int]) -> list[int]:
        if patterns == []:
            raise GpusimError(f"task.{key} is empty. Name some bodies, or set it to null.")
        return default if patterns is None else match(f"body in task.{key}", patterns, names)

    heaviest = max(trunk, key=lambda body: model.body_mass[body])
    return Tracked(
        bodies=chosen("bodies", config.bodies, sorted(bodies)),
        anchor=chosen("anchor", [config.anchor] if config.anchor else None, [heaviest])[0],
        ends=chosen("end_bodies", config.end_bodies, ends),
    )
