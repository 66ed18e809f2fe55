"""Runs that the releases stored, one of each kind, still evaluate, resume and export.

`probe.pt` has an observation and that release's action for it, and `released.json` its returns on
six seeds. The files must never be regenerated. STORED stands for their folder.
"""

import json
import shutil
import statistics
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

from gpusim.cli import main
from gpusim.learn.policy import batch, load_policy
from gpusim.learn.runs.run import Run
from gpusim.tasks import make_env

STORED = Path(__file__).parent / "data/released"
KINDS = sorted(path.parent.name for path in STORED.glob("*/config.yaml"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = shutil.copytree(STORED, tmp_path_factory.mktemp("released") / "runs")
    for path in folder.glob("*/config.yaml"):
        path.write_text(path.read_text().replace("STORED", str(folder)))
    return folder


@pytest.fixture(params=KINDS)
def run(request, folder, monkeypatch):
    monkeypatch.syspath_prepend(folder / "my_task")
    return Run(folder / request.param)


def read(path):
    return json.loads(path.read_text())


def test_its_policy_gives_the_same_actions(run):
    env = make_env(run.task({}), 2, 0, run.config().backend, "cpu", 1)
    probe = torch.load(run.folder / "probe.pt")
    assert {k: x.shape for k, x in env.observe().items()} == {
        k: x.shape for k, x in probe["obs"].items()
    }
    with torch.no_grad():
        torch.testing.assert_close(load_policy(run, env)(batch(probe["obs"])), probe["actions"])


def test_it_earns_the_same_return(run, tmp_path):
    then = read(run.folder / "released.json")
    keys = [f"episodes={then['episodes']}", f"backend={run.config().backend}", "threads=1"]
    assert main(["eval", f"run={run.folder}", *keys, "device=cpu", f"out={tmp_path}"]) == 0
    mean, noise = statistics.mean(then["returns"]), statistics.stdev(then["returns"])
    assert read(tmp_path / "summary.json")["return"] == pytest.approx(mean, abs=4 * noise)


def test_it_resumes(run, tmp_path, caplog):
    assert main(["train", f"resume={run.folder}", "total_steps=768", f"out={tmp_path}"]) == 0
    before, after = run.load(), Run(tmp_path).load()
    assert after["env_steps"] == 768 and after["gradient_steps"] > before["gradient_steps"]
    assert "warm-up is repeated" not in caplog.text and "start anew" not in caplog.text
    moved = max(
        (after["policy"][name] - weights).abs().max()
        for name, weights in before["policy"].items()
        if name.endswith("weight")
    )
    assert 0 < moved < 0.3  # on from the stored weights


def test_it_exports(run, tmp_path):
    assert main(["export", f"run={run.folder}", f"out={tmp_path}"]) == 0
    probe = torch.load(run.folder / "probe.pt")
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    obs = {"obs" if name == "policy" else name: x[:1].numpy() for name, x in probe["obs"].items()}
    inputs = {
        x.name: obs[x.name] if x.name in obs else np.zeros(x.shape, np.float32)
        for x in session.get_inputs()
    }
    np.testing.assert_allclose(session.run(None, inputs)[0], probe["actions"][:1], atol=1e-5)
