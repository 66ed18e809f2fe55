"""The first kernel of a frame. With one env to a lane, it finds how the camera sees each geom."""

from dataclasses import dataclass
from functools import reduce
from typing import TypeVar

from gpusim import codegen
from gpusim.codegen import Index, Mask, Scalar, absolute, maximum, minimum, where
from gpusim.codegen.pixels import load_uniform
from gpusim.codegen.tree import leaves, map_leaves, rebuild
from gpusim.physics.algebra import Mat3, Pose, Quat, Vec3
from gpusim.physics.kinematics import kinematics
from gpusim.physics.model import Model
from gpusim.render.shapes import MISS, SOLIDS, Ray
from gpusim.render.view import View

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


class Layout:
    """The rows of the (rows, envs) buffer: qpos, whether to draw, `Overview`, and each `Placed`."""

    def __init__(self, view: View) -> None:
        self.wanted, self.overview = view.model.nq, view.model.nq + 1
        first, each = self.overview + len(leaves(Overview())), len(leaves(Placed()))
        self.geoms = {geom: first + each * k for k, geom in enumerate(view.geoms)}
        self.size = first + each * len(view.geoms)


def read(like: T, row: Index) -> T:
    """What `generate` stored from `row` on, for a kernel whose lanes are pixels."""
    return rebuild(like, [load_uniform(row, offset) for offset in range(len(leaves(like)))])


def generate(view: View, layout: Layout, lanes: int) -> codegen.Source:
    with codegen.trace() as program:
        m = Model(view.model)
        tree = kinematics(m, [codegen.load_row(row) for row in range(m.nq)])
        body = tree.body_pose(view.body)
        mount = Pose(body.pos) if view.config.follow else body
        camera = mount * Pose(Vec3(*view.pos), Quat(*view.quat))
        axes, windows = camera.quat.matrix(), []
        for geom, row in layout.geoms.items():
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
            _store(row, Placed(eye, turn, window))
        around = reduce(Window.__or__, windows, Window())
        _store(layout.overview, Overview(axes.transpose() @ _TO_LIGHT, around))
    return codegen.render(program, lanes)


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


def _store(first: int, values: object) -> None:
    for row, value in enumerate(leaves(values), first):
        codegen.store_row(row, value)
