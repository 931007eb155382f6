"""The measured density of each row: as stated, or derived from the specimen's mass and size."""

import numpy as np
import pandas as pd

from gyropt.core import (
    AREA,
    CURVE_ID,
    DEPTH,
    DIAMETER,
    HEIGHT,
    LENGTH,
    MASS,
    MEASURED_DENSITY,
    MEASURED_SIZE_SOURCES,
    SIZE_SOURCE,
    SPECIMEN,
    VOLUME,
    WIDTH,
    InputError,
    SizeSource,
    normalize_name,
    parse_size,
)
from gyropt.tables.schema import PLANNED_NAME_PATTERN, QUANTITIES, WEIGHING
from gyropt.tables.sheet.cells import Cells, Diagnostics, ParsedColumn
from gyropt.tables.sheet.headers import DIMENSIONS, get_column_unit_factor
from gyropt.tables.sheet.values import map_unique

DENSITY_TOLERANCE = 0.005  # a stated density may be rounded to three digits
_SIZE_TOLERANCE = 5e-4  # a spreadsheet may save a planned size with only four digits
_MM3_PER_CM3 = 1_000
_DIAMETER_SIGNS = "Øø⌀φΦ"


def compute_density_pct[Value: (float, pd.Series)](
    mass_g: Value, volume_mm3: Value, solid_g_cm3: Value
) -> Value:
    """Return the percentage of a specimen's outer volume that is metal."""
    return 100 * mass_g / (solid_g_cm3 * volume_mm3 / _MM3_PER_CM3)


def parse_density_columns(
    cells: Cells, cell_size_mm: pd.Series, solid_g_cm3: pd.Series
) -> tuple[dict[str, pd.Series], Diagnostics]:
    """Return the measured density, and the mass, size and size source where the sheet has them.

    No density is derived from a planned size. A stated density takes precedence over the derived
    one unless the row declares its size as measured. Rows with a derived density are given that
    declaration, so that the density in a copy of them still follows its mass.
    """
    stated_pct, diagnostics = cells.parse_quantity(MEASURED_DENSITY, solid_g_cm3)
    columns = {}
    for column in filter(cells.has_column, WEIGHING):
        columns[column], column_diagnostics = cells.parse_quantity(column)
        diagnostics += column_diagnostics
    if not columns and not cells.has_column(SIZE_SOURCE):
        return {MEASURED_DENSITY: stated_pct}, diagnostics

    sources, source_diagnostics = cells.parse_text(SIZE_SOURCE, _parse_size_source)
    diagnostics += source_diagnostics
    if AREA in columns and HEIGHT in columns:
        sources = _infer_size_sources(cells, sources, columns[AREA], columns[HEIGHT], cell_size_mm)
    derived_pct = cells.make_empty_column(float)
    if MASS in columns:
        volume_mm3, volume_diagnostics = _parse_volumes_mm3(cells)
        derived_pct = compute_density_pct(columns[MASS], volume_mm3, solid_g_cm3)
        mass_g = columns[MASS][stated_pct.isna()].dropna()
        diagnostics += volume_diagnostics + _diagnose_masses(cells, mass_g, derived_pct, sources)
    is_derived = _is_in_range(derived_pct) & (
        sources.isin(MEASURED_SIZE_SOURCES) | (sources.isna() & stated_pct.isna())
    )
    diagnostics += _diagnose_disagreement(cells, stated_pct, derived_pct, is_derived)
    sources = sources.mask(is_derived & sources.isna(), SizeSource.MEASURED.value)
    if cells.has_column(SIZE_SOURCE) or sources.notna().any():
        columns[SIZE_SOURCE] = sources
    return {MEASURED_DENSITY: derived_pct.where(is_derived, stated_pct), **columns}, diagnostics


def has_dimensions(cells: Cells, row_number: int) -> bool:
    """Return whether the row's dimensions give a volume, whatever their source."""
    return bool(pd.notna(_parse_volumes_mm3(cells).values[row_number]))


def _parse_size_source(text: str) -> str:
    if normalize_name(text) not in SizeSource:
        raise InputError(f"size_source must be one of {', '.join(SizeSource)}, got {text!r}.")
    return normalize_name(text)


def _infer_size_sources(
    cells: Cells,
    sources: pd.Series,
    area_mm2: pd.Series,
    height_mm: pd.Series,
    cell_size_mm: pd.Series,
) -> pd.Series:
    """Return `sources`, corrected by whether each size is one that a plan could have written."""
    shape_factor = area_mm2 / height_mm**2
    is_coupon = _is_close(shape_factor, 1) | _is_close(shape_factor, np.pi / 4)
    # A plan's cubes and cylinders are as tall as they are wide, so any other size was typed in.
    is_overwritten = (sources == SizeSource.PLANNED) & shape_factor.notna() & ~is_coupon
    sources = sources.mask(is_overwritten, SizeSource.MEASURED.value)
    if (cells.mapping.get_title(AREA), cells.mapping.get_title(HEIGHT)) != (AREA, HEIGHT):
        return sources
    # Formats 1 and 2 have no size_source, and keep the plan's size: a whole number of cells.
    is_planned_row = cells.get_text(CURVE_ID).notna() | map_unique(
        cells.get_text(SPECIMEN), lambda name: bool(PLANNED_NAME_PATTERN.fullmatch(str(name))), bool
    )
    cell_count = height_mm / cell_size_mm
    is_planned_size = is_coupon & _is_close(cell_count, cell_count.round())
    return sources.mask(sources.isna() & is_planned_row & is_planned_size, SizeSource.PLANNED.value)


