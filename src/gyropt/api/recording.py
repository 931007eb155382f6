"""Conversion of analysed specimens to rows: each fills its pending build, or is appended."""

from collections.abc import Sequence
from typing import Any

from gyropt.api.appending import infer_lab_cell, round_significant
from gyropt.core import (
    ARCHITECTURE,
    AREA,
    CROSSHEAD,
    CURVE_ID,
    DENSITY,
    HEIGHT,
    ISO_QUANTITIES,
    LAB,
    MASS,
    MATERIAL,
    MEASURED_DENSITY,
    MEASURED_SIZE_SOURCES,
    SIZE_SOURCE,
    SOURCE,
    SPECIMEN,
    STRAIN_METHOD,
    TI64,
    UNLOADING_MODULUS,
    InputError,
    SizeSource,
    validate_value,
)
from gyropt.curves import Specimen, format_sizes, select_unconfirmed_sizes
from gyropt.tables import (
    RIG_CORRECTED,
    SPECIFICATION,
    PlannedBuilds,
    Row,
    TestTable,
    compute_density_pct,
    edit_table,
    find_conflicts,
    find_implausible_rows,
    get_label,
    select_changed_cells,
)

_INHERITED_COLUMNS = [SPECIMEN, LAB, *SPECIFICATION, MASS, MEASURED_DENSITY]
# The planned strain method is no constraint: the curve shows how the strain was measured.
_FIXED_COLUMNS = [LAB, *(column for column in SPECIFICATION if column != STRAIN_METHOD)]


def add_specimens(
    table: TestTable,
    specimens: Sequence[Specimen],
    user_cells: Sequence[Row],
    plan: PlannedBuilds | None = None,
    *,
    confirm_sizes: bool = False,
) -> TestTable:
    """Return `table` with the results of `specimens`, whose curves it must not hold yet.

    Parameters
    ----------
    table
        The results are written to its last sheet.
    specimens
        The analysed curves.
    user_cells
        The cells that the user gives for each specimen. The others come from the pending row with
        the specimen's name in `plan` or in `table`.
    plan
        Planned builds in another table.
    confirm_sizes
        Whether to accept a result that depends on a planned or assumed size.

    Returns
    -------
    TestTable

    Raises
    ------
    InputError
        If a specimen lacks a required cell, contradicts its planned row, or is implausible.
    """
    table_builds = PlannedBuilds(table)
    added_rows, edits = [], {}
    matched_names: dict[tuple[PlannedBuilds, int], str] = {}
    for specimen, cells in zip(specimens, user_cells, strict=True):
        row = {SPECIMEN: specimen.specimen, **cells}
        planned: Row = {}
        # `table_builds` comes last, so that `index` ends as an index of `table`.
        for builds in filter(None, [plan, table_builds]):
            names = [*specimen.names, row[SPECIMEN]]
            index = builds.find_index(names, specimen.curve_id, row.get(LAB))
            if index is None:
                continue
            if (builds, index) in matched_names:
                raise InputError(
                    f"Both {matched_names[builds, index]} and {specimen.specimen} match "
                    f"{builds.rows[index][SOURCE]}.",
                    "Give each specimen a name and a row of its own.",
                )
            matched_names[builds, index] = specimen.specimen
            row, planned = _inherit_planned_cells(row, builds, index), builds.rows[index]

        _validate_required_cells(row, specimen)
        if not confirm_sizes:
            _validate_size_sources(specimen, has_mass=MASS in row)
        row |= _get_result_cells(specimen)
        # A density that the row gives by other means is kept, unless the user gives a new mass.
        if MASS in cells or not planned.keys() >= {MASS, MEASURED_DENSITY} or AREA in planned:
            row = _add_sizes(row, specimen, planned, confirm_sizes)
            _validate_mass(row, table)
        if LAB not in row:
            row |= infer_lab_cell(table)
        if index is not None and table.is_editable(index):
            edits[index] = select_changed_cells(table_builds.rows[index], row)
        else:
            added_rows.append(row)

    new_table = edit_table(table, add=added_rows, edit=edits)
    _validate_plausibility(new_table, [specimen.curve_id for specimen in specimens])
    return new_table


