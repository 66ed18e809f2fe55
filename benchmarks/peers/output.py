"""The tables and the plot of a sweep against peers."""

from pathlib import Path

from gpusim.benchmarks.peers.libraries import BRIDGES, OURS, PEERS
from gpusim.reports import Row, plotting, table

_POINT = {"task": ("task", ""), "num_envs": ("envs", ",")}
_SPEEDUP = {"speedup": ("gpusim / peer", ",.2f")}
_COLUMNS = {"peer": ("peer", ""), "fps": ("steps/s", ",.0f"), "fps_spread": ("IQR", ".0%")}


def _same_point(a: Row, b: Row) -> bool:
    return all(a[key] == b[key] for key in _POINT)


def compared(row: Row, earlier: list[Row]) -> Row:
    """With `speedup`: gpusim's rate over this row's, where both were measured."""
    ours = [r["fps"] for r in earlier if r["peer"] == OURS and "fps" in r and _same_point(r, row)]
    return row | {"speedup": ours[-1] / row["fps"]} if ours and "fps" in row else row


def text(rows: list[Row]) -> str:
    tasks = [row["task"] for row in rows]
    rows = sorted(rows, key=lambda row: (tasks.index(row["task"]), row["num_envs"]))
    rivals = [row for row in rows if "speedup" in row and row["peer"] not in BRIDGES]
    fastest = [a for a in rivals if all(a["fps"] >= b["fps"] for b in rivals if _same_point(a, b))]
    sections = {
        "Every point": rows,
        "The fastest peer": fastest,
        "Where gpusim is slower": [row for row in rivals if row["speedup"] < 1],
    }
    columns = _POINT | _COLUMNS | _SPEEDUP
    return "\n".join(
        f"\n{title}:\n{table(part, columns)}" for title, part in sections.items() if part
    )


def plot(rows: list[Row], title: str, path: Path) -> None:
    from matplotlib import colormaps

    rows = [row for row in rows if "fps" in row]
    tasks = list(dict.fromkeys(row["task"] for row in rows))
    ticks = sorted({row["num_envs"] for row in rows})
    colours = dict(zip(PEERS, ["black", "navy", *colormaps["tab10"](range(10))], strict=True))
    with plotting(path, (2 + 3 * max(len(tasks), 2), 4), title) as figure:
        panels, handles = figure.subplots(1, len(tasks), squeeze=False)[0], {}
        for axes, task in zip(panels, tasks, strict=True):
            for peer, colour in colours.items():
                if line := [row for row in rows if (row["task"], row["peer"]) == (task, peer)]:
                    counts, rates = ([row[key] for row in line] for key in ("num_envs", "fps"))
                    width = 2.5 if peer == OURS else 1.2
                    (handles[peer],) = axes.plot(counts, rates, "o-", color=colour, lw=width, ms=4)
            axes.set(xscale="log", yscale="log", xlabel="envs", title=task)
            axes.set_xticks(ticks)
            axes.set_xticks([], minor=True)
            axes.grid(alpha=0.3)
        panels[0].set_ylabel("steps/s, summed over envs")
        figure.legend(handles.values(), handles, loc="outside right center", fontsize=9)
