"""Terms: the functions of the env that a task names in YAML, with their checked parameters."""

import dataclasses
import inspect
import typing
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
    table = "actions"
    arguments = ("env", "action")

    joints: list[str] | None = None  # the function gets it too, if it asks
    drive: Drive | None = None  # what the function returns. None: what the actuators take already
    size: Count | None = None  # of its part of the action. None: one per joint
    servos: bool = False  # it needs them, as any term with a `drive` does
    choices: Count | None = None  # the action is one integer below this


@dataclass(frozen=True, kw_only=True)
class ActuatorTerm(Term):
    table = "actuators"
    arguments = ("env", "joint")

    joints: list[str] | None = None


@dataclass(frozen=True, kw_only=True)
class CommandTerm(Term):
    table = "commands"
    adjustable = ("seconds",)

    seconds: Positive | None = None  # between draws. None: once per episode
    unit: str = ""  # for the viewer, as is the next
    measured: str | None = None  # the reading of `env.state` that should follow the command


class Interval(Spec):
    every: Positive  # s


@dataclass(frozen=True, kw_only=True)
class EventTerm(Term):
    table = "events"
    arguments = ("env", "mask")

    when: Literal["startup", "reset", "step"] | Interval
    symmetric: bool = False  # it treats left and right alike

    @property
    def per_env(self) -> list[str]:
        """The fields of the model that it writes, with the parameters that it has been given."""
        fields = self.declared.per_env
        if isinstance(fields, Mapping):
            return [name for key in fields if self.values.get(key) for name in fields[key]]
        return [fields] if isinstance(fields, str) else list(fields)


@dataclass(frozen=True, kw_only=True)
class CurriculumTerm(Term):
    table = "curriculum"
    arguments = ("env", "log")


@dataclass(frozen=True, kw_only=True)
class ObservationTerm(Term):
    table = "observations"

    scale: float = 1.0
    noise: NonNegative = 0.0


@dataclass(frozen=True, kw_only=True)
class RewardTerm(Term):
    table = "rewards"
    adjustable = ("weight",)

    weight: float


@dataclass(frozen=True, kw_only=True)
class TerminationTerm(Term):
    table = "terminations"

    time_out: bool = False  # it truncates the episode, and isn't a failure


@dataclass(frozen=True, kw_only=True)
class MetricTerm(Term):
    table = "metrics"

    when: Literal["step", "end"] = "step"  # what its mean is over: steps, or the episodes' ends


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
