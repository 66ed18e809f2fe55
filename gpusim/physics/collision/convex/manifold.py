"""From the deepest point of two convex shapes to the several contacts that a stable rest needs.

As in MuJoCo: where a face at that point lies within 5 degrees of a face or an edge of the other
shape, that is clipped to it. Up to four corners of what remains, among those that touch, are the
contacts.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import product

from gpusim.codegen import Cell, Mask, Scalar, negate, when, where
from gpusim.physics.algebra import Vec3
from gpusim.physics.collision.convex.clipping import Polygon
from gpusim.physics.collision.convex.hulls import Span, is_square
from gpusim.physics.collision.convex.solids import Face, Feature, Solid
from gpusim.physics.collision.touch import FAR, Touch

MOST_CONTACTS = 4
_ALIGNED = 0.996  # MuJoCo's bound on the cosine


def manifold(
    a: Solid, b: Solid, features: Sequence[Feature], deepest: Touch, margin: Scalar, wanted: Mask
) -> list[Touch]:
    (part_a, part_b), normal = features, deepest.normal
    faces_a, faces_b = a.faces(part_a, normal, wanted), b.faces(part_b, -normal, wanted)
    pair = reduce(lambda p, q: where(_cosine(*q) < _cosine(*p), q, p), product(faces_a, faces_b))
    two_faces = wanted & (_cosine(*pair) < -_ALIGNED)

    def edge_on(face: Face, out: Vec3, other: Solid, part: Feature) -> tuple[Mask, list[Vec3]]:
        may = wanted & negate(two_faces) & (face.normal.dot(out) > _ALIGNED)
        start, end = other.edge(part, -face.normal, may)
        return may & is_square(end - start, face.normal), [start, end]

    on_a, edge_b = edge_on(faces_a[0], normal, b, part_b)
    on_b, edge_a = edge_on(faces_b[0], -normal, a, part_a)
    on_b &= negate(on_a & (part_b.size < part_a.size))
    edge, clipped = where(on_b, edge_a, edge_b), two_faces | on_a | on_b

    found = Cell([deepest, *[Touch()] * (MOST_CONTACTS - 1)])
    for _ in when(clipped):
        face = where(two_faces, pair[0], where(on_b, faces_b[0], faces_a[0]))

        def of_window(row: Scalar) -> Vec3:
            return where(on_b, b.corner(row), a.corner(row))

        def of_patch(row: Scalar) -> Vec3:
            return where(two_faces, b.corner(row), where(row < 0.5, *edge))

        patch = Polygon(of_patch, where(two_faces, pair[1].outline, Span(0.0, 2.0)), clipped)
        patch.clip(of_window, face.outline, face.normal, clipped)
        # A mesh's faces aren't quite flat, and MuJoCo measures from the first corner.
        base, radii = of_window(face.outline.first), a.radius + b.radius
        count = patch.keep(base, face.normal, margin + radii)
        out, touches = where(two_faces, -pair[1].normal, face.normal), []
        for k, point in enumerate(patch.widest_quad(count)):
            height = (point - base).dot(face.normal)
            dist = height * face.normal.dot(out) - radii
            midway = point - face.normal * height + out * (0.5 * dist)
            touches.append(
                Touch(where(count > float(k), dist, FAR), midway, where(on_b, -out, out))
            )
        found.value = where(count > 0.0, touches, found.value)
    return found.value


def _cosine(first: Face, second: Face) -> Scalar:
    return first.normal.dot(second.normal)
