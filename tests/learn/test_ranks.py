"""Data-parallel training under torchrun, on loopback."""

import os
import socket
import subprocess
import sys
import time

import psutil
import pytest
import torch
from small_runs import ITERATION, TINY, refused, same_weights

from gpusim.learn.runs.run import Run

SAC = ["task=pendulum", "algo=sac", "algo.warmup_steps=200", "algo.batch_size=16"]
GO1 = ["task.episode_seconds=0.3"]


def launch(nodes, *keys):
    """Two ranks in all."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "torch.distributed.run", f"--nnodes={nodes}"]
    command += [
        f"--nproc-per-node={2 // nodes}",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    return [
        subprocess.Popen(
            [*command, f"--node-rank={node}", "-m", "gpusim", "train", *keys],
            env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        for node in range(nodes)
    ]


def finish(processes):
    printed = "".join(process.communicate(timeout=300)[0] for process in processes)
    assert not any(process.returncode for process in processes), printed
    return printed


def assert_shared_weights_and_own_experience(run):
    first = run.load()
    [second] = first["other_ranks"]
    torch.testing.assert_close(first["policy"], second["policy"], rtol=0, atol=0)
    assert first["policy"]["obs_normalizer.count"] >= first["env_steps"]  # of both ranks
    with pytest.raises(AssertionError, match="Tensor-likes are not"):
        torch.testing.assert_close(first["env"], second["env"])


def test_ppo_on_two_ranks(tmp_path, capsys):
    run = Run(tmp_path)
    printed = finish(launch(1, *TINY, *GO1, f"total_steps={6 * ITERATION}", f"out={tmp_path}"))
    assert printed.count("Training go1_flat") == printed.count("Results are in") == 1
    assert (
        len(list(tmp_path.glob("tensorboard/*"))) == 1 and run.load()["env_steps"] == 6 * ITERATION
    )
    assert_shared_weights_and_own_experience(run)
    assert "trained by 2 ranks" in refused(capsys, "train", f"resume={tmp_path}")


def test_a_killed_rank_ends_a_job_on_two_nodes_and_it_resumes_exactly(tmp_path):
    run, whole = Run(tmp_path / "run"), Run(tmp_path / "whole")
    nodes = launch(2, *TINY, *SAC, "total_steps=1e9", "checkpoint_seconds=0", f"out={run.folder}")
    try:
        while not run.checkpoints():
            assert nodes[0].poll() is None, nodes[0].stdout.read()
            time.sleep(0.01)
        psutil.Process(nodes[1].pid).children()[0].kill()
        printed = [node.communicate(timeout=120)[0] for node in nodes]
    finally:
        for node in nodes:
            node.terminate()
    assert all(node.returncode for node in nodes) and "another rank of this job" in printed[0]

    total = f"total_steps={run.load()['env_steps'] + 4 * ITERATION}"
    finish(launch(2, f"resume={run.folder}", total))
    finish(launch(1, *TINY, *SAC, total, f"out={whole.folder}"))
    assert same_weights(run, whole)
    assert_shared_weights_and_own_experience(run)
