"""The settings of a training run and of an evaluation. `conf/` gives their values."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from gpusim.config.algo import AnyAlgo
from gpusim.config.numbers import Count, Natural, NonNegative, Positive, Seed
from gpusim.config.task import TaskSpec
from gpusim.config.validation import Spec
from gpusim.errors import GpusimError


class RunSpec(Spec):
    task: TaskSpec
    algo: AnyAlgo = Field(discriminator="name")
    num_envs: Count
    total_steps: Count
    max_seconds: Positive | None = None
    seed: Seed
    backend: str
    device: str
    threads: Count | None = None
    checkpoint_seconds: NonNegative
    eval_episodes: Natural
    compile: bool = False
    address: str | None = None
    ca: str | None = None
    init: str | None = None
    keep_checkpoints: Count | None = 3
    logger: Literal["tensorboard", "wandb"] = "tensorboard"


class EvalConfig(Spec):
    run: str
    out: str | None
    episodes: Count | None
    num_envs: Count | None
    seed: Seed
    backend: str
    device: str
    threads: Count | None
    crossings: bool
    checkpoint: Natural | str | None
    record: bool
    robustness: bool
    task: dict[str, Any]

    @model_validator(mode="after")
    def _check_crossings(self) -> Self:
        for key in ("record", "robustness"):
            if self.crossings and getattr(self, key):
                raise GpusimError(f"{key}=true is for whole episodes. Leave out crossings=true.")
        return self
