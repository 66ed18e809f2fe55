"""From a function to the kernel that does the same."""

import gc
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from gpusim import codegen
from gpusim.backends.fused.occupancy import simd_lanes
from gpusim.env.fusion.cells import Heap
from gpusim.env.fusion.tracer import NoReading, Tracer
from gpusim.env.fusion.value import Untraceable
from gpusim.env.memory import Memory


@torch.inference_mode(False)
@torch.no_grad()
def fuse(
    function: Callable[[], object],
    memory: Memory,
    fields: Sequence[Tensor],
    threads: int,
    subject: str,
    trusted: bool = False,
) -> Callable[[], None]:
    """A kernel that changes `memory` and `fields` as `function` does. Raises `Untraceable`.

    `fields` are the fused engine's. Python's own values are fixed at the trace, so a function
    that isn't `trusted` is traced twice, which finds those that change with every call.
    """
    from gpusim.backends.fused.warp_launcher import WarpLauncher

    # The engine steps the spare lanes past the last env too, so they must keep their sound state.
    live = memory.scratch(dtype=torch.bool).fill_(True)
    source, heap, draws = _trace(function, memory, fields, live)
    if not trusted and _trace(function, memory, fields, live)[0] != source:
        raise Untraceable("depends on a Python value that changes from call to call")
    addresses = torch.tensor([list(heap.slots)], dtype=torch.int64).view(torch.float32)
    launch = WarpLauncher(source, addresses, memory.num_envs, threads, subject)

    def run(owners: Any = heap.storages) -> None:  # they keep the addresses valid
        for draw in draws:
            draw()
        launch(0)

    return run


def _trace(
    function: Callable[[], object], memory: Memory, fields: Sequence[Tensor], live: Tensor
) -> tuple[codegen.Source, Heap, list[Callable[[], object]]]:
    heap = Heap(memory.num_envs, [*memory.per_env, *fields])
    tracer = Tracer(heap)
    try:
        with codegen.trace() as program:
            with NoReading(), tracer:
                function()
            heap.store_changes(live, fields)
    except Untraceable:
        raise
    except Exception as error:  # such as a view that would merge the envs with another axis
        failure = Untraceable(f"failed when traced ({type(error).__name__}: {error})")
        failure.__notes__ = getattr(error, "__notes__", [])
        raise failure from error
    finally:
        survivors = _release_temporaries(heap)
    if survivors:
        raise Untraceable("keeps a tensor for later, outside env.memory")
    # Without fused multiply-adds, a term gives the same bits in every kernel that has it.
    return codegen.render(program, simd_lanes(memory.device), contract=False), heap, tracer.draws


def _release_temporaries(heap: Heap) -> bool:
    """Whether the traced code still holds one. Those get zeros, as they never had values."""
    keys = [key for key, cells in heap.storages.items() if cells.temporary]
    storages = [weakref.ref(heap.storages.pop(key).tensor.untyped_storage()) for key in keys]
    if any(storage() is not None for storage in storages):
        gc.collect()
    kept = [alive for storage in storages if (alive := storage()) is not None]
    for alive in kept:
        torch.empty(0, dtype=torch.uint8).set_(alive).zero_()
    return bool(kept)
