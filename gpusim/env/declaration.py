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
    status: Callable[..., dict[str, str]] | None = None  # rows for the viewer's first table


@dataclass(frozen=True)
class Declaration:
    """The keywords of `@term`. Where one is left out, gpusim makes the cautious assumption."""

    kinds: tuple[Kind, ...] = ()
    #: What an observation's columns are: one for each of the "joints" or "actions", the values of a
    #: "command", or "other" ones. An export reorders the first two with the joints. Without it, an
    #: export finds out or refuses.
    columns: Columns | None = None
    #: `rule(symmetry, **parameters)` gives the `Reflection` of an observation, a command or an
    #: action. Without it, training does without symmetry.
    mirror: Function | None = None
    #: Whether a real robot can know this observation. Without it, `blind` tries the term. It may
    #: be a function, `rule(env, **parameters)`.
    measured: bool | Function | None = None
    #: The observation is the reading of a sensor with this name, which an exported controller takes
    #: as an input. Without it, the controller computes the observation.
    sensor: str | None = None
    #: The fields of `sim.params` that an event writes: a list, or a list for each of its
    #: parameters. "geom_size:{object}" is that of the body which the parameter `object` names.
    #: Without it, the task must list them in its own `per_env`.
    per_env: Sequence[str] | Mapping[str, Sequence[str]] = ()
    #: For a metric that a task names `success`: `rule(figures)` takes an evaluation's figures, and
    #: gives a dict for its summary, with a sentence under "verdict".
    verdict: Function | None = None
    display: Display = Display()
    linear: Function | None = None  # (env, **parameters) -> the Linear of an action
    keys: Mapping[str, Any] = field(default_factory=dict)


def term(*kinds: Kind, **facts: Any) -> Callable[[F], F]:
    """Declare a function as a term of these kinds.

    The kinds are "action", "actuator", "command", "curriculum", "event", "metric", "observation",
    "randomizer", "reward" and "termination". A randomizer is an event that `task.randomize` can
    name, and that runs at every reset unless it declares another `when`.

    A keyword is either a field of `Declaration`, or the default of one of the keys that this kind
    of term has in a task, such as `when` or `drive`.
    """
    for kind in kinds or [None]:
        if kind not in get_args(Kind):
            raise unknown("kind of term in @term(...):", kind, get_args(Kind))
    if (columns := facts.get("columns")) not in (None, *get_args(Columns)):
        raise unknown("value of `columns` in @term(...):", columns, get_args(Columns))
    own = {name: facts.pop(name) for name in list(facts) if name in Declaration.__match_args__}
    keys = {"when": "reset"} | facts if "randomizer" in kinds else facts
    return declare(kinds=kinds, keys=keys, **own)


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
