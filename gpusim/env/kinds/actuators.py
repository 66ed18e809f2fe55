"""`task.actuators`: terms that run for each joint at every physics substep."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import combinations
from typing import Annotated, Any, TypeVar

import numpy as np
import torch
from pydantic import AfterValidator
from torch import Tensor

from gpusim.backends.actuator_models import SETTINGS, SIGNALS, ActuatorModel, columns
from gpusim.backends.simulator import assign
from gpusim.env.core import EnvCore
from gpusim.env.terms.runner import TermRunner, named
from gpusim.env.terms.schedules import is_number, points
from gpusim.env.terms.tables import ActuatorTerm
from gpusim.errors import GpusimError
from gpusim.robots.names import listing, match, per_joint
from gpusim.tracing.scalars import call_on_scalars
from gpusim.tracing.value import Untraceable

T = TypeVar("T")
_OWN_SETTINGS = 4  # `lot`, `effort`, `speed` and the motor's strength, before the term's numbers


class Joint:
    """What an actuator term reads and changes. Each tensor has an entry per env and joint."""

    target: Tensor  #: The action term's control. A term may replace it.
    lot: Tensor  #: A random number in [0, 1), drawn for each env and episode.
    effort: Tensor  #: The joint's torque limit.
    speed: Tensor  #: The joint's speed limit, which is infinite if it has none.
    dt: float  #: The length of a substep (s).

    def __init__(self, owner: "_Binding", signals: Tensor, own: Tensor, memory: Tensor) -> None:
        self._owner, self._stored = owner, memory
        self._pos, self._vel, self.target, self._low, self._high, self._torque = signals.unbind(1)
        self.lot, self.effort, self.speed, self._strength = own.unbind(1)
        self.actuators, self.dt = owner.actuators, owner.timestep
        self._taken: dict[str, Tensor] = {}

    @property
    def pos(self) -> Tensor:
        """The joint's position."""
        self._owner.require_joints()
        return self._pos

    @property
    def vel(self) -> Tensor:
        """The joint's velocity."""
        self._owner.require_joints()
        return self._vel

    def limit(self, low: Tensor, high: Tensor) -> None:
        """Narrow the torque's range for this substep."""
        self._owner.sets_limits = True
        self._low, self._high = (
            (bound * self._strength).clamp(self._low, self._high) for bound in (low, high)
        )

    def exert(self, torque: Tensor) -> None:
        """Exert this torque in the servo's place. The torque's range still holds."""
        self._owner.sets_limits = self._owner.sets_torque = True
        self._torque = torque * self._strength

    def memory(self, name: str, *shape: int) -> Tensor:
        """A (batch, *shape) tensor to change in place. A reset puts it back to zero."""
        if name not in self._taken:
            places, batch = self._owner.places, len(self._pos)
            if name in places:
                self._taken[name] = self._stored[:, places[name]].reshape(batch, *shape).clone()
            else:  # in the trial
                first = self._owner.memory_size
                places[name] = slice(first, first + math.prod(shape))
                self._taken[name] = self._pos.new_zeros(batch, *shape)
        return self._taken[name]

    def once(self, make: Callable[[], T], caps_numbers: bool = False) -> T:
        """Call `make` at start-up only, and return that result ever after.

        At start-up, each number has the highest value of its schedule. With `caps_numbers`,
        `env.set` can't go above those values, as is needed when they size a memory.
        """
        self._owner.caps_numbers |= caps_numbers
        made = self._owner.made
        if make.__code__ not in made:
            made[make.__code__] = make()
        return made[make.__code__]

    def results(self) -> tuple[Tensor, Tensor]:
        signals = [self._pos, self._vel, self.target, self._low, self._high, self._torque]
        if any(signal.shape != self._pos.shape for signal in signals):
            raise GpusimError("a target, a limit or a torque must have the shape of `joint.pos`.")
        kept = [
            self._taken[name].reshape(len(self._pos), place.stop - place.start)
            if name in self._taken
            else self._stored[:, place]
            for name, place in self._owner.places.items()
        ]
        return torch.stack(signals, 1), torch.cat(kept, 1) if kept else self._stored


def _at_most(highest: float, key: str) -> AfterValidator:
    def check(value: Any) -> Any:
        if np.max(value) > highest:
            raise GpusimError(f"{key} can be set to at most the config's {highest:g}.")
        return value

    return AfterValidator(check)


