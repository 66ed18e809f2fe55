"""The learner in generated kernels, against the one in PyTorch."""

import copy
import random
from types import SimpleNamespace

import pytest
import torch
from small_runs import ITERATION, algo_config, same_weights, train
from torch.testing import assert_close

import gpusim
from gpusim.cli import main
from gpusim.env.base import VectorEnv
from gpusim.env.mirror import MirrorMap, Reflection
from gpusim.learn.fused import gradient
from gpusim.learn.learner import Learner
from gpusim.learn.ranks import ALONE
from gpusim.learn.torch_settings import torch_settings_kept
from gpusim.runtime import occupancy

ACTIVATIONS = ["elu", "relu", "lrelu", "tanh", "swish", "gelu"]


def random_reflection(rng, size):
    order, signs, free = list(range(size)), [1.0] * size, rng.sample(range(size), size)
    while free:
        a = free.pop()
        b = free.pop() if free and rng.random() < 0.6 else a
        order[a], order[b] = b, a
        signs[a] = signs[b] = rng.choice([1.0, -1.0])
    return Reflection(order, signs)


class NoiseEnv(VectorEnv):
    """Of random sizes and with a random mirror. Its steps are noise that ignores the actions."""

    device, backend, dt, max_episode_steps = torch.device("cpu"), "none", 0.1, 10
    config = SimpleNamespace(name="noise", has_mirror=True)

    def __init__(self, seed, discrete=False, num_envs=None):
        rng, self._generator = random.Random(seed), torch.Generator().manual_seed(seed)
        self.num_envs = num_envs or rng.choice([3, 16, 37, 70])
        self.num_actions = rng.randint(1 + discrete, 19)
        self.action_range = (
            None if discrete else torch.tensor([[-1.0], [1.0]]).repeat(1, self.num_actions)
        )
        sizes = {name: rng.randint(1, 40) for name in ["policy", "critic"][: rng.randint(1, 2)]}
        groups = {name: random_reflection(rng, size) for name, size in sizes.items()}
        self._mirror = MirrorMap(random_reflection(rng, self.num_actions), groups)
        self._sizes = sizes
        self.reset()

    def _noise(self, *shape):
        return torch.randn(self.num_envs, *shape, generator=self._generator)

    def reset(self, seed=None):
        self._obs = {name: 2 * self._noise(size) + 0.5 for name, size in self._sizes.items()}
        return self._obs, {}

    def step(self, actions):
        final, terminated, truncated = self.reset()[0], self._noise() > 1.3, self._noise() > 1
        return self.reset()[0], self._noise(), terminated, truncated, {"final_obs": final}

    def observe(self):
        return self._obs

    def mirror(self):
        return self._mirror

    def command_columns(self):
        return {name: [k == 0 for k in range(size)] for name, size in self._sizes.items()}

    def pop_log(self):
        return {}

    def state_dict(self):
        return {"noise": {"generator": self._generator.get_state()}, "obs": self._obs}

    def load_state_dict(self, state):
        self._generator.set_state(state["noise"]["generator"])
        self._obs = state["obs"]


def random_ppo(seed):
    """The keys of a config, and whether the actions are discrete."""
    rng, discrete = random.Random(seed), seed % 5 == 4
    keys = {
        "hidden_dims": [rng.choice([3, 8, 16, 33, 50]) for _ in range(rng.randint(1, 3))],
        "activation": ACTIVATIONS[seed % 6],
        "symmetry": not discrete and rng.random() < 0.7,
        "symmetry_method": rng.choice(["weights", "weights", "augmentation"]),
        "optimizer": rng.choice(["muon", "adam"]),
        "steps_per_env": rng.randint(2, 9),
        "epochs": rng.randint(1, 2),
        "minibatches": rng.randint(1, 3),
        "clip": rng.choice([0.01, 0.2]),
        "clip_values": rng.random() < 0.5,
        "max_grad_norm": rng.choice([None, 0.3]),
        "desired_kl": rng.choice([None, 1e-4]),
        "normalize_rewards": rng.random() < 0.5,
        "value_loss_coef": rng.choice([1.0, 0.5]),
        "entropy_coef": 0.02,
    }
    return keys | {"command_gain": 1 if keys["symmetry"] else 3}, discrete


def fused_and_oracle(name, keys, make_env, iterations=3):
    """In one state, from a checkpoint of the first: Adam's first steps would magnify rounding."""
    ours, oracle = (
        Learner(algo_config(name, fuse=fuse, **keys), make_env(), 0, ALONE)
        for fuse in (True, False)
    )
    assert ours.algorithm.fused and not oracle.algorithm.fused
    for _ in range(iterations):
        ours.iterate()
    oracle.load_state_dict(copy.deepcopy(ours.state_dict()))
    return ours, oracle


