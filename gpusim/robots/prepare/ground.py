"""The plane that a robot stands on, with the surface and the contact pairs of its file's floor."""

import mujoco
import numpy as np

from gpusim.physics.collision.contact import HFIELD, PLANE
from gpusim.robots.builder import RobotBuilder
from gpusim.robots.editing import SURFACE, set_pose
from gpusim.robots.geometry import at_pose
from gpusim.robots.names import listing
from gpusim.robots.robot import GROUND

_PAIR = ("condim", "friction", "solref", "solreffriction", "solimp", "margin", "gap", "adhesion")


def supply_floor(spec: mujoco.MjSpec, changes: list[str]) -> None:
    """A robot's file may pair its feet with a floor that only the scene around it defines."""
    named = {name for pair in spec.pairs for name in (pair.geomname1, pair.geomname2)}
    missing = [name for name in named if spec.geom(name) is None]
    if len(missing) == 1 and not any(geom.type == PLANE for geom in spec.geoms):
        floor = spec.worldbody.add_geom(name=missing[0], type=PLANE, size=[0, 0, 1])
        set_pose(floor)
        changes.append(f"added the floor that the file's contact pairs name, {missing[0]}")


def floors(model: mujoco.MjModel) -> list[int]:
    """The planes that face up."""
    level = at_pose(model, {}).geom_xmat[:, 8] > 0.5
    return np.flatnonzero(level & (model.geom_type == PLANE)).tolist()


def lay_ground(builder: RobotBuilder, model: mujoco.MjModel, root: int, walking: bool) -> None:
    """It takes the place of the file's floor plane. For walking it is at height 0."""
    spec, planes, height = builder.spec, floors(model), 0.0
    candidates = [geom for geom in spec.geoms if geom.id in planes]
    floor = max(candidates, key=lambda geom: bool(geom.contype | geom.conaffinity), default=None)
    if floor is None:
        source = _surface_for(builder, model, root)
        builder.changes.append("added the ground")
    else:
        placed, source = at_pose(model, {}).geom(floor.id), floor
        height = 0.0 if walking else placed.xpos[2]
        if placed.xpos[2] != height or placed.xmat[8] < 1 - 1e-12:
            builder.changes.append(f"made the ground level, at height {height:g}")
    ground = spec.worldbody.add_geom(type=PLANE, size=[0, 0, 1], group=0)
    set_pose(ground, np.array([0, 0, height]))
    for field in (*SURFACE, "contype", "conaffinity", "material", "rgba"):
        setattr(ground, field, getattr(source, field))
    if (namesake := spec.geom(GROUND)) is not None:
        _rename(spec, namesake, f"{GROUND}_of_file")
    if floor is not None:
        _rename(spec, floor, GROUND)
        spec.delete(floor)
    ground.name = GROUND
    _pair_with_ground(builder, model, root, floor is None)


def _rename(spec: mujoco.MjSpec, geom: mujoco.MjsGeom, name: str) -> None:
    for pair in spec.pairs:
        for end in ("geomname1", "geomname2"):
            if getattr(pair, end) == geom.name:
                setattr(pair, end, name)
    geom.name = name


def _surface_for(builder: RobotBuilder, model: mujoco.MjModel, root: int) -> mujoco.MjsGeom:
    """A height field's if the file has one for a floor, else MuJoCo's default."""
    surface = mujoco.MjSpec().worldbody.add_geom()  # none of the file's defaults
    fields = [geom for geom in builder.spec.geoms if geom.type == HFIELD]
    for name in SURFACE if fields else ():
        setattr(surface, name, getattr(fields[0], name))
    own = model.body_rootid[model.geom_bodyid] == root
    surface.contype = 1 | int(np.bitwise_or.reduce(model.geom_conaffinity[own]))
    surface.conaffinity = 1 | int(np.bitwise_or.reduce(model.geom_contype[own]))
    return surface


def _pair_with_ground(builder: RobotBuilder, model: mujoco.MjModel, root: int, added: bool) -> None:
    """Copy the robot's pairs with scenery, which was its floor if none are with a plane.

    An added ground also meets the geoms that collide through other pairs alone.
    """
    spec = builder.spec
    if any(GROUND in (pair.geomname1, pair.geomname2) for pair in spec.pairs):
        return
    own = model.body_rootid[model.geom_bodyid] == root
    fixed = model.body_weldid[model.geom_bodyid] == 0
    filtered_out = (model.geom_contype | model.geom_conaffinity) == 0
    templates: dict[int, mujoco.MjsPair | None] = {}
    for pair in spec.pairs:
        ends = model.pair_geom1[pair.id], model.pair_geom2[pair.id]
        for geom, other in (ends, ends[::-1]):
            if not own[geom] or fixed[geom] or templates.get(geom):
                continue
            if fixed[other] and not own[other] and (added or filtered_out[geom]):
                templates[geom] = pair
            elif added and filtered_out[geom]:
                templates[geom] = None
    for geom, template in templates.items():
        pair = spec.add_pair(geomname1=GROUND, geomname2=model.geom(geom).name)
        for name in _PAIR if template else ():
            setattr(pair, name, getattr(template, name))
    if templates:
        names = listing(model.geom(geom).name for geom in templates)
        builder.changes.append(f"paired the ground with the geoms that collide by <pair>: {names}")
