"""Finding the feet, and giving each a body of its own so that its contacts can be told apart."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

from gpusim.errors import GpusimError
from gpusim.physics.collision.contact import MESH
from gpusim.robots.editing import SURFACE, set_pose
from gpusim.robots.geometry import (
    Frame,
    at_pose,
    body_names,
    chain,
    compose,
    inverse,
    lowest,
    solid_geoms,
)
from gpusim.robots.names import listing, match, unused
from gpusim.robots.walking.limbs import two_legs

_GEOM_FIELDS = (
    *SURFACE,
    "type",
    "contype",
    "conaffinity",
    "group",
    "rgba",
    "material",
    "surfacevel",
)
_FLUSH = 5e-4  # m; a shape this near to the ground touches it under load


@dataclass(frozen=True)
class LimbEnd:
    """What would be the foot, were this limb a leg."""

    name: str
    body: int  # the one that it is, or is to be cut from
    geoms: np.ndarray
    cut: bool


def make_feet(
    spec: mujoco.MjSpec,
    model: mujoco.MjModel,
    data: mujoco.MjData,
    patterns: list[str] | None,
    changes: list[str],
) -> list[str]:
    """The names of the feet. `data` holds a pose in which the legs point down."""
    if not len(solid_geoms(model)):
        raise GpusimError(
            "the robot has no collision geometry, so it would fall through the ground."
            " Give its feet and trunk <collision> elements (URDF) or colliding geoms (MJCF)."
        )
    tips = limb_tips(model, data)
    if patterns is None:
        names = [tip.name for tip in _legs(model, data, tips)]
    else:
        names = _named(model, patterns, tips)
    cut = [tip for tip in tips if tip.cut and tip.name in names]
    cut = [tip for tip in cut if model.body(tip.body).name not in names]
    geoms = {geom.id: geom for geom in spec.geoms}
    for tip in cut:
        _cut(spec, model, tip, geoms)
    if cut:
        changes.append(f"moved the foot geoms to welded bodies: {listing(t.name for t in cut)}")
    return [body.name for body in spec.bodies if body.name in names]


def _named(model: mujoco.MjModel, patterns: list[str], tips: list[LimbEnd]) -> list[str]:
    if not patterns:
        raise GpusimError("`feet` is empty. Name the bodies that walk, or leave the key out.")
    names = body_names(model) + [tip.name for tip in tips if tip.cut]
    chosen = match("body in feet", patterns, names)
    for body in chosen:
        if body < model.nbody and not chain(model, body):
            raise GpusimError(f"{names[body]} in `feet` is fixed to the base. Name a leg's end.")
        if body < model.nbody and not len(solid_geoms(model, [body])):
            raise GpusimError(
                f"{names[body]} in `feet` has no collision geometry."
                f" The limbs end in {listing(tip.name for tip in tips)}."
            )
    return [names[body] for body in chosen]


def limb_tips(model: mujoco.MjModel, data: mujoco.MjData) -> list[LimbEnd]:
    return [_tip(model, data, link) for link in _last_links(model)]


def hip_joints(model: mujoco.MjModel, ends: list[int]) -> list[int]:
    """Of each limb, the first joint that it shares with no other."""
    chains = [chain(model, end) for end in ends]
    uses = Counter(joint for joints in chains for joint in joints)
    return [min(joints, key=uses.__getitem__) for joints in chains]


def _last_links(model: mujoco.MjModel) -> list[int]:
    """Of each limb, the outermost link that can collide."""
    links = sorted(set(model.body_weldid[model.geom_bodyid[solid_geoms(model)]].tolist()))
    chains = {link: set(chain(model, link)) for link in links}
    return [a for a in links if chains[a] and not any(chains[a] < chains[b] for b in links)]


def _tip(model: mujoco.MjModel, data: mujoco.MjData, link: int) -> LimbEnd:
    """This doesn't depend on the pose, so that a foot has the same name in any."""
    geoms = solid_geoms(model, np.flatnonzero(model.body_weldid == link))
    anchors = data.xanchor[chain(model, link)]
    reach = np.linalg.norm(data.geom_xpos[geoms] - anchors[-1], axis=1)
    above = np.linalg.norm(np.diff(anchors, axis=0), axis=1).sum()
    holders = set(model.geom_bodyid[geoms].tolist())
    body = int(model.geom_bodyid[geoms[reach.argmax()]])
    far = geoms[(reach >= 0.85 * reach.max()) & (model.geom_bodyid[geoms] == body)]
    is_shin = reach.max() > 0.35 * above  # as opposed to a sole below an ankle
    if not is_shin and len(holders) > 1:
        body = link
    if is_shin and body == link and len(far) < len(solid_geoms(model, [link])):
        return LimbEnd(
            unused(f"{model.body(link).name}_foot", set(body_names(model))), body, far, True
        )
    return LimbEnd(model.body(body).name, body, geoms, False)


