"""Each stage of the pipeline, on floats, against MuJoCo's field of the same name."""

from itertools import chain

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose
from random_models import contact_forces, converged, random_data, random_model, state_of

from gpusim.codegen.tree import leaves
from gpusim.physics import passive
from gpusim.physics.algebra import Vec3
from gpusim.physics.collision.detection import Collisions
from gpusim.physics.collision.sources import GROUND, contact_sources
from gpusim.physics.dynamics import ArticulatedInertia, MassMatrix, inverse_dynamics
from gpusim.physics.forward import forward
from gpusim.physics.model import Model
from gpusim.physics.report import Derived
from gpusim.physics.solver.constraints import make_constraints
from gpusim.physics.solver.contact_forces import contact_loads, external_loads
from gpusim.physics.solver.costs import EllipticCone
from gpusim.physics.solver.jacobians import Movement
from gpusim.physics.solver.low_rank import LowRankUpdate

EXACT = {"rtol": 1e-9, "atol": 1e-9}
SOLVED = 1e-6  # as a share of the largest entry: both sides stop iterating somewhere


class Case:
    def __init__(self, seed):
        self.mj = converged(random_model(seed))
        self.d = random_data(self.mj, seed)
        self.m = Model(self.mj, {"xfrc_applied": self.d.xfrc_applied.tolist()})
        self.state = state_of(self.d)
        mujoco.mj_forward(self.mj, self.d)
        self.now = forward(self.m, self.state, self.d.ctrl.tolist())
        self.tree = self.now.tree
        self.vector = np.random.default_rng(seed).normal(size=self.mj.nv)

    def root_com(self, body):
        """Where MuJoCo measures spatial vectors, seen from where we do."""
        com = self.d.subtree_com[self.mj.body_rootid[body]].tolist()
        return Vec3(*com) - self.tree.origin[self.m.link_of[body]]


@pytest.fixture(scope="module", params=range(40))
def case(request):
    return Case(request.param)


def assert_solved(ours, theirs):
    assert_allclose(ours, theirs, rtol=0, atol=SOLVED * (1 + np.abs(theirs).max()))


def test_xpos_and_xquat(case):
    for body, link in enumerate(case.m.link_of):
        pose = case.tree.body_pose(body)
        assert_allclose(list(case.tree.origin[link] + pose.pos), case.d.xpos[body], **EXACT)
        assert_allclose(list(pose.quat), case.d.xquat[body], **EXACT)


def test_cdof(case):
    for dof, axis in enumerate(case.tree.cdof):
        com = case.root_com(case.mj.dof_bodyid[dof])
        assert_allclose([*axis.ang, *axis.at(com)], case.d.cdof[dof], **EXACT)


def test_cvel(case):
    cvel = case.tree.motion(case.state.qvel)
    for body, link in enumerate(case.m.link_of):
        ours = [*cvel[link].ang, *cvel[link].at(case.root_com(body))]
        assert_allclose(ours, case.d.cvel[body], **EXACT)


def test_mass_products_and_solves(case):
    product = np.zeros(case.mj.nv)
    mujoco.mj_mulM(case.mj, case.d, product, case.vector)
    mass = MassMatrix(case.tree)
    assert_allclose(mass.times(case.vector.tolist()), product, **EXACT)
    rows, stiffness = np.random.default_rng(0).normal(size=(3, case.mj.nv)), [2.0, 0.0, 30.0]
    updated = LowRankUpdate(ArticulatedInertia(mass, [0.0] * case.mj.nv), rows.tolist(), stiffness)
    product += rows.T @ (stiffness * (rows @ case.vector))
    assert_allclose(updated.solve(product.tolist()), case.vector, **EXACT)


def test_qfrc_bias(case):
    product = np.zeros(case.mj.nv)
    mujoco.mj_mulM(case.mj, case.d, product, case.vector)
    ours = inverse_dynamics(case.tree, case.state.qvel, case.vector.tolist())
    assert_allclose(ours, case.d.qfrc_bias + product, **EXACT)


