"""The second kernel of a frame. With one pixel to a lane, it shades the nearest geom."""

from dataclasses import dataclass

from mujoco import mjtGeom

from gpusim import codegen
from gpusim.codegen import Cell, Flat, Scalar, Table, absolute, clamp, floor, maximum, when, where
from gpusim.codegen.pixels import pixel, render_pixels, store_pixel
from gpusim.physics.algebra import Vec3
from gpusim.render import shapes
from gpusim.render.camera import LUMA, SKY
from gpusim.render.placement import Placed, Placements
from gpusim.render.relief import Relief
from gpusim.render.shapes import SOLIDS, Hit
from gpusim.render.view import View, rgba

GROUNDS = (int(mjtGeom.mjGEOM_PLANE), int(mjtGeom.mjGEOM_HFIELD))
_SQUARE = 0.5  # m: the side of a chequer
_CONTRAST = 0.15
_AMBIENT, _SUN, _HEADLIGHT = 0.3, 0.45, 0.35


@dataclass(frozen=True)
class _Seen:
    depth: Scalar
    geom: Scalar
    colour: Vec3
    normal: Vec3  # in the camera's frame, of any length


def generate(view: View, layout: Placements, lanes: int) -> codegen.Source:
    config = view.config
    with codegen.trace() as program:
        column, row = pixel()
        x = (column - (config.width - 1) / 2) * view.pixel_size
        y = ((config.height - 1) / 2 - row) * view.pixel_size
        direction = Vec3(x, y, -1.0)  # so that a distance along it is a depth
        overview = layout.overview()
        seen = Cell(_Seen(config.far, -1.0, Vec3(), -direction))
        for _ in when(overview.window.contains(x, y)):
            _cast_solids(view, layout, direction, seen)
        _cast_grounds(view, layout, direction, seen)
        _store(view, seen.value, _shade(seen.value, direction, overview.light, config.far))
    return render_pixels(program, lanes, config.height, config.width)


def _keep_nearest(
    seen: Cell[_Seen], placed: Placed, hit: Hit, geom: Scalar, colour: Vec3, near: float
) -> None:
    found, before = (
        _Seen(hit.distance, geom, colour, placed.axes.transpose() @ hit.normal),
        seen.value,
    )
    seen.value = where((hit.distance >= near) & (hit.distance < before.depth), found, before)


def _cast_solids(view: View, layout: Placements, direction: Vec3, seen: Cell[_Seen]) -> None:
    model = view.model
    for kind, solid in SOLIDS.items():
        entries = [
            (row, float(geom), Vec3(*model.geom_size[geom].tolist()), Vec3(*rgba(model, geom)[:3]))
            for geom, row in layout.geoms.items()
            if model.geom_type[geom] == kind
        ]
        for row, geom, size, colour in Table(entries):
            for _ in when(layout.placed(row).window.contains(direction.x, direction.y)):
                placed = layout.placed(row)  # again, so that a tile that skips it loads no more
                hit = solid.cast(placed.ray(direction), size)
                _keep_nearest(seen, placed, hit, geom, colour, view.config.near)


def _cast_grounds(view: View, layout: Placements, direction: Vec3, seen: Cell[_Seen]) -> None:
    model = view.model
    for geom, row in layout.geoms.items():
        if model.geom_type[geom] not in GROUNDS:
            continue
        placed = layout.placed(row)
        ray = placed.ray(direction)
        if model.geom_type[geom] == mjtGeom.mjGEOM_PLANE:
            hit = shapes.plane(ray, Vec3(*model.geom_size[geom].tolist()))
        else:
            hit = Relief(model, geom).cast(ray, view.config.near, seen.value.depth)
        colour = Vec3(*rgba(model, geom)[:3]) * _chequer(ray, hit.distance, view.pixel_size)
        _keep_nearest(seen, placed, hit, float(geom), colour, view.config.near)


def _chequer(ray: shapes.Ray, distance: Scalar, pixel_size: float) -> Scalar:
    """Squares fade out as they shrink to the size of a pixel, where they would flicker."""
    point = ray.at(distance) * (1.0 / _SQUARE)
    half = 0.5 * (floor(point.x) + floor(point.y))
    footprint = distance * (pixel_size / _SQUARE) * absolute(shapes.reciprocal(ray.direction.z))
    return 1.0 + (4.0 * (half - floor(half)) - 1.0) * _CONTRAST * maximum(1.0 - footprint, 0.0)


def _shade(seen: _Seen, direction: Vec3, light: Vec3, far: float) -> Vec3:
    """A fixed sun and a lamp on the camera. A haze hides the cut at `far`."""
    normal = seen.normal.unit()
    sun, lamp = maximum(normal.dot(light), 0.0), absolute(normal.dot(direction.unit()))
    lit = seen.colour * (_AMBIENT + _SUN * sun + _HEADLIGHT * lamp)
    haze = maximum(seen.depth * (2.0 / far) - 1.0, 0.0)
    colour = lit + (Vec3(*SKY) - lit) * haze
    return where(seen.geom < 0.0, Vec3(*SKY), Vec3(*(clamp(c, 0.0, 1.0) for c in colour)))


def _store(view: View, seen: _Seen, colour: Vec3) -> None:
    label = seen.geom + 1.0
    levels: dict[str, list[Scalar]] = {
        "rgb": list(colour * 255.0),
        "grey": [colour.dot(Vec3(*LUMA) * 255.0)],
        "depth": [seen.depth * (255.0 / view.config.far)],
        "segmentation": [label - 256.0 * floor(label / 256.0)],
    }
    outputs = view.config.outputs
    store_pixel(Flat("image", "u8"), [level + 0.5 for name in outputs for level in levels[name]])
    if "depth" in outputs:
        store_pixel(Flat("depth"), [seen.depth])
    if "segmentation" in outputs:
        store_pixel(Flat("segmentation", "i32"), [seen.geom])
