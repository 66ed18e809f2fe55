"""MuJoCo's primal Newton solver, for several envs in step.

The cost is made of smooth pieces: each constraint pushes or not, sticks or slips. A full Newton
step lands on the solution once it starts on the right pieces. Joint friction has narrow ones, which
make line searches long. With it, the first iterations guess the pieces and take full steps. That is
nearly always enough, but it can cycle, so the later ones search along the step, as MuJoCo's do.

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
    to_real,
    when,
    where,
)
from gpusim.physics.algebra import TINY
from gpusim.physics.dynamics import ArticulatedInertia, mass_times
from gpusim.physics.kinematics import Tree, Vector
from gpusim.physics.problem import Problem, add_scaled

_FULL_STEPS = 5
_COUPLING_TOLERANCE = 1e-7  # the squared residual, as a share of the squared gradient


def solve(tree: Tree, problem: Problem, start: Vector, needed: Vector) -> list[Scalar]:
    """The acceleration of least cost. `problem` must be at `start`, and ends at the result.

    `needed` is M start - qfrc_smooth: the constraint force that would cause `start`.
    """
    m = tree.m
    tolerance = m.opt.tolerance * float(m.stat.meaninertia) * max(m.nv, 1)
    qacc, unbalanced = Cell(list(start)), Cell(list(needed))
    improving = Cell[Mask](True)
    full_steps = min(_FULL_STEPS, m.opt.iterations // 2) if problem.suits_full_steps else 0
    for iteration in loop(m.opt.iterations):
        gradient = add_scaled(unbalanced.value, problem.force(), -1.0)
        # MuJoCo bounds the cost still to be gained by g' M^-1 g / 2. This takes M^-1's diagonal.
        gap = 0.5 * dot([g * g for g in gradient], m.dof_invweight0)
        active = improving.value & (gap > tolerance)
        if break_unless(active):
            break
        search = _newton_direction(problem, [-g for g in gradient], active)
        problem.aim(search)
        push = mass_times(tree, search)
        descent = -dot(search, gradient)
        active = active & (descent > 0.0)
        step = Cell[Scalar](where(active, 1.0, 0.0))
        for _ in when(full_steps == 0 or to_real(iteration) >= full_steps):
            quadratic = dot(search, unbalanced.value), dot(search, push)
            step.value = _line_search(tree, problem, quadratic, descent, active)
        next_is_full = full_steps > 1 and to_real(iteration) < full_steps - 1
        problem.advance(step.value, anticipate=next_is_full)
        qacc.value = add_scaled(qacc.value, search, step.value)
        unbalanced.value = add_scaled(unbalanced.value, push, step.value)
        improving.value = 0.5 * step.value * descent > tolerance
    return qacc.value


def _newton_direction(problem: Problem, downhill: Vector, active: Mask) -> list[Scalar]:
    hessian = problem.tree_hessian()
    direction = hessian.solve(downhill)
    coupled = active & (problem.coupled() > 0.0)
    if coupled is False:
        return direction
    refined = Cell(direction)
    for _ in when(coupled):
        _conjugate_gradients(problem, hessian, refined, dot(direction, downhill), coupled)
    return refined.value


def _conjugate_gradients(
    problem: Problem, hessian: ArticulatedInertia, x: Cell[list[Scalar]], size: Scalar, active: Mask
) -> None:
    """Correct `x` for the constraints between branches, with the tree's Hessian as preconditioner.

    Those have low rank, and it takes no more iterations than that rank.
    """
    zeros: list[Scalar] = [0.0] * len(x.value)
    residual = Cell([-value for value in problem.coupling_times(x.value)])
    direction, tree_product = Cell(zeros), Cell(zeros)
    previous, running = Cell[Scalar](1.0), Cell(active)
    for _ in loop(len(zeros)):
        r = residual.value
        preconditioned = hessian.solve(r)
        error = dot(r, preconditioned)
        running.value = active = running.value & (error > _COUPLING_TOLERANCE * size)
        if break_unless(active):
            break
        keep = where(active, error / maximum(previous.value, TINY), 0.0)
        direction.value = p = add_scaled(preconditioned, direction.value, keep)
        tree_product.value = add_scaled(r, tree_product.value, keep)
        product = add_scaled(tree_product.value, problem.coupling_times(p), 1.0)
        step = where(active, error / maximum(dot(p, product), TINY), 0.0)
        x.value = add_scaled(x.value, p, step)
        residual.value = add_scaled(r, product, -step)
        previous.value = error


def _line_search(
    tree: Tree, problem: Problem, quadratic: tuple[Scalar, Scalar], descent: Scalar, active: Mask
) -> Scalar:
    """Find where the cost's slope is zero, by Newton's method inside a bracket.

    `quadratic` holds the slope and curvature of the smooth part, and `descent` is minus the whole
    slope, all at a step of zero.
    """
    opt = tree.m.opt
    step, searching = Cell[Scalar](where(active, 1.0, 0.0)), Cell(active)
    bracket = Cell[tuple[Scalar, Scalar]]((0.0, 1e30))
    for _ in loop(opt.ls_iterations):
        here = step.value
        slope, curvature = problem.along(here)
        slope += quadratic[0] + here * quadratic[1]
        curvature += quadratic[1]
        searching.value = active = searching.value & (absolute(slope) > opt.ls_tolerance * descent)
        if break_unless(active):
            break
        low, high = bracket.value
        bracket.value = low, high = where(slope < 0.0, (here, high), (low, here))
        newton = here - slope / maximum(curvature, TINY)
        inside = (newton >= low) & (newton < high)
        step.value = where(active, where(inside, newton, 0.5 * (low + high)), here)
    return step.value
