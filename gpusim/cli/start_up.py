"""Quicker imports, which are most of the wait between an edit and the first iteration.

These change what other libraries see, so they are for the command's own process alone.
"""

import gc
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any
from unittest.mock import patch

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
            _import_rsl_rl()
            import_module("gpusim.learn.learner")
    finally:
        gc.freeze()
        gc.enable()


def _import_rsl_rl() -> None:
    """Without wandb, which it wants for runners that gpusim doesn't use, or PyTorch's compiler."""
    from torch import compiler

    hints: Any = {name: partial(_hint, getattr(compiler, name)) for name in _COMPILER_HINTS}
    hidden = sys.modules.setdefault("wandb", None) is None  # type: ignore[arg-type]
    try:
        with patch.multiple(compiler, **hints):
            import_module("tensordict")
        import_module("rsl_rl.models")
    finally:
        if hidden:
            del sys.modules["wandb"]


def _hint(mark: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Marking a function for `torch.compile` imports the whole compiler.

    TensorDict's marks are skipped, as gpusim compiles no TensorDict. Any other is made as usual.
    """
    caller = sys._getframe(1).f_globals.get("__name__", "")
    if arguments and caller.startswith("tensordict"):
        return arguments[0]
    return mark(*arguments, **options)
