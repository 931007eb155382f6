"""Header detection: which rows of a sheet name its columns, and each column's name and unit.

A header is found from one of two anchors. If the caller knows the names to expect, as in a table
of tests, `read_table_header` starts from the row with most of them. If it does not, as in a
machine's export in any language, `read_block_header` searches upwards from the first numbers.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise, zip_longest

from gyropt.core import is_unit
from gyropt.tabular.numbers import is_number, starts_with_number

type Row = list[str]

_BRACKETS = re.compile(r"[(\[{]([^()\[\]{}]*)[)\]}]")
_UNIT_SEPARATOR = re.compile(r"\s+in\s+|\s*[,/:]\s*|[\s_-]+|(?=%)|(?<=[a-z]{3})(?=[A-Z])")
_UNIT_DIVISION = re.compile(r"[_ ]per[_ ]|_|(?<=mm)[ -]?(?=s$)", re.IGNORECASE)
_UNKNOWN_UNIT = re.compile(r"[(\[].*[)\]]|[-–]|\S+/\S+")  # `[°C]`, `-`, `J/mm³`
_MAX_SUBHEADER_ROWS = 2  # under a table's names: one row of subheaders, and one of units
_MAX_BLOCK_HEADER_ROWS = 4  # a title, names, units and a row of remarks


@dataclass(frozen=True)
class Header:
    """The name and the unit of one column. Either may be empty."""

    name: str = ""
    unit: str = ""


@lru_cache(1000)  # some machines repeat the header every thousand rows
def split_header(text: str) -> tuple[str, str]:
    """Return the name and the unit in `E [GPa]`, `hatch µm` or `scan_speed_mm_s`.

    The unit is, in order of precedence: a known unit in brackets, a known unit at the end, the
    content of the last brackets, or "".
    """
    text = unicodedata.normalize("NFKC", text).strip()
    bracketed = [
        (f"{text[: match.start()].strip()} {text[match.end() :].strip()}".strip(), match[1].strip())
        for match in _BRACKETS.finditer(text)
    ][::-1]
    suffixed = [
        (text[: match.start()], _UNIT_DIVISION.sub("/", text[match.end() :]))
        for match in _UNIT_SEPARATOR.finditer(text)
    ]
    with_known_unit = [
        (name, unit)
        for name, unit in [*bracketed, ("", text), *suffixed]
        if is_unit(unit) or all(map(is_unit, unit.split("/")))  # such as mm/mm
    ]
    return next(iter(with_known_unit + bracketed), (text, ""))


def split_header_stack(cells: Sequence[str], default_unit: str = "") -> tuple[list[str], str]:
    """Return the cells of a column's multi-row header without their units, and the lowest unit."""
    parts = [split_header(cell) for cell in cells]
    names = [
        name if is_unit(unit) else cell for cell, (name, unit) in zip(cells, parts, strict=True)
    ]
    return names, next((unit for _, unit in parts[::-1] if is_unit(unit)), default_unit)


def has_unit(cell: str) -> bool:
    """Return whether a header cell states a known unit, with or without a name."""
    return is_unit(_parse_header(cell).unit)


def is_unit_row(row: Row) -> bool:
    """Return whether two or more cells hold only a known unit."""
    return sum(map(_is_unit_only, map(_parse_header, row))) >= 2


def find_header_row(rows: Sequence[Row], count_names: Callable[[Row], int]) -> int:
    """Return the index of the first row with the highest count, preferring a non-empty row."""
    return max(range(len(rows)), key=lambda i: (count_names(rows[i]), any(rows[i])))


@dataclass(frozen=True)
class HeaderVocabulary:
    """The caller's knowledge of a table's column names.

    Attributes
    ----------
    count_names
        Returns the number of different known columns that a row names.
    is_caption
        Returns whether a row above the names describes the whole table: `Material, Ti64`.
    subheader_pattern
        Matches a cell that subdivides the name above it, such as `Mean` or `SD`.
    """

    count_names: Callable[[Row], int]
    is_caption: Callable[[Row], bool]
    subheader_pattern: re.Pattern[str]


@dataclass(frozen=True)
class TableHeader:
    """A table's header, which may span several rows. Row indices count from 0.

    Attributes
    ----------
    start_row, end_row
        The header's rows; the data start at `end_row`.
    main_row
        The row with the most known names. A row above it only names groups of columns.
    stacks
        For each column, its cell in each header row, or "" where that holds only a unit.
    units
        For each column, its cell in a row of units, or "".
    """

    start_row: int
    main_row: int
    end_row: int
    stacks: list[list[str]]
    units: list[str]


def read_table_header(
    rows: Sequence[Row], vocabulary: HeaderVocabulary, search_row_count: int
) -> TableHeader:
    """Return the header around the row, among the first `search_row_count`, with the most names."""
    main = find_header_row(rows[:search_row_count], vocabulary.count_names)
    start = main - 1 if main and _is_group_row(rows[main - 1], vocabulary) else main
    end, max_end = main + 1, min(len(rows), main + 1 + _MAX_SUBHEADER_ROWS)
    while end < max_end and _is_header_continuation(rows[main], rows[end], vocabulary):
        end += 1

    width = max(map(len, rows[start:end]))
    name_rows = [_pad_row(row, width) for row in rows[start:end]]
    units = [""] * width
    for row in name_rows[main - start + 1 :]:
        for column, unit in enumerate(map(_parse_unit_cell, row)):
            if unit:
                row[column], units[column] = "", units[column] or unit
    _fill_group_names(name_rows)
    # A cell that is merged over the header's rows is repeated in each; the lowest copy is kept.
    stacks = [
        ["" if cell in stack[i + 1 :] else cell for i, cell in enumerate(stack)]
        for stack in zip(*name_rows, strict=True)
    ]
    return TableHeader(start, main, end, stacks, units)


