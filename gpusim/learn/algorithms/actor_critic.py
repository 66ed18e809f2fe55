"""What feedforward and recurrent PPO share: their networks, and their part of a checkpoint."""

from typing import Any

import torch
from rsl_rl.models import MLPModel

from gpusim.config.algo import PPOConfig
from gpusim.env.base import VectorEnv
from gpusim.errors import GpusimError, notice
from gpusim.learn.algorithms.reward_scale import ReturnStatistics
from gpusim.learn.networks import WeightedNormalization
from gpusim.learn.optimizer import Optimizer
from gpusim.learn.own.checks import check_network
from gpusim.learn.own.model import OwnModel
from gpusim.learn.policy import make_actor, make_critic

_NETWORKS = ("actor_state_dict", "critic_state_dict")


def actor_and_critic(config: PPOConfig, env: VectorEnv, samples: int) -> list[MLPModel]:
    """`samples` is how many a rollout has to share out between its minibatches."""
    if config.minibatches > samples:
        raise GpusimError(
            f"algo.minibatches={config.minibatches} is more than the {samples} in a rollout."
        )
    if config.rnn and (config.actor or config.critic):
        raise GpusimError(
            "algo.rnn doesn't go with algo.actor or algo.critic. Set algo.rnn=null, and give your"
            " network a history, such as task.history.policy=5."
        )
    actor = make_actor(config, env)
    if not isinstance(actor, OwnModel):  # it starts with its noise alone, whatever it observes
        for weights in actor.mlp.output_layer.parameters():
            weights.detach().mul_(0.01)
    networks = [actor, make_critic(config, env, actor)]
    for network in networks:
        if isinstance(network, OwnModel):
            check_network(network, env)
    if config.command_gain != 1.0:
        _amplify_commands(networks, env, config.command_gain)
    return networks


def _amplify_commands(networks: list[MLPModel], env: VectorEnv, gain: float) -> None:
    """A slow command differs little from none, and a network is slow to learn so fine an edge."""
    try:
        columns = env.command_columns()
    except GpusimError as error:  # a served task may have files that are not here
        notice(f"learning without algo.command_gain, which takes more steps: {error}")
        return
    for network in networks:
        flags = [flag for name in network.obs_groups for flag in columns.get(name, [])]
        if any(flags):
            gains = torch.tensor([gain if flag else 1.0 for flag in flags], device=env.device)
            network.obs_normalizer = WeightedNormalization(gains).to(env.device)


def save_actor_critic(
    networks: list[MLPModel], optimizer: Optimizer, statistics: ReturnStatistics
) -> dict[str, Any]:
    return {
        **{name: network.state_dict() for name, network in zip(_NETWORKS, networks, strict=True)},
        "optimizer_state_dict": optimizer.save(),
        "scaler": statistics.state_dict(),
    }


def restore_actor_critic(
    saved: dict[str, Any],
    networks: list[MLPModel],
    optimizer: Optimizer,
    statistics: ReturnStatistics,
) -> None:
    for name, network in zip(_NETWORKS, networks, strict=True):
        network.load_state_dict(saved[name])
    optimizer.restore(saved["optimizer_state_dict"])
    statistics.load_state_dict(statistics.state_dict() | saved["scaler"])
