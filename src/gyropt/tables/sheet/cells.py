"""The cells of a sheet's specimens, and parsers that return a column with its diagnostics."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gyropt.core import TI64, InputError
from gyropt.tables.csv_format import unescape_formula
from gyropt.tables.schema import MAX_TESTS, QUANTITIES, RowStatus, RowValidation
from gyropt.tables.sheet.column_mapping import (
    ColumnCandidates,
    ColumnMapping,
    find_candidates,
    map_columns,
)
from gyropt.tables.sheet.headers import COMPRESSION_SCHEMA, TableSchema
from gyropt.tables.sheet.layout import (
    Layout,
    build_sample_grid,
    find_layout,
    make_row_limit_error,
    read_full_grid,
)
from gyropt.tables.sheet.row_filters import find_remarks, find_summary_rows
from gyropt.tables.sheet.values import (
    NA_VALUES,
    convert_quantities,
    has_value,
    map_unique,
    parse_bare_numbers,
)
from gyropt.tables.sources import AnySheet, Source
from gyropt.tabular import Sheet

type RequiredColumns = Sequence[Sequence[str]]
"""Groups of alternatives: a sheet holds a table if it has a column from every group."""

_IDENTIFIER = r"0\d|\d{16}"  # as a float, it would lose its leading zeros or its last digits
_UNIT_EXAMPLES = {
    "kN": "'max load (N)'",
    "%": "'density (g/cm³)' or 'density (kg/m³)'",
    "mm/s": "'speed (m/s)'",
}
_MAX_QUOTED_HEADER_LENGTH = 300


class NoTableError(InputError):
    """A sheet is empty, or lacks a required column."""


@dataclass(frozen=True)
class Diagnostics:
    """The problems that a parser found. `earlier + later` combines those of two parsers.

    Attributes
    ----------
    errors
        The first error of each invalid row, by row number.
    exclusions
        The last reason to exclude each row, by row number. It takes precedence over an error.
    warnings
        Messages about values that were ignored or inferred.
    """

    errors: Mapping[int, RowValidation] = field(default_factory=dict)
    exclusions: Mapping[int, RowValidation] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()

    def __add__(self, later: Diagnostics) -> Diagnostics:
        return Diagnostics(
            {**later.errors, **self.errors},
            {**self.exclusions, **later.exclusions},
            self.warnings + later.warnings,
        )

    @property
    def validations(self) -> dict[int, RowValidation]:
        return {**self.errors, **self.exclusions}


class ParsedColumn(NamedTuple):
    """A column's values by row number, with NaN for a missing or invalid cell."""

    values: pd.Series
    diagnostics: Diagnostics = Diagnostics()


