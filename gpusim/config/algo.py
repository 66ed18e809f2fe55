"""The settings of the learning algorithms. `conf/algo/` gives their values."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from gpusim.config.numbers import Count, Fraction, Natural, NonNegative, Positive
from gpusim.config.validation import Spec
from gpusim.errors import GpusimError

Activation = Literal["elu", "relu", "lrelu", "tanh", "swish", "gelu"]
Symmetry = bool | Literal["auto"]
SymmetryMethod = Literal["weights", "augmentation"]


class AlgoConfig(Spec):
    """What the algorithms share: the networks, the storage of images, and the optimiser."""

    hidden_dims: list[Count]
    activation: Activation
    rnn: Literal["lstm", "gru"] | None = None
    rnn_size: Count = 128
    cnn: list[tuple[Count, Count, Count]]  # channels, kernel, stride
    precision: Literal["auto", "float32", "tf32", "bfloat16"]
    codec: str
    codec_level: int | None
    steps_per_env: Count
    learning_rate: Positive
    optimizer: Literal["adam", "muon"]
    muon_gain: Positive
    max_grad_norm: Positive | None


class PPOConfig(AlgoConfig):
    name: Literal["ppo"]
    fuse: bool = True
    actor: dict[str, Any] | None = None  # a user's network: its `func`, and its arguments
    critic: dict[str, Any] | None = None
    init_std: Positive
    epochs: Count
    minibatches: Count
    final_rate: Fraction
    desired_kl: Positive | None
    clip: Positive
    clip_values: bool
    gamma: Fraction
    lam: Fraction
    entropy_coef: NonNegative
    value_loss_coef: NonNegative
    normalize_rewards: bool
    command_gain: Positive
    symmetry: Symmetry
    symmetry_method: SymmetryMethod
    mirror_loss_coef: NonNegative


class DistillConfig(AlgoConfig):
    name: Literal["distill"]
    teacher: str
    init_std: Positive
    epochs: Count
    gradient_length: Count


class ReplayConfig(AlgoConfig):
    """What the algorithms that learn from a replay buffer share."""

    gradient_steps: Count
    batch_size: Count
    gamma: Fraction
    return_steps: Count
    tau: Annotated[Positive, Field(le=1)]
    warmup_steps: Natural
    replay_size: Count
    replay_device: Literal["env", "host"]
    save_replay: bool

    @model_validator(mode="after")
    def _refuse_rnn(self) -> Self:
        if self.rnn:
            raise GpusimError("a recurrent policy can't learn from replay. Use algo=ppo.")
        return self


class SACConfig(ReplayConfig):
    name: Literal["sac"]
    fuse: bool = True
    init_std: Positive
    action_limit: Positive | None
    alpha: Positive
    learn_alpha: bool
    target_std: Positive
    final_rate: Fraction = 1.0
    actor_interval: Count
    critic_bins: Count
    symmetry: Symmetry
    symmetry_method: SymmetryMethod


def annealed_rate(config: PPOConfig | SACConfig, progress: float) -> float:
    return config.learning_rate * (1 - progress * (1 - config.final_rate))


class DQNConfig(ReplayConfig):
    name: Literal["dqn"]
    exploration_steps: Count
    final_epsilon: Fraction
    half_life_steps: Count


AnyAlgo = PPOConfig | SACConfig | DQNConfig | DistillConfig
