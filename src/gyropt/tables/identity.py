"""Comparison of rows: whether two describe the same specimen. An empty cell matches any value."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from math import isclose, log
from typing import Any

import pandas as pd

from gyropt.core import (
    ARCHITECTURE,
    BUILD,
    CURVE_ID,
    DENSITY,
    DEVICE_RESULTS,
    ELASTICITIES,
    LAB,
    LOAD_MODE,
    MODULUS,
    PART_ID,
    PROPERTIES,
    SETTINGS,
    SPECIMEN,
    UNLOADING_MODULUS,
    YIELD,
)
from gyropt.tables.labs import to_name_key
from gyropt.tables.schema import CONTEXT, DEFAULTS, RESULTS

type Row = Mapping[str, Any]
"""A row's non-empty cells, by column."""

SPECIFICATION = [ARCHITECTURE, *SETTINGS, *CONTEXT, BUILD]
"""The columns that specify a row's lattice, and how it was made and tested."""
_NUMERIC_COLUMNS = [*SETTINGS, *PROPERTIES]
_RELATIVE_TOLERANCE = 1e-5  # gyropt records six digits
_LOG_SUM_TOLERANCE = len(PROPERTIES) * _RELATIVE_TOLERANCE
_ROUNDING_TOLERANCE = 5e-3  # a spreadsheet saves the digits that it shows, perhaps only three


def to_rows(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """Return each row of `frame` as a dict without its missing values."""
    columns, masks = list(frame), frame.notna().to_numpy().tolist()
    return [
        dict(compress(zip(columns, cells, strict=True), mask))
        for cells, mask in zip(frame.to_numpy(object).tolist(), masks, strict=True)
    ]


def is_device_test(row: Row) -> bool:
    return any(column in row for column in ELASTICITIES.values())


def has_result(row: Row) -> bool:
    return any(column in row for column in RESULTS) or is_device_test(row)


def is_same_cell(a: Any, b: Any, tolerance: float = _RELATIVE_TOLERANCE) -> bool:
    """Compare text by its name key, and numbers to the relative `tolerance`."""
    if isinstance(a, str) or isinstance(b, str):
        return to_name_key(str(a)) == to_name_key(str(b))
    return isclose(a, b, rel_tol=tolerance)


def find_conflicts(
    a: Row, b: Row, columns: Iterable[str], tolerance: float = _RELATIVE_TOLERANCE
) -> list[str]:
    """Return those of `columns` in which both rows have a value and the values differ."""
    return [
        column
        for column in columns
        if column in a and column in b and not is_same_cell(a[column], b[column], tolerance)
    ]


def select_changed_cells(old: Row, new: Row) -> dict[str, Any]:
    """Return the cells of `new` that are missing or different in `old`."""
    return {
        column: cell
        for column, cell in new.items()
        if not (column in old and is_same_cell(old[column], cell))
    }


def has_same_name(a: Row, b: Row) -> bool:
    """Return whether both rows name the same specimen, and not different labs."""
    if is_device_test(a) != is_device_test(b):
        return False
    if is_device_test(a) and find_conflicts(a, b, [PART_ID, LOAD_MODE]):
        return False
    return SPECIMEN in a and SPECIMEN in b and not find_conflicts(a, b, [SPECIMEN, LAB])


def has_same_results(a: Row, b: Row) -> bool:
    return has_result(a) and _has_same_values(a, b, PROPERTIES)


def is_same_test(a: Row, b: Row) -> bool:
    """Return whether the rows have the same curve, or equal numbers and no conflicting text."""
    if CURVE_ID in a and CURVE_ID in b:
        return a[CURVE_ID] == b[CURVE_ID]
    conflicts = find_conflicts(
        {**DEFAULTS, **a}, {**DEFAULTS, **b}, [SPECIMEN, LAB, ARCHITECTURE, *CONTEXT, BUILD]
    )
    return not conflicts and _has_same_values(a, b, _NUMERIC_COLUMNS)


def is_same_build(pending: Row, other: Row) -> bool:
    """Return whether `other`, tested or not, is the specimen that the row `pending` plans."""
    return has_same_name(pending, other) and not find_conflicts(
        pending, other, [ARCHITECTURE, *SETTINGS, *DEFAULTS]
    )


class RowIndex:
    """A search index of rows by name, curve and results, which avoids comparing every pair."""

    def __init__(self, rows: Mapping[int, Row]) -> None:
        self._indices_by_key: dict[tuple[str, str], list[int]] = defaultdict(list)
        for index, row in rows.items():
            for key in _compute_lookup_keys(row):
                self._indices_by_key[key].append(index)
        ranked = sorted(
            (_sum_log_results(row), index) for index, row in rows.items() if has_result(row)
        )
        self._log_sums = [log_sum for log_sum, _ in ranked]
        self._ranked_indices = [index for _, index in ranked]

    def find_candidates(self, row: Row) -> list[int]:
        """Return the sorted indices of the rows with the name, curve or results of `row`."""
        indices = [
            index
            for key in _compute_lookup_keys(row)
            for index in self._indices_by_key.get(key, ())
        ]
        if has_result(row):
            log_sum = _sum_log_results(row)
            start = bisect_left(self._log_sums, log_sum - _LOG_SUM_TOLERANCE)
            stop = bisect_right(self._log_sums, log_sum + _LOG_SUM_TOLERANCE)
            indices += self._ranked_indices[start:stop]
        return sorted(set(indices))


def find_duplicates(rows: Mapping[int, Row], sheets: Sequence[object]) -> dict[int, int]:
    """Map the index of each row that another sheet holds too to the row that supersedes it.

    That is the later row, or the test of a pending build. Equal rows within one sheet are
    replicates, so each row supersedes only one row. `sheets[index]` identifies a row's sheet, and
    is None for a published row.
    """
    row_index, duplicates = RowIndex(rows), dict[int, int]()
    for index, row in rows.items():
        if sheets[index] is None:
            continue
        for other in row_index.find_candidates(row):
            if other in duplicates or sheets[other] is sheets[index]:
                continue
            if not has_result(row):
                if (has_result(rows[other]) or other > index) and is_same_build(row, rows[other]):
                    duplicates[index] = other
                    break
            elif other < index and is_same_test(row, rows[other]):
                duplicates[other] = index
                break
    return duplicates


def _has_same_values(a: Row, b: Row, columns: Sequence[str]) -> bool:
    a, b = _prefer_unloading_modulus(a), _prefer_unloading_modulus(b)
    if is_device_test(a):
        columns = [*columns, *DEVICE_RESULTS]
    tolerance = _ROUNDING_TOLERANCE if has_same_name(a, b) else _RELATIVE_TOLERANCE
    has_same_columns = all((column in a) == (column in b) for column in columns)
    return has_same_columns and not find_conflicts(a, b, columns, tolerance)


def _prefer_unloading_modulus(row: Row) -> Row:
    return {**row, MODULUS: row[UNLOADING_MODULUS]} if UNLOADING_MODULUS in row else row


def _sum_log_results(row: Row) -> float:
    row = _prefer_unloading_modulus(row)
    return sum(log(row.get(column, 1)) for column in (MODULUS, YIELD))


def _compute_lookup_keys(row: Row) -> list[tuple[str, str]]:
    """Return the row's name and curve. An unnamed row with no result is keyed by its density."""
    keys = [
        (column, to_name_key(str(row[column]))) for column in (SPECIMEN, CURVE_ID) if column in row
    ]
    return keys if keys or has_result(row) else [(DENSITY, f"{row.get(DENSITY, 0):.3g}")]
