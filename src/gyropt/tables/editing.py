"""Adding, editing and removing rows of a text table. The result is validated as a file is."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from gyropt.core import (
    ARCHITECTURE,
    AREA,
    CELL,
    CROSSHEAD,
    CURVE_ID,
    HEIGHT,
    LAB,
    MASS,
    MATERIAL,
    MEASURED_DENSITY,
    MEASURED_SIZE_SOURCES,
    SIZE_SOURCE,
    SOURCE,
    SPECIMEN,
    STRAIN_METHOD,
    SURFACE,
    TI64,
    VOLUME,
    InputError,
    SizeSource,
    parse_number,
    parse_strain_method,
    parse_value,
    validate_value,
)
from gyropt.tables.csv_format import escape_formula
from gyropt.tables.identity import SPECIFICATION, Row, is_same_cell, to_rows
from gyropt.tables.schema import PUBLISHED, QUANTITIES, RESULTS, RIG_CORRECTED, WEIGHING, get_label
from gyropt.tables.sheet.cells import Cells, read_cells
from gyropt.tables.sheet.measured_density import DENSITY_TOLERANCE, has_dimensions
from gyropt.tables.sheet.rows import SheetRows, format_numbered_title, parse_tests
from gyropt.tables.sheet.values import NA_NAMES, infer_unit_factor
from gyropt.tables.table import TestTable
from gyropt.tabular import Sheet, format_cell_number

_FALLBACK_TITLES = {SURFACE: "tpms_surface"}  # for a table whose `surface` is the finish


def edit_table(
    table: TestTable,
    *,
    add: Sequence[Row] = (),
    edit: Mapping[int, Row] | None = None,
    remove: Iterable[int] = (),
) -> TestTable:
    """Return `table` with its last sheet changed.

    A cell is a number in the schema's unit, or text as a user types it, such as `30um`.

    Parameters
    ----------
    table
        Its last sheet must be a text file.
    add
        New rows.
    edit
        New cells, by the row's index in `table.rows`. None or "" empties a cell.
    remove
        Indices in `table.rows`.

    Returns
    -------
    TestTable

    Raises
    ------
    InputError
        If a row is read-only, a changed row is invalid, or the change would alter how another row
        is read.
    """

    def get_solid_g_cm3(material: Any) -> float:
        return table.alloys.get(material, TI64).solid.density_g_cm3

    old_sheet = table.sheets[-1]
    editor = _CsvEditor(old_sheet.cells)
    removed = {_get_editable_row_number(table, index) for index in remove}
    editor.remove_rows(removed)
    edits = {}
    for index, cells in (edit or {}).items():
        old_row = table.raw_rows.loc[index].dropna().to_dict()
        changes = _parse_row(cells)
        changes = _infer_linked_changes(changes, old_row) | changes
        row_number = _get_editable_row_number(table, index)
        changes = _infer_density_changes(changes, old_row, old_sheet.cells, row_number) | changes
        editor.edit_row(row_number, changes, get_solid_g_cm3((old_row | changes).get(MATERIAL)))
        edits[row_number] = changes
    added = [{c: cell for c, cell in _parse_row(row).items() if cell is not None} for row in add]
    for row in added:
        editor.add_row(row, get_solid_g_cm3(row.get(MATERIAL)))
    if not (added or edits or removed):
        return table

    source = old_sheet.source
    new_sheet = parse_tests(source, read_cells(editor.to_sheet(), source), table.user_alloys)
    retained = [row_number for row_number in old_sheet.values.index if row_number not in removed]
    if len(new_sheet.values) != len(retained) + len(added):
        raise InputError(
            f"A row of {old_sheet.name} would no longer read as a specimen.",
            "Give it an architecture and a density, and a name that is not a word such as Mean.",
        )
    new_table = table.replace_last_sheet(new_sheet)
    first_index = len(new_table.rows) - len(new_sheet.values)
    for index, row_changes in enumerate([*map(edits.get, retained), *added], first_index):
        if row_changes:
            _validate_changed_row(new_table, index, row_changes)
    _validate_unedited_rows(old_sheet, new_sheet, retained, edits)
    return new_table


def _get_editable_row_number(table: TestTable, index: int) -> int:
    origin = table.origins[index]
    if not (origin and table.is_editable(index)):
        name = origin.sheet.name if origin else "the published tests"
        raise InputError(f"gyropt never changes {name}.", "Edit the file itself.")
    return origin.row_number


def _parse_row(row: Row) -> dict[str, Any]:
    return {
        column: _parse_cell(column, cell)
        for column, cell in row.items()
        if column not in (SOURCE, PUBLISHED)
    }


def _parse_cell(column: str, cell: Any) -> Any:
    """Return the validated value of `cell` in the schema's unit, or None for an empty cell."""
    if pd.isna(cell) or not str(cell).strip():
        return None
    try:
        if column in (LAB, SPECIMEN) and str(cell).strip() in NA_NAMES:
            raise InputError(f"{cell!r} would be read as an empty cell.", "Choose another name.")
        if column == STRAIN_METHOD:
            return parse_strain_method(cell)
        if column not in QUANTITIES:
            return cell
        unit = QUANTITIES[column].unit
        return validate_value(column, parse_value(cell, unit) if isinstance(cell, str) else cell)
    except InputError as error:
        is_strict = column in (LAB, SPECIMEN, *SPECIFICATION, *RESULTS, *WEIGHING)
        if is_strict or not isinstance(cell, str):
            raise InputError(error.problem, error.fix, column) from None
        return cell  # free text is allowed in the other columns


