"""Short forms, such as `randomize` and `commands.forward`, as the ordinary terms they stand for.

An entry that comes from a short form names it as its `section`. Its numbers keep the keys that the
user knows, and `collapse` can find it again when a stored task is changed by those keys.
"""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, cast

from gpusim.config.numbers import Fraction, Natural, Positive
from gpusim.config.task import Kind, TermTable
from gpusim.config.validation import Spec, build
from gpusim.errors import GpusimError, unknown

Values = dict[str, Any]
Randomizers = Callable[[Values], dict[str, Values]]  # from the keys of `randomize` to their events

_VELOCITY_KEYS = ("forward", "sideways", "yaw_rate", "seconds", "standing", "heading")
# The parameters of `velocity` that the curriculum sets, and their keys there.
_PRACTICE = {
    "slow": "slow_commands",
    "stop": "zero_commands",
    "fast": "fast_commands",
    "top_speed": "top_speed",
}
_OFF_MAP = {"time_out": True}


class BuiltInCurriculum(Spec):
    #: False spreads the envs over all levels of the terrain, and keeps the commands uniform. An
    #: evaluation sets it to false.
    enabled: bool = True
    #: The highest level of terrain that envs start on. Null is the last.
    start_level: Natural | None = None
    slow_commands: Fraction = 0.0  #: The share of the velocity commands that are scaled down.
    zero_commands: Fraction = 0.0  #: The share that are zero, where their ranges allow it.
    fast_commands: Fraction = 0.15  #: The share that approach `top_speed`, if there is one.
    #: Once the robot has a gait, its commands widen up to this speed as far as it succeeds. The
    #: unit is √(g L), for a robot that stands L high. Null keeps the commands within their ranges.
    top_speed: Positive | None = None
    #: Likewise, pushes grow up to this size. Null leaves only those of `randomize`.
    top_push: Positive | None = None


def expand(task: Values, randomizers: Randomizers) -> Values:
    """`task` with no short forms. Expanding it again changes nothing."""
    kind: str = build(cast(Any, Kind), task.get("kind", "legged"), "task.kind")
    if kind == "gymnasium":  # it has no terms
        return task
    task = collapse(task)
    velocity_keys = _VELOCITY_KEYS if kind == "legged" else ()
    ranges, commands = _split(task, "commands", velocity_keys)
    short, task["curriculum"] = _split(task, "curriculum", tuple(BuiltInCurriculum.model_fields))
    curriculum = build(BuiltInCurriculum, short, "task.curriculum")
    task["start_level"] = curriculum.start_level if curriculum.enabled else None
    task["commands"] = _with_velocity(commands, ranges, curriculum)

    randomize, motor = _pop(task, "randomize") or {}, _pop(task, "motor")
    reset = _pop(task, "reset") if "reset" in task else {}
    events: TermTable = {}
    if task.get("terrain") is not None:
        terminations = task["terminations"] = _pop(task, "terminations") or {}
        terminations["off_map"] = terminations.get("off_map") or dict(_OFF_MAP)
        if task["commands"].get("velocity") is not None:
            events |= _event("curriculum", "terrain_levels", {"enabled": curriculum.enabled})
    if ranges and curriculum.enabled and (curriculum.top_speed or curriculum.top_push):
        events |= _event("curriculum", "practice_falls", {})
        if curriculum.top_push:
            pushes = {"when": "step", "top_push": curriculum.top_push}
            events |= _event("curriculum", "practice_pushes", pushes)
    events |= randomizers(randomize) | _event("reset", "default_pose", {})
    if reset is not None:
        events |= _event("reset", "disturb", reset)
    task["events"] = events | (_pop(task, "events") or {})
    task["actuators"] = _with_motors(_pop(task, "actuators") or {}, randomize.get("latency"), motor)

    actions = _pop(task, "actions") or {}
    default = {"joints": {"func": "control" if task.get("own_actuators") else "servo_target"}}
    task["actions"] = actions if any(term is not None for term in actions.values()) else default
    from_pixels = kind == "cartpole_pixels"
    if from_pixels and build(bool, task.pop("state_for_critic", False), "task.state_for_critic"):
        task["observations"] = {"critic": {"cart_state": {}}} | (_pop(task, "observations") or {})
    return task


