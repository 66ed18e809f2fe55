"""Skip the tests marked `gpu` on a machine that has none, keep tests apart, and keep them quick."""

import gc
import logging
import signal
import sys
from contextlib import suppress

import pytest


def pytest_configure() -> None:
    """A shell's background job ignores Ctrl-C, and so would the commands that the tests stop."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device, and PyTorch finds none")


def pytest_runtest_teardown() -> None:
    """The manual's example and a stored run's terms are different modules of one name."""
    sys.modules.pop("crouch_terms", None)


@pytest.fixture(scope="module", autouse=True)
def libraries_frozen():
    """Their modules are millions of lasting objects, which the collector would keep scanning."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def other_engines_unoptimised():
    """MJX and MuJoCo Warp take far longer to compile than to run a test. Fused kernels keep -O2."""
    import torch
    import warp

    if not torch.cuda.is_available():
        warp.config.optimization_level = 0
        with suppress(ImportError):
            import jax

            jax.config.update("jax_disable_most_optimizations", True)


@pytest.fixture(scope="session", autouse=True)
def exporter_unlogged():
    """pytest handles a logger that doesn't propagate, and PyTorch then logs each traced tensor."""
    import torch  # noqa: F401

    logging.getLogger("torch.__trace").propagate = True
