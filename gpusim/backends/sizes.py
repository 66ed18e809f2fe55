"""Geoms whose size differs between envs, and the mass that follows."""

import math
from collections.abc import Mapping

import mujoco
import numpy as np
import torch
from torch import Tensor

from gpusim.errors import GpusimError
from gpusim.physics.collision.contact import CAPSULE, CYLINDER, ELLIPSOID, MESH, SPHERE
from gpusim.physics.coverage import label

_USED = {SPHERE: 1, CAPSULE: 2, CYLINDER: 2}  # of a size's three numbers


def check_sizes(model: mujoco.MjModel, sizes: Tensor, geoms: list[int], backend: str) -> None:
    """`sizes` is (envs, ngeom, 3), of which `geoms` may have changed."""
    for geom, own in zip(geoms, sizes[:, geoms].cpu().numpy().swapaxes(0, 1), strict=True):
        kind, name = model.geom_type[geom], label(model, "geom", geom)
        used = own[:, : _USED.get(kind, 3)]
        if not (np.isfinite(used) & (used > 0)).all():
            raise GpusimError(f"geom_size of {name} must be positive and finite.")
        if kind != MESH:
            continue
        scale = own / model.geom_size[geom]
        if backend != "fused" and not np.allclose(scale, 1.0):
            raise GpusimError(
                f"backend={backend} can't change the size of a mesh ({name}). Use backend=fused,"
                " or leave its size as it is."
            )
        if not np.allclose(scale, scale[:, :1], rtol=1e-4):
            raise GpusimError(f"{name} is a mesh, so scale all of its geom_size by one factor.")


def follow_sizes(
    model: mujoco.MjModel, params: Mapping[str, Tensor], sizes: Tensor
) -> dict[str, Tensor]:
    """The masses that go with new `sizes`. A body whose geoms keep theirs keeps its mass too."""
    resized = (sizes != params["geom_size"]).any(2)
    found = {name: params[name].clone() for name in ("body_mass", "body_inertia")}
    for body in set(model.geom_bodyid[resized.any(0).cpu().numpy()].tolist()) - {0}:
        envs = resized[:, torch.from_numpy(model.geom_bodyid == body)].any(1)
        for old, new in zip(found.values(), masses_after(model, body, sizes), strict=True):
            old[envs, body] = new.to(old)[envs]
    return found


def masses_after(model: mujoco.MjModel, body: int, sizes: Tensor) -> tuple[Tensor, Tensor]:
    """A body's mass and principal moments in each env, if it keeps its mean density.

    It keeps its centre of mass and its principal axes too, which is exact for a single geom.
    """
    geoms = np.flatnonzero(model.geom_bodyid == body)
    solid = geoms[(model.geom_contype[geoms] | model.geom_conaffinity[geoms]) > 0]
    sizes = torch.cat([torch.tensor(model.geom_size[None]), sizes.cpu().double()])
    principal, axes = np.zeros((2, 3, 3))
    mujoco.mju_quat2Mat(principal.ravel(), model.body_iquat[body])
    volume, second = torch.zeros(len(sizes), 1).double(), torch.zeros(len(sizes), 3).double()
    for geom in solid if len(solid) else geoms:
        own, spread = _moments(model.geom_type[geom], *sizes[:, geom].T)
        mujoco.mju_quat2Mat(axes.ravel(), model.geom_quat[geom])
        offset = torch.tensor((model.geom_pos[geom] - model.body_ipos[body]) @ principal)
        volume += own[:, None]
        second += own[:, None] * (spread @ torch.tensor(axes.T @ principal) ** 2 + offset**2)
    moments = second.sum(1, keepdim=True) - second
    mass = float(model.body_mass[body]) * volume[1:, 0] / volume[0]
    return mass, torch.tensor(model.body_inertia[body]) * moments[1:] / moments[0]


def _moments(kind: int, x: Tensor, y: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
    """The volume, and the mean square of each coordinate in it. A mesh counts as its box."""
    if kind in (SPHERE, ELLIPSOID):
        radii = torch.stack([x, x, x] if kind == SPHERE else [x, y, z], 1)
        return 4 / 3 * math.pi * radii.prod(1), radii**2 / 5
    if kind not in (CAPSULE, CYLINDER):
        return 8 * x * y * z, torch.stack([x, y, z], 1) ** 2 / 3
    tube, ends = 2 * math.pi * x**2 * y, 4 / 3 * math.pi * x**3 * (kind == CAPSULE)
    across = tube * x**2 / 4 + ends * x**2 / 5
    along = tube * y**2 / 3 + ends * (x**2 / 5 + 0.75 * x * y + y**2)
    return tube + ends, torch.stack([across, across, along], 1) / (tube + ends)[:, None]
