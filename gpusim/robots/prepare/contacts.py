"""Simplifying a robot's collisions to those that the fused engine has."""

from collections import Counter
from collections.abc import Collection

import mujoco
import numpy as np

from gpusim.errors import GpusimError
from gpusim.physics.collision.colliders import COLLIDERS
from gpusim.physics.collision.contact import BOX, CAPSULE, SPHERE
from gpusim.physics.collision.pairs import Pair, candidate_pairs
from gpusim.physics.coverage import enum_name, unsupported
from gpusim.physics.model import Model
from gpusim.robots.builder import RobotBuilder
from gpusim.robots.geometry import robot_root
from gpusim.robots.names import listing
from gpusim.robots.robot import GROUND

_HULL_VERTICES = 64
_MOST_SELF_CONTACTS = 600  # which leaves room for those with the ground
_BOX_PAIR_COST = 0.02  # as a share of the time that one dof takes; measured on the A1 and the Go2


def simplify_contacts(builder: RobotBuilder, qpos: np.ndarray, feet: list[str]) -> None:
    """Contact with the ground and with objects is never dropped."""
    spec, changes = builder.spec, builder.changes
    exact, self_collision = builder.settings.exact, builder.settings.self_collision is not False
    model = spec.compile()
    own = _own_geoms(model)
    pairs = candidate_pairs(Model(model))
    ground = model.geom(GROUND).id
    grounded = {model.body(model.geom_bodyid[p.geom2]).name for p in pairs if p.geom1 == ground}
    if floating := [foot for foot in feet if foot not in grounded]:
        raise GpusimError(
            f"{listing(floating)} can't collide with the ground. Give the floor and the feet a"
            " contype and a conaffinity that share a bit, or a contact <pair>."
        )
    inner = [p for p in pairs if own[p.geom1] and own[p.geom2]]
    if inner and not self_collision:
        _drop(spec, model, inner, ())
        changes.append(f"turned self-collision off ({len(inner)} pairs of geoms)")
    if exact:
        return
    if self_collision:
        _simplify_self_collision(builder, model, inner)
        _exclude_overlaps(spec, qpos, changes)
    if spec.meshes and any("maxhullvert" in reason for reason in unsupported(spec.compile())):
        for mesh in spec.meshes:
            if not 0 < mesh.maxhullvert <= _HULL_VERTICES:
                mesh.maxhullvert = _HULL_VERTICES
        changes.append(
            f"cut the hulls of collision meshes to {_HULL_VERTICES} vertices, for the fused"
            " engine; `exact: true` keeps all"
        )


def _simplify_self_collision(
    builder: RobotBuilder, model: mujoco.MjModel, inner: list[Pair]
) -> None:
    """Boxes are kept too, unless they would take the robot past the engine's size limits."""

    def among(types: list[int]) -> list[Pair]:
        return [p for p in inner if np.isin(model.geom_type[[p.geom1, p.geom2]], types).all()]

    types = [SPHERE, CAPSULE, BOX]
    colliders = [COLLIDERS[tuple(model.geom_type[[p.geom1, p.geom2]])] for p in among(types)]
    if sum(c.most_contacts for c in colliders) > _MOST_SELF_CONTACTS:
        types.remove(BOX)
    kept = among(types)
    if lacking := [pair for pair in inner if pair not in set(kept)]:
        _drop(builder.spec, model, lacking, types)
        kinds = Counter(_kind(model, pair) for pair in lacking)
        builder.changes.append(
            f"dropped self-collision that the fused engine lacks, and kept {len(kept)} pairs of"
            f" {'spheres, capsules and boxes' if BOX in types else 'spheres and capsules'};"
            " `exact: true` keeps all."
            f" Dropped: {', '.join(f'{n} {kind}' for kind, n in kinds.most_common())}"
        )
    if boxed := len(kept) - len(among([SPHERE, CAPSULE])):
        builder.changes.append(
            f"kept self-collision of boxes: {boxed} pairs, which add roughly"
            f" {max(boxed * _BOX_PAIR_COST / model.nv, 0.01):.0%} to a physics step, and more while"
            " they touch; `self_collision: false` drops them"
        )


def _own_geoms(model: mujoco.MjModel) -> np.ndarray:
    return model.body_rootid[model.geom_bodyid] == robot_root(model)


def _kind(model: mujoco.MjModel, pair: Pair) -> str:
    return "-".join(enum_name(mujoco.mjtGeom, model.geom_type[g]) for g in (pair.geom1, pair.geom2))


def _drop(
    spec: mujoco.MjSpec, model: mujoco.MjModel, pairs: list[Pair], kept: Collection[int]
) -> None:
    """Give the lowest contact bit to all that is not the robot, and move the file's bits up."""
    listed = {pair.explicit for pair in pairs}
    for pair in [pair for pair in spec.pairs if pair.id in listed]:
        spec.delete(pair)
    ground, own = model.geom(GROUND), _own_geoms(model)
    for geom in spec.geoms:
        contype, conaffinity = geom.contype, geom.conaffinity
        if not own[geom.id]:
            solid = int(bool(contype | conaffinity))
            moves = model.body_weldid[model.geom_bodyid[geom.id]] > 0
            geom.contype, geom.conaffinity = solid, solid if moves else 0
            continue
        grounded = bool(contype & ground.conaffinity[0] | conaffinity & ground.contype[0])
        if model.geom_type[geom.id] not in kept:
            contype = conaffinity = 0
        geom.contype = contype << 1 & 0x7FFFFFFF
        geom.conaffinity = conaffinity << 1 & 0x7FFFFFFF | grounded


def _exclude_overlaps(spec: mujoco.MjSpec, qpos: np.ndarray, changes: list[str]) -> None:
    """Shapes that overlap in the default pose were not meant to collide, and would jam it."""
    model = spec.compile()
    data = mujoco.MjData(model)
    data.qpos[:] = qpos
    mujoco.mj_kinematics(model, data)
    mujoco.mj_collision(model, data)
    listed = {frozenset(geoms) for geoms in zip(model.pair_geom1, model.pair_geom2, strict=True)}
    own = _own_geoms(model)
    overlaps = {
        tuple(sorted(model.geom_bodyid[contact.geom]))
        for contact in data.contact
        if contact.dist < 0 and own[contact.geom].all() and frozenset(contact.geom) not in listed
    }
    names = [(model.body(a).name, model.body(b).name) for a, b in sorted(overlaps)]
    for first, second in names:
        spec.add_exclude(bodyname1=first, bodyname2=second)
    if names:
        pairs = listing(" with ".join(pair) for pair in names)
        changes.append(f"dropped collision between bodies that overlap when standing: {pairs}")
