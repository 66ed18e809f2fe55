"""The kernel of one model: the layout of its buffer, and the program that works on it."""

import math
from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np

from gpusim import codegen
from gpusim.backends.parameters import nominal, with_derived
from gpusim.backends.simulator import CLEARED_BY_RESET, reported_shape
from gpusim.codegen import Mask, loop, to_real, when, where
from gpusim.codegen.program import Program
from gpusim.codegen.tree import leaves
from gpusim.physics.actuation import actuation
from gpusim.physics.forward import Forward, State
from gpusim.physics.kinematics import kinematics
from gpusim.physics.model import Model
from gpusim.physics.passive import gravity_compensation
from gpusim.physics.report import Derived
from gpusim.physics.step import step

_STATE = ("qpos", "qvel", "act", "qacc_warmstart")
# For the kernel's arrays. A thread may have as little as 2 MB, and spilled registers need some.
_STACK_BYTES = 2**20


class Layout:
    """Each field's rows in the (rows, envs) buffer.

    With envs along a row, SIMD lanes and the threads of a GPU warp read adjacent addresses.
    """

    def __init__(
        self, model: mujoco.MjModel, per_env: Sequence[str] = (), report: Sequence[str] = ()
    ) -> None:
        self.params, self.reported = with_derived(per_env), tuple(report)
        self.shapes: dict[str, tuple[int, ...]] = {
            "qpos": (model.nq,),
            "qvel": (model.nv,),
            "act": (model.na,),
            "qacc_warmstart": (model.nv,),
            "ctrl": (model.nu,),
            "fresh": (),  # 1 in the envs that are being reset
            "pos": (model.nbody, 3),
            "quat": (model.nbody, 4),
            "velocity": (model.nbody, 6),
            "actuator_force": (model.nu,),
            "contact_force": (model.nbody, 3),
        }
        self.shapes |= {name: nominal(model, name).shape for name in self.params}
        self.shapes |= {name: reported_shape(model, name) for name in report}
        self.rows: dict[str, range] = {}
        self.size = 0
        for name, shape in self.shapes.items():
            self.rows[name] = range(self.size, self.size + math.prod(shape))
            self.size = self.rows[name].stop

    def load(self, name: str) -> Any:
        """The field's symbols, as nested lists."""
        symbols = np.array([codegen.load_row(row) for row in self.rows[name]], dtype=object)
        return symbols.reshape(self.shapes[name]).tolist()

    def store(self, name: str, values: Any) -> None:
        for row, value in zip(self.rows[name], leaves(values), strict=True):
            codegen.store_row(row, value)

    def store_where(self, mask: Mask, name: str, values: Any) -> None:
        self.store(name, where(mask, leaves(values), leaves(self.load(name))))

    def model(self, model: mujoco.MjModel) -> Model:
        return Model(model, {name: self.load(name) for name in self.params})


def step_program(model: mujoco.MjModel, layout: Layout) -> Program:
    """Takes `substeps` steps; or with none, finishes the reset of `fresh` envs."""
    with codegen.trace() as program:
        substeps = codegen.argument("substeps")
        count = to_real(substeps)
        fresh = (count <= 0.0) & (layout.load("fresh") > 0.0)
        for _ in when(fresh):
            _restart(layout.model(model), layout, fresh)
        for index in loop(substeps):
            _substep(layout.model(model), layout, last=to_real(index) + 1.0 >= count)
        for _ in when(fresh | (count > 0.0)):
            _report_bodies(Model(model), layout)
    return program


def generate(model: mujoco.MjModel, layout: Layout, lanes: int) -> codegen.Source:
    """The kernel, with fewer than `lanes` lanes if that many wouldn't fit on a thread's stack."""
    program = step_program(model, layout)
    source = codegen.render(program, lanes, shared_row=layout.size)
    while source.lanes > 1 and 4 * source.local_floats * source.lanes > _STACK_BYTES:
        source = codegen.render(program, source.lanes // 2, shared_row=layout.size)
    return source


def _restart(m: Model, layout: Layout, fresh: Mask) -> None:
    for name in CLEARED_BY_RESET:
        layout.store_where(fresh, name, [0.0] * len(layout.rows[name]))
    if layout.reported:
        qpos, qvel = layout.load("qpos"), layout.load("qvel")
        tree = kinematics(m, qpos)
        idle = actuation(m, qpos, qvel, [0.0] * m.na, [0.0] * m.nu, gravity_compensation(tree))
        derived = Derived(tree, qvel, idle.qfrc_actuator)
        for name in layout.reported:
            layout.store_where(fresh, name, getattr(derived, name))


def _substep(m: Model, layout: Layout, last: Mask) -> None:
    def report(now: Forward, last_stage: Mask) -> None:
        for _ in when(last & last_stage):
            loads = now.problem.contact_loads()
            layout.store("actuator_force", now.actuation.actuator_force)
            layout.store("contact_force", [load.lin for load in loads])
            derived = Derived(now.tree, now.qvel, now.actuation.qfrc_actuator, loads)
            for name in layout.reported:
                layout.store(name, getattr(derived, name))

    state = step(m, State(*map(layout.load, _STATE)), layout.load("ctrl"), report)
    for name in _STATE:
        layout.store(name, getattr(state, name))


def _report_bodies(m: Model, layout: Layout) -> None:
    tree = kinematics(m, layout.load("qpos"))
    cvel = tree.motion(layout.load("qvel"))
    bodies = [(link, tree.body_pose(body)) for body, link in enumerate(m.link_of)]
    layout.store("pos", [tree.origin[link] + pose.pos for link, pose in bodies])
    layout.store("quat", [pose.quat for _, pose in bodies])
    layout.store("velocity", [(cvel[k].ang, cvel[k].at(pose.pos)) for k, pose in bodies])
