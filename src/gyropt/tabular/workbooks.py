"""The visible sheets of an Excel or OpenDocument workbook, with each cell as it is displayed.

Calamine gives the values. What it leaves out is read from the XML, or by xlrd from an .xls file:
per-cent formats, hidden rows, formulas with no saved value, and the merged cells of an .ods file.
"""

import io
import posixpath
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import IO, Any
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from gyropt.core import InputError

_BUILT_IN_PERCENT_FORMATS = {"9", "10"}  # ECMA-376 part 1, 18.8.30: 0% and 0.00%
_LITERAL_TEXT = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*]')  # a % in here does not multiply by 100
_HIDDEN_OR_FORMULA = re.compile(rb"hidden=|[<:]f[\s/>]")
_OPEN_DOCUMENT = "{urn:oasis:names:tc:opendocument:xmlns:%s:1.0}"
_TABLE, _OFFICE = _OPEN_DOCUMENT % "table", _OPEN_DOCUMENT % "office"


@dataclass
class WorksheetMetadata:
    """What Calamine omits. A merge is (top row, bottom row, column); indices count from 0."""

    percent_cells: set[tuple[int, int]] = field(default_factory=set)
    merges: list[tuple[int, int, int]] = field(default_factory=list)
    hidden_rows: list[int] = field(default_factory=list)
    unsaved_formulas: list[str] = field(default_factory=list)  # addresses, such as D2


def read_worksheets(
    name: str, content: bytes
) -> dict[str, tuple[list[list[Any]], WorksheetMetadata]]:
    """Return the rows and metadata of each visible, non-empty worksheet, by title."""
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        archive = ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else None
        is_ods = archive is not None and "content.xml" in archive.namelist()
        worksheets = {}
        titles = [s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        for title in titles:
            worksheet = workbook.get_sheet_by_name(title, load_merged_cells=not is_ods)
            if not worksheet.height:
                continue
            rows = worksheet.to_python(skip_empty_area=False, preserve_errors=True)
            if archive and is_ods:
                metadata = _read_ods_metadata(archive, title, len(rows), len(rows[0]))
            else:
                metadata = (
                    _read_xlsx_metadata(archive, title)
                    if archive
                    else _read_xls_metadata(content, title)
                )
                metadata.merges = [
                    (top, end[0], left) for (top, left), end in worksheet.merged_cell_ranges
                ]
            worksheets[title] = _format_cells(rows, metadata), metadata
        return worksheets
    except (CalamineError, BadZipFile, zlib.error, KeyError, ElementTree.ParseError) as error:
        raise InputError(
            f"Cannot read {name} as a workbook ({error}).", "Save it again, without a password."
        ) from None


def _format_cells(rows: list[list[Any]], metadata: WorksheetMetadata) -> list[list[Any]]:
    """Format numbers to a spreadsheet's 15 digits, and errors as their text, such as #DIV/0!."""
    for row, column in metadata.percent_cells:
        if row < len(rows) and column < len(rows[row]) and type(rows[row][column]) in (int, float):
            rows[row][column] = f"{100 * rows[row][column]:.15g}%"
    # A cell merged down over several rows applies to each of them.
    for top, bottom, column in metadata.merges:
        for cells in rows[top + 1 : bottom + 1]:
            cells[column : column + 1] = rows[top][column : column + 1]
    return [
        [
            f"{cell:.15g}" if isinstance(cell, float) else getattr(cell, "value", cell)
            for cell in row
        ]
        for row in rows
    ]


def _is_percent_format(code: str) -> bool:
    return "%" in _LITERAL_TEXT.sub("", code)


def _read_xls_metadata(content: bytes, title: str) -> WorksheetMetadata:
    import xlrd

    try:
        workbook = xlrd.open_workbook(
            file_contents=content, formatting_info=True, on_demand=True, logfile=io.StringIO()
        )
        worksheet = workbook.sheet_by_name(title)
    except Exception as error:  # xlrd reports a damaged file through many built-in types
        raise CalamineError(error) from None
    formats = {
        key for key, f in workbook.format_map.items() if _is_percent_format(f.format_str or "")
    }
    styles = {index for index, style in enumerate(workbook.xf_list) if style.format_key in formats}
    cells = product(range(worksheet.nrows if styles else 0), range(worksheet.ncols))
    return WorksheetMetadata(
        percent_cells={cell for cell in cells if worksheet.cell_xf_index(*cell) in styles},
        hidden_rows=[index for index, row in worksheet.rowinfo_map.items() if row.hidden],
    )


def _read_xlsx_metadata(archive: ZipFile, title: str) -> WorksheetMetadata:
    metadata, row = WorksheetMetadata(), -1
    if "xl/workbook.xml" not in archive.namelist():  # .xlsb
        return metadata
    percent_styles, xml = (
        _find_percent_styles(archive),
        archive.read(_find_xlsx_part(archive, title)),
    )
    if not (percent_styles or _HIDDEN_OR_FORMULA.search(xml)):  # parsing a long export is slow
        return metadata
    for element in _iter_elements(io.BytesIO(xml), "}row"):
        # A row or a cell that gives no address follows the one before it.
        row, column = int(element.get("r", row + 2)) - 1, -1
        if element.get("hidden") in ("1", "true"):
            metadata.hidden_rows.append(row)
        for cell in element:
            column = _parse_column_index(cell.attrib["r"]) if "r" in cell.attrib else column + 1
            if cell.get("s", "0") in percent_styles:
                metadata.percent_cells.add((row, column))
            value = cell.findtext("{*}v")
            is_saved = value or (value == "" and cell.get("t") == "str")  # the result may be ""
            if not is_saved and cell.find("{*}f") is not None:
                metadata.unsaved_formulas.append(_format_address(row, column))
    return metadata


def _find_percent_styles(archive: ZipFile) -> set[str]:
    if "xl/styles.xml" not in archive.namelist():
        return set()
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    formats = _BUILT_IN_PERCENT_FORMATS | {
        element.get("numFmtId")
        for element in styles.iterfind("{*}numFmts/{*}numFmt")
        if _is_percent_format(element.get("formatCode", ""))
    }
    indexed_styles = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(index) for index, style in indexed_styles if style.get("numFmtId") in formats}