def _is_group_row(row: Row, vocabulary: HeaderVocabulary) -> bool:
    """Return whether the row above the names groups them. A title fills only the first column."""
    return any(row[1:]) and not (vocabulary.is_caption(row) or any(map(starts_with_number, row)))


def _is_header_continuation(names: Row, below: Row, vocabulary: HeaderVocabulary) -> bool:
    """Return whether `below` holds units, or subheaders such as `Contour` and `Hatch`."""
    numbers = set(filter(starts_with_number, below))
    is_replicate_numbering = {"1", "2"} <= numbers <= set("123456789") and not below[0]
    if below == names or (numbers and not is_replicate_numbering):
        return False
    return (
        any(
            _parse_unit_cell(cell) or vocabulary.subheader_pattern.fullmatch(cell) for cell in below
        )
        or any(cell and not name for name, cell in zip_longest(names[1:], below[1:]))
        or vocabulary.count_names(below) > 1
    )


def _parse_unit_cell(cell: str) -> str:
    """Return the unit, known or not, in a cell that holds nothing else; otherwise ""."""
    unit = cell.removeprefix("in ").strip("()[] ")
    return unit if is_unit(unit) or _UNKNOWN_UNIT.fullmatch(cell) else ""


def _fill_group_names(rows: list[Row]) -> None:
    """Copy each name into the empty cells to its right, as far as there are names below them."""
    for upper, lower in pairwise(rows):
        for column in range(1, len(upper)):
            if not upper[column] and lower[column] and lower[column - 1]:
                upper[column] = upper[column - 1]


@dataclass(frozen=True)
class BlockHeader:
    """The header of a block of numbers.

    Attributes
    ----------
    headers
        One for each numeric column; all are empty if the block has no header.
    names
        The header's first row, with a cell for every column, numeric or not.
    titles
        The last two rows of text that are not part of the header.
    """

    headers: list[Header]
    names: Row
    titles: list[Row]


def read_block_header(
    rows_above: list[Row], numeric_columns: list[int], data_columns: list[int], width: int
) -> BlockHeader:
    """Return the header of a block of numbers, from the non-empty rows above it.

    `numeric_columns` hold any number, and `data_columns` those with enough numbers not to be a
    side note. `width` is the number of columns in the sheet.
    """
    end = _find_header_end(rows_above, data_columns)
    candidates: list[Row] = []
    for row in rows_above[:end][::-1][:_MAX_BLOCK_HEADER_ROWS]:
        row = _pad_row(row, width)
        is_above_units = bool(candidates) and is_unit_row(candidates[0])
        if not any(row[column] for column in numeric_columns):
            break
        if any(is_number(row[column]) for column in data_columns) and not is_above_units:
            break
        candidates.insert(0, row)

    headers, used_indices = _select_headers(
        [[row[column] for column in numeric_columns] for row in candidates]
    )
    if len({*headers} - {Header()}) < 2:  # a title or a note, not a header
        headers = [Header()] * len(numeric_columns)
    header_rows = {end - len(candidates) + i for i in used_indices}
    titles = [row for i, row in enumerate(rows_above) if i not in header_rows][-2:]
    return BlockHeader(headers, candidates[min(used_indices)] if candidates else [], titles)


def _find_header_end(rows: list[Row], columns: list[int]) -> int:
    """Return the index in `rows` after the header, which notes on each channel may follow."""
    end = len(rows)
    for index, row in reversed(list(enumerate(rows))):
        cells = [row[column] for column in columns if column < len(row) and row[column]]
        names = [cell for cell in cells if not _is_channel_note(cell)]
        if sum(map(has_unit, names)) >= 2:
            return index + 1
        if len(set(names)) < 2 and end == index + 1:
            end = index
        elif len(cells) < len(columns) or any(map(is_number, cells)):
            break
    return end or len(rows)


def _is_channel_note(cell: str) -> bool:
    """Return True for `50 kN`, `Range: 50 kN` and `Filter: off`, not for `Axial: Force (kN)`."""
    *keys, value = re.split("[:=]", cell)
    return is_number(value.strip()) or bool(keys and value and not has_unit(value))


def _select_headers(rows: list[Row]) -> tuple[list[Header], list[int]]:
    """Return each column's header, and the indices of the one or two rows that it comes from."""
    rows_with_units = [i for i, row in enumerate(rows) if any(map(has_unit, row))]
    rows_with_names = [i for i, row in enumerate(rows) if sum(map(bool, row)) >= 2]
    index = (rows_with_units or rows_with_names or [len(rows) - 1])[-1]
    headers = list(map(_parse_header, rows[index])) if rows else []
    if index > 0 and any(map(_is_unit_only, headers)):
        pairs = zip(rows[index - 1], headers, strict=True)
        headers = [_join_name_and_unit(name, below.unit or below.name) for name, below in pairs]
        return headers, [index - 1, index]
    return headers, [index]


def _join_name_and_unit(name: str, unit: str) -> Header:
    """Return the header for a name above a row of units. The name may state a unit as well."""
    header = _parse_header(name)
    if is_unit(header.unit) and (header.unit == unit or not is_unit(unit)):
        return header
    return Header(name, unit)


def _parse_header(cell: str) -> Header:
    return Header(*split_header(cell.lstrip("#").strip()))


def _is_unit_only(header: Header) -> bool:
    return is_unit(header.unit) and not header.name


def _pad_row(row: Row, width: int) -> Row:
    return row + [""] * (width - len(row))
