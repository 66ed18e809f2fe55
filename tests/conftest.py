"""Skip the tests marked `gpu` on a machine that has none, and keep tests apart."""

import sys

import pytest


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device, and PyTorch finds none")


def pytest_runtest_teardown() -> None:
    """The manual's example and a stored run's terms are different modules of one name."""
    sys.modules.pop("crouch_terms", None)
