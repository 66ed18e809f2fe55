"""What `gpusim check` reports about a robot: its description, a drop test and editable settings."""

import copy
import math
import re
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np
import yaml

from gpusim.physics.coverage import unsupported
from gpusim.robots.geometry import scalar_joints, solid_geoms
from gpusim.robots.names import listing, match
from gpusim.robots.robot import Robot
from gpusim.robots.servos import SETTINGS
from gpusim.robots.sources import VERSION

_DROP_HEIGHT = 0.05  # of the standing height
_DROP_SECONDS = 2.0

_COMMENTS = {
    "base": "the root body",
    "joints": "those that the policy drives",
    "feet": "the bodies that may touch the ground",
    "pose": "standing, in rad or m",
    "kp": "N m / rad",
    "kd": "N m s / rad, on top of the joint's own damping",
    "effort": "N m; a joint that is left out keeps the file's limit, or has none",
    "armature": "kg m^2",
    "action_scale": "rad per unit of action",
    "fall_bodies": "a contact on one of these ends the episode",
    "max_tilt": "rad from upright; more ends the episode",
    "min_height": "m of base height; less ends the episode",
    "mesh_scale": "for meshes with no scale of their own",
    "packages": "the folders that package:// paths start from",
    "self_collision": "false is faster",
    "exact": "true simplifies nothing, and may need a slower backend",
}


@dataclass(frozen=True)
class Drop:
    """The outcome of a drop test. It is true if the robot stands."""

    stands: bool
    verdict: str  # a sentence, which names the keys to change if it doesn't
    qpos: np.ndarray  # at the end

    def __bool__(self) -> bool:
        return self.stands


def check_robot(robot: Robot) -> dict[str, Any]:
    """The facts for a summary, as plain values."""
    drop = stands(robot)
    return {
        "mass": round(float(robot.model.body_subtreemass[robot.base]), 6),
        "num_actions": int(robot.model.nu),
        "feet": robot.config.feet,
        "stands": drop.stands,
        "verdict": drop.verdict,
        "changes": robot.changes,
    }


def stands(robot: Robot) -> Drop:
    """Drop the robot in C MuJoCo, with its servos holding the standing pose.

    Balancing on two feet is the policy's job, so a biped's base is kept upright over its starting
    point. Its legs still carry all of its weight.
    """
    model, data, height = robot.model, mujoco.MjData(robot.model), robot.qpos[2]
    data.qpos[:] = robot.qpos
    data.qpos[2] += _DROP_HEIGHT * abs(height)
    data.ctrl[:] = robot.qpos[model.jnt_qposadr[model.actuator_trnid[:, 0]]]
    steadied = len(robot.feet) <= 2
    if steadied:
        model = copy.copy(model)
        model.dof_armature[[0, 1, 3, 4, 5]] = 1e6 * model.body_subtreemass[robot.base]
    previous = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(lambda _: None)  # the verdict says it
    try:
        for _ in range(round(_DROP_SECONDS / model.opt.timestep)):
            mujoco.mj_step(model, data)
            if problem := _fall(robot, data):
                break
        else:
            problem = _unsettled(robot, data)
    finally:
        mujoco.set_mju_user_warning(previous)
    if problem:
        return Drop(False, f"It does not stand: {problem}.", data.qpos.copy())
    how = ", when kept upright as a policy would keep it" if steadied else ""
    verdict = f"It stands{how}: the base settles at {data.qpos[2]:.3f} m, from {height:.3f} m."
    return Drop(True, verdict, data.qpos.copy())


def _fall(robot: Robot, data: mujoco.MjData) -> str | None:
    if data.warning[mujoco.mjtWarning.mjWARN_BADQACC].number:
        return "the simulation blew up. Lower `kp`, or raise `armature`"
    _, x, y, _ = data.qpos[3:7]
    if 1 - 2 * (x * x + y * y) < math.cos(min(robot.max_tilt, math.pi)):
        return f"it tips over after {data.time:.1f} s. Change `pose`, or raise `kp`"
    if data.qpos[2] < robot.min_height:
        return f"it sinks below `min_height` after {data.time:.1f} s. Raise `kp` or `effort`"
    return None