def compare_an_iteration_of_ppo(seed, **changes):
    keys, discrete = random_ppo(seed)
    learners = fused_and_oracle("ppo", keys | changes, lambda: NoiseEnv(seed, discrete))
    ours, oracle = (learner.algorithm for learner in learners)
    for learner in learners:
        learner.collect()
    oracle.actions.copy_(ours.actions)  # each draws noise in its own way
    gradients = {}
    oracle.optimizer.register_step_post_hook(
        lambda *_: gradients.update({p: p.grad.flatten() for p in oracle.optimizer.parameters})
    )
    for learner in learners:
        torch.manual_seed(1)
        learner.update()

    close = {"atol": 1e-5, "rtol": 1e-5}
    for table in ("outputs", "values", "log_probs", "returns", "advantages"):
        assert_close(getattr(ours, table), getattr(oracle, table), **close)
    assert max(x.abs().max() for x in gradients.values()) > 1e-3
    for p, expected in zip(ours.optimizer.parameters, gradients.values(), strict=True):
        assert_close(ours.learning.optimizer.gradients[p][: p.numel()], expected, **close)
    assert_close(ours.save(), oracle.save(), **close)
    found, expected = (learner.read_log() for learner in learners)
    assert found == pytest.approx(expected, abs=1e-5, rel=1e-5)


@pytest.mark.parametrize("seed", range(48))
def test_ppos_gradients_and_steps_are_pytorchs(seed):
    compare_an_iteration_of_ppo(seed)


def test_wide_layers_whose_products_go_in_panels():
    compare_an_iteration_of_ppo(0, hidden_dims=[384, 520], optimizer="muon")


@pytest.mark.parametrize("seed", range(16))
def test_sacs_steps_are_rsl_rls(seed, monkeypatch):
    rng, shared = random.Random(seed), ("hidden_dims", "activation", "symmetry_method", "optimizer")
    keys = {name: random_ppo(seed)[0][name] for name in (*shared, "symmetry")}
    tied = keys["symmetry"] and keys["symmetry_method"] == "weights"
    keys |= {
        "critic_bins": rng.choice([1, 11, 51]),
        "batch_size": rng.choice([20, 64, 75]),
        "gradient_steps": 3,
        "warmup_steps": 0,
        "steps_per_env": 3,
        "replay_size": 1000,
        "alpha": 0.1,
        "max_grad_norm": None if tied else 0.1,  # rsl-rl clips before the gradient is tied
    }
    learners = fused_and_oracle("sac", keys, lambda: NoiseEnv(seed))
    ours, oracle = (learner.algorithm for learner in learners)
    oracle.storage.load(ours.storage.export(9))
    for learner in learners:
        torch.manual_seed(1)
        learner.collect()
    assert_close(ours.storage.export(3), oracle.storage.export(3), atol=1e-5, rtol=1e-5)

    # The oracle gets the same samples and the same noise.
    drawn, size = ours.storage.sample(3 * keys["batch_size"], 3), keys["batch_size"]
    monkeypatch.setattr(ours.storage, "sample", lambda *_: drawn)
    learners[0].update()
    rounds, now = iter(range(3)), {}

    def same_samples(*_, **__):
        now["round"] = k = next(rounds)
        return type(drawn)(**{name: x[k * size :][:size] for name, x in vars(drawn).items()})

    def same_noise(means):
        use = 0 if means.requires_grad else 1
        return ours.learning.noise[use, now["round"], :, : len(means)].T

    monkeypatch.setattr(oracle.storage, "sample", same_samples)
    monkeypatch.setattr(torch, "randn_like", same_noise)
    learners[1].update()
    assert_close(ours.save(), oracle.save(), atol=1e-5, rtol=1e-5)
    found, expected = (learner.read_log() for learner in learners)
    del found["learner/mean_policy_std"], expected["learner/mean_policy_std"]  # of other samples
    assert found == pytest.approx(expected, abs=1e-5, rel=1e-5)


@pytest.mark.parametrize("lanes", [4, 16])
def test_other_vector_widths_give_the_same(lanes, monkeypatch):
    monkeypatch.setattr(occupancy, "register_lanes", lambda: lanes)
    for seed in (0, 6, 12, 24):
        compare_an_iteration_of_ppo(seed)


