"""Does what a page tells its reader to do, from top to bottom, in this process.

docs/contributing.md says what that means for each kind of block.
"""

import contextlib
import io
import os
import re
import runpy
import shlex
import subprocess
import sys
import tomllib
from functools import cache
from pathlib import Path

import mujoco
import pytest
import torch
import yaml
from manual import ROOT, blocks, files
from servers import on_a_thread

import gpusim
from docs import given, small
from gpusim.cli import main
from gpusim.config import build
from gpusim.service.serve import ServeConfig
from gpusim.tasks import make_env
from gpusim.tasks.specs import task_spec

# These need a cluster, a GPU, several processes, a download or hours. Their keys are checked.
NOT_RUN = ("launcher=slurm", "bench=gpu_check", "torchrun", "menagerie:", "bench=results")
_SMALLER = {
    "model.learn(80_000)": "model.learn(1)",
    "--simulate": "--simulate --iterations=2",
    "$(hostname)": "localhost",
    "0.0.0.0:7700": "127.0.0.1:0",
}


@cache
def _keys(verb, *arguments):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert main([verb, *arguments, "--cfg", "job"]) == 0
    return set(yaml.safe_load(printed.getvalue()))


def require_known_keys(verb, *arguments):
    """Hydra takes any key, so those that it has to add are the unknown ones."""
    chosen = [word for word in arguments if word.startswith("bench=")]
    known = _keys(verb, *chosen) | {"task", "task_name"}  # `play` renames task=
    assert _keys(verb, *arguments) <= known, arguments


class Reader(contextlib.ExitStack):
    """Works in `folder` while it is entered. `names` are the Python blocks' variables."""

    def __init__(self, folder, store):
        super().__init__()
        self.names, self._store, self._smaller = {}, store, dict(_SMALLER)
        self._patch = self.enter_context(pytest.MonkeyPatch.context())
        self._patch.chdir(folder)
        self._patch.setattr("sys.path", list(sys.path))
        self._patch.setenv("MPLBACKEND", "Agg")
        self.callback(_forget_modules_in, folder)

    def write_files(self, page):
        for name, text in files(page).items():
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_text(text, encoding="utf-8")

    def follow(self, page):
        self.write_files(page)
        for block in blocks(page):
            if not block.file and block.language not in ("text", "{toctree}"):
                self.run(block.language, block.text, block.full_size)
        used = "".join(block.text for block in blocks(page))
        for name in files(page):
            assert Path(name).stem in used, f"no block uses {name}, so nothing tests it"

    def run(self, language, text, full_size=False):
        runners = {"sh": self._shell, "python": self._python, "yaml": self._yaml, "xml": _xml}
        assert language in runners, f"mark this as text, or give it a file's name:\n{text}"
        for old, new in self._smaller.items():
            text = text.replace(old, new)
        with small.small():
            self._provide(text)
        with contextlib.nullcontext() if full_size else small.small():
            try:
                runners[language](text)
            except BaseException as error:
                error.add_note(f"in this block:\n{text}")
                raise

    def _provide(self, text):
        for name in given.MAKERS:
            first = re.search(rf"(out=\"?)?(?<![\w/]){re.escape(name)}\b", text)
            if first and not first[1] and not Path(name).exists():
                given.provide(name, self._store)

    def _python(self, text):
        exec(text, self.names)

    def _yaml(self, text):
        """A robot YAML, or a task. A part of a task is added to go1_flat."""
        content = yaml.safe_load(text)
        if "source" in content:
            Path("block.yaml").write_text(text, encoding="utf-8")
            env = gpusim.make("velocity", 2, overrides=["robot=block.yaml"])
        else:
            base = "" if {"defaults", "kind"} & set(content) else "defaults: [go1_flat]\n"
            Path("block.yaml").write_text(base + text, encoding="utf-8")
            env = gpusim.make("block.yaml", 2)
            if "evaluation" in content or "tuned" in content:  # only a training reads these
                gpusim.train("block.yaml")
        obs, reward, *_, info = env.step(torch.zeros(2, env.num_actions))
        env.pop_log()
        assert obs["policy"].isfinite().all() and reward.isfinite().all()
        assert not info["diverged"].any()

    def _shell(self, text):
        for line in text.replace("\\\n", "").splitlines():
            match shlex.split(line, comments=True):
                case [] | [".", ".venv/bin/activate"]:
                    pass
                case words if any(mark in line for mark in NOT_RUN):
                    keys = words[words.index("gpusim") + 1 :]
                    require_known_keys(
                        *(key for key in keys if key != "--multirun" and "," not in key)
                    )
                case ["gpusim", "serve", *keys]:
                    self._serve(keys)
                case ["gpusim", *arguments]:
                    assert main(arguments) == 0, line
                    outs = [key.removeprefix("out=") for key in arguments if key.startswith("out=")]
                    assert all(any(Path(out).iterdir()) for out in outs)
                case ["python", script, *arguments]:
                    self._patch.setattr("sys.argv", [script, *arguments])
                    runpy.run_path(script, run_name="__main__")
                case ["make", *targets]:
                    subprocess.run(
                        ["make", "-n", *targets], cwd=ROOT, check=True, capture_output=True
                    )
                case ["pip", "install", *_]:
                    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
                    extras = re.findall(r"\w+", "".join(re.findall(r"\[(.*?)\]", line)))
                    assert set(extras) <= set(project["optional-dependencies"])
                case ["export", setting, *_]:
                    name = setting.partition("=")[0]
                    self._patch.setenv(name, _bash(f'{line}; printf %s "${name}"'))
                case ["openssl" | "cp" | "mkdir", *_]:
                    _bash(line)
                case _:
                    pytest.fail(f"the tests can't run this: {line}")

    def _serve(self, keys):
        """On a thread, until the page ends."""

        def start(request):
            values = small.served(request.with_robot())
            config = build(ServeConfig, values | {"task": task_spec(values["task"])})
            setup = (config.task, config.num_envs, config.seed, config.backend, config.device, 1)
            tls = {"cert": config.cert, "key": config.key}
            server = on_a_thread(config.address, lambda: make_env(*setup), **tls)
            port = str(self.enter_context(server)).rpartition(":")[2]
            self._smaller["HOST:7700"] = f"localhost:{port}"

        self._patch.setattr("gpusim.cli.verbs.run_serve", start)
        self._patch.setattr("servers.TOKEN", os.environ.get("GPUSIM_TOKEN"))
        assert main(["serve", *keys]) == 0


def _xml(text):
    mujoco.MjModel.from_xml_string(text)


def _bash(line):
    return subprocess.run(["bash", "-ec", line], check=True, capture_output=True, text=True).stdout


def _forget_modules_in(folder):
    """Two pages, or a page and a stored run, may have different modules of one name."""
    for path in folder.rglob("*.py"):
        sys.modules.pop(path.stem, None)
