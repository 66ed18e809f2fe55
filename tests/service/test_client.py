"""A served env against a local one with the same seed."""

from contextlib import closing
from functools import partial

import pytest
import torch
from servers import maker, on_a_thread, random_actions

import gpusim
from gpusim.benchmarks.fps.served import served_env
from gpusim.compose.configs import Configs
from gpusim.errors import GpusimError
from gpusim.service.client import status

assert_same = partial(torch.testing.assert_close, rtol=0, atol=0)
SHORT_GO1 = ("go1_flat", 16, "episode_seconds=0.2")


def trajectory(env, steps):
    """All of it is kept to the end, so a tensor that a later step overwrote would show."""
    generator = torch.Generator().manual_seed(0)
    return [env.step(random_actions(env, generator)) for _ in range(steps)]


def every_call(env):
    calls = {"new": env.observe(), "first": trajectory(env, 25), "log": env.pop_log()}
    calls |= {"metrics": env.metrics(), "state": env.state_dict(), "reset": env.reset(seed=7)}
    calls["second"] = trajectory(env, 3)
    env.load_state_dict(calls["state"])
    return calls | {"third": trajectory(env, 3)}


@pytest.mark.parametrize("task", [SHORT_GO1, ("cartpole_pixels", 4)], ids=lambda task: task[0])
def test_every_call_gives_the_local_result_bit_for_bit(anywhere, task):
    local = maker(*task)()
    expected = every_call(local)
    assert any((step[2] | step[3]).any() for step in expected["first"])
    with on_a_thread(anywhere, maker(*task)) as address:
        for _ in range(2):  # the first client leaves no trace
            with closing(gpusim.connect(address, device="cpu")) as env:
                served = every_call(env)
            assert_same(served, expected)
    for name in ("config", "num_envs", "num_actions", "dt", "max_episode_steps", "backend"):
        assert getattr(env, name) == getattr(local, name)
    assert dict(env.frame_stacks) == dict(local.frame_stacks)
    assert_same(env.action_range, local.action_range)


@pytest.mark.gpu
def test_a_served_gpu_env_gives_the_local_result():
    local = maker(*SHORT_GO1, device="cuda")()
    expected = trajectory(local, 25)
    for transport in ("socket", "tcp"):
        with served_env(transport, local.config, 16, seed=3, device="cuda") as env:
            assert_same(trajectory(env, 25), expected)


def test_another_process_gives_the_local_result():
    task = Configs().task("go1_flat", ["episode_seconds=0.2"])
    with served_env("socket", task, 16, seed=3, device="cpu", threads=1) as env:
        assert_same(trajectory(env, 25), trajectory(maker(*SHORT_GO1)(), 25))


def test_a_view_keeps_its_values_while_other_steps_come_and_go(socket_path):
    expected = trajectory(maker()(), 40)
    with on_a_thread(socket_path) as address, closing(gpusim.connect(address)) as env:
        generator, kept = torch.Generator().manual_seed(0), {}
        for step in range(40):
            kept[step] = env.step(random_actions(env, generator))[0]["policy"][2:].numpy()
            kept = {n: view for n, view in kept.items() if n % 13 == 0 or n > step - 2}
            for n, view in kept.items():
                assert_same(torch.from_numpy(view), expected[n][0]["policy"][2:])


def test_what_a_step_returns_may_enter_autograd(anywhere):
    with on_a_thread(anywhere) as address, closing(gpusim.connect(address, device="cpu")) as env:
        with torch.inference_mode():
            obs = env.step(random_actions(env))[0]["policy"]
        weight = torch.ones(4, requires_grad=True)
        (obs * weight).sum().backward()
    assert_same(weight.grad, obs.sum(0))


def test_the_server_reports_its_spec_health_and_fps(anywhere):
    with on_a_thread(anywhere) as address:
        idle = status(address)
        with closing(gpusim.connect(address)) as env:
            trajectory(env, 5)
            busy = status(address)
        assert not status(address)["busy"]
    assert idle["spec"]["observations"] == {"policy": {"shape": [4], "dtype": "float32"}}
    assert (idle["health"], idle["busy"], idle["fps"], idle["steps"]) == ("ok", False, 0, 0)
    assert (busy["health"], busy["busy"], busy["clients"], busy["steps"]) == ("ok", True, 1, 5)
    assert busy["fps"] > 0
    with pytest.raises(GpusimError, match="closed"):
        env.observe()
