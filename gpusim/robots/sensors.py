"""A file's sensors through import, and those that a task adds."""

from collections.abc import Mapping
from typing import Any
from xml.etree import ElementTree

import mujoco
import numpy as np

from gpusim.errors import GpusimError
from gpusim.physics.coverage import enum_name
from gpusim.robots.builder import RobotBuilder
from gpusim.robots.names import listing
from gpusim.robots.prepare.ground import floors
from gpusim.robots.robot import GROUND

_FIELDS = (
    *("name", "type", "objtype", "objname", "reftype", "refname", "intprm", "datatype"),
    *("needstage", "dim", "cutoff", "noise", "nsample", "interp", "delay", "interval", "userdata"),
)


def _copy(sensor: mujoco.MjsSensor) -> dict[str, Any]:
    values = {name: getattr(sensor, name) for name in _FIELDS}
    return values | {name: list(values[name]) for name in ("intprm", "interval", "userdata")}


def take_sensors(builder: RobotBuilder, model: mujoco.MjModel) -> list[dict[str, Any]]:
    """Import replaces much that sensors name, so they wait outside the model meanwhile."""
    spec, taken = builder.spec, []
    for sensor in spec.sensors:
        own = _copy(sensor)
        for end in ("obj", "ref"):
            kind, name = own[f"{end}type"], own[f"{end}name"]
            if kind == mujoco.mjtObj.mjOBJ_GEOM and model.geom(name).id in floors(model):
                own[f"{end}name"] = GROUND
            if kind == mujoco.mjtObj.mjOBJ_ACTUATOR:
                own["target"] = spec.actuator(name).target
        taken.append(own)
        spec.delete(sensor)
    return taken


def restore_sensors(builder: RobotBuilder, taken: list[dict[str, Any]]) -> None:
    """One on an actuator goes to the servo that has taken its place."""
    spec, lost = builder.spec, []

    def exists(kind: mujoco.mjtObj, name: str) -> bool:
        finder = enum_name(mujoco.mjtObj, kind).replace("xbody", "body")
        return not name or getattr(spec, finder)(name) is not None

    for own in taken:
        if target := own.pop("target", None):
            servos = [actuator.name for actuator in spec.actuators if actuator.target == target]
            own["objname"] = servos[0] if servos else own["objname"]
        whole = all(exists(own[f"{end}type"], own[f"{end}name"]) for end in ("obj", "ref"))
        if whole and own["type"] != mujoco.mjtSensor.mjSENS_PLUGIN:
            spec.add_sensor(**own)
        else:
            lost.append(own["name"] or f"a {enum_name(mujoco.mjtSensor, own['type'])}")
    if lost:
        builder.changes.append(
            f"removed the sensors of plugins, or on what is gone: {listing(lost)}"
        )


def add_sensors(spec: mujoco.MjSpec, sensors: Mapping[str, Mapping[str, Any] | None]) -> None:
    """Each has the `type` of an MJCF element, and its attributes."""
    for name, given in sensors.items():
        try:
            if given is not None:
                spec.add_sensor(**_parse(name, dict(given)))
                spec.compile()
        except ValueError as error:
            first = str(error).strip().splitlines()[0].removeprefix("XML ").removeprefix("Error: ")
            unknown = f"MJCF has no sensor of the type {(given or {}).get('type')!r}"
            reason = unknown if first.endswith("unrecognized element") else first
            raise GpusimError(f"task.sensors.{name}: {reason.rstrip('.')}.") from error


def _parse(name: str, attributes: dict[str, Any]) -> dict[str, Any]:
    kind = attributes.pop("type", None)
    if not (isinstance(kind, str) and kind.isidentifier()):
        raise ValueError("it needs the `type` of an MJCF sensor, such as touch or force")
    texts = {key: " ".join(map(str, np.ravel(x))) for key, x in attributes.items() if x is not None}
    root = ElementTree.Element("mujoco")
    ElementTree.SubElement(ElementTree.SubElement(root, "sensor"), kind, texts | {"name": name})
    parsed = mujoco.MjSpec.from_string(ElementTree.tostring(root, encoding="unicode"))
    return _copy(parsed.sensors[0])