def _legs(model: mujoco.MjModel, data: mujoco.MjData, tips: list[LimbEnd]) -> list[LimbEnd]:
    """The limbs that reach about as low as any does. Two must have two joints of their own."""
    floor = lowest(model, data, solid_geoms(model))
    legs = []
    for tip in tips:
        hip = data.xanchor[chain(model, tip.body)[0], 2]
        if lowest(model, data, tip.geoms) < floor + 0.3 * (hip - floor) < hip:
            legs.append(tip)
    if not two_legs([set(chain(model, leg.body)) for leg in legs]):
        ends = f" Its limbs end in {listing(tip.name for tip in tips)}." if tips else ""
        raise GpusimError(
            "found no legs: no two limbs of two or more joints reach down (-z) from"
            f" {model.body(model.jnt_bodyid[0]).name}.{ends}"
            " If it does have legs, set `feet` and a standing `pose` in a robot YAML, or `up` if z"
            " is not its up axis. For an arm, use task=reach."
        )
    return legs


def join_shins_to_feet(spec: mujoco.MjSpec, feet: list[str], changes: list[str]) -> None:
    """A shin's shape that reaches as far as the foot inside it is what the robot stands on."""
    model, enclosed = spec.compile(), []
    data, geoms = at_pose(model, {}), {geom.id: geom for geom in spec.geoms}
    for foot in [model.body(name) for name in feet if not model.body(name).jntnum[0]]:
        own, knee = solid_geoms(model, [foot.id]), data.xanchor[chain(model, foot.id)[-1]]
        up = knee - data.geom_xpos[own].mean(axis=0)
        if np.linalg.norm(up) < 2 * model.geom_rbound[own].max():  # a sole or a wheel
            continue
        up /= np.linalg.norm(up)
        sole = lowest(model, data, own, up) + _FLUSH
        shin = np.setdiff1d(np.flatnonzero(model.body_weldid == foot.weldid[0]), foot.id)
        for geom in [g for g in solid_geoms(model, shin) if lowest(model, data, [g], up) < sole]:
            holder, target = data.body(model.geom_bodyid[geom]), data.body(foot.id)
            offset = compose(inverse((target.xpos, target.xquat)), (holder.xpos, holder.xquat))
            _move_geom(spec, model, geoms[geom], geom, spec.body(foot.name), offset)
            enclosed.append(foot.name)
    if enclosed:
        changes.append(f"counted the shapes that enclose a foot as part of it: {listing(enclosed)}")


def _cut(spec: mujoco.MjSpec, model: mujoco.MjModel, tip: LimbEnd, geoms: dict[int, Any]) -> None:
    shin = spec.body(model.body(tip.body).name)
    centre = model.geom_pos[tip.geoms].mean(axis=0)
    foot = shin.add_body(name=tip.name, pos=centre, gravcomp=shin.gravcomp)
    # A contact's softness depends on its body's centre of mass, so the foot takes the shin's.
    foot.explicitinertial, foot.ipos = True, model.body_ipos[tip.body] - centre
    for i in tip.geoms:
        _move_geom(spec, model, geoms[i], i, foot, (-centre, np.array([1.0, 0, 0, 0])))


def _move_geom(
    spec: mujoco.MjSpec, model: mujoco.MjModel, old: Any, i: int, foot: Any, offset: Frame
) -> None:
    """Geom `i` goes to `foot`, in which its own body is at `offset`. Its mass stays behind."""
    if spec.compiler.inertiafromgeom != mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_TRUE:
        for body in (old.parent, foot):
            if not body.explicitinertial:
                spec.adopt_inertial(body)
    excluded = [{exclude.bodyname1, exclude.bodyname2} for exclude in spec.excludes]
    for other in set().union(*(ends for ends in excluded if old.parent.name in ends)):
        if other not in (old.parent.name, foot.name) and {foot.name, other} not in excluded:
            spec.add_exclude(bodyname1=foot.name, bodyname2=other)
    pos, quat = compose(offset, (model.geom_pos[i], model.geom_quat[i]))
    new = foot.add_geom(size=model.geom_size[i], density=old.density, mass=old.mass)
    for field in _GEOM_FIELDS:
        setattr(new, field, getattr(old, field))
    if model.geom_type[i] == MESH:  # the compiler has added the mesh's own frame
        mesh = model.geom_dataid[i]
        pos, quat = compose((pos, quat), inverse((model.mesh_pos[mesh], model.mesh_quat[mesh])))
    new.meshname = old.meshname if model.geom_type[i] == MESH else ""
    set_pose(new, pos, quat)
    name = old.name
    spec.delete(old)
    new.name = name
