"""Work with static shapes, recorded once as a CUDA graph and then replayed."""

import gc
import warnings
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch

from gpusim.errors import notice

EAGER_CALLS = 3  # in which kernels load, and PyTorch makes its workspaces
_HOST_WAIT = "called a synchronizing CUDA operation"  # PyTorch's warning

_outermost: ContextVar["Graph | None"] = ContextVar("graph", default=None)
_recorded: weakref.WeakSet[Any] = weakref.WeakSet()


class Graph:
    """Calls `work` a few times, records it once, and from then on replays the recording.

    A replay repeats the device's work and none of Python's, so `work` must read and write tensors
    that stay in place. Off CUDA, and inside another `Graph`, it just calls `work`.
    """

    # Counts captures and replays. What Python has cached from a tensor is stale once it moves.
    generation = 0

    def __init__(self, work: Callable[[], object], device: torch.device, what: str) -> None:
        self._work, self._device, self._what = work, device, what
        self._wanted = device.type == "cuda"
        # PyTorch's own capture stream is on whichever device first needed one.
        self._stream = torch.cuda.Stream(device) if self._wanted else None
        self._graph: torch.cuda.CUDAGraph | None = None
        self._calls = 0

    @property
    def captured(self) -> bool:
        return self._graph is not None

    @property
    def active(self) -> bool:
        """False where a call would just call `work`."""
        inside = _outermost.get() is not None
        return self._wanted and not inside and not torch.cuda.is_current_stream_capturing()

    def __call__(self) -> None:
        if not self.active:
            self._work()
            return
        if self._graph is None and self._calls < EAGER_CALLS:
            self._warm_up()
            return
        if self._graph is None:
            self._capture()
        if self._graph is None:
            self._work()
        else:
            self._graph.replay()
            Graph.generation += 1

    def close(self) -> None:
        """Drop the recording. Later calls make another."""
        if self._graph is not None:
            torch.cuda.synchronize(self._device)
            self._graph.reset()
        self._graph, self._calls = None, 0

    def _stay_eager(self, reason: str) -> None:
        if self._wanted:
            notice(f"{self._what} can't run as a CUDA graph, and so is slower: {reason}.")
        self._wanted = False

    @contextmanager
    def _on_own_stream(self) -> Iterator[None]:
        assert self._stream is not None
        usual, token = torch.cuda.current_stream(self._device), _outermost.set(self)
        self._stream.wait_stream(usual)
        try:
            with torch.cuda.device(self._device), torch.cuda.stream(self._stream):
                yield
        finally:
            _outermost.reset(token)
            usual.wait_stream(self._stream)

    def _warm_up(self) -> None:
        self._calls += 1
        with self._on_own_stream():
            if self._calls < EAGER_CALLS:  # the first calls may set things up, and wait for that
                self._work()
            elif place := _first_host_wait(self._work):
                self._stay_eager(f"it waits for the device at {place}")

    def _capture(self) -> None:
        Graph.generation += 1
        try:
            graph = self._record(self._work)
        except RuntimeError as error:
            # Only a capture that ends well takes the generators out of capture mode.
            self._record(lambda: torch.zeros(1, device=self._device))
            cause = str(error.__context__ or error).partition("\n")[0]
            self._stay_eager(f"recording it failed ({cause})")
        else:
            self._graph = graph if self._wanted else None
            _recorded.add(self)
        Graph.generation += 1

    def _record(self, work: Callable[[], object]) -> "torch.cuda.CUDAGraph":
        graph = torch.cuda.CUDAGraph()
        with (
            _no_collection(),
            self._on_own_stream(),
            # Other threads, such as a server's or NCCL's, may go on using the device.
            torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"),
        ):
            work()
        return graph


def forbid_capture(reason: str) -> None:
    """Called by code that a replay would get wrong: the `Graph` that is running it stays eager."""
    if graph := _outermost.get():
        graph._stay_eager(reason)


def drop_with_graphs(recording: Any) -> None:
    """`drop_recordings` will `close` this too."""
    _recorded.add(recording)


def drop_recordings() -> None:
    """Make every `Graph` record again, because some work now launches other kernels."""
    for graph in list(_recorded):
        graph.close()


@contextmanager
def _no_collection() -> Iterator[None]:
    """Freeing a dead graph breaks a capture, and one in a reference cycle can go at any time."""
    enabled = gc.isenabled()
    gc.collect()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _first_host_wait(work: Callable[[], object]) -> str | None:
    """Run `work`, and return the first line at which it waited for the device."""
    mode = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(record=True, action="always") as seen:
        torch.cuda.set_sync_debug_mode("warn")
        try:
            work()
        finally:
            torch.cuda.set_sync_debug_mode(mode)
    waits = (f"{w.filename}:{w.lineno}" for w in seen or () if _HOST_WAIT in str(w.message))
    return next(waits, None)
