"""Whole steps of random models against `mj_step`: many on floats, and a few compiled."""

import mujoco
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from random_models import (
    DISABLE_FLAGS,
    GEOM_TYPES,
    contact_forces,
    converged,
    random_data,
    random_model,
    state_of,
)

import gpusim
from gpusim.config.robot import RobotSpec
from gpusim.physics.coverage import enum_name, unsupported
from gpusim.physics.model import Model
from gpusim.physics.step import step
from gpusim.robots.load import load_robot

SEEDS = range(100, 250)
COMPILED_SEEDS = (20, 165, 360, 361)
COMPILED_BODIES = 3


@pytest.mark.parametrize("seed", SEEDS)
def test_steps_on_floats(seed):
    model = converged(random_model(seed))
    assert unsupported(model) == []
    data = random_data(model, seed)
    m = Model(model, {"xfrc_applied": data.xfrc_applied.tolist()})
    for _ in range(2):
        ours = step(m, state_of(data), data.ctrl.tolist())
        mujoco.mj_step(model, data)
        for name in ("qpos", "qvel", "act"):
            assert_allclose(getattr(ours, name), getattr(data, name), 0, 1e-6, err_msg=name)
        mujoco.mj_step(model, data, 20)


def features(model, data):
    """What acts in this state: a contact or a limit counts only if it pushes."""
    mujoco.mj_forward(model, data)
    opt = model.opt
    integrator = enum_name(mujoco.mjtIntegrator, opt.integrator)
    cone = enum_name(mujoco.mjtCone, opt.cone)
    joints = [enum_name(mujoco.mjtJoint, kind) for kind in model.jnt_type]
    found = {f"{joint} joint under {integrator}" for joint in joints}
    found |= {f"{joint} spring" for joint in np.compress(model.jnt_stiffness, joints)}
    found |= {f"no {flag}" for flag in DISABLE_FLAGS if not Model(model).enabled(flag.upper())}
    for row in np.flatnonzero(data.efc_force):
        kind = enum_name(mujoco.mjtConstraint, data.efc_type[row])
        if kind == "equality":
            i = data.efc_id[row]
            kind = enum_name(mujoco.mjtEq, model.eq_type[i])
            kind += " of sites" if model.eq_objtype[i] == mujoco.mjtObj.mjOBJ_SITE else ""
        found.add(f"{joints[data.efc_id[row]]} limit" if kind == "limit_joint" else kind)
    pairs = {frozenset(pair) for pair in zip(model.pair_geom1, model.pair_geom2, strict=True)}
    for contact in data.contact:
        geoms, row = contact.geom, contact.efc_address
        trees = model.body_treeid[model.geom_bodyid[geoms]]
        types = [enum_name(mujoco.mjtGeom, kind) for kind in model.geom_type[geoms]]
        if row < 0:
            found.add("gap")
        elif data.efc_force[row]:
            found |= {"-".join(types), f"{cone} condim {contact.dim}"}
            mixed = frozenset(geoms) not in pairs and np.ptp(model.geom_priority[geoms]) == 0
            facts = {
                "explicit pair": frozenset(geoms) in pairs,
                "priority": frozenset(geoms) not in pairs and not mixed,
                f"solmix {opt.solmix}": mixed,
                f"fricmix {opt.fricmix}": mixed,
                "margin": contact.dist > 0,
                f"{cone} impratio": opt.impratio != 1 and contact.dim > 1,
                "self-collision": trees[0] == trees[1],
                "collision between trees": min(trees) >= 0 and trees[0] != trees[1],
                "static geom": min(trees) < 0 and types[0] != "plane",
            }
            found |= {name for name, holds in facts.items() if holds}
    for i in np.flatnonzero(data.actuator_force):
        found.add(f"trntype {enum_name(mujoco.mjtTrn, model.actuator_trntype[i])}")
        found.add(f"dyntype {enum_name(mujoco.mjtDyn, model.actuator_dyntype[i])}")
        found.add(f"gaintype {enum_name(mujoco.mjtGain, model.actuator_gaintype[i])}")
        found.add(f"biastype {enum_name(mujoco.mjtBias, model.actuator_biastype[i])}")
    on_tendon = model.actuator_trntype == mujoco.mjtTrn.mjTRN_TENDON
    pulls = np.zeros(model.ntendon)
    np.add.at(pulls, model.actuator_trnid[on_tendon, 0], data.actuator_force[on_tendon])
    roots = model.body_parentid[1:] == 0
    lone = (model.tree_bodynum == 1) & (model.tree_dofnum == 6)
    facts = {
        "exclude": model.nexclude,
        "tendon spring": model.tendon_stiffness,
        f"tendon damping under {integrator}": model.tendon_damping,
        "tendon force clamp": model.tendon_actfrclimited & np.isin(pulls.round(9), (-0.5, 0.7)),
        "several joints on a body": model.body_jntnum > 1,
        "welded body": model.body_jntnum[1:][~roots] == 0,
        "fixed base": model.body_jntnum[1:][roots] == 0,
        f"lone free body under {integrator}": lone,
        "joint offset": model.jnt_pos,
        "ref": model.qpos0[model.jnt_qposadr[np.isin(joints, ("hinge", "slide"))]],
        "armature": model.dof_armature,
        "damping": data.qfrc_damper,
        "gravcomp": data.qfrc_gravcomp,
        "actuator gravcomp": data.qfrc_gravcomp * model.jnt_actgravcomp[model.dof_jntid],
        "xfrc_applied": data.xfrc_applied[1:],
        "gear": model.actuator_gear[:, 0] != 1,
        "actearly": model.actuator_actearly,
        "activation clamp": model.actuator_actlimited,
        "control clamp": model.actuator_ctrllimited & (data.ctrl > model.actuator_ctrlrange[:, 1]),
        "force clamp": data.actuator_force == 1,
        "joint force clamp": data.qfrc_actuator == -1,
        "disabled group": model.actuator_group * opt.disableactuator,
    }
    return found | {name for name, values in facts.items() if np.any(values)}


