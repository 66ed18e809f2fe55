"""rsl-rl's networks, built from our config, and a trained one loaded for use."""

from typing import Any

from rsl_rl.models import CNNModel, MLPModel, QCNNModel, QMLPModel, RNNModel
from rsl_rl.modules import SquashedGaussianDistribution
from tensordict import TensorDict
from torch import Tensor

from gpusim.config.algo import AlgoConfig, AnyAlgo, DQNConfig, SACConfig
from gpusim.env.base import Observations, VectorEnv
from gpusim.errors import GpusimError
from gpusim.learn.networks import Choice, Gaussian, ImageEncoder, MixedMLP, SharedEncoder
from gpusim.learn.own.model import OwnModel
from gpusim.learn.runs.layout import require_same_layout
from gpusim.learn.runs.run import Run


class WrongActions(GpusimError):
    """The algorithm can't produce the env's kind of action."""


def batch(obs: Observations) -> TensorDict:
    return TensorDict(obs, batch_size=[len(next(iter(obs.values())))])


def policy_groups(env: VectorEnv) -> list[str]:
    return list(dict.fromkeys(["policy", *(name for name in env.frame_stacks if name != "critic")]))


def critic_groups(env: VectorEnv) -> list[str]:
    return ["critic"] if "critic" in env.observe() else policy_groups(env)


def observed_groups(*networks: MLPModel) -> list[str]:
    names = (name for n in networks for name in (*n.obs_groups, *getattr(n, "obs_groups_2d", ())))
    return list(dict.fromkeys(names))


def raw_output(network: MLPModel, obs: Observations) -> Tensor:
    """Before its distribution: an actor's means or logits, or the values of discrete actions."""
    return network.mlp(network.get_latent(obs))


def require_fitting_actions(algo: AnyAlgo, env: VectorEnv) -> None:
    if env.discrete and isinstance(algo, SACConfig):
        kinds = "continuous", "discrete", "dqn"
    elif not env.discrete and isinstance(algo, DQNConfig):
        kinds = "discrete", "continuous", "sac"
    else:
        return
    raise WrongActions(
        f"algo={algo.name} needs {kinds[0]} actions, and {env.config.name} has {kinds[1]} ones."
        f" Use algo={kinds[2]} or algo=ppo."
    )


def make_actor(algo: AnyAlgo, env: VectorEnv, groups: list[str] | None = None) -> MLPModel:
    distribution: dict[str, Any]
    if env.action_range is None or isinstance(algo, DQNConfig):
        distribution = {"class_name": Choice}
    else:
        distribution = {"class_name": Gaussian, "init_std": algo.init_std}
        if isinstance(algo, SACConfig):
            bounds = _bounded(env.action_range, algo.action_limit)
            distribution |= {"class_name": SquashedGaussianDistribution, "action_range": bounds}
    groups = groups or policy_groups(env)
    if own := getattr(algo, "actor", None):
        shape = groups, env.num_actions
        return OwnModel("algo.actor", own, env, *shape, distribution_cfg=distribution).to(
            env.device
        )
    return _network(algo, env, groups, env.num_actions, distribution_cfg=distribution)


def make_critic(algo: AlgoConfig, env: VectorEnv, actor: MLPModel) -> MLPModel:
    """A state's value. Where it sees the actor's images, it shares their encoders."""
    groups = critic_groups(env)
    if own := getattr(algo, "critic", None):
        return OwnModel("algo.critic", own, env, groups, 1).to(env.device)
    critic = _network(algo, env, groups, 1)
    if isinstance(actor, CNNModel) and groups == policy_groups(env):
        critic.cnns.update({name: SharedEncoder(cnn) for name, cnn in actor.cnns.items()})
    return critic


def make_action_critic(algo: AlgoConfig, env: VectorEnv, outputs: int) -> MLPModel:
    return _network(algo, env, critic_groups(env), outputs, action_dim=env.num_actions)


def _bounded(bounds: Tensor, limit: float | None) -> list[Any]:
    if bounds.is_meta:  # which has no values
        return [[end] * bounds.shape[1] for end in (-1.0, 1.0)]
    if limit is not None:
        bounds = bounds.clamp(-limit, limit)
    if not (bounds.isfinite().all() and (bounds[0] < bounds[1]).all()):
        raise GpusimError(
            f"algo=sac needs a finite range for each action, and with algo.action_limit={limit}"
            " one has none. Change that key."
        )
    return bounds.tolist()


def _network(
    algo: AlgoConfig, env: VectorEnv, groups: list[str], outputs: int, **options: Any
) -> MLPModel:
    obs, bfloat16 = batch(env.observe()), algo.precision == "bfloat16"
    images = [name for name in groups if name in env.frame_stacks]
    layers = {"hidden_dims": algo.hidden_dims, "activation": algo.activation}
    if bfloat16:
        options["network_cfg"] = {"class_name": MixedMLP, **layers}
    kind: Any = QMLPModel if "action_dim" in options else MLPModel
    if algo.rnn and images:
        raise GpusimError("rsl-rl has no recurrent model for images. Set algo.rnn=null.")
    if algo.rnn:
        kind, options = RNNModel, options | {"rnn_type": algo.rnn, "rnn_hidden_dim": algo.rnn_size}
    if images:
        kind = QCNNModel if "action_dim" in options else CNNModel
        options["cnn_cfg"] = {name: _cnn(algo, name, obs[name].shape) for name in images}
    normalized = len(images) < len(groups)
    model = kind(
        obs, {"input": groups}, "input", outputs, obs_normalization=normalized, **layers, **options
    )
    for name in images:
        model.cnns[name] = ImageEncoder(model.cnns[name], bfloat16)
    return model.to(env.device)


def _cnn(algo: AlgoConfig, name: str, shape: tuple[int, ...]) -> dict[str, Any]:
    side = min(shape[2:])
    for _, kernel, stride in algo.cnn:
        side = (side - kernel) // stride + 1
    if side < 1 or not algo.cnn:
        raise GpusimError(
            f"algo.cnn doesn't fit the {shape[3]}x{shape[2]} images of {name}. Give it layers"
            " [channels,kernel,stride] that leave a pixel, such as algo.cnn=[[16,3,2]]."
        )
    channels, kernels, strides = map(list, zip(*algo.cnn, strict=True))
    sizes = {"output_channels": channels, "kernel_size": kernels, "stride": strides}
    return sizes | {"activation": algo.activation}


def float32_copy(
    algo: AnyAlgo, env: VectorEnv, weights: dict[str, Tensor], groups: list[str] | None = None
) -> MLPModel:
    """An actor with these weights, for use. Calling it gives the deterministic policy's action."""
    policy = make_actor(algo.replace(precision="float32"), env, groups)
    policy.load_state_dict(weights)
    return policy.eval()


def load_policy(
    run: Run, env: VectorEnv, groups: list[str] | None = None, state: dict[str, Any] | None = None
) -> MLPModel:
    """The actor of a run's checkpoint. `state` is that checkpoint, if it has been read."""
    require_same_layout(run, env, groups[0] if groups else "policy")
    try:
        return float32_copy(run.config().algo, env, (state or run.load())["policy"], groups)
    except RuntimeError as error:
        raise GpusimError(
            f"the policy in {run.folder} doesn't fit this task's observations and actions:"
            f" {str(error).splitlines()[1].strip()}"
        ) from error
