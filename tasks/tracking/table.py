"""A table of numbers from a CSV file, as scripts and spreadsheets save it."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gpusim.errors import GpusimError
from gpusim.text_files import read_text


@dataclass(frozen=True)
class CsvTable:
    titles: list[str]  # the lines above the numbers
    header: list[str]  # a name for each column, or blanks
    lines: list[int]  # each row's number in the file
    cells: np.ndarray  # (rows, columns) of text

    def numbers(self, columns: list[int]) -> np.ndarray:
        values = np.vectorize(_number, [float])(self.cells[:, columns])
        for row, k in np.argwhere(~np.isfinite(values))[:1]:
            cell = self.cells[row, columns[k]]
            raise GpusimError(
                f"line {self.lines[row]}, column {columns[k] + 1} is"
                f" {repr(cell) if cell else 'empty'}, and must be a finite number. Fill it in from"
                " the frames around it, or remove the line."
            )
        return values

    def is_text(self, column: int) -> bool:
        filled = [cell for cell in self.cells[:, column] if cell]
        return 2 * _count_numbers(filled) <= len(filled)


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
    """A comma that is left in a cell is a decimal one: no clip has values in the thousands."""
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None


def _count_numbers(cells: list[str]) -> int:
    return sum(_number(cell) is not None for cell in cells)
