"""URDF, where MuJoCo's parser would refuse it or read it otherwise than ROS does."""

import math
import re
from pathlib import PurePosixPath
from xml.etree import ElementTree

import mujoco

from gpusim.errors import GpusimError, unknown
from gpusim.robots.formats.inertia import rigid_group
from gpusim.robots.names import listing

_NUMERIC = {"origin", "axis", "mass", "inertia", "box", "sphere", "cylinder", "limit", "dynamics"}


def urdf_spec(root: ElementTree.Element, changes: list[str]) -> mujoco.MjSpec:
    if root.find("link") is None:
        raise GpusimError("<robot> has no <link>. Give the file that describes the whole robot.")
    for element in list(root):
        if element.tag not in ("link", "joint", "mujoco"):
            root.remove(element)
    _drop_visuals(root, changes)
    _check_tree(root)
    _check_numbers(root)
    for joint in root.findall("joint[@type='floating']"):
        joint.set("type", "fixed")  # MuJoCo allows it on the root alone, which gets one later
    if root.find("joint/limit[@velocity]") is not None:
        changes.append("ignored the joints' velocity limits, which MuJoCo doesn't simulate")

    # MuJoCo names a mesh after its file, and would confuse left/leg.stl with right/leg.stl.
    files = {}
    for i, mesh in enumerate(root.findall("link/collision/geometry/mesh")):
        file = mesh.get("filename", "")
        stem = PurePosixPath(file.replace("\\", "/")).stem
        mesh.set("filename", f"{stem}_{i}.stl")
        files[mesh.attrib["filename"]] = file
    try:
        spec = mujoco.MjSpec.from_string(ElementTree.tostring(root, encoding="unicode"))
    except ValueError as error:  # its line numbers are not the file's
        raise ValueError(re.sub(r", line \d+", "", str(error))) from error
    for asset in spec.meshes:
        asset.file = files[asset.file]
    spec.strippath = False
    _weigh_links(spec, changes)
    return spec


def _check_tree(root: ElementTree.Element) -> None:
    links = [link.get("name", "") for link in root.findall("link")]
    for name in links:
        if links.count(name) > 1:
            raise GpusimError(f"two links are named {name!r}. Rename one.")
    for joint in root.findall("joint"):
        for end in (*joint.findall("parent"), *joint.findall("child")):
            if end.get("link") not in links:
                error = unknown(f"{end.tag} link", end.get("link"), links)
                raise GpusimError(f"joint {joint.get('name')} has an {error}")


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


def _drop_visuals(root: ElementTree.Element, changes: list[str]) -> None:
    visuals = [(link, v) for link in root.findall("link") for v in link.findall("visual")]
    for link, visual in visuals:
        link.remove(visual)
    if visuals:
        changes.append(f"left out {len(visuals)} visual shapes; their mesh files aren't needed")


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
