"""Every code block and command of the manual runs, and every example. Some get further checks."""

import json
import re
import shlex
from pathlib import Path

import pytest
from docs.reader import require_known_keys
from docs.small import ITERATION
from manual import PAGES, ROOT, blocks, prose
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import gpusim


def read(path):
    return json.loads(Path(path).read_text())


def run(folder):
    return gpusim.Run(Path(folder))


def tutorial(names, printed):
    [logged] = EventAccumulator("runs/crouch/tensorboard").Reload().Scalars("reward/crouch")
    assert -50 * 0.12**2 < logged.value < -50 * 0.05**2  # it starts about 0.1 m too high
    assert all(word in printed for word in ("survival", "lin_vel_error", "yaw_vel_error"))
    assert next(Path("runs/go1/play").glob("*/play.mp4")).stat().st_size
    assert read("go1_policy/deploy.json")["task"] == "go1_flat"
    assert Path("dog/robot.png").exists() and "To train: gpusim train" in printed


def python(names, printed):
    assert names["run"].config().algo.epochs == 3 and Path("policy/controller.onnx").exists()
    assert names["crouch"].config().task.rewards["crouch"]["weight"] == -50


def runs(names, printed):
    assert read("runs/go1/summary.json")["env_steps"] == 2 * ITERATION
    assert names["heights"].shape[1] == 4


def training(names, printed):
    assert run("runs/blind").load()["policy"]["obs_normalizer._mean"].shape == (1, 48)
    assert any("front" in name for name in run("runs/eyes").load()["policy"])


def serving(names, printed):
    assert next(Path("runs/rates/gather").glob("*/results.csv")).read_text().count("done") == 6


def examples(names, printed):
    assert float(re.search(r"the pole is (\S+) degrees", printed)[1]) < 10
    assert len(re.findall(r"\d+ W at 0.8 m/s", printed)) == 2


def manipulation(names, printed):
    assert sum(path.read_text().count("\n") for path in Path("my_tasks").glob("push*")) < 60
    env, _ = gpusim.load("runs/push", num_envs=1, config_dir="my_tasks")
    weight = 9.81 * env.sim.model.body("hand").subtreemass[0]
    env.step([[0, 0, 0]])
    assert env.sensor("wrist_force").norm() == pytest.approx(weight, rel=0.3)


_CHECKS = (tutorial, python, runs, training, serving, examples, manipulation)
FURTHER = {check.__name__: check for check in _CHECKS}
# writing_a_task.md has a test file of its own.
WITH_CODE = [page for page in PAGES if blocks(page) and page.stem != "writing_a_task"]


@pytest.mark.parametrize("page", WITH_CODE, ids=lambda page: page.stem)
def test_a_page_runs_from_top_to_bottom(page, reader, capsys):
    reader.follow(page)
    if check := FURTHER.get(page.stem):
        check(reader.names, capsys.readouterr().out)


def test_the_notebook_runs(reader):
    for cell in read(ROOT / "examples/notebook.ipynb")["cells"]:
        if cell["cell_type"] == "code":
            reader.run("python", "".join(cell["source"]))
    assert reader.names["errors"] and reader.names["images"].float().std() > 10
    reader.names["plt"].close("all")


def test_every_example_is_run():
    code = "".join(block.text for page in PAGES for block in blocks(page))
    assert not [path.name for path in (ROOT / "examples").glob("*.py") if path.stem not in code]


def test_no_block_is_missed():
    for page in PAGES:
        assert page.read_text(encoding="utf-8").count("```") == 2 * len(blocks(page)), page.name


def test_the_commands_within_sentences_have_known_keys(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for page in PAGES:
        for command in set(re.findall(r"`gpusim (\w+ \w+=[^`]+)`", prose(page))):
            require_known_keys(*shlex.split(command))
