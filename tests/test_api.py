"""The verbs as functions, as a script or a notebook calls them."""

import gc
import os
import signal
import subprocess
import sys

import pytest
import torch
from small_runs import ITERATION, same_weights, train

import gpusim

SMALL = ["algo.steps_per_env=8", "algo.hidden_dims=[16]"]
KEYS = {"num_envs": 32, "device": "cpu", "threads": 1, "eval_episodes": 0}

SCRIPT = """
import gpusim, sys

def height(env, target: float):
    return (env.state.base_height - target).square()

task = {
    "defaults": ["go1_flat"], "episode_seconds": 0.1, "fuse": False,
    "commands": {"forward": (0, 0.5)},
    "rewards": {"crouch": {"func": height, "weight": -5, "target": 0.2}},
    "observations": {"policy": {"twice": {"func": lambda env: 2 * env.state.gravity}}},
    "metrics": {"gap": {"func": height, "target": 0.2}},
}
keys = {"num_envs": 4, "total_steps": 64, "backend": "mujoco", "threads": 1, "eval_episodes": 2}
run = gpusim.train(task, out="run", **keys)
assert run.summary["env_steps"] == 64 and run.folder.name == "run"
assert 0 < gpusim.evaluate(run, backend="mujoco", episodes=2)["gap"] < 0.05
assert gpusim.export(run, out="policy")["passed"]
"""


def test_a_script_trains_evaluates_and_exports_a_dict_with_functions(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, check=True)
    assert (tmp_path / "policy/controller.onnx").exists()
    with pytest.raises(
        gpusim.GpusimError, match=r"twice\.func was defined in the notebook or script"
    ):
        gpusim.load(tmp_path / "run", 1, "mujoco")


def settings():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    random = torch.get_rng_state().tolist()
    return handlers, torch.get_num_threads(), random, gc.get_freeze_count() > 0, dict(os.environ)


def test_it_equals_the_command_twice_over_and_leaves_nothing_behind(tmp_path):
    command = train(tmp_path / "command", "task=pendulum", "seed=3")
    before = settings()
    for name in ("first", "second"):
        run = gpusim.train(
            "pendulum", tmp_path / name, overrides=SMALL, seed=3, total_steps=2 * ITERATION, **KEYS
        )
        assert same_weights(run, command) and run.config() == command.config()
    summary = gpusim.evaluate(run, ["episode_steps=5"], episodes=4, threads=1)
    assert summary["episodes"] == 4 and -17 * 5 < summary["return"] < 0
    assert settings() == before
    assert os.path.isdir(run) and (run / "config.yaml").is_file()


@pytest.mark.parametrize("algo", ["ppo", "sac"])
def test_on_iteration_sees_each_and_may_stop(tmp_path, algo):
    seen = []

    def watch(steps, log):
        seen.append((steps, log))
        return len(seen) == 3

    run = gpusim.train("pendulum", tmp_path, algo=algo, overrides=SMALL, on_iteration=watch, **KEYS)
    assert [steps for steps, _ in seen] == [ITERATION, 2 * ITERATION, 3 * ITERATION]
    assert algo == "sac" or {"loss/surrogate", "episode/diverged"} <= set(seen[-1][1])
    assert run.summary["env_steps"] == run.load()["env_steps"] == 3 * ITERATION
    assert gpusim.train(resume=run, total_steps=4 * ITERATION).summary["env_steps"] == 4 * ITERATION


def test_two_folders_may_name_their_terms_alike(tmp_path):
    def reward(folder, value):
        (tmp_path / folder).mkdir(exist_ok=True)
        terms = tmp_path / folder / "alike_terms.py"
        terms.write_text(f"def flat(env):\n    return env.steps * 0.0 + {value}\n")
        os.utime(terms, (value, value))
        task = tmp_path / folder / "task.yaml"
        task.write_text(
            "robot: go1\nfuse: false\nrewards: {x: {func: alike_terms.flat, weight: 50}}"
        )
        env = gpusim.make(task, 1, backend="mujoco")
        env.step(torch.zeros(1, 12))
        return env.reward_terms()["x"].item()

    assert [reward("a", 1), reward("b", 2), reward("a", 3)] == pytest.approx([1, 2, 3])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"reward": {}}, "unknown key 'task.reward'. Did you mean task.rewards"),
        ({"terrain": {"levels": 0}}, "task.terrain.levels must be at least 1, not 0"),
        ({"kind": "leged"}, "unknown task.kind 'leged'. Did you mean legged? Valid: "),
        ({"rewards": {"tilt": {"wieght": 1}}}, "task.rewards.tilt 'wieght'. Did you mean weight?"),
    ],
)
def test_a_mistake_is_named_alike_in_a_dict_a_file_and_an_override(tmp_path, changes, message):
    task, path = {"defaults": ["go1_flat"], **changes}, tmp_path / "mine.yaml"
    path.write_text(repr(task))
    [(key, value)] = changes.items()
    override = f"{key}={value}".replace("'", "")
    for given, overrides in [(task, []), (path, []), ("go1_flat", [override])]:
        with pytest.raises(gpusim.GpusimError) as caught:
            gpusim.make(given, 1, backend="mujoco", overrides=overrides)
        assert message in str(caught.value)
        assert str(caught.value).startswith(str(path)) == (given is path)


def test_a_wrong_keyword_is_named(tmp_path):
    with pytest.raises(gpusim.GpusimError, match="Did you mean total_steps"):
        gpusim.train("pendulum", tmp_path, total_step=5)
