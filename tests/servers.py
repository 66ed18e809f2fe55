"""Servers for tests: on a thread of this process, or as `gpusim serve` in another."""

import os
import queue
import subprocess
import sys
import threading
from contextlib import contextmanager

import torch

import gpusim
from gpusim.service.endpoint import Endpoint
from gpusim.service.server import Server

TOKEN = "a secret of the tests' own"
ANY_PORT = "127.0.0.1:0"


def maker(task="cartpole", num_envs=8, *overrides, device="cpu"):
    return lambda: gpusim.make(task, num_envs, 3, device=device, overrides=overrides, threads=1)


def random_actions(env, generator=None):
    if env.discrete:
        return torch.randint(env.num_actions, (env.num_envs,), generator=generator)
    return 2 * torch.rand(env.num_envs, env.num_actions, generator=generator) - 1


@contextmanager
def on_a_thread(address, make=None, max_message_mb=256, **tls):
    """Yields the address that the server listens on."""
    listener, started = Endpoint(address, TOKEN, **tls), queue.SimpleQueue()

    def run():
        try:
            server = Server(make or maker(), listener, 3, max_message_mb)
        except Exception as error:
            started.put(error)
        else:
            started.put(server)
            server.run()

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    if isinstance(server := started.get(), Exception):
        raise server
    try:
        yield server.address
    finally:
        server.stop()
        thread.join()


@contextmanager
def python(*arguments):
    """A process that doesn't outlive the block."""
    process = subprocess.Popen(
        [sys.executable, *arguments],
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"GPUSIM_TOKEN": TOKEN},
    )
    with process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def in_a_process(address, *keys):
    """Yields the process, and the address that it listens on."""
    defaults = ["task=cartpole", "num_envs=8", "device=cpu", "threads=1"]
    given = {key.partition("=")[0]: key for key in (*defaults, *keys)}
    with python("-m", "gpusim", "serve", f"address={address}", *given.values()) as process:
        line = process.stdout.readline()
        assert line.startswith("Serving"), line
        yield process, line.strip().rpartition("address=")[2]
