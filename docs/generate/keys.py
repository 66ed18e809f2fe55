"""The keys of the commands, of a task and of the algorithms."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args, get_type_hints

from pydantic import BaseModel

from generate.markdown import REQUIRED, attribute_docs, docstring, table, type_name, value
from generate.terms import parameters
from gpusim.cli import VERBS
from gpusim.compose.configs import BUILT_IN, Configs
from gpusim.config.algo import AnyAlgo
from gpusim.config.camera import CameraConfig
from gpusim.config.expand import BuiltInCurriculum
from gpusim.config.lidar import LidarConfig
from gpusim.config.robot import RobotSpec
from gpusim.config.task import MotionConfig, ObjectConfig, TaskSpec
from gpusim.config.terrain import Shares, TerrainConfig
from gpusim.env.declaration import declaration_of
from gpusim.tasks.library import LIBRARY
from gpusim.text_files import read_yaml

PARTS_OF_A_TASK = {
    "robot": RobotSpec,
    "objects.NAME": ObjectConfig,
    "cameras.NAME": CameraConfig,
    "lidars.NAME": LidarConfig,
    "terrain": TerrainConfig,
    "terrain.shares": Shares,
    "curriculum": BuiltInCurriculum,
}

# For where these have no comment.
_USUAL_KEYS = {
    "backend": "the physics engine: auto, fused, mjwarp, mjx or mujoco",
    "compile": "apply torch.compile to the networks",
    "device": "auto, cpu, cuda or cuda:N",
    "num_envs": "how many envs step together",
    "repeats": "how many times each rate is timed",
    "seed": "the seed of the random numbers",
    "tasks": "the tasks to measure; write it as task=...",
    "threads": "for the physics and PyTorch; null takes every core",
}

_COMMANDS = """# Commands

Every command has the form `gpusim VERB key=value ...`, and `gpusim VERB --help` prints the keys
that this page lists.

| flag | effect |
| --- | --- |
| `--config-dir FOLDER` | Looks in that folder for your own terms, networks and configs |
| `--cfg job` | Prints all the settings, and runs nothing |
| `--multirun` | Runs [a sweep](../serving.md#sweeps) over values such as `seed=0,1,2` |"""

_TASK = """# Task and robot keys

These are the keys of a task's file. On the command line they start with `task.`, as in
`task.episode_seconds=10`. The defaults are those of an empty task. A task that builds on a built-in
one starts from the values in that one's file."""

_SHORT_FORMS = """## Short forms

These keys stand for [built-in terms](terms.md), and take those terms' parameters.

| key | stands for |
| --- | --- |
| `commands.forward` and its like | A legged task's command [`velocity`](terms.md#velocity) |
| `reset` | The event [`disturb`](terms.md#disturb), at every reset. `reset: null` leaves it out. |
| `motor` | The actuator model [`dc_motor`](terms.md#dc_motor) |
| `randomize.latency` | The actuator model [`delay`](terms.md#delay), in whole control steps |

The other keys of `randomize` belong to these events:"""

_ALGORITHMS = """# Algorithm keys

Choose an algorithm with `algo=NAME`, and set its keys as `algo.KEY=VALUE`. The defaults below apply
only where the task's `tuned` table has no value of its own, as
[Training](../training.md#where-the-settings-come-from) explains."""


def commands_page() -> Iterator[str]:
    yield _COMMANDS
    for verb, (purpose, groups) in VERBS.items():
        yield f"## {verb}"
        yield f"`gpusim {verb}`: {purpose}."
        chosen = [[f"`{name}`", "", _choices(name)] for name in groups]
        yield _commented_keys(BUILT_IN / f"{verb}.yaml", chosen)
        for name, path in Configs().options(verb).items():
            yield f"### {verb}={name}"
            yield _commented_keys(path, [])


def _choices(group: str) -> str:
    if group == "task":
        return "A [built-in task](task.md#built-in-tasks), or your own YAML file"
    return "One of " + ", ".join(f"`{name}`" for name in Configs().options(group))


def _commented_keys(path: Path, rows: list[list[str]]) -> str:
    """`--help` prints these files, so the comment beside a key is its description."""
    text = path.read_text(encoding="utf-8")
    for key, default in read_yaml(path).items():
        if key != "defaults":
            found = re.search(rf"(?m)^{key}:.*?  # (.*(?:\n +# .*)*)", text)
            comment = re.sub(r"\n +# ", " ", found[1]).removesuffix(" Its keys:") if found else ""
            rows.append([f"`{key}`", value(default), comment or _USUAL_KEYS.get(key, "")])
    return table(["key", "default", "meaning"], rows)


def task_page() -> Iterator[str]:
    yield _TASK
    yield _fields(TaskSpec)
    for key, kind in PARTS_OF_A_TASK.items():
        yield f"## `{key}`"
        yield docstring(kind) if kind.__doc__ else ""
        yield _fields(kind)
    yield _SHORT_FORMS
    rows = [
        [f"`randomize.{key[1:]}", kind, f"[`{name}`](terms.md#{name})"]
        for name, function in LIBRARY["events"].items()
        if "randomizer" in declaration_of(function).kinds
        for key, kind, _ in parameters(function)
    ]
    yield table(["key", "type", "event"], rows)
    yield "## Built-in tasks"
    yield table(["task", "builds on", "purpose"], map(_task, Configs().options("task").values()))


def _task(path: Path) -> list[str]:
    bases = [f"`{name}`" for name in read_yaml(path).get("defaults", []) if name != "_self_"]
    comment = re.match(r"(# .*\n)*", path.read_text(encoding="utf-8"))
    purpose = " ".join(line[2:] for line in comment[0].splitlines()) if comment else ""
    return [f"[`{path.stem}`](../../conf/task/{path.name})", ", ".join(bases), purpose]


def algorithms_page() -> Iterator[str]:
    yield _ALGORITHMS
    for kind in get_args(AnyAlgo):
        [name] = get_args(kind.model_fields["name"].annotation)
        preset = read_yaml(BUILT_IN / f"algo/{name}.yaml")["preset"]
        yield f"## {name}"
        yield "`num_envs` is {num_envs:,}, and `total_steps` is {total_steps:,}.".format(**preset)
        yield _fields(kind, preset, without="name")


def _fields(kind: type[BaseModel], preset: dict[str, Any] | None = None, without: str = "") -> str:
    meanings, hints, rows = attribute_docs(kind), get_type_hints(kind, include_extras=True), []
    fields = kind.model_fields.items()  # a task inherits those of clips, which few readers need
    for name, field in sorted(fields, key=lambda item: item[0] in MotionConfig.model_fields):
        default = REQUIRED if field.is_required() else field.get_default(call_default_factory=True)
        meaning = meanings.get(name) or field.description or ""
        if name != without:
            cells = [type_name(hints[name]), value((preset or {}).get(name, default)), meaning]
            rows.append([f"`{name}`", *cells])
    return table(["key", "type", "default", "meaning"], rows)
