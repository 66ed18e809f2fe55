"""A task's terms, with those that `reset`, `randomize`, `commands` and others are short for."""

from typing import Any

import mujoco

from gpusim.config import Fraction, Natural, Spec, build, to_plain
from gpusim.config.task import TaskSpec
from gpusim.env.terms.tables import (
    ActuatorTerm,
    CommandTerm,
    EventTerm,
    Function,
    TerminationTerm,
    Terms,
    make_term,
    read_terms,
)
from gpusim.errors import GpusimError, unknown
from gpusim.tasks.common import actuators, events, observations, randomize, terminations
from gpusim.tasks.library import FOR_ANY_ROBOT, LIBRARY
from gpusim.tasks.locomotion.commands import velocity
from gpusim.tasks.locomotion.terrain_curriculum import terrain_levels

_NOT_FELT = (observations.base_lin_vel, observations.base_height, observations.height_scan)
_VELOCITY_KEYS = ("forward", "sideways", "yaw_rate", "seconds", "standing", "heading")
_RANDOMIZERS: list[tuple[Function, str, tuple[str, ...]]] = [
    (randomize.masses, "startup", ("link_mass", "base_mass", "payload", "com", "armature")),
    (randomize.friction, "reset", ("friction",)),
    (randomize.joint_friction, "reset", ("joint_friction",)),
    (randomize.gains, "reset", ("kp", "kd", "motor_strength")),
    (randomize.encoder_offset, "reset", ("encoder_offset",)),
]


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
    plain = config.replace(actions=actions, commands=commands, curriculum=curriculum)
    if config.state_for_critic:
        plain = plain.replace(observations={"critic": {"cart_state": {}}, **config.observations})
    terms = read_terms(plain, LIBRARY if legged else FOR_ANY_ROBOT)
    if config.blind:
        seen = terms.observations.get("policy", {}).items()
        terms.observations["policy"] = {k: t for k, t in seen if t.function not in _NOT_FELT}

    if ranges:
        if "velocity" in terms.commands:
            raise GpusimError("task.commands.forward sets the command velocity. Rename your term.")
        if (practice := built_in_curriculum(config)).enabled:
            ranges |= {"slow": practice.slow_commands, "stop": practice.zero_commands}
        term = make_term(CommandTerm, velocity, ranges, "task.commands.velocity", "task.commands")
        terms.commands = {"velocity": term} | terms.commands
    terms.events = _built_in_events(config, "velocity" in terms.commands) + terms.events
    terms.actuators = _with_motor_models(config, terms.actuators)
    if config.terrain:
        key, given = "task.terminations.off_map", {"time_out": True}
        terms.terminations.setdefault(
            "off_map", make_term(TerminationTerm, terminations.off_map, given, key)
        )
    return terms


def _event(function: Function, when: str, section: str, given: dict[str, Any]) -> EventTerm:
    key = f"task.{section}({function.__name__})"
    return make_term(EventTerm, function, {"when": when, **given}, key, f"task.{section}")


def _built_in_events(config: TaskSpec, walks: bool) -> list[EventTerm]:
    found = []
    if config.terrain and walks:
        enabled = built_in_curriculum(config).enabled
        found.append(_event(terrain_levels, "reset", "curriculum", {"enabled": enabled}))
    ranges = {key: value for key, value in to_plain(config.randomize).items() if value is not None}
    for function, when, keys in _RANDOMIZERS:
        if given := {key: ranges[key] for key in keys if key in ranges}:
            found.append(_event(function, when, "randomize", given))
    found.append(_event(events.default_pose, "reset", "reset", {}))
    if config.reset:
        found.append(_event(events.disturb, "reset", "reset", to_plain(config.reset)))
    if "push_speed" in ranges:
        given = {key: ranges[key] for key in ("push_speed", "push_seconds")}
        found.append(_event(events.random_pushes, "step", "randomize", given))
    return found


def _with_motor_models(config: TaskSpec, own: dict[str, ActuatorTerm]) -> dict[str, ActuatorTerm]:
    """`randomize.latency` is a `delay`. `motor` is a `dc_motor`, in place of a default one."""
    terms = dict(own)
    if (latency := to_plain(config.randomize)["latency"]) is not None:
        key, given = "task.randomize(latency)", {"latency": latency, "joints": [".*"]}
        terms[key] = make_term(ActuatorTerm, actuators.delay, given, key, "task.randomize")
    if config.motor:
        if config.actuators.get("dc_motor") == {}:
            del terms["dc_motor"]
        key, given = "task.motor", to_plain(config.motor)
        terms[key] = make_term(ActuatorTerm, actuators.dc_motor, given, key)
    return terms


def per_env_fields(config: TaskSpec, model: mujoco.MjModel) -> list[str]:
    """The fields of the model that the task varies."""
    varied = [names for key, names in randomize.FIELDS.items() if getattr(config.randomize, key)]
    names = [*(name for group in varied for name in group), *config.per_env]
    pairs = ["pair_friction"] if "geom_friction" in names and model.npair else []
    return list(dict.fromkeys(names + pairs))