def _find_xlsx_part(archive: ZipFile, title: str) -> str:
    """Return the path, within the archive, of the worksheet with this title."""
    worksheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(
        "{*}sheets/{*}sheet"
    )
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    ids = {p.get("name"): v for p in worksheets for key, v in p.items() if key.endswith("}id")}
    return posixpath.normpath(posixpath.join("/xl", targets[ids[title]])).lstrip("/")


def _parse_column_index(address: str) -> int:
    """Return 0 for A7, and 26 for AA7."""
    number = 0
    for letter in address.rstrip("0123456789").upper():
        number = 26 * number + ord(letter) - ord("A") + 1
    return number - 1


def _format_address(row: int, column: int) -> str:
    """Return A1 for (0, 0), and AA7 for (6, 26)."""
    letters = ""
    while column >= 0:
        letters, column = chr(ord("A") + column % 26) + letters, column // 26 - 1
    return f"{letters}{row + 1}"


def _read_ods_metadata(archive: ZipFile, title: str, height: int, width: int) -> WorksheetMetadata:
    """Read one table. Equal rows and cells have a repeat count, which may exceed its extent."""
    metadata = WorksheetMetadata()
    for worksheet in _iter_elements(archive.open("content.xml"), f"{_TABLE}table"):
        if worksheet.get(f"{_TABLE}name") != title:
            continue
        top = 0
        for row in worksheet.iter(f"{_TABLE}table-row"):
            bottom, left = min(top + _get_count(row, "rows-repeated"), height), 0
            if row.get(f"{_TABLE}visibility") in ("collapse", "filter"):
                metadata.hidden_rows += range(top, bottom)
            for cell in row:
                if cell.get(f"{_TABLE}formula") and not (
                    cell.get(f"{_OFFICE}value-type") or len(cell)
                ):
                    metadata.unsaved_formulas.append(_format_address(top, left))
                right = min(left + _get_count(cell, "columns-repeated"), width)
                if cell.get(f"{_OFFICE}value-type") == "percentage":
                    block = ((r, c) for r in range(top, bottom) for c in range(left, right))
                    metadata.percent_cells.update(block)
                if (span := _get_count(cell, "rows-spanned")) > 1:
                    metadata.merges += [(top, top + span - 1, c) for c in range(left, right)]
                left = right
            top = bottom
    return metadata


def _get_count(element: ElementTree.Element, attribute: str) -> int:
    return int(element.get(f"{_TABLE}number-{attribute}", 1))


def _iter_elements(stream: IO[bytes], tag_suffix: str) -> Iterator[ElementTree.Element]:
    """Yield each element with this tag, and clear it afterwards to bound the memory used."""
    for _, element in ElementTree.iterparse(stream):
        if element.tag.endswith(tag_suffix):
            yield element
            element.clear()
