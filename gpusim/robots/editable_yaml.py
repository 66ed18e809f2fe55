"""A robot's settings, written out as a YAML file to edit."""

import json
import re
from typing import Any

import yaml

from gpusim.config import to_plain
from gpusim.config.robot import RobotSpec
from gpusim.robots.geometry import scalar_joints
from gpusim.robots.names import match
from gpusim.robots.prepare.servos import SETTINGS
from gpusim.robots.robot import Robot
from gpusim.robots.sources import VERSION


def editable_yaml(robot: Robot) -> str:
    """Settings that load as this very robot, with alike joints gathered under one pattern."""
    settings, joints = robot.config, scalar_joints(robot.model)
    lines = [
        "# Edit this, and pass it back as robot=FILE. A key that you delete is worked out again.",
        "# Names may be regular expressions; where two match, the later wins.",
        f"version: {VERSION}",
    ]
    usual = {"mesh_scale": 1.0, "objects": [], "visuals": True}
    for key, field in RobotSpec.model_fields.items():
        comment = f"{field.description}{'; guessed' if key in robot.guesses else ''}"
        value = to_plain(getattr(settings, key))
        if value in (None, {}, usual.get(key)):
            continue
        if key == "pose" or key in SETTINGS:
            among = joints if key == "pose" else robot.driven
            # A setting for all joints passes the wheels by, so a blank keeps it from being one.
            value = _gathered(value, [*among, ""] if settings.wheels else among)
            if key != "pose" and list(value) == [".*"]:
                value = value[".*"]
        if isinstance(value, dict):
            lines += [f"{key}: # {comment}", *_indented(value)]
        else:
            lines.append(f"{key}: {_flow(value)} # {comment}")
    return "\n".join(lines) + "\n"


def _indented(values: dict[str, Any]) -> list[str]:
    lines = []
    for name, item in values.items():
        if not isinstance(item, dict):
            lines.append(f"{_flow(name)}: {_flow(item)}")
        elif item:
            lines += [f"{_flow(name)}:", *_indented(item)]
    return [f"  {line}" for line in lines]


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
    text = yaml.safe_dump([value], default_flow_style=True, width=1e9, allow_unicode=True)
    return text[1:-2] if len(text.splitlines()) == 1 else json.dumps(value)
