"""One time step, as `mj_step`."""

from collections.abc import Callable

import mujoco

from gpusim.codegen import Cell, Mask, Scalar, Table
from gpusim.physics.forward import Forward, State, forward
from gpusim.physics.integrate import (
    displacement_rate,
    implicit_acceleration,
    integrate_activations,
    integrate_positions,
)
from gpusim.physics.kinematics import Vector, add_scaled
from gpusim.physics.model import Model

Observer = Callable[[Forward, Mask], None]

# Each stage's weight in the final sum, and how far along the step the next stage is evaluated.
_RK4_STAGES = [(1 / 6, 0.5), (1 / 3, 0.5), (1 / 3, 1.0), (1 / 6, 0.0)]


def step(
    m: Model,
    state: State,
    ctrl: Vector,
    observe: Observer = lambda *_: None,
    sense: Observer | None = None,
) -> State:
    """The next state. `observe` sees each evaluation of the dynamics, and if it is the last.

    `sense` is told if it is the first, at which MuJoCo reads its sensors.
    """
    if m.opt.integrator == mujoco.mjtIntegrator.mjINT_RK4:
        return _runge_kutta(m, state, ctrl, observe, sense)
    h = m.opt.timestep
    now = forward(m, state, ctrl)
    observe(now, True)
    if sense:
        sense(now, True)
    qvel = add_scaled(state.qvel, implicit_acceleration(now, state.qvel), h)
    act = integrate_activations(m, state.act, now.actuation.act_dot)
    return State(integrate_positions(m, state.qpos, qvel, h), qvel, act, now.qacc)


def _runge_kutta(
    m: Model, start: State, ctrl: Vector, observe: Observer, sense: Observer | None
) -> State:
    h = m.opt.timestep
    stage = Cell(start)
    zeros: list[list[Scalar]] = [[0.0] * size for size in (m.nv, m.nv, m.na)]
    mean, displacement = Cell(zeros), Cell(zeros[0])
    for weight, ahead in Table[tuple[Scalar, Scalar]](_RK4_STAGES):
        state = stage.value
        now = forward(m, state, ctrl)
        observe(now, ahead <= 0.0)
        if sense:
            sense(now, (weight < 0.25) & (ahead > 0.0))
        velocity = displacement_rate(m, displacement.value, state.qvel)
        displacement.value = [v * (h * ahead) for v in velocity]
        rates = velocity, now.qacc, now.actuation.act_dot
        mean.value = [add_scaled(*pair, weight) for pair in zip(mean.value, rates, strict=True)]
        stage.value = State(
            integrate_positions(m, start.qpos, velocity, h * ahead),
            add_scaled(start.qvel, now.qacc, h * ahead),
            add_scaled(start.act, now.actuation.act_dot, h * ahead),
            now.qacc,
        )
    qvel, qacc, act_dot = mean.value
    return State(
        integrate_positions(m, start.qpos, qvel, h),
        add_scaled(start.qvel, qacc, h),
        integrate_activations(m, start.act, act_dot),
        stage.value.qacc_warmstart,
    )
