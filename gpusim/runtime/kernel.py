"""A generated source, compiled for a device and bound to its memory."""

import ctypes
import mmap
import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gpusim.codegen import Source
from gpusim.codegen.entry import words
from gpusim.codegen.memory import SHARED
from gpusim.codegen.program import Parameter
from gpusim.codegen.scratch import LAST_SLOT, SCRATCH, slot_bytes
from gpusim.errors import GpusimError, notice
from gpusim.runtime import launches
from gpusim.runtime.buffer import DTYPES, Outputs, row_length
from gpusim.runtime.drivers import cpu_driver, cuda_driver
from gpusim.runtime.occupancy import block_size, multiprocessors
from gpusim.runtime.threads import on_each_thread

_OPERATIONS_PER_THREAD = 60_000  # with fewer, waking a thread costs more than it saves
_CHUNKS_PER_THREAD = 16  # so that a thread with easy envs, or a free core, takes on more

_address = Tensor.data_ptr
_loaded: dict[tuple[Source, torch.device], Any] = {}


class Kernel:
    """Calling it runs `source` on every env: on the CPU's threads, or on PyTorch's current stream.

    `arrays` has a tensor for each "rows" and "flat" parameter. A call takes the "int" and "input"
    ones in order, and returns the outputs. With a `subject`, a compilation gets a notice.
    """

    def __init__(
        self,
        name: str,
        source: Source,
        arrays: Mapping[str, Tensor],
        num_envs: int,
        device: torch.device,
        threads: int = 1,
        subject: str | None = None,
    ) -> None:
        self.name, self.num_envs, self.device = name, num_envs, device
        self.source = replace(source, shared=())  # it is a key of `_loaded`, which would keep them
        self._slots = {word: slot for slot, word in enumerate(words(source))}
        self._words = (ctypes.c_int64 * len(self._slots))(num_envs, row_length(num_envs))
        self._arrays: dict[str, Tensor] = {}
        self._inputs: list[Callable[[Any], None]] = []
        outputs = [parameter for parameter in source.parameters if parameter.role == "output"]
        self._outputs = Outputs(outputs, num_envs, device) if outputs else None
        last_words = (self._words, 8 * (len(self._slots) - len(outputs)))
        self._set_outputs = partial(struct.Struct(f"{len(outputs)}q").pack_into, *last_words)
        if source.shared:
            arrays = {**arrays, SHARED.name: torch.from_numpy(np.hstack(source.shared)).to(device)}
        if source.scratch_bytes:
            arrays = {**arrays, SCRATCH.name: _scratch(source, threads, device)}
        for parameter in source.parameters:
            slot, shape = self._slots[parameter.name], (num_envs, *parameter.shape)
            if parameter.role in ("rows", "flat"):
                self.bind(parameter.name, arrays[parameter.name])
            elif parameter.role != "output":
                setter = _int_setter if parameter.role == "int" else _input_setter
                self._inputs.append(setter(parameter, self._words, slot, shape, device))
        self._launch = self._launcher(threads, subject)

    def bind(self, name: str, array: Tensor) -> None:
        """Use `array` for a "rows" or "flat" parameter from now on."""
        parameter = next(p for p in self.source.parameters if p.name == name)
        fits = parameter.role == "flat" or array.shape[-1] == row_length(self.num_envs)
        right_type = (array.dtype, array.device) == (DTYPES[parameter.kind], self.device)
        if not (fits and right_type and array.is_contiguous()):
            raise TypeError(f"kernel {self.name} can't use {_describe(array)} for {parameter}")
        self._arrays[name] = array  # keeps the address valid
        self._words[self._slots[name]] = array.data_ptr()

    def __call__(self, *inputs: Any) -> Sequence[Tensor]:
        if len(inputs) != len(self._inputs):
            raise TypeError(f"kernel {self.name} takes {len(self._inputs)} arguments")
        if len(inputs) == 1:  # the usual case, in less time than a loop takes to start
            self._inputs[0](inputs[0])
        elif inputs:
            for setter, value in zip(self._inputs, inputs, strict=True):
                setter(value)
        outputs: Sequence[Tensor] = ()
        if self._outputs:
            outputs = self._outputs.new()
            self._set_outputs(*map(_address, outputs))
        for watcher in launches.watchers.get():
            watcher(launches.Launch(self.name, self))
        self._launch()
        return outputs

    @property
    def function(self) -> Any:
        """A C function on a CPU, and a `CudaFunction` on a GPU."""
        return _loaded[self.source, self.device]

    @property
    def words(self) -> list[int]:
        """The arguments of the latest launch."""
        return list(self._words)

    def inputs_of(self, words: Sequence[int]) -> set[int]:
        """The addresses of the tensors that a launch was given."""
        return {words[self._slots[p.name]] for p in self.source.parameters if p.role == "input"}

    def words_for(
        self, words: Sequence[int], first: Any, count: int, moved: Mapping[int, Any]
    ) -> list[Any]:
        """A CPU launch's `words`, for `count` envs from `first`. `moved` has other addresses."""
        changed: list[Any] = list(words)
        for parameter in self.source.parameters:
            if parameter.role != "int":
                slot = self._slots[parameter.name]
                changed[slot] = moved.get(words[slot], words[slot])
        for name, value in {"next": first, "chunk": count, "envs": first + count}.items():
            changed[self._slots[name]] = value
        return changed

    def _launcher(self, threads: int, subject: str | None) -> Callable[[], None]:
        def announce() -> None:
            if subject:
                notice(f"compiling the kernel for {subject} (up to a minute, then cached)...")

        source, device = self.source, self.device
        if device.type == "meta":  # shapes only: proves that a caller never reads a value
            return lambda: None
        if (source, device) not in _loaded:
            load = _load_on_cpu if device.type == "cpu" else _load_on_gpu
            _loaded[source, device] = load(source, device, announce)
        return self._on_threads(threads) if device.type == "cpu" else self._on_stream()

    def _on_threads(self, threads: int) -> Callable[[], None]:
        lanes = self.source.lanes
        blocks = -(-self.num_envs // lanes)
        worthwhile = blocks * self.source.operations // _OPERATIONS_PER_THREAD
        threads = max(1, min(threads, blocks, worthwhile))
        chunks = 1 if threads == 1 else threads * _CHUNKS_PER_THREAD
        arguments, cursor = self._words, self._slots["next"]
        arguments[self._slots["chunk"]] = -(-blocks // chunks) * lanes
        function, address = self.function, ctypes.cast(arguments, ctypes.c_void_p)
        alone = partial(function, address)
        run = alone if threads == 1 else partial(on_each_thread, function, address, threads)

        def launch() -> None:
            arguments[cursor] = 0
            run()

        return launch

    def _on_stream(self) -> Callable[[], None]:
        device, threads = self.device, self.num_envs * self.source.parts
        block = block_size(threads, multiprocessors(device))
        launch = partial(self.function.launch, np.ctypeslib.as_array(self._words), threads, block)
        return lambda: launch(torch.cuda.current_stream(device).cuda_stream)


def _scratch(source: Source, threads: int, device: torch.device) -> Tensor:
    """A free slot for each thread of a CPU. Pages that are never touched take no memory."""
    if device.type != "cpu":
        return torch.empty(0, dtype=torch.uint8, device=device)
    pages = mmap.mmap(-1, threads * slot_bytes(source.scratch_bytes), access=mmap.ACCESS_COPY)
    pages[LAST_SLOT - slot_bytes(source.scratch_bytes)] = 1
    return torch.frombuffer(pages, dtype=torch.uint8)


def _load_on_cpu(source: Source, device: torch.device, announce: Callable[[], None]) -> Any:
    return cpu_driver().load_cpu(source, announce)


def _load_on_gpu(source: Source, device: torch.device, announce: Callable[[], None]) -> Any:
    function = cuda_driver(device).load_cuda(source, device, announce)
    # CUDA makes room for the stacks at a kernel's first launch. With one on no envs that is now,
    # so that it isn't during a capture, and so that the device's free memory counts it.
    no_envs = np.zeros(len(words(source)), np.int64)
    function.launch(no_envs, 1, 1, torch.cuda.current_stream(device).cuda_stream)
    return function


def _int_setter(parameter: Parameter, words: Any, slot: int, *_: Any) -> Callable[[int], None]:
    def setter(value: int) -> None:
        if not -(2**31) <= value < 2**31:
            raise GpusimError(f"{parameter.name} must fit in 32 bits, and {value:,} doesn't.")
        words[slot] = value

    return setter


def _input_setter(
    parameter: Parameter, words: Any, slot: int, shape: tuple[int, ...], device: torch.device
) -> Callable[[Tensor], None]:
    dtype, on_cpu = DTYPES[parameter.kind], device.type == "cpu"

    def setter(value: Tensor) -> None:
        in_place = value.is_cpu if on_cpu else value.device == device
        if not in_place or value.dtype is not dtype or value.shape != shape:
            raise TypeError(f"{parameter.name} is {_describe(value)}, not {dtype} of {shape}")
        strides = value.stride()
        words[slot], words[slot + 1], words[slot + 2] = value.data_ptr(), strides[0], strides[-1]

    return setter


def _describe(tensor: Tensor) -> str:
    return f"{tensor.dtype} of {tuple(tensor.shape)} on {tensor.device}"