def _inherit_planned_cells(row: Row, builds: PlannedBuilds, index: int) -> dict[str, Any]:
    """Return `row` completed by its planned row. A conflict means that one of them is wrong."""
    planned = builds.rows[index]
    builds.table.validate_cells(index, [column for column in SPECIFICATION if column not in row])
    if conflicts := find_conflicts(row, planned, _FIXED_COLUMNS):
        column = conflicts[0]
        user_text, planned_text = (
            cell if isinstance(cell, str) else f"{cell:g}"
            for cell in (row[column], planned[column])
        )
        raise InputError(
            f"The {get_label(column)} given is {user_text}, but {planned[SOURCE]} has "
            f"{planned_text} for {planned[SPECIMEN]}.",
            "Correct the sheet, or leave it out here. If this is another specimen, rename it.",
            column,
        )
    inherited = {column: planned[column] for column in _INHERITED_COLUMNS if column in planned}
    return {**inherited, **row, SPECIMEN: planned.get(SPECIMEN, row[SPECIMEN])}


def _get_result_cells(specimen: Specimen) -> dict[str, Any]:
    results = {
        column: round_significant(value)
        for column in (*ISO_QUANTITIES, UNLOADING_MODULUS)
        if (value := getattr(specimen, column))
    }
    return {
        **results,
        STRAIN_METHOD: specimen.strain_method,
        RIG_CORRECTED: specimen.strain_method != CROSSHEAD,
        CURVE_ID: specimen.curve_id,
    }


def _add_sizes(
    row: dict[str, Any], specimen: Specimen, planned: Row, is_confirmed: bool
) -> dict[str, Any]:
    """Return `row` with the measured area and height, from which the table derives a density."""
    has_mass = MASS in row
    confirmed = select_unconfirmed_sizes(specimen.sizes, has_mass=has_mass) if is_confirmed else {}
    sizes = {
        column: size
        for column, size in specimen.sizes.items()
        if column in (AREA, HEIGHT) and (size.is_measured or column in confirmed)
    }
    missing = [column for column in (AREA, HEIGHT) if column not in sizes]
    if missing and has_mass:
        raise InputError(
            f"The mass of {specimen.specimen} gives no density without its size.",
            "Give its area and height.",
            missing,
        )
    if not sizes or planned.keys() & missing:  # one size_source covers both of a row's sizes
        return row
    values = {column: round_significant(size.value) for column, size in sizes.items()}
    file_columns = [column for column, size in sizes.items() if size.source == SizeSource.FILE]
    conflicts = find_conflicts(values, planned, file_columns)
    if conflicts and planned.get(SIZE_SOURCE) in MEASURED_SIZE_SOURCES:
        column = conflicts[0]
        raise InputError(
            f"The {get_label(column)} in {specimen.file.name} is {values[column]:g}, but "
            f"{planned[SOURCE]} has a measured {planned[column]:g}.",
            "Give the correct value.",
            conflicts,
        )
    source = SizeSource.FILE if len(file_columns) == len(sizes) else SizeSource.MEASURED
    if has_mass:
        row = {column: cell for column, cell in row.items() if column != MEASURED_DENSITY}
    return row | values | {SIZE_SOURCE: source.value}


def _validate_required_cells(row: Row, specimen: Specimen) -> None:
    if missing := [column for column in (ARCHITECTURE, DENSITY) if column not in row]:
        raise InputError(
            f"To record {specimen.specimen}, its architecture and density are needed.",
            "Give them, or a plan on which a row without results has that specimen's name.",
            missing,
        )


def _validate_size_sources(specimen: Specimen, *, has_mass: bool) -> None:
    if sizes := select_unconfirmed_sizes(specimen.sizes, has_mass=has_mass):
        raise InputError(
            f"The result of {specimen.specimen} depends on {format_sizes(sizes)}.",
            "Give the measured values, or confirm that these are correct.",
            [*sizes, "confirm_sizes"],
        )


def _validate_mass(row: Row, table: TestTable) -> None:
    if MASS not in row:
        return
    solid, volume_mm3 = table.alloys.get(row.get(MATERIAL, ""), TI64).solid, row[AREA] * row[HEIGHT]
    density_pct = compute_density_pct(row[MASS], volume_mm3, solid.density_g_cm3)
    try:
        validate_value(MEASURED_DENSITY, density_pct)
    except InputError as error:
        problem = f"{row[MASS]:g} g in {volume_mm3:,.0f} mm³: {error.problem}"
        raise InputError(problem, "Check the mass and the size.", MASS) from None


def _validate_plausibility(table: TestTable, curve_ids: list[str]) -> None:
    """Raise for an implausible new row, which the table would only exclude as an outlier."""
    rows = table.rows[table.rows[CURVE_ID].isin(curve_ids)]
    rows = rows[rows[MATERIAL].isna() | rows[MATERIAL].isin(table.alloys)]
    for index, validation in find_implausible_rows(rows, table.alloys).items():
        problem = f"{rows[SPECIMEN][index]}: {validation.reason}"
        raise InputError(problem, "Check its area, height and density, and the export's units.")
