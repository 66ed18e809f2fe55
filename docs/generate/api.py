"""The public functions and classes, and what a term may read."""

import inspect
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import gpusim
from generate.markdown import attribute_docs, docstring, table, type_name
from gpusim import config
from gpusim.backends.simulator import Bodies
from gpusim.deploy.policy import Policy
from gpusim.env import mirror
from gpusim.env.declaration import Declaration
from gpusim.env.kinds.actuators import Joint
from gpusim.env.sensors import Imu, Sensor
from gpusim.env.state.clock import Clock
from gpusim.env.state.frames import Frame
from gpusim.env.state.ground import Ground
from gpusim.env.state.indices import ModelIndices
from gpusim.env.state.loops import Loops
from gpusim.env.state.readings import Readings
from gpusim.env.state.term_memory import TermMemory
from gpusim.render.camera import Camera, Frames
from gpusim.service.client import status
from gpusim.tasks.locomotion.gait import FootReadings, Gait

# A member is listed if it has a docstring or a `#:` comment, unless it is one of these.
_INTERNAL = {
    gpusim.Env: "command_columns final_metrics has_mirror load_progress log_interval parameters"
    " read_state set_ranks stages stagger",
    gpusim.Simulator: "bytes_per_env geometry moved",
    gpusim.Run: "checkpoint_path checkpoints load save task with_inputs",
    Bodies: "from_cvel",
    Clock: "continue_from tick",
    Frame: "moved",
    Ground: "place",
    TermMemory: "clear constant indices protected scratch set_up trial",
    FootReadings: " ".join(vars(Readings).keys() - {"base_height"}),
    Gait: "after_step before_step",
    Imu: "after_step before_step",
}
_READ_BY_TERMS = {
    "env.state": Readings,
    "env.state, in a legged task": FootReadings,
    "env.state.body(name)": Frame,
    "env.gait": Gait,
    "env.imu(site)": Imu,
    "env.memory": TermMemory,
    "env.parts": ModelIndices,
    "env.ground": Ground,
    "env.loops": Loops,
    "env.clock": Clock,
}
_RULES = (mirror.scalar, mirror.vector, mirror.axial_vector, mirror.per_joint, mirror.per_foot)
_ANNOTATIONS = "Positive NonNegative Fraction Count Natural Range PositiveRange NonNegativeRange"


def functions_page() -> Iterator[str]:
    yield "# Python API"
    yield "These are the names in `gpusim`. [What terms use](env.md) has those for writing terms."
    public = {name: getattr(gpusim, name) for name in gpusim.__all__}
    yield "## Functions"
    for thing in [*filter(inspect.isfunction, public.values()), status]:
        prefix = "gpusim" if thing.__name__ in public else thing.__module__
        yield f"### `{thing.__name__}`"
        yield f"`{prefix}.{_signature(thing)}`"
        yield docstring(thing)
    yield "## Classes"
    for kind in [*filter(inspect.isclass, public.values()), Policy, Bodies, Camera, Frames]:
        yield from _class(f"### `{kind.__name__}`", kind)


def env_page() -> Iterator[str]:
    yield "# What terms use"
    yield (
        "A term gets the [`Env`](api.md#env), whose parts this page describes."
        " [Writing terms](../terms.md) shows them in use."
    )
    for name, kind in _READ_BY_TERMS.items():
        yield from _class(f"## {name}", kind)
    yield from _class("## The joint of an actuator term", Joint)
    yield from _class("## gpusim.env.sensors.Sensor", Sensor)
    yield from _class("## Declaration", Declaration)
    yield "## gpusim.env.mirror"
    yield table(["function", "meaning"], map(_function, (mirror.mirrored, *_RULES)))
    for kind in (mirror.Reflection, mirror.Symmetry):
        yield from _class(f"### `{kind.__name__}`", kind)
    yield "## gpusim.config"
    yield "Annotate a term's parameter with one of these, and its value in a task is checked."
    rows = [[f"`{name}`", type_name(getattr(config, name))] for name in _ANNOTATIONS.split()]
    yield table(["annotation", "accepts"], rows)


def _class(heading: str, kind: type) -> Iterator[str]:
    yield heading
    yield docstring(kind) if kind.__doc__ else ""
    rows = {name: [f"`{name}`", meaning] for name, meaning in attribute_docs(kind).items()}
    for name in dir(kind):
        member = getattr(kind, name)
        if inspect.isfunction(member) and docstring(member):
            rows[name] = _function(member)
        elif isinstance(member, property | cached_property) and member.__doc__:
            rows[name] = [f"`{name}`", " ".join(docstring(member).split())]
    hidden = _INTERNAL.get(kind, "").split()
    shown = [name for name in sorted(rows) if not name.startswith("_") and name not in hidden]
    yield table(["member", "meaning"], [rows[name] for name in shown])


def _function(function: Callable[..., Any]) -> list[str]:
    return [f"`{_signature(function)}`", " ".join(docstring(function).split())]


def _signature(function: Callable[..., Any]) -> str:
    given = inspect.signature(function).parameters.values()
    plain = [each.replace(annotation=each.empty) for each in given if each.name != "self"]
    return f"{function.__name__}{inspect.Signature(plain)}"
