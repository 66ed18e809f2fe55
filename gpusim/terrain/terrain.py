"""A terrain, and how it takes the place of a model's flat ground."""

from dataclasses import dataclass, field

import mujoco
import numpy as np

from gpusim.errors import GpusimError, notice, unknown

_BASE_DEPTH = 1.0  # m of solid ground under the lowest point
_PAIRED = 1 << 30  # the contact bit of the geoms that have a <pair> with the ground
_SURFACE = (
    *("contype", "conaffinity", "condim", "priority", "friction", "solref", "solimp", "margin"),
    *("gap", "group", "material", "rgba"),
)


@dataclass(frozen=True, eq=False)
class Terrain:
    """A height map that is centred on the world's origin. Lengths are in metres."""

    heights: np.ndarray  # (y, x), as MuJoCo stores it: [0, 0] is at -half_extent
    cell_size: float
    origins: np.ndarray  # (levels, columns, 3): the ground at each tile's centre
    kinds: list[str]  # of each column
    tile_size: float
    # (n, 2, 3): the lowest and the highest corner of each box on it. Their sides lie between cells.
    boxes: np.ndarray = field(default_factory=lambda: np.zeros((0, 2, 3)))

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
        asset = spec.add_hfield(
            name=f"{geom_name}_terrain",
            nrow=self.heights.shape[0],
            ncol=self.heights.shape[1],
            size=[*self.half_extent, high - low or 1.0, _BASE_DEPTH],
            userdata=self.heights.ravel().tolist(),
        )
        geom.type, geom.hfieldname = mujoco.mjtGeom.mjGEOM_HFIELD, asset.name
        geom.pos, geom.quat = [0.0, 0.0, low], [1.0, 0.0, 0.0, 0.0]
        geom.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
        if len(self.boxes):
            self._add_boxes(spec, geom)

    def _add_boxes(self, spec: mujoco.MjSpec, ground: mujoco.MjsGeom) -> None:
        surface = {name: getattr(ground, name) for name in _SURFACE}
        if _replace_pairs(spec, ground):
            surface["contype"] |= _PAIRED
        for low, high in self.boxes:
            box = spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, **surface)
            box.pos, box.size, box.quat = (low + high) / 2, (high - low) / 2, [1.0, 0.0, 0.0, 0.0]
            box.alt.type, box.fromto[0] = mujoco.mjtOrientation.mjORIENTATION_QUAT, np.nan


def _replace_pairs(spec: mujoco.MjSpec, ground: mujoco.MjsGeom) -> bool:
    """A <pair> for each box would be tested at every step, so its geom takes its parameters."""
    names = []
    for pair in spec.pairs:
        if ground.name in (pair.geomname1, pair.geomname2):
            geom = spec.geom(pair.geomname1 if pair.geomname2 == ground.name else pair.geomname2)
            geom.conaffinity |= _PAIRED
            geom.priority, geom.friction = ground.priority + 1, pair.friction[[0, 2, 3]]
            for name in ("condim", "solref", "solimp", "margin"):
                setattr(geom, name, getattr(pair, name))
            names.append(geom.name)
    if names:
        notice(
            f"to meet the terrain's boxes, {', '.join(names)} took the parameters of their <pair>"
            " with the ground as their own, with the same friction in both directions."
        )
    return bool(names)