def _unsettled(robot: Robot, data: mujoco.MjData) -> str | None:
    model = robot.model
    bodies = np.sort(model.geom_bodyid[data.contact.geom], axis=1)
    grounded = set(bodies[model.body_weldid[bodies[:, 0]] == 0, 1].tolist())
    if others := sorted((grounded | set(bodies.flat) & set(robot.fall_bodies)) - set(robot.feet)):
        names = listing(model.body(body).name for body in others)
        return f"it rests on {names}. Change `pose` or `feet`, or raise `kp` or `effort`"
    if np.abs(data.qvel).max() > 2:
        return f"it still shakes after {data.time:.0f} s. Raise `kd` or `armature`"
    return None


def describe(robot: Robot) -> str:
    """What was found, and what was changed."""
    model, config = robot.model, robot.config
    missing = "; ".join(unsupported(model))
    passive = [name for name in scalar_joints(model) if name not in (config.joints or [])]
    ends = [f"tilt over {robot.max_tilt:g} rad", f"base under {robot.min_height:g} m"]
    ends += [f"contact on {listing(config.fall_bodies)}"] if config.fall_bodies else []
    facts = {
        "robot": config.source,
        "mass": f"{model.body_subtreemass[robot.base]:.3f} kg",
        "base": f"{config.base}, {robot.qpos[2]:.3f} m up when standing",
        "actions": f"{model.nu} servos" + (f"; passive: {listing(passive)}" if passive else ""),
        "feet": listing(config.feet or []),
        "colliders": f"{len(solid_geoms(model))} geoms",
        "falls": ", or ".join(ends),
        "engine": f"not fused, which doesn't cover {missing}" if missing else "fused",
    }
    lines = [f"{name:<10} {value}" for name, value in facts.items()]
    joints = config.joints or []
    width = max(map(len, ["joint", *joints]))
    keys = ("pose", *SETTINGS)
    lines += ["", f"{'joint':<{width}}" + "".join(f"  {key:>8}" for key in keys)]
    for joint in joints:
        values = ((key, getattr(config, key).get(joint, math.inf)) for key in keys)
        cells = (f"  {value:>{max(len(key), 8)}.4g}" for key, value in values)
        lines.append(f"{joint:<{width}}{''.join(cells)}")
    if robot.changes:
        lines += ["", "Changes to the file:", *(f"- {change}" for change in robot.changes)]
    return "\n".join(lines)


def editable_yaml(robot: Robot) -> str:
    """Settings that load as this very robot, with alike joints gathered under one pattern."""
    config, joints = robot.config, scalar_joints(robot.model)
    lines = [
        "# Edit this, and pass it back as robot=FILE. A key that you delete is worked out again.",
        "# Names may be regular expressions; where two match, the later wins.",
        f"version: {VERSION}",
        f"source: {_flow(config.source)}",
    ]
    usual = {"joints": joints, "mesh_scale": 1.0, "packages": {}}
    for key, comment in _COMMENTS.items():
        value = getattr(config, key)
        if value == usual.get(key):
            continue
        if key == "pose" or key in SETTINGS:
            value = _gathered(value, joints if key == "pose" else config.joints or [])
            if key != "pose" and list(value) == [".*"]:
                value = value[".*"]
        if isinstance(value, dict) and value:
            lines.append(f"{key}: # {comment}")
            lines += [f"  {_flow(name)}: {_flow(item)}" for name, item in value.items()]
        else:
            lines.append(f"{key}: {_flow(value)} # {comment}")
    return "\n".join(lines) + "\n"


def _gathered(values: dict[str, float], joints: list[str]) -> dict[str, float]:
    groups: dict[float, list[str]] = {}
    for joint, value in values.items():
        groups.setdefault(value, []).append(joint)
    gathered: dict[str, float] = {}
    for value, names in groups.items():
        gathered |= dict.fromkeys(_patterns(names, joints), value)
    return gathered


def _patterns(names: list[str], joints: list[str]) -> list[str]:
    """Few patterns that select just `names`: `.*ENDING` where that does, else the names."""
    if len(names) == len(joints):
        return [".*"]
    patterns, left = [], list(names)
    while left:
        name = left[0]
        endings = [name[found.start() :] for found in re.finditer(r"[_ .-]|(?<=^.).", name)]
        best, covered = name, [name]
        for pattern in (f".*{re.escape(ending)}" for ending in endings):
            chosen = [joints[i] for i in match("joint", [pattern], joints)]
            if set(chosen) <= set(names) and len(chosen) > len(covered):
                best, covered = pattern, chosen
        patterns.append(best)
        left = [other for other in left if other not in covered]
    return patterns


def _flow(value: Any) -> str:
    """One value as YAML, on one line."""
    return yaml.safe_dump([value], default_flow_style=True, width=1e9, allow_unicode=True)[1:-2]
