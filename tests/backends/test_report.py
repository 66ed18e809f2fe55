"""`sim.reported` against C MuJoCo's fields, on Gymnasium's Ant and Humanoid."""

from importlib.resources import files

import mujoco
import numpy as np
import pytest
import torch
from backends.oracle import engines, errors

from gpusim import GpusimError, make_sim
from gpusim.backends.simulator import REPORTED_FIELDS

ENVS, SUBSTEPS = 16, 5


def gymnasium_model(name):
    path = files("gymnasium") / "envs/mujoco/assets" / f"{name}.xml"
    model = mujoco.MjModel.from_xml_path(str(path))
    model.opt.solver = mujoco.mjtSolver.mjSOL_NEWTON
    return model


def flailing(model):
    """Rows of qpos, qvel and ctrl from one fall under random controls."""
    data, rng, rows = mujoco.MjData(model), np.random.default_rng(0), []
    for _ in range(ENVS):
        for _ in range(5):
            mujoco.mj_step(model, data, SUBSTEPS)
            data.ctrl = rng.uniform(*model.actuator_ctrlrange.T)
        rows.append((data.qpos.copy(), data.qvel.copy(), data.ctrl.copy()))
    return [np.array(field, np.float32) for field in zip(*rows, strict=True)]


def oracle(model, qpos, qvel, ctrl=None):
    rows = []
    for env in range(ENVS):
        data = mujoco.MjData(model)
        data.qpos, data.qvel = qpos[env], qvel[env]
        if ctrl is None:
            mujoco.mj_forward(model, data)
        else:
            data.ctrl = ctrl[env]
            mujoco.mj_step(model, data, SUBSTEPS)
            mujoco.mj_rnePostConstraint(model, data)
        rows.append({name: getattr(data, name).copy() for name in REPORTED_FIELDS})
    return {name: np.array([row[name] for row in rows]) for name in REPORTED_FIELDS}


def assert_close(reported, wanted):
    for name, value in wanted.items():
        error = errors(reported[name], value) / (1 + np.abs(value).max())
        assert np.median(error) < 1e-5 and error.max() < 2e-3, name


@pytest.mark.parametrize("name", ["ant", "humanoid"])
@pytest.mark.parametrize("engine", engines("fused", "mujoco"))
def test_reported_fields_match_mujoco(engine, name):
    model = gymnasium_model(name)
    qpos, qvel, ctrl = flailing(model)
    sim = make_sim(model, ENVS, *engine, threads=1, report=REPORTED_FIELDS)
    assert_close(sim.reported, oracle(model, [model.qpos0] * ENVS, 0 * qvel))
    sim.reset(qpos, qvel)
    sim.step(ctrl, SUBSTEPS)
    assert sim.bodies.pos.isfinite().all()  # finding them must not disturb the report
    stepped, restarted = oracle(model, qpos, qvel, ctrl), oracle(model, qpos, qvel)
    assert np.abs(stepped["cfrc_ext"]).max() > 10
    assert_close(sim.reported, stepped)

    mask = np.arange(ENVS) % 3 == 0
    sim.reset(qpos, qvel, torch.from_numpy(mask))
    for field, value in stepped.items():
        value[mask] = restarted[field][mask]
    assert_close(sim.reported, stepped)


def test_only_what_is_asked_for_is_reported():
    model = gymnasium_model("ant")
    assert make_sim(model, 1, "mujoco").reported == {}
    assert list(make_sim(model, 1, "mujoco", report="cvel").reported) == ["cvel"]
    with pytest.raises(GpusimError, match="Did you mean cvel"):
        make_sim(model, 1, report=["cvell"])
    with pytest.raises(GpusimError, match="backend=mjx can't report cvel"):
        make_sim(model, 1, "mjx", report=["cvel"])
