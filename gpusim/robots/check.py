"""What `gpusim check` reports about a robot."""

import math
from collections.abc import Iterable
from typing import Any

from gpusim.config.task import ObjectConfig
from gpusim.physics.coverage import unsupported
from gpusim.reports import labelled, table
from gpusim.robots.drop import Drop
from gpusim.robots.geometry import (
    at_qpos,
    scalar_joints,
    solid_geoms,
)
from gpusim.robots.names import listing
from gpusim.robots.prepare.servos import SETTINGS
from gpusim.robots.robot import Robot
from gpusim.robots.walking.axes import vector


def summary(robot: Robot, drop: Drop) -> dict[str, Any]:
    """The facts, as plain values."""
    model = robot.model
    return {
        "mass": round(float(model.body_subtreemass[robot.base]), 6),
        "num_actions": int(model.nu),
        "floating": robot.floating,
        "standing_height": round(float(robot.qpos[2]), 6) if robot.feet else None,
        "feet": robot.properties.feet,
        "wheels": [model.joint(joint).name for joint in robot.joints[robot.wheels]],
        "tip": None if robot.tip is None else model.site(robot.tip).name,
        "guesses": robot.guesses,
        "stands": drop.stands,
        "verdict": drop.verdict,
        "changes": robot.changes,
    }


def describe(robot: Robot) -> str:
    """What was found, and what was changed."""
    model, found = robot.model, robot.properties
    missing = "; ".join(unsupported(model))
    tendons = model.actuator_trnid[robot.joints < 0, 0]
    driven = {*found.joints, *(model.joint(joint).name for joint in robot.tendon_joints)}
    passive = [name for name in scalar_joints(model) if name not in driven]
    actions = f"{model.nu - len(robot.wheels)} position servos"
    actions += f", {len(tendons)} of them on tendons" if len(tendons) else ""
    actions += f", {len(robot.wheels)} wheels driven by velocity" if robot.wheels else ""
    facts = {
        "robot": robot.settings.source,
        "mass": f"{model.body_subtreemass[robot.base]:.3f} kg",
        **(_legged_facts if robot.feet else _hand_facts if found.fingers else _arm_facts)(robot),
        "actions": actions + (f"; passive: {listing(passive)}" if passive else ""),
        "objects": listing(found.objects),
        "colliders": f"{len(solid_geoms(model))} geoms",
        "engine": f"not fused, which doesn't cover {missing}" if missing else "fused",
    }
    parts = [labelled(row for row in facts.items() if row[1]), _joints(robot)]
    if robot.changes:
        parts.append("\n- ".join(["Changes to the file:", *robot.changes]))
    return "\n\n".join(parts)


def _legged_facts(robot: Robot) -> dict[str, str]:
    found = robot.properties
    ends = [f"tilt over {robot.max_tilt:g} rad", f"base under {robot.min_height:g} m"]
    ends += [f"contact on {listing(found.fall_bodies)}"] if found.fall_bodies else []
    return {
        "base": f"{found.base}, {robot.qpos[2]:.3f} m up when standing",
        "feet": listing(found.feet),
        "falls": ", or ".join(ends),
    }


def describe_gripper(robot: Robot, given: ObjectConfig) -> str:
    """Of a robot that has been prepared to grasp, and its object."""
    assert robot.gripper
    found, (least, most), site = robot.properties, robot.gripper.gaps, robot.model.site(robot.tip)
    low, high = map(_place, found.workspace or ())
    facts = {
        "gripper": f"{listing(found.gripper)}, with a gap of {abs(least):.3f} to {most:.3f} m",
        "grasp_point": f"{_place(site.pos)} m in {robot.model.body(site.bodyid[0]).name}",
        "workspace": f"from {low} to {high} m",
        "object": f"a cube of {given.size} m and {given.mass} kg",
    }
    return f"For task=lift:\n{labelled(facts.items())}"


def _place(point: Iterable[float]) -> str:
    return f"({', '.join(f'{round(x, 3) + 0.0:g}' for x in point)})"


def _hand_facts(robot: Robot) -> dict[str, str]:
    found = robot.properties
    return {
        "base": f"{found.base}, fixed, with its axis {_place(vector(found.up))} up",
        "palm": found.palm,
        "fingers": listing(found.fingers),
        "cradle": f"at {_place(found.cradle)} m on the palm, for a cube of {found.object_size:g} m",
    }


def _arm_facts(robot: Robot) -> dict[str, str]:
    model = robot.model
    site, data = model.site(robot.tip), at_qpos(model, robot.qpos)
    place = _place(data.site_xpos[site.id])
    mount = "floating" if robot.floating else "fixed"
    return {
        "base": f"{robot.properties.base}, {mount}, with no legs",
        "tip": f"site {site.name} of {model.body(site.bodyid[0]).name}, at {place} m",
        "length": f"{robot.length:.3f} m along the joints, from the first to the tip",
    }


def _joints(robot: Robot) -> str:
    rows, columns = [], ["joint", "low", "high", "pose", *SETTINGS]
    for i, name in enumerate(robot.driven):
        row = [name, *(f"{x:.4g}" if math.isfinite(x) else "-" for x in robot.target_limits[:, i])]
        pose = robot.properties.pose.get(name, robot.targets[i])
        row.append("-" if i in robot.wheels else f"{pose:.4g}")
        for key in SETTINGS:
            value = getattr(robot.properties, key).get(name)
            mark = "?" if name in robot.guesses.get(key, ()) else ""
            row.append("-" if value is None else f"{value:.4g}{mark}")
        rows.append(dict(zip(columns, row, strict=True)))
    note = "\n? marks a guess from the robot's size. For hardware, set its motors' own values."
    return table(rows, columns) + (note if robot.guesses else "")
