"""Quicker imports, which are most of the wait between an edit and the first iteration.

These change what other libraries see, so they are for the command's own process alone.
"""

import gc
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any

_WITH_A_POLICY = ("train", "eval", "export", "play")
_COMPILER_HINTS = ("allow_in_graph", "assume_constant_result", "disable")


def import_libraries(verb: str) -> None:
    """PyTorch's modules are a million lasting objects, which the collector would keep scanning."""
    if verb == "gather" or "torch" in sys.modules:
        return
    gc.disable()
    try:
        import_module("torch")
        if verb in _WITH_A_POLICY:
            with _without_wandb(), _without_compiler_hints():
                import_module("rsl_rl.models")
            import_module("gpusim.learn.learner")
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def _without_wandb() -> Iterator[None]:
    """rsl-rl imports it if it can, for runners that gpusim doesn't use."""
    with ExitStack() as stack:
        if "wandb" not in sys.modules:
            sys.modules["wandb"] = None  # type: ignore[assignment]
            stack.callback(sys.modules.pop, "wandb")
        yield


@contextmanager
def _without_compiler_hints() -> Iterator[None]:
    """TensorDict marks its functions for `torch.compile`, which imports the whole compiler.

    No TensorDict goes into what gpusim compiles.
    """
    from torch import compiler

    def unmarked(function: Any = None, *_: Any, **__: Any) -> Any:
        return unmarked if function is None else function

    with ExitStack() as stack:
        for name in _COMPILER_HINTS:
            stack.callback(setattr, compiler, name, getattr(compiler, name))
            setattr(compiler, name, unmarked)
        yield
