"""What the contacts of a solved problem do to each body."""

from collections.abc import Iterator

from gpusim.codegen import Array, Index, Scalar, Table, negate, where
from gpusim.physics.algebra import Vec3
from gpusim.physics.collision.pairs import touching_bodies
from gpusim.physics.collision.sources import GROUND, OTHER, SELF, SOURCES, contact_sources, owners
from gpusim.physics.solver.equalities import equality_loads
from gpusim.physics.solver.jacobians import JointJacobian
from gpusim.physics.solver.problem import Problem
from gpusim.physics.spatial import Force


def _each_contact(problem: Problem) -> Iterator[tuple[tuple[Index, ...], tuple[Force, ...]]]:
    """The bodies of each contact, and its load on each."""
    for constraint, force in problem.contacts():
        assert not isinstance(constraint.jacobian, JointJacobian)
        yield constraint.bodies, constraint.jacobian.loads(force)


def contact_loads(problem: Problem) -> list[Force]:
    """The net load of the contacts on each body. Zero for static bodies."""
    m = problem.tree.m
    totals = Array([Force()] * m.nbody)
    for bodies, loads in _each_contact(problem):
        for body, load in zip(bodies, loads, strict=True):
            totals[body] += load
    return [totals[body] if link else Force() for body, link in enumerate(m.link_of)]


def external_loads(problem: Problem, contacts: list[Force]) -> list[Force]:
    """`contacts`, plus the loads of connects and welds."""
    loads = list(contacts)
    for body, load in equality_loads(problem.tree, problem.equality_forces()):
        loads[body] += load
    return loads


def contact_forces_by_source(problem: Problem) -> dict[tuple[int, int], Vec3]:
    """The net force for each (moving body, source) that the model allows."""
    m = problem.tree.m
    sources = contact_sources(m.mj)
    possible = sorted({(a, int(sources[a, b])) for a, b in touching_bodies(m)})
    totals = [Array([Vec3()] * m.nbody) for _ in SOURCES]
    traits = Table[tuple[Scalar, Scalar]](
        [(float(root), float(link)) for root, link in zip(owners(m.mj), m.link_of, strict=True)]
    )
    for bodies, loads in _each_contact(problem):
        if len(bodies) == 1:
            totals[GROUND][bodies[0]] += loads[0].lin
            continue
        for body, other, load in zip(bodies, bodies[::-1], loads, strict=False):
            (root, _), (its_root, its_link) = traits[body], traits[other]
            own, moves = (root <= its_root) & (root >= its_root), its_link > 0.0
            masks = {SELF: own, OTHER: negate(own) & moves, GROUND: negate(own | moves)}
            for source, mask in masks.items():
                totals[source][body] += where(mask, load.lin, Vec3())
    return {(body, source): totals[source][body] for body, source in possible}
