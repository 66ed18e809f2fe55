"""rsl-rl's networks, built from our config, and a trained one loaded for use."""

from collections.abc import Iterable
from typing import Any

from rsl_rl.models import MLPModel, RNNModel
from rsl_rl.modules import GaussianDistribution
from tensordict import TensorDict

from gpusim.env.base import Observations
from gpusim.env.env import Env
from gpusim.errors import GpusimError
from gpusim.learn.config import AlgoConfig
from gpusim.learn.run import Run


def batch(obs: Observations) -> TensorDict:
    return TensorDict(obs, batch_size=[len(obs["policy"])])


def network(algo: AlgoConfig, env: Env, groups: Iterable[str], actor: bool) -> MLPModel:
    """An actor, or else a critic, that sees these observation groups."""
    options: dict[str, Any] = {
        "hidden_dims": algo.hidden_dims,
        "activation": algo.activation,
        "obs_normalization": True,
    }
    if actor:
        options["distribution_cfg"] = {
            "class_name": GaussianDistribution,
            "init_std": algo.init_std,
        }
    if algo.rnn:
        options |= {"rnn_type": algo.rnn, "rnn_hidden_dim": algo.rnn_size}
    kind = RNNModel if algo.rnn else MLPModel
    obs, outputs = batch(env.observer.current()), env.num_actions if actor else 1
    return kind(obs, {"input": list(groups)}, "input", outputs, **options).to(env.device)


def load_policy(run: Run, env: Env, group: str = "policy") -> MLPModel:
    """The actor of a run's newest checkpoint. Calling it gives the mean action."""
    policy = network(run.config().algo, env, [group], actor=True)
    try:
        policy.load_state_dict(run.load()["policy"])
    except RuntimeError as error:
        raise GpusimError(
            f"the policy in {run.folder} doesn't fit this task's observations and actions:"
            f" {str(error).splitlines()[1].strip()}"
        ) from error
    return policy.eval()
