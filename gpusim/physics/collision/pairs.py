"""Which geoms can collide, and the contact parameters of each such pair."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations

import mujoco

from gpusim.codegen import Scalar, maximum, minimum, sqrt
from gpusim.physics.model import Model
from gpusim.physics.softness import Softness


@dataclass(frozen=True)
class Pair:
    geom1: int  # has the lower type, so a plane comes first
    geom2: int
    explicit: int | None  # the id of its <pair> element


@dataclass(frozen=True)
class Material:
    margin: Scalar
    friction: tuple[Scalar, ...]  # of the rows after the normal: 0, 2, 3 or 5 of them
    softness: Softness
    friction_damping: Scalar  # of an elliptic cone's friction rows
    invweight: Scalar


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


def material(m: Model, pair: Pair) -> Material:
    a, b, i = pair.geom1, pair.geom2, pair.explicit
    if i is not None:
        condim, margin, friction = m.pair_dim[i], m.pair_margin[i], m.pair_friction[i]
        solref, solimp = m.pair_solref[i], m.pair_solimp[i]
    else:
        if m.geom_priority[a] != m.geom_priority[b]:
            winner = max(a, b, key=lambda geom: m.geom_priority[geom])
            condim, (slide, spin, roll) = m.geom_condim[winner], m.geom_friction[winner]
            solref, solimp = m.geom_solref[winner], m.geom_solimp[winner]
        else:
            condim = max(m.geom_condim[a], m.geom_condim[b])
            both = zip(m.geom_friction[a], m.geom_friction[b], strict=True)
            slide, spin, roll = (_mix_friction(m, *values) for values in both)
            surfaces = [(*m.geom_solref[geom], *m.geom_solimp[geom]) for geom in (a, b)]
            solref, solimp = _mix_softness(m.opt.solmix, *surfaces)
        margin, friction = m.geom_margin[a] + m.geom_margin[b], [slide, slide, spin, roll, roll]
    friction_solref = solref
    if i is not None and any(m.pair_solreffriction[i]):
        friction_solref = m.pair_solreffriction[i]
    return Material(
        margin=margin,
        friction=tuple(maximum(mu, mujoco.mjMINMU) for mu in friction[: condim - 1]),
        softness=Softness.of(m, solref, solimp),
        friction_damping=Softness.of(m, friction_solref, solimp).damping,
        invweight=sum(m.body_invweight0[m.geom_bodyid[geom]][0] for geom in (a, b)),
    )


def _mix_friction(m: Model, a: Scalar, b: Scalar) -> Scalar:
    if m.opt.fricmix == mujoco.mjtFricMix.mjFRICMIX_GEOMETRIC:
        return sqrt(a * b)
    return minimum(a, b) if m.opt.fricmix == mujoco.mjtFricMix.mjFRICMIX_MIN else maximum(a, b)


@cache
def _mix_softness(rule: int, *surfaces: tuple[float, ...]) -> tuple[list[float], list[float]]:
    """Ask MuJoCo, by letting two spheres overlap: its mixing rules have many cases."""
    spec = mujoco.MjSpec()
    spec.option.solmix = rule
    for surface in surfaces:
        body = spec.worldbody.add_body()
        body.add_freejoint()
        body.add_geom(size=[1, 0, 0], solref=surface[:2], solimp=surface[2:])
    model = spec.compile()
    data = mujoco.MjData(model)
    mujoco.mj_fwdPosition(model, data)
    return data.contact.solref[0].tolist(), data.contact.solimp[0].tolist()
