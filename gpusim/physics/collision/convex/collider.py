"""One collider for every pair of convex shapes that has none in closed form."""

from collections.abc import Iterator, Mapping, Sequence

from gpusim.codegen import Mask, Scalar, Table, when, where
from gpusim.physics.algebra import Mat3, Vec3
from gpusim.physics.collision.contact import ELLIPSOID, SPHERE
from gpusim.physics.collision.convex.hulls import Hulls
from gpusim.physics.collision.convex.manifold import MOST_CONTACTS, manifold
from gpusim.physics.collision.convex.penetration import penetration
from gpusim.physics.collision.convex.solids import Solids
from gpusim.physics.collision.touch import Touch
from gpusim.physics.model import Model

# Many robots have links whose faces are exactly flush. Rounding must not brake them.
_SHRINK = 2e-7  # m
_GRAZING = 2e-6  # m: so shallow a depth counts from there, or a very stiff contact couldn't rest
_SMOOTH = {SPHERE, ELLIPSOID}


def most_convex_contacts(types: tuple[int, int]) -> int:
    return 1 if _SMOOTH.intersection(types) else MOST_CONTACTS


class ConvexCollider:
    """`first` and `second` are the geoms on either side of its pairs, by their place."""

    def __init__(self, m: Model, first: Mapping[int, int], second: Mapping[int, int]) -> None:
        hulls = Hulls.of(m, [*first.values(), *second.values()])
        self._sides = Solids(m, first, hulls), Solids(m, second, hulls)
        smooth = any(_SMOOTH.issuperset(side.kinds) for side in self._sides)
        self._several = m.enabled("MULTICCD") and not smooth

    def find(
        self,
        places: Sequence[Scalar],
        poses: Sequence[tuple[Vec3, Mat3]],
        margin: Scalar,
        near: Mask,
    ) -> Iterator[Touch]:
        """It works in the frame of the first shape."""
        (pos, mat), (other_pos, other_mat) = poses
        back = mat.transpose()
        a = self._sides[0].gather(places[0], Vec3(), Mat3())
        b = self._sides[1].gather(places[1], back @ (other_pos - pos), back * other_mat)
        margin -= _SHRINK
        deepest, *features = penetration(a, b, margin, near)
        touching = near & (deepest.dist < margin)
        for _ in when(touching):
            touches = [deepest]
            if self._several:
                touches = manifold(a, b, features, deepest, margin, touching)
            for touch in Table(touches):
                dist = touch.dist + where(touch.dist > margin - _GRAZING, _SHRINK, 0.0)
                yield Touch(dist, pos + mat @ touch.pos, mat @ touch.normal)
