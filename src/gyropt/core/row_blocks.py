"""Fast formatting of a large table's cells in blocks of rows, for both JSON and CSV."""

from collections.abc import Callable, Iterable, Iterator
from itertools import repeat
from operator import is_
from typing import TYPE_CHECKING, Any

import numpy as np
import orjson

if TYPE_CHECKING:
    import pandas as pd

_BLOCK_ROWS = 4096  # so that a block's text stays in the processor's cache


def iter_row_blocks(
    table: pd.DataFrame,
    format_numbers: Callable[[np.ndarray], bytes],
    format_cell: Callable[[Any], bytes],
) -> Iterator[Iterable[tuple[bytes, ...]]]:
    """Yield blocks of rows, each row a tuple of formatted cells.

    `format_numbers` joins an array of floats with commas. `format_cell` formats any other cell.
    """
    columns = [column.to_numpy() for _, column in table.items()]
    for start in range(0, len(table), _BLOCK_ROWS):
        cells = (
            format_numbers(values).split(b",")
            if values.dtype.kind == "f"
            else _format_objects(values, format_cell)
            for values in (column[start : start + _BLOCK_ROWS] for column in columns)
        )
        yield zip(*cells, strict=True)


def format_floats(values: np.ndarray) -> bytes:
    """Return the shortest round-trip text of each value, or null, joined with commas."""
    return orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]


def _format_objects(column: np.ndarray, format_cell: Callable[[Any], bytes]) -> Iterable[bytes]:
    """Format each distinct object once, since most text columns repeat a few objects."""
    values = column.tolist()
    if all(map(is_, values, repeat(values[0]))):
        return repeat(format_cell(values[0]), len(values))
    ids = list(map(id, values))
    texts = {key: format_cell(value) for key, value in dict(zip(ids, values, strict=True)).items()}
    return map(texts.__getitem__, ids)
