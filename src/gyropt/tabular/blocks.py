"""The blocks of numbers in a logger's export, each with its header and the text above it."""

import re
from dataclasses import dataclass, replace

import numpy as np

from gyropt.core import is_unit
from gyropt.tabular.headers import Header, Row, has_unit, is_unit_row, read_block_header
from gyropt.tabular.numbers import is_number
from gyropt.tabular.numeric_sheet import NumericSheet

MIN_BLOCK_ROWS = 8
_MAX_RANGE_RATIO = 5  # between one channel of two specimens; other quantities differ by more
_WORD = re.compile(r"^(?!\W*(nan|n/?a|null|inf|[\d.,+-]+e[\d+-]+)\s*$).*[^\W\d_]", re.IGNORECASE)
_TIME = re.compile(r"time|zeit|^(s|secs?|ms|min)$", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Block:
    """Numeric rows of a sheet under one header.

    Attributes
    ----------
    sheet : NumericSheet
    rows : ndarray of shape (row_count,)
        The index in `sheet` of each row.
    values : ndarray of shape (row_count, column_count)
    headers : dict
        The header of each column that holds a number, by column index.
    names : list of str
        The header cell of every column, numeric or not.
    titles : list of rows
        Up to two rows of text above the block that are not its header.
    """

    sheet: NumericSheet
    rows: np.ndarray
    values: np.ndarray
    headers: dict[int, Header]
    names: Row
    titles: list[Row]

    def select_rows(self, indices: slice | np.ndarray) -> Block:
        return replace(self, rows=self.rows[indices], values=self.values[indices])


def read_blocks(sheet: NumericSheet) -> list[Block]:
    """Return the blocks of `MIN_BLOCK_ROWS` or more rows. The runs of one recording are joined."""
    recordings: list[list[Block]] = []
    previous_end = 0
    for start, end in _find_numeric_runs(sheet):
        rows_above = list(filter(any, map(sheet.get_row, range(previous_end, start))))
        while rows_above and _is_incomplete_sample(rows_above[-1], sheet.get_row(start)):
            rows_above.pop()
        block = _build_block(sheet, start, end, rows_above)
        if recordings and _is_continuation(recordings[-1], block):
            recordings[-1].append(block)
        else:
            recordings.append([block])
        previous_end = end
    blocks = map(_concatenate_blocks, recordings)
    return [block for block in blocks if len(block.rows) >= MIN_BLOCK_ROWS]


def has_words(cells: Row) -> bool:
    """Return whether a cell has letters, other than an exponent or a missing-value marker."""
    return any(map(_WORD.search, cells))


def _find_numeric_runs(sheet: NumericSheet) -> list[list[int]]:
    """Return [start, end] of each run of numeric rows. Words end a run; empty rows do not."""
    is_numeric = sheet.is_empty | (np.isfinite(sheet.values).sum(axis=1, dtype=np.uint16) >= 2)
    edges = np.flatnonzero(np.diff(is_numeric, prepend=False, append=False))
    runs: list[list[int]] = []
    for start, end in edges.reshape(-1, 2).tolist():
        is_filled = ~sheet.is_empty[start:end]
        if not is_filled.any():
            continue
        start, end = start + int(np.argmax(is_filled)), end - int(np.argmax(is_filled[::-1]))
        # A numeric row above a row of units is a header that names sensors by serial number.
        if end < len(sheet.values) and is_unit_row(sheet.get_row(end)):
            end -= end - start == 1 or has_words(sheet.get_row(end - 1))
        if runs and not any(has_words(sheet.get_row(row)) for row in range(runs[-1][1], start)):
            start = runs.pop()[0]
        if end > start:
            runs.append([start, end])
    return runs


def _is_incomplete_sample(row: Row, next_sample: Row) -> bool:
    """Return whether `row` is a sample with one number, beside a gap or an error such as `#N/A`."""
    is_aligned = any(is_number(a) and is_number(b) for a, b in zip(row, next_sample, strict=False))
    has_units = any(has_unit(cell) for cell in row if not is_number(cell))
    return is_aligned and not has_units and sum(map(bool, row)) <= sum(map(bool, next_sample))


def _build_block(sheet: NumericSheet, start: int, end: int, rows_above: list[Row]) -> Block:
    values = sheet.values[start:end]
    number_counts = np.isfinite(values).sum(axis=0)
    columns = np.flatnonzero(number_counts).tolist()
    data_columns = np.flatnonzero(number_counts >= min(MIN_BLOCK_ROWS, number_counts.max()))
    if sheet.separator == " ":
        rows_above = [_regroup_words(row, len(columns)) for row in rows_above]
    header = read_block_header(rows_above, columns, data_columns.tolist(), values.shape[1])
    headers = dict(zip(columns, _repeat_headers(header.headers, values, columns), strict=True))
    return Block(sheet, np.arange(start, end), values, headers, header.names, header.titles)


def _regroup_words(words: Row, column_count: int) -> Row:
    """Rejoin cells such as `Load (kN)` that a space separator split, or return a single cell."""
    line = " ".join(words).lstrip("# ").strip()
    for cells in (line.split(), re.split(r"(?<=[)\]])\s+", line)):
        if len(cells) == column_count:
            return cells
    return [line]


def _repeat_headers(headers: list[Header], values: np.ndarray, columns: list[int]) -> list[Header]:
    """Extend a header that covers only the first of several specimens side by side."""
    width = max((i + 1 for i, header in enumerate(headers) if header != Header()), default=0)
    if not 0 < width < len(columns) or len(columns) % width:
        return headers
    ranges = (np.fmax.reduce(values) - np.fmin.reduce(values))[columns].reshape(-1, width)
    is_similar = (ranges.max(axis=0) <= _MAX_RANGE_RATIO * ranges.min(axis=0)).all()
    # Numbers that a comma has split are integers, or are missing from the first rows.
    is_unsplit = np.isfinite(values[:2, columns]).any(axis=0).all() and (values % 1 > 0).any()
    return headers[:width] * len(ranges) if is_similar and is_unsplit else headers


def _is_continuation(recording: list[Block], block: Block) -> bool:
    """Return whether `block` continues `recording` after a gap, a remark or a repeated header."""
    first, last = recording[0], recording[-1]
    has_names = any(header.name for header in block.headers.values())
    if block.headers != first.headers or not has_names:
        had_units, has_units = (
            any(is_unit(header.unit) for header in run.headers.values()) for run in (first, block)
        )
        row_span = last.rows[-1] - first.rows[0] + 1
        is_curve = row_span >= MIN_BLOCK_ROWS or (had_units and not has_names)
        has_same_columns = block.headers.keys() <= first.headers.keys()
        is_untitled = not (has_names or block.titles)
        return not has_units and ((has_same_columns and is_curve) or is_untitled)
    # A new specimen starts near the previous one's start; a new page, near the previous page's end.
    time_columns = [
        column
        for column, header in first.headers.items()
        if _TIME.search(header.unit) or _TIME.search(header.name)
    ]
    if time_columns and block.values[0, time_columns[0]] >= last.values[-1, time_columns[0]]:
        return True
    columns = [column for column in first.headers if column not in time_columns]
    start, end = first.values[0, columns], last.values[-1, columns]
    current = block.values[0, columns]
    return bool(np.sum(abs(current - end) < abs(current - start)) > len(columns) / 2)


def _concatenate_blocks(blocks: list[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    headers = {column: header for b in blocks[::-1] for column, header in b.headers.items()}
    return replace(
        blocks[0],
        rows=np.concatenate([block.rows for block in blocks]),
        values=np.vstack([block.values for block in blocks]),
        headers=dict(sorted(headers.items())),
    )
