"""Processes that are stopped, frozen or killed, and a server that runs for long."""

import signal
import time
from contextlib import ExitStack, closing

import psutil
import pytest
from servers import ANY_PORT, in_a_process, on_a_thread, python, random_actions

import gpusim
from gpusim.service.client import ServerLost, status

CLIENT = """
import sys, gpusim
envs = [gpusim.connect(address) for address in sys.argv[1:]]
print("connected", flush=True)
while True:
    for env in envs:
        env.step([0] * 8)
"""


def shared_memory(process):
    return [found.path for found in process.memory_maps(False) if "memfd:gpusim" in found.path]


def wait_until_free(address):
    deadline = time.monotonic() + 60
    while status(address)["busy"]:
        assert time.monotonic() < deadline
        time.sleep(0.02)


def visit(address, steps):
    with closing(gpusim.connect(address)) as env:
        actions = random_actions(env)
        for _ in range(steps):
            env.step(actions)


def test_a_killed_client_frees_its_batch_and_sigterm_ends_the_server(socket_path):
    with in_a_process(socket_path) as (process, local), on_a_thread(ANY_PORT) as remote:
        server = psutil.Process(process.pid)
        with python("-c", CLIENT, local, remote) as client:
            assert client.stdout.readline() == "connected\n"
            assert shared_memory(server) and status(local)["busy"] and status(remote)["busy"]
            client.kill()
        for address in (local, remote):
            wait_until_free(address)
        assert not shared_memory(server)
        visit(remote, 1)

        env = gpusim.connect(local)
        process.terminate()
        assert process.wait(60) == 0
        assert not socket_path.exists()
        with pytest.raises(ServerLost, match="lost the server"):
            env.step(random_actions(env))


def test_a_frozen_or_killed_server_is_an_error(anywhere):
    with ExitStack() as stack:
        process, address = stack.enter_context(in_a_process(anywhere))
        env = gpusim.connect(address)
        process.send_signal(signal.SIGSTOP)
        with pytest.raises(ServerLost, match="no longer answers"):
            for _ in range(1000):  # until the signal has arrived
                env.step(random_actions(env))
        process.send_signal(signal.SIGCONT)
        wait_until_free(address)

        env = gpusim.connect(address)
        obs = env.step(random_actions(env))[0]["policy"]
        values = obs.tolist()
        process.kill()
        process.wait()
        for _ in range(2):
            with pytest.raises(ServerLost, match="lost the server"):
                env.step(random_actions(env))
        assert obs.tolist() == values
        visit(stack.enter_context(on_a_thread(anywhere)), 1)  # over the socket that was left


def test_memory_is_flat_over_steps_and_reconnections(socket_path, monkeypatch):
    """A step returns 0.2 MB and a connection maps more, so keeping either would show."""
    # By default glibc keeps freed blocks, in an arena per thread, which looks like a small leak.
    monkeypatch.setenv("MALLOC_ARENA_MAX", "1")
    monkeypatch.setenv("MALLOC_MMAP_THRESHOLD_", "16384")
    with in_a_process(socket_path, "num_envs=4096") as (process, address):
        server, readings = psutil.Process(process.pid), []
        for _ in range(50):
            visit(address, 25)
            readings.append((server.memory_info().rss, server.num_fds()))
    # One reading may catch the server before it has freed what the last client used.
    (memory, files), (later_memory, later_files) = (
        map(min, zip(*some, strict=True)) for some in (readings[5:10], readings[45:])
    )
    assert later_memory - memory < 5e6
    assert later_files <= files + 1  # the last connection may still be closing
