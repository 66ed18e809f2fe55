"""A stand-in for the CPU's driver, which builds each kernel for aarch64 and runs it under QEMU.

A call copies the memory that it points to into a file, which a small program maps at `BASE`.
"""

import ctypes
import gc
import re
import subprocess
from bisect import bisect_right
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
import torch
import warp

from gpusim.codegen.entry import ENTRY
from gpusim.learn.fused import optimizer
from gpusim.learn.fused.recording import StepRecording
from gpusim.runtime import Kernel, kernel, occupancy, warp_driver
from gpusim.runtime.cache import cached
from gpusim.runtime.plans import calls, plan

TOOLS = CLANG, GCC, QEMU = "clang-22", "aarch64-linux-gnu-gcc", "qemu-aarch64"
# What Warp gives its own Clang 22 on an Arm server, where that takes the place of -march=native.
FLAGS = (
    "-cc1 -triple aarch64-unknown-linux-gnu -target-cpu neoverse-n1 -target-feature +neon"
    " -target-feature +reserve-x28 -std=c++17 -O2 -mrelocation-model pic -mcmodel=large"
)
BASE, FIRST_FUNCTION = 2**36, 2**62
LOADER = rf"""
#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* The file of memory, and then pairs of a word's index in it and the library that it stands for.
   The first two words are the function to call and its argument. */
int main(int count, char** given) {{
  const int file = open(given[1], O_RDWR), access = PROT_READ | PROT_WRITE;
  void** const words = mmap((void*){BASE}, lseek(file, 0, SEEK_END), access, MAP_SHARED, file, 0);
  if (words != (void*){BASE}) return 1;
  for (int k = 2; k < count; k += 2)
    if (!(words[atol(given[k])] = dlsym(dlopen(given[k + 1], RTLD_NOW), "{ENTRY}"))) return 2;
  ((void (*)(void*))words[0])(words[1]);
}}
"""


def run(*command, text=""):
    return subprocess.run(command, input=text.encode(), stdout=subprocess.PIPE, check=True).stdout


class Function(int):
    """Its value stands for its address, in the plans that call it."""

    def __call__(self, argument):
        self.machine.call(self, argument.value)


class EmulatedArm:
    def __init__(self, folder, monkeypatch):
        self.folder, self.libraries, self.called = folder, [], set()
        run(GCC, "-xc", "-", "-o", folder / "loader", text=LOADER)
        load = cache(self.load)
        monkeypatch.setattr(occupancy, "register_lanes", lambda: 8)
        monkeypatch.setattr(kernel, "_loaded", {})
        monkeypatch.setattr(warp_driver, "load_cpu_text", lambda text, *_, **__: load(text))
        for module in (calls, plan):
            monkeypatch.setattr(module, "compiled", load)

    def load(self, text):
        def build():
            return run(CLANG, *FLAGS.split(), "-emit-obj", "-xc++", "-", "-o", "-", text=text)

        code = self.folder / f"{len(self.libraries)}.o"
        kept = Path(warp.config.kernel_cache_dir, "gpusim")
        code.write_bytes(cached(kept, FLAGS + text, ".o", build))
        needed = run("aarch64-linux-gnu-nm", "--undefined-only", "-j", code).decode().split()
        assert set(needed) <= symbols_of_warp()
        run(GCC, "-shared", "-nostartfiles", code, "-lm", "-o", code.with_suffix(".so"))
        function = Function(FIRST_FUNCTION + len(self.libraries))
        function.machine = self
        self.libraries.append(code.with_suffix(".so"))
        return function

    def call(self, function, argument):
        tables, spans = reachable_memory(argument)
        tables = [np.array([function, argument]), *tables]
        starts = [start for start, _ in spans]
        sizes = [(end - start + 255) // 128 * 128 for start, end in spans]
        places = 128 + np.cumsum([0, *sizes[:-1]]) + np.array(starts) % 128  # as aligned as it was

        def moved(address):
            k = bisect_right(starts, address) - 1
            inside = k >= 0 and address <= spans[k][1]
            return BASE + places[k] + address - starts[k] if inside else address

        image = np.zeros(128 + sum(sizes), np.uint8)
        owns = [view(*span) for span in spans]
        pairs = [(own, image[at : at + len(own)]) for own, at in zip(owns, places, strict=True)]
        for own, copy in pairs:
            copy[:] = own
        words, functions = image.view(np.int64), {}
        for k, table in enumerate(tables):
            first = (moved(table.ctypes.data) - BASE) // 8 if k else 0
            words[first : first + len(table)] = list(map(moved, table.tolist()))
            for index in np.flatnonzero(table >= FIRST_FUNCTION):
                functions[str(first + index)] = self.libraries[table[index] - FIRST_FUNCTION]
        self.called.update(functions.values())
        image.tofile(path := self.folder / "memory")
        machine = [QEMU, "-cpu", "neoverse-n1", "-L", "/usr/aarch64-linux-gnu"]
        run(*machine, self.folder / "loader", path, *chain(*functions.items()))
        image[:], before = np.fromfile(path, np.uint8), [table.copy() for table in tables]
        for own, copy in pairs:
            own[:] = copy
        for table, values in zip(tables, before, strict=True):
            table[:] = values


@cache
def symbols_of_warp():
    """Its loader links a kernel against these alone."""
    source = Path(warp.__file__).parent / "native/clang/clang.cpp"
    return set(re.findall(r"SYMBOL(?:_T)?\((\w+)", source.read_text()))


def view(start, end):
    return np.frombuffer((ctypes.c_uint8 * (end - start)).from_address(start), np.uint8)


def reachable_memory(argument):
    """The tables of words of the call with this argument, and the spans that they point into."""
    objects, spans = [*gc.get_objects(), optimizer._ONE.tensor], []  # that one has been frozen
    for item in objects:
        if type(item) is Kernel and ctypes.addressof(item._words) == argument:
            tables = [np.ctypeslib.as_array(item._words)]
        elif type(item) is plan.CallPlan and item._pointer.value == argument:
            tables = [item._words, item._code, item._tasks.ravel()]
    words = np.concatenate(tables)
    found = [(table.ctypes.data, table.nbytes) for table in tables]
    objects += [torch.from_numpy(item._clock) for item in objects if type(item) is StepRecording]
    for item in objects:
        if type(item) in (torch.Tensor, torch.nn.Parameter) and item.is_cpu:
            start, size = item.untyped_storage().data_ptr(), item.untyped_storage().nbytes()
            found += [(start, size)] * bool(((words >= start) & (words < start + size)).any())
    for start, size in sorted(found):
        if spans and start <= spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], start + size)
        else:
            spans.append([start, start + size])
    return tables, spans
