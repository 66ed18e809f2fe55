"""Whether an algorithm runs in kernels or in PyTorch, and in which precision."""

from importlib.util import find_spec
from itertools import pairwise

from gpusim.config.algo import AnyAlgo, PPOConfig, SACConfig
from gpusim.env.base import VectorEnv
from gpusim.errors import notice
from gpusim.learn.precision import Precision, fastest_precision

# Between the hidden layers. With fewer, PyTorch's time goes on what surrounds the products.
_WEIGHTS_FOR_BFLOAT16 = 250_000
_MOST_WEIGHTS = 1_000_000  # beyond this a layer outgrows the caches, and PyTorch is the faster


def _weights(config: AnyAlgo) -> int:
    return sum(a * b for a, b in pairwise(config.hidden_dims))


def _asked(config: AnyAlgo, env: VectorEnv) -> bool:
    return isinstance(config, PPOConfig | SACConfig) and config.fuse and env.device.type == "cpu"


def _obstacle(config: AnyAlgo, env: VectorEnv) -> str | None:
    obstacles = {
        "a recurrent policy": config.rnn,
        "images": env.frame_stacks,
        "your own network": getattr(config, "actor", None) or getattr(config, "critic", None),
        "precision=bfloat16": config.precision == "bfloat16",
        "hidden layers of over a million weights": _weights(config) > _MOST_WEIGHTS,
        "discrete actions with symmetry": env.discrete and getattr(config, "symmetry", 0) is True,
        "a machine without Warp": not find_spec("warp"),
    }
    return next((name for name, present in obstacles.items() if present), None)


def runs_fused(config: AnyAlgo, env: VectorEnv) -> bool:
    """If it was asked for and can't be had, a notice says why."""
    if not _asked(config, env):
        return False
    if obstacle := _obstacle(config, env):
        notice(f"the fused learner isn't for {obstacle}, so this run learns in PyTorch.")
    return not obstacle


def best_precision(config: AnyAlgo, env: VectorEnv) -> Precision:
    """For `precision=auto`. The kernels are in float32, which only wide layers make the slower."""
    if (
        _asked(config, env)
        and not _obstacle(config, env)
        and _weights(config) < _WEIGHTS_FOR_BFLOAT16
    ):
        return "float32"
    return fastest_precision(env.device)
