"""The viewer's tables, as HTML. Every text in them is escaped here."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from itertools import groupby

from gpusim.env.declaration import Channel

_GOOD, _BAD, _PLAIN = "#2f9e44", "#e03131", "#495057"
STYLE = """<style>
.readout {width: calc(100% - 1.5em); margin: 0 .75em .6em; font-size: .8em; table-layout: fixed;
  border-collapse: collapse; font-variant-numeric: tabular-nums}
.readout td {padding: .1em 0; overflow-wrap: anywhere; vertical-align: top}
.readout td:first-child {color: #868e96; width: 36%}
.readout svg {width: 100%; height: .8em}
.mantine-Slider-root ~ .mantine-NumberInput-root {display: none}
</style>"""


class _Drawing(str):
    """Markup of this module's own."""


def table(name: str, rows: Iterable[Sequence[str]]) -> str:
    def cell(text: str) -> str:
        return f"<td>{text if isinstance(text, _Drawing) else escape(text)}</td>"

    body = "".join(f"<tr>{''.join(map(cell, row))}</tr>" for row in rows)
    return f'<table class="readout" aria-label="{escape(name)}">{body}</table>'


def warning(text: str) -> str:
    return f'<div class="readout" role="alert" style="color: {_BAD}">{escape(text)}</div>'


def command(name: str, channels: list[Channel], values: list[float], measured: list[float]) -> str:
    rows = [["", "command", "measured, 1 s" if measured else ""]]
    for k, channel in enumerate(channels):
        actual = f"{measured[k]:+z.2f} {channel.unit}" if measured else ""
        rows.append([channel.name, f"{values[k]:+z.2f} {channel.unit}", actual])
    return table(name, rows)


def rewards(terms: Mapping[str, float]) -> str:
    largest = max(map(abs, terms.values())) or 1.0
    rows = [
        [name, f"{value:+z.3f}", _bars([(0, abs(value) / largest)], _GOOD if value > 0 else _BAD)]
        for name, value in terms.items()
    ]
    return table("rewards", [*rows, ["sum", f"{sum(terms.values()):+z.3f}"]])


def feet(contacts: Mapping[str, Sequence[float]], steps: int) -> str:
    """A gait diagram of the last `steps`, with a bar wherever a foot was on the ground."""
    rows = []
    for name, touching in contacts.items():
        spans, start = [], steps - len(touching)
        for down, run in groupby(touching):
            length = len(list(run))
            spans += [(start / steps, length / steps)] if down else []
            start += length
        rows.append([name, _bars(spans, _PLAIN)])
    return table("feet", rows)


def _bars(spans: Iterable[tuple[float, float]], colour: str) -> _Drawing:
    """Each is a start and a length, as shares of the width."""
    bars = "".join(f'<rect x="{x:.1%}" width="{width:.1%}" height="100%"/>' for x, width in spans)
    return _Drawing(f'<svg fill="{colour}">{bars}</svg>')
