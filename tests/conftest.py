"""Skip the tests marked `gpu` on a machine that has none, keep tests apart, and keep them quick."""

import gc
import logging
import multiprocessing
import signal
import sys
from contextlib import suppress
from functools import cache

import pytest

_UNOPTIMISED = {}  # the kernels that are loaded at -O0


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--seed", type=int, default=0, help="the seed of the tests in tests/learning")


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


@pytest.fixture(scope="module", autouse=True)
def kernels_unoptimised(request):
    """Most tests step a kernel a few times, and Clang takes a quarter of the time at -O0.

    Modules that are marked `learning` or `optimised` get the kernels that users get. So does the
    learner, and every process that a test starts.
    """
    from gpusim.codegen.entry import cpu_program
    from gpusim.runtime import kernel, warp_driver

    def load_cpu(source, announce):
        return warp_driver.load_cpu_text(cpu_program(source), announce, level=0)

    with pytest.MonkeyPatch.context() as patch:
        if not any(map(request.node.get_closest_marker, ("learning", "optimised"))):
            patch.setattr(warp_driver, "load_cpu", load_cpu)
            patch.setattr(kernel, "_loaded", _UNOPTIMISED)
        yield


@pytest.fixture(scope="session", autouse=True)
def workers_forked():
    """The benchmarks start a process for each point, and its imports would take several seconds."""
    from gpusim.benchmarks.timer import Worker

    if sys.platform == "linux":  # elsewhere, the system's libraries don't survive a fork
        Worker.context = multiprocessing.get_context("forkserver")
        multiprocessing.set_forkserver_preload(["gpusim.api", "gpusim.benchmarks.fps.point"])


@pytest.fixture(scope="session", autouse=True)
def other_engines_unoptimised():
    """MJX and MuJoCo Warp take far longer to compile than to run a test."""
    import torch
    import warp

    if not torch.cuda.is_available():
        warp.config.optimization_level = 0
        with suppress(ImportError):
            import jax

            jax.config.update("jax_disable_most_optimizations", True)


@pytest.fixture(scope="session", autouse=True)
def exporter_quick():
    """PyTorch would parse all its ONNX operators again for each file, which takes a second."""
    from torch.onnx._internal.exporter._registration import ONNXRegistry

    ONNXRegistry.from_torchlib = staticmethod(cache(ONNXRegistry.from_torchlib))
    # pytest handles a logger that doesn't propagate, and PyTorch then logs each traced tensor.
    logging.getLogger("torch.__trace").propagate = True