@dataclass(frozen=True, eq=False)
class Cells:
    """The unparsed cells of one sheet.

    Attributes
    ----------
    mapping
        The position of each schema column.
    grid
        The rows that are specimens, by row number and column position.
    remarks
        The text of each caption or footnote, by row number.
    summary_rows
        The numbers of the rows that hold statistics of other rows.
    """

    mapping: ColumnMapping
    grid: pd.DataFrame
    remarks: pd.Series
    summary_rows: pd.Index

    @property
    def layout(self) -> Layout:
        return self.mapping.layout

    def has_column(self, column: str) -> bool:
        return column in self.mapping.columns

    def get_column(self, column: str) -> pd.Series:
        return self.grid[self.mapping.columns[column].position]

    def make_empty_column(self, dtype: Any = object) -> pd.Series:
        return pd.Series(np.nan, self.grid.index, dtype=dtype)

    def get_text(self, column: str, na_values: Collection[str] = NA_VALUES) -> pd.Series:
        """Return a column as text, with NaN for `na_values` or if the sheet lacks the column."""
        if not self.has_column(column):
            return self.make_empty_column()
        return _to_text(self.get_column(column), na_values)

    def parse_text(
        self, column: str, parse: Callable[[str], Any], na_values: Collection[str] = NA_VALUES
    ) -> ParsedColumn:
        """Apply `parse` to each cell of a text column. An InputError becomes a diagnostic."""
        texts = self.get_text(column, na_values)
        if not self.has_column(column):
            return ParsedColumn(texts)
        values_by_text, diagnostics = {}, Diagnostics()
        for text in texts.dropna().unique():
            try:
                values_by_text[text] = parse(text)
            except InputError as error:
                problems = pd.Series(error.problem, texts.index[texts == text])
                diagnostics += self.diagnose_cells(column, problems, str, error.fix)
        values = map_unique(texts, lambda text: values_by_text.get(text, np.nan))
        return ParsedColumn(values, diagnostics)

    def parse_quantity(
        self, column: str, solid_g_cm3: float | pd.Series = TI64.solid.density_g_cm3
    ) -> ParsedColumn:
        """Convert a numeric column to the schema's unit, and check its range.

        `solid_g_cm3` is the density of each row's metal, for a lattice's density in g/cm³.
        """
        if not self.has_column(column):
            return ParsedColumn(self.make_empty_column(float))
        cells, header = self.get_column(column), self.mapping.columns[column].header
        values = convert_quantities(cells, header, self.mapping.decimal_mark)
        if header.is_in_g_cm3:
            values *= TI64.solid.density_g_cm3 / solid_g_cm3
        quantity, array = QUANTITIES[column], values.to_numpy()
        low, high = array.min(initial=np.inf), array.max(initial=0)
        if quantity.min_value <= low <= high <= quantity.max_value:  # false if there is a NaN
            return ParsedColumn(values)
        diagnostics = self.diagnose_cells(
            column,
            cells[values.isna() & has_value(cells)],
            lambda cell: f"{cell!r} is not a value in {quantity.unit or 'decimal form'}.",
            "Write a number, or leave the cell empty if the value is unknown.",
        )
        is_out_of_range = (values < quantity.min_value) | (values > quantity.max_value)
        examples = _UNIT_EXAMPLES.get(quantity.unit, "'hatch (µm)' or 'E (GPa)'")
        diagnostics += self.diagnose_cells(
            column,
            values[is_out_of_range],
            quantity.format_range_error,
            f"Correct it, or put its unit in the header, as in {examples}.",
        )
        return ParsedColumn(values.mask(is_out_of_range), diagnostics)

    def parse_unmapped_column(self, position: int) -> pd.Series:
        """Return a column outside the schema: as floats if all cells are numbers, else as text."""
        cells, decimal_mark = self.grid[position], self.mapping.decimal_mark
        if cells.dtype != object:
            return cells
        if _is_numeric(cells.head(MAX_TESTS), decimal_mark):
            values = parse_bare_numbers(cells, decimal_mark)
            if (values.notna() | (cells == "")).all():
                return values
        return _to_text(cells, {""})

    def diagnose_cells(
        self, column: str, invalid_values: pd.Series, format_problem: Callable[[Any], str], fix: str
    ) -> Diagnostics:
        """Return an error for each of `invalid_values`, or one warning if `column` is uncertain."""
        if invalid_values.empty:
            return Diagnostics()
        if column in self.mapping.certain_columns:
            is_numeric = invalid_values.dtype == float
            errors = {
                row_number: RowValidation(
                    RowStatus.INVALID,
                    format_problem(value),
                    fix,
                    column,
                    value if is_numeric else None,
                )
                for row_number, value in invalid_values.head(MAX_TESTS).items()
            }
            return Diagnostics(errors)
        title, other_count = self.mapping.get_title(column), len(invalid_values) - 1
        location = self.layout.format_location(invalid_values.index[0], title)
        others = f", like {other_count:,} more in that column" if other_count else ""
        problem = format_problem(invalid_values.iloc[0])
        return Diagnostics(warnings=(f"{location}: {problem} It counts as unknown{others}.",))

    def make_error(self, row_number: int, validation: RowValidation) -> InputError:
        """Return the exception for a row's failed validation, prefixed with its location."""
        title = self.mapping.get_title(validation.column)
        location = self.layout.format_location(row_number, title)
        fix = " ".join([validation.fix, *self.layout.sheet.warnings]).strip()
        return InputError(f"{location}: {validation.reason}", fix)


