"""An arm picks an object up from its table, and holds it at a target."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from gpusim.config import Positive
from gpusim.env.declaration import Channel, Display, term
from gpusim.env.env import Env
from gpusim.errors import GpusimError
from gpusim.robots.gripper.prepare import grip_force
from gpusim.robots.gripper.workspace import LOWEST_TARGET
from gpusim.robots.objects import body_bounds
from gpusim.tasks.common.object_randomizers import size_scale
from gpusim.tasks.manipulation.actions import gripper_of, gripper_opening
from gpusim.tasks.manipulation.objects import (
    TOUCH,
    closing_speed,
    object_near,
    object_within,
    place_object,
)
from gpusim.tasks.manipulation.reach import tip_frame

OBJECT = "object"
_ROOM = 0.95  # the most of the open gripper that an object may fill


class Load:
    """The object as the gripper finds it, at its nominal size."""

    def __init__(self, env: Env, name: str) -> None:
        gripper_of(env)
        env.parts.free_joint(name)
        model = env.sim.model
        low, high = body_bounds(model, model.body(name).id).round(6)
        self.size, self.width = high - low, float((high - low)[:2].min())
        self.mass = float(model.body(name).subtreemass[0])
        self.workspace = np.array(env.robot.properties.workspace)
        self.below = float(-low[2])  # from its origin down to the table
        self.targets = self.workspace.copy()
        self.targets[0, 2] += self.below + LOWEST_TARGET
        self.targets[1, 2] = self.targets[:, 2].max()


@term("event", when="startup")
def require_graspable(env: Env, mask: Tensor, object: str = OBJECT) -> None:
    """Stop before training if the gripper can't hold the object, at any size that was drawn."""
    load, gripper, key = env.shared(Load, object), gripper_of(env), f"task.objects.{object}"
    scale, (least, most) = size_scale(env, object), gripper.gaps
    narrowest, widest = (float(x) * load.width for x in (scale.min(), scale.max()))
    if widest > _ROOM * most or narrowest <= least:
        fitting = load.size * gripper.fit / load.width
        raise GpusimError(
            f"{key} is {100 * narrowest:.1f} to {100 * widest:.1f} cm wide, but the gripper takes"
            f" {100 * least:.1f} to {100 * _ROOM * most:.1f} cm. Set {key}.size, for example to"
            f" [{','.join(f'{x:.3f}' for x in fitting)}]."
        )
    friction = env.sim.model.geom_friction[env.sim.model.body(object).geomadr[0], 0]
    force = grip_force(env.robot, gripper, load.width)
    if load.mass > (heaviest := 2 * friction * force / 9.81):
        raise GpusimError(
            f"{key} weighs {load.mass:.2g} kg, but a grip of {force:.2g} N holds {heaviest:.2g} kg."
            f" Lower {key}.mass, or raise the gripper's task.robot.kp and task.robot.effort."
        )


@term("event", when="reset")
def place_in_workspace(env: Env, mask: Tensor, object: str = OBJECT) -> None:
    """`place_object`, anywhere on the workspace's table, whatever size the object has drawn."""
    load, qpos = env.shared(Load, object), env.state.qpos.clone()
    height = env.parts.free_joint(object)[0].start + 2
    qpos[:, height] += load.below * (size_scale(env, object)[:, 0] - 1)
    env.write_state(mask, qpos)
    x, y, _ = (np.ptp(load.workspace, axis=0) / 2).tolist()
    place_object(env, mask, object, (x, y))


def _channels(env: Env, object: str = OBJECT) -> list[Channel]:
    ranges = env.shared(Load, object).targets.round(3).T.tolist()
    return [
        Channel(axis, "m", (low, high)) for axis, (low, high) in zip("xyz", ranges, strict=True)
    ]


@term("command", display=Display(_channels, point=True))
def point_in_workspace(env: Env, object: str = OBJECT) -> Tensor:
    """A target in the world, at which the object is 12 cm or more above the table."""
    low, high = env.constant(env.shared(Load, object).targets)
    return low + (high - low) * env.memory.uniform(3, 0.0, 1.0)


@term("observation", columns="other", measured=False)
def object_heading(env: Env, object: str = OBJECT) -> Tensor:
    """Its turn about the tip's z axis, as numbers that are alike where its grasps are alike.

    With an axis of the object as c = x + iy, they are c² of its x axis, which a half turn leaves
    the same, and the sum of c⁴ over its axes, which is the same for each face of a cube.
    """
    tip, rotation = tip_frame(env), env.state.body(object).rotation
    x, y, _ = torch.stack([tip.local(axis) for axis in rotation.unbind(2)], 2).unbind(1)
    real, imaginary = x * x - y * y, 2 * x * y
    fourth = [(real * real - imaginary * imaginary).sum(1), (2 * real * imaginary).sum(1)]
    return torch.stack([real[:, 0], imaginary[:, 0], *fourth], 1)


