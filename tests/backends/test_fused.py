"""The fused engine's determinism, its builds for each target, and its cache."""

import os
import shutil
import subprocess
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch
import warp as wp
from backends.oracle import Start, engines, errors, expected, go1, starts

from gpusim import make_sim
from gpusim.backends.fused import cupy_launcher, simulator
from gpusim.backends.fused.kernel import Layout, generate
from gpusim.backends.fused.occupancy import block_size
from gpusim.backends.fused.warp_launcher import warp_kernel
from gpusim.runtime import threads as team

PENDULUM = """<mujoco><worldbody><body><joint axis="0 1 0"/>
<geom size=".1" pos="{} 0 0"/></body></worldbody></mujoco>"""


@pytest.fixture(scope="module")
def cuda_source():
    return generate(go1().model, Layout(go1().model), lanes=1)


@pytest.mark.parametrize("engine", engines("fused"))
def test_a_trajectory_ignores_env_count_threads_and_neighbours(engine):
    pool, ends = starts(12), []
    for count, place, threads in [(1, 0, 1), (7, 5, 2), (4097, 4096, 1), (4097, 2050, 3)]:
        rows = np.random.default_rng(threads).integers(12, size=count)
        rows[place] = 3
        sim = make_sim(go1().model, count, *engine, threads)
        end = Start(pool.qpos[rows], pool.qvel[rows], pool.ctrl[rows]).run(sim, steps=10)
        assert (end["qvel"][rows == 3] == end["qvel"][place]).all()
        ends.append({name: value[place] for name, value in end.items()})
    for end in ends[1:]:
        torch.testing.assert_close(end, ends[0], rtol=0, atol=0)


def test_the_source_of_a_gpu_thread_matches_mujoco(monkeypatch):
    monkeypatch.setattr(simulator, "simd_lanes", lambda device: 1)
    sim, start = make_sim(go1().model, 12, "fused", "cpu"), starts(12)
    assert sim.source.lanes == 1
    error = errors(start.run(sim)["qvel"], expected(start)["qvel"])
    assert np.median(error) < 5e-4 and error.max() < 1e-2


@pytest.mark.parametrize("arch", [80, 90])
def test_warp_compiles_the_go1_for_cuda(cuda_source, arch, tmp_path):
    module = warp_kernel(cuda_source).module
    (cubin,) = wp.compile_aot_module(module, arch=arch, module_dir=tmp_path, use_ptx=False)
    assert cubin.read_bytes().startswith(b"\x7fELF")


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_cupys_translation_unit_compiles(cuda_source, tmp_path):
    (tmp_path / "step.cu").write_text(cupy_launcher.cuda_program(cuda_source))
    subprocess.run(["nvcc", "-arch=sm_90", "-cubin", "step.cu"], cwd=tmp_path, check=True)
    assert b"fused_step" in (tmp_path / "step.cubin").read_bytes()


def test_cupy_launches_every_env_on_torchs_stream(cuda_source, monkeypatch):
    cupy, buffer = MagicMock(), torch.zeros(5, 4128)
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setattr(cupy_launcher, "multiprocessors", lambda device: 108)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda _: SimpleNamespace(cuda_stream=77))
    launch = cupy_launcher.CupyLauncher(cuda_source, buffer, 4097)
    cupy.reset_mock()
    launch(4)
    cupy.cuda.ExternalStream.assert_called_once_with(77)
    calls = [call[0] for call in cupy.mock_calls]
    assert calls[calls.index("RawKernel()") - 1] == "cuda.ExternalStream().__enter__"
    grid, block, args = cupy.RawKernel.return_value.call_args.args
    assert (grid, block, args) == ((129,), (32,), (buffer.data_ptr(), 4128, 4097, 4))
    assert [arg.itemsize for arg in args] == [8, 8, 4, 4]


@pytest.mark.gpu
def test_cupy_matches_mujoco(monkeypatch):
    pytest.importorskip("cupy")
    monkeypatch.setattr(simulator, "find_spec", lambda name: name == "cupy")
    start = starts(12)
    end = start.run(make_sim(go1().model, 12, "fused", "cuda"))
    assert errors(end["qvel"], expected(start)["qvel"]).max() < 1e-2


@pytest.mark.parametrize("multiprocessors", [40, 108, 128, 132, 170])
def test_4096_envs_reach_every_multiprocessor(multiprocessors):
    assert 4096 // block_size(4096, multiprocessors) >= multiprocessors
    assert block_size(262_144, multiprocessors) == 128


def python(script, **env):
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def test_each_model_compiles_once_and_says_so(tmp_path):
    script = f"""
import gpusim, mujoco
for arm in (1, -1):
    model = mujoco.MjModel.from_xml_string({PENDULUM!r}.format(arm))
    sim = gpusim.make_sim(model, 1, "fused", "cpu")
    sim.step([[]])
    assert arm * sim.qvel.item() > 0
"""

    def binaries():
        return {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.o")}

    assert python(script, WARP_CACHE_PATH=str(tmp_path)).stderr.count("compiling") == 2
    built = binaries()
    assert "compiling" not in python(script, WARP_CACHE_PATH=str(tmp_path)).stderr
    assert len(built) == 2 and binaries() == built


def test_only_the_launch_needs_warp():
    python(f"""
import sys
sys.modules["warp"] = None
import gpusim, gpusim.backends.fused.cupy_launcher, mujoco, pytest
model = mujoco.MjModel.from_xml_string({PENDULUM!r}.format(1))
gpusim.make_sim(model, 1, "mujoco").step([[]])
with pytest.raises(gpusim.GpusimError, match="pip install warp-lang"):
    gpusim.make_sim(model, 1, "fused", "cpu")
""")


@pytest.mark.parametrize("openmp", [True, False])
def test_a_team_runs_each_job_once_and_passes_on_errors(openmp, monkeypatch):
    if not openmp:
        monkeypatch.setattr(team, "_openmp_parallel", lambda: None)
    done = []
    team.run_together([lambda k=k: done.append(k) for k in range(50)], threads=3)
    assert sorted(done) == list(range(50))
    with pytest.raises(ZeroDivisionError):
        team.run_together([lambda: 1 / 0], threads=3)
