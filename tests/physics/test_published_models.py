"""Models that other people wrote, compiled, against fully converged C MuJoCo."""

import copy
from importlib.util import find_spec
from pathlib import Path

import mujoco
import numpy as np
import pytest
from mujoco.batch import Batch

import gpusim

ENVS, SUBSTEPS = 64, 4


def load(name):
    if name == "mjx_humanoid":
        path = Path(mujoco.__file__).parent / "mjx/test_data/humanoid/humanoid.xml"
        if not path.exists():
            pytest.skip("needs mujoco-mjx")
        model = mujoco.MjModel.from_xml_path(str(path))
        model.opt.iterations, model.opt.ls_iterations = 10, 20
        return model
    assets = Path(find_spec("gymnasium").origin).parent / "envs/mujoco/assets"
    return mujoco.MjModel.from_xml_path(str(assets / f"{name}.xml"))


def assert_accurate(model, qpos, steps, rng):
    """Run free under random controls, and redo each control step in MuJoCo."""
    sim = gpusim.make_sim(model, ENVS, "fused", "cpu")
    exact = copy.copy(model)
    exact.opt.solver = mujoco.mjtSolver.mjSOL_NEWTON
    exact.opt.iterations, exact.opt.ls_iterations, exact.opt.tolerance = 100, 50, 1e-10
    oracle, errors = Batch(exact, ENVS), []
    sim.reset(qpos)
    for _ in range(steps):
        ctrl = rng.uniform(-0.25, 0.25, (ENVS, model.nu)).astype(np.float32)
        oracle.qpos, oracle.qvel, oracle.ctrl = sim.qpos.numpy(), sim.qvel.numpy(), ctrl
        oracle.step(nstep=SUBSTEPS)
        sim.step(ctrl, SUBSTEPS)
        errors.append(np.abs(sim.qvel.numpy() - oracle.qvel).max(axis=1))
    assert np.median(errors) <= 1e-4
    assert np.percentile(errors, 99) <= 1e-2


@pytest.mark.parametrize(
    "name", ["ant", "half_cheetah", "hopper", "walker2d", "humanoid", "mjx_humanoid"]
)
def test_falling_and_landing(name):
    model, rng = load(name), np.random.default_rng(0)
    qpos = np.tile(model.qpos0, (ENVS, 1))
    if model.jnt_type[0] == mujoco.mjtJoint.mjJNT_FREE:
        quat = rng.normal(size=(ENVS // 2, 4))
        qpos[::2, 3:7] = quat / np.linalg.norm(quat, axis=1, keepdims=True)
    assert_accurate(model, qpos, 60, rng)


def legs_touch(model, data):
    mujoco.mj_fwdPosition(model, data)
    for geoms in data.contact.geom:
        names = [model.body(body).name for body in model.geom_bodyid[geoms]]
        in_legs = all(any(part in name for part in ("thigh", "shin", "foot")) for name in names)
        if in_legs and ("left" in names[0]) != ("left" in names[1]):
            return True
    return False


def test_crossed_legs():
    model, rng = load("humanoid"), np.random.default_rng(0)
    data, poses = mujoco.MjData(model), []
    hips = [j for j in range(model.njnt) if "hip" in model.joint(j).name]
    for _ in range(100 * ENVS):
        data.qpos[model.jnt_qposadr[hips]] = rng.uniform(-0.4, 0.4, len(hips))
        if legs_touch(model, data):
            poses.append(data.qpos.copy())
    assert len(poses) >= ENVS
    assert_accurate(model, np.array(poses[:ENVS]), 3, rng)
