"""A task's terms, with those that `reset`, `randomize`, `commands` and others are short for."""

from typing import Any

from gpusim.config import Fraction, Natural, Spec, build, to_plain
from gpusim.config.task import TaskSpec, TermTable
from gpusim.env.terms.tables import Terms, read_terms
from gpusim.errors import GpusimError, unknown
from gpusim.tasks.library import FOR_ANY_ROBOT, LIBRARY, randomizer_events

_VELOCITY_KEYS = ("forward", "sideways", "yaw_rate", "seconds", "standing", "heading")


class BuiltInCurriculum(Spec):
    enabled: bool = True
    start_level: Natural | None = None
    slow_commands: Fraction = 0.0
    zero_commands: Fraction = 0.0


_CURRICULUM_KEYS = tuple(BuiltInCurriculum.model_fields)


def _split(
    table: dict[str, Any], short: tuple[str, ...], key: str
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keys of the short form, and the terms."""
    terms = {name: entry for name, entry in table.items() if name not in short}
    for name, entry in terms.items():
        if short and not isinstance(entry, dict | None):
            raise unknown("key", f"{key}.{name}", (f"{key}.{valid}" for valid in short))
    return {name: table[name] for name in short if table.get(name) is not None}, terms


def built_in_curriculum(config: TaskSpec) -> BuiltInCurriculum:
    short, _ = _split(config.curriculum, _CURRICULUM_KEYS, "task.curriculum")
    return build(BuiltInCurriculum, short, "task.curriculum")


def task_terms(config: TaskSpec) -> Terms:
    legged = config.kind == "legged"
    ranges, commands = _split(config.commands or {}, _VELOCITY_KEYS * legged, "task.commands")
    _, curriculum = _split(config.curriculum, _CURRICULUM_KEYS, "task.curriculum")
    actions = config.actions
    if all(term is None for term in actions.values()):
        actions = {"joints": {"func": "control" if config.own_actuators else "servo_target"}}
    if ranges:
        if commands.get("velocity") is not None:
            raise GpusimError("task.commands.forward sets the command velocity. Rename your term.")
        if (practice := built_in_curriculum(config)).enabled:
            ranges |= {"slow": practice.slow_commands, "stop": practice.zero_commands}
        commands = {"velocity": None} | commands | {"velocity": {"section": "commands", **ranges}}
    observations, terminations = config.observations, config.terminations
    if config.state_for_critic:
        observations = {"critic": {"cart_state": {}}, **observations}
    if config.terrain and terminations.get("off_map") is None:
        terminations = terminations | {"off_map": {"time_out": True}}
    plain = config.replace(
        actions=actions,
        actuators=_with_motor_models(config),
        commands=commands,
        events=_built_in_events(config, commands.get("velocity") is not None) | config.events,
        curriculum=curriculum,
        observations=observations,
        terminations=terminations,
    )
    return read_terms(plain, LIBRARY if legged else FOR_ANY_ROBOT)


def _built_in_events(config: TaskSpec, walks: bool) -> TermTable:
    found: TermTable = {}

    def add(section: str, func: str, given: dict[str, Any]) -> None:
        found[f"{section}({func})"] = {"func": func, "section": section, "when": "reset", **given}

    if config.terrain and walks:
        add("curriculum", "terrain_levels", {"enabled": built_in_curriculum(config).enabled})
    found |= randomizer_events(config.randomize)
    add("reset", "default_pose", {})
    if config.reset:
        add("reset", "disturb", to_plain(config.reset))
    return found


def _with_motor_models(config: TaskSpec) -> TermTable:
    """`randomize.latency` is a `delay`. `motor` is a `dc_motor`, in place of a default one."""
    terms = dict(config.actuators)
    if (latency := config.randomize.get("latency")) is not None:
        given = {"latency": latency, "joints": [".*"]}
        terms["randomize(latency)"] = {"func": "delay", "section": "randomize", **given}
    if config.motor:
        if terms.get("dc_motor") == {}:
            del terms["dc_motor"]
        terms["motor"] = {"func": "dc_motor", "section": "motor", **to_plain(config.motor)}
    return terms
