"""The settings of a lidar, and the rays that they stand for."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from gpusim.config.numbers import Count, Natural, NonNegative, Point, Positive, Range
from gpusim.config.validation import Spec
from gpusim.errors import GpusimError

MOST_RAYS = 4096  # an observation's columns are written out in its kernel

# The number of rays across and up, and their azimuths and elevations in degrees.
_PATTERNS = {
    "ring": ((36, 1), (-180, 180), (0, 0)),
    "fan": ((16, 8), (-45, 45), (-30, 15)),
    "spinning": ((32, 16), (-180, 180), (-15, 15)),
    "dome": ((16, 8), (-180, 180), (-80, 0)),
    "grid": ((11, 11), (0, 0), (-90, -90)),
}


class LidarConfig(Spec):
    frame: str | None = None  #: The body or site that it is mounted on. Null is the robot's base.
    pos: Point = (0.0, 0.0, 0.0)  #: Its place in that frame (m).
    level: bool = False  #: Turn with its body about the vertical only, as for a map of heights.
    #: `ring` is a level circle, `fan` looks ahead, `spinning` is a band all around, `dome` looks
    #: around and down, and `grid` has parallel rays that point down.
    pattern: Literal["ring", "fan", "spinning", "dome", "grid"] = "ring"
    #: The number of rays across and up, or in a grid along x and y. Null is the pattern's.
    rays: tuple[Count, Count] | None = None
    azimuth: Range | None = None  #: In degrees from x towards y. Null is the pattern's.
    elevation: Range | None = None  #: In degrees above the plane of x and y. Null is the pattern's.
    spacing: Positive = 0.1  #: The distance between the rays of a grid (m).
    #: In place of a pattern: each ray's direction, or its origin and then its direction.
    directions: list[Point | tuple[float, float, float, float, float, float]] | None = None
    near: NonNegative = 0.0  #: Surfaces that are nearer than this are not seen (m).
    far: Positive = 10.0  #: What a ray reads if it hits nothing nearer (m).
    ignore: list[str] = Field(default_factory=list)  #: The bodies that rays pass through.
    #: The geom groups that it sees. It doesn't see geoms with an alpha of 0.
    groups: list[Annotated[Natural, Field(le=5)]] = Field(default=[0, 1, 2])

    @property
    def count(self) -> int:
        across, up = self.rays or _PATTERNS[self.pattern][0]
        return across * up if self.directions is None else len(self.directions)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not 0 < self.count <= MOST_RAYS:
            raise GpusimError(
                f"a lidar has 1 to {MOST_RAYS:,} rays, not {self.count:,}. Change its `rays` or"
                " `directions`, or for more use a depth camera."
            )
        if self.near >= self.far:
            raise GpusimError(f"a lidar's near must be less than its far, which is {self.far:g}.")
        if not all(any(ray[-3:]) for ray in self.directions or ()):
            raise GpusimError("a lidar's `directions` can't include [0, 0, 0].")
        return self

    def table(self) -> np.ndarray:
        """(count, 6): each ray's origin and unit direction. The first of `rays` runs fastest."""
        if self.directions:
            rays = np.array([(0, 0, 0, *ray)[-6:] for ray in self.directions], float)
            return np.c_[rays[:, :3], rays[:, 3:] / np.linalg.norm(rays[:, 3:], axis=1)[:, None]]
        counts, *spans = _PATTERNS[self.pattern]
        across, up = self.rays or counts
        azimuths = _spread(across, *(self.azimuth or spans[0]))
        yaw, pitch = np.radians(np.meshgrid(azimuths, _spread(up, *(self.elevation or spans[1]))))
        step = self.spacing * (self.pattern == "grid")
        x, y = np.meshgrid(*(step * (np.arange(n) - (n - 1) / 2) for n in (across, up)))
        along = np.cos(pitch) * np.cos(yaw), np.cos(pitch) * np.sin(yaw), np.sin(pitch)
        return np.stack([x, y, 0 * x, *along], -1).reshape(-1, 6)


def _spread(count: int, low: float, high: float) -> np.ndarray:
    """Both ends are included, unless they are the same direction. A single one is in the middle."""
    if count == 1:
        return np.array([(low + high) / 2])
    return np.linspace(low, high, count, endpoint=high - low < 360)
