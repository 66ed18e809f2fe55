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
    actuation: Actuation
    qfrc_smooth: list[Scalar]
    problem: Problem
    qacc: list[Scalar]


def forward(m: Model, state: State, ctrl: Vector) -> Forward:
    qpos, qvel = state.qpos, state.qvel
    tree = kinematics(m, qpos)

    gravcomp = passive.gravity_compensation(tree)
    actuated = [float(m.jnt_actgravcomp[joint]) for joint in m.dof_jntid]
    delivered = [force * share for force, share in zip(gravcomp, actuated, strict=True)]
    motors = actuation(m, qpos, qvel, state.act, ctrl, delivered)
    forces = zip(
        motors.qfrc_actuator,
        passive.spring_force(m, qpos),
        [-b * v for b, v in zip(passive.damping(m), qvel, strict=True)],
        [force - part for force, part in zip(gravcomp, delivered, strict=True)],
        passive.body_loads(tree, m.per_env.get("xfrc_applied", [])),
        [-force for force in bias_force(tree, qvel)],
        strict=True,
    )
    qfrc_smooth: list[Scalar] = [sum(terms, 0.0) for terms in forces]

    start = state.qacc_warmstart if m.enabled("WARMSTART") else [0.0] * m.nv
    problem = Problem(tree, make_constraints(tree, qpos, qvel), start)
    return Forward(tree, motors, qfrc_smooth, problem, solve(tree, problem, qfrc_smooth, start))
