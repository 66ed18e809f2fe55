"""Warp as a compiler and a launcher: its Clang for a CPU, and its NVRTC for CUDA.

Warp has no public call for a whole translation unit, so this file uses its private `build` module
and native libraries. `pyproject.toml` holds Warp to the releases that this was tested with.
"""

import ctypes
import itertools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import warp as wp
from warp._src import build, context

from gpusim.codegen import Source
from gpusim.codegen.entry import ENTRY, cpu_program, cuda_program
from gpusim.errors import GpusimError
from gpusim.runtime.cache import cached
from gpusim.runtime.launches import CudaFunction
from gpusim.runtime.warp_start import start_warp

# The source is vectorised already, so LLVM's own vectorisers would only take time.
_CPU_FLAGS = "-march=native -fno-vectorize -fno-slp-vectorize"
_CpuFunction = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_modules = itertools.count()


def _native() -> Any:
    start_warp()
    return context.runtime


def _compiled(
    text: str,
    suffix: str,
    target: str,
    compiler: Callable[[str, str], None],
    announce: Callable[[], None],
) -> bytes:
    """The file that `compiler` makes of `text`. `target` is all else that it depends on."""

    def compile_now() -> bytes:
        announce()
        with tempfile.TemporaryDirectory() as folder:
            source, binary = Path(folder, "kernel.cpp"), Path(folder, "kernel" + suffix)
            source.write_text(text)
            compiler(str(source), str(binary))
            return binary.read_bytes()

    return cached(
        Path(str(wp.config.kernel_cache_dir), "gpusim"), target + text, suffix, compile_now
    )


def load_cpu(source: Source, announce: Callable[[], None]) -> Any:
    return load_cpu_text(cpu_program(source), announce)


def load_cpu_text(text: str, announce: Callable[[], None], level: int = 2) -> Any:
    """`level` is that of Clang's optimiser."""
    llvm = _native().llvm

    def compiler(source: str, binary: str) -> None:
        build.build_cpu(binary, source, extra_flags=_CPU_FLAGS, optimization_level=level)

    target = f"{_CPU_FLAGS} -O{level}" + context._get_cpu_target_hash(_CPU_FLAGS)
    binary = _compiled(text, ".o", target, compiler, announce)
    module = f"gpusim_{next(_modules)}".encode()
    failed = llvm.wp_load_obj_from_bytes(binary, len(binary), module, False)
    if failed or not (address := llvm.wp_lookup(module, ENTRY.encode())):
        raise RuntimeError("Warp couldn't load a compiled kernel")
    return _CpuFunction(address)


def compile_cuda(
    source: Source, arch: int, suffix: str = ".cubin", announce: Callable[[], None] = lambda: None
) -> bytes:
    """NVRTC's output for a compute capability such as 90. It needs no GPU."""
    start_warp()

    def compiler(path: str, binary: str) -> None:
        options = {"fuse_fp": source.contract, "use_precompiled_headers": False}
        build.build_cuda(path, arch, binary, pch_dir=None, **options)

    target = f"{wp.get_cuda_toolkit_version()} {arch} {source.contract}"
    return _compiled(cuda_program(source), suffix, target, compiler, announce)


def load_cuda(source: Source, device: torch.device, announce: Callable[[], None]) -> CudaFunction:
    native, gpu = _native(), wp.device_from_torch(device)
    # For a card that is newer than NVRTC, the driver finishes the work from PTX.
    known = [arch for arch in wp.get_cuda_supported_archs() if arch <= gpu.arch]
    if not known:
        raise GpusimError(f"{device} (sm_{gpu.arch}) is too old for Warp. Use device=cpu.")
    arch = max(known)
    suffix = ".cubin" if arch == gpu.arch else ".ptx"
    binary = compile_cuda(source, arch, suffix, announce)
    with tempfile.TemporaryDirectory() as folder:  # on Windows, Warp can't read an open file
        path = Path(folder, "kernel" + suffix)
        path.write_bytes(binary)
        module = build.load_cuda(str(path), gpu)
    core, handle, properties = native.core, gpu.context, (ctypes.c_int * 2)()
    function = module and core.wp_cuda_get_kernel(handle, module, ENTRY.encode())
    if not function or not core.wp_cuda_get_kernel_properties(handle, function, properties, 2):
        raise RuntimeError(f"Warp couldn't load a kernel on {device}: {native.get_error_string()}")

    def launch(words: np.ndarray, threads: int, block: int, stream: int) -> None:
        arguments = (ctypes.c_void_p * 1)(words.ctypes.data)
        # No cap on the blocks, a grid of one dimension, no clusters and no shared memory.
        shape = (threads, 0, block, 1, 1, 0)
        if core.wp_cuda_launch_kernel(handle, function, *shape, arguments, stream, None):
            raise RuntimeError(f"a launch on {device} failed: {native.get_error_string()}")

    return CudaFunction(launch, stack_bytes=properties[1], registers=properties[0])
