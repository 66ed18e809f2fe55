"""The manual's task examples run, and its lists and links match the code."""

import json
import re
import shlex
import sys
from pathlib import Path

import pytest
from manual import DOCS, PAGES, blocks, prose, write_files
from small_runs import ITERATION, TINY
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import gpusim
from gpusim.cli import main
from gpusim.tasks.library import LIBRARY

TASKS = DOCS / "tasks.md"


def test_the_python_example_runs():
    names = {}
    exec(blocks(TASKS, "python")[0], names)
    assert names["env"].terms.rewards["tilt"].weight == -5


def test_the_examples_of_training_from_python_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train, evaluate = gpusim.train, gpusim.evaluate
    tiny = {"num_envs": 4, "total_steps": 64, "eval_episodes": 2, "backend": "mujoco", "threads": 1}
    short = ["episode_seconds=0.1", "fuse=false"]

    def briefly(task, overrides=(), **keys):
        return train(task, overrides=[*overrides, *short], **keys | tiny)

    monkeypatch.setattr(gpusim, "train", briefly)
    monkeypatch.setattr(
        gpusim, "evaluate", lambda run, **_: evaluate(run, backend="mujoco", episodes=2)
    )
    names, runs = {}, []
    for block in blocks(DOCS / "python.md", "python"):
        exec(block, names)
        runs.append(names["run"].config())
    assert runs[0].algo.epochs == 3 and "crouch" in runs[1].task.rewards
    assert Path("policy/controller.onnx").exists()


def test_a_task_and_term_from_the_users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    write_files(TASKS)
    learn, evaluate = (shlex.split(line)[1:] for line in blocks(TASKS, "sh")[1].splitlines())
    assert main([*learn, *TINY, f"total_steps={ITERATION}"]) == 0
    [logged] = EventAccumulator("runs/crouch/tensorboard").Reload().Scalars("reward/crouch")
    assert logged.value == pytest.approx(-50 * (0.32 - 0.22) ** 2, rel=0.35)
    assert main([*evaluate, "episodes=4", "task.episode_seconds=0.2", "out=eval"]) == 0
    assert json.loads(Path("eval/summary.json").read_text())["survival"] == 1


@pytest.mark.parametrize("kind", LIBRARY)
def test_every_built_in_term_is_listed(kind):
    named = {name for page in PAGES for name in re.findall(r"`(\w+)[`:]", prose(page))}
    assert not set(LIBRARY[kind]) - named


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    found = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists() and (not anchor or anchor in anchors(target)), (target, anchor)


def test_every_page_and_image_is_linked():
    linked = {target for page in PAGES for target, _ in links(page) if target != page}
    assert not {path.resolve() for path in DOCS.rglob("*.*")} - linked
