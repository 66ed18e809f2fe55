"""PyTorch code that treats each env alone, traced into kernels for a CPU or a GPU.

A step's few hundred small tensor operations cost as much as its physics. Traced, they become
scalar arithmetic on one env, which stays in registers. Eager PyTorch remains the definition: the
tracer does what it does, or leaves the term to it.
"""

from gpusim.tracing.fuser import Fuser

__all__ = ["Fuser"]
