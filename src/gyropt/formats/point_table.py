"""A reader of tables of points, with a relative density or a lattice modulus at each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gyropt.core import (
    DENSITY,
    LATTICE_MODULUS,
    InputError,
    get_unit_factor,
    normalize_name,
    parse_number,
)
from gyropt.tabular import NumericSheet, Sheet, find_header_row, read_sheets, split_header

if TYPE_CHECKING:
    import pandas as pd

MAX_POINTS = 5_000_000
_MAX_HEADER_SEARCH_ROWS = 200
_POROSITY = "porosity"
_AXIS_AFFIX = "(coord(inate)?|pos(ition)?|loc(ation)?|points?|node)?"
# For each column: its unit, and the pattern of its normalised names.
_COLUMNS = {
    **{axis: ("mm", f"{_AXIS_AFFIX}{axis}{_AXIS_AFFIX}|points{i}") for i, axis in enumerate("xyz")},
    DENSITY: ("%", "(rel(ative)?|target)?density|volumefraction|bvtv"),
    _POROSITY: ("%", "(target)?porosity"),
    LATTICE_MODULUS: ("MPa", "(target)?(lattice|youngs?|elastic)?modulus|e"),
}
# With no unit, values that all lie below these are more likely g/cm³ or GPa.
_AMBIGUOUS_BELOW = {"%": 5, "MPa": 120}
_HEADER_FIX = "Name the columns x, y, z, and either density (%) or modulus (MPa)."


@dataclass(frozen=True)
class PointTable:
    """Points, and one value at each."""

    positions_mm: np.ndarray
    """Shaped (point, 3)."""
    values: np.ndarray
    column: str
    """DENSITY, in %, or LATTICE_MODULUS, in MPa."""


class _PointColumn(NamedTuple):
    name: str
    position: int
    unit: str
    """As written in the header; may be empty."""


def read_point_table(source: str | PathLike[str] | pd.DataFrame) -> PointTable:
    """Read the first sheet that has the columns x, y and z.

    Parameters
    ----------
    source : path-like or DataFrame
        A CSV, text or Excel file. Its one value column is a density, a porosity or a modulus.

    Returns
    -------
    PointTable
        In mm, % and MPa. A porosity is converted to a density.

    Raises
    ------
    InputError
        With the field "field", if a header, a number or a unit is missing or invalid.
    """
    try:
        if isinstance(source, str | PathLike):
            sheets = read_sheets(Path(source))
        else:
            sheets = [Sheet("The field", source.to_csv(index=False).encode())]
        for sheet in sheets:
            rows = sheet.head(_MAX_HEADER_SEARCH_ROWS)
            if rows and _count_axes(rows[index := find_header_row(rows, _count_axes)]) == 3:
                return _parse_points(sheet, index + 1, _match_columns(rows[index]))
        raise InputError(f"{sheets[0].name} has no header row with x, y and z.", _HEADER_FIX)
    except InputError as error:
        raise InputError(error.problem, error.fix, "field") from None


def _count_axes(cells: Sequence[str]) -> int:
    return len({"x", "y", "z"} & {column.name for column in _match_columns(cells)})


def _match_columns(cells: Sequence[str]) -> list[_PointColumn]:
    """Return the recognised columns of a header row."""
    return [
        _PointColumn(name, position, unit)
        for position, (label, unit) in enumerate(map(split_header, cells))
        for name, (_, pattern) in _COLUMNS.items()
        if re.fullmatch(pattern, normalize_name(label))
    ]


def _parse_points(sheet: Sheet, first_row: int, header: list[_PointColumn]) -> PointTable:
    header = sorted(header, key=lambda column: list(_COLUMNS).index(column.name))
    names, positions, units = map(list, zip(*header, strict=True))
    if len(names) != 4 or names[:3] != ["x", "y", "z"] or names[3] == "z":
        raise InputError(f"{sheet.name} must have one value for each point.", _HEADER_FIX)
    numeric_sheet = NumericSheet(sheet)
    numbers = numeric_sheet.values[first_row:].take(positions, axis=1, mode="clip")
    numbers[:, np.array(positions) >= numeric_sheet.values.shape[1]] = np.nan
    if len(numbers) > MAX_POINTS:
        raise InputError(
            f"{sheet.name} has {len(numbers):,} rows, and the limit is {MAX_POINTS:,} points.",
            "Export fewer.",
        )

    is_point = np.isfinite(numbers).any(axis=1)  # the other rows are blank or text
    for row, column in np.argwhere(is_point[:, None] & ~np.isfinite(numbers)):
        cell = numeric_sheet.get_cell(first_row + row, positions[column])
        number = parse_number(cell, numeric_sheet.decimal)
        if not number or units[column] not in ("", number[1]):
            raise InputError(
                f"Row {first_row + row + 1} of {sheet.name} has {cell!r} where a number should be.",
                "Give every point its x, y, z and value, or remove the row.",
            )
        numbers[row, column], units[column] = number
    if not is_point.any():
        raise InputError(f"{sheet.name} has no points under its header.")
    if names[3] != LATTICE_MODULUS and sheet.content.count(b"%") > 1:
        for row in np.flatnonzero(numbers[:, 3] <= 1).tolist():  # 30% was read as 0.3
            if numeric_sheet.get_cell(first_row + row, positions[3]).endswith("%"):
                numbers[row, 3], units[3] = 100 * numbers[row, 3], "%"

    columns = [
        _convert_unit(values, name, unit, sheet.name)
        for values, name, unit in zip(numbers[is_point].T, names, units, strict=True)
    ]
    if names[3] == _POROSITY:
        columns[3], names[3] = 100 - columns[3], DENSITY
    return PointTable(np.stack(columns[:3], axis=1), columns[3], names[3])


def _convert_unit(values: np.ndarray, name: str, header_unit: str, table_name: str) -> np.ndarray:
    """Return a column's values in its unit in `_COLUMNS`. Unitless fractions become percentages."""
    unit = _COLUMNS[name][0]
    label = name.removesuffix("_pct").removesuffix("_mpa").replace("_", " ")
    if header_unit not in ("", "-"):
        if (factor := get_unit_factor(header_unit, unit)) is None:
            raise InputError(
                f"The {label} in {table_name} cannot be in {header_unit}.", f"Give it in {unit}."
            )
        return factor * values
    if unit == "%" and values.max() <= 1:
        return 100 * values
    if values.max() < _AMBIGUOUS_BELOW.get(unit, -np.inf):
        raise InputError(
            f"The {label} in {table_name} has no unit, and its maximum, {values.max():g}, is too "
            f"small to be surely in {unit}.",
            "Write its unit in the header, such as density (%) or modulus (GPa).",
        )
    return values
