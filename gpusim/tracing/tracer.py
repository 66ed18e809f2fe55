"""Catch PyTorch's operations, and do them on scalars in place of the real tensors."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from gpusim.codegen import Number
from gpusim.codegen.numbers import env_index, select
from gpusim.codegen.program import Kind
from gpusim.runtime.launches import is_view
from gpusim.runtime.random import Generator
from gpusim.runtime.torch_internals import DispatchMode, tree_map_only, unwatched
from gpusim.tracing.draws import draw_per_env, is_random
from gpusim.tracing.heap import Heap
from gpusim.tracing.indexing import MOVING, cat, repeat
from gpusim.tracing.pointwise import BINARY, IN_RESULT_TYPE, PREDICATES
from gpusim.tracing.reductions import ACCUMULATING, REDUCTIONS, matmul
from gpusim.tracing.value import Untraceable, Value, each, env_axis, kind_of

_READS = "reads a tensor's values in Python"
_FILLS = ("empty", "zeros", "ones", "full")
_FACTORIES = ("arange", "linspace", "logspace", "eye", "scalar_tensor")
_ABOUT_STORAGE = ("dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking", "out")
_READERS = ("numpy", "tolist", "data_ptr", "__array__", "__dlpack__", "__repr__", "__format__")
_MATMULS = (torch.matmul, Tensor.matmul, Tensor.__matmul__)


class Tracer(DispatchMode):
    """No real tensor changes while it is active."""

    def __init__(self, heap: Heap, random: Generator) -> None:
        super().__init__()
        self._heap, self._random = heap, random
        self.failure: Exception | None = None  # in case the traced code catches it
        # A new tensor with as many entries as envs is usually per env. Either reading is right,
        # but with few envs only one may be traceable.
        self.vectors_are_per_env = True

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        try:
            return self._dispatch(func, args, kwargs or {})
        except Exception as error:
            self.failure = self.failure or error
            raise

    def refuse(self, reason: str) -> Untraceable:
        self.failure = error = Untraceable(reason)
        return error

    def _dispatch(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        name, heap = func.overloadpacket.__name__, self._heap
        if name == "lift_fresh":
            return args[0] if args[0].is_meta else heap.allocate(Value.fixed(args[0]))
        if func.has_kernel_for_dispatch_key(torch.DispatchKey.CompositeImplicitAutograd):
            with self:  # PyTorch leaves these whole in what the tracer itself calls
                return func.decompose(*args, **kwargs)
        if is_view(func):
            return func(*args, **kwargs)
        if is_random(func):
            return self._draw(func, args, kwargs)
        if name in _FACTORIES:
            return heap.allocate(self._made(func(*args, **_on_cpu(kwargs))))
        if name.removeprefix("new_") in _FILLS:
            return heap.allocate(self._filled(func, int(name.startswith("new_")), args, kwargs))
        in_place = name.endswith("_") and not name.startswith("__")
        target = args[0] if in_place or name.startswith("__i") else kwargs.get("out")
        values = tree_map_only(Tensor, heap.read, args)
        if _tensors({key: value for key, value in kwargs.items() if key != "out"}):
            raise Untraceable(f"uses {func}, which isn't traced")
        known = all(value.constant for value in _tensors(values, Value))
        if known and target is None and name != "repeat":  # which may give each env a copy
            result = func(*tree_map_only(Value, Value.tensor, values), **_on_cpu(kwargs))
            return tree_map_only(Tensor, lambda x: heap.allocate(Value.fixed(x)), result)
        result = self._compute(func, name.strip("_"), args, values, kwargs)
        if target is None:
            return tree_map_only(Value, heap.allocate, result)
        heap.write(target, result)
        return target

    def _draw(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Tensor:
        if kwargs.get("generator"):
            raise Untraceable("draws from a generator of its own")
        with self:
            drawn = draw_per_env(self._random, func, args, kwargs)
        if drawn is None:
            raise Untraceable(f"uses {func} for anything but a draw per env")
        return drawn

    def _is_per_env(self, shape: Sequence[int]) -> bool:
        count = self._heap.num_envs
        first_is_envs = count > 1 and list(shape[:1]) == [count]
        return first_is_envs and (len(shape) > 1 or self.vectors_are_per_env)

    def _made(self, tensor: Tensor) -> Value:
        counts_envs = tensor.dim() == 1 and self._is_per_env(tensor.shape)
        if counts_envs and tensor.equal(torch.arange(len(tensor)).to(tensor.dtype)):
            kind = kind_of(tensor.dtype)
            return Value([env_index().to(kind)], kind, axis=0)
        return Value.fixed(tensor)

    def _filled(self, func: Any, at: int, args: Any, kwargs: dict[str, Any]) -> Value:
        """`args[at]` is the shape."""
        like = [torch.empty((), dtype=tensor.dtype) for tensor in args[:at]]
        one = func(*like, [], *args[at + 1 :], **_on_cpu(kwargs))
        entry = (one.zero_() if "empty" in str(func) else one).item()
        axis = 0 if self._is_per_env(args[at]) else None
        shape = args[at] if axis is None else [1, *args[at][1:]]
        return Value.of(itertools.repeat(entry), shape, kind_of(one.dtype), axis)

    def _compute(self, func: Any, name: str, args: Any, values: Any, kwargs: dict[str, Any]) -> Any:
        options = {key: value for key, value in kwargs.items() if key not in _ABOUT_STORAGE}
        if name in ("local_scalar_dense", "nonzero", "equal", "masked_select"):
            raise Untraceable(_READS)
        if name in MOVING:
            return MOVING[name](*values, **options)
        if name == "repeat":
            return self._repeated(*values)
        if not any(name in table for table in _TYPED):
            raise Untraceable(f"uses {func}, which isn't traced")
        example = self._example(func, args, kwargs)
        if isinstance(example, tuple):
            return REDUCTIONS[name](*values, **options)
        kind = kind_of(example.dtype)
        if name in BINARY:
            return _binary(name, torch.result_type(*args[:2]), kind, values, options)
        if name in IN_RESULT_TYPE:
            working = kind if name == "bitwise_not" else _for_arithmetic(kind)
            working = "mask" if name.startswith("logical") else working
            return _elementwise(IN_RESULT_TYPE[name], working, kind, values, options)
        if name in PREDICATES:
            return each(PREDICATES[name], kind, values[0])
        if name in ACCUMULATING:
            first = values[0].to(kind).to(_for_arithmetic(kind))
            return ACCUMULATING[name](first, *values[1:], **options).to(kind)
        if name in REDUCTIONS:
            return REDUCTIONS[name](*values, **options).to(kind)
        return _COPYING[name](example, kind, *values, **options)

    def _repeated(self, x: Value, counts: Sequence[int]) -> Value:
        first = x.shape[0] if len(x.shape) == len(counts) else 1
        if x.axis is None and first == 1 and self._is_per_env(counts):
            return Value(repeat(x, [1, *counts[1:]]).array, x.kind, axis=0)
        return repeat(x, counts)

    def _example(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """The operation on one env's worth of ones, for PyTorch's own types and errors."""

        def small(tensor: Tensor) -> Tensor:
            axis = self._heap.axis(tensor)
            shape = [1 if k == axis else size for k, size in enumerate(tensor.shape)]
            return torch.ones(shape, dtype=tensor.dtype)

        args, kwargs = tree_map_only(Tensor, small, (args, _on_cpu(kwargs)))
        return func(*args, **kwargs)

    def multiply(self, a: Tensor, b: Tensor) -> Tensor:
        """`a @ b`. PyTorch's own way would merge the envs with another axis."""
        with unwatched():
            try:
                kind = kind_of(self._example(torch.matmul, (a, b), {}).dtype)
                return self._heap.allocate(matmul(self._heap.read(a), self._heap.read(b)).to(kind))
            except Exception as error:
                self.failure = self.failure or error
                raise


