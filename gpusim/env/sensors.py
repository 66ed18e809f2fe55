"""State that several terms share, or that must follow every step. `env.shared` makes it."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from gpusim.env.core import EnvCore
from gpusim.errors import GpusimError
from gpusim.tracing import Fuser

_HOOKS = ("before_step", "after_step")


class Sensor:
    """A base class for `env.shared`, for state that must follow every step.

    A subclass takes its tensors from `env.memory` as it is made, and changes them in place.
    """

    def __init__(self, env: EnvCore) -> None:
        self.env: Any = env  # the whole `Env`, which is defined on top of this module

    def before_step(self) -> None:
        """Called just before the physics, after the events and actions."""

    def after_step(self) -> None:
        """Called just after the physics, before the terminations and rewards."""

    def log(self) -> dict[str, float]:
        """Figures for the training's log."""
        return {}


class SharedObjects:
    """What `env.shared` has made. Each object owns the memory that it asks for."""

    def __init__(self, env: EnvCore) -> None:
        self._env = env
        self._made: dict[Hashable, Any] = {}
        self._sensors: dict[str, Sensor] = {}
        self._bound = False

    def get(self, make: Callable[..., Any], arguments: tuple[Hashable, ...]) -> Any:
        if (make, arguments) not in self._made:
            name = f"{make.__name__}({', '.join(map(str, arguments))})"
            if self._bound and isinstance(make, type) and issubclass(make, Sensor):
                raise GpusimError(f"{name} must follow every step, so a term must use it.")
            with self._env.memory.set_up(name):
                self._made[make, arguments] = made = make(self._env, *arguments)
            if isinstance(made, Sensor):
                self._sensors[name] = made
        return self._made[make, arguments]

    def objects(self) -> list[object]:
        return list(self._made.values())

    def log(self) -> dict[str, float]:
        return {name: x for sensor in self._sensors.values() for name, x in sensor.log().items()}

    def update_sensors(self) -> None:
        """As a step does, but outside the kernels and with no physics."""
        for hook in _HOOKS:
            for name in self._sensors:
                self._call(name, hook)

    def bind_sensors(self, fuser: Fuser) -> list[list[Callable[[], None]]]:
        """The calls before the physics, and those after it. Each is traced like a term."""
        self._bound = True
        return [
            [
                fuser.term(
                    f"{name}.{hook}",
                    partial(self._call, name, hook),
                    trusted=type(sensor).__module__.startswith("gpusim."),
                )
                for name, sensor in self._sensors.items()
                if getattr(type(sensor), hook) is not getattr(Sensor, hook)
            ]
            for hook in _HOOKS
        ]

    def _call(self, name: str, hook: str) -> None:
        with self._env.memory.owned_by(name):
            getattr(self._sensors[name], hook)()


def is_on_board(env: EnvCore, name: str) -> bool:
    """Whether a real robot could carry this sensor of the model.

    It can't measure where it is or how fast it travels, nor the frames of other things.
    """
    sensor, model = env.sim.sensors.find(name), env.sim.model
    if sensor.kind in ("contact", "rangefinder"):
        return {"pos", "origin", "point", "linvel"}.isdisjoint(sensor.data)
    own, relative = (x.body(model) in env.robot.bodies for x in (sensor.obj, sensor.ref))
    if sensor.kind.startswith(("frame", "geom", "insidesite", "camprojection")):
        of_attitude = sensor.kind.endswith(("quat", "axis", "angvel", "acc"))
        fixed_ref = not model.body_weldid[sensor.ref.body(model)]
        return own and (relative or (fixed_ref and (of_attitude or not env.robot.floating)))
    return sensor.kind not in (
        "velocimeter",
        "subtreecom",
        "subtreelinvel",
        "e_potential",
        "e_kinetic",
    )


class Imu(Sensor):
    """A gyroscope and an accelerometer at a site. Each reading is (envs, 3), in the site's axes."""

    def __init__(self, env: EnvCore, site: str) -> None:
        super().__init__(env)
        self._site = site
        self._before = env.memory.zeros("lin_vel", 3)
        env.parts.site(site)

    def before_step(self) -> None:
        self._before.copy_(self.env.state.site(self._site).lin_vel)

    @property
    def ang_vel(self) -> Tensor:
        """The angular velocity (rad/s)."""
        frame = self.env.state.site(self._site)
        return frame.local(frame.ang_vel)

    @property
    def gravity(self) -> Tensor:
        """The downward unit vector."""
        return -self.env.state.site(self._site).rotation[:, 2]

    @property
    def acceleration(self) -> Tensor:
        """The mean acceleration over the control step. At rest, or at the start, it points up."""
        env = self.env
        frame = env.state.site(self._site)
        change = torch.where(env.steps[:, None] > 0, frame.lin_vel - self._before, 0.0)
        return frame.local(change / env.dt - env.state.world_gravity)
