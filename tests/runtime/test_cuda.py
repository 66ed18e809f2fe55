"""The CUDA path, as far as it can be shown without a GPU."""

import ctypes
import sys
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import MagicMock

import mujoco
import numpy as np
import pytest
import torch
from tracing.random_terms import RandomTerms

import gpusim
from gpusim.benchmarks.gpu_check.pile import pile
from gpusim.codegen.entry import ENTRY, MATH_H, cuda_program, words
from gpusim.env.state.memory import Memory
from gpusim.runtime import count_launches, cupy_driver, drivers, kernel, occupancy
from gpusim.runtime.launches import CudaFunction
from gpusim.tracing import Fuser

wp = pytest.importorskip("warp")
warp_driver = pytest.importorskip("gpusim.runtime.warp_driver")

GPU, ENVS = torch.device("cuda", 0), 11
BALL_ON_A_HILL = """
<mujoco>
  <asset><hfield name="hill" nrow="3" ncol="3" size="1 1 .1 .1"
                 elevation="0 1 0 1 3 1 0 2 0"/>
    <mesh name="tent" vertex="0 0 0 1 0 0 0 1 0 0 0 1"/></asset>
  <worldbody>
    <camera name="above" pos="0 0 2"/><geom type="hfield" hfield="hill"/>
    <body pos=".1 .2 .15"><freejoint/><geom size=".1"/><site name="ball" size=".2"/></body>
    <body mocap="true" pos="0 0 3">
      <geom type="mesh" mesh="tent" contype="0" conaffinity="0"/></body>
  </worldbody>
  <sensor>
    <rangefinder name="range" site="ball"/><touch name="touch" site="ball"/><force site="ball"/>
    <contact data="found force" reduce="maxforce" num="2"/>
  </sensor>
</mujoco>"""

# The CUDA translation unit itself, on a grid of blocks that overshoots the last thread.
EMULATED = """\
#pragma clang fp contract({contract})
{mathematics}
#define __global__
#define __int_as_float(bits) __builtin_bit_cast(float, bits)
static struct {{ unsigned x; }} blockIdx, blockDim, threadIdx;
#define {entry} on_one_thread
{program}
#undef {entry}
extern "C" void {entry}(Arguments* arguments) {{
    blockDim.x = 16;
    for (blockIdx.x = 0; blockIdx.x * 16 <= arguments->envs * {parts}; ++blockIdx.x)
        for (threadIdx.x = 0; threadIdx.x < 16; ++threadIdx.x) on_one_thread(*arguments);
}}
"""


def emulate(source, device, announce):
    contract = "on" if source.contract else "off"
    parts = {"program": cuda_program(source), "parts": source.parts, "contract": contract}
    return warp_driver.load_cpu_text(
        EMULATED.format(entry=ENTRY, mathematics=MATH_H, **parts), announce, level=0
    )


def every_kind_of_kernel():
    """Their results: physics, restarts, sensors, stages, random numbers, a camera and CartPole."""
    results = []
    for task, overrides in (
        ("go1_flat", ["episode_seconds=0.06"]),
        ("cartpole", ["episode_steps=3"]),
    ):
        env = gpusim.make(task, ENVS, device="cpu", threads=1, overrides=overrides)
        env.stagger()
        action = torch.ones(ENVS).long() if env.discrete else torch.ones(ENVS, env.num_actions)
        results += [env.step(action) for _ in range(4)]
    spec, outputs = mujoco.MjSpec.from_string(BALL_ON_A_HILL), ["rgb", "depth", "segmentation"]
    sim = gpusim.make_sim(spec, ENVS, "fused", "cpu", 1, report=["cinert"], sensors=True)
    readings = [sim.sensor("range"), sim.sensor("touch")]
    sim.step(sim.ctrl, 20)
    camera = gpusim.make_camera(sim, "above", width=9, height=7, outputs=outputs, threads=1)
    results += [readings, sim.state, sim.reported, vars(camera.render(sim.qpos))]
    model, qpos = pile(ENVS, 0)
    sim = gpusim.make_sim(model, ENVS, "fused", "cpu", 1)
    sim.reset(qpos)
    sim.step(sim.ctrl, 50)
    results.append(sim.state)
    memory = Memory(ENVS, torch.device("cpu"), 0)
    return [*results, Fuser(memory, None).stage("every operation", RandomTerms(memory, 0))()]