def _infer_linked_changes(changes: Row, row: Row) -> dict[str, Any]:
    """Return the cells that would otherwise contradict `changes`, or be overwritten by them."""
    implied: dict[str, Any] = {}
    if STRAIN_METHOD in changes and RIG_CORRECTED in row:
        implied[RIG_CORRECTED] = changes[STRAIN_METHOD] and changes[STRAIN_METHOD] != CROSSHEAD
    if changes.keys() & {ARCHITECTURE, SURFACE}:  # one cell may hold both
        implied |= {column: row[column] for column in (ARCHITECTURE, SURFACE) if column in row}
    return implied


def _infer_density_changes(changes: Row, row: Row, cells: Cells, row_number: int) -> dict[str, Any]:
    """Return the further changes that make the measured density follow an edited mass or size."""
    implied: dict[str, Any] = {}
    is_resized = any(changes.get(column) is not None for column in (AREA, HEIGHT))
    if is_resized:
        implied |= {SIZE_SOURCE: SizeSource.MEASURED.value, VOLUME: None}
    elif SIZE_SOURCE in row and changes.keys() & {SPECIMEN, CELL, CURVE_ID}:
        implied[SIZE_SOURCE] = row[SIZE_SOURCE]  # the reader may have inferred it from these
    if not (is_resized or changes.keys() & {MASS, VOLUME, SIZE_SOURCE}):
        return implied
    updated = {**row, **implied, **changes}
    is_measured = updated.get(SIZE_SOURCE) in (None, *MEASURED_SIZE_SOURCES)
    has_size = updated.get(VOLUME) or (updated.get(AREA) and updated.get(HEIGHT))
    if is_measured and (has_size or has_dimensions(cells, row_number)):
        if MASS in updated:
            implied[MEASURED_DENSITY] = None
    elif MASS in changes and row.keys() >= {MASS, MEASURED_DENSITY, CURVE_ID}:
        # Format 2 stored the density that was derived from the mass, but not the volume.
        mass_g = changes[MASS]
        implied[MEASURED_DENSITY] = mass_g and row[MEASURED_DENSITY] * mass_g / row[MASS]
    return implied


def _validate_changed_row(table: TestTable, index: int, changes: Row) -> None:
    """Raise if the row is invalid, or its mass and size override the density in `changes`."""
    table.validate_rows([index])
    table.validate_cells(index, [column for column, cell in changes.items() if cell is not None])
    requested, actual = changes.get(MEASURED_DENSITY), table.raw_rows[MEASURED_DENSITY][index]
    is_number = isinstance(requested, int | float) and pd.notna(actual)
    if is_number and not is_same_cell(requested, actual, DENSITY_TOLERANCE):
        raise InputError(
            f"The measured density is derived from the mass and size, which give {actual:.3g} %.",
            "Correct those, or empty the mass.",
            MEASURED_DENSITY,
        )