def _way_to_grasp(env: Env, object: str) -> Tensor:
    """The tip's distance from the object, which counts as higher while the tip is to one side.

    By the plain distance a policy dives at a slant, and at times lands on the object.
    """
    offset, gap = tip_frame(env).pos - env.state.body(object).pos, gripper_of(env).gaps[1]
    aside = offset[:, :2].norm(dim=1)
    return aside.hypot(offset[:, 2] - (2 * aside - gap / 5).clamp(0, gap))


@term("reward")
def jaws_near(env: Env, sigma: Positive, object: str = OBJECT) -> Tensor:
    """1 - tanh(distance / `sigma`), for the grasp point's way to the object from above."""
    return 1 - torch.tanh(_way_to_grasp(env, object) / sigma)


@term("reward")
def jaws_approach(env: Env, object: str = OBJECT) -> Tensor:
    """How fast the distance of `jaws_near` shrank in this step (m/s)."""
    return closing_speed(env, _way_to_grasp(env, object))


@term("reward")
def jaws_aligned(env: Env, object: str = OBJECT) -> Tensor:
    """The least width of the box around the object, over its width between the jaws."""
    load = env.shared(Load, object)
    across = env.state.body(object).local(tip_frame(env).rotation[..., 1])
    return (load.width / (across.abs() * env.constant(load.size)).sum(1)).clamp(max=1.0)


@term("reward", "metric")
def grasped(env: Env, object: str = OBJECT) -> Tensor:
    """1 if both jaws touch the object, with it between them. Shut jaws may touch its top."""
    gripper, touches = gripper_of(env), env.state.touches("objects", TOUCH)
    first, second = (touches[:, env.parts.index(jaw)].amax(1) for jaw in gripper.jaws)
    gap = gripper_opening(env)[:, 0] * (gripper.gaps[1] - gripper.gaps[0])
    apart = gap > (env.shared(Load, object).size.min() - gripper.gaps[0]) / 4
    return first * second * apart


@term("reward")
def carried_near(env: Env, sigma: Positive, to: str = "target", object: str = OBJECT) -> Tensor:
    """The value of `object_near` while the object is `grasped`, and else 0."""
    return grasped(env, object) * object_near(env, sigma, to, object)


def _rise(env: Env, object: str) -> Tensor:
    """The metres by which it is above where it would stand on the table."""
    load = env.shared(Load, object)
    standing = load.workspace[0, 2] + load.below * size_scale(env, object)[:, 0]
    return env.state.body(object).pos[:, 2] - standing


@term("reward")
def object_raised(env: Env, height: Positive = 0.1, object: str = OBJECT) -> Tensor:
    """While it is `grasped`: from 0 on the table to 1 at `height` m above it, or higher."""
    return grasped(env, object) * (_rise(env, object) / height).clamp(0, 1)


@term("metric", when="end")
def lifted(env: Env, height: Positive = 0.1, object: str = OBJECT) -> Tensor:
    """Whether the object is `grasped`, and `height` m or more above the table."""
    return grasped(env, object) * (_rise(env, object) >= height)


def _verdict(figures: dict[str, Any]) -> dict[str, str]:
    """What an evaluation's `success`, `lifted` and `grasped` say, in a sentence."""
    if not {"success", "lifted", "grasped"} <= figures.keys():
        return {}
    if figures["lifted"]:
        said = f"lifts the object in {figures['lifted']:.0%} of episodes, and holds it at its"
        said += f" target in {figures['success']:.0%}."
    elif figures["grasped"] > 0.1:
        said = "never lifts the object, though it grasps it. Train for longer (total_steps), or"
        said += " lower task.objects.object.mass."
    else:
        said = "never lifts the object, and seldom grasps it. Train for longer (total_steps), or"
        said += " see with `gpusim check` whether task.robot.grasp_point is between the jaws."
    return {"verdict": f"The policy {said}"}


@term("metric", when="end", verdict=_verdict)
def held_at_target(
    env: Env, radius: Positive = 0.03, height: Positive = 0.1, object: str = OBJECT
) -> Tensor:
    """Whether the object is `lifted`, and within `radius` m of the target."""
    return lifted(env, height, object) * object_within(env, radius, object=object)
