"""Forward dynamics: from a state and controls to the acceleration, as `mj_forward`."""

from dataclasses import dataclass
from statistics import median
from typing import cast

import mujoco

from gpusim.codegen import Scalar
from gpusim.physics import passive
from gpusim.physics.actuation import Actuation, actuation
from gpusim.physics.dynamics import MassMatrix, inverse_dynamics
from gpusim.physics.kinematics import Tree, Vector, add_scaled, kinematics
from gpusim.physics.model import Model
from gpusim.physics.softness import Softness
from gpusim.physics.solver.constraints import make_constraints
from gpusim.physics.solver.newton import solve
from gpusim.physics.solver.problem import Problem


@dataclass(frozen=True)
class State:
    qpos: Vector
    qvel: Vector
    act: Vector
    qacc_warmstart: Vector


@dataclass(frozen=True)
class Forward:
    tree: Tree
    qvel: Vector
    actuation: Actuation
    problem: Problem
    qacc: list[Scalar]


def forward(m: Model, state: State, ctrl: Vector) -> Forward:
    qpos, qvel = state.qpos, state.qvel
    tree = kinematics(m, qpos)

    motors = actuation(tree, qvel, state.act, ctrl, passive.gravity_compensation(tree))
    forces = zip(
        motors.qfrc_actuator,
        passive.spring_force(m, qpos),
        [-b * v for b, v in zip(passive.damping(m), qvel, strict=True)],
        passive.tendon_force(tree, qvel),
        motors.passive_gravcomp,
        passive.body_loads(tree, m.per_env.get("xfrc_applied", [])),
        strict=True,
    )
    applied: list[Scalar] = [sum(terms, 0.0) for terms in forces]

    start = _first_guess(m, state.qacc_warmstart)
    needed = add_scaled(inverse_dynamics(tree, qvel, start), applied, -1.0)
    problem = Problem(MassMatrix(tree), make_constraints(tree, qpos, qvel), start)
    return Forward(tree, qvel, motors, problem, solve(problem, start, needed))


def _first_guess(m: Model, previous: Vector) -> list[Scalar]:
    """Where the solver starts, which changes only how soon it ends.

    A step h at the `previous` acceleration has taken the share h b of it out of what a constraint's
    damper b asks for. So with the rest, most are again on the piece of their cost where they ended.
    RK4's stages lie closer together than a step.
    """
    share = 1.0
    if m.opt.integrator != mujoco.mjtIntegrator.mjINT_RK4 and m.ngeom:
        surfaces = zip(m.mj.geom_solref.tolist(), m.mj.geom_solimp.tolist(), strict=True)
        damping = median(cast(float, Softness.of(m, *surface).damping) for surface in surfaces)
        share = max(1.0 - m.opt.timestep * damping, 0.0)
    return [share * a if m.enabled("WARMSTART") else 0.0 for a in previous]
