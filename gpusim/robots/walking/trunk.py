"""Finding the trunk behind dummy links, and setting it free."""

import mujoco
import numpy as np

from gpusim.physics.model import FREE, SLIDE
from gpusim.robots.builder import RobotBuilder
from gpusim.robots.editing import delete_geom
from gpusim.robots.geometry import chain, solid_geoms
from gpusim.robots.names import listing
from gpusim.robots.prepare.scene import float_base


def free_trunk(builder: RobotBuilder, model: mujoco.MjModel, root: int) -> str:
    """Give the trunk a free joint, in place of the links and joints before it. Returns its name."""
    spec, trunk = builder.spec, root
    while after := _after_virtual_link(model, trunk, root):
        if model.joint(model.body_jntadr[after]).name in (builder.settings.pose or {}):
            break  # the settings count it as one of the robot's joints
        trunk = after
    if trunk != root:
        _remove_virtual_links(builder, model, root, trunk)
    float_base(spec, spec.body(model.body(trunk).name), builder.changes)
    return str(model.body(trunk).name)


def rigid_link(model: mujoco.MjModel, head: int) -> list[int]:
    """`head`, and the bodies that are fixed to it."""
    bodies = [head]
    for body in range(head + 1, model.nbody):
        if model.body_parentid[body] in bodies and not model.body_jntnum[body]:
            bodies.append(body)
    return bodies


def _after_virtual_link(model: mujoco.MjModel, head: int, root: int) -> int | None:
    """The next link, if this one only carries a joint: it is next to massless, or part of a rig."""
    bodies = rigid_link(model, head)
    children = np.flatnonzero(np.isin(model.body_parentid, bodies) & (model.body_jntnum > 0))
    if len(children) != 1:
        return None
    share = model.body_mass[bodies].sum() / model.body_subtreemass[root]
    hollow = not len(solid_geoms(model, bodies))
    floats = FREE in model.jnt_type[model.jnt_bodyid == root]
    on_rail = not floats and SLIDE in model.jnt_type[model.jnt_bodyid == children[0]]
    is_carriage = hollow and share < 0.3 and SLIDE in model.jnt_type[chain(model, head)]
    virtual = share < (0.02 if hollow else 0.002) or on_rail or is_carriage
    return int(children[0]) if virtual else None


def _remove_virtual_links(
    builder: RobotBuilder, model: mujoco.MjModel, root: int, trunk: int
) -> None:
    spec, path = builder.spec, [trunk]
    while path[0] != root:
        path.insert(0, int(model.body_parentid[path[0]]))
    *links, kept = [spec.body(model.body(body).name) for body in path]
    names, joints = [link.name for link in links], [j for b in (*links, kept) for j in b.joints]
    joint_names = [joint.name for joint in joints]
    for actuator in spec.actuators:
        if actuator.target in joint_names:
            spec.delete(actuator)
    for exclude in spec.excludes:
        if {exclude.bodyname1, exclude.bodyname2} & set(names):
            spec.delete(exclude)
    for joint in joints:
        spec.delete(joint)
    for link in links:
        for child in link.bodies:
            if child.name not in (*names, kept.name):
                spec.delete(child)
        for geom in link.geoms:
            delete_geom(spec, geom)
        for site in link.sites:
            spec.delete(site)
        link.explicitinertial, link.mass = False, 0
        link.to_frame()
    builder.changes.append(
        f"removed the virtual links before {kept.name}, {listing(names)}, and their joints:"
        f" {listing(joint_names)}"
    )
