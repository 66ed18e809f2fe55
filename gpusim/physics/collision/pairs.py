"""Which geoms can collide, and the contact parameters of each such pair."""

from dataclasses import dataclass
from itertools import combinations

import mujoco

from gpusim.codegen import Scalar, absolute, maximum, minimum, sqrt, where
from gpusim.physics.model import Model
from gpusim.physics.softness import Softness, mixed_softness


@dataclass(frozen=True)
class Pair:
    geom1: int  # has the lower type, so a plane comes first
    geom2: int
    explicit: int | None  # the id of its <pair> element


@dataclass(frozen=True)
class ContactParameters:
    """What a pair's contacts have in every env."""

    condim: int
    margin: float
    surfaces: tuple[int, int]  # whose `friction_of` and `softness_of` are mixed


@dataclass(frozen=True)
class Material:
    margin: Scalar
    friction: tuple[Scalar, ...]  # of the rows after the normal: 0, 2, 3 or 5 of them
    softness: Softness
    friction_damping: Scalar  # of an elliptic cone's friction rows
    invweight: Scalar
    pair: tuple[Scalar, ...] = ()  # see `pair_tag`


def candidate_pairs(m: Model) -> list[Pair]:
    """The pairs that pass MuJoCo's filters, all of which are static."""
    if not (m.enabled("CONTACT") and m.enabled("CONSTRAINT")):
        return []
    listed = list(zip(m.pair_geom1, m.pair_geom2, strict=True))
    taken = {frozenset(geoms) for geoms in listed}
    solid = [g for g in range(m.ngeom) if m.geom_contype[g] or m.geom_conaffinity[g]]
    solid = sorted(set(solid).difference(*(boxes[1:] for boxes in m.box_fields.values())))
    found: list[tuple[tuple[int, int], int | None]] = [(g, i) for i, g in enumerate(listed)]
    found += [
        (geoms, None)
        for geoms in combinations(solid, 2)
        if frozenset(geoms) not in taken and _passes_filters(m, *geoms)
    ]
    pairs = []
    for geoms, explicit in found:
        first, second = sorted(geoms, key=m.collision_type)
        if m.link_of[m.geom_bodyid[first]] != m.link_of[m.geom_bodyid[second]]:
            pairs.append(Pair(first, second, explicit))
    return pairs


def touching_bodies(m: Model) -> list[tuple[int, int]]:
    """Each moving body with each body that can touch it."""
    pairs = {(m.geom_bodyid[p.geom1], m.geom_bodyid[p.geom2]) for p in candidate_pairs(m)}
    return sorted((a, b) for a, b in pairs | {(b, a) for a, b in pairs} if m.link_of[a])


def _passes_filters(m: Model, a: int, b: int) -> bool:
    if not (m.geom_contype[a] & m.geom_conaffinity[b] or m.geom_contype[b] & m.geom_conaffinity[a]):
        return False
    low, high = sorted((m.geom_bodyid[a], m.geom_bodyid[b]))
    if (low << 16) + high in m.exclude_signature:
        return False
    first, second = sorted((m.body_weldid[low], m.body_weldid[high]))
    adjacent = first and m.body_weldid[m.body_parentid[second]] == first
    return not (adjacent and m.enabled("FILTERPARENT"))


def contact_parameters(m: Model, pair: Pair) -> ContactParameters:
    a, b, i = pair.geom1, pair.geom2, pair.explicit
    if i is not None:
        return ContactParameters(m.pair_dim[i], m.pair_margin[i], (m.ngeom + i, m.ngeom + i))
    margin = m.geom_margin[a] + m.geom_margin[b]
    if m.geom_priority[a] != m.geom_priority[b]:
        a = b = max(a, b, key=lambda geom: m.geom_priority[geom])
    return ContactParameters(max(m.geom_condim[a], m.geom_condim[b]), margin, (a, b))


def softness_of(m: Model, surface: int) -> list[Scalar]:
    """Its `solref`, `solimp` and `solreffriction`, end to end."""
    if (i := surface - m.ngeom) >= 0:
        return [*m.pair_solref[i], *m.pair_solimp[i], *m.pair_solreffriction[i]]
    return [*m.geom_solref[surface], *m.geom_solimp[surface], 0.0, 0.0]


def contact_softness(m: Model, a: list[Scalar], b: list[Scalar]) -> tuple[Softness, Scalar]:
    """From two surfaces' `softness_of`: the contact's, and the damping of its friction."""
    mixed = mixed_softness(m, a[:7], b[:7])
    solref, solimp = mixed[:2], mixed[2:]
    of_friction = where(absolute(a[7]) + absolute(a[8]) > 0.0, a[7:], solref)
    return Softness.of(m, solref, solimp), Softness.of(m, of_friction, solimp).damping


def friction_of(m: Model, surface: int) -> list[Scalar]:
    """The five coefficients of a geom, or of an explicit pair. Those are numbered after geoms."""
    if surface >= m.ngeom:
        return m.pair_friction[surface - m.ngeom]
    slide, spin, roll = m.geom_friction[surface]
    return [slide, slide, spin, roll, roll]


def mixed_friction(m: Model, a: list[Scalar], b: list[Scalar], condim: int) -> tuple[Scalar, ...]:
    mixed = [x if x is y else _mix_friction(m, x, y) for x, y in zip(a, b, strict=True)]
    return tuple(maximum(mu, mujoco.mjMINMU) for mu in mixed[: condim - 1])


def material(m: Model, pair: Pair) -> Material:
    own, geoms = contact_parameters(m, pair), (pair.geom1, pair.geom2)
    first, second = (friction_of(m, surface) for surface in own.surfaces)
    softness, friction_damping = contact_softness(m, *(softness_of(m, s) for s in own.surfaces))
    return Material(
        margin=own.margin,
        friction=mixed_friction(m, first, second, own.condim),
        softness=softness,
        friction_damping=friction_damping,
        invweight=sum(m.body_invweight0[m.geom_bodyid[geom]][0] for geom in geoms),
        pair=pair_tag(m, pair),
    )


def pair_tag(m: Model, pair: Pair) -> tuple[float, ...]:
    """For sensors, its place among the `candidate_pairs`. With no sensors, a contact has none."""
    if not m.sensors:
        return ()
    if pair_tag not in m.memo:
        m.memo[pair_tag] = {own: float(k) for k, own in enumerate(candidate_pairs(m))}
    return (m.memo[pair_tag][pair],)


def _mix_friction(m: Model, a: Scalar, b: Scalar) -> Scalar:
    if m.opt.fricmix == mujoco.mjtFricMix.mjFRICMIX_GEOMETRIC:
        return sqrt(a * b)
    return minimum(a, b) if m.opt.fricmix == mujoco.mjtFricMix.mjFRICMIX_MIN else maximum(a, b)