class Methods(TorchFunctionMode):
    """The calls that `Tracer` would see too late, or not at all."""

    def __init__(self, tracer: Tracer) -> None:
        super().__init__()
        self._tracer = tracer

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", None) in _READERS:
            raise self._tracer.refuse(_READS)
        if func in _MATMULS and not kwargs:
            return self._tracer.multiply(*args)
        if func is functional.linear and not kwargs:
            product, bias = self._tracer.multiply(args[0], args[1].t()), (*args, None)[2]
            return product if bias is None else product + bias
        return (_one_hot if func is functional.one_hot else func)(*args, **(kwargs or {}))


def _one_hot(classes: Tensor, num_classes: int = -1) -> Tensor:
    """PyTorch's own reads the values, to check them."""
    if num_classes < 0:
        return functional.one_hot(classes)
    column = classes[..., None]
    return torch.zeros_like(column).expand(*classes.shape, num_classes).scatter(-1, column, 1)


def _on_cpu(kwargs: dict[str, Any]) -> dict[str, Any]:
    return {key: "cpu" if key == "device" else value for key, value in kwargs.items()}


def _tensors(tree: Any, kind: type = Tensor) -> list[Any]:
    found: list[Any] = []
    tree_map_only(kind, found.append, tree)
    return found


def _for_arithmetic(kind: Kind) -> Kind:
    return "i32" if kind == "mask" else kind


