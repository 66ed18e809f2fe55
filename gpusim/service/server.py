"""The server: it admits one client at a time, and runs that client's calls on the env's thread."""

import hmac
import queue
import select
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

import grpc
from torch import Tensor

from gpusim.env.base import VectorEnv
from gpusim.errors import notice
from gpusim.service import final_obs, wire
from gpusim.service.address import TOKEN_VARIABLE, Socket
from gpusim.service.batch import Batch
from gpusim.service.endpoint import Endpoint
from gpusim.service.shared import Offer
from gpusim.service.wire import Message

_HANDOVER_SECONDS = 1.0  # for the server to notice that the last client has just died
_POLL_SECONDS = 0.2
_OPTIONS = {
    "grpc.so_reuseport": 0,  # or two servers would share a port, and its clients
    # Clients ping to see that the server lives.
    "grpc.http2.min_ping_interval_without_data_ms": 100,
    "grpc.http2.max_ping_strikes": 0,
    # A client whose machine has vanished never closes its connection.
    "grpc.keepalive_time_ms": 10_000,
    "grpc.keepalive_timeout_ms": 50_000,
    "grpc.http2.ping_timeout_ms": 50_000,
    "grpc.http2.max_pings_without_data": 0,
}


class Server:
    """Serves the envs that `make` builds, a new one for each client.

    Make it and `run` it on one thread. The env is only ever used there, because CUDA's current
    device and OpenMP's workers belong to a thread.
    """

    def __init__(
        self,
        make: Callable[[], VectorEnv],
        listener: Endpoint,
        seed: int,
        max_message_mb: float = 256,
    ) -> None:
        self._batch, self._listener = Batch(make), listener
        limit = round(max_message_mb * 1e6)
        self.spec = self._batch.spec
        self.spec.update(seed=seed, max_message_bytes=limit)
        self._held = threading.Lock()
        self._offer: Offer | None = None
        self._gpu_memory: Tensor | None = None
        self._stopping = False
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Message], Future[Message]]]
        self._jobs = queue.SimpleQueue()
        self._threads = ThreadPoolExecutor(8, "gpusim-rpc")
        handlers = {
            method.rpartition("/")[2]: grpc.stream_stream_rpc_method_handler(handler)
            for method, handler in ((wire.SESSION, self._session), (wire.STATUS, self._status))
        }
        self._grpc = grpc.server(
            self._threads,
            [grpc.method_handlers_generic_handler(wire.SESSION.split("/")[1], handlers)],
            options=[*_OPTIONS.items(), ("grpc.max_receive_message_length", limit)],
        )
        listener.bind(self._grpc)
        self.address = str(listener.address)
        self._woken, self._wake = socket.socketpair()  # Windows can't select on a pipe
        self._grpc.start()

    def stop(self) -> None:
        """End `run` after the current call. A signal handler or another thread may call this."""
        self._stopping = True

    def run(self) -> None:
        try:
            while not self._stopping:
                bells: list[Any] = [self._offer.bell] if self._offer else []
                ready = select.select([self._woken, *bells], [], [], _POLL_SECONDS)[0]
                if self._woken in ready:
                    self._woken.recv(1)
                    work, future = self._jobs.get()
                    future.set_result(self._batch.guarded(work))
                elif ready and self._offer:
                    try:
                        self._offer.answer(self._batch.call)
                    except BlockingIOError:
                        notice("the client doesn't read its replies, so its steps are refused.")
                        self._withdraw()
        finally:
            self._stopping = True
            self._grpc.stop(None).wait()  # which removes the socket
            self._threads.shutdown()
            self._withdraw()
            self._batch.close()
            self._woken.close()
            self._wake.close()

    def _on_env_thread(self, work: Callable[[], Message]) -> Message:
        future: Future[Message] = Future()
        self._jobs.put((work, future))
        self._wake.send(b"\0")
        while not self._stopping:
            with suppress(TimeoutError):
                return future.result(_POLL_SECONDS)
        return {"stopping": True}

    def _open(self) -> Message:
        self._batch.renew()
        env = self._batch.env
        if not isinstance(self._listener.address, Socket):
            return {"spec": self.spec}
        self._offer = Offer(env, self._gpu_memory)
        # PyTorch never frees GPU memory that a killed client held, so all clients get the same.
        self._gpu_memory = self._offer.gpu_memory
        return {"spec": self.spec, "shared": self._offer.description}

    def _withdraw(self) -> Message:
        if self._offer:
            self._offer.close()
        self._offer = None
        return {}

    def _admit(self, context: grpc.ServicerContext) -> None:
        """Before any message is read."""
        given: dict[str, Any] = dict(context.invocation_metadata())
        token = self._listener.token
        if token and not hmac.compare_digest(given.get(wire.TOKEN_KEY, b""), token):
            context.abort(
                grpc.StatusCode.UNAUTHENTICATED,
                f"the token is wrong. Set {TOKEN_VARIABLE} to the server's.",
            )
        if (theirs := given.get(wire.PROTOCOL_KEY, "none")) != str(wire.PROTOCOL):
            context.abort(
                grpc.StatusCode.FAILED_PRECONDITION,
                f"the server speaks protocol version {wire.PROTOCOL}, and the client"
                f" {theirs[:20]}. Install the same gpusim on both.",
            )

    def _status(self, _: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[bytes]:
        self._admit(context)
        yield wire.encode(self._batch.status() | {"busy": self._held.locked()})

    def _session(self, requests: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[bytes]:
        """The client holds the batch for as long as this stream lasts."""
        self._admit(context)
        if not self._held.acquire(timeout=_HANDOVER_SECONDS):
            context.abort(
                grpc.StatusCode.FAILED_PRECONDITION,
                "another client holds the batch. Wait until it closes, or start another server.",
            )
        try:
            yield self._reply(self._open, context)
            for data in requests:
                yield self._reply(partial(self._call, data), context)
        finally:
            self._on_env_thread(self._withdraw)
            self._held.release()

    def _call(self, data: bytes) -> Message:
        reply = self._batch.call(wire.decode(data))
        return final_obs.thinned(reply) if "reward" in reply else reply

    def _reply(self, work: Callable[[], Message], context: grpc.ServicerContext) -> bytes:
        reply = self._on_env_thread(lambda: {"data": wire.encode(work())})
        if "stopping" in reply:
            context.abort(grpc.StatusCode.UNAVAILABLE, "it was told to stop")
        return reply.get("data") or wire.encode(reply)
