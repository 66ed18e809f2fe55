"""GPU memory in two processes, with the calls of `torch.multiprocessing` but without pickle."""

from typing import Any

import torch
from torch import Tensor

from gpusim.errors import GpusimError


def _uuid(index: int) -> str:
    """A GPU's index depends on each process's CUDA_VISIBLE_DEVICES. Its UUID doesn't."""
    return str(torch.cuda.get_device_properties(index).uuid)


def export(memory: Tensor) -> dict[str, Any]:
    """A handle for one other process, as JSON values. `memory` is a whole uint8 allocation."""
    index, *handle = memory.untyped_storage()._share_cuda_()
    return {
        "gpu": _uuid(index),
        "handle": [{"hex": part.hex()} if isinstance(part, bytes) else part for part in handle],
    }


def attach(exported: dict[str, Any]) -> Tensor:
    visible = [_uuid(index) for index in range(torch.cuda.device_count())]
    if exported["gpu"] not in visible:
        raise GpusimError(
            f"the server's tensors are on GPU {exported['gpu']}, which this process can't see."
            " Check CUDA_VISIBLE_DEVICES, or serve on host:port."
        )
    index = visible.index(exported["gpu"])
    handle = [bytes.fromhex(p["hex"]) if isinstance(p, dict) else p for p in exported["handle"]]
    torch.cuda.init()
    storage = torch.UntypedStorage._new_shared_cuda(index, *handle)
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)
