"""PyTorch code that treats each env alone, traced into one SIMD kernel for a CPU.

A step's few hundred small tensor operations cost as much as its physics. Traced, they become
scalar arithmetic on one env, which stays in registers. Eager PyTorch remains the definition.
"""

from gpusim.env.fusion.stage import fastest

__all__ = ["fastest"]