def test_passive_forces(case):
    m, d = case.m, case.d
    ours = np.add(passive.spring_force(m, d.qpos), passive.tendon_force(case.tree, d.qvel))
    assert_allclose(ours - d.qvel * passive.damping(m), d.qfrc_spring + d.qfrc_damper, **EXACT)
    assert_allclose(passive.gravity_compensation(case.tree), d.qfrc_gravcomp, **EXACT)


def test_actuation(case):
    for name in ("actuator_force", "act_dot", "qfrc_actuator"):
        ours = getattr(case.now.actuation, name)
        assert_allclose(ours, getattr(case.d, name), err_msg=name, **EXACT)


def test_applied_loads(case):
    d = case.d
    ours = passive.body_loads(case.tree, d.xfrc_applied.tolist())
    assert_allclose(ours, d.qfrc_smooth + d.qfrc_bias - d.qfrc_passive - d.qfrc_actuator, **EXACT)


def assert_same_rows(ours, theirs):
    """The two lists hold the same rows, in any order."""
    assert len(ours) == len(theirs)
    remaining = list(theirs)
    for row in ours:
        nearest = np.argmin([np.abs(np.subtract(row, other)).max() for other in remaining])
        assert_allclose(row, remaining.pop(nearest), rtol=1e-8, atol=1e-8)


def test_contacts(case):
    ours = [
        [c.side.body, c.dist, *(case.tree.origin[c.side.link] + c.pos), *leaves(c.frame)]
        for c in Collisions(case.m).find(case.tree)
    ]
    theirs, sources = [], contact_sources(case.mj)
    for c in case.d.contact:
        first, second = bodies = case.mj.geom_bodyid[c.geom]
        # The ground always pushes, and otherwise the body that comes first.
        swap = sources[first, second] == GROUND or (
            sources[second, first] != GROUND and first > second
        )
        frame = c.frame * np.repeat([-1, 1, -1] if swap else [1, 1, 1], 3)
        theirs += [[bodies[0 if swap else 1], c.dist, *c.pos, *frame]] * (c.efc_address >= 0)
    assert_same_rows(ours, theirs)


def test_efc_jacobian_weight_and_aref(case):
    d = case.d
    constraints = make_constraints(case.tree, case.state.qpos, case.state.qvel)
    movement = Movement(case.tree, case.vector.tolist(), constraints.links)
    ours = []
    listed = [c for rows in constraints.lists for _, c in rows.enumerate()]
    for c in chain(constraints.friction, listed, *constraints.dense):
        scale = c.cost.scale if isinstance(c.cost, EllipticCone) else [1.0] * len(c.aref)
        weights = [c.cost.weight * s * s for s in scale]
        ours += zip(c.jacobian.times(movement), weights, c.aref, strict=True)
    product = np.zeros(d.nefc)
    mujoco.mj_mulJacVec(case.mj, d, product, case.vector)
    theirs = zip(product, d.efc_D, d.efc_aref, strict=True)
    # Only one of the two may list a row that exerts no force, or turn a tangent round.
    both = ([(abs(j), d, aref * np.sign(j)) for j, d, aref in rows] for rows in (ours, theirs))
    assert_same_rows(*([row for row in rows if row[0] * row[1] > 1e-9] for rows in both))


def test_qacc(case):
    assert_solved(case.now.qacc, case.d.qacc)


def test_contact_forces(case):
    ours = [list(load.lin) for load in contact_loads(case.now.problem)]
    assert_solved(ours, contact_forces(case.mj, case.d))


def test_derived_fields(case):
    now, d = case.now, case.d
    mujoco.mj_rnePostConstraint(case.mj, d)
    loads = external_loads(now.problem, contact_loads(now.problem))
    ours = Derived(now.tree, now.qvel, now.actuation.qfrc_actuator, loads)
    for name in ("xpos", "xipos", "cinert", "cvel"):
        assert_allclose(leaves(getattr(ours, name)), getattr(d, name).ravel(), **EXACT)
    if d.efc_D.max(initial=0) > 1e12:
        return  # a weld between bodies that can't turn has a torque of pure rounding
    moving = case.mj.body_treeid >= 0
    assert_solved(leaves(ours.cfrc_ext), (d.cfrc_ext * moving[:, None]).ravel())
