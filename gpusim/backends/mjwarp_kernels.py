"""The Warp kernels that run before and after MuJoCo Warp's own."""

# Warp checks the types of its kernels itself, and its stubs don't describe them.
# mypy: ignore-errors

import mujoco
import warp as wp

from gpusim.physics.collision.sources import OTHER

wp.set_module_options({"enable_backward": False})

_HUGE = wp.constant(float(mujoco.mjMAXVAL))
_OTHER = wp.constant(OTHER)


@wp.func
def _is_sound(values: wp.array[float]) -> bool:
    for i in range(values.shape[0]):  # noqa: SIM110, as Warp has no `all`
        if not wp.abs(values[i]) < _HUGE:
            return False
    return True


@wp.func
def _fill(values: wp.array[float], value: float):
    for i in range(values.shape[0]):
        values[i] = value


@wp.kernel
def park_diverged(
    qpos0: wp.array2d[float],
    qpos: wp.array2d[float],
    qvel: wp.array2d[float],
    act: wp.array2d[float],
    warmstart: wp.array2d[float],
    ctrl: wp.array2d[float],
    parked: wp.array[bool],
):
    """Put a diverged env back to `qpos0`.

    A NaN geom is near everything, and would fill the contact buffer that all envs share.
    """
    env = wp.tid()
    if _is_sound(qpos[env]) and _is_sound(qvel[env]) and _is_sound(ctrl[env]):
        return
    parked[env] = True
    for i in range(qpos.shape[1]):
        qpos[env, i] = qpos0[0, i]
    _fill(qvel[env], 0.0)
    _fill(act[env], 0.0)
    _fill(warmstart[env], 0.0)
    _fill(ctrl[env], 0.0)


@wp.kernel
def mark_diverged(qpos: wp.array2d[float], qvel: wp.array2d[float], parked: wp.array[bool]):
    """Give a parked env its NaN back, or it would pass for a healthy one."""
    env = wp.tid()
    if parked[env] or not _is_sound(qvel[env]):
        _fill(qpos[env], wp.nan)
        _fill(qvel[env], wp.nan)
    parked[env] = False


@wp.kernel
def sum_contacts(
    geom_body: wp.array[int],
    body_tree: wp.array[int],
    sources: wp.array2d[int],
    count: wp.array[int],
    env: wp.array[int],
    geoms: wp.array[wp.vec2i],
    wrench: wp.array[wp.spatial_vector],
    by_source: wp.array3d[wp.vec3],
):
    """Add each contact's force to its second body, and the reaction to its first."""
    contact = wp.tid()
    if contact >= count[0]:
        return
    for side in range(2):
        geom, other = geoms[contact][side], geoms[contact][1 - side]
        if geom >= 0:  # a flex has no geom
            body = geom_body[geom]
            source = int(_OTHER)
            if other >= 0:
                source = sources[body, geom_body[other]]
            if body_tree[body] >= 0:
                push = float(2 * side - 1) * wp.spatial_top(wrench[contact])
                wp.atomic_add(by_source, env[contact], body, source, push)


@wp.kernel
def combine_sources(
    by_source: wp.array3d[wp.vec3], totals: wp.array2d[wp.vec3], peaks: wp.array3d[float]
):
    env, body = wp.tid()
    total = wp.vec3()
    for source in range(by_source.shape[2]):
        force = by_source[env, body, source]
        total += force
        peaks[env, body, source] = wp.max(peaks[env, body, source], wp.length(force))
    totals[env, body] = total
