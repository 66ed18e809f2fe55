"""The settings of a camera. Lengths are in metres."""

from dataclasses import dataclass, field
from itertools import accumulate, pairwise, starmap
from typing import Annotated, Literal

from gpusim.config import Count, Positive, Within

Output = Literal["rgb", "grey", "depth", "segmentation"]
Point = tuple[float, float, float]


@dataclass
class CameraConfig:
    pos: Point | None = None  # None takes the model's own camera that has this camera's name
    look_at: Point = (0.0, 0.0, 0.0)
    body: str | None = None  # whose frame `pos` and `look_at` are in. None: the world's
    follow: bool = False  # move with the body, but keep the world's axes
    width: Count = 64
    height: Count = 64
    fov: Annotated[float, Within(0, 179, open_low=True)] | None = None  # vertical, in degrees
    near: Positive = 0.01
    far: Positive = 20.0
    outputs: list[Output] = field(default_factory=lambda: ["rgb"])
    groups: list[Annotated[int, Within(0, 5)]] = field(default_factory=lambda: [0, 1, 2])
    renderer: Literal["fused", "mjwarp"] = "fused"
    frames: Count = 1  # in an observation
    interval: Count = 1  # steps from one new frame to the next
    blank: bool = False  # observations are all zeros

    @property
    def planes(self) -> dict[Output, slice]:
        """Each output's channels in an image."""
        edges = accumulate((3 if output == "rgb" else 1 for output in self.outputs), initial=0)
        return dict(zip(self.outputs, starmap(slice, pairwise(edges)), strict=True))

    @property
    def channels(self) -> int:
        return self.planes[self.outputs[-1]].stop
