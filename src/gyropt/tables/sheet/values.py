"""Conversion of a column's cells to values. A column is either all text or all floats."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from gyropt.core import InputError, normalize_name, parse_number
from gyropt.tables.schema import QUANTITIES
from gyropt.tables.sheet.headers import HeaderMatch, get_column_unit_factor
from gyropt.tabular import parse_bare_number, strip_uncertainty

_MISSING_WORDS = "|-|--|–|—|?|na|n/a|n.a.|#n/a|nan|NaN|none|null|unknown|tbd|nr|n.d.".split("|")  # noqa: SIM905
NA_VALUES = {
    to_case(word)
    for word in _MISSING_WORDS
    for to_case in (str, str.upper, str.title, str.capitalize)
}
"""The cells that stand for a missing value."""
NA_NAMES = {word for word in NA_VALUES if not word.isalpha()} | {"nan", "NaN"}
"""The same, in a column of names, where a word such as NA may be someone's initials."""
TRUE_VALUES = {"true", "yes", "y", "x", "1", "10", "ok", "ja", "wahr", "vrai", "verdadero"}
"""After `normalize_name`, which turns 1.0 into 10."""
_FALSE_VALUES = {"false", "no", "n", "0", "00", "nein", "falsch", "faux", "falso"}

_DIGITS_AND_POINTS = re.compile(r"[0-9.]*")
_DECIMALS = 10  # so that 30 µm converts to exactly 0.03 mm


def map_unique(cells: pd.Series, function: Callable[[Any], Any], dtype: Any = object) -> pd.Series:
    """Return `function` of every cell, calling it once for each distinct cell."""
    codes, uniques = pd.factorize(cells.to_numpy(), use_na_sentinel=False)
    values = np.fromiter(map(function, uniques.tolist()), dtype, len(uniques))
    return pd.Series(values[codes], cells.index, dtype=values.dtype, copy=False)


def has_value(cells: pd.Series) -> pd.Series:
    """Return a mask of the cells that are neither empty nor a placeholder such as n/a."""
    if cells.dtype != object:
        return cells.notna()
    # `isin` would build a hash table of NA_VALUES at each call, which dominates on a small sheet.
    is_missing = np.fromiter(map(NA_VALUES.__contains__, cells.tolist()), bool, len(cells))
    return pd.Series(~is_missing, cells.index, name=cells.name, copy=False)


def drop_missing(cells: pd.Series) -> pd.Series:
    return cells[has_value(cells)]


def parse_boolean(text: str) -> bool:
    name = normalize_name(text)
    if name not in TRUE_VALUES | _FALSE_VALUES:
        raise InputError(f"{text!r} is neither yes nor no.", "Write one of them.")
    return name in TRUE_VALUES


def parse_bare_numbers(cells: pd.Series, decimal_mark: str) -> pd.Series:
    """Return the cells as floats, with NaN for anything but a number without a unit."""
    if cells.dtype != object:
        return cells
    return map_unique(cells, lambda cell: parse_bare_number(cell, decimal_mark), float)


def has_fractions(cells: pd.Series, header: HeaderMatch, decimal_mark: str) -> bool:
    """Return whether 0.62 stands for 62 %. It may under any header, as 0.62 % is out of range."""
    if QUANTITIES[header.column].unit != "%" or header.is_in_g_cm3:
        return False
    if cells.dtype != object:
        return bool(cells.max() <= 1 and cells.min() < 1)
    has_fraction = False
    for cell in cells.unique():
        if (number := parse_bare_number(strip_uncertainty(cell), decimal_mark)) > 1:
            return False
        has_fraction |= number < 1
    return has_fraction


def infer_unit_factor(cells: pd.Series, header: HeaderMatch, decimal_mark: str) -> float:
    """Return the factor from a number without a unit in `cells` to the schema's unit."""
    return 100 if has_fractions(cells, header, decimal_mark) else header.unit_factor or np.nan


def convert_quantities(cells: pd.Series, header: HeaderMatch, decimal_mark: str) -> pd.Series:
    """Return the cells in the schema's unit, with NaN for a missing or unparsable one."""
    default_factor = infer_unit_factor(cells, header, decimal_mark)

    def convert_cell(cell: str) -> float:
        number, unit = parse_number(strip_uncertainty(cell), decimal_mark) or (np.nan, "")
        factor = get_column_unit_factor(header.column, unit) if unit else default_factor
        return number * (factor or np.nan)

    is_text = cells.dtype == object
    if decimal_mark == "." and is_text and _DIGITS_AND_POINTS.fullmatch("".join(cells.tolist())):
        with suppress(ValueError):  # fast path for plain numbers, at a tenth of the cost
            cells, is_text = cells.astype(float), False
    values = map_unique(cells, convert_cell, float) if is_text else cells * default_factor
    return (100 - values if header.is_porosity else values).round(_DECIMALS)
