"""Our parts of the networks, against torch.distributions and the plain layers."""

import pytest
import torch
from small_runs import algo_config
from torch.distributions import Categorical, Normal, kl_divergence
from torch.testing import assert_close

import gpusim
from gpusim.learn.networks import Choice, Gaussian
from gpusim.learn.policy import batch, float32_copy, make_actor, make_critic


@torch.no_grad()
def test_choice_is_categorical():
    torch.manual_seed(0)
    old, new, ours = torch.randn(6, 3), torch.randn(6, 3), Choice(3)
    ours.update(old)
    before, oracle = ours.params, Categorical(logits=new)
    ours.update(new)
    actions = ours.sample()
    assert_close(ours.log_prob(actions.float()), oracle.log_prob(actions))
    assert_close(ours.entropy, oracle.entropy())
    assert_close(
        ours.kl_divergence(before, ours.params), kl_divergence(Categorical(logits=old), oracle)
    )
    ours.update(new[:1].expand(40_000, 3))
    assert_close(ours.sample().bincount() / 40_000, oracle.probs[0], atol=0.01, rtol=0)


@torch.no_grad()
def test_gaussian_is_normal():
    torch.manual_seed(0)
    mean, ours = torch.randn(20_000, 3), Gaussian(3)
    ours.std_param.copy_(torch.tensor([0.1, 1.0, 2.0]))
    ours.update(mean)
    actions, oracle = ours.sample(), Normal(mean, ours.std_param)
    assert_close(ours.log_prob(actions), oracle.log_prob(actions).sum(1))
    assert_close(ours.entropy, oracle.entropy().sum(1))
    assert_close((actions - mean).std(0), ours.std_param, rtol=0.02, atol=0)


@pytest.fixture(scope="module")
def pixels():
    return gpusim.make("cartpole_pixels", 4, device="cpu", threads=1)


def test_bfloat16_layers_agree_with_float32(pixels):
    algo = algo_config("ppo", precision="bfloat16")
    low, obs = make_actor(algo, pixels), batch(pixels.observe())
    full = float32_copy(algo, pixels, low.state_dict())
    found, exact = (network.mlp(network.get_latent(obs)) for network in (low, full))
    assert found.dtype == torch.float32 and not torch.equal(found, exact)
    assert_close(found, exact, atol=5e-3, rtol=0)


def test_a_shared_encoder_never_gives_a_stale_result(pixels):
    algo, obs = algo_config("ppo"), batch(pixels.observe())
    actor = make_actor(algo, pixels)
    critic = make_critic(algo, pixels, actor)
    actor(obs)
    reused = critic(obs)
    assert_close(critic(obs), reused)
    actor(batch({"policy": 255 - obs["policy"]}))
    assert_close(critic(obs), reused)
    with torch.no_grad():
        next(actor.cnns.parameters()).add_(1)
    assert not torch.allclose(critic(obs), reused)
