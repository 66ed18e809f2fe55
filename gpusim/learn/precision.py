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
    """PyTorch's TF32 switch is global, so it is on only while the networks run.

    PyTorch 2.9 added `fp32_precision` beside `allow_tf32`, and raises errors while the two
    disagree. Setting the older one sets both.
    """
    matmul = torch.backends.cuda.matmul
    newer = getattr(matmul, "fp32_precision", None) if precision == "tf32" else None
    if precision != "tf32" or (matmul.allow_tf32 if newer is None else newer == "tf32"):
        yield
        return
    matmul.allow_tf32 = True
    try:
        yield
    finally:
        matmul.allow_tf32 = False
        if newer is not None:
            matmul.fp32_precision = newer
