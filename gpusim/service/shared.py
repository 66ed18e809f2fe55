"""Steps through shared memory, for a client on the server's machine.

The memory holds the actions, and then slots for transitions. The client writes the actions and
sends a slot's number down a pipe. The server fills that slot and sends the message's header back
up another. A round trip through gRPC's threads would cost ten times as much as the pipes' does.

The memory and the pipes have no name in any file system: the client opens the server's own
descriptors under /proc. So however either process ends, nothing is left behind.
"""

import mmap
import os
import select
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack

import numpy as np
import torch
from torch import Tensor

from gpusim.backends.devices import synchronize
from gpusim.env.base import VectorEnv
from gpusim.errors import GpusimError
from gpusim.service import cuda_ipc, wire
from gpusim.service.wire import Layout, Message, TensorSlot

# Slot 0 is copied from. The others are lent to the caller for as long as it holds their tensors.
_SLOTS = 6
_SPARE_BYTES_PER_ENV = 256  # of a slot, for the reward, the flags and the rest of `info`
_PIPE_BYTES = 65536
_POLL_MS = 200


def action_field(env: VectorEnv) -> TensorSlot:
    """The actions that `env` takes, at the start of the memory."""
    count, width = env.num_envs, env.num_actions
    if env.discrete:
        return TensorSlot(("actions",), torch.int64, (count,), (1,), 0, 8 * count)
    return TensorSlot(("actions",), torch.float32, (count, width), (width, 1), 0, 4 * count * width)


def _slot(env: VectorEnv, size: int, number: int) -> slice:
    start = wire.aligned(action_field(env).end) + number * size
    return slice(start, start + size)


def _identity(descriptor: int | str) -> list[int]:
    status = os.stat(descriptor)
    return [status.st_dev, status.st_ino]


class Offer:
    """The server's end, for one client. `gpu_memory` is that of an earlier offer, to use again."""

    def __init__(self, env: VectorEnv, gpu_memory: Tensor | None) -> None:
        observations = sum(wire.aligned(group.nbytes) for group in env.observe().values())
        size = 2 * observations + _SPARE_BYTES_PER_ENV * max(env.num_envs, 16)
        self._slots = [_slot(env, size, number) for number in range(_SLOTS)]
        (self.bell, ring), (listen, self._answer) = os.pipe(), os.pipe()
        os.set_blocking(self._answer, False)  # a client that doesn't read can't stall the server
        self._descriptors = {"ring": ring, "listen": listen}
        self.description: Message = {"pid": os.getpid(), "slot_bytes": size}
        if env.device.type == "cuda":
            if gpu_memory is None:
                gpu_memory = torch.empty(self._slots[0].stop, dtype=torch.uint8, device=env.device)
            self._memory = gpu_memory
            self.description["cuda"] = cuda_ipc.export(gpu_memory)
        else:
            descriptor = self._descriptors["memory"] = os.memfd_create("gpusim")
            os.ftruncate(descriptor, self._slots[-1].stop)  # only pages that are used take memory
            self._memory = torch.frombuffer(mmap.mmap(descriptor, 0), dtype=torch.uint8)
        self.gpu_memory = gpu_memory
        self.description["files"] = {
            name: [descriptor, *_identity(descriptor)]
            for name, descriptor in self._descriptors.items()
        }
        self._actions = action_field(env).on_device(self._memory)
        self._plans: dict[int, tuple[Layout, bytes, list[Tensor]]] = {}

    def answer(self, call: Callable[[Message], Message]) -> None:
        """Serve the step that the bell announces."""
        slot = os.read(self.bell, 1)[0]
        # A copy, since an env may keep its actions.
        layout, tensors = wire.split(call({"call": "step", "actions": self._actions.clone()}))
        try:
            header, views = self._plan(slot, layout)
            for view, tensor in zip(views, tensors, strict=True):
                view.copy_(tensor)
        except GpusimError as error:
            header = wire.header_of(({"error": str(error)}, []))
        synchronize(self._memory.device)
        os.write(self._answer, header)

    def _plan(self, slot: int, layout: Layout) -> tuple[bytes, list[Tensor]]:
        """The header, and where each tensor goes. Every step has the same."""
        if slot not in self._plans or self._plans[slot][0] != layout:
            buffers = self._memory[self._slots[slot]] if slot < _SLOTS else self._memory[:0]
            fields = wire.fields(header := wire.header_of(layout))
            if any(field.end > len(buffers) for field in fields):
                raise GpusimError("a step doesn't fit the shared memory. Serve on host:port.")
            self._plans[slot] = layout, header, [field.on_device(buffers) for field in fields]
        return self._plans[slot][1:]

    def close(self) -> None:
        for descriptor in (self.bell, self._answer, *self._descriptors.values()):
            os.close(descriptor)


