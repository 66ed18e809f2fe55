"""`@term`: what a function declares about itself. All that needs a fact about a term asks here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar, get_args

from gpusim.errors import unknown

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)

Kind = Literal[
    "action",
    "actuator",
    "command",
    "curriculum",
    "event",
    "metric",
    "observation",
    "randomizer",
    "reward",
    "termination",
]
Columns = Literal["joints", "actions", "command", "other"]


@dataclass(frozen=True)
class Channel:
    """One of a command's values."""

    name: str
    unit: str
    range: tuple[float, float]


@dataclass(frozen=True)
class Display:
    """How `gpusim play` shows a command. Each function takes the env, and runs between steps."""

    channels: Callable[..., list[Channel]] | None = None  # it gets the term's parameters too
    measured: Function | None = None  # what the robot does, in the command's shape
    ghost: Function | None = None  # (envs, nq): a pose to imitate. The command can't be steered
    point: bool = False  # the command is a place in the world


@dataclass(frozen=True)
class Declaration:
    """None means that nothing is known, so a plain function gets the cautious answer."""

    kinds: tuple[Kind, ...] = ()
    columns: Columns | None = None
    mirror: Function | None = None
    measured: bool | None = None
    sensor: str | None = None
    per_env: Sequence[str] | Mapping[str, Sequence[str]] = ()
    display: Display = Display()
    linear: Function | None = None
    keys: Mapping[str, Any] = field(default_factory=dict)


def term(
    *kinds: Kind,
    columns: Columns | None = None,
    mirror: Function | None = None,
    measured: bool | None = None,
    sensor: str | None = None,
    per_env: Sequence[str] | Mapping[str, Sequence[str]] = (),
    display: Display | None = None,
    linear: Function | None = None,
    **keys: Any,
) -> Callable[[F], F]:
    """Declare a function as a term of these kinds.

    A "randomizer" is an event, at every reset by default, that `task.randomize` can name.

    Args:
        columns: What an observation's columns stand for: one for each driven joint, one for each
            action, the values of a command, or something that no order of the joints changes.
        mirror: `(symmetry, **parameters) -> Reflection`: the term's value as seen in a mirror.
        measured: Whether a real robot can know this observation.
        sensor: The observation is this sensor's reading, which an export takes as an input.
        per_env: The model's fields that an event writes; or those of each of its parameters.
        display: How the viewer shows a command.
        linear: `(env, **parameters) -> Linear`, for an action whose control is linear in it.
        keys: Defaults for the keys of its kind, such as an event's `when`.
    """
    for kind in kinds or [None]:
        if kind not in get_args(Kind):
            raise unknown("kind of term in @term(...):", kind, get_args(Kind))
    if columns not in (None, *get_args(Columns)):
        raise unknown("value of `columns` in @term(...):", columns, get_args(Columns))
    facts = {
        "columns": columns,
        "mirror": mirror,
        "measured": measured,
        "sensor": sensor,
        "per_env": [per_env] if isinstance(per_env, str) else per_env,
        "display": display,
        "linear": linear,
    }
    given = {name: fact for name, fact in facts.items() if fact not in (None, ())}
    if "randomizer" in kinds:
        keys = {"when": "reset"} | keys
    return declare(kinds=kinds, keys=keys, **given)


def declare(**facts: Any) -> Callable[[F], F]:
    """A decorator that adds these fields to a function's `Declaration`."""

    def mark(function: F) -> F:
        vars(function)["_declared"] = function, replace(declaration_of(function), **facts)
        return function

    return mark


def declaration_of(function: Function) -> Declaration:
    """`functools.wraps` copies a declaration to a wrapper, which may return anything.

    So a wrapper keeps what the inner term needs, and loses what is said about its value. It keeps
    a mirror rule only if the user wrote that too.
    """
    owner, declared = getattr(function, "_declared", (function, Declaration()))
    if owner is function:
        return declared
    return Declaration(
        kinds=declared.kinds,
        mirror=None if is_built_in(owner) else declared.mirror,
        per_env=declared.per_env,
        display=declared.display,
        keys={name: value for name, value in declared.keys.items() if name != "symmetric"},
    )


def is_built_in(function: Function) -> bool:
    """Whether its code is gpusim's. `functools.wraps` copies `__module__`, but not the globals."""
    return getattr(function, "__globals__", {}).get("__name__", "").startswith("gpusim.")
