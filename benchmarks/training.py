"""What the benchmarks of learning share: their common keys, and a point's training config."""

from typing import Any, Self

from pydantic import model_validator

from gpusim.config import Count, Seed, Spec, to_plain
from gpusim.config.run import RunSpec
from gpusim.config.task import TaskSpec
from gpusim.errors import GpusimError, unknown
from gpusim.learn.training.presets import train_config


class TrainingBenchConfig(Spec):
    algos: dict[str, dict[str, Any]]
    compared: list[str]
    backend: str
    device: str
    threads: Count | None
    seed: Seed
    compile: bool

    @model_validator(mode="after")
    def _check_algos(self) -> Self:
        if not self.compared:
            raise GpusimError("algo must name at least one algorithm.")
        for name in self.compared:
            if name not in self.algos:
                raise unknown("algo", name, self.algos)
        return self

    def training(self, task: TaskSpec, algo: str, changes: dict[str, Any], **keys: Any) -> RunSpec:
        """With the defaults of `gpusim train`, but for `changes` to the algorithm and `keys`."""
        shared = {
            key: getattr(self, key) for key in ("backend", "device", "threads", "seed", "compile")
        }
        chosen = {"task": to_plain(task), "algo": self.algos[algo] | changes}
        return train_config(shared | chosen | {"checkpoint_seconds": 0, "eval_episodes": 0} | keys)
