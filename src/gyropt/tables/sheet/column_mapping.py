"""Mapping of a sheet's columns to the schema, from their headers, their cells and overrides."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from gyropt.core import (
    ARCHITECTURE,
    CELL,
    CONDITION,
    DENSITY,
    LAB,
    LAYER,
    MATERIAL,
    MEASURED_DENSITY,
    MODULUS,
    PROCESS,
    PROPERTIES,
    SETTINGS,
    SPECIMEN,
    STRAIN_METHOD,
    SURFACE,
    TI64,
    UNLOADING_MODULUS,
    InputError,
    match_alloy,
    normalize_name,
    parse_strain_method,
)
from gyropt.tables.schema import (
    DEFAULT_HEADER,
    OPTIONAL_COLUMNS,
    QUANTITIES,
    RIG_CORRECTED,
    TYPICAL_RANGES,
    get_label,
)
from gyropt.tables.sheet.categories import (
    is_alloy_column,
    is_alloy_name,
    is_lattice_column,
    is_surface_column,
    parse_lattice_name,
)
from gyropt.tables.sheet.fatigue_headers import FATIGUE_SCHEMA
from gyropt.tables.sheet.headers import COMPRESSION_SCHEMA, HeaderMatch
from gyropt.tables.sheet.layout import Layout, find_layout
from gyropt.tables.sheet.values import convert_quantities, drop_missing
from gyropt.tables.sources import Source, Tables, to_sources
from gyropt.tabular import (
    AmbiguousNumberError,
    detect_decimal_mark,
    split_header,
    strip_uncertainty,
)

_PRIMARY_INPUTS = [LAB, *SETTINGS, *PROPERTIES]
_SECONDARY_INPUTS = [MEASURED_DENSITY, UNLOADING_MODULUS, MATERIAL, CONDITION, STRAIN_METHOD]
_SCHEMAS = COMPRESSION_SCHEMA, FATIGUE_SCHEMA
_MIN_WALL_MM = 0.095  # `t` stands for a wall thickness as often as for a layer thickness
_AGREEMENT_TOLERANCE = 0.02  # two columns of one quantity may be rounded differently


class AmbiguousColumnError(InputError):
    """Both of `titles` could be the schema's `column`, and their cells differ."""

    def __init__(self, sheet_name: str, column: str, titles: list[str]) -> None:
        first, second = (f"column {text}" if text.isdecimal() else repr(text) for text in titles)
        super().__init__(
            f"{sheet_name}: both {first} and {second} could be the {get_label(column)}, and they "
            "disagree.",
            f'Say which it is, as in "{column}={titles[0]}", or rename the other.',
            "columns",
        )
        self.column, self.titles, self.args = column, titles, (sheet_name, column, titles)


@dataclass(frozen=True)
class ColumnCandidate:
    """The sheet's column at `position`, interpreted as `header`."""

    position: int
    header: HeaderMatch


@dataclass(frozen=True)
class ColumnCandidates:
    """Every possible interpretation of a sheet's columns.

    Attributes
    ----------
    by_column
        The candidates for each schema column that has any.
    overrides
        The user's choice for some schema columns. None disables the column.
    lattice_positions
        The columns that name an architecture, a surface or both. There may be any number.
    """

    by_column: Mapping[str, list[ColumnCandidate]]
    overrides: Mapping[str, ColumnCandidate | None]
    lattice_positions: list[int]

    def has_column(self, column: str) -> bool:
        return bool(self.lattice_positions) if column == ARCHITECTURE else column in self.by_column


@dataclass(frozen=True, eq=False)
class ColumnMapping:
    """The selected interpretation of a sheet's columns.

    Attributes
    ----------
    layout, candidates
        The inputs of the selection.
    decimal_mark
        Of the numeric columns.
    certain_columns
        The schema columns whose mapping is certain, so that an invalid cell is an error and not
        a warning.
    columns
        The selected candidate for each schema column that the sheet has.
    rejections
        By position, the reason why a column with a matching header was not selected.
    """

    layout: Layout
    candidates: ColumnCandidates
    decimal_mark: str
    certain_columns: frozenset[str]
    columns: Mapping[str, ColumnCandidate]
    rejections: Mapping[int, str]

    def get_title(self, column: str) -> str:
        """Return the sheet's title for a schema column, or `column` if it is not mapped."""
        candidate = self.columns.get(column)
        return self.layout.titles[candidate.position] if candidate else column

    def get_positions(self, columns: Collection[str]) -> list[int]:
        """Return the positions of those of `columns` that are mapped."""
        return [self.columns[column].position for column in self.columns if column in columns]


