"""Per-env physical parameters, pushes, and the DC motor's torque limit.

Every value is drawn from the model's nominal one, so draws never compound.
"""

import mujoco
import torch
from torch import Tensor

from gpusim.backends.simulator import Simulator, assign
from gpusim.env.config import TaskConfig
from gpusim.env.memory import Memory
from gpusim.env.readings import Parts
from gpusim.errors import GpusimError
from gpusim.robots.robot import Robot

_GAINS = ("actuator_gainprm", "actuator_biasprm")
_FIELDS = {
    "friction": ("geom_friction",),
    "link_mass": ("body_mass", "body_inertia"),
    "base_mass": ("body_mass", "body_inertia"),
    "com": ("body_ipos",),
    "armature": ("dof_armature",),
    "kp": _GAINS,
    "kd": _GAINS,
    "motor_strength": (*_GAINS, "actuator_forcerange"),
    "joint_friction": ("dof_frictionloss",),
}


def per_env_fields(config: TaskConfig) -> list[str]:
    """The model fields that the task varies."""
    fields = [f for key, names in _FIELDS.items() if getattr(config.randomize, key) for f in names]
    return list(dict.fromkeys([*fields, *(["actuator_forcerange"] if config.motor else [])]))


def check_model(config: TaskConfig, model: mujoco.MjModel, base: int) -> None:
    ranges, mass = config.randomize, model.body_mass[base]
    lightest = mass * (ranges.link_mass or (1.0,))[0]
    if ranges.base_mass and lightest + ranges.base_mass[0] <= 0:
        raise GpusimError(
            f"task.randomize.base_mass takes up to {-ranges.base_mass[0]:g} kg from a base of"
            f" {lightest:.3g} kg. Narrow the range."
        )
    if ranges.friction and model.npair:
        raise GpusimError(
            "task.randomize.friction can't change the model's <pair> elements. Set it to null."
        )
    if config.motor and not model.actuator_forcelimited.all():
        raise GpusimError(
            "task.motor needs a force range on every actuator. Set them in the model."
        )


class Randomizer:
    def __init__(
        self, config: TaskConfig, robot: Robot, sim: Simulator, parts: Parts, memory: Memory
    ) -> None:
        self._ranges, self._motor = config.randomize, config.motor
        self._sim, self._parts, self._memory = sim, parts, memory
        self._nominal = {name: memory.constant(getattr(robot.model, name)) for name in sim.per_env}
        self.strength = memory.zeros("motor_strength", robot.model.nu).fill_(1.0)
        self._draw_masses(robot.base)

    def _factor(self, key: str, columns: int) -> Tensor:
        bounds = getattr(self._ranges, key)
        if bounds is None:
            return torch.ones(self._sim.num_envs, columns, device=self._sim.device)
        return self._memory.uniform(columns, *bounds)

    def _draw_masses(self, base: int) -> None:
        """Once per env: new masses need a matrix inverse, which is too slow for every reset."""
        ranges, nominal, model = self._ranges, self._nominal, self._sim.model
        values = {}
        if "body_mass" in nominal:
            factor = self._factor("link_mass", model.nbody)
            if ranges.base_mass:
                factor[:, base] += self._factor("base_mass", 1)[:, 0] / model.body_mass[base]
            values["body_mass"] = nominal["body_mass"] * factor
            values["body_inertia"] = nominal["body_inertia"] * factor[..., None]
        if ranges.com:
            values["body_ipos"] = nominal["body_ipos"].repeat(self._sim.num_envs, 1, 1)
            values["body_ipos"][:, base] += self._factor("com", 3)
        if ranges.armature:
            values["dof_armature"] = nominal["dof_armature"] * self._factor("armature", model.nv)
        self._sim.set_params(**values)

    def reset(self, mask: Tensor) -> None:
        """These fields have no derived constants, so only the columns that change are written."""
        ranges, nominal, params, nu = (
            self._ranges,
            self._nominal,
            self._sim.params,
            self._sim.model.nu,
        )

        def write(target: Tensor, value: Tensor) -> None:
            assign(target, value.to(target.dtype), mask)

        if ranges.friction:  # on every geom, so that it holds whichever way the two are mixed
            write(params["geom_friction"][..., 0], self._factor("friction", 1))
        if ranges.joint_friction:
            write(
                params["dof_frictionloss"][:, 6:],
                self._factor("joint_friction", self._sim.model.nv - 6),
            )
        if ranges.motor_strength:
            write(self.strength, self._factor("motor_strength", nu))
            write(
                params["actuator_forcerange"],
                nominal["actuator_forcerange"] * self.strength[..., None],
            )
        if "actuator_gainprm" in nominal:
            kp = nominal["actuator_gainprm"][:, 0] * self._factor("kp", nu) * self.strength
            kd = -nominal["actuator_biasprm"][:, 2] * self._factor("kd", nu) * self.strength
            write(params["actuator_gainprm"][..., 0], kp)
            write(params["actuator_biasprm"][..., 1], -kp)
            write(params["actuator_biasprm"][..., 2], -kd)

    def before_step(self, dt: float) -> None:
        ranges, sim = self._ranges, self._sim
        if ranges.push_speed:
            due = self._memory.uniform(1, 0.0, 1.0) < dt / ranges.push_seconds
            sim.qvel[:, :2] += due * self._memory.uniform(2, -ranges.push_speed, ranges.push_speed)
        if self._motor:
            # Back-EMF narrows the range towards the direction of motion. Held for a control step.
            speed = sim.qvel[:, self._parts.qvel] / self._motor.no_load_speed
            low, high = self._nominal["actuator_forcerange"].T
            for side, sign in enumerate((-1.0, 1.0)):
                limit = (self._motor.stall_torque * (sign - speed)).clamp(low, high)
                sim.params["actuator_forcerange"][..., side] = limit * self.strength
