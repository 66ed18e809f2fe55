"""URDF, where MuJoCo's parser would refuse it or read it otherwise than ROS does."""

import copy
import math
import re
from collections import Counter, defaultdict
from pathlib import PurePosixPath
from xml.etree import ElementTree

import mujoco

from gpusim.errors import GpusimError, unknown
from gpusim.robots.formats.inertia import rigid_group
from gpusim.robots.formats.limits import INFINITE
from gpusim.robots.formats.urdf_names import correct_names
from gpusim.robots.formats.xml_files import require_few_links
from gpusim.robots.names import listing

_NUMERIC = {"origin", "axis", "mass", "inertia", "box", "sphere", "cylinder", "limit", "dynamics"}


def urdf_spec(file: ElementTree.Element, changes: list[str]) -> mujoco.MjSpec:
    """The spec, without visual shapes. The names in `file` are corrected in place."""
    correct_names(file, changes)
    if file.find("link") is None:
        raise GpusimError("<robot> has no <link>. Give the file that describes the whole robot.")
    require_few_links(len(file.findall("link")))
    root = ElementTree.Element("robot", name=file.get("name", "robot"))
    root.extend(copy.deepcopy(part) for part in file if part.tag in ("link", "joint", "mujoco"))
    for link in root.findall("link"):
        link[:] = [part for part in link if part.tag != "visual"]
    _check_tree(root)
    _check_numbers(root)
    _read_limits(root, changes)
    _check_angles(root, changes)
    for joint in root.findall("joint[@type='floating']"):
        joint.set("type", "fixed")  # MuJoCo allows it on the root alone, which gets one later

    # MuJoCo names a mesh after its file, and would confuse left/leg.stl with right/leg.stl.
    files = {}
    for i, mesh in enumerate(root.findall("link/collision/geometry/mesh")):
        written = mesh.get("filename", "")
        stem = PurePosixPath(written.replace("\\", "/")).stem
        mesh.set("filename", f"{stem}_{i}.stl")
        files[mesh.attrib["filename"]] = written
    try:
        spec = mujoco.MjSpec.from_string(ElementTree.tostring(root, encoding="unicode"))
    except ValueError as error:  # its line numbers are not the file's
        raise ValueError(re.sub(r", line \d+", "", str(error))) from error
    for asset in spec.meshes:
        asset.file = files[asset.file]
    spec.strippath = False
    _weigh_links(spec, changes)
    return spec


def speed_limits(root: ElementTree.Element) -> dict[str, float]:
    """By joint. Exporters write 0 or a huge number where there is no limit."""
    speeds = {
        joint.get("name", ""): abs(float(limit.attrib["velocity"].strip() or 0))
        for joint in root.iterfind("joint")
        for limit in joint.iterfind("limit[@velocity]")
        if joint.get("type") in ("revolute", "continuous", "prismatic")
    }
    return {name: speed for name, speed in speeds.items() if 0 < speed < INFINITE}


def _check_tree(root: ElementTree.Element) -> None:
    links = [link.get("name", "") for link in root.findall("link")]
    for name, count in Counter(links).items():
        if count > 1:
            raise GpusimError(f"two links are named {name!r}. Rename one.")
    for joint in root.findall("joint"):
        for end in (*joint.findall("parent"), *joint.findall("child")):
            if end.get("link") not in links:
                error = unknown(f"{end.tag} link", end.get("link"), links)
                raise GpusimError(f"joint {joint.get('name')} has an {error}")
    children = Counter(child.get("link", "") for child in root.findall("joint/child"))
    for name, count in children.items():
        if count > 1:
            raise GpusimError(f"{name} is the child of {count} joints. URDF can't hold a loop.")


def _check_numbers(root: ElementTree.Element) -> None:
    for part in (*root.findall("link"), *root.findall("joint")):
        for element in (element for element in part.iter() if element.tag in _NUMERIC):
            for key, value in element.attrib.items():
                try:
                    valid = not any(math.isnan(float(word)) for word in value.split())
                except ValueError:
                    valid = False
                if not valid:
                    raise GpusimError(
                        f'<{element.tag}> of {part.tag} {part.get("name")} has {key}="{value}".'
                        " Write numbers with a decimal point, and spaces between them."
                    )


def _read_limits(root: ElementTree.Element, changes: list[str]) -> None:
    """In URDF a missing bound is 0. MuJoCo would drop the other one too."""
    found: dict[str, list[str]] = defaultdict(list)
    for joint in root.findall("joint"):
        name, limit = joint.get("name", ""), joint.find("limit")
        values = {} if limit is None else limit.attrib
        if joint.get("type") != "fixed" and float(values.get("effort") or 0) < 0:
            found["took the negative effort limit of {} as positive"].append(name)
        if joint.get("type") not in ("revolute", "prismatic"):
            continue
        given = [key for key in ("lower", "upper") if values.get(key, "").strip()]
        low, high = (float(values[key]) if key in given else 0.0 for key in ("lower", "upper"))
        if len(given) == 1 and low < high:
            found["took the missing limit of {} as 0, as URDF does"].append(name)
        elif len(given) == 1:
            low, high = (low, math.inf) if given == ["lower"] else (-math.inf, high)
            found[f"limited {{}} on one side, as the file gives only `{given[0]}`"].append(name)
        elif low > high:  # MuJoCo's parser would drop them
            low, high = high, low
            found["swapped the limits of {}, as the lower was above the upper"].append(name)
        elif low == high:
            found["left {} unlimited, as the file's limits give no range"].append(name)
        for key in ("lower", "upper"):
            values.pop(key, None)
        if low != high:
            values.update(lower=repr(low), upper=repr(high))
    changes += [change.format(listing(names, most=3)) for change, names in found.items()]


def _check_angles(root: ElementTree.Element, changes: list[str]) -> None:
    def in_degrees(origin: ElementTree.Element) -> bool:
        return any(abs(float(angle)) >= 15 for angle in origin.get("rpy", "").split())

    if names := [
        part.get("name", "") for part in root if any(map(in_degrees, part.iter("origin")))
    ]:
        changes.append(
            f"kept the rpy of {listing(names, most=3)} in radians, as URDF does, though it looks"
            " like degrees: correct the file"
        )


def _weigh_links(spec: mujoco.MjSpec, changes: list[str]) -> None:
    """A link with no <inertial> is massless in URDF, but MuJoCo would fill it with water."""
    guessed = []
    for body in spec.bodies[1:]:
        if body.explicitinertial or not body.geoms:
            continue
        if any(other.mass > 0 for other in rigid_group(body)):
            for geom in body.geoms:
                geom.density = 0
        else:
            guessed.append(body.name)
    if guessed:
        changes.append(
            f"took the mass of {listing(guessed)} from their shapes at 1000 kg/m^3,"
            " as they have no <inertial>"
        )
