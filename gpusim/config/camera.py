"""The settings of a camera. Lengths are in metres."""

from itertools import accumulate, pairwise, starmap
from typing import Annotated, Literal

from pydantic import Field

from gpusim.config.numbers import Count, Fraction, Natural, Point, Positive
from gpusim.config.validation import Spec

Output = Literal["rgb", "grey", "depth", "segmentation"]


class CameraConfig(Spec):
    #: The camera's place, in the frame of `body`, whose z is up in the image. With null, the camera
    #: is the model's fixed `<camera>` of the same name.
    pos: Point | None = None
    look_at: Point = (0.0, 0.0, 0.0)  #: The point that it looks at, in the same frame.
    body: str | None = None  #: The body that it is mounted on. Null is the world.
    follow: bool = False  #: Move with the body, but keep the world's axes.
    width: Count = 64  #: The image's width in pixels.
    height: Count = 64  #: The image's height in pixels.
    #: The angle from the image's top to its bottom, in degrees. Null is 60, or the model's.
    fov: Annotated[Positive, Field(le=179)] | None = None
    near: Positive = 0.01  #: The least depth that is drawn.
    far: Positive = 20.0  #: The greatest depth that is drawn.
    outputs: list[Output] = Field(default=["rgb"])  #: What is drawn, in the order of the channels.
    #: The geom groups to draw. A geom with an alpha of 0 is invisible, and all others are opaque.
    groups: list[Annotated[Natural, Field(le=5)]] = Field(default=[0, 1, 2])
    visuals: bool = False  #: Draw a URDF's visual meshes, in place of its collision shapes.
    shadows: bool = False  #: Draw the shadows of the sun, or in `mjwarp` of the model's lights.
    #: How far the colours move towards random ones, per env and episode. For `fused` only.
    random_colours: Fraction = 0.0
    random_light: Fraction = 0.0  #: The same for the light's direction and strength.
    renderer: Literal["fused", "mjwarp"] = "fused"  #: gpusim's own ray caster, or MuJoCo Warp's.
    frames: Count = 1  #: In a task: how many images an observation stacks.
    #: In a task: the steps from one new image to the next. The steps between repeat it, and an
    #: episode's first and last states are always drawn.
    interval: Count = 1
    blank: bool = False  #: In a task: the observation is all zeros.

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