def collapse(task: Values) -> Values:
    """The inverse of `expand`. Where `task` has a short form's key as well, that wins."""
    task, short = deepcopy(task), dict[str, Any]()
    for table in ("commands", "events", "actuators"):
        entries = task[table] if isinstance(task.get(table), dict) else {}
        for name, entry in list(entries.items()):
            if isinstance(entry, dict) and isinstance(entry.get("section"), str):
                _restore(short, entries.pop(name))
    if (level := task.pop("start_level", None)) is not None:
        short.setdefault("curriculum", {})["start_level"] = level
    if (
        isinstance(task.get("terminations"), dict)
        and task["terminations"].get("off_map") == _OFF_MAP
    ):
        del task["terminations"]["off_map"]
    for section, values in short.items():
        given = task.get(section, {})
        both = isinstance(values, dict) and isinstance(given, dict)
        task[section] = values | given if both else task.get(section, values)
    return task


def _restore(short: Values, entry: Values) -> None:
    """Put an entry's parameters back under the keys of its short form."""
    section, _, own_key = entry.pop("section").partition(".")
    if own_key:  # the user's own randomiser
        short.setdefault(section, {})[own_key] = entry
    elif entry.get("func") == "default_pose":
        short.setdefault("reset", None)
    else:
        given = {key: entry[key] for key in entry if key not in ("func", "when")}
        if section == "commands":
            practice = {name: given.pop(key) for key, name in _PRACTICE.items() if key in given}
            short["curriculum"] = practice or {"enabled": False}
        elif section == "randomize":
            given.pop("joints", None)
        short[section] = (short.get(section) or {}) | given


def _pop(task: Values, key: str) -> Values | None:
    return build(dict[str, Any] | None, task.pop(key, None), f"task.{key}")


def _split(task: Values, table: str, short: tuple[str, ...]) -> tuple[Values, Values]:
    """A table's keys of its short form, and its terms."""
    entries, prefix = _pop(task, table) or {}, f"task.{table}."
    terms = {name: entry for name, entry in entries.items() if name not in short}
    for name, entry in terms.items():
        if short and not isinstance(entry, dict | None):
            raise unknown("key", prefix + name, (prefix + valid for valid in short))
    return {name: entries[name] for name in short if entries.get(name) is not None}, terms


def _with_velocity(commands: Values, ranges: Values, curriculum: BuiltInCurriculum) -> Values:
    if not ranges:
        return commands
    if commands.pop("velocity", None) is not None:
        raise GpusimError("task.commands.forward sets the command velocity. Rename your term.")
    if curriculum.enabled:
        practice = {key: getattr(curriculum, name) for key, name in _PRACTICE.items()}
        ranges = ranges | {key: value for key, value in practice.items() if value is not None}
    return {"velocity": {"section": "commands", **ranges}} | commands


def _event(section: str, func: str, given: Values) -> TermTable:
    return {f"{section}({func})": {"func": func, "section": section, "when": "reset", **given}}


def _with_motors(terms: Values, latency: Any, motor: Values | None) -> Values:
    """`randomize.latency` is a `delay`. `motor` is a `dc_motor`, in place of a default one."""
    if latency is not None:
        given = {"latency": latency, "joints": [".*"]}
        terms["randomize(latency)"] = {"func": "delay", "section": "randomize", **given}
    if motor is not None:
        if terms.get("dc_motor") == {}:
            del terms["dc_motor"]
        terms["motor"] = {"func": "dc_motor", "section": "motor", **motor}
    return terms
