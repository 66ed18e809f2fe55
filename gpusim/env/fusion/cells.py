"""What the memory behind each tensor holds during a trace.

Views stay real tensors, so PyTorch itself works out what they share. An entry is known by its
offset in the first env, and the other envs follow it in memory.
"""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from gpusim.codegen import Scalar, where
from gpusim.codegen.external import gather_at, load_at, store_at
from gpusim.env.fusion.value import Untraceable, Value, constant, number, require_small, truth

CTYPES = {
    torch.float32: "float",
    torch.bool: "char",
    torch.int16: "short",
    torch.int32: "int",
    torch.int64: "long long",
}


@dataclass
class Cells:
    """One storage."""

    tensor: Tensor  # keeps it alive
    dtype: torch.dtype
    rows: Container[int] | None  # the offsets at which the envs start; None if they share it all
    temporary: bool = False  # made in the trace, so that it never holds real values
    values: dict[int, Scalar] = field(default_factory=dict)
    changed: dict[int, None] = field(default_factory=dict)


class Heap:
    def __init__(self, num_envs: int, per_env: Iterable[Tensor]) -> None:
        self.num_envs = num_envs
        self.storages: dict[int, Cells] = {}
        self.slots: dict[int, int] = {}  # of the addresses that the kernel uses
        rows: dict[int, set[int]] = {}
        for tensor in per_env:
            known = rows.setdefault(_key(tensor), set())
            known.update(_offsets(tensor, 0).ravel().tolist())
            self.place(Cells(tensor, tensor.dtype, known))

    def place(self, cells: Cells) -> None:
        self.storages[_key(cells.tensor)] = cells

    def cells(self, tensor: Tensor) -> Cells:
        if _key(tensor) not in self.storages:
            self.place(Cells(tensor, tensor.dtype, None))
        cells = self.storages[_key(tensor)]
        if tensor.dtype != cells.dtype or (tensor.dim() and tensor.dtype not in CTYPES):
            raise Untraceable(f"uses {tensor.dtype}")
        return cells

    def axis(self, tensor: Tensor) -> int | None:
        """The axis of the envs. A single env needs none."""
        if self.num_envs == 1:
            return None
        axes = list(zip(tensor.shape, tensor.stride(), strict=True))
        if self.cells(tensor).rows is None:
            return 0 if axes[:1] == [(self.num_envs, 0)] else None  # a constant, expanded
        if not tensor.numel():
            return next(k for k, (size, _) in enumerate(axes) if size == self.num_envs)
        if axes.count((self.num_envs, 1)) != 1:
            raise Untraceable("works across envs")
        return axes.index((self.num_envs, 1))

    def allocate(self, value: Value, dtype: torch.dtype) -> Tensor:
        """A temporary that holds `value`. Its real memory is never touched."""
        shape, rows = list(value.shape), None
        if value.axis is None:
            tensor = torch.empty(shape, dtype=dtype)
        else:
            pitch = self.num_envs + 1  # with a gap, no view can merge the envs with another axis
            del shape[value.axis]
            padded = torch.empty([*shape, pitch], dtype=dtype)
            tensor, rows = padded[..., :-1].movedim(-1, value.axis), range(0, padded.numel(), pitch)
        self.place(Cells(tensor, dtype, rows, temporary=True))
        self.write(tensor, value)
        return tensor

    def read(self, tensor: Tensor) -> Value:
        cells = self.cells(tensor)
        if cells.rows is None and not cells.temporary:
            return _Constant(self, tensor)
        offsets = self._entries(tensor)
        entries = [self._entry(cells, offset) for offset in offsets.ravel().tolist()]
        return Value(Value(entries).array.reshape(offsets.shape), self.axis(tensor))

    def write(self, tensor: Tensor, value: Value) -> None:
        cells, offsets = self.cells(tensor), self._entries(tensor)
        if cells.rows is None and not cells.temporary:
            raise Untraceable("changes a tensor that isn't in env.memory")
        convert = truth if tensor.dtype == torch.bool else number
        entries = np.broadcast_to(value.array, offsets.shape)
        for offset, entry in zip(offsets.ravel().tolist(), entries.flat, strict=True):
            cells.values[offset], cells.changed[offset] = convert(entry), None

    def store_changes(self, live: Tensor, guarded: Iterable[Tensor]) -> None:
        """Write back what has changed. The tensors `guarded` change only in `live` lanes."""
        used, careful = truth(self.read(live).array.item()), set(map(_key, guarded))
        for key, cells in self.storages.items():
            for offset in () if cells.temporary else cells.changed:
                slot, ctype = self.slot(cells, offset), CTYPES[cells.dtype]
                value = number(cells.values[offset])
                if key in careful:
                    value = where(used, value, load_at(slot, ctype))
                store_at(slot, ctype, value)

    def slot(self, cells: Cells, offset: int) -> int:
        address = cells.tensor.untyped_storage().data_ptr() + offset * cells.dtype.itemsize
        return self.slots.setdefault(address, len(self.slots))

    def _entries(self, tensor: Tensor) -> np.ndarray:
        offsets, rows = _offsets(tensor, self.axis(tensor)), self.cells(tensor).rows
        if rows is not None and not all(offset in rows for offset in offsets.ravel().tolist()):
            raise Untraceable("works across envs")
        return offsets

    def _entry(self, cells: Cells, offset: int) -> Scalar:
        if offset not in cells.values:
            value = load_at(self.slot(cells, offset), CTYPES[cells.dtype])
            cells.values[offset] = value > 0.0 if cells.dtype == torch.bool else value
        return cells.values[offset]


class _Constant(Value):
    """A tensor that all envs share. Floats are read at run time, so they can change later."""

    def __init__(self, heap: Heap, tensor: Tensor) -> None:
        self._heap, self.axis = heap, heap.axis(tensor)
        self._tensor = tensor if self.axis is None else tensor[:1]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._tensor.shape)

    @cached_property
    def array(self) -> np.ndarray:
        tensor = self._tensor
        require_small(tensor.numel())
        if tensor.dtype != torch.float32:
            return fixed(tensor).array
        slot = self._heap.slot(self._heap.cells(tensor), 0)
        entries = [gather_at(slot, "float", k, 0) for k in _offsets(tensor, None).ravel().tolist()]
        return Value(entries).array.reshape(self.shape)

    def pick(self, index: Scalar) -> Scalar:
        tensor = self._tensor
        if not tensor.is_contiguous():
            return super().pick(index)
        slot = self._heap.slot(self._heap.cells(tensor), int(tensor.storage_offset()))
        return gather_at(slot, CTYPES[tensor.dtype], index, tensor.numel())


def fixed(tensor: Tensor) -> Value:
    """A real tensor's present values, to be written into the kernel."""
    require_small(tensor.numel())
    return Value(Value(list(map(constant, tensor.flatten().tolist()))).array.reshape(tensor.shape))


def _key(tensor: Tensor) -> int:
    return tensor.untyped_storage()._cdata


def _offsets(tensor: Tensor, env_axis: int | None) -> np.ndarray:
    shape = [1 if axis == env_axis else size for axis, size in enumerate(tensor.shape)]
    places = zip(np.indices(shape), tensor.stride(), strict=True)
    return sum(
        (place * stride for place, stride in places), np.full(shape, tensor.storage_offset())
    )
