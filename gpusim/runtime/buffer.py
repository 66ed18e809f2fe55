"""Per-env memory: tensors whose first axis is the env, with the envs at adjacent addresses.

SIMD lanes and the threads of a GPU warp then read and write whole cache lines.
"""

import math
import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gpusim.codegen import Mask, Rows, where
from gpusim.codegen.numbers import number, select
from gpusim.codegen.program import Kind, Parameter
from gpusim.codegen.tree import leaves
from gpusim.errors import GpusimError

DTYPES: dict[Kind, torch.dtype] = {
    "real": torch.float32,
    "mask": torch.bool,
    "f64": torch.float64,
    "i8": torch.int8,
    "u8": torch.uint8,
    "i16": torch.int16,
    "i32": torch.int32,
    "i64": torch.int64,
}
KINDS = {dtype: kind for kind, dtype in DTYPES.items()}

_ALIGNMENT = 32  # entries: a GPU warp's 128 bytes, and a whole number of SIMD registers
_CACHE_LINES = 128  # bytes
_HUGE_PAGE = 2**21  # bytes
_BLOCK_BYTES, _MOST_SETS = 8192, 64  # of `Outputs`


def row_length(num_envs: int) -> int:
    """An odd number of alignment units, or all of an env's rows would share a few cache sets."""
    return (-(-num_envs // _ALIGNMENT) | 1) * _ALIGNMENT


def zero_rows(
    shape: tuple[int, ...], num_envs: int, dtype: torch.dtype, device: torch.device
) -> Tensor:
    """Zeros of shape (*shape, row length). The entries after the last env are for spare lanes."""
    shape = (*shape, row_length(num_envs))
    size = math.prod(shape) * dtype.itemsize
    if device.type != "cpu" or size < _HUGE_PAGE:
        return torch.zeros(shape, dtype=dtype, device=device)
    # NumPy asks Linux for huge pages. Without them, each row that an env reads is a TLB miss.
    memory = np.zeros(size + _CACHE_LINES, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINES
    return torch.from_numpy(memory[start:][:size]).view(dtype).view(shape)


def by_env(rows: Tensor, num_envs: int) -> Tensor:
    """The (envs, *shape) view of `zero_rows`."""
    return rows[..., :num_envs].movedim(-1, 0)


@dataclass(frozen=True)
class Field:
    shape: tuple[int, ...] = ()  # of one env's part
    kind: Kind = "real"


class Layout:
    """Where named fields lie in the rows of a `Buffer`, which has an array for each kind.

    A program that is being traced reads and writes them with `load` and `store`.
    """

    def __init__(self, fields: Mapping[str, Field]) -> None:
        self.fields = dict(fields)
        self.rows: dict[str, range] = {}
        self.heights: dict[Kind, int] = {}
        for name, field in self.fields.items():
            first = self.heights.get(field.kind, 0)
            self.rows[name] = range(first, first + math.prod(field.shape))
            self.heights[field.kind] = self.rows[name].stop

    @property
    def bytes_per_env(self) -> int:
        return sum(DTYPES[kind].itemsize * height for kind, height in self.heights.items())

    def array(self, name: str) -> Rows:
        kind = self.fields[name].kind
        return Rows(f"{kind}_rows", kind)

    def load(self, name: str) -> Any:
        """The field's symbols, as nested lists."""
        symbols = np.array(list(map(self.array(name).load, self.rows[name])), dtype=object)
        return symbols.reshape(self.fields[name].shape).tolist()

    def store(self, name: str, values: Any) -> None:
        for row, value in zip(self.rows[name], leaves(values), strict=True):
            self.array(name).store(row, value)

    def store_where(self, mask: Mask, name: str, values: Any) -> None:
        pairs = zip(leaves(values), leaves(self.load(name)), strict=True)
        if self.fields[name].kind == "real":
            self.store(name, [where(mask, new, old) for new, old in pairs])
        else:
            self.store(name, [select(number(mask, "mask"), new, old) for new, old in pairs])


class Buffer:
    """The memory of a `Layout`. `buffer[name]` is a field's (envs, *shape) view."""

    def __init__(self, layout: Layout, num_envs: int, device: torch.device) -> None:
        self.layout, self.num_envs = layout, num_envs
        self.arrays = {
            f"{kind}_rows": zero_rows((height,), num_envs, DTYPES[kind], device)
            for kind, height in layout.heights.items()
        }  # what a `Kernel` on this layout binds
        self._views = {name: self.with_spare_lanes(name)[:num_envs] for name in layout.fields}

    def __getitem__(self, name: str) -> Tensor:
        return self._views[name]

    def with_spare_lanes(self, name: str) -> Tensor:
        field, rows = self.layout.fields[name], self.layout.rows[name]
        array = self.arrays[f"{field.kind}_rows"]
        return array[rows.start : rows.stop].view(*field.shape, array.shape[1]).movedim(-1, 0)


class Outputs:
    """New tensors for a kernel to write and its caller to keep.

    With a few envs on a CPU, making them costs more than the kernel. Cutting many from one block
    halves that. Each is still used once, and has a version counter of its own.
    """

    def __init__(
        self, parameters: Sequence[Parameter], num_envs: int, device: torch.device
    ) -> None:
        self._num_envs, self._device = num_envs, device
        self._types = [(parameter.shape, DTYPES[parameter.kind]) for parameter in parameters]
        largest = num_envs * max(math.prod(shape) * dtype.itemsize for shape, dtype in self._types)
        fitting = min(_BLOCK_BYTES // max(largest, 1), _MOST_SETS)
        self._sets = fitting if device.type == "cpu" and fitting >= 8 else 1
        self._ready: list[tuple[Tensor, ...]] = []

    def new(self) -> tuple[Tensor, ...]:
        if not self._ready:
            if torch.is_inference_mode_enabled():  # or the caller couldn't change or train on them
                with torch.inference_mode(False):
                    return self.new()
            count, sets = self._num_envs, self._sets
            blocks = [
                torch.empty(sets * count, *shape, dtype=dtype, device=self._device)
                for shape, dtype in self._types
            ]
            if sets == 1:
                return tuple(blocks)
            self._ready = list(zip(*(block.unsafe_split(count) for block in blocks), strict=True))
        return self._ready.pop()


def as_tensor(
    name: str, value: Any, device: torch.device, dtype: torch.dtype | None = None
) -> Tensor:
    """A caller's tensor, array or list as a tensor on `device`, with no gradient."""
    if isinstance(value, Tensor):
        value = value.detach() if value.requires_grad else value
        ready = value.device == device and (dtype is None or value.dtype is dtype)
        return value if ready else value.to(device, dtype)  # `to` takes a microsecond
    try:
        array = np.array(value, order="C")  # PyTorch refuses negative strides
        native = array.astype(array.dtype.newbyteorder("="), copy=False)
        return torch.from_numpy(native).to(device, dtype)
    except (TypeError, ValueError) as error:
        raise GpusimError(
            f"{name} must be an array of numbers, not {reprlib.repr(value)}."
        ) from error
