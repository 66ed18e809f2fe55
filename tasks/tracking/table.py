"""A table of numbers from a CSV file, as scripts and spreadsheets save it."""

import csv
import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gpusim.errors import GpusimError
from gpusim.text_files import read_text

_SPREADSHEET_ERROR = re.compile(r"#[A-Z#][A-Z#/0!?]*")  # #VALUE!, #N/A or ####


@dataclass(frozen=True)
class Table:
    values: np.ndarray  # (rows, columns), all finite
    header: list[str] | None


def read_table(path: Path) -> Table:
    """Text may come before the numbers. Its last line is the header, if it has as many cells."""
    header, rows = None, list[list[float]]()
    for line, cells in _rows(path):
        numbers = [_number(cell) for cell in cells]
        mostly_text = numbers.count(None) > len(cells) / 2
        if not rows and (mostly_text or numbers == list(range(len(cells)))):  # pandas numbers them
            header = cells
        elif not _is_comment(cells):
            if rows and len(cells) != len(rows[0]):
                raise GpusimError(
                    f"line {line} has {len(cells)} columns, and the lines above have"
                    f" {len(rows[0])}. Complete it, or remove it."
                )
            rows.append(_finite(numbers, cells, line))
    if not rows:
        raise GpusimError("it has no rows of numbers.")
    return Table(np.array(rows), header if header and len(header) == len(rows[0]) else None)


def _rows(path: Path) -> list[tuple[int, list[str]]]:
    """The cells of each line that has any, with its number."""
    lines = read_text(path).splitlines()
    longest = max(lines, key=lambda line: sum(map(str.isdigit, line[:200])), default="")
    delimiter = next((sign for sign in ";\t|," if sign in longest), " ")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = []
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append((reader.line_num, cells))
    except csv.Error as error:
        raise GpusimError(f"line {reader.line_num} isn't CSV: {error}.") from error
    return rows


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and not (cells[1:] and _SPREADSHEET_ERROR.fullmatch(cells[0]))


def _number(cell: str) -> float | None:
    """A comma that is left in a cell is a decimal one: no clip has values in the thousands."""
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None


def _finite(numbers: list[float | None], cells: list[str], line: int) -> list[float]:
    finite = []
    for column, (number, cell) in enumerate(zip(numbers, cells, strict=True), 1):
        if number is None or not math.isfinite(number):
            found = (
                "is empty" if not cell else "is NaN" if cell.lower() == "nan" else f"is {cell!r}"
            )
            raise GpusimError(
                f"line {line}, column {column} {found}, and must be a finite number. Fill it in"
                " from the frames around it."
            )
        finite.append(number)
    return finite