def with_columns(
    tables: Tables, columns: Mapping[str, str] | None = None, *, encoding: str | None = None
) -> list[Source]:
    """Return `tables` with overrides for their column mapping: `{"modulus": "Measured E"}`.

    Parameters
    ----------
    tables
        Paths or DataFrames.
    columns
        A key is any recognised name of a column, with a unit if the header has none. A value is a
        header, a column's number, or "" for no column.
    encoding
        The codec of text files that are not UTF-8, such as "cp949". The default is detected.

    Returns
    -------
    list of Source
        Accepted wherever a list of tables is.

    Raises
    ------
    InputError
        If a key names no column of the schema, or a value is in none of the tables.
    """
    sources, columns = to_sources(tables, encoding), columns or {}
    layouts = [
        layout
        for source in sources
        if columns and (not isinstance(source.table, Path) or source.table.exists())
        for sheet in source.read_sheets()
        for schema in _SCHEMAS
        if (layout := find_layout(sheet, schema))
    ]
    for name, title in columns.items():
        _validate_override_name(name)
        if title and not any(layout.find_positions(title) for layout in layouts):
            titles = dict.fromkeys(title for layout in layouts for title in layout.titles if title)
            fix = f"Choose from: {', '.join(titles)}." if titles else "Give the table that has it."
            raise InputError(f"No table has a column {title!r}.", fix, "columns")
    return [replace(source, columns={**source.columns, **columns}) for source in sources]


def find_candidates(
    layout: Layout, sample: pd.DataFrame, user_columns: Mapping[str, str]
) -> ColumnCandidates:
    """Return the candidates from the headers, the cells of `sample`, and `Source.columns`."""
    overrides = _resolve_overrides(layout, user_columns)
    by_column, lattice_positions = defaultdict[str, list[ColumnCandidate]](list), []
    for column, override in overrides.items():
        if override and column in (ARCHITECTURE, SURFACE):
            lattice_positions.append(override.position)
        elif override:
            by_column[column].append(override)
    overridden = {override.position for override in overrides.values() if override}
    headers = {i: header for i, header in enumerate(layout.headers) if i not in overridden}

    def get_cells(position: int) -> pd.Series:
        return drop_missing(sample[position])

    def has_alloys(position: int) -> bool:
        return is_alloy_column(layout.titles[position], get_cells(position))

    for position, header in headers.items():
        if not header:
            continue
        if header.column in (ARCHITECTURE, SURFACE):
            if not header.is_ambiguous or is_lattice_column(get_cells(position)):
                lattice_positions.append(position)
        elif header.column == CELL and is_surface_column(get_cells(position), allow_letters=True):
            lattice_positions.append(position)
        elif header.column not in overrides:
            by_column[header.column].append(ColumnCandidate(position, header))

    # If no column with a recognised header gives the surface, one with any other header may.
    names = (parse_lattice_name(cell) for i in lattice_positions for cell in get_cells(i).unique())
    if SURFACE not in overrides and not any(name.surface for name in names):
        lattice_positions += [
            i for i, header in headers.items() if not header and is_surface_column(get_cells(i))
        ]

    # Likewise the alloy. The column of specimen names is kept; `rows` searches it for the alloy.
    if MATERIAL not in overrides and not any(
        has_alloys(candidate.position)
        or (not candidate.header.is_ambiguous and len(get_cells(candidate.position)))
        for candidate in by_column[MATERIAL]
    ):
        alloy_positions = [
            i
            for i, header in headers.items()
            if i not in lattice_positions and _is_possible_alloy_header(header) and has_alloys(i)
        ]
        if alloy_positions:
            best = max(alloy_positions, key=lambda position: get_cells(position).nunique())
            for column, candidates in by_column.items():
                by_column[column] = [other for other in candidates if other.position != best]
            by_column[MATERIAL] = [ColumnCandidate(best, HeaderMatch(MATERIAL))]

    # In a table with no designed density, the measured density stands in for it.
    if not by_column[DENSITY] and MEASURED_DENSITY not in overrides:
        measured = by_column[MEASURED_DENSITY]
        moved = [c for c in measured if layout.titles[c.position] != MEASURED_DENSITY] or measured
        by_column[DENSITY] = [replace(c, header=replace(c.header, column=DENSITY)) for c in moved]
        by_column[MEASURED_DENSITY] = [c for c in measured if c not in moved]
    non_empty = {column: candidates for column, candidates in by_column.items() if candidates}
    return ColumnCandidates(non_empty, overrides, lattice_positions)


