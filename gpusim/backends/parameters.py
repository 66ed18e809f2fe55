"""Model fields that may differ between envs."""

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

import mujoco
import numpy as np
from torch import Tensor

from gpusim.errors import GpusimError, unknown
from gpusim.physics.coverage import label
from gpusim.physics.model import Model

_Type = mujoco.mjtGeom
INERTIAL = ("body_mass", "body_inertia", "body_ipos", "dof_armature")
DERIVED = ("body_invweight0", "dof_invweight0", "body_subtreemass")
GEOMETRY = ("geom_size", "geom_pos", "body_pos")
MOCAP = ("mocap_pos", "mocap_quat")
IN_DATA = ("xfrc_applied", "eq_active")  # MuJoCo keeps these in its data, and not in its model
PER_ENV_FIELDS = (
    *INERTIAL,
    "dof_damping",
    "dof_frictionloss",
    "geom_friction",
    "pair_friction",
    "actuator_gainprm",
    "actuator_biasprm",
    "actuator_forcerange",
    *IN_DATA,
    *GEOMETRY,
    "gravity",
    *(f"{kind}_{name}" for kind in ("geom", "pair", "jnt", "eq") for name in ("solref", "solimp")),
)


def changes_inertia(names: Iterable[str]) -> bool:
    return not set(names).isdisjoint(INERTIAL)


def changes_geometry(names: Iterable[str]) -> bool:
    return not set(names).isdisjoint(GEOMETRY)


def with_derived(model: mujoco.MjModel, names: Iterable[str], bounds: bool = False) -> list[str]:
    """`bounds` is for an engine that doesn't work them out from the sizes."""
    names = list(names)
    if changes_inertia(names) or "body_pos" in names:
        names += [*DERIVED, "tendon_invweight0"] if model.ntendon else DERIVED
    if "body_pos" in names:
        names += [name for name in ("eq_data", "tendon_length0") if getattr(model, name).size]
    return [*names, "geom_aabb", "geom_rbound"] if bounds and "geom_size" in names else names


def nominal(model: mujoco.MjModel, name: str) -> np.ndarray:
    """What a field of the model, or of its data, holds at first."""
    if name in MOCAP:
        return getattr(model, name.replace("mocap", "body"))[model.body_mocapid >= 0]
    if name in IN_DATA:
        return model.eq_active0 * 1.0 if name == "eq_active" else np.zeros((model.nbody, 6))
    return getattr(model.opt if name == "gravity" else model, name)


def varying_elements(model: mujoco.MjModel, entries: Iterable[str]) -> dict[str, list[int]]:
    """For each field of `per_env`, the elements that may differ between envs.

    An entry such as "geom_size:cube" is for one body, so that the others' values stay constants.
    """
    found: dict[str, set[int]] = {}
    bodies = [model.body(body).name for body in range(model.nbody)]
    for entry in entries:
        name, narrowed, body = str(entry).partition(":")
        if name not in PER_ENV_FIELDS:
            raise unknown("per_env field", name, PER_ENV_FIELDS)
        chosen = _unless_terrain(model, name)
        if narrowed:
            if not name.startswith(("geom_", "body_")):
                raise GpusimError(
                    f"per_env has {entry!r}, but only a geom_ or body_ field takes a body."
                )
            if body not in filter(None, bodies):
                raise unknown(f"body for per_env {name}:", body, filter(None, bodies))
            owners = model.geom_bodyid if name.startswith("geom_") else np.arange(model.nbody)
            chosen &= owners == bodies.index(body)
        found.setdefault(name, set()).update(np.flatnonzero(chosen).tolist())
    if "geom_size" in found:
        for name in ("body_mass", "body_inertia"):
            found.setdefault(name, set()).update(
                model.geom_bodyid[list(found["geom_size"])].tolist()
            )
    return {name: sorted(elements) for name, elements in found.items()}


def _unless_terrain(model: mujoco.MjModel, name: str) -> np.ndarray:
    """A mask of a field's elements. The geometry of a terrain is the same in all envs."""
    chosen = np.ones(len(nominal(model, name)), bool)
    if name not in GEOMETRY:
        return chosen
    terrain = np.isin(model.geom_type, [int(_Type.mjGEOM_HFIELD), int(_Type.mjGEOM_SDF)])
    terrain[list(chain(*Model(model).box_fields.values()))] = True
    if name == "body_pos":
        chosen[0] = False
        return chosen & ~np.isin(model.body_rootid, model.body_rootid[model.geom_bodyid[terrain]])
    return ~terrain & ((model.geom_type != _Type.mjGEOM_PLANE) | (name == "geom_pos"))


def require_varying(
    model: mujoco.MjModel, name: str, elements: list[int], new: Tensor, old: Tensor, mask: Tensor
) -> None:
    """Only a field's `elements` may change."""
    if len(elements) < old.shape[1]:
        changed = ~new.isclose(old)[mask].movedim(1, 0)
        for element in sorted(set(changed.nonzero()[:, 0].tolist()) - set(elements))[:1]:
            raise GpusimError(
                f"{name} of {label(model, name[:4], element)} is the same in all envs: per_env"
                " names other bodies, or it is the world's or a terrain's."
            )


def symbolic(
    model: mujoco.MjModel, symbols: Mapping[str, Any], varying: Mapping[str, list[int]]
) -> dict[str, Any]:
    """A `Model`'s `per_env`: the elements that aren't `varying` get their values back."""
    constants, fields = Model(model), dict(symbols)
    for name in symbols.keys() & varying.keys():
        if len(own := set(varying[name])) < len(symbols[name]):
            pairs = enumerate(zip(symbols[name], getattr(constants, name), strict=True))
            fields[name] = [symbol if k in own else value for k, (symbol, value) in pairs]
    return fields
