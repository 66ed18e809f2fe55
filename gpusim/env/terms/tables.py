"""Terms: the functions of the env that a task names in YAML, with their checked parameters."""

import dataclasses
import inspect
import typing
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from gpusim.config import Count, NonNegative, Positive, Spec, build
from gpusim.config.imports import import_owner, split_name
from gpusim.config.task import TaskSpec, TermTable
from gpusim.env.declaration import Declaration, Function, declaration_of, is_built_in
from gpusim.env.terms.schedules import read_value
from gpusim.errors import GpusimError, unknown

Library = Mapping[str, Mapping[str, Function]]  # the built-in terms: by table, then by name
Drive = Literal["position", "velocity", "torque"]


@dataclass(frozen=True, kw_only=True)
class Term:
    """The fields that a subclass adds are that kind's own keys, which the function doesn't get."""

    table: ClassVar[str]
    arguments: ClassVar[tuple[str, ...]] = ("env",)  # what the env passes, before the parameters
    adjustable: ClassVar[tuple[str, ...]] = ()  # the own keys that may be scheduled

    key: str  # such as "task.rewards.tilt"
    section: str  # where the config has its parameters: `key`, unless it has a short form
    function: Function
    params: dict[str, Any]  # those that the config gives
    defaults: dict[str, Any]  # the others
    kinds: dict[str, Any]  # the annotation of each parameter and own key

    @property
    def built_in(self) -> bool:
        return is_built_in(self.function)

    @property
    def declared(self) -> Declaration:
        return declaration_of(self.function)

    @property
    def values(self) -> dict[str, Any]:
        return self.defaults | self.params


@dataclass(frozen=True, kw_only=True)
class ActionTerm(Term):
    """An action term gets its columns of the action, and returns a control for each joint."""

    table = "actions"
    arguments = ("env", "action")

    #: The joints that it drives, by name or pattern. Null is all. The function gets this too, if it
    #: has a parameter of that name.
    joints: list[str] | None = None
    #: What the function returns. With null, it is whatever the actuators already take.
    drive: Drive | None = None
    size: Count | None = None  #: The length of its part of the action. Null is one per joint.
    servos: bool = False  #: Whether it needs servos, as any term with a `drive` does.
    gripper: bool = False  #: It drives the robot's gripper, which other terms then leave alone.
    choices: Count | None = None  #: Makes the action discrete: one integer below this number.


@dataclass(frozen=True, kw_only=True)
class ActuatorTerm(Term):
    """An actuator term runs for each joint at every physics substep, and changes its `joint`."""

    table = "actuators"
    arguments = ("env", "joint")

    joints: list[str] | None = None  #: The joints that it models, by name or pattern. Null is all.


@dataclass(frozen=True, kw_only=True)
class CommandTerm(Term):
    """A command term returns a draw of shape (envs, n), which holds until the next is due.

    One that takes `(env, mask)` is called at every step and returns the present value. Its `mask`
    marks the envs that are due for a draw.
    """

    table = "commands"
    adjustable = ("seconds",)

    seconds: Positive | None = None  #: The time between two draws. Null draws once per episode.
    unit: str = ""  #: The unit that the viewer shows.
    measured: str | None = None  #: The reading of `env.state` that the viewer shows beside it.


class Interval(Spec):
    every: Positive  # s


@dataclass(frozen=True, kw_only=True)
class EventTerm(Term):
    """An event changes the envs of `mask`, and no others."""

    table = "events"
    arguments = ("env", "mask")

    #: When it runs. `every` counts seconds of the episode.
    when: Literal["startup", "reset", "step"] | Interval
    symmetric: bool = False  #: Whether it treats left and right alike.

    @property
    def per_env(self) -> list[str]:
        """The fields of the model that it writes, with the parameters that it has been given."""
        fields = self.declared.per_env
        if isinstance(fields, Mapping):
            fields = [name for key in fields if self.values.get(key) for name in fields[key]]
        names = [fields] if isinstance(fields, str) else fields
        return [name.format_map(defaultdict(str, self.values)) for name in names]


