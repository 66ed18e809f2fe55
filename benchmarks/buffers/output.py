"""The tables and the plot of `bench=buffers`."""

from pathlib import Path

import torch
from torch import Tensor

from gpusim.reports import Row, plotting, table

_BUFFER_COLUMNS = {
    "task": ("task", ""),
    "library": ("buffer", ""),
    "codec": ("codec", ""),
    "bytes": ("bytes", ","),
    "share_of_plain": ("of plain", ".2%"),
    "add_us": ("add (us per transition)", ",.1f"),
    "sample_ms": ("sample (ms per batch)", ",.2f"),
    "sample_spread": ("IQR", ".0%"),
}
_TRAINING_COLUMNS = {
    "task": ("DQN on", ""),
    "codec": ("codec", ""),
    "env_steps": ("steps", ","),
    "wall_s": ("seconds", ".1f"),
    "same_weights": ("same weights", ""),
}
_PANELS = {  # each figure's title, and its unit
    "bytes": ("memory (MB)", 1e6),
    "add_us": ("add (µs per transition)", 1),
    "sample_ms": ("sample (ms per batch)", 1),
}


def tables(rows: list[Row], training: list[Row]) -> str:
    parts = ((rows, _BUFFER_COLUMNS), (training, _TRAINING_COLUMNS))
    return "\n\n".join(table(found, columns) for found, columns in parts if found)


def plot(rows: list[Row], pictures: dict[str, list[Tensor]], title: str, path: Path) -> None:
    """For each task, some of its frames, and below them a bar per buffer."""
    height = 2.2 + 0.22 * len(rows) / len(pictures)
    with plotting(path, (11, height * len(pictures)), title) as figure:
        parts = figure.subfigures(len(pictures), squeeze=False)[:, 0]
        for part, (task, frames) in zip(parts, pictures.items(), strict=True):
            found = [row for row in rows if row["task"] == task]
            layout = [["frames"] * len(_PANELS), list(_PANELS)]
            axes = part.subplot_mosaic(layout, height_ratios=[1.1, height - 2.2])
            strip = torch.cat(frames, 2).float().mean(0).numpy()
            axes["frames"].imshow(strip, "gray", vmin=0, vmax=255)
            heading = f"{task}: {found[0]['transitions']:,} transitions of {found[0]['shape']}"
            axes["frames"].set_title(heading)
            axes["frames"].set_axis_off()
            colours = ["#1f4e79" if row["library"] == "gpusim" else "#b0b0b0" for row in found]
            names = [f"{row['library']}, {row['codec']}" for row in found]
            for key, (label, unit) in _PANELS.items():
                values = [row[key] / unit for row in found]
                bars = axes[key].barh(range(len(found)), values, color=colours)
                texts = [f"{value:,.0f}" if value >= 100 else f"{value:.3g}" for value in values]
                axes[key].bar_label(bars, texts, padding=2, fontsize=8)
                axes[key].set_yticks(
                    range(len(found)), names if key == "bytes" else [""] * len(found)
                )
                axes[key].set(
                    xlabel=label, xlim=(0, 1.2 * max(values)), ylim=(len(found) - 0.5, -0.5)
                )
