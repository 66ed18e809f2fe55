"""The settings of a camera. Lengths are in metres."""

from itertools import accumulate, pairwise, starmap
from typing import Annotated, Literal

from pydantic import Field

from gpusim.config.numbers import Count, Fraction, Natural, Point, Positive
from gpusim.config.validation import Spec

Output = Literal["rgb", "grey", "depth", "segmentation"]


class CameraConfig(Spec):
    pos: Point | None = None  # None takes the model's own camera that has this camera's name
    look_at: Point = (0.0, 0.0, 0.0)
    body: str | None = None  # whose frame `pos` and `look_at` are in. None: the world's
    follow: bool = False  # move with the body, but keep the world's axes
    width: Count = 64
    height: Count = 64
    fov: Annotated[Positive, Field(le=179)] | None = None  # vertical, in degrees
    near: Positive = 0.01
    far: Positive = 20.0
    outputs: list[Output] = Field(default=["rgb"])
    groups: list[Annotated[Natural, Field(le=5)]] = Field(default=[0, 1, 2])
    visuals: bool = False  # a URDF's visual meshes, in place of the collision shapes under them
    shadows: bool = False
    random_colours: Fraction = 0.0  # how far each env's colours move towards random ones
    random_light: Fraction = 0.0  # the same for the sun's direction, and the lights' strengths
    renderer: Literal["fused", "mjwarp"] = "fused"
    frames: Count = 1  # in an observation
    interval: Count = 1  # steps from one new frame to the next
    blank: bool = False  # observations are all zeros

    @property
    def randomized(self) -> bool:
        return bool(self.random_colours or self.random_light)

    @property
    def planes(self) -> dict[Output, slice]:
        """Each output's channels in an image."""
        edges = accumulate((3 if output == "rgb" else 1 for output in self.outputs), initial=0)
        return dict(zip(self.outputs, starmap(slice, pairwise(edges)), strict=True))

    @property
    def channels(self) -> int:
        return self.planes[self.outputs[-1]].stop
