"""A sheet as an array of floats, parsed by NumPy wherever its rows are regular."""

import csv
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import accumulate

import numpy as np

from gyropt.core import InputError
from gyropt.tabular.numbers import (
    SWAP_DECIMAL_MARKS,
    detect_decimal_mark,
    is_number,
    is_plain_number,
    parse_cell_number,
    parse_number_with_unit,
)
from gyropt.tabular.sheets import Sheet

_CHUNK_CHARACTERS = 64_000  # small enough to stay in the processor's cache
_MAX_SLOW_PATH_LINES = 200  # parsed cell by cell because of one irregular line among them
_SAMPLED_CHUNKS, _SAMPLED_ROWS = 4, 150  # used to detect the decimal mark
_MAX_CELLS = 300_000_000  # a file at the size limit holds fewer, unless its rows are ragged
_OVERLOAD_THRESHOLD = 1e30  # loggers write a larger number for a reading out of range


class NumericSheet:
    """The numbers of a sheet, with access to the text of its cells. Rows count from 0.

    Attributes
    ----------
    name, title, separator : str
        As in `Sheet`; a workbook's separator is a comma.
    decimal : str
        The decimal mark.
    values : ndarray of shape (row_count, column_count)
        NaN where a cell is not a number. `12%` has the value 0.12, and `12 kN` the value 12.
    is_empty : ndarray of shape (row_count,)
        True for a blank line.
    """

    def __init__(self, sheet: Sheet) -> None:
        self.name, self.title, self.separator = sheet.name, sheet.title, sheet.separator or ","
        self._chunks = _read_chunks(sheet)
        self._start_rows = [0, *accumulate(chunk.count("\n") + 1 for chunk in self._chunks)]
        self._get_lines = lru_cache(2)(lambda index: self._chunks[index].split("\n"))
        self.decimal = detect_decimal_mark(self._sample_numeric_cells(), sheet.separator)
        self.values, self.is_empty = self._parse_values()

    def get_row(self, row: int) -> list[str]:
        """Return the text of a row's cells."""
        chunk_index = bisect_right(self._start_rows, row) - 1
        line = self._get_lines(chunk_index)[row - self._start_rows[chunk_index]]
        return [cell.strip() for cell in _split_lines([line], self.separator)[0]] if line else []

    def get_cell(self, row: int, column: int) -> str:
        """Return the text of a cell, or "" beyond the end of its row."""
        return next(iter(self.get_row(row)[column:]), "")

    def iter_column(self, column: int) -> Iterator[str]:
        """Yield the text of a column's cells, from row 0."""
        for chunk in self._chunks:
            rows = _split_lines(chunk.split("\n"), self.separator)
            yield from [row[column].strip() if column < len(row) else "" for row in rows]

    def _sample_numeric_cells(self) -> list[str]:
        """Return cells of numeric rows, except the first rows: a preamble may use another mark."""
        chunks = self._chunks[:: len(self._chunks) // _SAMPLED_CHUNKS + 1]
        lines = "\n".join(chunks).split("\n")
        stride = len(lines) // _SAMPLED_ROWS | 1  # odd, as every second line may be empty
        rows = _split_lines(lines[::-stride], self.separator)
        numeric_rows = [row for row in rows if sum(map(is_number, row)) >= 2]
        return [cell for row in numeric_rows[: len(numeric_rows) * 3 // 4 + 1] for cell in row]

    def _parse_values(self) -> tuple[np.ndarray, np.ndarray]:
        translation = SWAP_DECIMAL_MARKS if self.decimal == "," else None
        separator = self.separator.translate(translation) if translation else self.separator
        row_count = self._start_rows[-1]
        values, is_empty = np.empty((row_count, 0)), np.zeros(row_count, bool)
        for start, chunk in zip(self._start_rows, self._chunks, strict=False):
            lines = (chunk.translate(translation) if translation else chunk).split("\n")
            rows: slice | np.ndarray = slice(start, start + len(lines))
            if not all(lines):
                is_empty[rows] = [not line for line in lines]
                rows, lines = start + np.flatnonzero(~is_empty[rows]), list(filter(None, lines))
            numbers = _parse_lines(lines, separator) if lines else np.empty((0, 0))
            numbers[np.abs(numbers) > _OVERLOAD_THRESHOLD] = np.nan
            values = _pad_columns(values, numbers.shape[1])
            values[rows, : numbers.shape[1]] = numbers
        return values, is_empty


def _read_chunks(sheet: Sheet) -> list[str]:
    """Return the text in chunks with one row per line: newlines in a quoted cell become spaces."""
    non_delimiter = rf"[^\n{re.escape(sheet.separator or ',')}]"
    multiline_cell = re.compile(
        rf'"(?<!{non_delimiter}")[^"\n]*\n[^"]{{0,2000}}"(?!{non_delimiter})'
    )
    stream, chunks = sheet.open(), []
    stream.reconfigure(newline=None)
    while chunk := stream.read(_CHUNK_CHARACTERS) + stream.readline():
        if '"' in chunk:
            chunk = multiline_cell.sub(lambda match: match[0].replace("\n", " "), chunk)
        chunks.append(chunk.removesuffix("\n"))
    return chunks


def _split_lines(lines: list[str], separator: str) -> list[list[str]]:
    """Return one row of cells for each line, even after an unmatched quote."""
    try:
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"It is not a table of text: {error}.", "Save it as CSV.") from None
    if len(rows) == len(lines):
        return rows
    return [_split_lines([line], separator)[0] for line in lines]


def _parse_lines(lines: list[str], separator: str) -> np.ndarray:
    """Return a (line_count, width) array. Only lines near an irregular one go cell by cell."""
    if (values := _parse_regular_lines(lines, separator)) is not None:
        return values
    if len(lines) > _MAX_SLOW_PATH_LINES:
        batches = [
            _parse_lines(lines[start : start + _MAX_SLOW_PATH_LINES], separator)
            for start in range(0, len(lines), _MAX_SLOW_PATH_LINES)
        ]
        width = max(batch.shape[1] for batch in batches)
        return np.vstack([_pad_columns(batch, width) for batch in batches])
    rows = _split_lines(lines, separator)
    widths = np.array([len(row) for row in rows])
    values = np.full((len(rows), widths.max()), np.nan)
    cell_mask = np.arange(widths.max()) < widths[:, None]
    values[cell_mask] = [parse_cell_number(cell) for row in rows for cell in row]
    return values


def _parse_regular_lines(lines: list[str], separator: str) -> np.ndarray | None:
    """Return the values if every line has the first line's layout; otherwise None."""
    (first_row,) = _split_lines([lines[0].rstrip(" ")], separator)
    converters: dict[int | str, Callable[[str], float]] = {
        i: parse_number_with_unit for i, cell in enumerate(first_row) if not is_plain_number(cell)
    }
    if len(converters) == len(first_row):
        return None
    delimiter = None if separator == " " else separator
    try:
        values = np.loadtxt(
            lines, delimiter=delimiter, comments=None, quotechar='"', converters=converters, ndmin=2
        )
    except ValueError:
        return None
    return values if len(values) == len(lines) else None  # an unmatched quote joins lines


def _pad_columns(values: np.ndarray, width: int) -> np.ndarray:
    """Return `values` with at least `width` columns; the added ones are NaN."""
    if width <= values.shape[1]:
        return values
    if (cell_count := len(values) * width) > _MAX_CELLS:
        raise InputError(
            f"The sheet has {cell_count:,} cells, over the limit of {_MAX_CELLS:,}.",
            "Export fewer rows or columns.",
        )
    padded = np.full((len(values), width), np.nan, order="F")
    padded[:, : values.shape[1]] = values
    return padded
