"""A client's stream of calls to a server, and what it means when that stream breaks."""

import os
import queue
import weakref
from contextlib import suppress

import grpc

from gpusim.errors import GpusimError, ServerLost
from gpusim.service import wire
from gpusim.service.address import CA_VARIABLE, Socket, parse_address, read_pem, require_token
from gpusim.service.wire import Message

_SILENCE_MS = 5_000
_OPTIONS = {
    "grpc.enable_http_proxy": 0,  # the address that was given is the only one that is contacted
    "grpc.service_config_disable_resolution": 1,
    "grpc.use_local_subchannel_pool": 1,  # or an earlier failure would delay this connection
    "grpc.enable_retries": 0,
    "grpc.max_receive_message_length": -1,
    "grpc.min_reconnect_backoff_ms": _SILENCE_MS,  # the time limit for connecting
    # gRPC's own threads answer pings, so a slow step does and a frozen process doesn't.
    "grpc.keepalive_time_ms": 1_000,
    "grpc.keepalive_timeout_ms": _SILENCE_MS,
    "grpc.http2.ping_timeout_ms": _SILENCE_MS,
    "grpc.http2.max_pings_without_data": 0,
}
_REFUSALS = (
    grpc.StatusCode.UNAUTHENTICATED,
    grpc.StatusCode.FAILED_PRECONDITION,
    grpc.StatusCode.RESOURCE_EXHAUSTED,
)


class Connection:
    """One call of `method`, which streams both ways. The server speaks first."""

    def __init__(
        self,
        method: str,
        address: str | os.PathLike[str],
        token: str | None,
        ca: str | os.PathLike[str] | None,
    ) -> None:
        self.address = where = parse_address(address)
        self._greeted = False
        metadata: list[tuple[str, str | bytes]] = [(wire.PROTOCOL_KEY, str(wire.PROTOCOL))]
        options, roots = list(_OPTIONS.items()), None
        if not isinstance(where, Socket):
            if ca := os.environ.get(CA_VARIABLE) if ca is None else ca:
                roots = grpc.ssl_channel_credentials(read_pem("ca", ca))
            elif not where.loopback:
                raise GpusimError(
                    f"{where} is beyond loopback, so it needs TLS. Set {CA_VARIABLE} to the file"
                    " of the server's certificate, or of the authority that signed it."
                )
            metadata.append((wire.TOKEN_KEY, require_token(token)))
        channel = (
            grpc.secure_channel(where.target, roots, options)
            if roots
            else grpc.insecure_channel(where.target, options)
        )
        self._requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._replies = channel.stream_stream(method)(
            iter(self._requests.get, None), metadata=metadata
        )
        self.abort = weakref.finalize(self, _abort, channel, self._requests)

    def send(self, data: bytes) -> None:
        self._requests.put(data)

    def receive(self) -> Message:
        try:
            data = next(self._replies)
        except (grpc.RpcError, StopIteration):
            raise self.failure() from None
        self._greeted = True
        return wire.decode(data)

    def ended(self) -> bool:
        return self._replies.done()

    def failure(self) -> GpusimError:
        """Why the stream has ended."""
        self._replies.cancel()
        code, details = self._replies.code(), self._replies.details()
        if code in _REFUSALS:
            return GpusimError(f"the server at {self.address} refuses: {details}")
        if self._greeted:
            return ServerLost(
                f"lost the server at {self.address}: it has stopped, or no longer answers. Start it"
                " again, and connect anew."
            )
        check = "that `gpusim serve` runs there"
        if not isinstance(self.address, Socket):
            check += f", and that {CA_VARIABLE} is set if, and only if, it has a certificate"
        cause = details.rpartition("last error: ")[2]
        return ServerLost(f"no server answers at {self.address}. Check {check}. ({cause})")

    def close(self) -> None:
        """Wait for the server to end the stream, so that the next client finds the batch free."""
        if self.abort.alive:
            self._requests.put(None)
            with suppress(grpc.RpcError):
                list(self._replies)
            self.abort()


def _abort(channel: grpc.Channel, requests: "queue.SimpleQueue[bytes | None]") -> None:
    requests.put(None)
    channel.close()
