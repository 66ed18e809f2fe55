"""Repairs to masses and inertias that no real body could have."""

import mujoco
import numpy as np

from gpusim.errors import GpusimError
from gpusim.robots.names import listing

_TOKEN_MASS = 1e-3  # kg
_LEAST_RADIUS = 1e-3  # m, of gyration


def repair_inertias(spec: mujoco.MjSpec, changes: list[str]) -> None:
    bodies = spec.bodies[1:]
    for body in bodies:
        if body.explicitinertial and (problem := _repair(body)):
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