def _validate_unedited_rows(
    old: SheetRows, new: SheetRows, retained: list[int], edits: Mapping[int, Row]
) -> None:
    """Raise if a new cell changes how its column is read, as 30 does among fractions."""
    columns = [column for column in (*SPECIFICATION, *RESULTS) if column in old.values]
    old_rows, new_rows = to_rows(old.values.loc[retained, columns]), to_rows(new.values)
    for row_number, old_row, new_row in zip(retained, old_rows, new_rows, strict=False):
        if row_number in edits:
            continue
        for column, cell in old_row.items():
            if column not in new_row or not is_same_cell(cell, new_row[column]):
                location = old.cells.layout.format_location(row_number)
                raise InputError(
                    f"That would change how the {get_label(column)} in {location} is read.",
                    f"Rename its column to {column}, or name another file.",
                )


@dataclass
class _CsvRecord:
    """One row of the file, with its original text and bytes."""

    cells: list[str]
    text: str = ""
    content: bytes = b""
    is_edited: bool = False


class _CsvEditor:
    """Edits a text table in its own encoding, dialect and units. Other rows keep their bytes.

    Rows are identified by their row numbers in `cells`. New rows go below the last specimen.
    """

    def __init__(self, cells: Cells) -> None:
        layout, mapping, sheet = cells.layout, cells.mapping, cells.layout.sheet
        assert isinstance(sheet, Sheet)
        self._sheet, self._layout, self._mapping = sheet, layout, mapping
        self._bom, self._codec = _split_bom(sheet)
        # Some code pages have two codes for one character, so each row keeps its original bytes.
        stream = io.BytesIO(sheet.content[len(self._bom) :])
        self._records = [
            _CsvRecord(list(row), text, stream.read(len(text.encode(self._codec))))
            for row, text in zip(sheet, _split_records(sheet), strict=True)
        ]
        self._last_row_number = max([layout.data_index, *cells.grid.index, *cells.summary_rows])
        self._added_records: list[_CsvRecord] = []
        self._removed_row_numbers: set[int] = set()
        self._column_count = len(layout.titles)

        titles = list(enumerate(layout.titles))
        self._positions = {
            **{format_numbered_title(title, i): i for i, title in titles},
            **{title: i for i, title in titles if title not in _FALLBACK_TITLES},
            **{column: candidate.position for column, candidate in mapping.columns.items()},
        }
        quantities = {c: cells.get_column(c) for c in filter(cells.has_column, QUANTITIES)}
        has_decimal_point = any(
            re.search(r"\d\.\d", str(cell)) for values in quantities.values() for cell in values
        )
        # Spreadsheets separate columns by semicolons in locales with a decimal comma.
        has_decimal_comma = sheet.separator == ";" and not has_decimal_point
        self._decimal_mark = "," if has_decimal_comma else mapping.decimal_mark
        self._unit_factors = {
            column: infer_unit_factor(values, mapping.columns[column].header, mapping.decimal_mark)
            for column, values in quantities.items()
        }

    def add_row(self, row: Row, solid_g_cm3: float) -> None:
        record = _CsvRecord([], is_edited=True)
        self._added_records.append(record)
        for column, value in row.items():
            self._set_cell(record, column, self._format_value(column, value, solid_g_cm3))

    def edit_row(self, row_number: int, changes: Row, solid_g_cm3: float) -> None:
        """Set the cells in `changes`. None empties a cell."""
        record = self._records[row_number - 1]
        for column, value in changes.items():
            if value is not None or column in self._positions:
                self._set_cell(record, column, self._format_value(column, value, solid_g_cm3))

    def remove_rows(self, row_numbers: Iterable[int]) -> None:
        self._removed_row_numbers.update(row_numbers)

    def to_sheet(self) -> Sheet:
        """Return the edited sheet."""
        header_index, last_row_number = self._layout.header_index, self._last_row_number
        header = self._records[header_index].text
        default_newline = header[len(header.rstrip("\r\n")) :] or "\r\n"
        separator = self._sheet.separator or ","
        has_new_columns = self._column_count > len(self._layout.titles)

        def encode_record(record: _CsvRecord, is_in_table: bool = True) -> bytes:
            text = record.text.rstrip("\r\n")
            newline = record.text[len(text) :]
            content = record.content.removesuffix(newline.encode(self._codec))
            if record.is_edited:
                content = _format_record(record.cells, separator).encode(self._codec)
            is_padded = record.is_edited or (has_new_columns and text and is_in_table)
            padding = separator * (self._column_count - len(record.cells)) if is_padded else ""
            return content + (padding + (newline or default_newline)).encode(self._codec)

        try:
            contents = [
                b""
                if row_number in self._removed_row_numbers
                else encode_record(record, header_index < row_number <= last_row_number)
                for row_number, record in enumerate(self._records, start=1)
            ]
            contents[last_row_number:last_row_number] = map(encode_record, self._added_records)
        except UnicodeEncodeError as error:
            raise InputError(
                f"{self._sheet.name} is in the encoding {self._sheet.encoding}, which has no "
                f"{error.object[error.start]!r}.",
                "Save it as CSV UTF-8, or spell the name without that letter.",
            ) from None
        return replace(self._sheet, content=b"".join([self._bom, *contents]))

    def _set_cell(self, record: _CsvRecord, column: str, text: str) -> None:
        """Write `text`, unless the cell has that value already. A missing column is appended."""
        if column not in self._positions:
            self._positions[column] = self._column_count
            self._column_count += 1
            is_title_used = column in self._layout.titles
            title = _FALLBACK_TITLES[column] if is_title_used else escape_formula(column)
            self._set_cell(self._records[self._layout.header_index], column, title)
        position = self._positions[column]
        old_text = record.cells[position].strip() if position < len(record.cells) else ""
        old_number, number = (parse_number(cell, self._decimal_mark) for cell in (old_text, text))
        is_same_number = column in self._unit_factors and old_number and old_number == number
        if old_text != text and not is_same_number:
            record.cells += [""] * (position + 1 - len(record.cells))
            record.cells[position], record.is_edited = text, True

    def _format_value(self, column: str, value: Any, solid_g_cm3: float) -> str:
        """Return `value`, which is in the schema's unit, as a cell in the column's unit."""
        if value is None or isinstance(value, str):
            return escape_formula(value or "")
        if pd.api.types.is_bool(value):
            return "yes" if value else "no"
        if column in self._unit_factors:
            header = self._mapping.columns[column].header
            value = (100 - value if header.is_porosity else value) / self._unit_factors[column]
            if header.is_in_g_cm3:
                value *= solid_g_cm3 / TI64.solid.density_g_cm3
        return format_cell_number(value, self._decimal_mark)


def _split_bom(sheet: Sheet) -> tuple[bytes, str]:
    """Return the file's byte-order mark, and the codec that writes its text without one."""
    if "".encode(sheet.encoding):  # the codec writes a mark
        for codec in ("utf_8", "utf_32_le", "utf_32_be", "utf_16_le", "utf_16_be"):
            if sheet.content.startswith(bom := "\ufeff".encode(codec)):
                return bom, codec
        raise InputError(f"{sheet.name} has no byte-order mark.", "Save it as CSV UTF-8.")
    return b"", sheet.encoding


def _split_records(sheet: Sheet) -> list[str]:
    """Return the raw text of each row, with its newline. A quoted cell may span lines."""
    lines = sheet.open().readlines()
    reader = csv.reader(lines, delimiter=sheet.separator or ",", skipinitialspace=True)
    stops = [reader.line_num for _ in reader]
    return ["".join(lines[start:stop]) for start, stop in zip([0, *stops], stops, strict=False)]


def _format_record(cells: list[str], separator: str) -> str:
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator).writerow(cells)
    return stream.getvalue().removesuffix("\r\n")
