"""The settings that `gpusim fit` measures on a real robot, besides the armature."""

from typing import Any

from gpusim.config.robot import RobotSpec, Uncertainty
from gpusim.robots.builder import RobotBuilder
from gpusim.robots.names import listing, per_joint

FIELDS = {"armature": "dof_armature", "damping": "dof_damping", "friction": "dof_frictionloss"}
_PER_JOINT = ("damping", "friction", "encoder_offset")
MEASURED = (*_PER_JOINT, "delay", "uncertainty")


def set_friction(builder: RobotBuilder, joints: list[str]) -> None:
    """Viscous and dry."""
    given = measured_properties(builder.settings, joints)
    for name, value in given.get("damping", {}).items():
        builder.spec.joint(name).damping[0] = value
    for name, value in given.get("friction", {}).items():
        builder.spec.joint(name).frictionloss = value
    for key in filter(given.get, ("damping", "friction")):
        builder.changes.append(f"set {key} on {listing(given[key], most=3)}")


def measured_properties(settings: RobotSpec, joints: list[str]) -> dict[str, Any]:
    """For `RobotProperties`: those that are set, with exact names."""
    given = {key: value for key in MEASURED if (value := getattr(settings, key)) is not None}
    given |= {key: per_joint(key, given[key], joints) for key in _PER_JOINT if key in given}
    if margins := settings.uncertainty:
        named = {
            key: per_joint(f"uncertainty.{key}", getattr(margins, key), joints)
            for key in ("armature", *_PER_JOINT)
        }
        given["uncertainty"] = Uncertainty(delay=margins.delay, **named)
    return given
