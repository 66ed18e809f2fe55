"""A lidar: the fused ray caster's two kernels, for any rays, with one ray to a lane."""

import mujoco
import numpy as np
import torch
from torch import Tensor

from gpusim import codegen
from gpusim.backends.simulator import Simulator
from gpusim.codegen import Cell, SharedTable, minimum
from gpusim.config.camera import CameraConfig
from gpusim.config.lidar import LidarConfig
from gpusim.errors import unknown
from gpusim.physics.algebra import Vec3
from gpusim.physics.rays.shapes import Ray
from gpusim.render import placement
from gpusim.render.caster import NearestHit, TracedScene
from gpusim.render.fused import check_sizes
from gpusim.render.pixels import pixel, render_pixels, store_in_rows
from gpusim.render.shading import Surface
from gpusim.render.view import View, visible_geoms, without_urdf_visuals
from gpusim.robots.geometry import compose
from gpusim.robots.names import match
from gpusim.runtime import Buffer, Kernel, simd_lanes

_WIDTH = 4  # The rays are the pixels of an image this wide, so that a tile has neighbouring ones.


class Lidar:
    """`scan` writes `distances`, which is (envs, rays) and laid out as `env.memory` is."""

    def __init__(
        self, sim: Simulator, name: str, config: LidarConfig, distances: Tensor, threads: int
    ) -> None:
        self.config, self._sim = config, sim
        self.distances = distances  #: Metres along each ray, as (envs, rays). At most `far`.
        self._view = view = _view(sim.model, name, config).following(sim)
        check_sizes(view, view.name)
        layout, lanes = placement.Placements(view), simd_lanes(sim.device)
        stride = distances.stride(1)
        rows = {"distances": distances.as_strided((config.count, stride), (stride, 1))}
        place = (Buffer(layout, sim.num_envs, sim.device).arrays | rows, sim.num_envs, sim.device)
        self.kernels = (
            Kernel("placement", placement.generate(view, layout, lanes), *place, threads),
            Kernel("lidar", _generate(view, layout, config, lanes), *place, threads, view.name),
        )
        self._everyone = torch.ones(sim.num_envs, dtype=torch.bool, device=sim.device)

    def scan(self, mask: Tensor | None = None) -> None:
        """From the simulator's present state, in the envs of `mask` or in all."""
        mask, (place, cast) = self._everyone if mask is None else mask, self.kernels
        fields = [self._sim.qpos, *self._view.geometry().values()]
        place(*(field.flatten(1).float() for field in fields), mask)
        cast(mask)


def _view(model: mujoco.MjModel, name: str, config: LidarConfig) -> View:
    bodies = [model.body(body).name for body in range(model.nbody)]
    sites = [model.site(site).name for site in range(model.nsite)]
    pos, quat = np.array(config.pos), np.array([1.0, 0.0, 0.0, 0.0])
    if config.frame in bodies:
        body = bodies.index(config.frame)
    elif config.frame in sites:
        site = model.site(config.frame)
        body, (pos, quat) = int(site.bodyid[0]), compose((site.pos, site.quat), (pos, quat))
    else:
        raise unknown(f"frame for lidar {name}:", str(config.frame), filter(None, bodies + sites))
    ignored = match(f"body for lidar {name} to ignore:", config.ignore, bodies)
    geoms = without_urdf_visuals(model, visible_geoms(model, config.groups))
    geoms = [geom for geom in geoms if model.geom_bodyid[geom] not in ignored]
    mount = body, pos.tolist(), quat.tolist()
    return View(model, None, f"lidar {name}", CameraConfig(), *mount, 0, geoms, level=config.level)


def _generate(
    view: View, layout: placement.Placements, config: LidarConfig, lanes: int
) -> codegen.Source:
    with codegen.trace() as program:
        column, row = pixel()
        index = minimum(row * float(_WIDTH) + column, config.count - 1.0)
        ray = SharedTable(Ray(Vec3(), Vec3()), config.table()).gather(index)
        search = NearestHit(ray, config.near, Cell(Surface(config.far)))
        store_in_rows("distances", index, TracedScene(view, layout).cast(search).depth)
    height = max(-(-config.count // _WIDTH), lanes // _WIDTH)
    return render_pixels(program, lanes, height, _WIDTH)
