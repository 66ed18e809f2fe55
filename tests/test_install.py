"""gpusim works when it is installed, away from its checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from small_runs import TINY

ROOT = Path(__file__).parents[1]
SHIPPED = ("gpusim", "tasks", "conf", "benchmarks", "pyproject.toml", "README.md", "LICENSE")
SUFFIXES = (".py", ".yaml", ".xml", ".md")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_train_and_bench_run_from_an_install(tmp_path, route):
    source, site = tmp_path / "source", tmp_path / "site"
    source.mkdir()
    for name in SHIPPED:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    if route == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, source)
        [package] = tmp_path.glob("*.whl")
    else:
        author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for step in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "all"]):
            run("git", *step, cwd=source)
        package = f"git+{source.as_uri()}"
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--target",
        site,
        package,
    )
    shutil.rmtree(source)

    # -S skips the .pth file of the editable install, which would supply anything that is missing.
    path = os.pathsep.join([str(site), sysconfig.get_path("purelib")])
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": path}}
    command = [sys.executable, "-S", site / "bin" / "gpusim"]
    run(*command, "train", *TINY, "total_steps=1", "out=run", **options)
    run(*command, "bench", "num_envs=16", "seconds=0.05", "out=bench", **options)
    assert json.loads((tmp_path / "run/summary.json").read_text())["env_steps"] == 256
    assert len(json.loads((tmp_path / "bench/results.json").read_text())["rows"]) == 2
    for folder in SHIPPED[:4]:
        for file in (f for f in (ROOT / folder).rglob("*") if f.suffix in SUFFIXES):
            inside = file.relative_to(ROOT / folder if folder == "gpusim" else ROOT)
            assert (site / "gpusim" / inside).is_file()
