"""The physics, the terms and the learner, compiled for aarch64, against this machine's results."""

import platform
import shutil

import pytest
import torch
from runtime.emulated_arm import TOOLS, EmulatedArm
from small_runs import algo_config

import gpusim
from gpusim.learn.fused.ppo import FusedPPO
from gpusim.learn.learner import Learner
from gpusim.learn.ranks import ALONE
from gpusim.learn.torch_settings import torch_settings_kept

pytestmark = pytest.mark.skipif(
    platform.machine() != "x86_64" or not all(map(shutil.which, TOOLS)),
    reason=f"needs x86-64 with {', '.join(TOOLS)}, which .ci/run installs",
)


def two_iterations():
    """A step at a time, and then as one plan. The envs fill one register and a part of another."""
    with torch_settings_kept():
        torch.set_num_threads(1)
        env = gpusim.make("go1_flat", 11, device="cpu", threads=1)
        env.episodes.time_limit.fill_(3)
        learner = Learner(algo_config("ppo", steps_per_env=2, epochs=1), env, 0, ALONE)
        for _ in range(2):
            learner.iterate()
    assert isinstance(learner.algorithm, FusedPPO) and learner.recording.replayable
    return {
        "state": env.sim.state["qpos"],
        "observations": env.observe(),
        "rewards": learner.algorithm.rewards,
        "weights": learner.algorithm.policy.state_dict(),
    }


def test_the_go1_trains_on_arm_as_it_does_here(tmp_path, monkeypatch):
    expected = two_iterations()
    arm = EmulatedArm(tmp_path, monkeypatch)
    torch.testing.assert_close(two_iterations(), expected, atol=1e-5, rtol=1e-5)
    assert len(arm.called) > 20
