"""Step thousands of simulated robots at once, and train policies on them."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gpusim.api import evaluate, export, fit, load, make, train
    from gpusim.backends.factory import make_sim
    from gpusim.backends.simulator import Simulator
    from gpusim.env.adapters import to_gymnasium, to_sb3
    from gpusim.env.adapters.rsl_rl_bridge import to_rsl_rl
    from gpusim.env.declaration import term
    from gpusim.env.env import Env
    from gpusim.errors import GpusimError
    from gpusim.learn.runs.run import Run
    from gpusim.render.factory import make_camera
    from gpusim.service.client import connect

__version__ = "0.2.0"
__all__ = [
    "Env",
    "GpusimError",
    "Run",
    "Simulator",
    "connect",
    "evaluate",
    "export",
    "fit",
    "load",
    "make",
    "make_camera",
    "make_sim",
    "term",
    "to_gymnasium",
    "to_rsl_rl",
    "to_sb3",
    "train",
]

# Loaded on first use, so that `gpusim --help` doesn't wait for PyTorch.
_MODULES = {
    "Env": "env.env",
    "GpusimError": "errors",
    "Run": "learn.runs.run",
    "Simulator": "backends.simulator",
    "connect": "service.client",
    "evaluate": "api",
    "export": "api",
    "fit": "api",
    "load": "api",
    "make": "api",
    "make_camera": "render.factory",
    "make_sim": "backends.factory",
    "term": "env.declaration",
    "to_gymnasium": "env.adapters",
    "to_rsl_rl": "env.adapters.rsl_rl_bridge",
    "to_sb3": "env.adapters",
    "train": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'gpusim' has no attribute {name!r}")
    return getattr(importlib.import_module(f"gpusim.{_MODULES[name]}"), name)
