"""A table of numbers from a CSV file, as scripts and spreadsheets save it."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gpusim.errors import GpusimError
from gpusim.text_files import read_text

_TIME = re.compile(r"(t|times?|timestamp|(?=sec))(?P<unit>|s|secs?|seconds|ms|us|ns)")
SECONDS = {"ms": 1e-3, "us": 1e-6, "ns": 1e-9}


@dataclass(frozen=True)
class CsvTable:
    titles: list[str]  # the lines above the numbers
    header: list[str]  # a name for each column, or blanks
    lines: list[int]  # each row's number in the file
    cells: np.ndarray  # (rows, columns) of text

    def numbers(self, columns: list[int], gaps: bool = False) -> np.ndarray:
        """With `gaps`, a cell may be empty or say that its value is missing, which gives NaN."""
        cells = self.cells[:, columns]
        values = np.vectorize(_number, [float])(cells)
        for row, k in np.argwhere(~np.isfinite(values)):
            cell = cells[row, k]
            if gaps and bare(cell) in ("", "nan", "na", "null", "none"):
                continue
            raise GpusimError(
                f"line {self.lines[row]}, column {columns[k] + 1} is"
                f" {repr(cell) if cell else 'empty'}, and must be a finite number. Fill it in from"
                " the rows around it, or remove the line."
            )
        return values

    def is_text(self, column: int) -> bool:
        filled = [cell for cell in self.cells[:, column] if cell]
        return 2 * _count_numbers(filled) <= len(filled)


def bare(name: str) -> str:
    """In lower case, and without its blanks and signs."""
    return re.sub(r"[\W_]", "", name.lower())


def time_unit(name: str) -> str | None:
    """Of a column that is named as one of times. It is blank if the name states none."""
    found = _TIME.fullmatch(bare(name))
    return found["unit"] if found else None


def read_table(path: Path) -> CsvTable:
    lines = read_text(path).splitlines()
    longest = max(lines, key=lambda line: sum(map(str.isdigit, line[:200])), default="")
    delimiter = max(";\t|, ", key=lambda sign: _count_numbers(longest.replace('"', "").split(sign)))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = {}
    try:
        for row in reader:
            rows[reader.line_num] = [cell.strip() for cell in row]
    except csv.Error as error:
        raise GpusimError(f"line {reader.line_num} isn't CSV: {error}.") from error
    most = max(map(_count_numbers, rows.values()), default=0)
    first = next((line for line, row in rows.items() if _is_data(row, most)), None)
    if first is None:
        raise GpusimError("it has no rows of numbers.")
    data = {k: row for k, row in rows.items() if k >= first and any(row) and not _is_comment(row)}
    width = max(map(len, data.values()))
    names = [row for line, row in rows.items() if line < first and len(row) >= most]
    header = max(reversed(names), key=lambda row: len(set(row)), default=[])  # not units or groups
    if delimiter == " " and header[:1] == ["#"]:  # as NumPy writes it
        header = header[1:]
    header, *cells = ((row + [""] * width)[:width] for row in (header, *data.values()))
    return CsvTable(lines[: first - 1], header, list(data), np.array(cells, object))


def _is_data(row: list[str], most_numbers: int) -> bool:
    filled = [cell for cell in row if cell]
    if _is_comment(row) or filled == list(map(str, range(len(filled)))):  # pandas numbers columns
        return False
    return 2 * _count_numbers(row) > most_numbers or _count_numbers(row) == len(filled)


def _is_comment(row: list[str]) -> bool:
    """A spreadsheet's errors, such as #N/A and #DIV/0!, are cells."""
    start = "".join(row[:1])
    return start.startswith("#") and not (row[1:] and start.isupper() and " " not in start)


def _number(cell: str) -> float | None:
    """A comma that is left in a cell is a decimal one: programs don't group the digits."""
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None


def _count_numbers(cells: list[str]) -> int:
    return sum(_number(cell) is not None for cell in cells)