def features_of(seeds, **options):
    models = {seed: random_model(seed, **options) for seed in seeds}
    return set().union(*(features(m, random_data(m, seed)) for seed, m in models.items()))


def test_the_random_models_cover_every_feature():
    joints, integrators = ("free", "ball", "slide", "hinge"), ("euler", "implicitfast", "rk4")
    cones = ("pyramidal", "elliptic")
    wanted = {
        *(f"{joint} joint under {integrator}" for joint in joints for integrator in integrators),
        *(f"{joint} spring" for joint in joints),
        *(f"{joint} limit" for joint in joints[1:]),
        *(f"no {flag}" for flag in DISABLE_FLAGS),
        *(f"plane-{kind}" for kind in GEOM_TYPES),
        *("sphere-sphere", "sphere-capsule", "capsule-capsule"),
        *("sphere-box", "capsule-box", "box-box"),
        *(f"{cone} condim {dim}" for cone in cones for dim in (1, 3, 4, 6)),
        *(f"{cone} impratio" for cone in cones),
        *(f"solmix {int(rule)}" for rule in mujoco.mjtSolMix.__members__.values()),
        *(f"fricmix {int(rule)}" for rule in mujoco.mjtFricMix.__members__.values()),
        *("margin", "gap", "priority", "explicit pair", "exclude", "friction_dof"),
        *("self-collision", "collision between trees", "static geom"),
        *(f"dyntype {kind}" for kind in ("none", "integrator", "filter", "filterexact")),
        *("gaintype fixed", "gaintype affine", "biastype none", "biastype affine"),
        *("gear", "actearly", "disabled group"),
        *("activation clamp", "control clamp", "force clamp", "joint force clamp"),
        *("several joints on a body", "welded body", "fixed base", "joint offset", "ref"),
        *("armature", "damping", "gravcomp", "actuator gravcomp", "xfrc_applied"),
        *("connect", "weld", "joint", "tendon", "connect of sites", "weld of sites"),
        *("limit_tendon", "friction_tendon", "tendon spring", "trntype tendon"),
        *(f"tendon damping under {integrator}" for integrator in integrators),
        "tendon force clamp",
        "lone free body under implicitfast",
    }
    assert wanted - features_of(SEEDS) == set()


