"""What MJX would ignore or get wrong, with no error of its own."""

from collections.abc import Iterator

import mujoco
import numpy as np
from mujoco import mjx

from gpusim.physics.coverage import enum_name, label
from gpusim.physics.sensors.kinds import ModelSensor
from gpusim.physics.sensors.state import ranged_geoms

# MJX accepts a model that uses one of these, and simulates it without.
_IGNORED = {
    "jnt_stiffnesspoly": ("a polynomial spring", "joint"),
    "dof_dampingpoly": ("polynomial damping", "dof"),
    "tendon_stiffnesspoly": ("a polynomial spring", "tendon"),
    "tendon_dampingpoly": ("polynomial damping", "tendon"),
    "geom_surfacevel": ("surface velocity", "geom"),
    "geom_adhesion": ("adhesion", "geom"),
    "pair_adhesion": ("adhesion", "pair"),
    "geom_fluid": ("the ellipsoid fluid model", "geom"),
    "actuator_delay": ("a delay", "actuator"),
    "actuator_damping": ("actuator damping", "actuator"),
    "actuator_dampingpoly": ("actuator damping", "actuator"),
    "actuator_armature": ("actuator armature", "actuator"),
}


def ignored_features(model: mujoco.MjModel) -> Iterator[str]:
    for name, (feature, kind) in _IGNORED.items():
        for index in np.nonzero(getattr(model, name))[0][:1]:
            yield f"{feature} ({label(model, kind, index)})"
    if model.opt.noslip_iterations:
        yield "the noslip solver"
    if model.opt.enableflags & int(mujoco.mjtEnableBit.mjENBL_SLEEP):
        yield "the sleep flag"
    if model.nplugin:
        yield "plugins"


def lacking_sensor(sensor: ModelSensor) -> str | None:
    kind, model = sensor.kind, sensor.mj
    if kind.upper() not in mjx.SensorType.__members__ or kind == "clock":
        return f"sensors of type {kind}"
    if kind == "contact":
        return _lacking_contact(sensor)
    if kind == "rangefinder" and (sensor.obj.kind != "site" or sensor.data != ["dist"]):
        return "any rangefinder but that of a site's distance"
    met = model.geom_type[ranged_geoms(model)] if kind == "rangefinder" else []
    met = [model.site_type[sensor.obj.id]] if kind == "touch" else met
    unseen = {enum_name(mujoco.mjtGeom, own) for own in met} & {"cylinder", "hfield", "sdf"}
    return f"rays against the type {min(unseen)}" if unseen else None


def _lacking_contact(sensor: ModelSensor) -> str | None:
    kinds, ids = {sensor.obj.kind, sensor.ref.kind}, [sensor.obj.id, sensor.ref.id]
    if kinds - {"geom", "unknown"} or sensor.reduction == "netforce":
        return "contact sensors with netforce, or of a body, a subtree or a site"
    if sensor.reduction == "none" and sensor.data != ["found"]:  # it takes slots that don't match
        return 'a contact\'s data with reduce="none"'
    directed = kinds == {"geom"} and set(sensor.data) - {"found", "dist", "pos"}
    if directed and np.diff(sensor.mj.geom_type[sorted(ids)]) < 0:  # it goes by their ids alone
        return "the direction of a contact between these two types of geom"
    return None
