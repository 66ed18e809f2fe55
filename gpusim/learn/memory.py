"""How much memory training takes, and which setting to lower when that is too much."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch

from gpusim.backends.devices import require_room
from gpusim.config.algo import AnyAlgo, DistillConfig, PPOConfig, SACConfig
from gpusim.env.base import VectorEnv
from gpusim.errors import GpusimError
from gpusim.learn.policy import critic_groups, policy_groups

_ENV_COPIES = 6  # of an observation: the env's own, and two steps' with their final ones


@dataclass(frozen=True)
class Sizes:
    """Of one env."""

    actor: int  # numbers
    critic: int
    stored: int  # of all groups
    images: tuple[tuple[int, ...], ...]  # each camera's (channels, height, width)
    actions: int
    history: int = 1  # the task's longest
    simulator: int = 0  # bytes, by its backend's estimate

    @staticmethod
    def of(env: VectorEnv) -> "Sizes":
        obs, stacks = env.observe(), env.frame_stacks
        numbers = {name: x.shape[1] for name, x in obs.items() if name not in stacks}
        return Sizes(
            sum(numbers.get(name, 0) for name in policy_groups(env)),
            sum(numbers.get(name, 0) for name in critic_groups(env)),
            sum(numbers.values()),
            tuple(tuple(obs[name].shape[1:]) for name in stacks),
            env.num_actions,
            max(getattr(env.config, "history", {}).values(), default=1),
            env.sim.env_bytes if env.sim else 0,
        )


def training_bytes(algo: AnyAlgo, num_envs: int, sizes: Sizes) -> int:
    """The envs, networks, optimiser, rollout and a batch's activations. Replay checks its own."""
    pixels = sum(channels * height * width for channels, height, width in sizes.images)
    each_env = sizes.simulator + _ENV_COPIES * (4 * sizes.stored + pixels)
    inputs = [sizes.actor]
    if isinstance(algo, PPOConfig):
        inputs += [sizes.critic]
        batch = -(-num_envs * algo.steps_per_env // algo.minibatches)
    elif isinstance(algo, DistillConfig):
        batch = num_envs * algo.gradient_length
    else:
        inputs += [sizes.critic + sizes.actions] * 2 * isinstance(algo, SACConfig)
        batch = 2 * algo.batch_size  # with the next observations
    if getattr(algo, "symmetry", False) and getattr(algo, "symmetry_method", "") != "weights":
        batch *= 2
    if isinstance(algo, PPOConfig | DistillConfig):
        hidden = 4 * algo.rnn_size if algo.rnn else 0
        # Observations count thrice: a normaliser works on copies.
        each_env += algo.steps_per_env * (4 * (3 * sizes.stored + 4 * sizes.actions + hidden + 12))
        each_env += algo.steps_per_env * pixels
    weights, activations = map(sum, zip(*(_network(algo, n, sizes) for n in inputs), strict=True))
    # A weight has a gradient, two moments, and a target or the optimiser's temporaries.
    return num_envs * each_env + 4 * (6 * weights + 3 * max(batch, num_envs) * activations)


def _network(algo: AnyAlgo, inputs: int, sizes: Sizes) -> tuple[int, int]:
    """Its number of weights, and of activations per sample."""
    weights = activations = 0
    for channels, height, width in sizes.images:
        activations += channels * height * width
        for outputs, kernel, stride in algo.cnn:
            weights += channels * outputs * kernel**2
            height, width = (max((side - kernel) // stride + 1, 1) for side in (height, width))
            channels = outputs
            activations += channels * height * width
        inputs += channels * height * width
    if algo.rnn:
        weights += 4 * algo.rnn_size * (inputs + algo.rnn_size)
        activations += inputs + 6 * algo.rnn_size
        inputs = algo.rnn_size
    widths = [inputs, *algo.hidden_dims, getattr(algo, "critic_bins", 0) + 2 * sizes.actions]
    return weights + sum(a * b for a, b in pairwise(widths)), activations + sum(widths)


def require_training_room(algo: AnyAlgo, num_envs: int, sizes: Sizes, device: torch.device) -> None:
    """The refusal has a value for each setting that would make training fit alone."""

    def advice(room: int) -> str:
        fixes: dict[str, str] = {}
        for halvings in range(1, 64):
            choices = _smaller(algo, num_envs, sizes, 2**halvings)
            for key, (value, smaller, envs, shorter) in choices.items():
                if key not in fixes and training_bytes(smaller, envs, shorter) < room:
                    fixes[key] = f"{key}={str(value).replace(' ', '')}"
        return ", or ".join(fixes.values()) or "several smaller sizes at once"

    require_room("training", training_bytes(algo, num_envs, sizes), device, advice)


def _smaller(
    algo: AnyAlgo, num_envs: int, sizes: Sizes, factor: int
) -> dict[str, tuple[Any, AnyAlgo, int, Sizes]]:
    """For each setting, its value divided by `factor`, and the arguments of the estimate."""
    found: dict[str, tuple[Any, AnyAlgo, int, Sizes]] = {}
    if (envs := num_envs // factor) >= getattr(algo, "minibatches", 1):
        found["num_envs"] = envs, algo, envs, sizes
    values: dict[str, Any] = {
        key: getattr(algo, key, 0) // factor for key in ("steps_per_env", "batch_size", "rnn_size")
    }
    values["steps_per_env"] -= values["steps_per_env"] % getattr(algo, "gradient_length", 1)
    widest = max(algo.hidden_dims, default=0) // factor
    values["hidden_dims"] = widest and [min(width, widest) for width in algo.hidden_dims]
    for key, value in values.items():
        if value:
            found[f"algo.{key}"] = value, algo.replace(**{key: value}), num_envs, sizes
    if frames := sizes.history // factor:
        shorter = {k: -(-getattr(sizes, k) // factor) for k in ("actor", "critic", "stored")}
        found["task.history.GROUP"] = frames, algo, num_envs, dataclasses.replace(sizes, **shorter)
    return found


@contextmanager
def short_of_memory() -> Iterator[None]:
    """An estimate can be wrong, and another program can take the memory."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        on_host = isinstance(error, MemoryError) or "can't allocate memory" in str(error)
        if not (on_host or "out of memory" in str(error).lower()):
            raise
        raise GpusimError(
            f"the {'host' if on_host else 'GPU'} has run out of memory. Free some, or train with a"
            " lower num_envs, algo.steps_per_env or algo.hidden_dims. Any checkpoints are whole."
        ) from error
