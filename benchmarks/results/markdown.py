"""Rows of figures as Markdown tables."""

from operator import itemgetter

from gpusim.reports import Row, grouped, table


def number(value: float, digits: int = 3) -> str:
    rounded = float(f"{value:.{digits}g}")
    if abs(rounded) >= 1e6:
        return f"{rounded / 1e6:g}M"
    return f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:g}"


def markdown(rows: list[Row]) -> str:
    """The keys are the headings. A column that is empty in every row is left out."""
    rows = [
        {key: number(x) if isinstance(x, float) else x for key, x in row.items() if x is not None}
        for row in rows
    ]
    headings = list(dict.fromkeys(key for row in sorted(rows, key=len)[::-1] for key in row))
    return table(rows, headings, "github") if rows else "Not measured."


def by(key: str, rows: list[Row]) -> list[list[Row]]:
    return list(grouped(rows, itemgetter(key)).values())