def map_columns(
    layout: Layout,
    sample: pd.DataFrame,
    candidates: ColumnCandidates,
    ignored_columns: Collection[str] = (),
) -> ColumnMapping:
    """Select one of `candidates` for each schema column but `ignored_columns`.

    Raises
    ------
    AmbiguousColumnError
        If two equally likely candidates for a model's input disagree.
    InputError
        If a selected column has an incompatible unit, or the decimal mark is ambiguous.
    """
    by_column = {
        column: column_candidates
        for column, column_candidates in candidates.by_column.items()
        if column not in ignored_columns
    }
    numeric_positions = [c.position for column in QUANTITIES for c in by_column.get(column, [])]
    decimal_mark = _detect_sheet_decimal_mark(layout, sample, numeric_positions)
    exact_titles = set(layout.titles) & {*OPTIONAL_COLUMNS, UNLOADING_MODULUS}
    certain = frozenset({*DEFAULT_HEADER, RIG_CORRECTED, *candidates.overrides, *exact_titles})
    certain = certain.union(layout.schema.strict_columns)
    selector = _CandidateSelector(layout, sample, candidates, decimal_mark, certain)
    columns = _map_lattice_columns(layout, sample, candidates)
    rejections: dict[int, str] = {}
    for column in by_column:
        selected, column_rejections = selector.select_candidate(column)
        rejections |= column_rejections
        if selected:
            _validate_unit(layout, selected)
            columns[column] = selected
    return ColumnMapping(layout, candidates, decimal_mark, certain, columns, rejections)