class Attachment:
    """The client's end."""

    def __init__(self, description: Message, env: VectorEnv) -> None:
        self._slots = [_slot(env, description["slot_bytes"], number) for number in range(_SLOTS)]
        self._loans: list[list[weakref.ref[np.ndarray]]] = [[] for _ in self._slots]
        self._arrays: dict[int, tuple[bytes, list[np.ndarray]]] = {}
        with ExitStack() as opened:
            # Reading the first pipe too means that writing to it never raises SIGPIPE.
            self._ring = _open(description, "ring", os.O_RDWR, opened)
            self._listen = _open(description, "listen", os.O_RDONLY | os.O_NONBLOCK, opened)
            if "cuda" in description:
                self._memory = cuda_ipc.attach(description["cuda"])
            else:
                mapped = mmap.mmap(_open(description, "memory", os.O_RDWR, opened), 0)
                self._memory = torch.frombuffer(mapped, dtype=torch.uint8)
            self.close = weakref.finalize(self, opened.pop_all().close)
        self.device = self._memory.device
        self._actions = action_field(env).on_device(self._memory)
        self._host_actions = self._actions.cpu().numpy()  # a view, if the memory is the host's
        self._poll = select.poll()
        self._poll.register(self._listen, select.POLLIN)

    def step(self, actions: Tensor, ended: Callable[[], bool]) -> Message | None:
        """The server's reply, or None if the session has `ended` without one."""
        if self._memory.is_cuda:
            self._actions.copy_(actions.detach())
            synchronize(self.device)  # which also ends the copies out of the slot
            header = self._exchange(0, ended)
            copies = (view.clone() for view in self._views(0, header))
            return wire.join(header, copies) if header else None

        # NumPy's copies wake none of PyTorch's workers, which would spin against the server's.
        # Its calls also cost far less once a step has pushed their code out of the caches.
        self._host_actions[...] = actions.numpy(force=actions.requires_grad or not actions.is_cpu)
        free = (n for n in range(1, _SLOTS) if all(loan() is None for loan in self._loans[n]))
        slot = next(free, 0)
        if not (header := self._exchange(slot, ended)):
            return None
        if slot not in self._arrays or self._arrays[slot][0] != header:
            self._arrays[slot] = header, [view.numpy() for view in self._views(slot, header)]
        # Rewards and flags are small and often collected in lists, so they don't hold a slot.
        arrays = [a.view() if slot and a.ndim > 1 else a.copy("K") for a in self._arrays[slot][1]]
        self._loans[slot] = [weakref.ref(array) for array in arrays if array.base is not None]
        return wire.join(header, map(torch.from_numpy, arrays))

    def _views(self, slot: int, header: bytes) -> Iterator[Tensor]:
        for field in wire.fields(header):
            yield field.on_device(self._memory[self._slots[slot]])

    def _exchange(self, slot: int, ended: Callable[[], bool]) -> bytes:
        os.write(self._ring, bytes([slot]))
        while not self._poll.poll(_POLL_MS):
            if ended():
                return b""
        return os.read(self._listen, _PIPE_BYTES)


def _open(description: Message, name: str, flags: int, opened: ExitStack) -> int:
    number, *identity = description["files"][name]
    path = f"/proc/{int(description['pid'])}/fd/{int(number)}"
    try:
        # In another container, the same process id is another process.
        anonymous = os.readlink(path).startswith(("pipe:", "/memfd:gpusim"))
        if not anonymous or _identity(path) != identity:
            raise FileNotFoundError
        descriptor = os.open(path, flags)
    except OSError as error:
        raise GpusimError(
            "can't reach the server's shared memory. Run both as one user and in one container,"
            " or serve on host:port."
        ) from error
    opened.callback(os.close, descriptor)
    return descriptor
