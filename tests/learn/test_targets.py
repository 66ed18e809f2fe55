"""Value targets at a time-out and at a true termination, against closed forms."""

import math
from types import SimpleNamespace

import pytest
import torch
from small_runs import algo_config

from gpusim.env.base import VectorEnv
from gpusim.learn.learner import Learner
from gpusim.learn.ranks import ALONE

GAMMA, REWARD, FINAL, AFTER_RESET = 0.9, 2.0, 10.0, 100.0


class Endings(VectorEnv):
    """Four envs. At the second step they go on, time out, terminate, and do both of those.

    An observation is (the state's value, the env's number, the step). Going on leads to value 7.
    """

    config = SimpleNamespace(name="endings", has_mirror=False)
    num_envs, device = 4, torch.device("cpu")

    def __init__(self, discrete):
        self.num_actions = 2 if discrete else 1
        self.action_range = None if discrete else torch.tensor([[-1.0], [1.0]])
        self.steps, self.values = 0, torch.full((4,), 7.0)

    def _seen(self, values):
        return {"policy": torch.stack([values, torch.arange(4.0), 0 * values + self.steps], 1)}

    def observe(self):
        return self._seen(self.values)

    def step(self, actions):
        self.steps += 1
        truncated = torch.tensor([False, True, False, True]) & (self.steps == 2)
        terminated = torch.tensor([False, False, True, True]) & (self.steps == 2)
        done = terminated | truncated
        self.values = torch.where(done, AFTER_RESET, 7.0)
        info = {"final_obs": self._seen(torch.where(done, FINAL, 7.0))}
        return self.observe(), torch.full((4,), REWARD), terminated, truncated, info

    reset = pop_log = state_dict = load_state_dict = None


class Scaled(torch.nn.Module):
    """In place of a network's layers: each output is a multiple of the state's value."""

    def __init__(self, *factors):
        super().__init__()
        self.factors = torch.tensor(factors)

    def forward(self, x):
        return x[:, :1] * self.factors


def learner(name, discrete=False, **keys):
    keys |= {} if name == "dqn" else {"fuse": False}  # which the fused learner is held to
    config = algo_config(name, gamma=GAMMA, **keys)
    made = Learner(config, Endings(discrete), 0, ALONE)
    for network in made.algorithm.networks:
        network.obs_normalization = False
        network.obs_normalizer = torch.nn.Identity()
    return made


def expected(rewards, bonus=0.0):
    """For the four envs, over this many rewards that end with the second step."""
    earned = sum(REWARD * GAMMA**k for k in range(rewards))
    return [earned + GAMMA**rewards * (value + bonus) for value in (7, FINAL)] + [earned] * 2


def from_step(step, obs, targets):
    """The targets of the four envs' samples that start at this step."""
    _, env, steps = obs["policy"].T
    return [targets[(env == k) & (steps == step)].mean().item() for k in range(4)]


@pytest.mark.parametrize("discrete", [False, True])
def test_ppo(discrete):
    made = learner("ppo", discrete, steps_per_env=2, lam=1.0, normalize_rewards=False)
    made.algorithm.critic.mlp = Scaled(1.0)
    made.collect()
    made.algorithm.prepare()
    first, second = made.algorithm.returns.tolist()
    assert (first, second) == (pytest.approx(expected(2)), pytest.approx(expected(1)))


# With three steps, the window from the second step stops at the episode's end.
REPLAY = {"steps_per_env": 2, "warmup_steps": 0, "batch_size": 512, "replay_size": 64}
WINDOWS = [(1, 1, 1), (2, 0, 2), (3, 0, 2), (3, 1, 1)]


@pytest.mark.parametrize(("return_steps", "start", "rewards"), WINDOWS)
def test_dqn(return_steps, start, rewards):
    made = learner("dqn", discrete=True, return_steps=return_steps, **REPLAY)
    dqn = made.algorithm
    # The policy prefers the second action, so the target's higher value of the first is unused.
    dqn.policy.mlp, dqn.target.mlp = Scaled(0.0, 3.0), Scaled(5.0, 1.0)
    made.collect()
    samples = dqn.storage.sample(512, return_steps)
    found = from_step(start, samples.observations, dqn.targets(samples))
    assert found == pytest.approx(expected(rewards))


@pytest.mark.parametrize(("return_steps", "start", "rewards"), WINDOWS)
def test_sac(return_steps, start, rewards, monkeypatch):
    made = learner("sac", return_steps=return_steps, critic_bins=1, alpha=0.5, **REPLAY)
    sac, seen = made.algorithm.sac, []
    sac.target_critics[0].mlp, sac.target_critics[1].mlp = Scaled(3.0), Scaled(1.0)
    made.collect()
    made.replay.reward_unit.fill_(1)
    monkeypatch.setattr(sac, "_sample_actions", lambda obs: (torch.zeros(512, 1), torch.tensor(-3)))
    compute = sac._compute_target
    monkeypatch.setattr(sac, "_compute_target", lambda *a: seen.append(compute(*a)) or seen[0])
    samples = sac._sample_batch()
    sac._update_critics(samples)
    found = from_step(start, samples.observations, seen[0])
    assert found == pytest.approx(expected(rewards, bonus=0.5 * 3))


def test_sacs_distribution_of_returns_has_the_same_mean():
    made = learner("sac", return_steps=1, critic_bins=11, **REPLAY)
    made.collect()
    made.replay.reward_unit.fill_(1)
    samples = made.algorithm.sac._sample_batch()
    certain = torch.full((512, 11), -math.inf).index_fill(1, torch.tensor(8), 0.0)  # of the value 3
    target = made.algorithm.sac._compute_target([certain, certain], samples, torch.zeros(512))
    found = from_step(1, samples.observations, target @ torch.linspace(-5, 5, 11))
    assert found == pytest.approx([REWARD + GAMMA * 3] * 2 + [REWARD] * 2)
