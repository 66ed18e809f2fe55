"""The kernel of one model: the layout of its buffer, and the program that works on it."""

import math
from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np

from gpusim import codegen
from gpusim.backends.parameters import nominal, with_derived
from gpusim.backends.simulator import CLEARED_BY_RESET
from gpusim.codegen import Mask, Scalar, loop, to_real, when, where
from gpusim.codegen.tree import leaves
from gpusim.physics.forward import Forward, State
from gpusim.physics.kinematics import kinematics
from gpusim.physics.model import Model
from gpusim.physics.step import step

_STATE = ("qpos", "qvel", "act", "qacc_warmstart")
# For the kernel's arrays. A thread may have as little as 2 MB, and spilled registers need some.
_STACK_BYTES = 2**20


class Layout:
    """Each field's rows in the (rows, envs) buffer.

    With envs along a row, SIMD lanes and the threads of a GPU warp read adjacent addresses.
    """

    def __init__(self, model: mujoco.MjModel, per_env: Sequence[str] = ()) -> None:
        self.params = with_derived(per_env)
        self.shapes: dict[str, tuple[int, ...]] = {
            "qpos": (model.nq,),
            "qvel": (model.nv,),
            "act": (model.na,),
            "qacc_warmstart": (model.nv,),
            "ctrl": (model.nu,),
            "fresh": (),  # 1 in the envs that are being reset
            "xpos": (model.nbody, 3),
            "xquat": (model.nbody, 4),
            "body_velocity": (model.nbody, 6),
            "actuator_force": (model.nu,),
            "contact_force": (model.nbody, 3),
        } | {name: nominal(model, name).shape for name in self.params}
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


def generate(model: mujoco.MjModel, layout: Layout, lanes: int) -> codegen.Source:
    """A kernel that takes `substeps` steps; or with none, finishes the reset of `fresh` envs.

    It has fewer than `lanes` lanes if that many envs wouldn't fit on a thread's stack.
    """
    with codegen.trace() as program:
        substeps = codegen.argument("substeps")
        count = to_real(substeps)
        fresh = (count <= 0.0) & (layout.load("fresh") > 0.0)
        for _ in when(fresh):
            for name in CLEARED_BY_RESET:
                kept: list[Scalar] = leaves(layout.load(name))
                layout.store(name, [where(fresh, 0.0, value) for value in kept])
        for index in loop(substeps):
            _substep(model, layout, last=to_real(index) + 1.0 >= count)
        for _ in when(fresh | (count > 0.0)):
            _report_bodies(Model(model), layout)
    source = codegen.render(program, lanes, shared_row=layout.size)
    while source.lanes > 1 and 4 * source.local_floats * source.lanes > _STACK_BYTES:
        source = codegen.render(program, source.lanes // 2, shared_row=layout.size)
    return source


def _substep(model: mujoco.MjModel, layout: Layout, last: Mask) -> None:
    def report_forces(now: Forward) -> None:
        for _ in when(last):
            layout.store("actuator_force", now.actuation.actuator_force)
            layout.store("contact_force", now.problem.contact_forces())

    m = Model(model, {name: layout.load(name) for name in layout.params})
    state = step(m, State(*map(layout.load, _STATE)), layout.load("ctrl"), report_forces)
    for name in _STATE:
        layout.store(name, getattr(state, name))


def _report_bodies(m: Model, layout: Layout) -> None:
    tree = kinematics(m, layout.load("qpos"))
    cvel = tree.motion(layout.load("qvel"))
    bodies = [(link, tree.body_pose(body)) for body, link in enumerate(m.link_of)]
    layout.store("xpos", [tree.origin[link] + pose.pos for link, pose in bodies])
    layout.store("xquat", [pose.quat for _, pose in bodies])
    layout.store("body_velocity", [(cvel[k].ang, cvel[k].at(pose.pos)) for k, pose in bodies])
