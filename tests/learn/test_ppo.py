"""Our PPO and its optimiser, against stock rsl-rl and PyTorch."""

import copy

import pytest
import torch
from rsl_rl import algorithms
from rsl_rl.extensions import Symmetry
from rsl_rl.models import MLPModel
from rsl_rl.runners import OnPolicyRunner
from rsl_rl.storage import RolloutStorage
from small_runs import ITERATION, algo_config, same_weights, train
from torch.testing import assert_close

import gpusim
from gpusim.cli import main
from gpusim.learn.algorithms import ppo
from gpusim.learn.learner import Learner
from gpusim.learn.optimizer import Optimizer, orthogonalized
from gpusim.learn.policy import batch
from gpusim.learn.ranks import ALONE
from gpusim.learn.symmetry import Mirror, find_mirror

ENVS, STEPS = 16, 12


def stock_ppo(ours, config, env):
    """With rsl-rl's own models and distribution, and our weights."""
    obs, groups = batch(env.observe()), {"input": ["policy"]}
    layers = (config.hidden_dims, config.activation, True)
    gaussian = {"class_name": "GaussianDistribution"}
    actor = MLPModel(obs, groups, "input", env.num_actions, *layers, distribution_cfg=gaussian)
    critic = MLPModel(obs, groups, "input", 1, *layers)
    for theirs, network in zip((actor, critic), ours.networks, strict=True):
        theirs.load_state_dict(network.state_dict())
    return algorithms.PPO(
        actor,
        critic,
        RolloutStorage("rl", ENVS, STEPS, obs, [env.num_actions]),
        config.epochs,
        config.minibatches,
        config.clip,
        config.gamma,
        config.lam,
        config.value_loss_coef,
        config.entropy_coef,
        config.learning_rate,
        config.max_grad_norm or torch.inf,
        use_clipped_value_loss=config.clip_values,
        schedule="fixed",
    )


def gradients_at_each_step(optimizer):
    seen, parameters = [], optimizer.param_groups[0]["params"]
    optimizer.register_step_pre_hook(
        lambda *_: seen.append(torch.cat([p.grad.flatten() for p in parameters]))
    )
    return lambda: torch.stack(seen)


