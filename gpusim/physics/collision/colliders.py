"""The colliders in closed form, by pair of geom types. `convex` has the other pairs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from gpusim.codegen import Mask, Scalar, Table, when, where
from gpusim.physics.algebra import TINY, X
from gpusim.physics.collision.box_box import MOST_CONTACTS, box_box
from gpusim.physics.collision.contact import BOX, CAPSULE, CYLINDER, SPHERE
from gpusim.physics.collision.round_box import capsule_box, sphere_box, sphere_cylinder
from gpusim.physics.collision.shapes import Shape, nearest_tips
from gpusim.physics.collision.touch import FAR, Touch


@dataclass(frozen=True)
class Collider:
    """`find(a, b, margin, near)` yields every touch within the margin, in the lanes of `near`."""

    find: Callable[[Shape, Shape, Scalar, Mask], Iterator[Touch]]
    most_contacts: int


def _round(both_capsules: bool, a: Shape, b: Shape, margin: Scalar, near: Mask) -> Iterator[Touch]:
    tips = nearest_tips(a, b, both_capsules)
    apart, reach = tips[0][1].centre - tips[0][0].centre, a.size.x + b.size.x + margin
    for _ in when(near & (apart.dot(apart) < reach * reach)):
        for tip_a, tip_b in Table(tips):
            apart = tip_b.centre - tip_a.centre
            dist = apart.norm() - tip_a.radius - tip_b.radius
            normal = where(apart.norm() < TINY, X, apart.unit())
            midway = tip_a.centre + normal * (tip_a.radius + 0.5 * dist)
            yield Touch(where(tip_a.valid, dist, FAR), midway, normal)


COLLIDERS = {
    (SPHERE, SPHERE): Collider(partial(_round, False), 1),
    (SPHERE, CAPSULE): Collider(partial(_round, False), 1),
    (CAPSULE, CAPSULE): Collider(partial(_round, True), 2),
    (SPHERE, CYLINDER): Collider(sphere_cylinder, 1),
    (SPHERE, BOX): Collider(sphere_box, 1),
    (CAPSULE, BOX): Collider(capsule_box, 2),
    (BOX, BOX): Collider(box_box, MOST_CONTACTS),
}
