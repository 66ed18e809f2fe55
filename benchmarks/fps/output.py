"""The table, the plot and the contact sheet of an FPS sweep."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from gpusim.benchmarks.fps.point import NOISY
from gpusim.reports import Row, plotting, table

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
_POLICY_MARK = "P-"
_NOISY = f"the repeats' interquartile range is over {NOISY:.0%} of their median"
_COLUMNS = {
    "backend": ("backend", ""),
    "timed": ("timed", ""),
    "actions": ("actions", ""),
    "render": ("render", ""),
    "resolution": ("pixels", ""),
    "num_envs": ("envs", ","),
    "fps": ("FPS", ",.0f"),
    "fps_spread": ("IQR", ".0%"),
    "noisy": ("", ""),
    "relative": ("vs first row", ".2f"),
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


def text(rows: list[Row]) -> str:
    used = {key: column for key, column in _COLUMNS.items() if any(row.get(key) for row in rows)}
    columns = {key: (key, "") for key in _varying(rows) if key not in used} | used
    marked = [row | {"noisy": "noisy" if row.get("noisy") else None} for row in rows]
    note = f"\nnoisy: {_NOISY}. Raise seconds, or free the machine." if "noisy" in used else ""
    return table(marked, columns) + note


def _label(row: Row, keys: list[str]) -> list[str]:
    named = [key for key in keys if row[key] is not None]
    return [f"{key}={row[key]}" if key in (*PHYSICS, "render") else row[key] for key in named]


def plot(rows: list[Row], title: str, path: Path) -> None:
    rows = sorted((row for row in rows if "fps" in row), key=lambda row: row["num_envs"])
    varying = _varying(rows)
    lines: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        name = ", ".join([row["backend"], *_label(row, varying)])
        actions = f", {row['actions']} actions" if row["actions"] else ""
        lines[name][row["timed"] + actions].append(row)
    title = title if "task" in varying else f"{rows[0]['task']} on {title}"
    with plotting(path, (12, 4.4), title) as figure:
        speed, factor = figure.subplots(1, 2)
        for colour, (name, modes) in enumerate(lines.items()):
            for timed, line in modes.items():
                mark = _POLICY_MARK if line[0]["actions"] == "policy" else _MARKS[line[0]["mode"]]
                style = {"fmt": mark, "color": f"C{colour}"}
                counts = [row["num_envs"] for row in line]
                spread = [
                    [abs(row[key] - row["fps"]) for row in line] for key in ("fps_q25", "fps_q75")
                ]
                label = f"{name}: {timed}"
                speed.errorbar(counts, [row["fps"] for row in line], spread, label=label, **style)
                factor.errorbar(counts, [row["real_time_factor"] for row in line], **style)
        ticks = sorted({row["num_envs"] for row in rows})
        for axes, key, label in (
            (speed, "fps", "FPS: control steps per second,\nsummed over envs (log scale)"),
            (
                factor,
                "real_time_factor",
                "real-time factor: simulated seconds\nper second for one env (log scale)",
            ),
        ):
            if noisy := [(row["num_envs"], row[key]) for row in rows if row["noisy"]]:
                named = f"noisy: IQR over {NOISY:.0%}" if axes is speed else None
                axes.plot(*zip(*noisy, strict=True), "o", ms=13, mfc="none", mec="red", label=named)
            axes.set(xscale="log", yscale="log", xlabel="parallel envs (log scale)", ylabel=label)
            axes.set_xticks(ticks)
            axes.set_xticks([], minor=True)
            axes.grid(alpha=0.3, which="both")
        figure.legend(loc="outside right center", fontsize=9)


def contact_sheet(rows: list[Row], path: Path) -> None:
    """A strip for each of the rows' `frames`. Points that share their cameras appear once."""
    strips = {
        (*_label(row, ["task", "render", "resolution", "renderer"]), name): frames
        for row in rows
        for name, frames in row["frames"].items()
    }
    with plotting(path, (11, 1.6 * len(strips))) as figure:
        all_axes = figure.subplots(len(strips), squeeze=False)[:, 0]
        for axes, (words, frames) in zip(all_axes, strips.items(), strict=True):
            strip, title = np.concatenate(frames, axis=1), ", ".join(words)
            if strip.dtype == np.uint8:
                axes.imshow(strip, cmap="gray", vmin=0, vmax=255, interpolation="nearest")
            else:
                axes.imshow(strip, cmap="viridis_r", norm="log", interpolation="nearest")
                title += f" from {strip.min():.2g} m (yellow) to {strip.max():.2g} m"
            axes.vlines(
                np.arange(1, len(frames)) * frames.shape[2] - 0.5, -0.5, len(strip) - 0.5, "w"
            )
            axes.set_title(title, loc="left", fontsize=9)
            axes.set_axis_off()
