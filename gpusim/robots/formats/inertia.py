"""Repairs to masses and inertias that no real body could have."""

from collections import defaultdict

import mujoco
import numpy as np

from gpusim.errors import GpusimError
from gpusim.robots.geometry import at_pose, solid_geoms
from gpusim.robots.names import listing

_TOKEN_MASS = 1e-3  # kg
_LEAST_RADIUS = 1e-3  # m, of gyration
_DENSEST = 8000.0  # kg/m^3: steel that fills a cube as wide as the robot


def repair_inertias(spec: mujoco.MjSpec, changes: list[str]) -> list[str]:
    """Returns the links that had a mass but no inertia at all."""
    bodies, points = spec.bodies[1:], []
    for body in [body for body in bodies if body.explicitinertial]:
        moments = body.inertia if np.isnan(body.fullinertia[0]) else body.fullinertia
        points += [body.name] if body.mass > 0 and not moments.any() else []
        if problem := _repair(body):
            changes.append(f"repaired the inertia of {body.name}, which {problem}")
    massless = [body for body in bodies if body.joints and not any(map(_heavy, rigid_group(body)))]
    for body in massless:
        body.explicitinertial, body.mass, body.ipos = True, _TOKEN_MASS, np.zeros(3)
        body.fullinertia[0] = np.nan
        body.inertia = np.full(3, _TOKEN_MASS * 0.01**2)
    if massless:
        changes.append(
            f"gave 1 g to each massless moving link: {listing(b.name for b in massless)}"
        )
    return points


def fill_inertias(
    spec: mujoco.MjSpec, model: mujoco.MjModel, points: list[str], changes: list[str]
) -> bool:
    """A trunk that is a point would spin at a touch. Make each a solid box around its shapes."""
    filled = []
    for name in points:
        body, geoms = spec.body(name), solid_geoms(model, [model.body(name).id])
        if len(geoms) and body.mass > 1e-3 * model.body_mass.sum():
            turns = np.zeros((len(geoms), 9))
            for turn, geom in zip(turns, geoms, strict=True):
                mujoco.mju_quat2Mat(turn, model.geom_quat[geom])
            half = np.einsum(
                "gij,gj->gi", np.abs(turns.reshape(-1, 3, 3)), model.geom_aabb[geoms, 3:]
            )
            centres = model.geom_pos[geoms]
            squares = np.ptp(np.r_[centres - half, centres + half], axis=0) ** 2
            body.inertia = body.mass * (squares.sum() - squares) / 12
            body.iquat, body.fullinertia[0] = [1, 0, 0, 0], np.nan
            body.ialt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
            filled.append(name)
    if filled:
        changes.append(
            f"took the inertia of {listing(filled, most=3)} from their shapes and masses"
        )
    return bool(filled)


def _heavy(body: mujoco.MjsBody) -> bool:
    if body.explicitinertial:
        return body.mass > 0
    return any(geom.density > 0 if np.isnan(geom.mass) else geom.mass > 0 for geom in body.geoms)


def _repair(body: mujoco.MjsBody) -> str | None:
    """Give `body` the nearest inertia that a solid can have, and say what was wrong."""
    if not 0 <= body.mass < np.inf:
        raise GpusimError(f"{body.name} has a mass of {body.mass:g}. Correct its <inertial>.")
    full = not np.isnan(body.fullinertia[0])
    if full:
        xx, yy, zz, xy, xz, yz = body.fullinertia
        moments, axes = np.linalg.eigh([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])
    else:
        moments, axes = body.inertia.copy(), np.eye(3)
    if body.mass == 0 and not moments.any():
        body.fullinertia[0] = np.nan
        return None
    # The mass's second moments along the principal axes. None can be negative.
    spread = moments.sum() / 2 - moments
    if moments.min() > 1e-14 and spread.min() >= 0:
        return None
    problem = "was not positive" if moments.min() <= 1e-14 else "broke the triangle inequality"
    spread = np.maximum(spread, max(body.mass * _LEAST_RADIUS**2, 1e-12))
    moments = spread.sum() - spread
    if full:
        matrix = axes @ np.diag(moments) @ axes.T
        body.fullinertia = matrix[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]
    else:
        body.inertia = moments
    return problem


def rigid_group(body: mujoco.MjsBody) -> list[mujoco.MjsBody]:
    """The bodies that move as one with `body`."""
    while not body.joints and body.parent.name != "world":
        body = body.parent
    group = [body]
    for member in group:
        group += [child for child in member.bodies if not child.joints]
    return group


def list_implausible(model: mujoco.MjModel, root: int, changes: list[str]) -> None:
    """Inertials that a solid could have, but not one of the link's size. They are left alone.

    The usual causes are a placeholder of 1 kg m^2, and grams or millimetres.
    """
    data, bodies = at_pose(model, {}), np.flatnonzero(model.body_rootid == root)
    geoms = np.isin(model.geom_bodyid, bodies)
    reach = np.linalg.norm(data.geom_xpos - data.xpos[bodies].mean(axis=0), axis=1)
    span = (reach + model.geom_rbound)[geoms].max(initial=np.ptp(data.xpos[bodies], axis=0).max())
    total, found = model.body_subtreemass[root], defaultdict(list)
    for body in bodies[model.body_mass[bodies] > 0]:
        name, mass, moment = model.body(body).name, model.body_mass[body], model.body_inertia[body]
        own = model.geom_bodyid == body
        ends = np.linalg.norm(model.body_pos[model.body_parentid == body], axis=1)
        size = max([*ends, *(np.linalg.norm(model.geom_pos, axis=1) + model.geom_rbound)[own], 0])
        radius = np.sqrt(moment.max() / mass)  # of gyration
        if radius > max(2 * size, span / 3) and moment.max() > 1e-3 * total * span**2:
            found["inertia of {}, which is too large for the link's size"].append(name)
        elif radius < 0.01 * min(size, span) and mass > 0.01 * total:
            found["inertia of {}, which is too small for the link's size"].append(name)
        if np.linalg.norm(model.body_ipos[body]) > 2 * span + size and mass > 1e-3 * total:
            found["centre of mass of {}, which is far outside the robot"].append(name)
    if total > _DENSEST * span**3 > 0:
        found[f"mass of {{}}, {total:g} kg, which may be in grams"].append("the robot")
    for what, names in found.items():
        changes.append(
            f"kept the implausible {what.format(listing(names, most=3))}: check the file"
        )
