"""Two boxes: the separating-axis test, then a clipped face or a pair of edges, as in MuJoCo."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import product

from gpusim.codegen import (
    Cell,
    Mask,
    Scalar,
    Table,
    absolute,
    break_unless,
    clamp,
    maximum,
    minimum,
    negate,
    when,
    where,
)
from gpusim.physics.algebra import TINY, Mat3, Vec3, sign
from gpusim.physics.collision.shapes import Shape
from gpusim.physics.collision.touch import FAR, Touch, deepest

MOST_CONTACTS = 8  # two rectangles overlap in an octagon at most
_PARALLEL = 1e-7  # the squared sine below which two edges span no plane
_ROUNDING = 1e-6
_SAME_POINT = 1e-10  # a squared distance, as a share of the face's squared size
_CORNERS = ((1.0, 1.0), (-1.0, 1.0), (-1.0, -1.0), (1.0, -1.0))


@dataclass(frozen=True)
class _Edges:
    gap: Scalar
    axis: Vec3
    directions: tuple[Vec3, Vec3]


def box_box(first: Shape, second: Shape, margin: Scalar, near: Mask) -> Iterator[Touch]:
    back = first.mat.transpose()
    a = Shape(Vec3(), Mat3(), first.size)
    b = Shape(back @ (second.pos - first.pos), back * second.mat, second.size)
    gaps = [_gap(a, b, axis) for axis in (*a.mat, *b.mat)]
    close = near & (reduce(maximum, gaps) < margin)
    for _ in when(close):
        faces = [(face, b, 1.0) for face in _turns(a)] + [(face, a, -1.0) for face in _turns(b)]
        gap, (face, other, way) = reduce(
            lambda p, q: where(q[0] > p[0], q, p), zip(gaps, faces, strict=True)
        )
        edges = _widest_edges(a, b)
        # A face holds a stack at several points, so edges win only if they are clearly better.
        aligned = absolute(edges.axis.dot(face.mat.z)) > 0.99
        on_edges = edges.gap > gap + where(aligned, 0.05, _ROUNDING) * absolute(gap) + TINY
        overlap = close & (edges.gap < margin)
        found = Cell([Touch()] * MOST_CONTACTS)
        for _ in when(overlap & on_edges):
            crossing = where(overlap & on_edges, _between_edges(a, b, edges), Touch())
            found.value = [crossing, *found.value[1:]]
        on_face = overlap & negate(on_edges)
        for _ in when(on_face):
            _clip(found, face, other, way, where(on_face, margin, -FAR))
        for touch in Table(found.value):
            if break_unless(touch.dist < FAR):  # they are sorted
                break
            yield Touch(touch.dist, first.pos + first.mat @ touch.pos, first.mat @ touch.normal)


def _gap(a: Shape, b: Shape, axis: Vec3) -> Scalar:
    """Between the boxes' shadows on `axis`."""
    reach = [box.size.dot(Vec3(*map(absolute, box.mat.transpose() @ axis))) for box in (a, b)]
    return absolute(axis.dot(b.pos - a.pos)) - reach[0] - reach[1]


def _turns(box: Shape) -> list[Shape]:
    """The same box, with each of its axes as z."""
    axes, size = [*box.mat] * 2, [*box.size] * 2
    return [Shape(box.pos, Mat3(*axes[k : k + 3]), Vec3(*size[k : k + 3])) for k in (1, 2, 3)]


def _widest_edges(a: Shape, b: Shape) -> _Edges:
    pairs = []
    for u, v in product(a.mat, b.mat):
        across = u.cross(v)
        gap = where(across.dot(across) > _PARALLEL, _gap(a, b, across.unit()), -FAR)
        pairs.append(_Edges(gap, across.unit(), (u, v)))
    return reduce(lambda p, q: where(q.gap > p.gap, q, p), pairs)


