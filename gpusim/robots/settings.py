"""A robot's settings, written out as a YAML file to edit."""

import re
from typing import Any

import yaml

from gpusim.config import to_plain
from gpusim.robots.geometry import scalar_joints
from gpusim.robots.names import match
from gpusim.robots.robot import Robot
from gpusim.robots.servos import SETTINGS

_COMMENTS = {
    "base": "the root body",
    "up": "the axis of that body, as the file has it, that points up",
    "forward": "and the one that points forward",
    "origin": "m in that body's frame: where heights and velocities are measured",
    "joints": "those that the policy drives",
    "wheels": "the joints that are driven by velocity",
    "feet": "the bodies that may touch the ground",
    "pose": "rad or m",
    "kp": "N m / rad",
    "kd": "N m s / rad, on top of the joint's own damping",
    "effort": "N m; a joint that is left out keeps the file's limit, or has none",
    "armature": "kg m^2",
    "action_scale": "rad per unit of action; for a wheel, rad/s",
    "fall_bodies": "a contact on one of these ends the episode",
    "max_tilt": "rad from upright; more ends the episode",
    "min_height": "m of base height; less ends the episode",
    "mesh_scale": "for meshes with no scale of their own",
    "packages": "the folders that package:// paths start from",
    "self_collision": "false is faster",
    "exact": "true simplifies nothing, and may need a slower backend",
    "objects": "the file's other movable bodies to keep",
    "visuals": "false leaves out a URDF's visual meshes, and loads faster",
    "floating": "whether the base is free",
    "tip": "the end effector: a site or a body",
}


def editable_yaml(robot: Robot) -> str:
    """Settings that load as this very robot, with alike joints gathered under one pattern."""
    config, joints = robot.config, scalar_joints(robot.model)
    lines = [
        "# Edit this, and pass it back as robot=FILE. A key that you delete is worked out again.",
        "# Names may be regular expressions; where two match, the later wins.",
        f"version: {config.version}",
        f"source: {_flow(config.source)}",
    ]
    usual = {"joints": joints, "mesh_scale": 1.0, "packages": {}, "objects": [], "visuals": True}
    for key, comment in _COMMENTS.items():
        value = to_plain(getattr(config, key))
        if value in (None, usual.get(key)):
            continue
        if key == "pose" or key in SETTINGS:
            among = joints if key == "pose" else config.joints or []
            # A setting for all joints passes the wheels by, so a blank keeps it from being one.
            value = _gathered(value, [*among, ""] if config.wheels else among)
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
