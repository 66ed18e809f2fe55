"""Opening a server's address, and refusing to where that wouldn't be safe."""

import os
import socket
import ssl
from dataclasses import replace
from pathlib import Path

import grpc

from gpusim.errors import GpusimError
from gpusim.service.address import Socket, Tcp, parse_address, read_pem, require_strong_token


class Endpoint:
    """Checks all that it can when it is made, which is before the env takes its time to build."""

    def __init__(
        self,
        address: str | os.PathLike[str],
        token: str | None = None,
        cert: str | None = None,
        key: str | None = None,
    ) -> None:
        self.address = parse_address(address)
        self.token: bytes | None = None
        self._tls = None
        if isinstance(self.address, Socket):
            if cert or key:
                raise GpusimError("a socket doesn't use TLS. Leave out cert= and key=.")
            if not hasattr(os, "memfd_create"):
                raise GpusimError("serving on a socket needs Linux. Use address=:PORT.")
            _require_free(self.address.path)
            return
        if cert and key:
            self._tls = _credentials(cert, key)
        elif cert or key:
            raise GpusimError("TLS needs both cert= and key=.")
        elif not self.address.loopback:
            raise GpusimError(
                f"address={self.address} is beyond loopback, so it needs TLS: give cert= and"
                f" key=. For this machine alone, use address=:{self.address.port}."
            )
        self.token = require_strong_token(token)

    def bind(self, server: grpc.Server) -> None:
        """Afterwards, `address` has the port that the system chose for port 0."""
        try:
            if isinstance(self.address, Tcp):
                port = (
                    server.add_secure_port(str(self.address), self._tls)
                    if self._tls
                    else server.add_insecure_port(str(self.address))
                )
                self.address = replace(self.address, port=port)
                return
            _require_free(self.address.path)  # gRPC would take over a live server's socket
            before = os.umask(0o177)  # private from its first moment, which chmod can't do
            try:
                server.add_insecure_port(self.address.target)
            finally:
                os.umask(before)
        except RuntimeError as error:
            raise GpusimError(
                f"can't listen on {self.address}: it is in use, or not yours to use. Choose"
                " another address."
            ) from error


def _require_free(path: Path) -> None:
    """A socket that a killed server left behind counts as free."""
    if not path.parent.is_dir():
        raise GpusimError(f"address={path}: there is no folder {path.parent}.")
    if not path.exists():
        return
    if not path.is_socket():
        raise GpusimError(f"address={path} exists, and isn't a socket. Choose another path.")
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(str(path))
        except ConnectionRefusedError:
            return
        except OSError:
            pass  # another user's, or too busy to answer
    raise GpusimError(f"another server listens on {path}. Stop it, or choose another address.")


def _credentials(cert: str, key: str) -> grpc.ServerCredentials:
    chain, private = read_pem("cert", cert), read_pem("key", key)
    try:  # gRPC would only say that it can't bind
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(Path(cert).expanduser(), Path(key).expanduser(), password="")
    except ssl.SSLError as error:
        raise GpusimError(
            f"key={key} doesn't open cert={cert}. Give that certificate's key, with no passphrase."
        ) from error
    return grpc.ssl_server_credentials([(private, chain)])
