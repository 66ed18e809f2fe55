"""Rows of figures as tables, CSV files and plots. A user's text stays text in each."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from tabulate import tabulate

from gpusim.files import write_atomically, write_bytes

if TYPE_CHECKING:
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

T = TypeVar("T")
K = TypeVar("K")
Row = dict[str, Any]
Columns = Mapping[str, tuple[str, str]]  # by key: its heading, and its format


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def cell(value: Any, form: str = "") -> str:
    return "" if value is None else format(value, form or ".6g" * isinstance(value, float))


def table(
    rows: list[Row],
    columns: Columns | Iterable[str],
    style: Literal["plain", "html", "github"] = "plain",
) -> str:
    """Bare keys are their own headings. In plain text, a row without figures ends in the reason."""
    if not isinstance(columns, Mapping):
        columns = {key: (key, "") for key in columns}
    lines = [[heading for heading, _ in columns.values()]]
    lines += [[cell(row.get(key), form) for key, (_, form) in columns.items()] for row in rows]
    if style == "github":
        lines = [[text.replace("|", r"\|") for text in line] for line in lines]
    align = "right" if style == "plain" else "left"
    text = tabulate(lines[1:], lines[0], style, stralign=align, disable_numparse=True)
    if style == "plain":
        printed = text.splitlines()
        remarks = [""] * (len(printed) - len(rows)) + list(map(_remark, rows))
        return "\n".join(map(str.__add__, printed, remarks))
    return re.sub(r"( ) +|:?(---)-*", r"\1\2", text) if style == "github" else text  # unpadded


def labelled(pairs: Iterable[tuple[str, Any]]) -> str:
    """A line for each name and its text."""
    return tabulate(pairs, tablefmt="plain", disable_numparse=True, preserve_whitespace=True)


def _remark(row: Row) -> str:
    if row.get("error"):
        return f"  failed: {row['error']}"
    return f"  {row['status']}: {row['note']}" if row.get("status") and row.get("note") else ""


def write_csv(path: Path, rows: list[Row]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writerow({key: _no_formula(key) for key in writer.fieldnames})
    writer.writerows({key: _no_formula(value) for key, value in row.items()} for row in rows)
    write_bytes(path, text.getvalue().encode())


def _no_formula(value: Any) -> Any:
    """A spreadsheet would run a name that starts like one."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value


@contextmanager
def plotting(
    path: Path, size: tuple[float, float], title: str = "", layout: Any = "constrained"
) -> Iterator["Figure"]:
    """A figure of this size in inches, to be written as a PNG. A `$` in it starts no formula."""
    from matplotlib import rc_context  # slow to import
    from matplotlib.figure import Figure

    with rc_context({"text.parse_math": False}):
        figure = Figure(figsize=size, layout=layout)
        if title:
            figure.suptitle(title)
        yield figure
        for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
            if axis.get_scale() == "log":
                _label_in_full(axis)
        write_atomically(path, lambda file: figure.savefig(file, format="png", dpi=110))


def _label_in_full(axis: "Axis") -> None:
    """Plain numbers, and enough of them that a range within one decade has some."""
    from matplotlib.ticker import LogLocator, NullFormatter

    low, high = axis.get_view_interval()
    steps = (1,) if high > 1e3 * low else (1, 2, 5) if high > 10 * low else range(1, 10)
    if isinstance(axis.get_major_locator(), LogLocator):
        axis.set_major_locator(LogLocator(subs=tuple(steps)))
    axis.set_major_formatter(lambda value, _: f"{value:,.10g}")
    axis.set_minor_formatter(NullFormatter())
