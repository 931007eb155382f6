"""Messages that tell the user how a sheet's rows and columns were interpreted."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from textwrap import shorten

from gyropt.core import (
    DENSITY,
    ISO_QUANTITIES,
    LAB,
    MASS,
    MATERIAL,
    MEASURED_DENSITY,
    SOURCE,
    SPECIMEN,
    SURFACE,
    UNLOADING_MODULUS,
    format_names,
)
from gyropt.tables.schema import PUBLISHED, QUANTITIES, SIZES, RowStatus, RowValidation, get_label
from gyropt.tables.sheet.cells import Cells
from gyropt.tables.sheet.device_rows import DEVICE_COLUMNS, has_device_columns
from gyropt.tables.sheet.headers import DIMENSIONS
from gyropt.tables.sheet.rows import SheetRows, find_passthrough_positions
from gyropt.tables.sheet.values import has_fractions

_RECORDED_COLUMNS = {*ISO_QUANTITIES, *SIZES, SOURCE, PUBLISHED}  # written by gyropt itself
_REASON_TEMPLATES = {
    RowStatus.PENDING: ": {0.reason}",
    RowStatus.EXCLUDED: ": {0.reason}",
    RowStatus.DEVICE: " from the coupons: {0.reason}",
    RowStatus.OUTLIER: " as a suspect: {0.reason} {0.fix}",
}
_MAX_QUOTE_LENGTH = 50
_MAX_REASON_COUNT = 10  # for one sheet
_MAX_LIST_LENGTH = 30


def iter_row_notes(
    sheet: SheetRows, validations: Mapping[int, RowValidation], default_lab: str
) -> Iterator[str]:
    """Yield notes on the rows of `sheet` that are unused, or used in a way that is not obvious.

    `validations` has each row's final validation, by row number.
    """
    cells, values = sheet.cells, sheet.values
    if values.empty:
        yield f"{sheet.name} has no rows under its header."
    rows_by_reason = defaultdict(list)
    for row_number, validation in validations.items():
        if template := _REASON_TEMPLATES.get(validation.status):
            rows_by_reason[template.format(validation)].append(row_number)
    groups = list(rows_by_reason.items())
    for reason, row_numbers in groups[:_MAX_REASON_COUNT]:
        yield f"Left out {_format_rows(cells, row_numbers)}{reason}"
    if remaining := sorted(n for _, row_numbers in groups[_MAX_REASON_COUNT:] for n in row_numbers):
        yield f"Left out {_format_rows(cells, remaining)} too, for reasons that `data` lists."
    if values[LAB].isna().any() and values[LAB].notna().any():
        yield f"{sheet.name}: rows that name no lab count as {default_lab!r}."
    if UNLOADING_MODULUS in values and len(moduli := values[UNLOADING_MODULUS].dropna()):
        rows = _format_rows(cells, moduli.index)
        yield f"{rows}: the unloading modulus is the one that is learnt from."


def iter_sheet_notes(
    cells: Cells, warnings: Iterable[str], *, is_for_tests: bool = True
) -> Iterator[str]:
    """Yield a note on each inference made in reading a sheet, and its parser's `warnings`."""
    layout, mapping, name = cells.layout, cells.mapping, cells.layout.sheet.name
    if layout.is_transposed:
        yield f"{name} is transposed, so each of its columns was read as a row."
    if len(cells.summary_rows):
        rows = _format_rows(cells, cells.summary_rows)
        yield f"Left out {rows}: a summary, such as a mean or SD."
    if len(cells.remarks):
        rows = _format_rows(cells, cells.remarks.index)
        quote = shorten(cells.remarks.iloc[0], _MAX_QUOTE_LENGTH)
        yield f"Left out {rows}: a remark, not a test ({quote!r})."
    yield from layout.sheet.warnings
    yield from warnings

    for column in filter(cells.has_column, (DENSITY, MEASURED_DENSITY)):
        candidate, title = mapping.columns[column], mapping.get_title(column)
        if has_fractions(cells.get_column(column), candidate.header, mapping.decimal_mark):
            yield f"{name}: read {title!r} as fractions, so 0.3 is 30 %."
        header = layout.headers[candidate.position]
        if column == DENSITY and header and header.column == MEASURED_DENSITY:
            yield f"{name} has no density as drawn, so {title!r} stands for it."
    overrides = mapping.candidates.overrides
    for position in mapping.candidates.lattice_positions:
        if not layout.headers[position] and SURFACE not in overrides:
            yield f"{name}: took {layout.titles[position]!r} to name the lattice."
    if cells.has_column(MATERIAL) and MATERIAL not in overrides:
        header = layout.headers[mapping.columns[MATERIAL].position]
        if not header or header.column != MATERIAL:
            yield f"{name}: took {mapping.get_title(MATERIAL)!r} to name the alloy."

    unused_columns = _find_unused_columns(cells)
    for title, reason in unused_columns.items():
        if reason:
            yield f"{name}: {title!r} is not used: {reason}."
    if unmatched := [title for title, reason in unused_columns.items() if not reason]:
        titles = format_names(unmatched, _MAX_LIST_LENGTH)
        expected = layout.schema.expected_columns
        if missing := [get_label(column) for column in expected if not cells.has_column(column)]:
            yield (
                f"{name} has no column for {', '.join(missing)}. If it is among these unused ones, "
                f"say which it is or rename it: {titles}."
            )
        elif is_for_tests:
            yield f"{name}: these columns are not used: {titles}."


