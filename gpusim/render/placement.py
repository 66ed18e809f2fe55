"""The first kernel of a frame. With one env to a lane, it finds how the camera sees each geom."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from gpusim import codegen
from gpusim.backends.parameters import symbolic
from gpusim.codegen import Index, Mask, Scalar, absolute, maximum, minimum, where
from gpusim.codegen.tree import leaves, map_leaves, rebuild
from gpusim.physics.algebra import Mat3, Pose, Quat, Vec3, Z
from gpusim.physics.kinematics import kinematics
from gpusim.physics.model import Model
from gpusim.physics.rays.meshes import MESHES
from gpusim.physics.rays.props import scenery
from gpusim.physics.rays.shapes import MISS, SOLIDS, Ray
from gpusim.render.shading import Appearance, to_light
from gpusim.render.view import View
from gpusim.runtime import Field, Layout

T = TypeVar("T")
_OVER_THE_SHOULDER = Vec3(-0.3, -0.35, 0.87).unit()


@dataclass(frozen=True)
class Window:
    """A rectangle in a plane, such as the image at depth 1. The default is empty."""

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
    """The camera in a geom's frame, and the windows that the geom may cover.

    The first is in the image. With shadows, a second is in the plane that faces the sun.
    """

    windows: tuple[Window, ...]
    eye: Vec3 = Vec3()
    axes: Mat3 = Mat3()  # noqa: RUF009

    def ray(self, ray: Ray) -> Ray:
        """From the camera's frame to the geom's."""
        return Ray(self.eye + self.axes @ ray.origin, self.axes @ ray.direction)


@dataclass(frozen=True)
class Overview:
    windows: tuple[Window, ...]  # around all others
    light: Vec3 = Vec3()  # towards the sun, in the camera's frame
    across: tuple[Vec3, ...] = ()  # with shadows: the axes of the plane that faces the sun


class Placements(Layout):
    """The `Overview`, and each geom's `Placed`, whose first row is in `geoms`.

    The geoms of `scenery` have none of their own, and share that of the world's frame.
    """

    def __init__(self, view: View) -> None:
        config, self.scenery = view.config, scenery(view.model, view.geoms, view.varying)
        windows = (Window(),) * (1 + config.shadows)
        self._placed = Placed(windows)
        self._overview = Overview(windows, across=(Vec3(), Vec3()) * config.shadows)
        shared = {geom for geoms in self.scenery.values() for geom in geoms}
        frames = [geom for geom in view.geoms if geom not in shared]
        each = len(leaves(self._placed))
        resized = set(view.varying.get("geom_size", ())) & set(frames)
        resized = {geom for geom in resized if view.model.geom_type[geom] in SOLIDS}
        fields = {
            "overview": Field((len(leaves(self._overview)),)),
            "placed": Field((len(frames), each)),
            "world": Field((each * bool(shared),)),
            "pose": Field((7 * view.free,)),
            "appearance": Field((len(leaves(Appearance())) * config.randomized,)),
            "sizes": Field((len(resized), 3)),
        }
        super().__init__(fields)
        self.geoms = dict(zip(frames, self.rows["placed"][::each], strict=True))
        self.sizes = dict(zip(sorted(resized), self.rows["sizes"][::3], strict=True))

    def size(self, geom: int) -> Vec3:
        """Of a primitive in `sizes`. A mesh's scale is part of its `Placed`."""
        return self._read(Vec3(), self.sizes[geom])

    def overview(self) -> Overview:
        return self._read(self._overview, self.rows["overview"].start)

    def placed(self, row: Index) -> Placed:
        return self._read(self._placed, row)

    def appearance(self) -> Appearance:
        rows = self.rows["appearance"]
        return self._read(Appearance(), rows.start) if rows else Appearance()

    def _read(self, like: T, row: Index) -> T:
        """For a kernel whose lanes are pixels."""
        array = self.array("placed")
        return rebuild(like, [array.load_uniform(row, k) for k in range(len(leaves(like)))])


