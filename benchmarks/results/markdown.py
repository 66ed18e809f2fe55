"""Rows of figures as Markdown tables."""

from collections.abc import Callable, Hashable, Iterable

from gpusim.benchmarks.report import Row


def number(value: float, digits: int = 3) -> str:
    rounded = float(f"{value:.{digits}g}")
    if abs(rounded) >= 1e6:
        return f"{rounded / 1e6:g}M"
    return f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:g}"


def table(rows: Iterable[Row]) -> str:
    """The keys are the headings. A column that is empty in every row is left out."""
    rows = [{key: value for key, value in row.items() if value is not None} for row in rows]
    if not rows:
        return ""
    headings = list(dict.fromkeys(key for row in sorted(rows, key=len)[::-1] for key in row))
    cells = [[_cell(row.get(heading, "")) for heading in headings] for row in rows]
    head, *body = ("| " + " | ".join(line) + " |" for line in [headings, *cells])
    return "\n".join([head, "|" + "---|" * len(headings), *body])


def _cell(value: object) -> str:
    return number(value) if isinstance(value, float) else str(value).replace("|", r"\|")


def grouped(rows: Iterable[Row], key: Callable[[Row], Hashable]) -> list[list[Row]]:
    groups: dict[Hashable, list[Row]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return list(groups.values())
