"""gpusim's verbs and envs at a tiny size, on C MuJoCo and PyTorch, so that few kernels compile."""

import inspect
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module

import pytest

import gpusim
from gpusim.config import merged
from gpusim.verbs.evaluate import Evaluator

ITERATION = 8 * 8
_PLACE = {"backend": "mujoco", "device": "cpu", "threads": 1}
_REPLAY = {"warmup_steps": 16, "replay_size": 256}
_ALGOS = {"ppo": {"fuse": False}, "sac": {"fuse": False, **_REPLAY}, "dqn": _REPLAY}


def _task(task):
    if task.get("kind") == "gymnasium":
        return {"episode_steps": 10}
    length = {"episode_steps": 5} if task.get("episode_steps") else {"episode_seconds": 0.1}
    terrain = {"terrain": {"levels": 2, "columns": 5, "border": 1}} if task.get("terrain") else {}
    falls = {"events": {"fallen": {"drops": 24}}} if "fallen" in (task.get("events") or {}) else {}
    return {"fuse": False, **length, **terrain, **falls}


def _train(values):
    if values["resume"]:
        return {"total_steps": 2 * ITERATION}
    algo = {"steps_per_env": 8, "hidden_dims": [16], **_ALGOS.get(values["algo"]["name"], {})}
    keys = {"total_steps": ITERATION, "eval_episodes": 2, "algo": algo, "threads": 1}
    if values["address"]:
        return keys
    place = {"device": "cpu"} if values["task"].get("kind") == "gymnasium" else _PLACE
    return keys | place | {"num_envs": 8, "task": _task(values["task"])}


def _play(values):
    return {"backend": "mujoco", "seconds": 0.1, "port": 0, "task": {"fuse": False}}


def _bench(values):
    assert values["bench"] == "fps", "give this benchmark a small size here"
    timing = {"seconds": 0.01, "repeats": 1, "warmup_steps": 1, "each_task": {"fuse": False}}
    return _PLACE | timing | {"num_envs": [4], "backend": ["mujoco"]}


# By function: the keys that take the place of those that the manual gives.
_KEYS = {
    "gpusim.verbs.train.train": _train,
    "gpusim.verbs.evaluate.evaluate": lambda values: _PLACE | {"episodes": 4},
    "gpusim.verbs.play.play": _play,
    "gpusim.verbs.fit.fit": lambda values: {"seconds": 4, "device": "cpu", "threads": 1},
    "gpusim.verbs.bench.bench": _bench,
}


def _with_keys(verb, keys):
    def run(request, *arguments):
        values = merged(request.values, keys(request.values))
        return verb(replace(request, values=values), *arguments)

    return run


def _on_c_mujoco(make):
    def made(*arguments, **keywords):
        call = inspect.signature(make).bind(*arguments, **keywords)
        given = call.arguments
        given |= _PLACE | {"backend": given.get("backend", "mujoco")}
        if "model" not in given:
            given["overrides"] = [*given.get("overrides", ()), "fuse=false"]
        return make(*call.args, **call.kwargs)

    return made


class _WithoutGaitTrials(Evaluator):
    def judge(self, *_):
        return {}


def served(values):
    return merged(values, _PLACE | {"num_envs": 8, "task": _task(values["task"])})


@contextmanager
def small():
    with pytest.MonkeyPatch.context() as patch:
        for path, keys in _KEYS.items():
            module, _, name = path.rpartition(".")
            patch.setattr(path, _with_keys(getattr(import_module(module), name), keys))
        for name in ("make", "load", "make_sim"):
            patch.setattr(gpusim, name, _on_c_mujoco(getattr(gpusim, name)))
        patch.setattr("gpusim.benchmarks.fps.isolated", lambda f, *given, timeout: f(*given))
        # Each of these takes longer than a training, and has tests of its own.
        patch.setattr("gpusim.verbs.train.Evaluator", _WithoutGaitTrials)
        patch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
        yield