@pytest.mark.parametrize(
    "keys",
    [
        {"symmetry": False},
        {"symmetry": False, "clip_values": True, "max_grad_norm": 0.3, "value_loss_coef": 0.5},
        {"symmetry": True, "symmetry_method": "augmentation"},
    ],
    ids=["plain", "clipped", "augmented"],
)
def test_every_gradient_of_an_update_is_stock_rsl_rls(keys):
    env = gpusim.make("go1_flat", ENVS, device="cpu", threads=1)
    plain = {"optimizer": "adam", "final_rate": 1, "normalize_rewards": False, "clip": 0.05}
    config = algo_config(
        "ppo", steps_per_env=STEPS, epochs=2, init_std=2, fuse=False, **plain, **keys
    )
    learner = Learner(config, env, 0, ALONE)
    ours = learner.algorithm
    learner.iterate()  # which fills the normalisers
    stock = stock_ppo(ours, config, env)
    theirs = stock.optimizer.param_groups[0]["params"]
    stock.optimizer.state.update(
        zip(theirs, copy.deepcopy(ours.optimizer.save()["state"]).values(), strict=True)
    )
    if config.symmetry:
        augment = Mirror(find_mirror(config, env), env.device).augment
        stock.symmetry = Symmetry(env, augment, True, True, config.mirror_loss_coef)

    # rsl-rl has no final observations, so it is handed their values in the rewards.
    record, ended = ours.record, []

    def record_for_both(t, step):
        record(t, step)
        stock.act(batch(step.obs))
        stock.transition.actions = step.actions
        stock.transition.actions_log_prob = stock.actor.get_output_log_prob(step.actions)
        bonus = config.gamma * stock.critic(step.final_obs).squeeze(1) * step.timed_out
        stock.process_env_step(None, step.rewards + bonus, step.dones, {})
        ended.append(step.dones)

    ours.record = record_for_both
    learner.collect()
    assert torch.stack(ended).any()
    with torch.no_grad():
        stock.compute_returns(batch(env.observe()))
    found, expected = map(gradients_at_each_step, (ours.optimizer, stock.optimizer))
    torch.manual_seed(1)
    learner.update()
    torch.manual_seed(1)
    losses, _ = stock.update()

    assert len(found()) == 8 and expected().abs().max() > 0.01
    assert_close(found(), expected(), atol=1e-5, rtol=0)
    log = learner.read_log()
    assert {name: log[f"loss/{name}"] for name in losses} == pytest.approx(losses, abs=1e-5)
    for theirs, network in zip((stock.actor, stock.critic), ours.networks, strict=True):
        assert_close(network.state_dict(), theirs.state_dict(), atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("shape", [(8, 20), (20, 8), (12, 12)])
def test_muon_steps_as_pytorchs_does(shape):
    torch.manual_seed(0)
    ours, theirs = (torch.zeros(shape, requires_grad=True) for _ in range(2))
    bias = torch.zeros(1, requires_grad=True)
    optimizers = [
        Optimizer([ours, bias], 0.01, [ours], muon_gain=2.0),
        torch.optim.Muon([theirs], 0.02, weight_decay=0, momentum=0.9),
    ]
    for _ in range(4):
        ours.grad = theirs.grad = torch.randn(shape)
        bias.grad = torch.ones(1)
        for optimizer in optimizers:
            optimizer.step()
    assert (ours - theirs).norm() < 0.03 * theirs.norm()  # theirs is in bfloat16
    assert bias.item() == pytest.approx(-0.04)
    assert not orthogonalized(torch.zeros(1, *shape)).any()


def rates(run):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    events = EventAccumulator(str(run.folder / "tensorboard")).Reload()
    return {e.step // ITERATION: e.value for e in events.Scalars("learner/learning_rate")}


def test_the_rate_follows_total_steps_and_a_resume_is_exact(tmp_path):
    keys = ["task=pendulum", "algo.epochs=1", "algo.minibatches=1", "algo.learning_rate=0.01"]
    keys += ["algo.final_rate=0.1"]
    whole = train(tmp_path / "whole", *keys, iterations=120)
    parts = train(tmp_path / "parts", *keys, "max_seconds=1e-6", iterations=120)
    assert main(["train", f"resume={parts.folder}"]) == 0 and same_weights(whole, parts)
    assert [rates(whole)[k + 1] for k in (0, 60, 119)] == pytest.approx(
        [0.01, 0.0055, 0.01 - 0.009 * 119 / 120]
    )
    assert main(["train", f"resume={parts.folder}", f"total_steps={160 * ITERATION}"]) == 0
    assert rates(parts)[121] == pytest.approx(0.01 - 0.009 * 120 / 160)


def test_an_adaptive_rate_moves_towards_the_desired_kl(tmp_path):
    keys = ["task=pendulum", "algo.learning_rate=1e-3"]
    up, down = (
        rates(train(tmp_path / str(kl), *keys, f"algo.desired_kl={kl}"))[2] for kl in (100, 1e-9)
    )
    assert (up, down) == pytest.approx((1e-3 * 1.5**2, 1e-3 / 1.5**2))


def test_actor_and_critic_on_a_thread_each_learn_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr(ppo, "_PRODUCTS_PER_THREAD", 0)
    one, two = (
        train(tmp_path / str(n), "task=pendulum", f"threads={n}", "algo.fuse=false") for n in (1, 2)
    )
    assert same_weights(one, two)


@pytest.mark.learning
def test_rsl_rls_own_runner_learns_through_the_bridge():
    torch.manual_seed(0)
    env = gpusim.make("pendulum", 128, device="cpu", threads=1)
    model = {"class_name": "MLPModel", "hidden_dims": [32, 32], "obs_normalization": True}
    config = {
        "num_steps_per_env": 24,
        "save_interval": 1000,
        "obs_groups": {"actor": ["policy"], "critic": ["policy"]},
        "algorithm": {"class_name": "PPO", "gamma": 0.9, "use_clipped_value_loss": False},
        "actor": model | {"distribution_cfg": {"class_name": "GaussianDistribution"}},
        "critic": dict(model),
    }
    runner = OnPolicyRunner(gpusim.to_rsl_rl(env), config)
    runner.learn(60, init_at_random_ep_len=True)
    policy, obs, earned = runner.get_inference_policy(), env.reset()[0], 0
    with torch.no_grad():
        for _ in range(200):
            obs, reward, *_ = env.step(policy(batch(obs)))
            earned += reward.mean()
    assert earned > -600  # random actions earn -1,200


def test_the_bridge_refuses_discrete_actions():
    with pytest.raises(gpusim.GpusimError, match="continuous actions"):
        gpusim.to_rsl_rl(gpusim.make("cartpole", 2, device="cpu"))