def _elementwise(
    function: Callable[..., Number], working: Kind, result: Kind, args: Any, options: Any
) -> Value:
    """`function` of the tensors' entries as `working`, and of the other arguments as they are."""
    places = [k for k, arg in enumerate(args) if isinstance(arg, Value)]

    def apply(*entries: Number) -> Number:
        given = list(args)
        for place, entry in zip(places, entries, strict=True):
            given[place] = entry
        return function(*given, **options)

    return each(apply, result, *(args[place].to(working) for place in places))


def _binary(name: str, common: torch.dtype, result: Kind, args: Any, options: Any) -> Value:
    kind = kind_of(common)
    if name in ("atan2", "copysign") or (name == "div" and not options.get("rounding_mode")):
        kind = kind if common.is_floating_point else result
    operands = [x.to(kind) if isinstance(x, Value) else _scalar(x).to(kind) for x in args[:2]]
    working = kind if name.startswith("bitwise") else _for_arithmetic(kind)
    return _elementwise(BINARY[name], working, result, [*operands, *args[2:]], options)


def _scalar(value: float) -> Value:
    return Value(
        value, "mask" if isinstance(value, bool) else "i64" if isinstance(value, int) else "f64"
    )


def _uniformly(example: Tensor, kind: Kind, x: Value, *given: Any) -> Value:
    """Every entry of `x` becomes one value."""
    if given and isinstance(given[0], Value):
        return _copy(example, kind, x, given[0])
    entry = example.flatten()[0].item() if example.numel() else 0
    return Value(np.full(x.shape, entry, object), kind, x.axis)


def _copy(
    example: Tensor, kind: Kind, x: Value, source: Value, non_blocking: bool = False
) -> Value:
    blank = Value(np.zeros(x.shape, object), kind, x.axis)
    return Value(np.broadcast_to(source.to(kind).array, x.shape), kind, env_axis([blank, source]))


def _masked_fill(example: Tensor, kind: Kind, x: Value, mask: Value, fill: Any) -> Value:
    fill = fill if isinstance(fill, Value) else _scalar(fill)
    return each(select, kind, mask, fill.to(kind), x)


def _stack(example: Tensor, kind: Kind, values: Sequence[Value], dim: int = 0) -> Value:
    return cat([value.to(kind).unsqueeze(dim) for value in values], dim)


# Each takes PyTorch's result on ones, and its type.
_COPYING: dict[str, Callable[..., Value]] = {
    "to_copy": lambda example, kind, x: x.to(kind),
    "copy": _copy,
    **dict.fromkeys(("fill", "zero", "full_like", "zeros_like", "ones_like"), _uniformly),
    "empty_like": lambda example, kind, x: _uniformly(example.zero_(), kind, x),
    "where": lambda example, kind, mask, a, b: each(
        select, kind, mask.to("mask"), a.to(kind), b.to(kind)
    ),
    "masked_fill": _masked_fill,
    "cat": lambda example, kind, values, dim=0: cat([value.to(kind) for value in values], dim),
    "stack": _stack,
}
_TYPED = (BINARY, IN_RESULT_TYPE, PREDICATES, ACCUMULATING, REDUCTIONS, _COPYING)
