"""URDF's elements and attributes. Parsers skip a name that they don't know, without a word."""

import difflib
from collections.abc import Iterable
from xml.etree.ElementTree import Element

from gpusim.robots.names import listing

_SHAPE = ("origin", "geometry", "material")
_CHILDREN = {
    "robot": ("link", "joint", "material", "mujoco"),
    "link": ("inertial", "visual", "collision"),
    "inertial": ("origin", "mass", "inertia"),
    "visual": _SHAPE,
    "collision": _SHAPE,
    "geometry": ("box", "sphere", "cylinder", "capsule", "mesh"),
    "joint": ("origin", "parent", "child", "axis", "limit", "dynamics", "mimic"),
}
_ATTRIBUTES = {
    "link": ("name", "type"),
    "joint": ("name", "type", "dont_collapse"),
    "origin": ("xyz", "rpy"),
    "axis": ("xyz", "rpy"),
    "parent": ("link",),
    "child": ("link",),
    "limit": ("lower", "upper", "effort", "velocity", "acceleration", "deceleration", "jerk"),
    "dynamics": ("damping", "friction"),
    "mimic": ("joint", "multiplier", "offset"),
    "mass": ("value",),
    "inertia": ("ixx", "ixy", "ixz", "iyy", "iyz", "izz"),
    "box": ("size",),
    "sphere": ("radius",),
    "cylinder": ("radius", "length"),
    "capsule": ("radius", "length"),
    "mesh": ("filename", "scale"),
}
# Meant for other programs, and with no bearing on a simulation.
_HARMLESS = {"gazebo", "transmission", "ros2_control", "sensor", "calibration", "safety_controller"}
_HARMLESS |= {"joint_properties", "self_collision_checking"}


def correct_names(root: Element, changes: list[str]) -> None:
    """Read <Limit> as <limit>, and list what is still unknown."""
    corrected: dict[str, None] = {}
    unknown: dict[str, str] = {}  # the first place of each

    def spelled(name: str, valid: Iterable[str], form: str, place: str) -> str:
        if name.lower() in valid:
            if name != name.lower():
                corrected[form.format(name)] = None
            return name.lower()
        if name not in _HARMLESS and ":" not in name:
            near = difflib.get_close_matches(name.lower(), list(valid), n=1)
            hint = f" (did you mean {form.format(near[0])}?)" if near else ""
            unknown.setdefault(form.format(name), f"{place}{hint}")
        return name

    def visit(element: Element, place: str) -> None:
        if valid := _ATTRIBUTES.get(element.tag):
            where = f"<{element.tag}> of {element.get('name', place)}"
            attributes = element.attrib.items()
            element.attrib = {spelled(key, valid, "{}=", where): v for key, v in attributes}
        if element.tag in ("link", "joint"):
            place = element.get("name", "")
        if element.tag == "joint" and "type" in element.attrib:
            element.attrib["type"] = element.attrib["type"].strip().lower()
        for child in element if element.tag in _CHILDREN else ():
            child.tag = spelled(child.tag, _CHILDREN[element.tag], "<{}>", place)
            if child.tag in _CHILDREN[element.tag]:
                visit(child, place)

    root.tag = "robot"
    visit(root, "<robot>")
    if corrected:
        changes.append(f"read as lower case: {listing(corrected)}")
    if unknown:
        places = listing(f"{name} in {place}" for name, place in unknown.items())
        changes.append(f"ignored what URDF doesn't define: {places}")
