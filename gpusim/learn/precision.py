"""The number format of the networks' matrix products. The env never sees it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import torch

Precision = Literal["float32", "tf32", "bfloat16"]


def fastest_precision(device: torch.device) -> Precision:
    if device.type != "cpu":
        return "tf32"  # bfloat16's casts may cost small networks more than it saves
    # Older releases of PyTorch lack this function.
    features: dict[str, bool] = getattr(torch.cpu, "get_capabilities", dict)()
    return "bfloat16" if any(map(features.get, ("avx512_bf16", "amx_bf16"))) else "float32"


@contextmanager
def tensor_cores(precision: str) -> Iterator[None]:
    """PyTorch's TF32 switch is global, so it is on only while the networks run."""
    if precision != "tf32":
        yield
        return
    matmul = torch.backends.cuda.matmul
    before, matmul.fp32_precision = matmul.fp32_precision, "tf32"
    try:
        yield
    finally:
        matmul.fp32_precision = before