@pytest.mark.parametrize("discrete", [False, True])
def test_actions_follow_the_policys_distribution(discrete):
    config = algo_config("ppo", symmetry=False, steps_per_env=40, hidden_dims=[8])
    learner = Learner(config, NoiseEnv(3, discrete, num_envs=500), 0, ALONE)
    ppo = learner.algorithm
    ppo.policy.mlp.output_layer.bias.detach().normal_()
    learner.collect()
    if discrete:
        counts = ppo.actions.flatten().bincount(minlength=ppo.outputs.shape[2])
        assert_close(counts / 20_000, ppo.outputs.softmax(2).mean((0, 1)), atol=0.01, rtol=0)
        return
    noise = (ppo.actions - ppo.outputs) / config.init_std
    neighbours = [noise, noise.roll(1, 0), noise.roll(1, 1), noise.roll(16, 1)]
    learner.collect()
    columns = torch.cat([*neighbours, (ppo.actions - ppo.outputs) / config.init_std], 2).flatten(
        0, 1
    )
    assert_close(columns.T @ columns / 20_000, torch.eye(columns.shape[1]), atol=0.04, rtol=0)
    assert noise.pow(4).mean() == pytest.approx(3, abs=0.1)


def go1_learner(threads, *overrides, **keys):
    env = gpusim.make("go1_flat", 70, device="cpu", threads=1, overrides=overrides)
    env.episodes.time_limit.fill_(7)
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        return Learner(algo_config("ppo", steps_per_env=8, **keys), env, 0, ALONE)
    finally:
        torch.set_num_threads(before)


def after_iterations(learner, count=4):
    for _ in range(count):
        learner.iterate()
        learner.env.pop_log()
    return {name: learner.state_dict()[name] for name in ("algorithm", "env")}


def test_a_whole_rollout_on_any_threads_is_the_one_of_single_steps():
    ramp = "task.rewards.action_rate.weight={steps:[0,3000],values:[0,-1]}"
    keys = {"desired_kl": 0.01, "max_grad_norm": 1}
    single = go1_learner(1, ramp, **keys)
    single.recording.step = single.env.step
    expected = after_iterations(single)
    assert single.algorithm.timeout_values.any() and not single.recording.replayable
    for threads in (1, 2, 5):
        learner = go1_learner(threads, ramp, **keys)
        assert_close(after_iterations(learner), expected, atol=0, rtol=0)
        assert learner.recording.replayable


@pytest.mark.parametrize(
    ("name", "task"), [("ppo", "pendulum"), ("ppo", "cartpole"), ("sac", "pendulum")]
)
def test_threads_and_replays_change_nothing_in_a_small_task(name, task, monkeypatch):
    monkeypatch.setattr(gradient, "_PRODUCTS_PER_THREAD", 1)
    keys = {"steps_per_env": 60} | (
        {"warmup_steps": 0, "replay_size": 9000} if name == "sac" else {}
    )
    states = []
    for threads in (1, 3):
        with torch_settings_kept():
            torch.set_num_threads(threads)
            env = gpusim.make(task, 50, device="cpu", threads=1)
            learner = Learner(algo_config(name, **keys), env, 0, ALONE)
            if threads == 1:
                learner.recording.step = env.step
            states.append(after_iterations(learner))
    assert_close(*states, atol=0, rtol=0)
    assert learner.recording.replayable == (name == "ppo")


def test_a_run_resumes_exactly_and_on_either_learner(tmp_path):
    whole = train(tmp_path / "whole", "task=go1_flat", iterations=4)
    parts = train(tmp_path / "parts", "task=go1_flat", iterations=2)

    def resume(iterations, *keys):
        steps = f"total_steps={iterations * ITERATION}"
        assert main(["train", f"resume={parts.folder}", steps, *keys]) == 0

    resume(4, "threads=2")
    assert same_weights(whole, parts)
    resume(5, "algo.fuse=false")
    resume(6, "algo.fuse=true")
    assert parts.load()["algorithm"]["optimizer_state_dict"]["state"][0]["step"] == 6 * 8


def test_falling_back_to_pytorch_says_why(caplog):
    for fuse in (False, True):
        assert "PyTorch" not in caplog.text
        Learner(algo_config("ppo", rnn="gru", symmetry=False, fuse=fuse), NoiseEnv(0), 0, ALONE)
    assert "a recurrent policy, so this run learns in PyTorch" in caplog.text


@pytest.mark.parametrize("fuse", [True, False])
@pytest.mark.parametrize("activation", ["relu", "tanh", "elu"])
def test_a_nan_reaches_neither_a_log_nor_a_checkpoint(fuse, activation):
    config = algo_config("ppo", fuse=fuse, activation=activation)
    learner = Learner(config, NoiseEnv(1), 0, ALONE)
    learner.iterate()
    learner.algorithm.policy.mlp[0].weight.detach()[0, 0] = torch.nan
    with pytest.raises(gpusim.GpusimError, match="weights are no longer finite"):
        learner.state_dict()
    learner.iterate()
    with pytest.raises(gpusim.GpusimError, match="loss is no longer finite"):
        learner.read_log()
