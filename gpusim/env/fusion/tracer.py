"""Catch PyTorch's operations, and do them on scalars in place of the real tensors."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from gpusim.env.fusion.cells import Cells, Heap, fixed
from gpusim.env.fusion.operations import OPERATIONS, each
from gpusim.env.fusion.pointwise import truncate
from gpusim.env.fusion.value import Untraceable, Value, constant

_SPARE = 64  # entries past the last random number, for the spare lanes to read
_RANDOM = getattr(torch.ops.aten.random_, "from")
_FILLS = {"empty": 0.0, "zeros": 0.0, "ones": 1.0, "full": None}
_FACTORIES = ("arange", "linspace", "eye", "scalar_tensor", "lift_fresh")
_ABOUT_STORAGE = ("dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking", "out")
_READERS = ("numpy", "tolist", "data_ptr", "__array__", "__dlpack__", "__repr__", "__format__")


class NoReading(TorchFunctionMode):
    """These methods go straight to a tensor's memory, where `Tracer` wouldn't see them."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", None) in _READERS:
            raise Untraceable("reads a tensor's values in Python")
        return func(*args, **(kwargs or {}))


class Tracer(TorchDispatchMode):
    """No real tensor changes while it is active."""

    def __init__(self, heap: Heap) -> None:
        super().__init__()
        self._heap = heap
        self.draws: list[Callable[[], object]] = []  # to be called before each launch

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or PyTorch would import Dynamo, which takes a second

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, func.overloadpacket.__name__
        if name in _FACTORIES:
            made = func(*args, **kwargs)
            return self._heap.allocate(fixed(made), made.dtype)
        view = func.is_view or torch.Tag.inplace_view in func.tags or name == "_unsafe_view"
        if view or (name == "empty" and kwargs.get("dtype") == torch.int64):  # room for `_draw`
            return func(*args, **kwargs)
        if name.removeprefix("new_") in _FILLS:
            return self._fill(func, name, args, kwargs)
        if func is _RANDOM and kwargs.get("generator"):
            return self._draw(*args, **kwargs)
        if name in ("_local_scalar_dense", "nonzero"):
            raise Untraceable("reads a tensor's values in Python")
        return self._compute(func, name, args, kwargs)

    def _fill(self, func: Any, name: str, args: Any, kwargs: Any) -> Tensor:
        at = int(name.startswith("new_"))
        shape, fill = list(args[at]), _FILLS[name.removeprefix("new_")]
        dtype = func(*args[:at], [], *args[at + 1 :], **kwargs).dtype
        axis = 0 if shape[:1] == [self._heap.num_envs] != [1] else None
        entry = constant(args[at + 1]) if fill is None else fill
        array = np.full(shape if axis is None else [1, *shape[1:]], entry, object)
        return self._heap.allocate(Value(array, axis), dtype)

    def _draw(self, bits: Tensor, *limits: Any, generator: torch.Generator) -> Tensor:
        """`Memory.uniform`'s random bits. PyTorch draws them, so that they are the eager ones."""
        count = bits.numel()
        bits.resize_(count + _SPARE).zero_().resize_(count)
        self._heap.place(Cells(bits, torch.int16, range(0, 4 * count, self._heap.num_envs)))
        self.draws.append(partial(bits.random_, *limits, generator=generator))
        return bits

    def _compute(self, func: Any, name: str, args: Any, kwargs: Any) -> Any:
        target = args[0] if name.endswith("_") else kwargs.get("out")
        name = name.removesuffix("_")
        tensors = [x for x in _flat(args) if isinstance(x, Tensor)]
        if name.startswith("bitwise_") and all(x.dtype == torch.bool for x in tensors):
            name = name.replace("bitwise_", "logical_")
        if name not in OPERATIONS:
            raise Untraceable(f"uses {func}, which isn't traced")
        indices = args[1] if name in ("index", "index_put") else ()
        if any(index is not None and index.dtype == torch.bool for index in indices):
            raise Untraceable("indexes with a mask")
        options = {key: value for key, value in kwargs.items() if key not in _ABOUT_STORAGE}
        result = OPERATIONS[name](*_map(self._heap.read, args), **options)
        if isinstance(result, tuple):
            return tuple(map(self._heap.allocate, result, (args[0].dtype, torch.int64)))
        dtype = self._dtype(func, name, args, kwargs) if target is None else target.dtype
        converts = name in ("copy", "_to_copy") and tensors[-1].is_floating_point()
        if converts and not dtype.is_floating_point and dtype != torch.bool:
            result = each(truncate, result)
        if target is None:
            return self._heap.allocate(result, dtype)
        self._heap.write(target, result)
        return target

    def _dtype(self, func: Any, name: str, args: Any, kwargs: Any) -> torch.dtype:
        """What PyTorch's rules give, found by a run on one env's worth of ones."""
        if name.startswith("index") or name in ("take", "gather"):
            return args[0].dtype

        def small(tensor: Tensor) -> Tensor:
            axis = self._heap.axis(tensor)
            shape = [1 if k == axis else size for k, size in enumerate(tensor.shape)]
            return torch.ones(shape, dtype=tensor.dtype)

        return func(*_map(small, args), **kwargs).dtype


def _map(function: Callable[[Tensor], Any], item: Any) -> Any:
    if isinstance(item, list | tuple):
        return [_map(function, part) for part in item]
    return function(item) if isinstance(item, Tensor) else item


def _flat(args: Any) -> list[Any]:
    return [x for item in args for x in (item if isinstance(item, list | tuple) else [item])]
