"""Typed arguments, the cache, and the random generator."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch

import gpusim
from gpusim import GpusimError, codegen
from gpusim.codegen.random import philox
from gpusim.runtime import Buffer, Field, Kernel, Layout, as_tensor
from gpusim.runtime.cache import cached
from gpusim.runtime.random import Generator

CPU = torch.device("cpu")
PENDULUM = """<mujoco><worldbody><body><joint axis="0 1 0"/>
<geom size=".1" pos="{} 0 0"/></body></worldbody></mujoco>"""


@pytest.mark.parametrize("lanes", [1, 8])
def test_a_kernel_takes_and_gives_what_its_program_declares(lanes):
    layout = Layout({"count": Field((2,), "i64"), "odd": Field(kind="mask")})
    with codegen.trace() as program:
        step, (x, y) = codegen.argument("step"), codegen.read_input("given", "real", (2,))
        count = [entry + step for entry in layout.load("count")]
        layout.store("count", count)
        layout.store("odd", (count[0] & 1).to("mask"))
        codegen.write_output("sums", "real", (1, 2), [x + y, x - y])
    buffer, source = Buffer(layout, 11, CPU), codegen.render(program, lanes)
    kernel = Kernel("a test", source, buffer.arrays, 11, CPU)
    buffer["count"].copy_(2**60 + torch.arange(22).view(2, 11).T)
    given = torch.randn(4, 11).T[:, 1::2]
    (sums,) = kernel(-(2**31), given)
    assert torch.equal(sums[:, 0], torch.stack([given.sum(1), -given.diff()[:, 0]], 1))
    assert buffer["count"][3].tolist() == [2**60 - 2**31 + 3, 2**60 - 2**31 + 14]
    assert buffer["odd"].tolist() == [env % 2 == 1 for env in range(11)]

    with pytest.raises(GpusimError, match="step must fit in 32 bits"):
        kernel(2**31, given)
    for wrong in (given.double(), given[1:], given.to("meta")):
        with pytest.raises(TypeError, match="given is"):
            kernel(1, wrong)
    with pytest.raises(TypeError, match="can't use"):
        Kernel("a test", source, buffer.arrays, 1000, CPU)


def test_any_numpy_array_becomes_a_tensor():
    array = np.arange(6.0).reshape(2, 3)
    for form in (
        array[::-1],
        array.astype(">f4"),
        np.broadcast_to(array, (2, 3)),
        array.astype(int),
    ):
        assert as_tensor("x", form, CPU, torch.float32).tolist() == form.tolist()


@pytest.mark.parametrize("task", ["pendulum", "go1_flat"])
def test_an_env_takes_a_reversed_read_only_array_and_gives_tensors_to_keep(task):
    env, twin = (gpusim.make(task, 2, device="cpu") for _ in range(2))
    actions = np.linspace(-1, 1, 2 * env.num_actions).reshape(2, -1)[::-1]
    actions.flags.writeable = False
    first = env.step(actions)
    weight = torch.ones((), requires_grad=True)
    loss = (first[1] * weight).sum()
    env.step(actions)[1].share_memory_().zero_()
    loss.backward()  # autograd would object if that had counted as a change to the first
    expected = [twin.step(torch.tensor(actions.tolist())) for _ in range(3)]
    torch.testing.assert_close([first, env.step(actions)], expected[::2], atol=0, rtol=0)


def test_philox_gives_random123s_known_answers():
    ones = 2**32 - 1
    assert philox([0] * 4, [0] * 2) == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    assert philox([ones] * 4, [ones] * 2) == [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda:0", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("envs", [1, 3, 100])
def test_an_envs_draws_are_philox_of_its_number_whatever_the_count(envs, device):
    random, env = Generator(envs, torch.device(device), seed=2**63 + 7), envs - 1
    random.drawn += 2**32 - 1
    words = torch.cat([random.words(4), random.words(3)], 1)[env].long() % 2**32
    blocks = [philox([*count, env, 0], [7, 2**31]) for count in ([2**32 - 1, 0], [0, 1])]
    assert words.tolist() == blocks[0] + blocks[1][:3]


def test_a_generator_resumes_from_its_own_state_and_from_pytorchs():
    one, other = Generator(5, CPU, 1), Generator(5, CPU, 2)
    one.normal(3)
    other.set_state(one.get_state())
    assert torch.equal(one.uniform(9), other.uniform(9))
    draws = []
    for seed in (3, 3, 4):
        one.set_state(torch.Generator().manual_seed(seed).get_state())
        draws.append(one.words(2).tolist())
    assert draws[0] == draws[1] != draws[2]


@pytest.mark.parametrize("damage", [lambda x: b"", lambda x: x[:-1], lambda x: x[:-1] + b"?"])
def test_a_damaged_cache_entry_is_built_again(damage, tmp_path):
    assert cached(tmp_path, "key", ".o", lambda: b"first") == b"first"
    assert cached(tmp_path, "key", ".o", pytest.fail) == b"first"
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert cached(tmp_path, "key", ".o", lambda: b"second") == b"second"
    assert cached(tmp_path, "key", ".o", pytest.fail) == b"second"


def test_a_cache_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(GpusimError, match=r"can't write the kernel cache .*file/cache"):
        cached(tmp_path / "file" / "cache", "key", ".o", pytest.fail)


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
    assert python(script, WARP_CACHE_PATH=str(tmp_path)).stderr.count("compiling") == 2
    built = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.o")}
    assert "compiling" not in python(script, WARP_CACHE_PATH=str(tmp_path)).stderr
    assert built and built == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.o")}


def test_without_warp_or_a_folder_for_its_cache_only_the_launch_fails(tmp_path):
    (tmp_path / "file").touch()
    script = f"""
import sys
sys.modules["warp"] = None
import gpusim, gpusim.runtime.cupy_driver, mujoco, pytest
model = mujoco.MjModel.from_xml_string({PENDULUM!r}.format(1))
gpusim.make_sim(model, 1, "mujoco").step([[]])
for task in ("cartpole", "cartpole_pixels"):
    gpusim.make(task, 2, device="meta")
with pytest.raises(gpusim.GpusimError, match="pip install warp-lang"):
    gpusim.make_sim(model, 1, "fused", "cpu")
del sys.modules["warp"]
with pytest.raises(gpusim.GpusimError, match="kernel cache .*file.*WARP_CACHE_PATH"):
    gpusim.make_sim(model, 1, "fused", "cpu")
"""
    python(script, WARP_CACHE_PATH=str(tmp_path / "file"))