@dataclass(frozen=True, eq=False)
class _CandidateSelector:
    """Ranks the candidates for a schema column by their headers and their cells in `sample`."""

    layout: Layout
    sample: pd.DataFrame
    candidates: ColumnCandidates
    decimal_mark: str
    certain_columns: frozenset[str]

    def select_candidate(self, column: str) -> tuple[ColumnCandidate | None, dict[int, str]]:
        """Return the shortlisted candidate with most values, and why each other was rejected."""
        if override := self.candidates.overrides.get(column):
            return override, {}
        titles = self.layout.titles
        shortlist, rejections = self._make_shortlist(column)
        if not shortlist:
            return None, rejections
        best = max(shortlist, key=lambda c: (len(self._get_cells(c)), not c.header.is_porosity))
        # A table that gyropt wrote may carry any columns of the user's, and must still open.
        is_primary = column in (*_PRIMARY_INPUTS, *self.layout.schema.strict_columns)
        if is_primary or (column in _SECONDARY_INPUTS and DENSITY not in titles):
            for other in shortlist:
                if other != best and not self._is_redundant(other, best):
                    pair = [self._get_unique_title(best), self._get_unique_title(other)]
                    raise AmbiguousColumnError(self.layout.sheet.name, column, pair)
        reason = f"the {get_label(column)} is taken from {titles[best.position]!r}"
        return best, {
            other.position: rejections.get(other.position, reason)
            for other in self.candidates.by_column[column]
            if other != best
        }

    def _make_shortlist(self, column: str) -> tuple[list[ColumnCandidate], dict[int, str]]:
        """Return the most likely candidates, and the reasons of those whose unit or cells misfit.

        The schema's exact name ranks first. Among the rest, unambiguous headers rank first.
        """
        candidates, is_certain = self.candidates.by_column[column], column in self.certain_columns
        exact = [c for c in candidates if self.layout.titles[c.position] == column]
        if is_certain and exact:
            return exact, {}
        rejections = {c.position: reason for c in candidates if (reason := self._find_mismatch(c))}
        compatible = [c for c in candidates if c.position not in rejections]
        if not compatible:  # an unambiguous header is kept, so that its cells are reported
            unambiguous = [c for c in candidates if not c.header.is_ambiguous]
            return unambiguous[:1] if is_certain else [], rejections
        filled = [c for c in compatible if len(self._get_cells(c))] or compatible
        if column == MODULUS:  # the ambiguous `E` is as common as any full name
            return filled, rejections
        return [c for c in filled if not c.header.is_ambiguous] or filled, rejections

    def _find_mismatch(self, candidate: ColumnCandidate) -> str:
        """Return why the unit or the cells contradict the candidate's header, or ""."""
        header, cells = candidate.header, self._get_cells(candidate)
        if header.column == STRAIN_METHOD and not _is_majority(cells.map(_is_strain_method)):
            return "its cells name no strain method"
        if header.column == MATERIAL and header.is_ambiguous and not _has_possible_alloys(cells):
            return "its cells name no alloy"
        if header.column not in QUANTITIES:
            return ""
        quantity = QUANTITIES[header.column]
        if header.unit_factor is None:
            return f"{header.unit!r} is not a unit of {quantity.label}"
        is_letter = len(split_header(self.layout.titles[candidate.position])[0]) == 1
        is_only_setting = self.candidates.by_column.keys() & PROCESS == {header.column}
        if is_letter and not header.unit and is_only_setting:
            return "one letter needs a unit, or other laser settings beside it"
        min_value, max_value = quantity.min_value, quantity.max_value
        if header.is_ambiguous or header.column not in self.certain_columns:
            min_value, max_value = TYPICAL_RANGES.get(header.column, (min_value, max_value))
        if is_letter and header.column == LAYER:
            max_value = _MIN_WALL_MM
        values = convert_quantities(cells, header, self.decimal_mark)
        if _is_majority(values.between(min_value, max_value)):
            return ""
        if header.column == MEASURED_DENSITY and _is_majority(values > max_value):
            return "it looks like the density of the metal itself, not of the lattice"
        return f"its values do not fit the {quantity.label} in {header.unit or quantity.unit}"

    def _is_redundant(self, other: ColumnCandidate, best: ColumnCandidate) -> bool:
        """Return whether every value of `other` agrees with `best` in the same row."""
        if best.header.column not in QUANTITIES:
            other_names = self._get_cells(other).map(normalize_name)
            best_names = self.sample[best.position][other_names.index].map(normalize_name)
            return other_names.tolist() == best_names.tolist()
        best_values, other_values = (
            convert_quantities(self.sample[candidate.position], candidate.header, self.decimal_mark)
            for candidate in (best, other)
        )
        is_close = np.isclose(best_values, other_values, rtol=_AGREEMENT_TOLERANCE)
        return bool((is_close | other_values.isna()).all())

    def _get_unique_title(self, candidate: ColumnCandidate) -> str:
        """Return the column's title or, if another column has the same title, its number."""
        title = self.layout.titles[candidate.position]
        return title if self.layout.titles.count(title) == 1 else str(candidate.position + 1)

    def _get_cells(self, candidate: ColumnCandidate) -> pd.Series:
        return drop_missing(self.sample[candidate.position])


def _map_lattice_columns(
    layout: Layout, sample: pd.DataFrame, candidates: ColumnCandidates
) -> dict[str, ColumnCandidate]:
    """Select the main column for the architecture and for the surface; edits are written there."""
    columns = {
        column: override
        for column in (ARCHITECTURE, SURFACE)
        if (override := candidates.overrides.get(column))
    }
    titles, overridden = layout.titles, {override.position for override in columns.values()}
    for position in sorted(candidates.lattice_positions, key=lambda i: titles[i] != ARCHITECTURE):
        names = [parse_lattice_name(cell) for cell in drop_missing(sample[position]).unique()]
        if titles[position] == ARCHITECTURE or any(name.architecture for name in names):
            column = ARCHITECTURE
        elif names:
            column = SURFACE
        else:
            column = (layout.headers[position] or HeaderMatch(SURFACE)).column
        if position not in overridden:
            columns.setdefault(column, ColumnCandidate(position, HeaderMatch(column)))
    return columns