def _between_edges(a: Shape, b: Shape, edges: _Edges) -> Touch:
    normal, (u, v) = edges.axis * sign(edges.axis.dot(b.pos - a.pos)), edges.directions

    def edge(box: Shape, towards: Vec3, along: Vec3) -> tuple[Vec3, Scalar]:
        """Its middle, and half its length."""
        corner = box.mat @ box.size.times(Vec3(*map(sign, box.mat.transpose() @ towards)))
        return box.pos + corner - along * corner.dot(along), absolute(corner.dot(along))

    (p, half_u), (q, half_v) = edge(a, normal, u), edge(b, -normal, v)
    cosine, on_u, on_v = u.dot(v), u.dot(q - p), v.dot(q - p)
    s = clamp((on_u - cosine * on_v) / maximum(1.0 - cosine * cosine, TINY), -half_u, half_u)
    t = clamp(cosine * s - on_v, -half_v, half_v)
    p, q = p + u * clamp(on_u + cosine * t, -half_u, half_u), q + v * t
    return Touch((q - p).dot(normal), (p + q) * 0.5, normal)


def _clip(found: Cell[list[Touch]], box: Shape, other: Shape, way: Scalar, margin: Scalar) -> None:
    """Add the corners of the part of `other`'s nearest face that is over `box`'s z face."""
    out = box.mat.z * sign(box.mat.z.dot(other.pos - box.pos))
    frame, middle = Mat3(box.mat.x, box.mat.y, out), box.pos + out * box.size.z
    local = Shape(
        frame.transpose() @ (other.pos - middle), frame.transpose() * other.mat, other.size
    )
    facing = reduce(
        lambda p, q: where(absolute(q.mat.z.z) > absolute(p.mat.z.z), q, p), _turns(local)
    )
    centre = facing.pos - facing.mat.z * (facing.size.z * sign(facing.mat.z.z))
    points = _overlap(box.size, centre, facing.mat.x * facing.size.x, facing.mat.y * facing.size.y)
    same = _SAME_POINT * (box.size.x * box.size.x + box.size.y * box.size.y)
    for point in Table(points):
        new = point.z < margin
        for _ in when(new):
            pos = middle + frame @ Vec3(point.x, point.y, 0.5 * point.z)
            for held in found.value:
                new &= (held.dist >= FAR) | ((held.pos - pos).dot(held.pos - pos) > same)
            found.value = deepest(found.value, Touch(where(new, point.z, FAR), pos, out * way))


def _overlap(size: Vec3, centre: Vec3, u: Vec3, v: Vec3) -> list[Vec3]:
    """The corners of the parallelogram `centre ± u ± v`, once it is cut to ± `size` in x and y.

    There are twelve candidates, and z is FAR in those that are not corners.
    """
    corners, points = [centre + u * i + v * j for i, j in _CORNERS], list[tuple[Vec3, Mask]]()
    for start, end in zip(corners, [*corners[1:], corners[0]], strict=True):
        enter: Scalar = 0.0
        leave: Scalar = 1.0
        for x, step, half in list(zip(start, end - start, size, strict=True))[:2]:
            rate = 1.0 / where(absolute(step) > TINY, step, TINY)
            one, two = (-half - x) * rate, (half - x) * rate
            enter, leave = maximum(enter, minimum(one, two)), minimum(leave, maximum(one, two))
        points.append((start + (end - start) * enter, enter <= leave))
        points.append((start + (end - start) * leave, (enter <= leave) & (leave < 1.0)))
    inverse = 1.0 / u.cross(v).z
    for i, j in _CORNERS:
        offset = Vec3(size.x * i, size.y * j) - centre
        s, t = offset.cross(v).z * inverse, u.cross(offset).z * inverse
        points.append((centre + u * s + v * t, maximum(absolute(s), absolute(t)) < 1.0 + _ROUNDING))
    return [Vec3(p.x, p.y, where(valid, p.z, FAR)) for p, valid in points]
