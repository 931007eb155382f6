"""The layout of a table within a sheet, and the grid of cells below its header.

A grid is a DataFrame indexed by row number, as the user sees it, and by column position.
"""

import re
import warnings
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import islice, zip_longest

import numpy as np
import pandas as pd

from gyropt.core import COLUMNS, MATERIAL, InputError, is_unit, normalize_name, parse_number
from gyropt.tables.schema import MAX_SETTINGS, MAX_TESTS, QUANTITIES, SIZES
from gyropt.tables.sheet.headers import (
    COMPRESSION_SCHEMA,
    UNCERTAINTY_PATTERN,
    HeaderMatch,
    TableSchema,
    match_header,
    match_header_stack,
)
from gyropt.tables.sheet.values import NA_VALUES, has_value, map_unique
from gyropt.tables.sources import AnySheet, FrameSheet, format_cell
from gyropt.tabular import (
    HeaderVocabulary,
    Row,
    Sheet,
    build_sheet,
    read_table_header,
    split_header,
)

MIN_HEADER_NAME_COUNT = 3
"""A row that names this many schema columns is a header, and not a test or a remark."""
_HEADER_SEARCH_ROW_COUNT = 50
_HEADER_SEARCH_COLUMN_COUNT = 3  # for the header of a transposed table
# Enough for any table of tests, even with an empty row after each test.
_SAMPLE_ROW_COUNT = _HEADER_SEARCH_ROW_COUNT + 2 * MAX_TESTS
_MAX_ROW_COUNT = MAX_SETTINGS + 100_000  # Excel may save empty rows down to its 1,048,576th
_SUBHEADER = re.compile(f"mean|average|avg|{UNCERTAINTY_PATTERN}", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """The position and the content of a table's header.

    Attributes
    ----------
    sheet
        The sheet, already transposed if `is_transposed`.
    sample
        The first rows of the sheet, and all of them unless `is_truncated`.
    header_index, data_index
        The indices in `sample` of the row with most column names, and of the first row of data.
    titles, units, headers
        For each column: its header cells joined, its cell in a row of units, and its match in the
        schema.
    schema
        The kind of table that the header was matched as.
    """

    sheet: AnySheet
    sample: list[Row]
    header_index: int
    data_index: int
    titles: list[str]
    units: list[str]
    headers: list[HeaderMatch | None]
    schema: TableSchema
    is_transposed: bool = False

    @property
    def is_truncated(self) -> bool:
        return len(self.sample) == _SAMPLE_ROW_COUNT

    @property
    def first_row_number(self) -> int:
        """The number of the first row of data, counted from 1 as the user sees it."""
        if isinstance(self.sheet, FrameSheet):  # a DataFrame's header is not one of its rows
            return self.data_index + 1 - self.sheet.frame.columns.nlevels
        return self.data_index + 1

    @property
    def location_prefix(self) -> str:
        return f"{self.sheet.name} {'column' if self.is_transposed else 'row'}"

    def format_location(self, row_number: int, title: str | None = None) -> str:
        """Return `tests.csv row 3` or, with a column's title, `tests.csv row 3, column 'E'`."""
        location = f"{self.location_prefix} {row_number}"
        return location if title is None else f"{location}, column {title!r}"

    def find_positions(self, text: str) -> list[int]:
        """Return the columns titled `text`, with or without the unit, or else numbered `text`."""
        for normalize in (str.strip, normalize_name, _normalize_without_unit):
            key = normalize(text)
            positions = [i for i, title in enumerate(self.titles) if normalize(title) == key]
            if key and positions:
                return positions
        return [int(text) - 1] if text.isdecimal() and 0 < int(text) <= len(self.titles) else []


def find_layout(sheet: AnySheet, schema: TableSchema = COMPRESSION_SCHEMA) -> Layout | None:
    """Return the layout whose header row, or header column, has most names. None if it is empty."""
    sample = [list(map(str.strip, row)) for row in sheet.head(_SAMPLE_ROW_COUNT)]
    top_rows = sample[:_HEADER_SEARCH_ROW_COUNT]
    left_columns = zip_longest(*(r[:_HEADER_SEARCH_COLUMN_COUNT] for r in top_rows), fillvalue="")
    row_score = max(map(schema.count_names, top_rows), default=0)
    # A column of specimen sizes is a preamble, and not a transposed header.
    column_score = max((schema.count_names(cells, SIZES) for cells in left_columns), default=0)
    is_transposed = row_score < MIN_HEADER_NAME_COUNT <= column_score
    if is_transposed and isinstance(sheet, Sheet) and len(sample) < _SAMPLE_ROW_COUNT:
        rows = [list(cells) for cells in zip_longest(*sample, fillvalue="")]
        transposed = build_sheet(sheet.name, rows, sheet.title, sheet.separator)
        layout = _build_layout(replace(transposed, warnings=sheet.warnings), rows, schema)
        return replace(layout, is_transposed=True)
    return _build_layout(sheet, sample, schema) if any(map(any, top_rows)) else None


def build_sample_grid(layout: Layout) -> tuple[pd.DataFrame, InputError | None]:
    """Return the grid of `layout.sample` as text, and the error of its first malformed row.

    Empty rows and repetitions of the header are dropped.
    """
    width, rows, error = len(layout.titles), {}, None
    header_rows = list(map(_strip_row, layout.sample[layout.header_index : layout.data_index]))
    for row_number, row in enumerate(layout.sample[layout.data_index :], layout.first_row_number):
        if any(row) and _strip_row(row) not in header_rows:
            error = error or _find_syntax_error(layout, row_number, row)
            rows[row_number] = row if len(row) == width else (row + [""] * width)[:width]
    index = pd.Index(list(rows), dtype=int)
    return pd.DataFrame(list(rows.values()), index, range(width), dtype=object), error


def read_full_grid(
    layout: Layout, numeric_positions: Collection[int], decimal_mark: str
) -> pd.DataFrame:
    """Return the grid of a sheet that is longer than its sample.

    A column in `numeric_positions` has floats if all its cells are numbers. Others have text.
    """
    sheet, width = layout.sheet, len(layout.titles)
    if isinstance(sheet, FrameSheet):
        frame = sheet.frame.iloc[layout.first_row_number - 1 :].head(_MAX_ROW_COUNT)
        grid = frame.set_axis(range(width), axis=1)
    else:
        grid = _read_csv_grid(sheet, layout, numeric_positions, decimal_mark)
    if len(grid) == _MAX_ROW_COUNT:
        raise make_row_limit_error(sheet, MAX_SETTINGS)
    columns = {
        position: cells.astype(float)
        if position in numeric_positions and cells.dtype.kind in "iuf"
        else map_unique(cells, lambda cell: format_cell(cell).strip())
        for position, cells in grid.items()
    }
    grid = pd.DataFrame(columns, copy=False)
    grid.index = pd.RangeIndex(len(grid)) + layout.first_row_number
    for position in grid.columns[width:]:
        if len(row_numbers := grid.index[grid.pop(position) != ""]):
            raise _make_overflow_error(layout, row_numbers[0])
    is_filled = np.any([has_value(cells) for _, cells in grid.items()], axis=0)
    return grid if is_filled.all() else grid[is_filled]


def make_row_limit_error(sheet: AnySheet, max_row_count: int) -> InputError:
    problem = f"{sheet.name} is over the limit of {max_row_count:,} rows."
    return InputError(problem, "Use a part of it.")


def _normalize_without_unit(title: str) -> str:
    return normalize_name(split_header(title)[0])


def _is_caption(row: Row) -> bool:
    return sum(map(bool, row)) == 2 and match_header(row[0]) == HeaderMatch(MATERIAL)


def _build_layout(sheet: AnySheet, sample: list[Row], schema: TableSchema) -> Layout:
    vocabulary = HeaderVocabulary(schema.count_names, _is_caption, _SUBHEADER)
    header = read_table_header(sample, vocabulary, _HEADER_SEARCH_ROW_COUNT)
    titles, matches = [], []
    for cells, unit in zip(header.stacks, header.units, strict=True):
        main_index = header.main_row - header.start_row
        if (lowest := next(filter(None, cells[::-1]), "")) in COLUMNS:
            cells, main_index = [lowest], 0
        title = " ".join(filter(None, cells))
        match = match_header_stack(cells, main_index, unit, schema)
        if match and _has_conflicting_unit(match, unit):
            raise InputError(
                f"{sheet.name}, column {title!r}: the row below says {unit!r}.", "State one unit."
            )
        titles.append(title)
        matches.append(match)
    return Layout(
        sheet, sample, header.main_row, header.end_row, titles, header.units, matches, schema
    )


def _has_conflicting_unit(header: HeaderMatch, unit: str) -> bool:
    """Return whether `unit`, from a row of units, differs from the unit in the header's name."""
    if header.column not in QUANTITIES or not is_unit(unit):
        return False
    return replace(header, unit=unit).unit_factor not in (None, header.unit_factor)


def _read_csv_grid(
    sheet: Sheet, layout: Layout, numeric_positions: Collection[int], decimal_mark: str
) -> pd.DataFrame:
    """Parse numbers with pandas: a million rows take five times the time and memory as text."""
    positions = range(max(map(len, layout.sample)) + 1)  # one more, to detect an overlong row
    separator = sheet.separator or ","

    def read_csv(float_positions: Collection[int]) -> pd.DataFrame:
        stream = sheet.open()
        for _ in islice(sheet.parse_rows(stream), layout.data_index):
            pass
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(
                stream,
                sep=separator,
                decimal="." if decimal_mark == separator else decimal_mark,
                names=positions,
                dtype={i: object for i in positions if i not in float_positions},
                na_values=dict.fromkeys(float_positions, NA_VALUES),
                keep_default_na=False,
                skipinitialspace=True,
                skip_blank_lines=False,
                nrows=_MAX_ROW_COUNT,
            )

    try:
        grid = read_csv(numeric_positions)
        float_positions = [i for i in numeric_positions if grid[i].dtype.kind in "iuf"]
        return grid if len(float_positions) == len(numeric_positions) else read_csv(float_positions)
    except pd.errors.ParserError as error:
        raise InputError(
            f"Cannot read {sheet.name}: {str(error).strip()}.",
            "Look for a stray quote, or a row with more cells than the header has.",
        ) from None


def _strip_row(row: Row) -> Row:
    """Return `row` without its trailing empty cells."""
    while row and not row[-1]:
        row = row[:-1]
    return row


def _find_syntax_error(layout: Layout, row_number: int, row: Row) -> InputError | None:
    """Return the error of a row that has too many cells or an unclosed quote."""
    width, separator = len(layout.titles), layout.sheet.separator
    if any(row[width:]) and any(map(parse_number, row[:width])):  # a remark may be of any length
        return _make_overflow_error(layout, row_number)
    if not separator or "".join(row).isprintable():
        return None
    # An unclosed quote takes in whole rows of numbers, which a multi-line remark does not.
    for cell in row:
        lines = re.split("[\r\n]+", cell)
        fields = [field for line in lines for field in line.split(separator)]
        number_count = sum(parse_number(field) is not None for field in fields)
        if len(lines) > 1 and len(fields) >= width - 1 and number_count > 1:
            return InputError(
                f"{layout.format_location(row_number)} opens a quote that it does not close, "
                "which hides the rows below.",
                "Remove the stray quote.",
            )
    return None


def _make_overflow_error(layout: Layout, row_number: int) -> InputError:
    return InputError(
        f"{layout.format_location(row_number)} has more cells than the header has.",
        "Name every column, and put quotes around a cell that holds the separator.",
    )