@dataclass(frozen=True, kw_only=True)
class CurriculumTerm(Term):
    """A curriculum is ordinary Python that gets the latest log, and may change the task."""

    table = "curriculum"
    arguments = ("env", "log")


@dataclass(frozen=True, kw_only=True)
class ObservationTerm(Term):
    """An observation term returns a tensor of shape (envs, n)."""

    table = "observations"

    scale: float = 1.0  #: The factor on the term's value.
    noise: NonNegative = 0.0  #: The half-width of uniform noise, which is added before scaling.

    def measured(self, env: Any) -> bool | None:
        declared = self.declared.measured
        return declared(env, **self.values) if callable(declared) else declared


@dataclass(frozen=True, kw_only=True)
class RewardTerm(Term):
    """A reward term returns a tensor of shape (envs,). A cost needs a negative weight."""

    table = "rewards"
    adjustable = ("weight",)

    weight: float  #: The factor on the term's value.


@dataclass(frozen=True, kw_only=True)
class TerminationTerm(Term):
    """A termination term returns a boolean for each env, which is true where the episode ends."""

    table = "terminations"

    time_out: bool = False  #: With true it truncates the episode, which is no failure.


@dataclass(frozen=True, kw_only=True)
class MetricTerm(Term):
    """A metric returns a tensor of shape (envs,). The log and the evaluation give its mean."""

    table = "metrics"

    #: Whether the mean is over all steps, or over the episodes' last states.
    when: Literal["step", "end"] = "step"


@dataclass
class Terms:
    """Each table is in the order in which its terms run."""

    actions: dict[str, ActionTerm] = field(default_factory=dict)
    actuators: dict[str, ActuatorTerm] = field(default_factory=dict)
    commands: dict[str, CommandTerm] = field(default_factory=dict)
    events: list[EventTerm] = field(default_factory=list)
    curriculum: dict[str, CurriculumTerm] = field(default_factory=dict)
    observations: dict[str, dict[str, ObservationTerm]] = field(default_factory=dict)
    rewards: dict[str, RewardTerm] = field(default_factory=dict)
    terminations: dict[str, TerminationTerm] = field(default_factory=dict)
    metrics: dict[str, MetricTerm] = field(default_factory=dict)

    def per_env(self) -> list[str]:
        return list(dict.fromkeys(name for event in self.events for name in event.per_env))


T = TypeVar("T", bound=Term)


def read_terms(config: TaskSpec, library: Library) -> Terms:
    """The terms of a config that has no short forms."""

    def table(kind: type[T], entries: Mapping[str, Any] | None, place: str = "") -> dict[str, T]:
        terms = {}
        for name, entry in (entries or {}).items():
            key = f"task.{place or kind.table}.{name}"
            if entry is not None:
                given = build(dict[str, Any], entry, key)
                func = build(str, given.pop("func", name), f"{key}.func")
                # An entry that a short form stands for has the keys that the user knows it by.
                if section := build(str, given.pop("section", ""), f"{key}.section"):
                    key = key if section == kind.table else f"task.{name}"
                function = _find(func, key, library.get(kind.table, {}))
                terms[name] = _make_term(kind, function, given, key, section and f"task.{section}")
        return terms

    def group(name: str, entries: TermTable | None) -> dict[str, ObservationTerm]:
        return table(ObservationTerm, entries, f"observations.{name}")

    groups = {name: group(name, entries) for name, entries in config.observations.items()}
    groups = {name: terms for name, terms in groups.items() if terms}
    if "policy" not in groups and not config.cameras.get("policy"):
        raise GpusimError("task.observations.policy must have at least one term.")
    for name in config.history:
        if name not in groups:
            raise unknown("group in task.history", name, groups)
    return Terms(
        actions=table(ActionTerm, config.actions),
        actuators=table(ActuatorTerm, config.actuators),
        commands=table(CommandTerm, config.commands),
        events=list(table(EventTerm, config.events).values()),
        curriculum=table(CurriculumTerm, config.curriculum),
        observations=groups,
        rewards=table(RewardTerm, config.rewards),
        terminations=table(TerminationTerm, config.terminations),
        metrics=table(MetricTerm, config.metrics),
    )


