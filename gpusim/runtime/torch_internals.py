"""The private names of PyTorch that gpusim uses to watch and trace operations."""

from collections.abc import Sequence
from typing import Any

from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._python_dispatch import _disable_current_modes as unwatched
from torch.utils._pytree import tree_map_only

__all__ = ["DispatchMode", "named_arguments", "tree_map_only", "unwatched"]


class DispatchMode(TorchDispatchMode):
    """While it is entered, every ATen operation goes to its `__torch_dispatch__`."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or PyTorch would import Dynamo, which takes a second


def named_arguments(func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
    """All of an ATen operation's arguments, by name, with the defaults that aren't None."""
    parameters = func._schema.arguments
    defaults = {p.name: p.default_value for p in parameters if p.default_value is not None}
    return defaults | {p.name: arg for p, arg in zip(parameters, args, strict=False)} | kwargs
