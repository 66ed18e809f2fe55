"""Running generated kernels: buffers, launches, threads, graphs and the cache.

Nothing else in gpusim launches one. Only the drivers know Warp and CuPy.
"""

from gpusim.runtime.buffer import Buffer, Field, Layout, as_tensor
from gpusim.runtime.kernel import Kernel
from gpusim.runtime.launches import count_launches
from gpusim.runtime.occupancy import simd_lanes

__all__ = [
    "Buffer",
    "Field",
    "Kernel",
    "Layout",
    "as_tensor",
    "count_launches",
    "simd_lanes",
]
