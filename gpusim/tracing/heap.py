"""What the memory behind each tensor holds during a trace.

Views stay real tensors, so PyTorch itself works out what they share. An entry is known by its
offset in the first env, and the other envs follow it in memory.
"""

import gc
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from gpusim import codegen
from gpusim.codegen import Flat, Index, Number, Rows
from gpusim.codegen.numbers import env_exists, number, select
from gpusim.codegen.program import Kind, Program, current
from gpusim.runtime.buffer import DTYPES, row_length, zero_rows
from gpusim.tracing.value import (
    ACROSS_ENVS,
    Entry,
    Place,
    Untraceable,
    Value,
    kind_of,
    require_small,
)


@dataclass(eq=False)
class Cells:
    """One storage. An env's entries are `pitch` apart, with the other envs' in between."""

    kind: Kind
    pitch: int  # 1 if all envs share it
    temporary: bool = False  # made in the trace, so that its memory never holds values
    fixed: bool = False  # known never to change
    name: str | None = None  # as a kernel's parameter
    values: dict[int, Entry] = field(default_factory=dict)  # by row
    changed: dict[int, None] = field(default_factory=dict)
    earlier: dict[int, tuple[Program, Number]] = field(default_factory=dict)  # see `Heap.cut`


class Heap:
    """`per_env` are the tensors of `runtime.buffer`'s layout that a kernel may change. Those of
    `guarded` keep their spare lanes. `fixed` has the values of the storages that never change."""

    def __init__(
        self,
        num_envs: int,
        device: torch.device,
        per_env: Sequence[Tensor],
        guarded: Iterable[Tensor],
        fixed: Mapping[Any, list[int]],
    ) -> None:
        self.num_envs, self.device = num_envs, device
        self.arrays: dict[str, Tensor] = {}  # for the kernels' parameters
        self._per_env, self._fixed = per_env, fixed
        self._guarded = {tensor.untyped_storage() for tensor in guarded}
        self._real: dict[Any, Cells] = {}
        self._temporary: WeakKeyDictionary[Any, Cells] = WeakKeyDictionary()

    def cells(self, tensor: Tensor) -> Cells:
        storage, kind = tensor.untyped_storage(), kind_of(tensor.dtype)
        cells = self._temporary.get(storage) or self._real.get(storage)
        if cells is None:
            cells = self._real[storage] = self._adopt(tensor, kind)
        if cells.kind != kind:
            raise Untraceable("reads a tensor's bits as another type")
        return cells

    def _adopt(self, tensor: Tensor, kind: Kind) -> Cells:
        storage = tensor.untyped_storage()
        if tensor.device != self.device and self.device.type != "meta":
            raise Untraceable(
                f"uses a tensor on {tensor.device}, while the env is on {self.device}"
            )
        if storage in self._fixed:
            return Cells(kind, 1, fixed=True, values=dict(enumerate(self._fixed[storage])))
        owner = next((t for t in self._per_env if t.untyped_storage() is storage), None)
        if owner is not None or storage in self._guarded:
            own_kind = kind if owner is None else kind_of(owner.dtype)
            return Cells(own_kind, row_length(self.num_envs))
        return Cells(kind, 1)

    def axis(self, tensor: Tensor) -> int | None:
        """The axis of the envs."""
        if self.num_envs == 1:
            return None
        axes = list(zip(tensor.shape, tensor.stride(), strict=True))
        if self.cells(tensor).pitch == 1:
            return 0 if axes[:1] == [(self.num_envs, 0)] else None  # a shared one, expanded
        if not tensor.numel() and self.num_envs in tensor.shape:
            return tensor.shape.index(self.num_envs)
        if axes.count((self.num_envs, 1)) != 1:
            raise Untraceable(ACROSS_ENVS)
        return axes.index((self.num_envs, 1))

    def allocate(self, value: Value) -> Tensor:
        """A temporary that holds `value`. Its real memory is never touched."""
        shape, options = list(value.shape), {"dtype": DTYPES[value.kind], "device": self.device}
        pitch = 1
        if value.axis is None:
            tensor = torch.empty(shape, **options)  # type: ignore[call-overload]
        else:
            pitch = self.num_envs + 1  # with a gap, no view can merge the envs with another axis
            del shape[value.axis]
            padded = torch.empty([*shape, pitch], **options)  # type: ignore[call-overload]
            tensor = padded[..., :-1].movedim(-1, value.axis)
        self._temporary[tensor.untyped_storage()] = Cells(value.kind, pitch, temporary=True)
        self.write(tensor, value)
        return tensor

    def read(self, tensor: Tensor) -> Value:
        cells = self.cells(tensor)
        if cells.pitch == 1 and not cells.temporary and not cells.fixed:
            return SharedValue(self, tensor)
        rows = self._rows(tensor)
        entries = (self._entry(tensor, cells, row) for row in rows.ravel().tolist())
        return Value.of(entries, rows.shape, cells.kind, self.axis(tensor))

    def write(self, tensor: Tensor, value: Value) -> None:
        cells = self.cells(tensor)
        if cells.pitch == 1 and not cells.temporary:
            raise Untraceable("changes a tensor that isn't in env.memory")
        rows = self._rows(tensor)
        if (value.shape, value.axis) != (rows.shape, self.axis(tensor)):
            raise Untraceable("writes into a tensor of another shape")
        for row, entry in zip(rows.ravel().tolist(), value.to(cells.kind).array.flat, strict=True):
            cells.values[row], cells.changed[row] = entry, None
            cells.earlier.pop(row, None)

    def commit(self, only: Number | None = None) -> None:
        """Store what has changed, in the lanes of `only`. Later reads load it again."""
        for storage, cells in self._real.items():
            lanes = only
            if storage in self._guarded and cells.changed:
                lanes = env_exists() if only is None else only & env_exists()
            for row in cells.changed:
                array, value = self._array(storage, cells), number(cells.values[row], cells.kind)
                if lanes is not None:
                    value = select(lanes, value, array.load_number(row))
                array.store(row, value)
            if not cells.fixed:
                cells.values, cells.changed = {}, {}

    def cut(self) -> None:
        """The kernel ends here. It will store the temporaries that a later one comes to read."""
        for cells in self._temporary.values():
            for row in [row for row, entry in cells.values.items() if isinstance(entry, Number)]:
                cells.earlier[row] = current(), number(cells.values.pop(row), cells.kind)

    def release(self) -> bool:
        """Whether the traced code still holds a temporary. Those get zeros: they had no values."""
        if self._temporary:
            gc.collect()
        kept = list(self._temporary)
        for storage in kept:
            self._whole(storage, "u8").zero_()
        return bool(kept)

    def flat(self, tensor: Tensor) -> Flat:
        cells = self.cells(tensor)
        if cells.name is None:
            cells.name = self._parameter(self._whole(tensor.untyped_storage(), cells.kind))
        return Flat(cells.name, cells.kind)

    def _array(self, storage: Any, cells: Cells) -> Rows:
        if cells.name is None and cells.temporary:
            height = storage.nbytes() // DTYPES[cells.kind].itemsize // cells.pitch
            rows = zero_rows((height,), self.num_envs, DTYPES[cells.kind], self.device)
            cells.name = self._parameter(rows)
        elif cells.name is None:
            cells.name = self._parameter(self._whole(storage, cells.kind).view(-1, cells.pitch))
        return Rows(cells.name, cells.kind, prefetch=True)

    def _parameter(self, array: Tensor) -> str:
        name = f"tensor{len(self.arrays)}"
        self.arrays[name] = array
        return name

    def _whole(self, storage: Any, kind: Kind) -> Tensor:
        return (
            torch.empty(0, dtype=DTYPES[kind], device=storage.device).set_(storage).to(self.device)
        )

    def _rows(self, tensor: Tensor) -> np.ndarray:
        rows, beside = np.divmod(offsets(tensor, self.axis(tensor)), self.cells(tensor).pitch)
        if beside.any():
            raise Untraceable(ACROSS_ENVS)
        return np.asarray(rows)

    def _entry(self, tensor: Tensor, cells: Cells, row: int) -> Entry:
        if row not in cells.values:
            array = self._array(tensor.untyped_storage(), cells)
            if row in cells.earlier:
                program, value = cells.earlier.pop(row)
                with codegen.trace(program):
                    array.store(row, value)
            cells.values[row] = array.load_number(row)
        return cells.values[row]