def generate(view: View, layout: Placements, lanes: int) -> codegen.Source:
    """The kernel takes `qpos`, the view's `geometry`, and whether each env will be drawn."""
    with codegen.trace() as program:
        qpos = codegen.read_input("qpos", "real", (view.model.nq,))
        geometry = {
            name: codegen.read_input(name, "real", (x[0].numel(),))
            for name, x in view.geometry().items()
        }
        for _ in codegen.when(*codegen.read_input("wanted", "mask")):
            symbols = {
                name: np.reshape(list(map(codegen.plain, geometry[name])), x.shape[1:]).tolist()
                for name, x in view.geometry().items()
            }
            m = Model(view.model, symbolic(view.model, symbols, view.varying))
            _place(m, view, layout, list(map(codegen.plain, qpos)))
    return codegen.render(program, lanes)


def _place(m: Model, view: View, layout: Placements, qpos: list[Scalar]) -> None:
    config, tree = view.config, kinematics(m, qpos)
    body = tree.body_pose(view.body)
    mount = Pose(body.pos) if config.follow else body
    if view.level:  # the twist about z that is left when the tilt is taken out
        mount = Pose(body.pos, Quat(body.quat.w, z=body.quat.z).unit())
    own = layout.load("pose") or [*view.pos, *view.quat]
    camera = mount * Pose(Vec3(*own[:3]), Quat(*own[3:]))
    axes, origin = camera.quat.matrix(), tree.origin[m.link_of[view.body]]
    drawn = layout.load("appearance")
    light = to_light(config, rebuild(Appearance(), drawn) if drawn else Appearance())
    if view.free:  # the sun stays over its left shoulder, wherever it looks
        light = Mat3(axes.x, Z.cross(axes.x), Z) @ _OVER_THE_SHOULDER
    level = Z.cross(light).unit()
    across = (level, light.cross(level)) * config.shadows
    around = empty = (Window(),) * (1 + config.shadows)
    for geom, first in layout.geoms.items():
        link = m.link_of[m.geom_bodyid[geom]]
        pose = tree.pose[link] * m.geom_pose(geom)
        offset = origin - tree.origin[link] + camera.pos - pose.pos
        to_geom = pose.quat.matrix().transpose()
        eye, turn, windows = to_geom @ offset, to_geom * axes, empty
        if bounds := _bounds(m, geom):
            centre = to_geom.transpose() @ bounds.centre - offset
            reach = Vec3(*map(bounds.reach, turn))
            windows = (_project(axes.transpose() @ centre, reach, config.near),)
            if across:
                spans = [(centre.dot(axis), bounds.reach(to_geom @ axis)) for axis in across]
                (u, wide), (v, high) = spans
                windows += (Window((u - wide, v - high), (u + wide, v + high)),)
            around = tuple(map(Window.__or__, around, windows))
        shrink = 1.0 / m.geom_scale(geom)
        placed = Placed(windows, eye * shrink, Mat3(*(axis * shrink for axis in turn)))
        for row, value in enumerate(leaves(placed), first):
            layout.array("placed").store(row, value)
    layout.store("sizes", [m.geom_size[geom] for geom in layout.sizes])
    if layout.scenery:
        layout.store("world", Placed(empty, origin + camera.pos, axes))
    light, *in_camera = (axes.transpose() @ axis for axis in (light, *across))
    layout.store("overview", Overview(around, light, tuple(in_camera)))


@dataclass(frozen=True)
class _PaddedBox:
    """A box in a geom's frame, and a margin around it."""

    half: Vec3
    margin: Scalar = 0.0
    centre: Vec3 = Vec3()

    def reach(self, axis: Vec3) -> Scalar:
        return Vec3(*map(absolute, axis)).dot(self.half) + self.margin


def _bounds(m: Model, geom: int) -> _PaddedBox | None:
    if m.geom_type[geom] in MESHES:
        centre, half = m.geom_box(geom)
        return _PaddedBox(half, centre=centre)
    solid = SOLIDS.get(m.geom_type[geom])
    return _PaddedBox(*solid.bounds(Vec3(*m.geom_size[geom]))) if solid else None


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
