"""A server in a process of its own, for as long as a measurement needs it."""

import multiprocessing
import secrets
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Literal

import torch

from gpusim.config.task import TaskSpec
from gpusim.env.base import VectorEnv
from gpusim.errors import GpusimError, unknown
from gpusim.service.client import connect
from gpusim.service.serve import ServeConfig, serve
from gpusim.service.server import Server

_ADDRESSES = {"socket": "", "tcp": "127.0.0.1:0"}  # the server finds a folder, or a free port
_STOP_SECONDS = 10


@contextmanager
def served_env(
    transport: Literal["socket", "tcp"],
    task: TaskSpec,
    num_envs: int,
    seed: int = 0,
    backend: str = "auto",
    device: str | torch.device = "auto",
    threads: int | None = None,
) -> Iterator[VectorEnv]:
    """What `make_env` would give, but served: over shared memory, or over loopback TCP."""
    if transport not in _ADDRESSES:
        raise unknown("transport", transport, _ADDRESSES)
    config = ServeConfig(
        task=task,
        address=_ADDRESSES[transport],
        num_envs=num_envs,
        seed=seed,
        backend=backend,
        device=str(device),
        threads=threads,
    )
    token = secrets.token_hex(16)
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs, config, token))
    process.start()
    theirs.close()
    try:
        try:
            address = ours.recv()
        except EOFError:
            process.join()
            raise GpusimError(f"the server died with exit code {process.exitcode}") from None
        if isinstance(address, GpusimError):
            raise address
        with closing(connect(address, token, ca="", device=device)) as env:
            yield env
    finally:
        ours.close()
        process.join(_STOP_SECONDS)
        process.kill()
        process.join()


def _serve(pipe: Connection, config: ServeConfig, token: str) -> None:
    def ready(server: Server) -> None:
        def stop_with_parent() -> None:
            pipe.poll(None)  # until the other end closes, even by being killed
            server.stop()

        pipe.send(server.address)
        threading.Thread(target=stop_with_parent, daemon=True).start()

    with tempfile.TemporaryDirectory(prefix="gpusim-") as folder:
        address = config.address or str(Path(folder, "env.sock"))
        try:
            serve(config.replace(address=address), ready, token)
        except GpusimError as error:
            pipe.send(error)