class SharedValue(Value):
    """A real tensor that all envs share. The kernel reads it as it runs, so it may change later."""

    def __init__(self, heap: Heap, tensor: Tensor) -> None:
        self.kind, self.axis = kind_of(tensor.dtype), heap.axis(tensor)
        self._heap, self._tensor = heap, tensor if self.axis is None else tensor[:1]
        self._start, self._strides = int(tensor.storage_offset()), tensor.stride()
        if tensor.untyped_storage().nbytes() >= 2**31 * tensor.itemsize:
            raise Untraceable("uses a tensor of more than 2^31 values")

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._tensor.shape)

    @property
    def constant(self) -> bool:
        return False

    @cached_property
    def array(self) -> np.ndarray:
        entries = map(self.entry, np.ndindex(self.shape))
        return Value.of(entries, self.shape, self.kind, self.axis).array

    def candidates(self, at: Sequence[Place]) -> int:
        return 1

    def entry(self, at: Sequence[Place]) -> Entry:
        steps = [p if n == 1 else p * n for p, n in zip(at, self._strides, strict=True)]
        known = self._start + sum(step for step in steps if not isinstance(step, Number))
        varying = [step for step in steps if isinstance(step, Number)]
        return self._heap.flat(self._tensor).load(known, *varying)

    def column(self, column: Index) -> list[Number]:
        """Of a matrix, in a run-time loop over its columns."""
        flat, (down, across) = self._heap.flat(self._tensor), self._strides
        starts = [self._start + row * down for row in range(self.shape[0])]
        return [flat.load_uniform(start, column, across) for start in starts]


def offsets(tensor: Tensor, env_axis: int | None) -> np.ndarray:
    """Of the first env's entries in the storage."""
    shape = [1 if axis == env_axis else size for axis, size in enumerate(tensor.shape)]
    require_small(int(np.prod(shape)))
    places = zip(np.indices(shape), tensor.stride(), strict=True)
    start = np.full(shape, tensor.storage_offset())
    return sum((place * stride for place, stride in places), start)
