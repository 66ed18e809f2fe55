"""`bench=gpu_check`: is the CUDA path right, how fast is it, and does it train? One report."""

from gpusim.benchmarks.gpu_check.course import run

__all__ = ["run"]
