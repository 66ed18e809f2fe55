"""A terrain, and how it takes the place of a model's flat ground."""

from dataclasses import dataclass

import mujoco
import numpy as np

from gpusim.errors import GpusimError, unknown

_BASE_DEPTH = 1.0  # m of solid ground under the lowest point


@dataclass(frozen=True, eq=False)
class Terrain:
    """A height map that is centred on the world's origin. Lengths are in metres."""

    heights: np.ndarray  # (y, x), as MuJoCo stores it: [0, 0] is at -half_extent
    cell_size: float
    origins: np.ndarray  # (levels, columns, 3): the ground at each tile's centre
    kinds: list[str]  # of each column
    tile_size: float

    @property
    def half_extent(self) -> tuple[float, float]:
        """From the centre to the edge, along x and y."""
        rows, columns = self.heights.shape
        return (columns - 1) * self.cell_size / 2, (rows - 1) * self.cell_size / 2

    def replace_ground(self, spec: mujoco.MjSpec, geom_name: str) -> None:
        """Turn a plane into this terrain. It keeps its name, contact parameters and pairs."""
        geom = spec.geom(geom_name)
        if geom is None:
            raise unknown("ground geom", geom_name, (g.name for g in spec.geoms if g.name))
        if geom.type != mujoco.mjtGeom.mjGEOM_PLANE:
            raise GpusimError(f"geom {geom_name!r} must be a plane, for terrain to replace it.")
        if geom.parent.name != "world" or geom.frame is not None:
            raise GpusimError(
                f"geom {geom_name!r} must be a direct child of <worldbody>, for terrain to"
                " replace it."
            )
        low, high = float(self.heights.min()), float(self.heights.max())
        # MuJoCo scales the samples to [0, 1], and wants a positive height even for a flat map.
        field = spec.add_hfield(
            name=f"{geom_name}_terrain",
            nrow=self.heights.shape[0],
            ncol=self.heights.shape[1],
            size=[*self.half_extent, high - low or 1.0, _BASE_DEPTH],
            userdata=self.heights.ravel().tolist(),
        )
        geom.type, geom.hfieldname = mujoco.mjtGeom.mjGEOM_HFIELD, field.name
        geom.pos, geom.quat = [0.0, 0.0, low], [1.0, 0.0, 0.0, 0.0]
        geom.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
