"""How envs map onto the hardware: SIMD lanes on a CPU, thread blocks on a GPU."""

import torch

_WARP = 32
_LARGEST_BLOCK = 128  # at 255 registers a thread, a multiprocessor holds two of these


def simd_lanes(device: torch.device, num_envs: int | None = None) -> int:
    """Envs per call."""
    if device.type != "cpu" or num_envs == 1:  # a lone env gets the same results, sooner
        return 1
    return register_lanes()


def register_lanes() -> int:
    """The floats in one of this CPU's vector registers, but at least 8 to hide latency."""
    return 16 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 8


def block_size(threads: int, multiprocessors: int) -> int:
    """The largest block that still gives every multiprocessor some threads."""
    size = _LARGEST_BLOCK
    while size > _WARP // 2 and threads < size * multiprocessors:
        size //= 2
    return size


def multiprocessors(device: torch.device) -> int:
    return torch.cuda.get_device_properties(device).multi_processor_count
