"""The kernels of a model, above all a step and a restart, and the fields that they work on."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import mujoco

from gpusim import codegen
from gpusim.backends.actuator_models import MEMORY, ActuatorModel, field_sizes
from gpusim.backends.fused.actuator_models import actuate
from gpusim.backends.parameters import GEOMETRY, MOCAP, nominal, symbolic, with_derived
from gpusim.backends.simulator import CLEARED_BY_RESET, TRACKED_CONTACTS, reported_shape
from gpusim.codegen import Mask, loop, maximum, to_real, when, where
from gpusim.codegen.numbers import number
from gpusim.codegen.program import Program
from gpusim.codegen.render import Sorting
from gpusim.physics.actuation import actuation
from gpusim.physics.algebra import Vec3
from gpusim.physics.collision.detection import Collisions
from gpusim.physics.collision.sources import GROUND, SOURCES
from gpusim.physics.forward import Forward, State
from gpusim.physics.kinematics import Vector, kinematics
from gpusim.physics.model import DEFAULT_NCONMAX, Model
from gpusim.physics.passive import gravity_compensation
from gpusim.physics.report import Derived
from gpusim.physics.sensors.forces import read_forces
from gpusim.physics.sensors.kinds import ModelSensor
from gpusim.physics.sensors.state import read_state
from gpusim.physics.solver.contact_forces import (
    contact_forces_by_source,
    contact_loads,
    external_loads,
)
from gpusim.physics.step import step
from gpusim.runtime import Field, Layout

_STATE = ("qpos", "qvel", "act", "qacc_warmstart")


class ModelLayout(Layout):
    def __init__(
        self,
        model: mujoco.MjModel,
        per_env: Mapping[str, list[int]] | None = None,
        report: Sequence[str] = (),
        contacts: bool = False,
        actuator_models: Sequence[ActuatorModel] = (),
        nconmax: int = DEFAULT_NCONMAX,
        sensors: Sequence[ModelSensor] = (),
    ) -> None:
        collisions, self.nconmax = Collisions(Model(model, nconmax=nconmax)), nconmax
        self.can_overflow, self.sorts_envs = collisions.can_overflow, collisions.handles_objects
        self.varying, self.mocap = per_env or {}, MOCAP if model.nmocap else ()
        self.params, self.reported = with_derived(model, self.varying), tuple(report)
        self.geometry = [*(name for name in GEOMETRY if name in self.varying), *self.mocap]
        self.tracked = TRACKED_CONTACTS if contacts else ()
        self.actuator_models, self.remembered = actuator_models, (MEMORY,) * bool(actuator_models)
        shapes: dict[str, tuple[int, ...]] = {
            "qpos": (model.nq,),
            "qvel": (model.nv,),
            "act": (model.na,),
            "qacc_warmstart": (model.nv,),
            "ctrl": (model.nu,),
            "pos": (model.nbody, 3),
            "quat": (model.nbody, 4),
            "velocity": (model.nbody, 6),
            "actuator_force": (model.nu,),
        }
        shapes |= dict.fromkeys(("contact_force", *self.tracked), (model.nbody, 3))
        shapes |= {name: nominal(model, name).shape for name in (*self.params, *self.mocap)}
        shapes |= {name: reported_shape(model, name) for name in report}
        shapes |= {name: (size,) for name, size in field_sizes(actuator_models).items()}
        shapes |= {"overflows": ()} if self.can_overflow else {}
        shapes |= {"sort_key": ()} if self.sorts_envs else {}
        # The last substep leaves what it started from, so that a sensor's first read can repeat it.
        self.repeated = (*_STATE, "ctrl", *self.remembered, *self.mocap)
        self.of_steps = ("sensordata", "last_start") if any(s.of_a_step for s in sensors) else ()
        if self.of_steps:
            size = 1 + sum(math.prod(shapes[name]) for name in self.repeated)
            shapes |= {"sensordata": (model.nsensordata,), "last_start": (size,)}
        shapes |= {"sensed": (model.nsensordata,)} if not all(s.of_a_step for s in sensors) else {}
        fields = {name: Field(shape) for name, shape in shapes.items()}
        super().__init__(fields | {"reset_mask": Field(kind="mask")})

    def store_sensors(self, model: mujoco.MjModel, name: str, values: Mapping[int, Vector]) -> None:
        for i, own in values.items():
            for row, value in zip(self.rows[name][model.sensor_adr[i] :], own, strict=False):
                self.array(name).store(row, value)

    def model(
        self, model: mujoco.MjModel, only_geometry: bool = False, sensors: Sequence[int] = ()
    ) -> Model:
        names = self.geometry if only_geometry else (*self.params, *self.mocap)
        symbols = {name: self.load(name) for name in names}
        return Model(model, symbolic(model, symbols, self.varying), self.nconmax, sensors)


def step_program(
    model: mujoco.MjModel, layout: ModelLayout, sensors: Sequence[int] = ()
) -> Program:
    """Takes `substeps` steps, and computes the `sensors` in the last."""
    with codegen.trace() as program:
        substeps = codegen.argument("substeps")
        if layout.tracked:
            layout.store("peak_contact", [0.0] * len(layout.rows["peak_contact"]))
        # Counting up to zero, the last index is exact as a float however many come before it.
        for index in loop(substeps, start=codegen.negative(substeps)):
            _substep(layout.model(model, sensors=sensors), layout, last=to_real(index) >= -1.0)
        _report_bodies(layout.model(model, only_geometry=True), layout)
    return program


def step_source(
    model: mujoco.MjModel, layout: ModelLayout, lanes: int, sensors: Sequence[int] = ()
) -> codegen.Source:
    """A register takes as long as its slowest env, so envs with many contacts share one."""
    source = codegen.render(step_program(model, layout, sensors), lanes)
    if not layout.sorts_envs:
        return source
    key = layout.rows["sort_key"].start
    outputs = range(layout.rows["pos"].start, layout.rows["velocity"].stop)
    return replace(source, sorting=Sorting("real_rows", layout.heights["real"], key, outputs))


def restart_program(model: mujoco.MjModel, layout: ModelLayout) -> Program:
    """Finishes the reset of the envs of `reset_mask`, whose `qpos` and `qvel` have been set."""
    with codegen.trace() as program:
        fresh = layout.load("reset_mask")
        for _ in when(fresh):
            for name in (*CLEARED_BY_RESET, *layout.tracked, *layout.remembered, *layout.of_steps):
                layout.store_where(fresh, name, [0.0] * len(layout.rows[name]))
            if layout.reported:
                _report_at_rest(layout.model(model), layout, fresh)
            _report_bodies(layout.model(model, only_geometry=True), layout)
    return program


def locate_program(model: mujoco.MjModel, layout: ModelLayout, sensors: Sequence[int]) -> Program:
    """Brings the `sensors` of the state up to date, and the bodies that can move between steps.

    Unless it is for `everyone`, it may skip the envs outside `reset_mask`.
    """
    with codegen.trace() as program:
        everyone = to_real(codegen.argument("everyone")) > 0.0
        for _ in when(layout.load("reset_mask") | number(everyone, "mask")):
            m = layout.model(model)
            if layout.geometry:
                _report_bodies(m, layout)
            tree, qvel = kinematics(m, layout.load("qpos")), layout.load("qvel")
            layout.store_sensors(model, "sensed", read_state(tree, qvel, sensors, layout.varying))
    return program


def _report_at_rest(m: Model, layout: ModelLayout, fresh: Mask) -> None:
    qpos, qvel = layout.load("qpos"), layout.load("qvel")
    tree = kinematics(m, qpos)
    idle = actuation(tree, qvel, [0.0] * m.na, [0.0] * m.nu, gravity_compensation(tree))
    derived = Derived(tree, qvel, idle.qfrc_actuator)
    for name in layout.reported:
        layout.store_where(fresh, name, getattr(derived, name))


def _substep(m: Model, layout: ModelLayout, last: Mask) -> None:
    for _ in when(bool(layout.of_steps) and last):
        layout.store("last_start", [1.0, *map(layout.load, layout.repeated)])
    m, ctrl = actuate(m, layout, layout.actuator_models)

    def report(now: Forward, last_stage: Mask) -> None:
        for _ in when(overflowed := now.problem.tally.overflowed):
            layout.store("overflows", layout.load("overflows") + where(overflowed, 1.0, 0.0))
        for _ in when(bool(layout.tracked) and last_stage):
            _track_contacts(m, layout, now, last)
        for _ in when(last & last_stage):
            if layout.sorts_envs:
                layout.store("sort_key", now.problem.tally.work)
            loads = contact_loads(now.problem)
            layout.store("actuator_force", now.actuation.actuator_force)
            layout.store("contact_force", [load.lin for load in loads])
            loads = external_loads(now.problem, loads)
            derived = Derived(now.tree, now.qvel, now.actuation.qfrc_actuator, loads)
            for name in layout.reported:
                layout.store(name, getattr(derived, name))

    def sense(now: Forward, first_stage: Mask) -> None:
        for _ in when(last & first_stage):
            layout.store_sensors(m.mj, "sensordata", read_forces(now))

    state = step(m, State(*map(layout.load, _STATE)), ctrl, report, sense if m.sensors else None)
    for name in _STATE:
        layout.store(name, getattr(state, name))


def _track_contacts(m: Model, layout: ModelLayout, now: Forward, last: Mask) -> None:
    forces = contact_forces_by_source(now.problem)
    peaks, rows = layout.array("peak_contact"), layout.rows["peak_contact"]
    for (body, source), force in forces.items():
        row = rows[body * len(SOURCES) + source]
        peaks.store(row, maximum(force.norm(), peaks.load(row)))
    for _ in when(last):
        layout.store("ground_force", [forces.get((b, GROUND), Vec3()) for b in range(m.nbody)])


def _report_bodies(m: Model, layout: ModelLayout) -> None:
    tree = kinematics(m, layout.load("qpos"))
    cvel = tree.motion(layout.load("qvel"))
    bodies = [(link, tree.body_pose(body)) for body, link in enumerate(m.link_of)]
    layout.store("pos", [tree.origin[link] + pose.pos for link, pose in bodies])
    layout.store("quat", [pose.quat for _, pose in bodies])
    layout.store("velocity", [(cvel[k].ang, cvel[k].at(pose.pos)) for k, pose in bodies])