def describe_columns(cells: Cells) -> Iterator[tuple[str, str | None, str]]:
    """Yield each column's title, its schema column or None, and how it was read."""
    mapping, unused_columns = cells.mapping, _find_unused_columns(cells)
    headers = {candidate.position: candidate.header for candidate in mapping.columns.values()}
    for position, title in enumerate(cells.layout.titles):
        header = headers.get(position)
        if title in unused_columns:
            yield title, None, ": ".join(filter(None, ["not used", unused_columns[title]]))
        elif position in mapping.candidates.lattice_positions:
            column = header.column if header else SURFACE
            yield title, column, column
        elif header and header.column in QUANTITIES:
            unit = header.unit or QUANTITIES[header.column].unit
            if has_fractions(cells.get_column(header.column), header, mapping.decimal_mark):
                unit = "fractions"
            porosity = ", as 100 % less this porosity" if header.is_porosity else ""
            yield title, header.column, f"{get_label(header.column)} in {unit}{porosity}"
        elif header:
            label = "specimen's size" if header.column == DIMENSIONS else get_label(header.column)
            yield title, header.column, label
        elif title:
            yield title, None, "kept for the record"


def _find_unused_columns(cells: Cells) -> dict[str, str]:
    """Map the title of each unused column to the reason, or to "" if its header matches nothing."""
    mapping, unused_columns = cells.mapping, {}
    # The dimensions are passed through too, and are used only with a mass.
    used = mapping.get_positions(mapping.columns if cells.has_column(MASS) else [SPECIMEN])
    recorded = _RECORDED_COLUMNS.union(DEVICE_COLUMNS if has_device_columns(cells) else ())
    for position in find_passthrough_positions(cells):
        title, header = cells.layout.titles[position], cells.layout.headers[position]
        if title and title not in recorded and position not in used:
            unused_columns[title] = mapping.rejections.get(position, "")
            if header and header.column == SURFACE:
                unused_columns[title] = "it names no lattice, so it is taken for the finish"
    return unused_columns


def _format_rows(cells: Cells, row_numbers: Iterable[int]) -> str:
    """Return a location with consecutive rows as ranges, such as `plan.csv rows 3, 5-9`."""
    row_numbers = list(row_numbers)
    groups = groupby(enumerate(row_numbers), lambda item: item[1] - item[0])
    runs = [[row_number for _, row_number in group] for _, group in groups]
    ranges = [f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs]
    plural = "s" if len(row_numbers) > 1 else ""
    return f"{cells.layout.location_prefix}{plural} {format_names(ranges, _MAX_LIST_LENGTH)}"
