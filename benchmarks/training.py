"""What the benchmarks of learning share: their common keys, and a point's training config."""

from dataclasses import dataclass
from typing import Any

from gpusim.config import Count, to_plain
from gpusim.errors import GpusimError, unknown
from gpusim.learn.config import Seed, TrainConfig, train_config
from gpusim.tasks import AnyTask


@dataclass
class TrainingBenchConfig:
    algos: dict[str, dict[str, Any]]
    compared: list[str]
    backend: str
    device: str
    threads: Count | None
    seed: Seed
    compile: bool

    def __post_init__(self) -> None:
        if not self.compared:
            raise GpusimError("algo must name at least one algorithm.")
        for name in self.compared:
            if name not in self.algos:
                raise unknown("algo", name, self.algos)

    def training(
        self, task: AnyTask, algo: str, changes: dict[str, Any], **keys: Any
    ) -> TrainConfig:
        """With the defaults of `gpusim train`, but for `changes` to the algorithm and `keys`."""
        shared = {
            key: getattr(self, key) for key in ("backend", "device", "threads", "seed", "compile")
        }
        chosen = {"task": to_plain(task), "algo": self.algos[algo] | changes}
        return train_config(shared | chosen | {"checkpoint_seconds": 0, "eval_episodes": 0} | keys)
