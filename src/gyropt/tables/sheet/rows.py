"""Parsing of a sheet's cells into rows with the schema's names and units."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gyropt.core import (
    ARCHITECTURE,
    BUILD,
    CELL,
    CONDITION,
    CROSSHEAD,
    CURVE_ID,
    DENSITY,
    DOI,
    LAB,
    MATERIAL,
    PROPERTIES,
    SETTINGS,
    SOURCE,
    SPECIMEN,
    STRAIN_METHOD,
    SURFACE,
    TI64,
    UNLOADING_MODULUS,
    Alloy,
    parse_condition,
    parse_strain_method,
)
from gyropt.tables.csv_format import unescape_formula
from gyropt.tables.schema import (
    CONFIRMED,
    PUBLISHED,
    RESULTS,
    RIG_CORRECTED,
    SIZES,
    WEIGHING,
    RowStatus,
    RowValidation,
    select_confirmed,
)
from gyropt.tables.sheet.cells import Cells, Diagnostics, ParsedColumn
from gyropt.tables.sheet.device_rows import parse_devices
from gyropt.tables.sheet.headers import DIMENSIONS
from gyropt.tables.sheet.lattice_types import parse_lattices, parse_materials
from gyropt.tables.sheet.measured_density import parse_density_columns
from gyropt.tables.sheet.row_filters import find_hidden_rows, find_marked_rows
from gyropt.tables.sheet.values import NA_NAMES, NA_VALUES, has_value, map_unique, parse_boolean
from gyropt.tables.sources import FrameSheet, Source

_CORRECTED_SUFFIX = " (rig-corrected)"  # stored plans may have this after the name of a lab
_JOIN_KEYS = ("id", "name")  # they name the specimen, but users also join their tables on them
_NA_CONDITIONS = NA_VALUES - {"none", "None", "NONE"}  # no heat treatment is a condition
_IDENTIFIER_NA_VALUES = {SPECIMEN: NA_NAMES, DOI: NA_VALUES, CURVE_ID: NA_VALUES}
_MEDIAN_TOLERANCE = 1e-7


@dataclass(frozen=True, eq=False)
class SheetRows:
    """The parsed tests of one sheet.

    Attributes
    ----------
    source, cells
        What was parsed.
    values
        The rows, by row number. `lab` is NaN where a row names none.
    validations
        By row number, for each row that is not a valid test when it is judged alone.
    warnings
        Messages about values that were ignored or inferred.
    """

    source: Source
    cells: Cells
    values: pd.DataFrame
    validations: Mapping[int, RowValidation]
    warnings: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.cells.layout.sheet.name


def parse_rows(
    cells: Cells, user_alloys: Sequence[Alloy], *, requires_density: bool = True
) -> tuple[pd.DataFrame, Diagnostics]:
    """Return the schema's columns and then the sheet's other columns, by row number."""
    architectures, surfaces, diagnostics = parse_lattices(cells)
    materials, alloys, material_diagnostics = parse_materials(cells, user_alloys)
    solid_g_cm3 = map_unique(
        materials, lambda name: alloys.get(name, TI64).solid.density_g_cm3, float
    )
    labs = cells.get_text(LAB, NA_NAMES)
    has_suffix = map_unique(labs, lambda lab: str(lab).endswith(_CORRECTED_SUFFIX), bool)
    if has_suffix.any():
        labs = labs.mask(has_suffix, labs[has_suffix].str.removesuffix(_CORRECTED_SUFFIX))

    parsed = {LAB: ParsedColumn(labs), ARCHITECTURE: ParsedColumn(architectures)}
    for column in [*SETTINGS, *filter(cells.has_column, RESULTS)]:
        parsed[column] = cells.parse_quantity(column, solid_g_cm3)
    for column in filter(cells.has_column, (RIG_CORRECTED, CONFIRMED)):
        parsed[column] = cells.parse_text(column, parse_boolean)
    parsed |= {
        SURFACE: ParsedColumn(surfaces),
        MATERIAL: ParsedColumn(materials),
        CONDITION: cells.parse_text(CONDITION, parse_condition, _NA_CONDITIONS),
        STRAIN_METHOD: cells.parse_text(STRAIN_METHOD, parse_strain_method),
        BUILD: ParsedColumn(cells.get_text(BUILD)),
    }
    columns = {name: column.values for name, column in parsed.items()}
    diagnostics += sum((column.diagnostics for column in parsed.values()), material_diagnostics)

    if RIG_CORRECTED in columns or has_suffix.any():
        is_corrected = columns.get(RIG_CORRECTED, cells.make_empty_column()).mask(has_suffix, True)
        columns[STRAIN_METHOD] = _apply_rig_correction(columns[STRAIN_METHOD], is_corrected)
    density_columns, density_diagnostics = parse_density_columns(cells, columns[CELL], solid_g_cm3)
    columns |= density_columns
    for column in filter(cells.has_column, _IDENTIFIER_NA_VALUES):
        columns[column] = cells.get_text(column, _IDENTIFIER_NA_VALUES[column])
    values = pd.DataFrame(_add_passthrough_columns(cells, columns), cells.grid.index, copy=False)
    diagnostics += density_diagnostics
    if requires_density:
        diagnostics += diagnose_missing(cells, values, DENSITY, "the cell is empty.")
    return values, diagnostics


def parse_tests(source: Source, cells: Cells, user_alloys: Sequence[Alloy]) -> SheetRows:
    """Parse `cells` as tests, which also need an architecture and a measured result."""
    values, diagnostics = parse_rows(cells, user_alloys)
    for position, column in enumerate(PROPERTIES, values.columns.get_loc(SETTINGS[-1]) + 1):
        if column not in values:
            values.insert(position, column, np.nan)
    values = assign_sources(values, cells.layout.location_prefix)
    problem = "the row does not say sheet or network."
    diagnostics += diagnose_missing(cells, values, ARCHITECTURE, problem)
    diagnostics += _diagnose_predictions(cells, values)

    validations = diagnostics.validations
    for row_number in values.index[~_has_result_cell(cells, values)]:
        validations[row_number] = _validate_pending_row(cells, validations.get(row_number))
    confirmed, marked = select_confirmed(values), find_marked_rows(cells.mapping, cells.grid)
    device_columns, device_validations = parse_devices(cells)
    if device_validations:
        values = values.assign(**device_columns)
        validations |= device_validations | {
            row_number: validation
            for row_number, validation in diagnostics.validations.items()
            if row_number in device_validations
        }
        marked = {n: validation for n, validation in marked.items() if n not in device_validations}
        marked |= find_marked_rows(cells.mapping, cells.grid, allow_any_load=True)
    validations |= {row_number: marked[row_number] for row_number in marked.keys() - confirmed}
    validations |= find_hidden_rows(cells.mapping, cells.grid)
    return SheetRows(source, cells, values, validations, diagnostics.warnings)


def assign_sources(values: pd.DataFrame, location_prefix: str) -> pd.DataFrame:
    """Return `values` with `source`, each row's location, as the last column."""
    locations = (f"{location_prefix} {row_number}" for row_number in values.index)
    array = np.fromiter(locations, object, len(values))
    sources = pd.Series(array, values.index, dtype=object, copy=False)
    if SOURCE in values:
        values, sources = values.drop(columns=SOURCE), values[SOURCE].fillna(sources)
    return values.assign(**{SOURCE: sources})