def test_the_compiled_models_cover_every_kind_of_generated_code():
    wanted = {
        *(f"plane-{kind}" for kind in GEOM_TYPES),
        *("contact_elliptic", "contact_pyramidal", "contact_frictionless", "friction_dof"),
        *("ball limit", "hinge limit", "self-collision", "collision between trees"),
        *("capsule-capsule", "free joint under rk4", "free joint under euler"),
        *("sphere-box", "capsule-box", "box-box", "connect", "weld", "limit_tendon"),
        "lone free body under implicitfast",
    }
    assert wanted - features_of(COMPILED_SEEDS, most_bodies=COMPILED_BODIES) == set()


def start(model, datas):
    """A compiled simulator with an env for each of `datas`, and their controls."""
    sim = gpusim.make_sim(model, len(datas), "fused", "cpu", per_env=["xfrc_applied"])
    qpos, qvel, act, ctrl, loads = (
        torch.tensor(np.array([getattr(data, name) for data in datas]), dtype=torch.float32)
        for name in ("qpos", "qvel", "act", "ctrl", "xfrc_applied")
    )
    sim.reset(qpos, qvel)
    sim.state["act"].copy_(act)
    sim.set_params(xfrc_applied=loads)
    return sim, ctrl


@pytest.mark.parametrize("seed", COMPILED_SEEDS)
def test_compiled_steps(seed):
    model, oracle = (random_model(seed, COMPILED_BODIES) for _ in range(2))
    datas = [random_data(converged(oracle), seed + k) for k in range(100)]
    sim, ctrl = start(model, datas)
    sim.step(ctrl, substeps=4)
    errors, force_errors = [], []
    for env, data in enumerate(datas):
        mujoco.mj_step(oracle, data, 4)
        errors.append(np.abs(sim.qvel[env].numpy() - data.qvel).max())
        forces = contact_forces(oracle, data)
        miss = np.abs(sim.contact_force[env].numpy() - forces).max()
        force_errors.append(miss / (1 + np.abs(forces).max()))
    for values in (errors, force_errors):
        assert np.median(values) < 1e-4
        assert np.percentile(values, 99) < 1e-2


@pytest.mark.parametrize("seed", COMPILED_SEEDS)
def test_an_env_is_independent_of_its_neighbours(seed):
    model = random_model(seed, COMPILED_BODIES)
    datas = [random_data(model, seed + k) for k in range(37)]
    broken = random_data(model, seed)
    broken.qpos[:] = np.nan

    def trajectory_ends(datas):
        sim, ctrl = start(model, datas)
        sim.step(ctrl, substeps=40)
        return torch.cat([sim.qpos, sim.qvel, sim.contact_force.flatten(1)], dim=1)

    together = trajectory_ends(datas)
    assert torch.equal(trajectory_ends([broken, *reversed(datas)])[1:].flip(0), together)
    for env in (0, 5, 36):
        assert torch.equal(trajectory_ends([datas[env]])[0], together[env])


def test_the_solve_holds_on_a_floor_with_next_to_no_friction():
    robot = load_robot(RobotSpec(source="go1"))
    robot.model.geom_friction[:, 0] = 1e-3
    sim, rng = gpusim.make_sim(robot.model, 32, "fused", "cpu", 1), np.random.default_rng(0)
    sim.reset(np.tile(robot.qpos, (32, 1)))
    for _ in range(30):
        sim.step(robot.qpos[7:] + rng.uniform(-0.1, 0.1, (32, 12)), 4)
        assert sim.qvel.abs().max() < 20 and sim.qpos[:, 2].max() < 0.4
    weight = 9.81 * robot.model.body_mass.sum()
    assert sim.contact_force[..., 2].sum(1).mean() == pytest.approx(weight, rel=0.2)
