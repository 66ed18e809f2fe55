"""The processes of one data-parallel job, as `torchrun` starts them."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from rsl_rl.utils import reduce_gradients_in_buckets
from torch import Tensor, distributed

from gpusim.backends.devices import resolve_device, resolve_threads
from gpusim.errors import GpusimError

T = TypeVar("T")
_BUCKET_MB = 25
_PATIENCE = timedelta(minutes=5)  # for a rank that is alive but silent, or compiling its kernel


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    size: int = 1
    on_this_node: int = 1
    device: str = "cpu"  # of the tensors that they exchange

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def for_rsl_rl(self) -> dict[str, int] | None:
        return {"global_rank": self.rank, "world_size": self.size} if self.size > 1 else None

    def seed(self, seed: int) -> int:
        """Far from the seeds of other runs in a sweep, so that no two share their experience."""
        return (seed + 1_000_003 * self.rank) % 2**32

    def threads(self, asked: int | None) -> int:
        return asked or max(1, resolve_threads(None) // self.on_this_node)

    def sum(self, *values: float) -> list[float]:
        if self.size == 1:
            return list(values)
        totals = torch.tensor(values, dtype=torch.float64, device=self.device)
        distributed.all_reduce(totals)
        return totals.tolist()

    def mean(self, value: Tensor) -> Tensor:
        """In place, and on the device."""
        if self.size > 1:
            distributed.all_reduce(value)
            value /= self.size
        return value

    def max(self, value: Tensor) -> Tensor:
        if self.size > 1:
            distributed.all_reduce(value, distributed.ReduceOp.MAX)
        return value

    def average_gradients(self, parameters: list[Tensor]) -> None:
        if self.size > 1:
            reduce_gradients_in_buckets(parameters, self.size, _BUCKET_MB)

    def gather(self, value: T) -> list[T]:
        """The leader gets every rank's value, and the others an empty list."""
        if self.size == 1:
            return [value]
        values: list[Any] = [None] * self.size if self.leads else []
        distributed.gather_object(value, values or None)
        return values

    def by_leader(self, work: Callable[[], T]) -> T:
        """The leader does the work, and all get its result or its error."""
        if self.size == 1:
            return work()
        outcome: list[Any] = [None, None]
        try:
            outcome[0] = work() if self.leads else None
        except GpusimError as error:
            outcome[1] = str(error)
        distributed.broadcast_object_list(outcome)
        if outcome[1] is not None:
            raise GpusimError(outcome[1])
        return outcome[0]


ALONE = Ranks()


@contextmanager
def joined(device: str, backend: str) -> Iterator[Ranks]:
    """The job that this process belongs to. On GPUs, "cuda" then means this rank's own."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield ALONE
        return
    local, neighbours = (int(os.environ.get(n, 0)) for n in ("LOCAL_RANK", "LOCAL_WORLD_SIZE"))
    kind = resolve_device(device, backend).type
    if kind == "cuda":
        if ":" in device or neighbours > torch.cuda.device_count():
            raise GpusimError(
                f"each rank needs a GPU of its own, and this node has {torch.cuda.device_count()}."
                " Use device=cuda, and no more than that for --nproc-per-node."
            )
        torch.cuda.set_device(local)
    distributed.init_process_group("nccl" if kind == "cuda" else "gloo", timeout=_PATIENCE)
    try:
        yield Ranks(distributed.get_rank(), distributed.get_world_size(), neighbours or 1, kind)
    except RuntimeError as error:
        if not (isinstance(error, distributed.DistError) or "gloo" in str(error).lower()):
            raise
        raise GpusimError(
            "another rank of this job has stopped. To continue from the last checkpoint, launch"
            " it again with resume= and the run's folder."
        ) from error
    finally:
        distributed.destroy_process_group()
