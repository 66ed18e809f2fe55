"""Training on the envs of `gpusim serve`."""

import threading
import time

from servers import in_a_process
from small_runs import ITERATION, TINY, refused, same_weights, train

from gpusim.cli import main
from gpusim.learn.runs.run import Run

SERVED = ["task=go1_flat", "num_envs=32", "device=cpu", "threads=1", "task.episode_seconds=0.3"]


def test_a_served_run_resumes_exactly_and_survives_its_server(tmp_path, tmp_path_factory, capsys):
    address = tmp_path_factory.mktemp("s") / "go1"
    at, lost = f"address={address}", Run(tmp_path / "lost")
    with in_a_process(address, *SERVED) as (server, _):
        whole = train(tmp_path / "whole", at, "eval_episodes=8", iterations=4)
        parts = train(tmp_path / "parts", at)
        more = ["train", f"resume={parts.folder}", f"total_steps={4 * ITERATION}"]
        assert "only you may name one" in refused(capsys, *more)
        assert main([*more, at]) == 0
        assert same_weights(whole, parts) and whole.config().task.episode_seconds == 0.3
        assert "decides num_envs" in refused(capsys, "train", at, "num_envs=5")
        assert "decides task" in refused(capsys, "train", at, "task=cartpole")

        def kill():
            while not (lost.folder / "tensorboard").exists():
                time.sleep(0.01)
            time.sleep(0.5)
            server.kill()

        threading.Thread(target=kill, daemon=True).start()
        endless = ["total_steps=1e9", "checkpoint_seconds=1e9", f"out={lost.folder}"]
        assert "A checkpoint is saved" in refused(capsys, "train", *TINY, at, *endless)
    steps = lost.load()["env_steps"] + ITERATION
    assert main(["train", f"resume={lost.folder}", "address=null", f"total_steps={steps}"]) == 0
    assert lost.load()["env_steps"] == steps
