"""Filling in `page.md`: `$NAME` is a table, and `$NAME_command` the benchmark behind it."""

from pathlib import Path
from string import Template

from gpusim.benchmarks.report import hardware_line
from gpusim.benchmarks.results import speeds, trainings
from gpusim.benchmarks.results.markdown import markdown
from gpusim.benchmarks.results.outputs import Measurements
from gpusim.files import write_atomically

_TEMPLATE = Path(__file__).with_name("page.md")
_SIGNATURE = b"`make results` writes this page"
_SPEEDS = ["engine", "kernel", "envs", "served", "rendering", "meshes", "peers", "algorithms"]
_SPEEDS += ["buffers", "fit", "fit_arm"]
_TRAININGS = ("walking", "terrain", "robustness", "other_tasks")
_VERSIONS = ("torch", "warp-lang", "mujoco", "gymnasium", "envpool", "rlox")


def write_page(outputs: Measurements, folder: Path) -> Path:
    machine = outputs.machine()
    versions = [f"{k} {v}" for k, v in machine["versions"].items() if k in _VERSIONS]
    fields = {"machine": hardware_line(machine), "versions": ", ".join(versions)}
    for name in _SPEEDS:
        rows = outputs.rows(name)
        fields[name] = markdown(rows and getattr(speeds, name)(rows))
        fields[f"{name}_command"] = f"`gpusim bench {outputs.plan.benchmarks.get(name, '')}`"
    for name in _TRAININGS:
        fields[name] = markdown(getattr(trainings, name)(outputs))
    page = Template(_TEMPLATE.read_text(encoding="utf-8")).substitute(fields)
    path = folder / "results.md"
    is_earlier_page = path.is_file() and _SIGNATURE in path.read_bytes()
    write_atomically(path, lambda file: file.write(page.encode()), own=is_earlier_page)
    return path
