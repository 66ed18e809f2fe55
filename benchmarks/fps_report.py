"""The table and the plot of an FPS sweep."""

from collections import defaultdict
from pathlib import Path

from gpusim.benchmarks import report
from gpusim.benchmarks.report import Row
from gpusim.files import write_atomically

SETTINGS = ("task", "substeps", "timestep", "iterations")
_COLUMNS = {
    "backend": ("backend", ""),
    "mode": ("mode", ""),
    "num_envs": ("envs", ","),
    "fps": ("FPS", ",.0f"),
    "fps_spread": ("IQR", ".0%"),
    "relative": ("vs first mode", ".2f"),
    "physics_steps_per_s": ("physics steps/s", ",.0f"),
    "real_time_factor": ("real time (1 env)", ",.3g"),
    "aggregate_real_time_factor": ("(all envs)", ",.0f"),
    "peak_memory_mb": ("peak MB", ",.0f"),
    "compile_s": ("compile s", ".1f"),
}


def _varying(rows: list[Row]) -> list[str]:
    return [key for key in SETTINGS if len({row[key] for row in rows} - {None}) > 1]


def table(rows: list[Row]) -> str:
    return report.table(rows, {key: (key, "") for key in _varying(rows)} | _COLUMNS)


def plot(rows: list[Row], title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    rows = sorted((row for row in rows if "fps" in row), key=lambda row: row["num_envs"])
    varying = _varying(rows)
    lines: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        name = ", ".join([row["backend"], *(f"{key}={row[key]}" for key in varying)])
        lines[name][row["mode"]].append(row)
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    figure.suptitle(
        title if "task" in varying else f"{rows[0]['task']} on {title}", parse_math=False
    )
    speed, factor = figure.subplots(1, 2)
    for colour, (name, modes) in enumerate(lines.items()):
        for mode, line in modes.items():
            style = {
                "fmt": {"env": "o-", "physics": "s--", "direct": "x:"}[mode],
                "color": f"C{colour}",
            }
            counts = [row["num_envs"] for row in line]
            spread = [
                [abs(row[key] - row["fps"]) for row in line] for key in ("fps_q25", "fps_q75")
            ]
            label = f"{name}: {mode}".replace("$", r"\$")
            speed.errorbar(counts, [row["fps"] for row in line], spread, label=label, **style)
            factor.errorbar(counts, [row["real_time_factor"] for row in line], **style)
    ticks = sorted({row["num_envs"] for row in rows})
    for axes, label in ((speed, "FPS, summed over envs"), (factor, "real-time factor of one env")):
        axes.set(xscale="log", yscale="log", xlabel="envs", ylabel=label)
        axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
        axes.set_xticks([], minor=True)
        axes.grid(alpha=0.3, which="both")
    figure.legend(loc="outside right center", fontsize=9)
    write_atomically(path, lambda file: figure.savefig(file, format="png", dpi=110))