def read_cells(
    sheet: AnySheet,
    source: Source,
    required_columns: RequiredColumns = (),
    max_row_count: int = MAX_TESTS,
    ignored_columns: Collection[str] = (),
    schema: TableSchema = COMPRESSION_SCHEMA,
) -> Cells:
    """Return the cells of the table in `sheet`, with the column overrides of `source`.

    Raises
    ------
    NoTableError
        If the sheet is empty or lacks one of `required_columns`.
    InputError
        If the table is malformed, ambiguous, or longer than `max_row_count`.
    """
    layout = find_layout(sheet, schema)
    if not layout:
        raise NoTableError(f"{sheet.name} is empty.")
    grid, syntax_error = build_sample_grid(layout)
    candidates = find_candidates(layout, grid, source.columns)
    _validate_required_columns(layout, candidates, required_columns)
    if syntax_error:  # raised only now, since a sheet that holds no table may be malformed
        raise syntax_error
    mapping = map_columns(layout, grid, candidates, ignored_columns)
    if layout.is_truncated:
        numeric_positions = _find_numeric_positions(mapping, grid)
        full_grid = read_full_grid(layout, numeric_positions, mapping.decimal_mark)
        if full_grid.index.max() > max(grid.index, default=0):  # the further rows may be empty
            grid = full_grid
    remarks = find_remarks(mapping, grid)
    grid = grid.drop(remarks.index) if len(remarks) else grid
    if len(grid) > max_row_count:
        raise make_row_limit_error(sheet, max_row_count)
    has_results = mapping.columns.keys() & schema.results
    summary_rows = find_summary_rows(mapping, grid) if has_results else grid.index[:0]
    grid = grid.drop(summary_rows) if len(summary_rows) else grid
    return Cells(mapping, grid, remarks[remarks != ""], summary_rows)


def read_source_cells(
    source: Source,
    required_columns: RequiredColumns,
    max_row_count: int = MAX_TESTS,
    ignored_columns: Collection[str] = (),
    schema: TableSchema = COMPRESSION_SCHEMA,
) -> tuple[list[Cells], list[str]]:
    """Return `read_cells` of each sheet that holds a table, and a note on each other sheet."""
    tables, errors = [], []
    for sheet in source.read_sheets():
        try:
            cells = read_cells(
                sheet, source, required_columns, max_row_count, ignored_columns, schema
            )
        except InputError as error:
            if isinstance(sheet, Sheet) and not (source.encoding or "utf" in sheet.encoding):
                hint = f"It was decoded as {sheet.encoding}; if that is wrong, give the encoding."
                error.fix = f"{error.fix} {hint}".strip()
                error.fields += ("encoding",)
            if not isinstance(error, NoTableError):
                raise
            errors.append(error)
        else:
            tables.append(cells)
    if not tables:
        raise NoTableError(
            "\n".join(error.problem for error in errors) or f"{source.path} is empty.",
            next((error.fix for error in errors if error.fix), "Name a file that holds a table."),
            next((error.fields for error in errors if error.fields), ()),
        )
    return tables, [f"Left out a sheet. {error.problem}" for error in errors]


def _validate_required_columns(
    layout: Layout, candidates: ColumnCandidates, required_columns: RequiredColumns
) -> None:
    for group in required_columns:
        if not any(map(candidates.has_column, group)):
            raise NoTableError(
                f"{layout.sheet.name} has no column for {' or '.join(group[:2])}. Its header is: "
                f"{', '.join(layout.titles)[:_MAX_QUOTED_HEADER_LENGTH]}.",
                f'Add one, or say which it is, as in "{group[0]}=HEADER".',
                "columns",
            )


def _find_numeric_positions(mapping: ColumnMapping, sample: pd.DataFrame) -> list[int]:
    """Return the mapped quantities, and the unmapped columns whose sample holds only numbers."""
    mapped = {candidate.position: column for column, candidate in mapping.columns.items()}
    return [
        position
        for position, cells in sample.items()
        if mapped.get(position) in QUANTITIES
        or (position not in mapped and cells.any() and _is_numeric(cells, mapping.decimal_mark))
    ]


def _is_numeric(cells: pd.Series, decimal_mark: str) -> bool:
    cells = cells[cells != ""]
    is_number = parse_bare_numbers(cells, decimal_mark).notna()
    return bool(is_number.all() and not cells.str.match(_IDENTIFIER).any())


def _to_text(cells: pd.Series, na_values: Collection[str]) -> pd.Series:
    return map_unique(cells, lambda cell: np.nan if cell in na_values else unescape_formula(cell))
