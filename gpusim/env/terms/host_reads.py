"""Whether a function needs the values of a tensor in Python."""

from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.overrides import TorchFunctionMode

from gpusim.runtime.torch_internals import DispatchMode

_READERS = ("numpy", "tolist", "__array__", "__format__", "__repr__", "__hash__")


class _Read(Exception):
    pass


class _WatchMethods(TorchFunctionMode):
    """These go straight to a tensor's memory, without an operation."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", None) in _READERS and not args[0].dim():
            raise _Read
        return func(*args, **(kwargs or {}))


class _WatchOperations(DispatchMode):
    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.overloadpacket.__name__ == "_local_scalar_dense":
            raise _Read
        return func(*args, **(kwargs or {}))


def reads_scalars(call: Callable[[], Tensor | None]) -> bool:
    """As `float`, `if` and `math.cos` do. `call` is stopped at the first."""
    try:
        with _WatchMethods(), _WatchOperations():
            call()
    except _Read:
        return True
    return False
