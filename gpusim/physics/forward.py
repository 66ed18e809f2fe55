"""Forward dynamics: from a state and controls to the acceleration, as `mj_forward`."""

from dataclasses import dataclass

from gpusim.codegen import Scalar
from gpusim.physics import passive
from gpusim.physics.actuation import Actuation, actuation
from gpusim.physics.constraints import make_constraints
from gpusim.physics.dynamics import bias_force
from gpusim.physics.kinematics import Tree, Vector, kinematics
from gpusim.physics.model import Model
from gpusim.physics.problem import Problem
from gpusim.physics.solver import solve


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
    qfrc_smooth: list[Scalar]
    problem: Problem
    qacc: list[Scalar]


def forward(m: Model, state: State, ctrl: Vector) -> Forward:
    qpos, qvel = state.qpos, state.qvel
    tree = kinematics(m, qpos)

    motors = actuation(m, qpos, qvel, state.act, ctrl, passive.gravity_compensation(tree))
    forces = zip(
        motors.qfrc_actuator,
        passive.spring_force(m, qpos),
        [-b * v for b, v in zip(passive.damping(m), qvel, strict=True)],
        motors.passive_gravcomp,
        passive.body_loads(tree, m.per_env.get("xfrc_applied", [])),
        [-force for force in bias_force(tree, qvel)],
        strict=True,
    )
    qfrc_smooth: list[Scalar] = [sum(terms, 0.0) for terms in forces]

    start = state.qacc_warmstart if m.enabled("WARMSTART") else [0.0] * m.nv
    problem = Problem(tree, make_constraints(tree, qpos, qvel), start)
    qacc = solve(tree, problem, qfrc_smooth, start)
    return Forward(tree, qvel, motors, qfrc_smooth, problem, qacc)
