"""What the command prints for each verb. A verb's modules are imported when it is run."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gpusim.config import build
from gpusim.reports import labelled, table
from gpusim.tasks.specs import task_spec
from gpusim.verbs.request import Request

Figures = dict[str, Any]

_GAIT_COLUMNS = {
    "command": ("command\n(m/s)", "g"),
    "speed": ("speed\n(m/s)", ".2f"),
    "falls": ("\nfalls", ".3g"),
    "min_step_rate": ("fewest\nsteps/s", ".3g"),
    "max_step_rate": ("most\nsteps/s", ".3g"),
    "clearance": ("clearance\n(m)", ".3g"),
    "duty_factor": ("duty\nfactor", ".3g"),
    "slip": ("slip\n(m/s)", ".3g"),
    "rhythm": ("\nrhythm", ".3g"),
    "cost_of_transport": ("cost of\ntransport", ".3g"),
    "action_jitter": ("action\njitter", ".3g"),
}


def run_train(request: Request) -> None:
    from gpusim.verbs.train import train

    run, has_results = train(request)
    if has_results:
        if (summary := run.summary)["eval"]:
            print("Evaluation:")
            _print_figures(summary["eval"])
            _print_tables(summary)
        _print_folder(run.folder)


def run_eval(request: Request) -> None:
    from gpusim.verbs.evaluate import evaluate

    summary, out = evaluate(request)
    _print_figures(summary)
    _print_tables(summary)
    _print_folder(out)


def run_bench(request: Request) -> None:
    from gpusim.verbs.bench import bench

    bench(request, _print_folder)


def run_check(request: Request) -> None:
    from gpusim.verbs.check import check

    report, out, keys = check(request)
    command = shlex.join(["gpusim", "train", *(f"{key}={value}" for key, value in keys.items())])
    print(report, f"Results are in {out}. To train: {command}", sep="\n")


def run_fit(request: Request) -> None:
    from gpusim.verbs.fit import fit, require_explained

    result = fit(request)
    print(result.report)
    require_explained(result)
    verb, keys = "fit" if "log" in result.next_keys else "train", result.next_keys.items()
    command = shlex.join(["gpusim", verb, *(f"{key}={value}" for key, value in keys)])
    print(f"Results are in {result.folder}. To {verb}: {command}")


def run_play(request: Request) -> None:
    from gpusim.verbs.play import play

    if video := play(request):
        print(f"The video is {video}")


def run_export(request: Request) -> None:
    from gpusim.verbs.export import export, require_passed

    summary, out = export(request)
    if "fell" in summary:
        walk = "falls" if summary["fell"] else f"stays up for {summary['seconds']:g} s"
        if "lin_vel_error" in summary:
            error = f"a velocity error of {summary['lin_vel_error']:.2f} m/s"
        else:
            error = f"its joints {summary['joint_pos_error']:.2f} rad from the clip's"
        print(f"In plain C MuJoCo the robot {walk}, with {error}.")
    print(f"{'PASS' if summary['passed'] else 'FAIL'}: {summary['reason']}.")
    _print_folder(out)
    require_passed(summary, out)


def run_serve(request: Request) -> None:
    from gpusim.service.serve import ServeConfig, serve
    from gpusim.service.server import Server

    values = request.with_robot()
    config = build(ServeConfig, values | {"task": task_spec(values["task"])})

    def ready(server: Server) -> None:
        print(
            f"Serving {config.task.name}: {config.num_envs:,} envs,"
            f" backend={server.spec['backend']}, device={server.spec['device']},"
            f" address={server.address}",
            flush=True,
        )

    serve(config, ready)


def run_gather(request: Request) -> None:
    from gpusim.sweep.gather import GatherConfig, gather

    _print_folder(gather(build(GatherConfig, request.values)))


def _print_folder(folder: Path) -> None:
    print(f"Results are in {folder}")


def _print_figures(figures: Figures) -> None:
    apart = ["version", "run", "gait", "robustness", "walks", "walks_well", "verdict"]
    apart += ["top_speed", "largest_push", "gets_up"]
    rows = _rows({name: value for name, value in figures.items() if name not in apart}, "  ")
    print(labelled(rows))


def _print_tables(figures: Figures) -> None:
    if "robustness" in figures:
        rows = figures["robustness"]
        columns = {
            key: (key, "" if key in ("disturbance", "trained") else ".3g") for key in rows[0]
        }
        print("", table(rows, columns), sep="\n")
    if "gait" in figures:
        print("", table(figures["gait"], _GAIT_COLUMNS), sep="\n")
    if "verdict" in figures:
        print(figures["verdict"])
    if "top_speed" in figures:
        print(
            f"Its top speed is {figures['top_speed']:.2f} m/s, and it survives pushes of"
            f" {figures['largest_push']:g} m/s."
        )


def _rows(figures: Figures, indent: str) -> Iterator[tuple[str, str]]:
    for name, value in figures.items():
        if isinstance(value, dict):
            yield indent + name, ""
            yield from _rows(value, f"{indent}  ")
        elif isinstance(value, list) and all(isinstance(item, float) for item in value):
            yield indent + name, " ".join(f"{item:.2f}" for item in value)
        else:
            yield indent + name, f"{value:.3f}" if isinstance(value, float) else str(value)
