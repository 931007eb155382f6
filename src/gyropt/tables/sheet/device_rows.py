"""Parsing of the rows of a table of tests that are of whole devices."""

import math

import pandas as pd

from gyropt.core import (
    DEVICE,
    DEVICE_RESULTS,
    ELASTICITIES,
    LOAD_ANGLE,
    LOAD_MODE,
    MODE_COLUMNS,
    PART_ID,
    list_simulation_columns,
    normalize_name,
    parse_number,
)
from gyropt.tables.schema import RowStatus, RowValidation
from gyropt.tables.sheet.cells import Cells
from gyropt.tables.sheet.values import has_value

DEVICE_TEST = RowValidation(
    RowStatus.DEVICE, "a test of a whole device, which informs only the design of parts."
)
_SIMULATION_COLUMNS = [name for mode in MODE_COLUMNS for name in list_simulation_columns(mode)]
_NUMERIC_COLUMNS = list(dict.fromkeys([*DEVICE_RESULTS, *_SIMULATION_COLUMNS]))
DEVICE_COLUMNS = [
    *(DEVICE, PART_ID, LOAD_MODE),
    *_NUMERIC_COLUMNS,
    *(mode.offset for mode in MODE_COLUMNS.values()),
]
_RANGES = {LOAD_ANGLE: (-90.0, 90.0)} | dict.fromkeys(ELASTICITIES.values(), (0.0, 1.0))
_DEFAULT_RANGE = 1e-6, 1e9  # positive, and far from any overflow
_FIX = "Correct it, or delete the row and record the test again."


def has_device_columns(cells: Cells) -> bool:
    """Return whether gyropt has recorded a device in the sheet. Users' `part_id` is not enough."""
    return {PART_ID, *ELASTICITIES.values()} <= set(cells.layout.titles)


def parse_devices(cells: Cells) -> tuple[dict[str, pd.Series], dict[int, RowValidation]]:
    """Return the parsed columns of device tests, and the validation of each such row by number.

    Any cell of a simulation marks a row, so that one with a cell missing never counts as a coupon.
    """
    if not has_device_columns(cells):
        return {}, {}
    titles, decimal_mark = cells.layout.titles, cells.mapping.decimal_mark
    texts = pd.DataFrame(
        {
            name: cells.grid[titles.index(name)] if name in titles else ""
            for name in (PART_ID, LOAD_MODE, *_NUMERIC_COLUMNS)
        }
    )

    def parse_cell(cell: object) -> float:
        number, unit = parse_number(str(cell), decimal_mark) or (math.nan, "")
        return math.nan if unit else number

    is_filled = texts.apply(has_value)
    numbers = texts[_NUMERIC_COLUMNS].map(parse_cell).astype(float)
    modes = texts[LOAD_MODE].astype(str).map(normalize_name)

    def validate_row(row_number: int) -> RowValidation:
        def make_error(column: str, expected: str) -> RowValidation:
            problem = f"a device test needs {expected}, got {texts[column][row_number]!r}."
            return RowValidation(RowStatus.INVALID, problem, _FIX, column)

        if (mode := modes[row_number]) not in MODE_COLUMNS:
            return make_error(LOAD_MODE, f"one of {', '.join(MODE_COLUMNS)}")
        if not is_filled[PART_ID][row_number]:
            return make_error(PART_ID, "the hash of its part")
        results = list(map(MODE_COLUMNS[mode].get_measured, ELASTICITIES))
        measured = [name for name in results if is_filled[name][row_number]]
        for column in [*(measured or results), *list_simulation_columns(mode)]:
            low, high = _RANGES.get(column, _DEFAULT_RANGE)
            if not low <= numbers[column][row_number] <= high:
                return make_error(column, f"a number from {low:g} to {high:g}")
        return DEVICE_TEST

    is_device = is_filled[list(ELASTICITIES.values())].any(axis=1)
    is_device |= is_filled[PART_ID] & is_filled[DEVICE_RESULTS].any(axis=1)
    columns = {name: numbers[name] for name in _NUMERIC_COLUMNS if name in titles}
    if LOAD_MODE in titles:
        columns[LOAD_MODE] = modes.where(is_device, texts[LOAD_MODE]).where(is_filled[LOAD_MODE])
    return columns, {row_number: validate_row(row_number) for row_number in texts.index[is_device]}
