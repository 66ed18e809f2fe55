"""`export`: a run's policy as ONNX files, and a check of them."""

from pathlib import Path
from typing import Any, Literal

from gpusim.config import Natural, Spec, build
from gpusim.deploy import export as exporting
from gpusim.errors import GpusimError
from gpusim.files import results
from gpusim.learn.runs.run import Run
from gpusim.verbs.request import Request, folder_for

NAMES = (
    "summary.json",
    "deploy.json",
    "policy.onnx",
    "controller.onnx",
    "actuators.onnx",
    "run_policy.py",
    "motion.npz",
    "exported/policy.onnx",
    "params/deploy.yaml",
)


class ExportConfig(Spec):
    run: str
    out: str | None
    checkpoint: Natural | str | None
    target: Literal["onnx", "unitree"]
    joint_order: list[str] | None
    clip: Natural | None
    task: dict[str, Any]


def export(request: Request) -> tuple[dict[str, Any], Path]:
    """The content of `summary.json`, and its folder."""
    config = build(ExportConfig, request.with_robot())
    run = Run(Path(config.run).expanduser(), config.checkpoint, config.task)
    out = folder_for(config.out, run, "export")
    with results(out, NAMES):
        return exporting.export(run, out, config.target, config.joint_order, config.clip), out


def require_passed(summary: dict[str, Any], out: Path) -> None:
    if not summary["passed"]:
        raise GpusimError(
            f"the export was written to {out}, but did not pass its check: {summary['reason']}."
        )
