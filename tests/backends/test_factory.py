"""`make_sim`: what it reads, what it chooses, and what it refuses."""

import subprocess
import sys

import mujoco
import numpy as np
import pytest
import torch
from backends.oracle import SUBSTEPS, errors, expected, go1, needs, starts

from gpusim import GpusimError, make_sim
from gpusim.backends.constants import MassConstants
from gpusim.backends.parameters import PER_ENV_FIELDS

BACKENDS = [pytest.param(b, marks=needs(b)) for b in ("fused", "mujoco", "mjwarp", "mjx")]


def ball(extra=""):
    return mujoco.MjSpec.from_string(f"""<mujoco>{extra}<worldbody>
        <geom type="plane" size="1 1 1"/>
        <body name="ball" pos="0 0 .099"><freejoint name="root"/><geom size=".1"/></body>
        </worldbody></mujoco>""")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"backend": "fussed"}, "Did you mean fused"),
        ({"device": "gpu"}, "unknown device 'gpu'"),
        ({"device": "meta", "backend": "mujoco"}, "device=meta is for backend=fused"),
        ({"num_envs": 0}, "num_envs must be"),
        ({"threads": 0}, "threads must be"),
        ({"njmax": -1}, "njmax must be"),
        ({"per_env": ["mass_body"]}, "unknown per_env field"),
        ({"model": "missing.xml"}, "no such file"),
        ({"model": 3}, "MjModel, an MjSpec or a path"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(GpusimError, match=message):
        make_sim(**{"model": ball(), "num_envs": 1} | arguments)


def test_cuda_without_a_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(GpusimError, match="Use device=cpu"):
        make_sim(ball(), 1, device="cuda")


@pytest.mark.parametrize("backend", BACKENDS)
def test_too_many_envs(backend):
    with pytest.raises(GpusimError, match=r"needs about [\d,.]+ GB.*Use num_envs=\d+"):
        make_sim(go1().model, 10**12, backend)


@pytest.mark.parametrize(("backend", "module"), [("mjwarp", "mujoco_warp"), ("mjx", "jax")])
def test_a_missing_extra_gets_its_install_command(backend, module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, f"gpusim.backends.{backend}", raising=False)
    with pytest.raises(GpusimError, match=rf"needs {module}.*pip install .*\[{backend}\]"):
        make_sim(ball(), 1, backend)


@pytest.mark.parametrize(
    ("backend", "extra", "feature"),
    [
        pytest.param(*case, marks=needs(case[0]))
        for case in [
            ("fused", '<option noslip_iterations="2"/>', "noslip"),
            ("mjwarp", '<option><flag fwdinv="enable"/></option>', "FWDINV"),
            ("mjx", '<option integrator="implicit"/>', "IMPLICIT"),
            ("mjx", '<option noslip_iterations="2"/>', "noslip"),
        ]
    ],
)
def test_an_unsupported_feature_is_named(backend, extra, feature):
    with pytest.raises(GpusimError, match=feature):
        make_sim(ball(extra), 1, backend, "cpu")


def test_auto_and_the_solver_say_what_they_chose(caplog):
    assert make_sim(ball(), 1, device="meta").backend == "fused" and not caplog.text
    spec = ball('<option noslip_iterations="2" solver="CG"/>')
    assert make_sim(spec, 1, device="cpu").backend == "mujoco"
    assert "noslip" in caplog.text and "CG solver" in caplog.text
    assert spec.option.solver == mujoco.mjtSolver.mjSOL_CG


@pytest.mark.parametrize("name", ["a é.xml", "a.XML", "a.mjcf", "a.MJB"])
def test_paths(name, tmp_path):
    path = tmp_path / "mes modèles" / name
    path.parent.mkdir()
    (path.parent / "ball.xml").write_text(ball().to_xml())
    if name == "a.MJB":
        mujoco.mj_saveModel(ball().compile(), str(path))
    else:
        path.write_text('<mujoco><include file="ball.xml"/></mujoco>')
    assert make_sim(path, 1, "mujoco").model.nq == 7


@pytest.mark.parametrize("name", ["a.xml", "a.URDF", "a.mjb", "a.txt"])
def test_a_broken_file(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_text("<mujoco")
    with pytest.raises(GpusimError, match="can't load the model"):
        make_sim(name, 1, "mujoco")
    assert [path.name for path in tmp_path.iterdir()] == [name]


@needs("mjwarp")
def test_mjwarp_names_the_buffer_that_overflowed():
    sim = make_sim(go1().model, 1, "mjwarp", "cpu", nconmax=2)
    sim.reset(go1().qpos - 0.01 * np.eye(19)[2])
    with pytest.raises(GpusimError, match="Raise nconmax, which is 2"):
        sim.step(np.zeros((1, 12)))

    sim = make_sim(go1().model, 1, "mjwarp", "cpu", njmax=16)
    sim.reset(go1().qpos - 0.01 * np.eye(19)[2])
    with pytest.raises(GpusimError, match="Raise njmax, which is 16"):
        sim.step(np.zeros((1, 12)))


def test_mujoco_names_its_memory_and_leaves_no_log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spec = go1().spec.copy()
    spec.memory = 40_000
    sim = make_sim(spec, 2, "mujoco")
    sim.reset(go1().qpos - np.eye(19)[2])
    with pytest.raises(GpusimError, match="size memory"):
        sim.step(np.zeros((2, 12)))
    assert not list(tmp_path.iterdir()) and mujoco.MjLogConfig.get().logto_file


def test_mujoco_finds_contact_forces_without_a_spec(caplog):
    start, sim = starts(4), make_sim(go1().model, 4, "mujoco")
    sim.reset(start.qpos, start.qvel)
    sim.step(start.ctrl, SUBSTEPS)
    sim.reset(mask=np.arange(4) == 1)
    assert not caplog.text
    wanted = expected(start)["contact_force"] * (np.arange(4) != 1)[:, None, None]
    assert errors(sim.state["contact_force"], wanted).max() < 1e-7
    assert "repeating each step" in caplog.text


def test_moving_the_centre_of_mass_of_a_simple_body():
    make_sim(ball(), 1, "mujoco", per_env=["body_ipos"]).set_params(body_ipos=0.01 * np.eye(2, 3))
    with pytest.raises(GpusimError, match="body 'ball' was compiled"):
        make_sim(ball().compile(), 1, "mujoco", per_env=["body_ipos"])


def test_mass_constants_match_the_compiler():
    def model(mass):
        return mujoco.MjModel.from_xml_string(f"""<mujoco><worldbody>
            <body><joint type="slide"/><geom size=".1" mass="{mass}"/></body>
            <body><joint type="ball"/><geom size=".1" pos=".1 .2 0"/>
              <body pos=".3 0 0"><joint name="j"/>
                <geom size=".1" pos="0 .2 0" mass="{mass}"/></body>
            </body></worldbody>
            <tendon><fixed armature=".1"><joint joint="j" coef="2"/></fixed></tendon></mujoco>""")

    constants, heavy = MassConstants(model(1), torch.device("cpu")), model(3)
    params = {
        name: torch.tensor(getattr(heavy, name))[None] for name in ("body_mass", "body_inertia")
    }
    for name, value in constants(params).items():
        np.testing.assert_allclose(value[0], getattr(heavy, name), atol=1e-9, err_msg=name)


def test_no_call_reads_a_value_from_the_device():
    sim = make_sim(go1().model, 3, "fused", "meta", per_env=PER_ENV_FIELDS)
    mask = sim.qpos[:, 2] < 0.1
    sim.step(sim.qpos[:, 7:], SUBSTEPS)
    sim.reset(mask=mask)
    sim.set_params(mask, **{name: 2 * sim.params[name] for name in PER_ENV_FIELDS})
    assert sim.bodies.pos.is_meta


@needs("mjx")
@pytest.mark.parametrize("before", ["", "jax.numpy.ones(1).block_until_ready()"])
def test_jax_does_not_deadlock_on_two_cores(before):
    # Several large batches of factorisations at once, as in MJX, which takes far longer to compile.
    script = f"""
import os
os.environ.pop("PJRT_NPROC", None)
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
import jax, torch
from jax.scipy.linalg import cho_factor, cho_solve
{before}
import gpusim.backends.mjx
from gpusim.backends.jax_runtime import jax_device
cpu = torch.device("cpu")
jax.config.update("jax_default_device", jax_device(cpu))
solve = jax.vmap(lambda x, k: cho_solve(cho_factor(jax.numpy.diag(k + x * x)), x), (0, None))
run = lambda x: jax.lax.fori_loop(0, 20, lambda _, x: sum(solve(x, k) for k in (1, 2, 3, 4)), x)
jax.jit(run)(jax.numpy.ones((1024, 18))).block_until_ready()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert before or b"deadlock" not in done.stderr
