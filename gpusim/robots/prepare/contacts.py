"""A robot keeps its file's contacts, but for those that the user turns off or that would jam it."""

from itertools import combinations

import mujoco
import numpy as np

from gpusim.errors import GpusimError
from gpusim.robots.builder import RobotBuilder
from gpusim.robots.geometry import at_qpos, robot_root
from gpusim.robots.names import listing
from gpusim.robots.robot import GROUND

_DEEP = 0.005  # m; an MJCF's pose may press its fingers together, but no pose overlaps more


def prepare_contacts(builder: RobotBuilder, qpos: np.ndarray, feet: list[str]) -> None:
    """Contacts with the ground and with objects are never changed."""
    spec, settings = builder.spec, builder.settings
    if settings.hull_vertices:
        for mesh in spec.meshes:
            mesh.maxhullvert = settings.hull_vertices
    model = spec.compile()
    if floating := [foot for foot in feet if not _meets_ground(model, model.body(foot).id)]:
        raise GpusimError(
            f"{listing(floating)} can't collide with the ground. Give the floor and the feet a"
            " contype and a conaffinity that share a bit, or a contact <pair>."
        )
    own = model.body_rootid[model.geom_bodyid] == robot_root(model)
    if not settings.self_collision:
        _turn_off_self_collision(spec, model, own)
        builder.changes.append("turned self-collision off")
    elif not settings.exact:
        _exclude_overlaps(builder, model, own, qpos)


def _meets_ground(model: mujoco.MjModel, body: int) -> bool:
    ground, ends = model.geom(GROUND), np.c_[model.pair_geom1, model.pair_geom2]
    meets = (model.geom_contype & ground.conaffinity | model.geom_conaffinity & ground.contype) != 0
    meets[ends[(ends == ground.id).any(axis=1)]] = True
    return bool(meets[model.geom_bodyid == body].any())


def _turn_off_self_collision(spec: mujoco.MjSpec, model: mujoco.MjModel, own: np.ndarray) -> None:
    """By excluding pairs of bodies, since other bits would also change what the robot can hold."""
    for pair in spec.pairs:
        if own[model.pair_geom1[pair.id]] and own[model.pair_geom2[pair.id]]:
            spec.delete(pair)
    excluded = {frozenset((pair.bodyname1, pair.bodyname2)) for pair in spec.excludes}
    solid = own & ((model.geom_contype | model.geom_conaffinity) != 0)
    names = [model.body(body).name for body in np.unique(model.geom_bodyid[solid])]
    for first, second in combinations(names, 2):
        if frozenset((first, second)) not in excluded:
            spec.add_exclude(bodyname1=first, bodyname2=second)


def _exclude_overlaps(
    builder: RobotBuilder, model: mujoco.MjModel, own: np.ndarray, qpos: np.ndarray
) -> None:
    """Links that overlap in the default pose were not meant to collide, which URDF can't say."""
    data, depth = at_qpos(model, qpos), 0.0 if builder.is_urdf else _DEEP
    mujoco.mj_collision(model, data)
    listed = {frozenset(geoms) for geoms in zip(model.pair_geom1, model.pair_geom2, strict=True)}
    overlaps = {
        tuple(sorted(model.geom_bodyid[contact.geom]))
        for contact in data.contact
        if contact.dist < -depth and own[contact.geom].all()
        if frozenset(contact.geom) not in listed
    }
    names = [(model.body(a).name, model.body(b).name) for a, b in sorted(overlaps)]
    for first, second in names:
        builder.spec.add_exclude(bodyname1=first, bodyname2=second)
    if names:
        pairs = ", ".join(" with ".join(pair) for pair in names)
        builder.changes.append(
            "dropped collision between bodies that overlap in the default pose, which"
            f" `exact: true` keeps: {pairs}"
        )