def _diagnose_masses(
    cells: Cells, mass_g: pd.Series, derived_pct: pd.Series, sources: pd.Series
) -> Diagnostics:
    """Return a diagnostic for each value of `mass_g` that gives no density."""
    derived_pct, sources = derived_pct[mass_g.index], sources[mass_g.index]
    is_unmeasured = sources.notna() & ~sources.isin(MEASURED_SIZE_SOURCES)
    checks = [  # invalid values, problem template, fix hint
        (
            mass_g[derived_pct.isna() & ~is_unmeasured],
            "{:g} g gives no density without the specimen's size.",
            "Add its dimensions.",
        ),
        (
            mass_g[is_unmeasured],
            "{:g} g gives no density, because the row's size is the planned one. Enter the "
            "measured area and height, and write measured in the column size_source.",
            "",
        ),
        (
            derived_pct[derived_pct.notna() & ~_is_in_range(derived_pct) & ~is_unmeasured],
            "with the specimen's size, it gives a density of {:,.3g} %.",
            "Check the mass and the size.",
        ),
    ]
    return sum(
        (cells.diagnose_cells(MASS, values, text.format, fix) for values, text, fix in checks),
        Diagnostics(),
    )


def _diagnose_disagreement(
    cells: Cells, stated_pct: pd.Series, derived_pct: pd.Series, is_derived: pd.Series
) -> Diagnostics:
    """Return warnings for the rows whose stated and derived densities differ."""
    is_different = (derived_pct / stated_pct - 1).abs() > DENSITY_TOLERANCE
    warnings = []
    for is_selected, outcome in (
        (is_derived, "The density from the mass is used."),
        (~is_derived, "The stated density is used. To use the mass, set size_source to measured."),
    ):
        if len(row_numbers := is_different.index[is_different & is_selected]):
            first, other_count = row_numbers[0], len(row_numbers) - 1
            others = f" (and {other_count:,} more rows)" if other_count else ""
            warnings.append(
                f"{cells.layout.format_location(first)}{others}: the mass and size give a density "
                f"of {derived_pct[first]:.3g} %, but {cells.mapping.get_title(MEASURED_DENSITY)!r} "
                f"states {stated_pct[first]:.3g} %. {outcome}"
            )
    return Diagnostics(warnings=tuple(warnings))


def _is_in_range(measured_pct: pd.Series) -> pd.Series:
    column = QUANTITIES[MEASURED_DENSITY]
    return measured_pct.between(column.min_value, column.max_value)


def _is_close(values: pd.Series, expected: pd.Series | float) -> pd.Series:
    return (values / expected - 1).abs() < _SIZE_TOLERANCE


def _parse_volumes_mm3(cells: Cells) -> ParsedColumn:
    """Return the stated volume, or that of a prism, a cylinder or a box with any three edges.

    The diagnostics omit the columns of WEIGHING, which `parse_density_columns` reports.
    """
    sizes, diagnostics = {}, Diagnostics()
    for column in (HEIGHT, LENGTH, WIDTH, DEPTH, AREA, DIAMETER, VOLUME):
        sizes[column], column_diagnostics = cells.parse_quantity(column)
        if column not in WEIGHING:
            diagnostics += column_diagnostics
    edges_mm = pd.concat([sizes[column] for column in (HEIGHT, LENGTH, WIDTH, DEPTH)], axis=1)
    box_mm3 = edges_mm.where(edges_mm.notna().cumsum(axis=1) <= 3).prod(axis=1, min_count=3)
    area_mm2 = sizes[AREA].fillna(np.pi / 4 * sizes[DIAMETER] ** 2)
    prism_mm3 = area_mm2 * sizes[HEIGHT].fillna(sizes[LENGTH])
    volume_mm3 = sizes[VOLUME].fillna(prism_mm3).fillna(box_mm3)
    if cells.has_column(DIMENSIONS):
        unit = cells.mapping.columns[DIMENSIONS].header.unit
        unit_mm = get_column_unit_factor(HEIGHT, unit) or np.nan
        volumes, text_diagnostics = cells.parse_text(DIMENSIONS, _parse_volume)
        volume_mm3 = volume_mm3.fillna(volumes.astype(float) * unit_mm**3)
        diagnostics += text_diagnostics
    return ParsedColumn(volume_mm3, diagnostics)


def _parse_volume(text: str) -> float:
    """Return the volume of a box `10 x 10 x 15` or a cylinder `Ø10 x 15`."""
    is_cylinder = text[0] in _DIAMETER_SIGNS
    lengths = parse_size(text.lstrip(_DIAMETER_SIGNS), "mm")
    if is_cylinder and len(lengths) == 2:
        return np.pi / 4 * lengths[0] ** 2 * lengths[1]
    if not is_cylinder and len(lengths) == 3:
        return float(np.prod(lengths))
    raise InputError(f"{text!r} is not a size such as 10 x 10 x 15 or Ø10 x 15.")
