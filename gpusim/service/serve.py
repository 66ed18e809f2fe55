"""`gpusim serve`: a task's server, as the work of a whole process."""

import gc
import signal
from collections.abc import Callable
from functools import partial
from typing import Annotated

import torch
from pydantic import Field

from gpusim.backends.devices import resolve_threads
from gpusim.config import Count, Natural, Real, Spec
from gpusim.config.task import TaskSpec
from gpusim.service.endpoint import Endpoint
from gpusim.service.server import Server
from gpusim.tasks import make_env


class ServeConfig(Spec):
    task: TaskSpec
    address: str
    num_envs: Count
    seed: Natural
    backend: str
    device: str
    threads: Count | None
    cert: str | None = None
    key: str | None = None
    max_message_mb: Annotated[Real, Field(ge=0.01, le=2000)] = 256  # gRPC's sizes are int32


def serve(config: ServeConfig, ready: Callable[[Server], None], token: str | None = None) -> None:
    """Call `ready` once clients can connect, and serve them until SIGTERM or Ctrl-C."""
    listener = Endpoint(config.address, token, config.cert, config.key)
    threads = resolve_threads(config.threads)
    torch.set_num_threads(threads)
    make = partial(
        make_env, config.task, config.num_envs, config.seed, config.backend, config.device, threads
    )
    gc.freeze()  # so that collecting the last client's env needn't walk through the libraries
    server = Server(make, listener, config.seed, config.max_message_mb)
    signals = (signal.SIGINT, signal.SIGTERM)
    before = [signal.signal(number, lambda *_: server.stop()) for number in signals]
    try:
        ready(server)
        server.run()
    finally:
        gc.unfreeze()
        for number, handler in zip(signals, before, strict=True):
            signal.signal(number, handler)
