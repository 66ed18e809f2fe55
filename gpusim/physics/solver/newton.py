"""MuJoCo's primal Newton solver, for several envs in step.

The cost is made of smooth pieces, and a full Newton step lands on the solution once it starts on
the right ones. So the first iterations guess the pieces and take full steps. That is nearly always
enough, but it can cycle, so the later ones search along the step, as MuJoCo's do.

A lane that has converged takes steps of length zero until all have, so its result doesn't depend
on its neighbours. A lane that holds NaN fails every comparison, and so counts as converged.
"""

from gpusim.codegen import (
    Cell,
    Mask,
    Scalar,
    absolute,
    break_unless,
    dot,
    loop,
    maximum,
    minimum,
    to_real,
    when,
    where,
)
from gpusim.codegen.program import tracing
from gpusim.physics.algebra import TINY
from gpusim.physics.kinematics import Vector, add_scaled
from gpusim.physics.solver.jacobians import Movement
from gpusim.physics.solver.problem import Problem

_FULL_STEPS = 12
_ROUNDING = 1e-5  # a solve in float32 misses by about this share, times the stiffness ratio
_RESOLUTION = 1e-6  # the share of the forces between links that is lost as they are summed


def solve(problem: Problem, start: Vector, needed: Vector) -> list[Scalar]:
    """The acceleration of least cost. `problem` must be at `start`, and ends at the result.

    `needed` is M start - qfrc_smooth: the constraint force that would cause `start`.
    """
    m = problem.tree.m
    tolerance = 2 * m.opt.tolerance * float(m.stat.meaninertia) * max(m.nv, 1)
    full_steps = min(_FULL_STEPS, 2 * m.opt.iterations // 3)
    rounding = minimum(_ROUNDING * problem.stiffness_ratio, 1.0)
    qacc, smooth, running = Cell(list(start)), Cell(list(needed)), Cell[Mask](True)
    resolution = _RESOLUTION if tracing() else 0.0  # Python's floats are float64
    negligible = Cell[Scalar](tolerance)  # twice a cost that isn't worth gaining
    for iteration in loop(m.opt.iterations):
        active = running.value
        search, descent = problem.newton_step(smooth.value, active)
        movement = Movement(problem.tree, search, problem.links)
        step = Cell[Scalar](where(active, 1.0, 0.0))
        for _ in when(to_real(iteration) >= full_steps):
            problem.aim(movement, active)
            quadratic = dot(search, smooth.value), dot(search, problem.mass.times(search))
            wanted = active & (descent > 0.0)
            step.value = _line_search(problem, quadratic, descent, negligible.value, wanted)
            running.value = active & (step.value * descent > negligible.value)
        qacc.value = add_scaled(qacc.value, search, step.value)
        anticipate = to_real(iteration) < full_steps - 1
        changed, strain = problem.advance(movement, step.value, anticipate, active)
        negligible.value = tolerance + resolution**2 * strain
        rest = 1.0 - step.value
        gap = changed + (rest * rest + rounding * rounding) * descent
        running.value = active = running.value & (gap > negligible.value)
        if break_unless(active):
            break
        smooth.value = add_scaled(smooth.value, problem.mass.times(search), step.value)
    return qacc.value


def _line_search(
    problem: Problem,
    quadratic: tuple[Scalar, Scalar],
    descent: Scalar,
    negligible: Scalar,
    active: Mask,
) -> Scalar:
    """Find where the cost's slope is zero, by Newton's method inside a bracket.

    `quadratic` holds the slope and curvature of the smooth part, and `descent` is minus the whole
    slope, all at a step of zero.
    """
    opt = problem.tree.m.opt
    step, searching = Cell[Scalar](where(active, 1.0, 0.0)), Cell(active)
    bracket = Cell[tuple[Scalar, Scalar]]((0.0, 1e30))
    for _ in loop(opt.ls_iterations):
        here = step.value
        slope, curvature = problem.along(here, searching.value)
        slope += quadratic[0] + here * quadratic[1]
        curvature += quadratic[1]
        low, high = bracket.value
        bracket.value = low, high = where(slope < 0.0, (here, high), (low, here))
        steep = absolute(slope) > opt.ls_tolerance * descent
        # Rounding may keep the slope from ever being small, but then the bracket closes.
        worthwhile = absolute(slope) * (high - low) > negligible
        searching.value = active = searching.value & steep & worthwhile
        if break_unless(active):
            break
        newton = here - slope / maximum(curvature, TINY)
        inside = (newton >= low) & (newton < high)
        step.value = where(active, where(inside, newton, 0.5 * (low + high)), here)
    return step.value