def _detect_sheet_decimal_mark(layout: Layout, sample: pd.DataFrame, positions: list[int]) -> str:
    has_comma = any("," in "".join(sample[position].tolist()) for position in positions)
    if layout.sheet.separator in (None, ",") and not has_comma:
        return "."
    cells_by_number = {
        strip_uncertainty(cell): (position, cell)
        for position in positions
        for cell in sample[position].unique()
    }
    try:
        return detect_decimal_mark(cells_by_number, layout.sheet.separator)
    except AmbiguousNumberError as error:
        position, cell = cells_by_number[error.cell]
        row_number = (sample[position] == cell).idxmax()
        location = layout.format_location(row_number, layout.titles[position])
        raise InputError(f"{location}: {error.problem}", error.fix) from None


def _validate_unit(layout: Layout, candidate: ColumnCandidate) -> None:
    header = candidate.header
    if header.column in QUANTITIES and header.unit_factor is None:
        raise InputError(
            f"{layout.sheet.name}, column {layout.titles[candidate.position]!r}: "
            f"{header.unit!r} is not a unit of {get_label(header.column)}.",
            f"Give it in {QUANTITIES[header.column].unit}, or rename the column if it is "
            "something else.",
        )


def _validate_override_name(name: str) -> None:
    if not any(schema.match_header(name) for schema in _SCHEMAS):
        choices = ", ".join([*DEFAULT_HEADER, *OPTIONAL_COLUMNS, *FATIGUE_SCHEMA.strict_columns])
        raise InputError(f"gyropt has no column {name!r}.", f"Choose from {choices}.", "columns")


def _resolve_overrides(
    layout: Layout, user_columns: Mapping[str, str]
) -> dict[str, ColumnCandidate | None]:
    """Return the overrides by schema column. One whose title is not in this sheet is skipped."""
    overrides: dict[str, ColumnCandidate | None] = {}
    for name, title in user_columns.items():
        _validate_override_name(name)
        if not (header := layout.schema.match_header(name)):
            continue  # it is meant for another kind of table
        header, positions = replace(header, is_ambiguous=False), layout.find_positions(title)
        if len(positions) > 1:
            raise InputError(
                f"{layout.sheet.name} has several columns called {title!r}.",
                f"Give its number instead: {' or '.join(str(i + 1) for i in positions)}.",
                "columns",
            )
        if positions:
            header = _apply_sheet_unit(header, layout, positions[0])
            overrides[header.column] = ColumnCandidate(positions[0], header)
        elif not title:
            overrides[header.column] = None
    return overrides


def _apply_sheet_unit(header: HeaderMatch, layout: Layout, position: int) -> HeaderMatch:
    """Prefer the sheet's unit to the override's: `youngs_modulus_mpa` may map to `E (GPa)`."""
    sheet_header, title = layout.headers[position], layout.titles[position]
    unit = sheet_header.unit if sheet_header else split_header(title)[1] or layout.units[position]
    header = replace(header, is_porosity=header.is_porosity or "poros" in title.casefold())
    if unit and header.column in QUANTITIES and replace(header, unit=unit).unit_factor:
        return replace(header, unit=unit)
    return header


def _is_possible_alloy_header(header: HeaderMatch | None) -> bool:
    return not header or (header.is_ambiguous and header.column not in (*QUANTITIES, SPECIMEN))


def _is_majority(mask: pd.Series) -> bool:
    """Return whether `mask` is empty or over half true, so that one typo changes no mapping."""
    return 2 * mask.sum() > len(mask) or mask.empty


def _has_possible_alloys(cells: pd.Series) -> bool:
    """Accept a single cell of another alloy, whose row would otherwise count as Ti-6Al-4V."""
    other_alloys = set(map(match_alloy, cells.unique())) - {None, TI64}
    return bool(other_alloys) or _is_majority(cells.map(is_alloy_name))


def _is_strain_method(text: str) -> bool:
    with suppress(InputError):
        return bool(parse_strain_method(text))
    return False
