"""The second kernel of a frame. With one pixel to a lane, it shades the nearest geom."""

from dataclasses import dataclass
from functools import reduce

from mujoco import mjtGeom

from gpusim import codegen
from gpusim.codegen import (
    Cell,
    Flat,
    Index,
    Mask,
    Scalar,
    Table,
    absolute,
    floor,
    maximum,
    when,
    where,
)
from gpusim.physics.algebra import Vec3
from gpusim.physics.rays import meshes, shapes
from gpusim.physics.rays.colours import rgba
from gpusim.physics.rays.props import props
from gpusim.physics.rays.relief import Relief
from gpusim.physics.rays.shapes import SOLIDS, Hit, Ray
from gpusim.render import shading
from gpusim.render.camera import LUMA
from gpusim.render.pixels import pixel, render_pixels, store_pixel
from gpusim.render.placement import Placed, Placements, Window
from gpusim.render.shading import Surface
from gpusim.render.view import View

_PLANE, _HEIGHT_FIELD = int(mjtGeom.mjGEOM_PLANE), int(mjtGeom.mjGEOM_HFIELD)
_LIFT = 2e-4  # of its depth: how far off its surface a shadow ray starts


def generate(view: View, layout: Placements, lanes: int) -> codegen.Source:
    config = view.config
    with codegen.trace() as program:
        column, row = pixel()
        x = (column - (config.width - 1) / 2) * view.pixel_size
        y = ((config.height - 1) / 2 - row) * view.pixel_size
        direction = Vec3(x, y, -1.0)  # so that a distance along it is a depth
        scene, overview = TracedScene(view, layout), layout.overview()
        nothing = Surface(config.far, normal=-direction)
        seen = scene.cast(NearestHit(Ray(Vec3(), direction), config.near, Cell(nothing), (x, y)))
        normal = seen.normal.unit()
        sun = maximum(normal.dot(overview.light), 0.0)
        if config.shadows and {"rgb", "grey"} & set(config.outputs):
            point = (direction + normal * _LIFT) * seen.depth
            u, v = (point.dot(axis) for axis in overview.across)
            blocker = Cell(Surface(where((seen.geom >= 0.0) & (sun > 0.0), config.far, -1.0)))
            for _ in when(blocker.value.depth > 0.0):
                scene.cast(
                    NearestHit(Ray(point, overview.light), 0.0, blocker, (u, v), shadow=True)
                )
            sun = where(blocker.value.geom < 0.0, sun, 0.0)
        _store(view, seen, shading.shade(view, layout.appearance(), seen, direction, sun))
    return render_pixels(program, lanes, config.height, config.width)


@dataclass(frozen=True)
class NearestHit:
    """A ray in the camera's frame, and the nearest surface so far."""

    ray: Ray
    near: float
    found: Cell[Surface]
    # In the image, or for a shadow in the plane that faces the sun. A lidar's rays are in neither.
    at: tuple[Scalar, Scalar] | None = None
    shadow: bool = False

    def crosses(self, windows: tuple[Window, ...]) -> Mask:
        return windows[self.shadow].contains(*self.at) if self.at else True

    def keep_nearest(self, placed: Placed, hit: Hit, geom: Scalar, colour: Vec3) -> None:
        new = Surface(hit.distance, geom, colour, placed.axes.transpose() @ hit.normal)
        old = self.found.value
        self.found.value = where((hit.distance >= self.near) & (hit.distance < old.depth), new, old)


