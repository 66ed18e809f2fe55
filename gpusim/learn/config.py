"""The settings of training and evaluation. `conf/` gives their values.

A key has a default here only if runs that were stored without it must still open.
"""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from gpusim.backends.devices import resolve_device
from gpusim.config import Count, Fraction, Natural, NonNegative, Positive, Within, build, merged
from gpusim.errors import GpusimError, unknown
from gpusim.tasks import AnyTask

Seed = Annotated[int, Within(0, 2**32 - 1)]
Activation = Literal["elu", "relu", "lrelu", "tanh", "swish", "gelu"]
# "geometry" is "auto" with no look at masses, limits or gains, as in the first release.
Symmetry = bool | Literal["auto", "geometry"]
SymmetryMethod = Literal["weights", "augmentation"]
_OF_THE_RUN = ("num_envs", "total_steps")  # tuned with the algorithm, but not keys of it
_MAY_BE_NULL = ("rnn", "desired_kl", "codec_level", "action_limit", "max_grad_norm")


@dataclass(kw_only=True)
class AlgoConfig:
    """What the algorithms share: the networks, the storage of images, and the optimiser."""

    hidden_dims: list[Count]
    activation: Activation
    rnn: Literal["lstm", "gru"] | None = None
    rnn_size: Count = 128
    cnn: list[tuple[Count, Count, Count]] = field(default_factory=list)  # channels, kernel, stride
    precision: Literal["auto", "float32", "tf32", "bfloat16"] = "float32"
    codec: str = "none"
    codec_level: int | None = None
    steps_per_env: Count
    learning_rate: Positive
    optimizer: Literal["adam", "muon"] = "adam"
    muon_gain: Positive = 3.3
    max_grad_norm: Positive | None


@dataclass(kw_only=True)
class PPOConfig(AlgoConfig):
    name: Literal["ppo"]
    init_std: Positive
    epochs: Count
    minibatches: Count
    final_rate: Fraction = 1.0
    desired_kl: Positive | None
    clip: Positive
    clip_values: bool = True
    gamma: Fraction
    lam: Fraction
    entropy_coef: NonNegative
    value_loss_coef: NonNegative
    normalize_rewards: bool = False
    command_gain: Positive = 1.0
    symmetry: Symmetry
    symmetry_method: SymmetryMethod = "augmentation"
    mirror_loss_coef: NonNegative

    def annealed_rate(self, progress: float) -> float:
        return self.learning_rate * (1 - progress * (1 - self.final_rate))


@dataclass(kw_only=True)
class DistillConfig(AlgoConfig):
    name: Literal["distill"]
    teacher: str
    init_std: Positive
    epochs: Count
    gradient_length: Count


@dataclass(kw_only=True)
class ReplayConfig(AlgoConfig):
    """What the algorithms that learn from a replay buffer share."""

    gradient_steps: Count
    batch_size: Count
    gamma: Fraction
    return_steps: Count
    tau: Annotated[float, Within(0, 1, open_low=True)]
    warmup_steps: Natural
    replay_size: Count
    replay_device: Literal["env", "host"]
    save_replay: bool

    def __post_init__(self) -> None:
        if self.rnn:
            raise GpusimError("a recurrent policy can't learn from replay. Use algo=ppo.")


@dataclass(kw_only=True)
class SACConfig(ReplayConfig):
    name: Literal["sac"]
    init_std: Positive
    action_limit: Positive | None
    alpha: Positive
    learn_alpha: bool
    target_std: Positive
    actor_interval: Count
    critic_bins: Count
    symmetry: Symmetry
    symmetry_method: SymmetryMethod = "augmentation"


@dataclass(kw_only=True)
class DQNConfig(ReplayConfig):
    name: Literal["dqn"]
    exploration_steps: Count
    final_epsilon: Fraction
    half_life_steps: Count


AnyAlgo = PPOConfig | SACConfig | DQNConfig | DistillConfig


@dataclass
class TrainConfig:
    task: AnyTask
    algo: AnyAlgo
    num_envs: Count
    total_steps: Count
    max_seconds: Positive | None
    seed: Seed
    backend: str
    device: str
    threads: Count | None
    checkpoint_seconds: NonNegative
    eval_episodes: Natural
    compile: bool = False
    address: str | None = None
    ca: str | None = None
    init: str | None = None
    keep_checkpoints: Count | None = 3
    logger: Literal["tensorboard", "wandb"] = "tensorboard"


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
    checkpoint: Natural | str | None = None
    record: bool = False
    robustness: bool = False
    task: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.record and self.crossings:
            raise GpusimError("record=true is for whole episodes. Leave out crossings=true.")
        if self.robustness and self.crossings:
            raise GpusimError("robustness=true is for whole episodes. Leave out crossings=true.")


def train_config(values: dict[str, Any], inherited: dict[str, Any] | None = None) -> TrainConfig:
    """A key that isn't set is `inherited`, or from the task's `tuned` table, or `algo.preset`."""
    backend = build(str, values["backend"], "backend")
    device = resolve_device(build(str, values["device"], "device"), backend)
    algo = build(dict[str, Any], values["algo"], "algo")
    chosen = build(dict[str, Any], algo.pop("preset", {}), "algo.preset")
    task = build(dict[str, Any], values["task"], "task")
    tables = build(dict[str, dict[str, dict[str, Any]]], task.get("tuned", {}), "task.tuned")
    by_device = tables.get(str(algo.get("name")), {})
    for kind in by_device.keys() - {"all", "cpu", "cuda"}:
        raise unknown(f"key of task.tuned.{algo['name']}", kind, ["all", "cpu", "cuda"])
    for kind in ("all", "cpu" if device.type == "cpu" else "cuda"):
        for name in by_device.get(kind, {}).keys() - {*chosen, *algo, *_OF_THE_RUN}:
            raise unknown(f"key of task.tuned.{algo['name']}.{kind}", name, chosen)
        chosen = merged(chosen, by_device.get(kind, {}))
    for name in algo.keys() & set(_OF_THE_RUN):
        raise GpusimError(f"write {name}=, not algo.{name}=.")
    given = {k: v for k, v in algo.items() if v is not None or k in _MAY_BE_NULL}
    chosen = merged(chosen, {k: v for k, v in (inherited or {}).items() if k in chosen}, given)
    sizes = {name: chosen.pop(name, None) for name in _OF_THE_RUN}
    sizes |= {name: values[name] for name in _OF_THE_RUN if values.get(name) is not None}
    return build(TrainConfig, values | sizes | {"algo": algo | chosen})
