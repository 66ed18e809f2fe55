"""The narrow phase: the contacts of the pairs of geoms that the broad phase finds near.

Lanes seldom have the same pairs near, so each keeps lists of its own, and the work is sorted twice.
Near pairs are listed by collider, and a pass of a collider serves a different pair in each lane.
What it finds is listed by pair of bodies, so that an entry of the solver's lists acts on the same
two links in all lanes.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from gpusim.codegen import LaneLists, Mask, Scalar, SharedTable, Table, gather_rows, to_real, when
from gpusim.physics.algebra import Mat3, Vec3
from gpusim.physics.collision.broad_phase import BroadPhase
from gpusim.physics.collision.colliders import COLLIDERS
from gpusim.physics.collision.contact import Contact, ContactKind, Side, link_geom
from gpusim.physics.collision.convex.collider import ConvexCollider, most_convex_contacts
from gpusim.physics.collision.pairs import (
    ContactParameters,
    Material,
    Pair,
    contact_parameters,
    contact_softness,
    friction_of,
    mixed_friction,
    pair_tag,
    softness_of,
)
from gpusim.physics.collision.shapes import Shape, contact_frame
from gpusim.physics.collision.sources import GROUND, contact_sources
from gpusim.physics.collision.touch import Touch
from gpusim.physics.kinematics import Tree
from gpusim.physics.model import Model
from gpusim.physics.softness import SOFTNESS_FIELDS

_NEAR_PER_CONTACT = 4  # the room for near pairs, over that for contacts
_CONTACTS_PER_PAIR = 3.0  # a collider takes about as long as the solver does for these
_CONVEX = (-1, -1)  # in place of the types of a pair that `COLLIDERS` lacks


@dataclass(frozen=True, order=True)
class _BodyPair:
    kind: ContactKind
    body: int
    other: int  # which pushes it


@dataclass(frozen=True)
class _GeomPair:
    """What a lane looks up about a near pair. The numbers are reals, as they differ by lane."""

    first: Scalar
    second: Scalar
    margin: Scalar
    body_pair: Scalar
    sign: Scalar  # -1 if the first geom is the one that is pushed


class NarrowPhase:
    def __init__(self, m: Model, pairs: list[Pair]) -> None:
        self._m, self._pairs = m, pairs
        self._parameters = [contact_parameters(m, pair) for pair in pairs]
        self._colliders, self._body_pairs = list[tuple[int, int]](), list[_BodyPair]()
        self.most_contacts, self.links = Counter[ContactKind](), set[int]()
        self.overflowed: Mask = False  # after `find`: whether it has dropped anything
        self.work: Scalar = 0.0  # and what its near pairs and contacts cost, in contacts
        sources = contact_sources(m.mj)
        for pair, parameters in zip(pairs, self._parameters, strict=True):
            types = m.geom_type[pair.geom1], m.geom_type[pair.geom2]
            other, body = sorted(m.geom_bodyid[geom] for geom in (pair.geom1, pair.geom2))
            if sources[other, body] == GROUND:
                other, body = body, other
            kind = ContactKind(bool(sources[body, other] == GROUND), parameters.condim)
            exact = COLLIDERS.get(types)
            self._colliders.append(types if exact else _CONVEX)
            self._body_pairs.append(_BodyPair(kind, body, other))
            self.most_contacts[kind] += (
                exact.most_contacts if exact else most_convex_contacts(types)
            )
            self.links |= {m.link_of[b] for b in ([body] if kind.on_ground else [body, other])}

    @property
    def link_pairs(self) -> dict[int, tuple[int, int]]:
        """For each `Contact.pair`, the link that is pushed and the other one."""
        link_of, numbered = self._m.link_of, enumerate(sorted(set(self._body_pairs)))
        return {k: (link_of[p.body], link_of[p.other]) for k, p in numbered if not p.kind.on_ground}

    def find(self, tree: Tree) -> Iterator[Contact]:
        if not self._pairs:
            return
        m, colliders = self._m, sorted(set(self._colliders))
        broad = BroadPhase(tree, self._pairs, [own.margin for own in self._parameters])
        room = min(len(self._pairs), _NEAR_PER_CONTACT * m.nconmax)
        near = LaneLists[Scalar](len(colliders), room, 0.0)
        lists = Table([colliders.index(types) for types in self._colliders])
        for pair, wanted in broad.near_pairs():
            near.push(lists[pair], to_real(pair), wanted)

        body_pairs = sorted(set(self._body_pairs))
        room = min(self.most_contacts.total(), m.nconmax)
        touches = LaneLists[tuple[Touch, Scalar]](len(body_pairs), room, (Touch(), 0.0))
        geom_pairs = self._geom_pairs(broad, body_pairs)
        for _ in when(near.pushed > 0.0):
            for k, types in enumerate(colliders):
                self._collide(types, broad, geom_pairs, near.each(k), touches)
        self.overflowed = near.overflowed | touches.overflowed
        self.work = touches.pushed + _CONTACTS_PER_PAIR * near.pushed
        for _ in when(touches.pushed > 0.0):
            yield from self._contacts(tree, broad, body_pairs, touches)

    def _geom_pairs(self, broad: BroadPhase, body_pairs: list[_BodyPair]) -> SharedTable[_GeomPair]:
        places, rows = {bodies: float(k) for k, bodies in enumerate(body_pairs)}, []
        for pair, own, bodies in zip(self._pairs, self._parameters, self._body_pairs, strict=True):
            sign = -1.0 if self._m.geom_bodyid[pair.geom1] == bodies.body else 1.0
            first, second = float(broad.place[pair.geom1]), float(broad.place[pair.geom2])
            rows.append(_GeomPair(first, second, own.margin, places[bodies], sign))
        return SharedTable.of(rows)

    def _collide(
        self,
        types: tuple[int, int],
        broad: BroadPhase,
        geom_pairs: SharedTable[_GeomPair],
        listed: Iterator[tuple[Scalar, Mask]],
        touches: LaneLists[tuple[Touch, Scalar]],
    ) -> None:
        """Run one collider on its list of near pairs."""
        m = self._m
        pairs = [p for p, own in zip(self._pairs, self._colliders, strict=True) if own == types]
        sides = [{broad.place[g]: g for g in side} for side in _sides(pairs)]
        sizes = [
            SharedTable.of({k: link_geom(m, geom).shape.size for k, geom in side.items()})
            for side in sides
        ]
        convex = ConvexCollider(m, *sides) if types == _CONVEX else None
        for index, near in listed:
            pair = geom_pairs.gather(index)
            geoms = pair.first, pair.second
            poses = [gather_rows(broad.poses, geom, near, (Vec3(), Mat3())) for geom in geoms]
            if convex:
                found = convex.find(geoms, poses, pair.margin, near)
            else:
                a, b = (Shape(*poses[k], sizes[k].gather(geoms[k])) for k in (0, 1))
                found = COLLIDERS[types].find(a, b, pair.margin, near)
            for touch in found:
                touching = near & (touch.dist < pair.margin)
                for _ in when(touching):
                    pushing = replace(touch, normal=touch.normal * pair.sign)
                    touches.push(pair.body_pair, (pushing, index), touching)

    def _contacts(
        self,
        tree: Tree,
        broad: BroadPhase,
        body_pairs: list[_BodyPair],
        touches: LaneLists[tuple[Touch, Scalar]],
    ) -> Iterator[Contact]:
        m = self._m
        bodies = sorted({body for own in body_pairs for body in (own.body, own.other)})
        sides = Table({body: Side(body, m.link_of[body]) for body in bodies})
        origins = Table({m.link_of[b]: tree.origin[m.link_of[b]] - broad.origin for b in bodies})
        weights = Table({body: m.body_invweight0[body][0] for body in bodies})
        materials = _Materials(m, self._pairs, self._parameters)
        for kind, group in groupby(enumerate(body_pairs), key=lambda entry: entry[1].kind):
            for key, body, pusher in Table([(k, own.body, own.other) for k, own in group]):
                for (touch, pair), touching in touches.each(key):
                    side, other = sides[body], sides[pusher]
                    pos = broad.rotation @ touch.pos - origins[side.link]
                    frame = contact_frame(broad.rotation @ touch.normal)
                    material = materials.gather(pair, kind.condim, weights[body] + weights[pusher])
                    contact = Contact(touching, touch.dist, pos, frame, material, side)
                    offset = origins[side.link] - origins[other.link]
                    between = replace(contact, other=other, offset=offset, pair=key)
                    yield contact if kind.on_ground else between


def _sides(pairs: list[Pair]) -> tuple[list[int], list[int]]:
    return sorted({pair.geom1 for pair in pairs}), sorted({pair.geom2 for pair in pairs})


class _Materials:
    """Friction is mixed as a contact is found, since each env may have its own.

    So is softness, if it differs between envs. Otherwise each pair's is looked up.
    """

    def __init__(self, m: Model, pairs: list[Pair], parameters: list[ContactParameters]) -> None:
        self._m = m
        surfaces = sorted({surface for own in parameters for surface in own.surfaces})
        self._friction = Table({surface: friction_of(m, surface) for surface in surfaces})
        softness = {surface: softness_of(m, surface) for surface in surfaces}
        varies = not set(SOFTNESS_FIELDS).isdisjoint(m.per_env)
        self._softness = Table(softness) if varies else None
        rows = []
        for pair, own in zip(pairs, parameters, strict=True):
            mixed = () if varies else contact_softness(m, *map(softness.__getitem__, own.surfaces))
            rows.append((own.margin, mixed, [*map(float, own.surfaces)], pair_tag(m, pair)))
        self._rows = SharedTable.of(rows)

    def gather(self, pair: Scalar, condim: int, invweight: Scalar) -> Material:
        margin, mixed, surfaces, tag = self._rows.gather(pair)
        first, second = map(self._friction.gather, surfaces)
        friction = mixed_friction(self._m, first, second, condim)
        if self._softness:
            mixed = contact_softness(self._m, *map(self._softness.gather, surfaces))
        assert mixed
        return Material(margin, friction, *mixed, invweight, tag)
