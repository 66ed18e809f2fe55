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

    hidden_dims: list[Count]  #: The widths of the hidden layers.
    activation: Activation  #: The activation function of the hidden layers.
    rnn: Literal["lstm", "gru"] | None = None  #: A recurrent layer in front of the hidden layers.
    rnn_size: Count = 128  #: The size of the recurrent layer's state.
    cnn: list[tuple[Count, Count, Count]]  #: For images: each layer's [channels, kernel, stride].
    #: The precision of the hidden layers' matrix products. `auto` takes the device's fastest.
    precision: Literal["auto", "float32", "tf32", "bfloat16"]
    #: How stored images are compressed: `none`, `zstd`, `lz4_frame`, `lz4_block`, `gzip`, `igzip`
    #: or `rle`. `auto` takes `zstd` on a CPU, and `none` on a GPU.
    codec: str
    codec_level: int | None  #: The codec's level of compression. Null takes its default.
    steps_per_env: Count  #: The steps that each env takes between two updates.
    learning_rate: Positive  #: The learning rate at the start.
    #: `muon` is Muon for the hidden layers' matrices, with Adam for the other weights.
    optimizer: Literal["adam", "muon"]
    muon_gain: Positive  #: Muon's rate, as a multiple of `learning_rate`.
    max_grad_norm: Positive | None  #: The gradient is clipped to this norm. Null clips nothing.


class PPOConfig(AlgoConfig):
    name: Literal["ppo"]
    fuse: bool = True  #: Whether a CPU learns MLPs in generated kernels. False uses PyTorch.
    #: Your own network as the actor, with its arguments: `{func: my_nets.Net, width: 64}`.
    actor: dict[str, Any] | None = None
    critic: dict[str, Any] | None = None  #: Your own network as the critic, in the same form.
    init_std: Positive  #: The standard deviation of the actions' noise at the start.
    epochs: Count  #: How many times an update goes through its rollout.
    minibatches: Count  #: How many minibatches each epoch has.
    #: The learning rate falls linearly to this share of itself by `total_steps`.
    final_rate: Fraction
    #: If it is set, the learning rate doesn't fall, but adapts to hold this KL divergence.
    desired_kl: Positive | None
    clip: Positive  #: How far the ratio of new to old probabilities may move from 1.
    clip_values: bool  #: Whether the critic's steps are clipped too.
    gamma: Fraction  #: The discount per control step.
    lam: Fraction  #: The λ of generalised advantage estimation.
    entropy_coef: NonNegative  #: The weight of the entropy bonus.
    value_loss_coef: NonNegative  #: The weight of the critic's loss.
    normalize_rewards: bool  #: Whether rewards are divided by the size of the returns.
    command_gain: Positive  #: Observed commands are normalised to this size, and all else to 1.
    #: Whether left and right are treated alike. `auto` does so where the robot and the task are
    #: symmetric.
    symmetry: Symmetry
    #: `weights` ties each weight to its mirror image, and `augmentation` adds mirrored samples.
    symmetry_method: SymmetryMethod
    #: With `augmentation`: the weight of a loss that keeps the policy close to its mirror image.
    mirror_loss_coef: NonNegative


class DistillConfig(AlgoConfig):
    name: Literal["distill"]
    teacher: str  #: The folder of the run whose policy is copied.
    init_std: Positive  #: The standard deviation of the student's noise.
    epochs: Count  #: How many times an update goes through its rollout.
    #: Control steps per gradient step. A recurrent policy learns across them.
    gradient_length: Count


class ReplayConfig(AlgoConfig):
    """What the algorithms that learn from a replay buffer share."""

    gradient_steps: Count  #: The gradient steps in each update.
    batch_size: Count  #: The samples in each gradient step.
    gamma: Fraction  #: The discount per control step.
    return_steps: Count  #: How many rewards are summed before the target network takes over.
    #: The share of the way that the target network follows at each gradient step.
    tau: Annotated[Positive, Field(le=1)]
    warmup_steps: Natural  #: Env steps with random actions, before the first update.
    replay_size: Count  #: How many transitions the replay buffer holds.
    #: The buffer is on the env's device, or with `host` in main memory.
    replay_device: Literal["env", "host"]
    save_replay: bool  #: Whether checkpoints include the buffer, which makes a resume exact.

    @model_validator(mode="after")
    def _refuse_rnn(self) -> Self:
        if self.rnn:
            raise GpusimError("a recurrent policy can't learn from replay. Use algo=ppo.")
        return self


class SACConfig(ReplayConfig):
    name: Literal["sac"]
    fuse: bool = True  #: Whether a CPU learns MLPs in generated kernels. False uses PyTorch.
    init_std: Positive  #: The standard deviation of the actions' noise at the start.
    action_limit: Positive | None  #: Narrows the env's range of actions to ± this.
    alpha: Positive  #: The entropy coefficient at the start.
    learn_alpha: bool  #: Whether `alpha` adapts. False keeps it fixed.
    #: The noise that `alpha` adapts to keep, as a share of half the action range.
    target_std: Positive
    #: The learning rate falls linearly to this share of itself by `total_steps`.
    final_rate: Fraction = 1.0
    actor_interval: Count  #: The actor learns once in this many gradient steps.
    critic_bins: Count  #: The bins of the critics' distribution of returns. 1 predicts the mean.
    symmetry: Symmetry  #: Whether left and right are treated alike, as in PPO.
    symmetry_method: SymmetryMethod  #: Tied weights or mirrored samples, as in PPO.


def annealed_rate(config: PPOConfig | SACConfig, progress: float) -> float:
    return config.learning_rate * (1 - progress * (1 - config.final_rate))


class DQNConfig(ReplayConfig):
    name: Literal["dqn"]
    #: The share of random actions falls from 1 to `final_epsilon` over this many env steps.
    exploration_steps: Count
    final_epsilon: Fraction  #: The share of random actions from then on.
    half_life_steps: Count  #: The learning rate halves in this many env steps.


AnyAlgo = PPOConfig | SACConfig | DQNConfig | DistillConfig