class _Binding:
    """A term and its joints. A trial call shows what memory it takes, and what it changes."""

    def __init__(self, env: EnvCore, term: ActuatorTerm, device: torch.device) -> None:
        self._env, self.term, robot = env, term, env.robot
        names = [name or f"actuator {i}" for i, name in enumerate(robot.driven)]
        self.actuators = np.flatnonzero(robot.joints >= 0).tolist()
        if term.joints is not None:
            self.actuators = match(f"driven joint in {term.key}.joints", term.joints, names)
        self._names, self.timestep = [names[i] for i in self.actuators], env.dt / env.scene.substeps
        if not self.actuators:
            raise GpusimError(f"{term.key} has no joint to drive.")
        self.places: dict[str, slice] = {}
        self.lots = (0.0, 1.0)  # the range of `joint.lot`
        self.made: dict[object, Any] = {}
        self.sets_limits = self.sets_torque = self.caps_numbers = False

        # The parameters that are settings, each as (joints, *shape).
        self._highest = {name: self._per_joint(name, value) for name, value in term.values.items()}
        self._highest = {name: x for name, x in self._highest.items() if x is not None}
        self._effort = np.abs(robot.model.actuator_forcerange[self.actuators]).min(1)
        self._speed, count = robot.speed_limits[self.actuators], len(self.actuators)
        own = np.stack([np.zeros(count), self._effort, self._speed, np.ones(count)], 1)
        settings = np.hstack([own, *(x.reshape(count, -1) for x in self._highest.values())])
        self._settings = settings.shape[1]
        given = np.zeros((count, len(SIGNALS))), settings, np.zeros((count, 0))
        with named(term):
            self(*(torch.tensor(x, dtype=torch.float32, device=device) for x in given))
        self._require_limits()

    def _per_joint(self, name: str, value: Any) -> Any:
        if is_number(value):
            highest = np.max(points(value), axis=0)
            return np.broadcast_to(highest, (len(self._names), *highest.shape))
        if isinstance(value, dict) and value and all(map(is_number, value.values())):
            given = per_joint(f"{self.term.key}.{name}", value, self._names)
            if missing := [joint for joint in self._names if joint not in given]:
                raise GpusimError(f"{self.term.key}.{name} has no value for {listing(missing, 3)}.")
            return np.array([given[joint] for joint in self._names])
        return None

    def require_joints(self) -> None:
        if (self._env.robot.joints[self.actuators] < 0).any():
            raise GpusimError("it reads a joint, which some actuators lack. Narrow its `joints`.")

    def _require_limits(self) -> None:
        model = self._env.robot.model
        for i, name in zip(self.actuators, self._names, strict=True) if self.sets_limits else ():
            if not model.actuator_forcelimited[i] or model.actuator_gear[i, 0] != 1:
                raise GpusimError(
                    f"{self.term.key} needs a torque limit and a gear of 1 on {name}. Set the"
                    " robot's `effort`, or leave the joint out of `joints`."
                )

    @property
    def memory_size(self) -> int:
        return sum(place.stop - place.start for place in self.places.values())

    def __call__(self, signals: Tensor, settings: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        joint = Joint(self, signals, settings[:, :_OWN_SETTINGS], memory)
        values, first = dict(self.term.values), _OWN_SETTINGS
        for name, highest in self._highest.items():
            own = settings[:, first : first + highest[0].size]
            values[name] = own.t().reshape(*highest.shape[1:], len(settings))
            first += highest[0].size
        self.term.function(self._env, joint, **values)
        return joint.results()

    def _on_scalars(self, *rows: list[Any]) -> list[list[Any]]:
        try:
            return call_on_scalars(self, *rows)
        except Untraceable as error:
            raise GpusimError(
                f"{self.term.key} can't run inside the fused engine: it {error}. Change that, or"
                " use backend=mujoco or mjwarp."
            ) from error

    def model(self) -> ActuatorModel:
        sizes, sets = (self._settings, self.memory_size), (self.sets_limits, self.sets_torque)
        return ActuatorModel(self.actuators, *sizes, *sets, self, self._on_scalars)

    def bind(self, runner: TermRunner, settings: Tensor, strength: Tensor) -> Callable[[], None]:
        """What writes the term's `settings` before each step."""
        env, term, count = self._env, self.term, len(self.actuators)
        if self.caps_numbers:
            bounded = {
                name: Annotated[term.kinds[name], _at_most(highest.max(), f"{term.section}.{name}")]
                for name, highest in self._highest.items()
            }
            term = replace(term, kinds=term.kinds | bounded)
        numbers = runner.parameters(term)
        lot = env.memory.zeros(f"{term.key}/lot", 1)
        lots, effort, speed, own_strength, *given = settings.unflatten(1, (count, -1)).unbind(2)
        effort.copy_(env.constant(self._effort))
        speed.copy_(env.constant(self._speed))

        def write() -> None:
            assign(lot, env.memory.uniform(1, *self.lots), env.steps == 0)
            lots.copy_(lot)
            if self.sets_limits:
                own_strength.copy_(strength[:, env.parts.index(self.actuators)])
            values = [
                numbers[name].tensors() if name in numbers else env.constant(highest)
                for name, highest in self._highest.items()
            ]
            for column, value in zip(given, _flat(values), strict=True):
                column.copy_(value)

        return write


def _flat(value: Any) -> list[Tensor]:
    return [value] if isinstance(value, Tensor) else [x for item in value for x in _flat(item)]


class ActuatorTerms:
    """Made before the simulator, which runs its `models`."""

    def __init__(
        self, env: EnvCore, terms: Mapping[str, ActuatorTerm], device: torch.device
    ) -> None:
        self._env = env
        place = torch.device("cpu") if device.type == "meta" else device
        bindings = [_Binding(env, term, place) for term in terms.values()]
        if bindings and not env.config.physics:
            raise GpusimError(f"{bindings[0].term.key} needs task.physics=true. Set it to null.")
        # A term that gives the torque must see the target as all the others have left it.
        self._bindings = sorted(bindings, key=lambda binding: binding.sets_torque)
        for first, second in combinations([each for each in bindings if each.sets_torque], 2):
            if set(first.actuators) & set(second.actuators):
                raise GpusimError(
                    f"{first.term.key} and {second.term.key} both give a joint's torque. Narrow"
                    " their `joints`."
                )
        self.models = [binding.model() for binding in self._bindings]

    def hold_lots(self, lot: float) -> None:
        """Give every episode this `joint.lot`. It takes effect only in an env that isn't fused."""
        for binding in self._bindings:
            binding.lots = (lot, lot)

    def bind(self, runner: TermRunner, strength: Tensor) -> list[Callable[[], None]]:
        """The calls to make before each step."""
        parts = zip(self._bindings, columns(self.models, "settings"), strict=True)
        params = self._env.sim.params
        return [each.bind(runner, params[SETTINGS][:, own], strength) for each, own in parts]
