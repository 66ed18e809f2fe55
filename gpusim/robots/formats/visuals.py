"""A URDF's visual meshes.

They are slow to convert and a spec is compiled many times, so until the end they are sites, which
follow their links through every change.
"""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from gpusim.errors import GpusimError
from gpusim.physics.collision.contact import MESH
from gpusim.robots.builder import RobotBuilder, VisualMesh
from gpusim.robots.formats.assets import find_mesh, places
from gpusim.robots.formats.meshes import compile_mending_meshes, set_file
from gpusim.robots.names import listing
from gpusim.robots.robot import COVERED_GROUP, VISUAL, VISUAL_GROUP

_GREY = "0.7 0.7 0.7 1"


def mark_visuals(builder: RobotBuilder, root: Element, folder: Path) -> None:
    spec, packages, missing = builder.spec, builder.settings.packages or {}, 0
    colours = {m.get("name"): m.find("color") for m in root.iterfind(".//material[color]")}
    for link in root.iterfind("link"):
        body = spec.body(link.attrib["name"])
        for visual in link.iterfind("visual"):
            for mesh in visual.iterfind("geometry/mesh"):
                looked = list(places(mesh.get("filename", ""), folder, spec.meshdir, packages))
                path = find_mesh(looked) if builder.settings.visuals else None
                missing += not (path and _mark(builder, body, visual, path, colours))
    if missing:
        why = "that are missing or malformed" if builder.settings.visuals else "on request"
        builder.changes.append(f"left out {missing} visual meshes {why}; only pictures need them")


def _mark(builder: RobotBuilder, body: Any, visual: Element, path: Path, colours: Any) -> bool:
    """False if its numbers can't be read. `colours` has the file's materials, by name."""
    colour = visual.find("material/color")
    if colour is None and (material := visual.find("material")) is not None:
        colour = colours.get(material.get("name"))
    try:
        pos, rpy = (_numbers(visual.find("origin"), key, "0 0 0") for key in ("xyz", "rpy"))
        scale = _numbers(visual.find("geometry/mesh"), "scale", "1 1 1")
        rgba = _numbers(colour, "rgba", _GREY)
    except ValueError:
        return False
    quat = np.zeros(4)
    mujoco.mju_euler2Quat(quat, rpy, "XYZ")
    site = body.add_site(name=f"{VISUAL}{len(builder.visuals)}", pos=pos, quat=quat)
    if (np.abs(scale) == 1).all():
        scale = scale * (builder.settings.mesh_scale or 1.0)
    for i, geom in enumerate(body.geoms):
        geom.name = geom.name or f"{body.name}/collision{i}"
    builder.visuals.append(VisualMesh(site.name, path, scale, rgba, [g.name for g in body.geoms]))
    return True


def _numbers(element: Element | None, key: str, default: str) -> np.ndarray:
    text = default if element is None else element.get(key, default)
    return np.broadcast_to(np.array(text.split(), float), len(default.split()))


def add_visuals(builder: RobotBuilder, model: mujoco.MjModel) -> mujoco.MjModel:
    """Turn the sites into geoms, and hide the collision shapes that those stand for."""
    spec, unreadable = builder.spec, []
    spec.compiler.discardvisual = False
    visuals = [visual for visual in builder.visuals if spec.site(visual.site)]
    meshes: dict[tuple[Path, bytes], str] = {}
    for visual in visuals:
        site, key = model.site(visual.site), (visual.path, visual.scale.tobytes())
        spec.delete(spec.site(visual.site))
        if key not in meshes:
            shell = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
            mesh = spec.add_mesh(name=visual.site, scale=visual.scale, inertia=shell)
            try:
                set_file(mesh, visual.path)
            except GpusimError as error:
                spec.delete(mesh)
                missing_extra = isinstance(error.__cause__, ImportError)
                unreadable.append(str(error) if missing_extra else visual.path.name)
                continue
            meshes[key], builder.mesh_files[mesh.name] = mesh.name, visual.path.name
        geom = spec.body(model.body(site.bodyid[0]).name).add_geom(
            name=visual.site, type=MESH, meshname=meshes[key], pos=site.pos, quat=site.quat
        )
        geom.contype = geom.conaffinity = geom.density = 0
        geom.group, geom.rgba = VISUAL_GROUP, visual.rgba
    dressed = compile_mending_meshes(spec, builder.mesh_files, builder.changes)
    for visual in [visual for visual in visuals if spec.geom(visual.site)]:
        if dressed.geom(visual.site).rbound[0] > 10 * model.stat.extent:
            unreadable.append(f"{visual.path.name} (it is probably in millimetres)")
            spec.delete(spec.geom(visual.site))
            continue
        for covered in filter(None, map(spec.geom, visual.covers)):
            covered.group = COVERED_GROUP
    if unreadable:
        builder.changes.append(f"left out visual meshes that can't be used: {listing(unreadable)}")
    return spec.compile()
