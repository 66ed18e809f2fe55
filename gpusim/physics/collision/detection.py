"""Collision detection: from the poses of the links to the contacts.

Each geom is tested against each plane, height field and field of boxes, in one run-time loop for
each type of geom. Pairs of two convex geoms are many more, and go through `broad_phase` and
`narrow_phase`. So the size of the code doesn't grow with the number of geoms.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from gpusim.codegen import Cell, Mask, Scalar, when, where
from gpusim.physics.collision.contact import HFIELD, MESH, PLANE, Contact, ContactKind
from gpusim.physics.collision.ground.box_ground import most_box_contacts, on_box_field
from gpusim.physics.collision.ground.plane import most_plane_contacts, on_plane
from gpusim.physics.collision.ground.rough_ground import most_contacts, on_height_field
from gpusim.physics.collision.narrow_phase import NarrowPhase
from gpusim.physics.collision.pairs import Pair, candidate_pairs, contact_parameters
from gpusim.physics.collision.shapes import TIPS
from gpusim.physics.kinematics import Tree
from gpusim.physics.model import BOX_FIELD, Model

# For each type of ground: its contacts with some geoms, and the most that one geom can have.
GROUNDS = {
    BOX_FIELD: (on_box_field, most_box_contacts),
    PLANE: (on_plane, most_plane_contacts),
    HFIELD: (on_height_field, most_contacts),
}


def supported(first: int, second: int) -> bool:
    """Whether there is a collider for two geom types, the lower one first."""
    convex = (*TIPS, MESH)
    return second in convex and (first in convex or first in GROUNDS)


@dataclass(frozen=True, order=True)
class _GroundLoop:
    """What the pairs that one loop tests have in common."""

    ground: int
    geom: int  # both are types
    condim: int
    field: int  # the geom of a height field or a field of boxes


@dataclass(frozen=True)
class ContactTally:
    overflowed: Mask  # whether contacts were dropped for want of room
    work: Scalar  # a measure of the time that pairs of convex geoms take


class Collisions:
    """A model's candidate pairs, sorted into loops."""

    def __init__(self, m: Model) -> None:
        self._m, between_geoms = m, []
        self._on_ground: dict[_GroundLoop, list[Pair]] = defaultdict(list)
        for pair in candidate_pairs(m):
            first, second = m.collision_type(pair.geom1), m.collision_type(pair.geom2)
            if first in GROUNDS:
                condim = contact_parameters(m, pair).condim
                field = -1 if first == PLANE else pair.geom1
                self._on_ground[_GroundLoop(first, second, condim, field)].append(pair)
            else:
                between_geoms.append(pair)
        self._narrow_phase = NarrowPhase(m, between_geoms)

        self.most_contacts = Counter[ContactKind]()
        links = set(self._narrow_phase.links)
        for key, pairs in sorted(self._on_ground.items()):
            each = GROUNDS[key.ground][1](key.geom)
            self.most_contacts[ContactKind(True, key.condim)] += len(pairs) * each
            links |= {m.link_of[m.geom_bodyid[pair.geom2]] for pair in pairs}
        self.most_contacts += self._narrow_phase.most_contacts
        self.links = sorted(links)  # those that a contact can act on
        self.link_pairs = self._narrow_phase.link_pairs
        self._overflowed: Mask = False

    @property
    def can_overflow(self) -> bool:
        return self.most_contacts.total() > self._m.nconmax

    @property
    def handles_objects(self) -> bool:
        """Whether separate trees can touch, as a hand and what it holds."""
        roots = [{self._m.ancestors(k)[1] for k in pair if k} for pair in self.link_pairs.values()]
        return any(len(pair) > 1 for pair in roots)

    @property
    def tally(self) -> ContactTally:
        """Of the last `find`."""
        return ContactTally(self._overflowed, self._narrow_phase.work)

    def find(self, tree: Tree) -> Iterator[Contact]:
        """Yield up to `nconmax` contacts in each lane, inside branches that some lane needs."""
        if not self.can_overflow:
            yield from self._all(tree)
            return
        count, room = Cell[Scalar](0.0), float(self._m.nconmax)
        for contact in self._all(tree):
            count.value = found = count.value + where(contact.touching, 1.0, 0.0)
            fits = contact.touching & (found <= room)
            for _ in when(fits):
                yield replace(contact, touching=fits)
        self._overflowed = (count.value > room) | self._narrow_phase.overflowed

    def _all(self, tree: Tree) -> Iterator[Contact]:
        for key, pairs in sorted(self._on_ground.items()):
            yield from GROUNDS[key.ground][0](tree, pairs)
        yield from self._narrow_phase.find(tree)
