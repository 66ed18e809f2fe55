"""The first kernel of a frame. With one env to a lane, it finds how the camera sees each geom."""

from dataclasses import dataclass
from functools import reduce
from typing import TypeVar

from gpusim import codegen
from gpusim.codegen import Index, Mask, Scalar, absolute, maximum, minimum, where
from gpusim.codegen.tree import leaves, map_leaves, rebuild
from gpusim.physics.algebra import Mat3, Pose, Quat, Vec3
from gpusim.physics.kinematics import kinematics
from gpusim.physics.model import Model
from gpusim.render.shapes import MISS, SOLIDS, Ray
from gpusim.render.view import View
from gpusim.runtime import Field, Layout

T = TypeVar("T")
_TO_LIGHT = Vec3(0.35, -0.35, 0.87).unit()


@dataclass(frozen=True)
class Window:
    """A rectangle on the image plane at depth 1. The default is empty."""

    low: tuple[Scalar, Scalar] = (MISS, MISS)
    high: tuple[Scalar, Scalar] = (-MISS, -MISS)

    def contains(self, x: Scalar, y: Scalar) -> Mask:
        return (self.low[0] <= x) & (x <= self.high[0]) & (self.low[1] <= y) & (y <= self.high[1])

    def __or__(self, other: "Window") -> "Window":
        return Window(
            map_leaves(minimum, self.low, other.low), map_leaves(maximum, self.high, other.high)
        )


@dataclass(frozen=True)
class Placed:
    """The camera in a geom's frame, and the part of the image that the geom may cover."""

    eye: Vec3 = Vec3()
    axes: Mat3 = Mat3()  # noqa: RUF009
    window: Window = Window()

    def ray(self, direction: Vec3) -> Ray:
        return Ray(self.eye, self.axes @ direction)


@dataclass(frozen=True)
class Overview:
    light: Vec3 = Vec3()  # in the camera's frame
    window: Window = Window()  # around all solids


class Placements(Layout):
    """The `Overview`, and each geom's `Placed`, whose first row is in `geoms`."""

    def __init__(self, view: View) -> None:
        each = len(leaves(Placed()))
        placed = Field((len(view.geoms), each))
        super().__init__({"overview": Field((len(leaves(Overview())),)), "placed": placed})
        self.geoms = dict(zip(view.geoms, self.rows["placed"][::each], strict=True))

    def overview(self) -> Overview:
        return self._read(Overview(), self.rows["overview"].start)

    def placed(self, row: Index) -> Placed:
        return self._read(Placed(), row)

    def _read(self, like: T, row: Index) -> T:
        """For a kernel whose lanes are pixels."""
        array = self.array("placed")
        return rebuild(like, [array.load_uniform(row, k) for k in range(len(leaves(like)))])


def generate(view: View, layout: Placements, lanes: int) -> codegen.Source:
    """The kernel takes `qpos`, and a boolean per env that says whether it will be drawn."""
    with codegen.trace() as program:
        qpos = codegen.read_input("qpos", "real", (view.model.nq,))
        for _ in codegen.when(*codegen.read_input("wanted", "mask")):
            _place(view, layout, list(map(codegen.plain, qpos)))
    return codegen.render(program, lanes)


def _place(view: View, layout: Placements, qpos: list[Scalar]) -> None:
    m = Model(view.model)
    tree = kinematics(m, qpos)
    body = tree.body_pose(view.body)
    mount = Pose(body.pos) if view.config.follow else body
    camera = mount * Pose(Vec3(*view.pos), Quat(*view.quat))
    axes, windows = camera.quat.matrix(), []
    for geom, first in layout.geoms.items():
        link = m.link_of[m.geom_bodyid[geom]]
        pose = tree.pose[link] * m.geom_pose(geom)
        offset = tree.origin[m.link_of[view.body]] - tree.origin[link] + camera.pos - pose.pos
        to_geom = pose.quat.matrix().transpose()
        eye, turn, window = to_geom @ offset, to_geom * axes, Window()
        if solid := SOLIDS.get(m.geom_type[geom]):
            core, margin = solid.bounds(Vec3(*m.geom_size[geom]))
            reach = Vec3(*(Vec3(*map(absolute, axis)).dot(core) + margin for axis in turn))
            window = _project(-(axes.transpose() @ offset), reach, view.config.near)
            windows.append(window)
        for row, value in enumerate(leaves(Placed(eye, turn, window)), first):
            layout.array("placed").store(row, value)
    around = reduce(Window.__or__, windows, Window())
    layout.store("overview", Overview(axes.transpose() @ _TO_LIGHT, around))


def _project(centre: Vec3, reach: Vec3, near: float) -> Window:
    """The window around a box that is aligned with the camera."""
    back = reach.z - centre.z
    scales = [1.0 / maximum(depth, near) for depth in (-centre.z - reach.z, back)]
    low, high = centre - reach, centre + reach
    window = Window(
        (minimum(*(low.x * s for s in scales)), minimum(*(low.y * s for s in scales))),
        (maximum(*(high.x * s for s in scales)), maximum(*(high.y * s for s in scales))),
    )
    return where(back > near, window, Window())
