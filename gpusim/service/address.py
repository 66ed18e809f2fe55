"""Where a server listens, and the secrets that guard it."""

import ipaddress
import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from gpusim.errors import GpusimError

TOKEN_VARIABLE, CA_VARIABLE = "GPUSIM_TOKEN", "GPUSIM_CA"
_SHORTEST_TOKEN = 16
_LONGEST_PATH = 107  # bytes, in a sockaddr_un


@dataclass(frozen=True)
class Socket:
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    @property
    def target(self) -> str:
        """In gRPC's notation."""
        return f"unix:{quote(os.fsencode(self.path))}"


@dataclass(frozen=True)
class Tcp:
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"

    @property
    def target(self) -> str:
        return f"dns:///{self}"

    @property
    def loopback(self) -> bool:
        """Judged by the text alone, since a name could resolve to anything."""
        try:
            return ipaddress.ip_address(self.host.strip("[]")).is_loopback
        except ValueError:
            return self.host == "localhost"


def parse_address(address: str | os.PathLike[str]) -> Socket | Tcp:
    """`host:port`, `:port` for loopback, or else the path of a socket."""
    text = os.fspath(address)
    if tcp := re.fullmatch(r"(\[[0-9a-fA-F:.]+\]|[\w.-]*):([0-9]+)", text):
        if int(tcp[2]) > 65535:
            raise GpusimError(f"address={text}: a port is at most 65535.")
        return Tcp(tcp[1] or "127.0.0.1", int(tcp[2]))
    if "://" in text or ("/" not in text and (":" in text or re.fullmatch(r"[0-9.]*", text))):
        raise GpusimError(
            f"can't read address={text}. Write host:port, :port for loopback, or the path of a"
            " socket, such as ./go1.sock."
        )
    path = Path(text).expanduser()
    if len(os.fsencode(path)) > _LONGEST_PATH:
        raise GpusimError(
            f"address={text} is too long: a socket's path has at most {_LONGEST_PATH} bytes."
        )
    return Socket(path)


def require_token(token: str | None) -> bytes:
    token = (os.environ.get(TOKEN_VARIABLE, "") if token is None else token).strip()
    if not token:
        raise GpusimError(
            f"TCP needs a token. Set {TOKEN_VARIABLE} to the same secret for the server and the"
            " client; `openssl rand -hex 16` makes one."
        )
    return os.fsencode(token)


def require_strong_token(token: str | None) -> bytes:
    secret = require_token(token)
    if len(secret) < _SHORTEST_TOKEN:
        raise GpusimError(
            f"the token could be guessed. Give {TOKEN_VARIABLE} at least {_SHORTEST_TOKEN}"
            " characters; `openssl rand -hex 16` makes one."
        )
    return secret


def read_pem(key: str, path: str | os.PathLike[str]) -> bytes:
    try:
        content = Path(path).expanduser().read_bytes()
    except OSError as error:
        raise GpusimError(f"can't read {key}={path}: {error.strerror}.") from error
    if b"-----BEGIN " not in content:
        raise GpusimError(f"{key}={path} isn't in PEM format. Convert it with openssl.")
    return content