class TracedScene:
    """The view's geoms, in a trace. Its large arrays serve every ray that is cast."""

    def __init__(self, view: View, layout: Placements) -> None:
        self._view, self._layout, model = view, layout, view.model
        assets = meshes.assets(model, view.geoms)
        self._meshes = meshes.Meshes(model, assets) if assets else None
        self._props = {kind: props(model, geoms) for kind, geoms in layout.scenery.items()}
        self._reliefs = {geom: Relief(model, geom) for geom in self._geoms(_HEIGHT_FIELD)}

    def cast(self, search: NearestHit) -> Surface:
        for _ in when(search.crosses(self._layout.overview().windows)):
            self._cast_solids(search)
            self._cast_meshes(search)
        self._cast_scenery(search)
        self._cast_grounds(search)
        return search.found.value

    def _geoms(self, *kinds: int) -> list[int]:
        return [geom for geom in self._layout.geoms if self._view.model.geom_type[geom] in kinds]

    def _entry(self, geom: int) -> tuple[Index, Scalar, Vec3, Vec3]:
        """Its row in the layout, its id, its size and its colour."""
        model, layout = self._view.model, self._layout
        size = layout.size(geom) if geom in layout.sizes else Vec3(*model.geom_size[geom].tolist())
        return layout.geoms[geom], float(geom), size, Vec3(*rgba(model, geom)[:3])

    def _paint(self, geom: Scalar, colour: Vec3) -> Vec3:
        return shading.paint(self._view.config, self._layout.appearance(), geom, colour)

    def _cast_solids(self, search: NearestHit) -> None:
        layout = self._layout
        for kind, solid in SOLIDS.items():
            for row, geom, size, colour in Table(list(map(self._entry, self._geoms(kind)))):
                for _ in when(search.crosses(layout.placed(row).windows)):
                    placed = layout.placed(row)  # again, so that a tile that skips it loads no more
                    hit = solid.cast(placed.ray(search.ray), size)
                    search.keep_nearest(placed, hit, geom, self._paint(geom, colour))

    def _cast_meshes(self, search: NearestHit) -> None:
        if not self._meshes:
            return
        layout, model, by_asset = self._layout, self._view.model, self._meshes.by_asset
        entries = [
            (self._entry(g), by_asset[model.geom_dataid[g]]) for g in self._geoms(*meshes.MESHES)
        ]
        for (row, geom, size, colour), mesh in Table(entries):
            for _ in when(search.crosses(layout.placed(row).windows)):
                placed = layout.placed(row)
                # A camera that may be inside a mesh sees out of it, as it does out of a primitive.
                beyond = reduce(maximum, Vec3(*map(absolute, placed.eye)) - size)
                housed = False if search.shadow else beyond < 0.0
                ray, far = placed.ray(search.ray), search.found.value.depth
                hit = self._meshes.cast(mesh, ray, search.near, far, one_sided=housed)
                facing = where(hit.normal.dot(ray.direction) > 0.0, -hit.normal, hit.normal)
                hit = Hit(hit.distance, facing)
                search.keep_nearest(placed, hit, geom, self._paint(geom, colour))

    def _cast_scenery(self, search: NearestHit) -> None:
        for kind, tree in self._props.items():
            world = self._layout.placed(self._layout.rows["world"].start)
            ray, [root] = world.ray(search.ray), tree.roots
            for prop in tree.candidates(root, ray, search.near, lambda: search.found.value.depth):
                hit = SOLIDS[kind].cast(prop.ray(ray), prop.size)
                hit = Hit(hit.distance, prop.axes @ hit.normal)
                search.keep_nearest(world, hit, prop.geom, self._paint(prop.geom, prop.colour))

    def _cast_grounds(self, search: NearestHit) -> None:
        """A plane casts no shadow."""
        for ground in self._geoms(_HEIGHT_FIELD, *([] if search.shadow else [_PLANE])):
            row, geom, size, colour = self._entry(ground)
            placed = self._layout.placed(row)
            ray = placed.ray(search.ray)
            if relief := self._reliefs.get(ground):
                hit = relief.cast(ray, search.near, search.found.value.depth)
            else:
                hit = shapes.plane(ray, size)
            pattern = shading.chequer(self._view, ray, hit.distance)
            search.keep_nearest(placed, hit, geom, self._paint(geom, colour) * pattern)


def _store(view: View, seen: Surface, colour: Vec3) -> None:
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
