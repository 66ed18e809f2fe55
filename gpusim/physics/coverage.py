"""What the fused engine can't simulate. It refuses such a model; it never ignores a feature."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import mujoco
import numpy as np

from gpusim.physics.actuation import on_tendon
from gpusim.physics.collision.contact import HFIELD, MESH, PLANE
from gpusim.physics.collision.detection import supported
from gpusim.physics.collision.pairs import candidate_pairs
from gpusim.physics.model import BOX_FIELD, HINGE, SLIDE, Model
from gpusim.physics.solver.equalities import ROWS, TENDON, active_equalities
from gpusim.physics.tendons import path

# Past these a kernel takes minutes to compile, or more stack than a thread has.
MAX_DOFS = 64
MAX_BODIES = 160
MAX_PAIRS = 100_000
MAX_DENSE_ROWS = 48
MAX_HULL_CORNERS = 1_000_000
MAX_FIELD_SAMPLES = 2**24  # float32, in which they are addressed, counts exactly up to here

_HARMLESS_FLAGS = ("mjENBL_ENERGY", "mjENBL_FWDINV", "mjENBL_INVDISCRETE")

# Fields that must be zero: (what the field does, the kind of object that it belongs to).
_MUST_BE_ZERO = {
    "jnt_stiffnesspoly": ("a polynomial spring", "joint"),
    "jnt_springyield": ("a plastic spring", "joint"),
    "dof_dampingpoly": ("polynomial damping", "dof"),
    "geom_surfacevel": ("surface velocity", "geom"),
    "geom_adhesion": ("adhesion", "geom"),
    "pair_adhesion": ("adhesion", "pair"),
    "actuator_delay": ("a delay", "actuator"),
    "actuator_damping": ("actuator damping", "actuator"),
    "actuator_dampingpoly": ("actuator damping", "actuator"),
    "actuator_armature": ("actuator armature", "actuator"),
    "tendon_stiffnesspoly": ("a polynomial spring", "tendon"),
    "tendon_springyield": ("a plastic spring", "tendon"),
    "tendon_dampingpoly": ("polynomial damping", "tendon"),
    "tendon_armature": ("tendon armature", "tendon"),
}
_ACTUATOR_TYPES = {
    "trntype": (mujoco.mjtTrn, ("JOINT", "JOINTINPARENT", "TENDON")),
    "dyntype": (mujoco.mjtDyn, ("NONE", "INTEGRATOR", "FILTER", "FILTEREXACT")),
    "gaintype": (mujoco.mjtGain, ("FIXED", "AFFINE")),
    "biastype": (mujoco.mjtBias, ("NONE", "AFFINE")),
}


def unsupported(mj: mujoco.MjModel, per_env: Mapping[str, list[int]] | None = None) -> list[str]:
    """Each feature of `mj` that the engine lacks, with the first element that uses it.

    `per_env` has the elements of each field that differ between envs.
    """
    per_env = per_env or {}
    m = Model(mj, {"eq_active": [1.0] * mj.neq} if "eq_active" in per_env else {})
    collisions = partial(_collisions, resized=set(per_env.get("geom_size", ())))
    found: dict[str, str] = {}
    for check in (_options, _fields, _actuators, _tendons, collisions):
        for feature, place in check(m):
            found.setdefault(feature, place)
    reasons = [f"{feature} ({place})" if place else feature for feature, place in found.items()]
    return reasons or list(_sizes(m))


def enum_name(enum: Any, value: int) -> str:
    """`mjGEOM_BOX` as "box"."""
    return enum(int(value)).name.split("_", 1)[1].lower()


def label(mj: mujoco.MjModel, kind: str, index: int) -> str:
    """An element as a message names it."""
    if kind == "dof":
        kind, index = "joint", mj.dof_jntid[index]
    name = getattr(mj, kind)(int(index)).name
    if not name and kind == "geom":
        return f"a geom of {label(mj, 'body', mj.geom_bodyid[index])}"
    return f"{kind} {name!r}" if name else f"{kind} {index}"


def _options(m: Model) -> Iterator[tuple[str, str]]:
    integrator = enum_name(mujoco.mjtIntegrator, m.opt.integrator)
    if integrator not in ("euler", "implicitfast", "rk4"):
        yield f"the {integrator} integrator", ""
    if m.opt.noslip_iterations:
        yield "the noslip solver", ""
    if m.opt.density or m.opt.viscosity:
        yield "fluid forces", "option density or viscosity"
    for name, bit in mujoco.mjtEnableBit.__members__.items():
        if (
            name.startswith("mjENBL")
            and name not in _HARMLESS_FLAGS
            and m.opt.enableflags & int(bit)
        ):
            yield f"the {enum_name(mujoco.mjtEnableBit, bit)} flag", ""
    for count, feature in ((m.nflex, "flexes"), (m.nplugin, "plugins"), (m.ncap, "capstans")):
        if count:
            yield feature, ""
    if not m.nv:
        yield "a model with no joints", ""


def _fields(m: Model) -> Iterator[tuple[str, str]]:
    for name, (feature, kind) in _MUST_BE_ZERO.items():
        for index in np.nonzero(getattr(m.mj, name))[0][:1]:
            yield feature, label(m.mj, kind, index)


def _actuators(m: Model) -> Iterator[tuple[str, str]]:
    for i in range(m.nactuator):
        place = label(m.mj, "actuator", i)
        for field, (enum, allowed) in _ACTUATOR_TYPES.items():
            name = enum_name(enum, getattr(m, f"actuator_{field}")[i])
            if name.upper() not in allowed:
                yield f"actuator {field} {name}", place
                break
        else:
            if not on_tendon(m, i) and m.jnt_type[m.actuator_trnid[i][0]] not in (HINGE, SLIDE):
                yield "an actuator on a ball or free joint", place
            if m.actuator_ctrlnum[i] != 1 or m.actuator_actnum[i] > 1:
                yield "an actuator with several inputs or activations", place


def _tendons(m: Model) -> Iterator[tuple[str, str]]:
    """A tendon that exerts no force is only drawn."""
    used = {m.actuator_trnid[i][0] for i in range(m.nactuator) if on_tendon(m, i)}
    for i in active_equalities(m):
        used |= {m.eq_obj1id[i], m.eq_obj2id[i]} if m.eq_type[i] == TENDON else set()
    for field in ("limited", "stiffness", "damping", "frictionloss"):
        used |= set(np.flatnonzero(getattr(m, f"tendon_{field}")))
    for tendon in sorted(used - {-1}):
        for wrap in path(m, tendon):
            kind = enum_name(mujoco.mjtWrap, m.wrap_type[wrap])
            if kind not in ("joint", "site", "pulley"):
                yield f"a tendon that wraps around a {kind}", label(m.mj, "tendon", tendon)


def _collisions(m: Model, resized: set[int]) -> Iterator[tuple[str, str]]:
    for pair in candidate_pairs(m):
        geoms = pair.geom1, pair.geom2
        types = [m.collision_type(geom) for geom in geoms]
        if not supported(*types):
            names = "-".join(
                enum_name(mujoco.mjtGeom, kind) for kind in m.mj.geom_type[list(geoms)]
            )
            yield f"{names} collision", " and ".join(label(m.mj, "geom", geom) for geom in geoms)
        elif types[0] in (PLANE, HFIELD) and m.link_of[m.geom_bodyid[pair.geom1]]:
            yield f"a moving {enum_name(mujoco.mjtGeom, types[0])}", label(m.mj, "geom", pair.geom1)
        elif types[0] == HFIELD and m.body_weldid[m.geom_bodyid[pair.geom1]]:
            yield "a height field on a mocap body", label(m.mj, "geom", pair.geom1)
        elif types[0] in (HFIELD, BOX_FIELD) and pair.geom2 in resized:
            yield "a size per env on rough ground", label(m.mj, "geom", pair.geom2)


def _sizes(m: Model) -> Iterator[str]:
    pairs = candidate_pairs(m)
    geoms = {geom for pair in pairs for geom in (pair.geom1, pair.geom2)}
    meshes = {m.geom_dataid[geom] for geom in geoms if m.geom_type[geom] == MESH}
    corners = sum(
        m.mj.mesh_polyvertnum[m.mesh_polyadr[mesh] :][: m.mesh_polynum[mesh]].sum()
        for mesh in meshes
    )
    dense = sum(ROWS[m.eq_type[i]] for i in active_equalities(m))
    dense += int(np.count_nonzero([m.tendon_limited, m.tendon_frictionloss]))
    for count, limit, what in (
        (m.nv, MAX_DOFS, "dofs"),
        (m.nbody, MAX_BODIES, "bodies"),
        (len(pairs), MAX_PAIRS, "pairs of geoms that can collide"),
        (dense, MAX_DENSE_ROWS, "rows of equalities, tendon limits and tendon friction"),
        (corners, MAX_HULL_CORNERS, "face corners in collision meshes; set their maxhullvert"),
        (max(m.mj.hfield_nrow * m.mj.hfield_ncol, default=0), MAX_FIELD_SAMPLES, "height samples"),
    ):
        if count > limit:
            yield f"more than {limit:,} {what} (it has {count:,})"
