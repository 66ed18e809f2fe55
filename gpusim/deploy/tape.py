"""PyTorch code that changes tensors in place, recorded as a pure function of named inputs.

ONNX has no views and no assignment. So every entry that an operation produces gets a number, and
the tape notes which number each place in memory holds. Writes and copies then only move numbers.
What depends on no input isn't recorded, and becomes a constant.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gpusim.errors import GpusimError
from gpusim.runtime.launches import is_view
from gpusim.runtime.torch_internals import DispatchMode, tree_map_only, unwatched

_CONSTANT = -1  # in place of a number: the tensor's real value holds for good
_MOVING = ("clone", "cat", "stack", "index", "index_select", "repeat", "flip", "roll")
_READING = ("_local_scalar_dense", "nonzero", "equal", "masked_select")
_FILLING = ("zero_", "fill_")


def _where(condition: Tensor, first: Tensor, second: Tensor) -> Tensor:
    if torch.result_type(first, second) == torch.bool:
        return (condition & first) | (~condition & second)
    return torch.where(condition, first, second)


# In place of operations that the exporter or onnxruntime lacks.
_REWRITTEN: dict[str, Callable[..., Any]] = {
    "hypot": lambda a, b: (a * a + b * b).sqrt(),
    "where": _where,
}


@dataclass(frozen=True, eq=False)
class Taped:
    """A tensor, as the numbers of its entries."""

    ids: np.ndarray
    dtype: torch.dtype

    def __getitem__(self, index: Any) -> "Taped":
        return Taped(np.asarray(self.ids[index]), self.dtype)


@dataclass(frozen=True, eq=False)
class _Node:
    result: Taped
    function: Callable[..., Any] | None  # None for an input
    arguments: Any
    pointwise: bool
    name: str
    operands: list[Taped]


def take(tensor: Tensor, places: np.ndarray) -> Tensor:
    """`tensor[..., places.ravel()]`, in one operation or none, as each slows the exporter."""
    if np.array_equal(places.ravel(), np.arange(tensor.shape[-1])):
        return tensor
    with unwatched():
        index = torch.tensor(places.ravel(), dtype=torch.long)
    return tensor.index_select(-1, index)


def _reshaped(tensor: Tensor, shape: tuple[int, ...]) -> Tensor:
    return tensor if tensor.shape == shape else tensor.reshape(shape)


def _single(dtype: torch.dtype) -> torch.dtype:
    """A controller computes in float32."""
    return torch.float32 if dtype.is_floating_point else dtype


def _offsets(tensor: Tensor) -> np.ndarray:
    places = zip(np.indices(tensor.shape, sparse=True), tensor.stride(), strict=True)
    start = np.full(tensor.shape, tensor.storage_offset())
    return np.asarray(sum((place * stride for place, stride in places), start))


def _found(kind: type, tree: Any) -> list[Any]:
    found: list[Any] = []
    tree_map_only(kind, found.append, tree)
    return found


class Tape(DispatchMode):
    """The operations run as they would without it."""

    def __init__(self) -> None:
        super().__init__()
        self.inputs: dict[str, Taped] = {}
        self.examples: dict[str, Tensor] = {}  # the inputs' values as they were recorded
        self._nodes: list[_Node] = []
        self._starts = [0]  # each node's first number, and then the next one's
        self._held: dict[Any, np.ndarray] = {}  # by storage

    def input(self, name: str, tensor: Tensor) -> Tensor:
        """From here on, what `tensor` holds is the input of this name."""
        with unwatched():
            self.examples[name] = tensor.to(_single(tensor.dtype), copy=True)
        self.inputs[name] = self._add(tensor, None, name=name)
        self._write(tensor, self.inputs[name].ids)
        return tensor

    def read(self, tensor: Tensor) -> Taped:
        ids = self._ids(tensor)
        if (ids == _CONSTANT).any():
            with unwatched():
                constant = self._add(tensor, lambda x: x, ((self._literal(tensor),), {}))
            ids = np.where(ids == _CONSTANT, constant.ids, ids)
        return Taped(ids, _single(tensor.dtype))

    def _ids(self, tensor: Tensor) -> np.ndarray:
        held = self._held.get(tensor.untyped_storage())
        return (
            np.full(tensor.shape, _CONSTANT) if held is None else np.asarray(held[_offsets(tensor)])
        )

    def _varies(self, tensor: Tensor) -> bool:
        return tensor.untyped_storage() in self._held and (self._ids(tensor) != _CONSTANT).any()

    def _any_varies(self, tree: Any) -> bool:
        return any(map(self._varies, _found(Tensor, tree)))

    def _write(self, tensor: Tensor, ids: np.ndarray | int) -> None:
        storage = tensor.untyped_storage()
        if storage not in self._held:
            self._held[storage] = np.full(storage.nbytes() // tensor.itemsize, _CONSTANT)
        self._held[storage][_offsets(tensor)] = ids

    def _add(
        self,
        like: Tensor,
        function: Any,
        arguments: Any = ((), {}),
        pointwise: bool = False,
        name: str = "",
    ) -> Taped:
        first = self._starts[-1]
        ids = np.arange(first, first + like.numel()).reshape(like.shape)
        result, operands = Taped(ids, _single(like.dtype)), _found(Taped, arguments)
        self._nodes.append(_Node(result, function, arguments, pointwise, name, operands))
        self._starts.append(first + like.numel())
        return result

    def _literal(self, tensor: Tensor) -> Tensor:
        return tensor.detach().to(_single(tensor.dtype), copy=True)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, options = func.overloadpacket.__name__, dict(kwargs or {})
        if is_view(func):
            return func(*args, **options)
        target = options.pop("out", args[0] if name.endswith("_") else None)
        overwrites = name in ("copy_", *_FILLING)
        shape_only = name.endswith("_like") or name.startswith("new_")
        read = () if shape_only else (args[1:] if overwrites else args, options)
        if not self._any_varies(read):
            if target is not None and target.untyped_storage() in self._held:
                self._write(target, _CONSTANT)
            return func(*args, **(kwargs or {}))
        if name in _READING:
            raise GpusimError("it reads a tensor's values in Python")
        if overwrites or name == "_to_copy":
            value = self.read(source := args[overwrites])
            result = func(*args, **options)
            self._write(result, self._converted(value, source, result.dtype).ids)
            return result
        if name in _MOVING and not self._any_varies(args[1:]):
            result = func(*args, **options)
            self._write(result, self._moved(func, args, options, result.dtype))
            return result
        if name == "index_put_" and not any(args[3:]) and not self._any_varies(args[1]):
            places, values = (torch.from_numpy(self.read(x).ids.copy()) for x in args[:3:2])
            self._write(args[0], func(places, args[1], values).numpy())
            return func(*args)
        return self._computed(func, args, kwargs or {})

    def _converted(self, value: Taped, like: Tensor, dtype: torch.dtype) -> Taped:
        if value.dtype == _single(dtype):
            return value
        return self._add(like.to(dtype), Tensor.to, ((value, _single(dtype)), {}), True)

    def _moved(self, func: Any, args: Any, options: dict[str, Any], dtype: torch.dtype) -> Any:
        """The operation on the numbers themselves."""

        def numbers(tensor: Tensor) -> Tensor:
            return torch.from_numpy(self._converted(self.read(tensor), tensor, dtype).ids)

        return func(tree_map_only(Tensor, numbers, args[0]), *args[1:], **options).numpy()

    def _computed(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        options = {key: value for key, value in kwargs.items() if key != "out"}
        arguments = tree_map_only(
            Tensor, lambda x: self.read(x) if self._varies(x) else self._literal(x), (args, options)
        )
        arguments = tree_map_only(torch.dtype, _single, arguments)
        name = func.overloadpacket.__name__.removesuffix("_")
        function = _REWRITTEN.get(name) or getattr(torch.ops.aten, name)
        pointwise = torch.Tag.pointwise in func.tags or func is torch.ops.aten.where.self_out
        result = func(*args, **kwargs)
        if isinstance(result, Tensor):
            self._write(result, self._add(result, function, arguments, pointwise).ids)
        else:
            for k, part in enumerate(result):
                picked = partial(lambda k, *a, **o: function(*a, **o)[k], k)
                self._write(part, self._add(part, picked, arguments).ids)
        return result

    def sources(self, ids: np.ndarray) -> np.ndarray:
        """A flag for every number: whether the entries of `ids` are computed from it."""
        needed = np.zeros(self._starts[-1], bool)
        needed[ids] = True
        for node in reversed(self._nodes):
            if node.operands and (used := needed[node.result.ids]).any():
                for operand in node.operands:
                    own = operand.ids
                    needed[np.broadcast_to(own, used.shape)[used] if node.pointwise else own] = True
        return needed

    def replay(self, inputs: Mapping[str, Tensor]) -> Callable[[Taped], Tensor]:
        """What gives any value for these inputs. One that is missing when needed is zero."""
        done: dict[int, Tensor] = {}  # by node
        known: dict[tuple[tuple[int, ...], bytes], Tensor] = {}  # by shape and numbers

        def owners(value: Taped) -> np.ndarray:
            return np.searchsorted(self._starts, value.ids, side="right") - 1

        def gathered(value: Taped) -> Tensor:
            if not value.ids.size:
                return torch.zeros(value.ids.shape, dtype=value.dtype)
            if (key := (value.ids.shape, value.ids.tobytes())) not in known:
                nodes = np.unique(owners(value)).tolist()
                whole = np.concatenate([self._nodes[k].result.ids.ravel() for k in nodes])
                parts = [_reshaped(done[k], (done[k].numel(),)) for k in nodes]
                flat = torch.cat(parts) if len(parts) > 1 else parts[0]
                known[key] = _reshaped(take(flat, np.searchsorted(whole, value.ids)), key[0])
            return known[key]

        def evaluate(value: Taped) -> Tensor:
            pending, order = [value], set[int]()
            while pending:
                fresh = set(owners(pending.pop()).ravel().tolist()) - order - done.keys()
                order |= fresh
                pending += [operand for k in fresh for operand in self._nodes[k].operands]
            for k in sorted(order):
                node = self._nodes[k]
                args, options = tree_map_only(Taped, gathered, node.arguments)
                if node.function:
                    result = node.function(*args, **options)
                else:
                    given = node.name in inputs
                    result = (
                        inputs[node.name] if given else torch.zeros_like(self.examples[node.name])
                    )
                dtype = node.result.dtype
                done[k] = result if result.dtype == dtype else result.to(dtype)
                known[node.result.ids.shape, node.result.ids.tobytes()] = done[k]
            return gathered(value)

        return evaluate