def _make_term(
    kind: type[T], function: Function, given: Mapping[str, Any], key: str, section: str = ""
) -> T:
    """Check `given` against the kind's own keys and the function's annotations."""
    section = section or key
    own = {f.name: f for f in dataclasses.fields(kind) if f.name not in Term.__dataclass_fields__}
    parameters = _parameters(kind, function, key)
    given = {**declaration_of(function).keys, **given}
    for name in given:
        if name not in own and name not in parameters:
            raise unknown(f"key of {section}", name, ["func", *own, *parameters])
    required = [name for name, p in parameters.items() if p.default is p.empty]
    for name in [*required, *(k for k, f in own.items() if f.default is dataclasses.MISSING)]:
        if name not in given:
            choices = " It is startup, reset, step or {every: SECONDS}." if name == "when" else ""
            raise GpusimError(f"{section}.{name} must be set.{choices}")

    own_kinds = typing.get_type_hints(kind, include_extras=True)
    kinds = dict.fromkeys(parameters, Any) | _annotations(function)
    kinds |= {name: own_kinds[name] for name in own}

    def read(name: str) -> Any:
        place = f"{section}.{name}"
        if name == "when" and kind is EventTerm:
            return _read_when(given[name], place)
        fixed = name in own and name not in kind.adjustable
        return (build if fixed else read_value)(kinds[name], given[name], place)

    values = {name: read(name) for name in given}
    passed = [name for name in parameters if name not in own or name == "joints"]
    return kind(
        key=key,
        section=section,
        function=function,
        params={name: values[name] for name in passed if name in values},
        defaults={
            name: _default(parameters[name].default, kinds[name])
            for name in passed
            if name not in values
        },
        kinds=kinds,
        **{name: values[name] for name in own if name in values},
    )


def _read_when(value: Any, key: str) -> str | Interval:
    if isinstance(value, dict):
        return build(Interval, value, key)
    if value not in ("startup", "reset", "step"):
        raise unknown(key, value, ["startup", "reset", "step", "{every: SECONDS}"])
    return value


def takes_mask(function: Function) -> bool:
    return list(inspect.signature(function).parameters)[1:2] == ["mask"]


def _parameters(kind: type[Term], function: Function, key: str) -> dict[str, inspect.Parameter]:
    """Those that the config gives values to."""
    parameters = list(inspect.signature(function).parameters.values())
    passed = len(kind.arguments) + (kind is CommandTerm and takes_mask(function))
    if len(parameters) < passed:
        raise GpusimError(
            f"{key}: {function.__name__} must start with the parameters"
            f" ({', '.join(kind.arguments)})."
        )
    return {parameter.name: parameter for parameter in parameters[passed:]}


def _annotations(function: Function) -> dict[str, Any]:
    try:
        return typing.get_type_hints(function, include_extras=True)
    except NameError:  # annotations that exist for a type checker alone
        return {}


def _default(value: Any, kind: Any) -> Any:
    """`height: float = 1` is a float too."""
    plain = typing.get_args(kind)[0] if typing.get_origin(kind) is Annotated else kind
    return float(value) if plain is float and type(value) is int else value


def _find(func: str, key: str, built_in: Mapping[str, Function]) -> Function:
    """A built-in term, or the user's `module.function`."""
    path, name = split_name(func)
    terms = terms_in(vars(import_owner(func, f"{key}.func"))) if path else built_in
    if name not in terms:
        place = f" in {path} (a term's first parameter is `env`)" if path else ""
        raise unknown(f"term{place} at {key}:", name, terms)
    return terms[name]


def terms_in(namespace: Mapping[str, Any]) -> dict[str, Function]:
    """Only functions written as terms, so that a stored config can't name just any callable."""
    return {
        name: function
        for name, function in namespace.items()
        if inspect.isfunction(function)
        and not name.startswith("_")
        and list(inspect.signature(function).parameters)[:1] == ["env"]
    }