@pytest.fixture(scope="module")
def emulated():
    """The results with one env per thread, and each kernel's source by name."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(occupancy, "register_lanes", lambda: 1)
        patch.setattr(kernel, "_load_on_cpu", emulate)
        patch.setattr(kernel, "_loaded", {})
        return every_kind_of_kernel(), [source for source, _ in kernel._loaded]


def test_one_env_per_thread_gives_what_simd_gives(emulated):
    torch.testing.assert_close(emulated[0], every_kind_of_kernel(), atol=0, rtol=0, equal_nan=True)


def test_nvrtc_compiles_every_kind_of_kernel_for_sm_80_and_sm_90(emulated):
    jobs = [(source, arch) for source in emulated[1] for arch in (80, 90)]
    cubins = [warp_driver.compile_cuda(*job) for job in jobs]
    assert len(emulated[1]) >= 12
    assert all(cubin.startswith(b"\x7fELF") and ENTRY.encode() in cubin for cubin in cubins)
    assert all(8 * len(words(source)) <= 4096 for source in emulated[1])  # CUDA's limit


@pytest.mark.parametrize(
    ("task", "most"), [("go1_flat", 12), ("go1_rough", 12), ("humanoid", 12), ("go1_depth", 20)]
)
def test_a_step_is_a_few_launches(task, most):
    small = ["terrain.levels=2", "terrain.border=1"] * (task in ("go1_rough", "go1_depth"))
    env = gpusim.make(task, 64, device="meta", overrides=small)
    actions = torch.zeros(64, env.num_actions, device="meta")
    with count_launches() as launches:
        env.step(actions)
    names = [launch.name for launch in launches]
    assert "physics" in names and len(names) <= most, names


@pytest.fixture
def source():
    env = gpusim.make("cartpole", 1, device="meta")
    with count_launches() as launches:
        env.reset()
    return next(launch.kernel.source for launch in launches if launch.kernel)


def test_warps_native_calls_get_the_arguments_that_they_declare(source, monkeypatch, tmp_path):
    def checked(name, result):
        """A C function with the real one's signature, so that ctypes checks each call."""
        real = getattr(native.core, name)
        prototype = ctypes.CFUNCTYPE(real.restype, *real.argtypes)
        return prototype(lambda *args: seen.update({name: args}) or result(*args))

    def properties(context, function, values, count):
        values[0], values[1] = 40, 512
        return count == 2

    native, seen = warp_driver._native(), {}
    results = {
        "wp_cuda_load_module": lambda context, path: 5 * open(path, "rb").read(4).endswith(b"ELF"),  # noqa: SIM115
        "wp_cuda_get_kernel": lambda context, module, name: 6 * (name == ENTRY.encode()),
        "wp_cuda_get_kernel_properties": properties,
        "wp_cuda_launch_kernel": lambda *args: seen.update(words=args[8][0]) or 0,
    }
    for name, result in results.items():
        monkeypatch.setattr(native.core, name, checked(name, result))
    monkeypatch.setattr(wp, "device_from_torch", lambda _: MagicMock(arch=86, context=4))
    monkeypatch.setattr(wp.config, "kernel_cache_dir", str(tmp_path))
    function, given = warp_driver.load_cuda(source, GPU, lambda: None), np.arange(5)
    function.launch(given, 4097, 32, 77)
    launch = seen["wp_cuda_launch_kernel"]
    assert (*launch[:8], launch[9]) == (4, 6, 4097, 0, 32, 1, 1, 0, 77)
    assert seen["words"] == given.ctypes.data and function.stack_bytes == 512


def test_cupy_launches_every_thread_on_the_given_stream(source, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", cupy := MagicMock())
    function, given = cupy_driver.load_cuda(source, GPU, lambda: None), np.arange(5)
    assert cupy.RawKernel.call_args.args[:2] == (cuda_program(source), ENTRY)
    function.launch(given, 4097, 32, 77)
    cupy.cuda.ExternalStream.assert_called_once_with(77, 0)
    calls = [call[0] for call in cupy.mock_calls]
    assert calls[calls.index("RawKernel()") - 1] == "cuda.ExternalStream().__enter__"
    grid, block, (struct,) = cupy.RawKernel.return_value.call_args.args
    assert (grid, block, struct.size, struct.tobytes()) == ((129,), (32,), 1, given.tobytes())


@pytest.mark.parametrize("has_cupy", [False, True])
def test_a_driver_that_is_too_old_for_warp_is_named_or_left_to_cupy(has_cupy, monkeypatch, caplog):
    monkeypatch.setattr(wp, "get_cuda_device_count", lambda: 0)
    monkeypatch.setattr(wp, "get_cuda_driver_version", lambda: (12, 4))
    monkeypatch.setattr(drivers, "find_spec", lambda name: has_cupy or name == "warp")
    choose = drivers.cuda_driver.__wrapped__
    if has_cupy:
        assert choose(GPU) is cupy_driver and "R580" in caplog.text
    else:
        with pytest.raises(gpusim.GpusimError, match=r"driver R580 or newer.*12\.4.*install cupy"):
            choose(GPU)


def test_a_kernel_reserves_its_stack_and_then_launches_on_the_current_stream(source, monkeypatch):
    function = CudaFunction(MagicMock(), stack_bytes=1000, registers=40)
    card = SimpleNamespace(multi_processor_count=108)
    monkeypatch.setattr(kernel, "cuda_driver", lambda _: MagicMock(load_cuda=lambda *_: function))
    monkeypatch.setattr(kernel, "_loaded", {})
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda _: SimpleNamespace(cuda_stream=77))
    kernel.Kernel("a test", replace(source, parameters=(), parts=2), {}, 4097, GPU)()
    (first, *_), (given, *shape) = (call.args for call in function.launch.call_args_list)
    assert first[0] == 0 and given[:2].tolist() == [4097, 4128] and shape == [8194, 64, 77]


@pytest.mark.parametrize("multiprocessors", [40, 108, 128, 132, 170])
def test_4096_envs_reach_every_multiprocessor(multiprocessors):
    assert 4096 // occupancy.block_size(4096, multiprocessors) >= multiprocessors
    assert occupancy.block_size(262_144, multiprocessors) == 128
