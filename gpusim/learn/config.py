"""The settings of training and evaluation. `conf/` gives their values."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, TypeVar

from gpusim.config import Count, Fraction, Natural, NonNegative, Positive, Within, build, to_plain
from gpusim.env.config import TaskConfig
from gpusim.errors import GpusimError, unknown

T = TypeVar("T")
Seed = Annotated[int, Within(0, 2**32 - 1)]
Activation = Literal["elu", "relu", "lrelu", "tanh", "swish", "gelu"]
_MAY_BE_NULL = ("max_seconds", "threads", "rnn", "desired_kl")


@dataclass
class AlgoConfig:
    """What the algorithms share: the policy's network, and the shape of an iteration."""

    hidden_dims: list[Count] | None
    activation: Activation
    rnn: Literal["lstm", "gru"] | None
    rnn_size: Count
    init_std: Positive | None
    steps_per_env: Count
    epochs: Count | None
    learning_rate: Positive
    max_grad_norm: Positive


@dataclass
class DistillConfig(AlgoConfig):
    name: Literal["distill"]
    teacher: str
    gradient_length: Count


@dataclass
class PPOConfig(AlgoConfig):
    name: Literal["ppo"]
    minibatches: Count | None
    desired_kl: Positive | None
    clip: Positive
    gamma: Fraction | None
    lam: Fraction
    entropy_coef: NonNegative | None
    value_loss_coef: NonNegative
    symmetry: bool | Literal["auto"]
    mirror_loss_coef: NonNegative


@dataclass
class TrainConfig:
    task: TaskConfig
    algo: PPOConfig | DistillConfig
    num_envs: Count | None
    total_steps: Count | None
    max_seconds: Positive | None
    seed: Seed
    backend: str
    device: str
    threads: Count | None
    checkpoint_seconds: NonNegative
    eval_episodes: Natural


@dataclass
class EvalConfig:
    run: str
    out: str | None
    episodes: Count | None
    num_envs: Count | None
    seed: Seed
    backend: str
    device: str
    threads: Count | None
    crossings: bool
    task: dict[str, Any] = field(default_factory=dict)


def required(value: T | None) -> T:
    """A key that `with_tuned_defaults` has filled in."""
    assert value is not None
    return value


def with_tuned_defaults(config: TrainConfig, device_type: str) -> TrainConfig:
    """Fill the null keys from the task's `tuned` table."""
    values = to_plain(config)
    key = f"task.tuned.{config.algo.name}.{device_type}"
    tuned = config.task.tuned.get(config.algo.name, {}).get(device_type, {})
    for name, value in tuned.items():
        section = values if name in ("num_envs", "total_steps") else values["algo"]
        if name not in section:
            raise unknown(f"key of {key}", name, ["num_envs", "total_steps", *section])
        if section[name] is None:
            section[name] = value
    for name, value in (values | values["algo"]).items():
        if value is None and name not in _MAY_BE_NULL:
            raise GpusimError(f"{name} must be set, on the command line or in {key}.")
    return build(TrainConfig, values)