def find_passthrough_positions(cells: Cells) -> list[int]:
    """Return the positions of the columns that are kept under the user's titles."""
    mapping, titles = cells.mapping, cells.layout.titles
    passthrough_sizes = {*SIZES, DIMENSIONS} - {*WEIGHING}
    renamed = {
        candidate.position
        for column, candidate in mapping.columns.items()
        if column not in passthrough_sizes
        and titles[candidate.position].casefold() not in _JOIN_KEYS
    }
    return sorted(set(range(len(titles))) - renamed - set(mapping.candidates.lattice_positions))


def _apply_rig_correction(methods: pd.Series, is_corrected: pd.Series) -> pd.Series:
    """Return the strain methods implied by `is_corrected`, which is NaN where it is unknown."""
    methods = methods.mask(methods.isna() & is_corrected.notna(), CROSSHEAD)
    return methods.mask((methods == CROSSHEAD) & is_corrected.eq(True), "corrected")


def _add_passthrough_columns(
    cells: Cells, schema_columns: Mapping[str, pd.Series]
) -> dict[str, pd.Series]:
    layout, columns = cells.layout, dict(schema_columns)
    # A DataFrame from `load_tests` records where its rows came from, which is still valid.
    has_provenance = isinstance(layout.sheet, FrameSheet) and SOURCE in layout.titles
    for position in find_passthrough_positions(cells):
        title, texts = unescape_formula(layout.titles[position]), cells.grid[position]
        if has_provenance and title in (SOURCE, PUBLISHED):
            columns[title] = texts.where(has_value(texts)) if title == SOURCE else texts == "True"
        elif title or has_value(texts).any():
            is_available = title and title not in [*columns, *RESULTS, SOURCE, PUBLISHED]
            name = title if is_available else format_numbered_title(title, position)
            columns[name] = cells.parse_unmapped_column(position)
    return columns


def format_numbered_title(title: str, position: int) -> str:
    """Return the name of a passthrough column whose title is empty or already in use."""
    return f"{title} (column {position + 1})".strip()


def diagnose_missing(cells: Cells, values: pd.DataFrame, column: str, problem: str) -> Diagnostics:
    missing = values[column][values[column].isna()]
    return cells.diagnose_cells(
        column, missing, lambda _: problem, "Fill it in, or remove the row."
    )


def _diagnose_predictions(cells: Cells, values: pd.DataFrame) -> Diagnostics:
    """Detect gyropt's own output, whose medians are the geometric means of their intervals."""
    diagnostics = Diagnostics()
    for column in PROPERTIES:
        bound_columns = [f"{column}_low", f"{column}_high"]
        if set(bound_columns) <= set(values):
            low, high = (pd.to_numeric(values[name], "coerce") for name in bound_columns)
            is_median = (values[column] / (low * high) ** 0.5 - 1).abs() < _MEDIAN_TOLERANCE
            diagnostics += cells.diagnose_cells(
                column,
                values[column][is_median],
                lambda _: "this is a prediction.",
                "Put the measured value in its place.",
            )
    return diagnostics


def _has_result_cell(cells: Cells, values: pd.DataFrame) -> pd.Series:
    """Return a mask of the rows with a result, even an invalid one, unless that was ignored."""
    mask = pd.Series(False, values.index)
    for column in filter(cells.has_column, RESULTS):
        is_certain = column in cells.mapping.certain_columns or column != UNLOADING_MODULUS
        mask |= has_value(cells.get_column(column)) if is_certain else values[column].notna()
    return mask


def _validate_pending_row(cells: Cells, validation: RowValidation | None) -> RowValidation:
    """Return the status of a row with no result, whose errors must not reject the table."""
    if not validation or validation.status != RowStatus.INVALID:
        return RowValidation(RowStatus.PENDING, "no result yet.")
    title = cells.mapping.get_title(validation.column)
    reason = f"no result yet, and in its column {title!r}, {validation.reason}"
    return RowValidation(RowStatus.EXCLUDED, reason, validation.fix, validation.column)
