"""The table, the plot and the contact sheet of an FPS sweep."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from gpusim.benchmarks import report
from gpusim.benchmarks.report import Row
from gpusim.files import write_atomically

PHYSICS = ("substeps", "timestep", "iterations")
_SETTINGS = ("task", *PHYSICS, "render", "resolution", "renderer")
_MARKS = {
    "env": "o-",
    "physics": "s--",
    "direct": "x:",
    "render": "^-.",
    "socket": "v:",
    "tcp": "d:",
}
_COLUMNS = {
    "backend": ("backend", ""),
    "mode": ("mode", ""),
    "render": ("render", ""),
    "resolution": ("pixels", ""),
    "num_envs": ("envs", ","),
    "fps": ("FPS", ",.0f"),
    "fps_spread": ("IQR", ".0%"),
    "relative": ("vs first mode", ".2f"),
    "share_of_local": ("of local", ".0%"),
    "render_share": ("rendering", ".0%"),
    "physics_steps_per_s": ("physics steps/s", ",.0f"),
    "real_time_factor": ("real time (1 env)", ",.3g"),
    "aggregate_real_time_factor": ("(all envs)", ",.0f"),
    "peak_memory_mb": ("peak MB", ",.0f"),
    "compile_s": ("compile s", ".1f"),
}


def _varying(rows: list[Row]) -> list[str]:
    return [key for key in _SETTINGS if len({row[key] for row in rows} - {None}) > 1]


def table(rows: list[Row]) -> str:
    used = {key: column for key, column in _COLUMNS.items() if any(row.get(key) for row in rows)}
    return report.table(rows, {key: (key, "") for key in _varying(rows) if key not in used} | used)


def _label(row: Row, keys: list[str]) -> list[str]:
    named = [key for key in keys if row[key] is not None]
    return [f"{key}={row[key]}" if key in (*PHYSICS, "render") else row[key] for key in named]


def plot(rows: list[Row], title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    rows = sorted((row for row in rows if "fps" in row), key=lambda row: row["num_envs"])
    varying = _varying(rows)
    lines: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        name = ", ".join([row["backend"], *_label(row, varying)])
        lines[name][row["mode"]].append(row)
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    figure.suptitle(
        title if "task" in varying else f"{rows[0]['task']} on {title}", parse_math=False
    )
    speed, factor = figure.subplots(1, 2)
    for colour, (name, modes) in enumerate(lines.items()):
        for mode, line in modes.items():
            style = {
                "fmt": _MARKS[mode],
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


def contact_sheet(rows: list[Row], path: Path) -> None:
    """A strip for each of the rows' `frames`. Points that share their cameras appear once."""
    from matplotlib.figure import Figure

    strips = {
        (*_label(row, ["task", "render", "resolution", "renderer"]), name): frames
        for row in rows
        for name, frames in row["frames"].items()
    }
    figure = Figure(figsize=(11, 1.6 * len(strips)), layout="constrained")
    all_axes = figure.subplots(len(strips), squeeze=False)[:, 0]
    for axes, (words, frames) in zip(all_axes, strips.items(), strict=True):
        strip, title = np.concatenate(frames, axis=1), ", ".join(words)
        if strip.dtype == np.uint8:
            axes.imshow(strip, cmap="gray", vmin=0, vmax=255, interpolation="nearest")
        else:
            axes.imshow(strip, cmap="viridis_r", norm="log", interpolation="nearest")
            title += f" from {strip.min():.2g} m (yellow) to {strip.max():.2g} m"
        axes.vlines(np.arange(1, len(frames)) * frames.shape[2] - 0.5, -0.5, len(strip) - 0.5, "w")
        axes.set_title(title, loc="left", fontsize=9, parse_math=False)
        axes.set_axis_off()
    write_atomically(path, lambda file: figure.savefig(file, format="png", dpi=110))
