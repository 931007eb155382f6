"""Grouping of a table's rows by columns that may be absent, incomplete or hold objects."""

from collections.abc import Iterator, Sequence
from itertools import repeat
from operator import is_
from typing import TYPE_CHECKING, Any

import numpy as np

from gyropt.core.indexing import group_indices

if TYPE_CHECKING:
    import pandas as pd


def group_rows(
    rows: pd.DataFrame, columns: Sequence[str]
) -> Iterator[tuple[list[Any], np.ndarray]]:
    """Yield each combination of the values of `columns`, with the indices of its rows.

    A missing value or an absent column gives None.
    """
    codes, uniques = zip(*(factorize_column(rows, column) for column in columns), strict=True)
    if len(rows) and all(len(values) == 1 for values in uniques):
        yield [values[0] for values in uniques], np.arange(len(rows))
        return
    keys = np.asarray(np.ravel_multi_index(codes, [len(values) for values in uniques]))
    for _, indices in group_indices(keys):
        key = [values[code[indices[0]]] for values, code in zip(uniques, codes, strict=True)]
        yield key, indices


def factorize_column(rows: pd.DataFrame, column: str) -> tuple[np.ndarray, list[Any]]:
    """Return each row's index into a list of the column's distinct values, and that list.

    A missing value is None in the list.
    """
    from pandas import isna  # so that importing this module does not import pandas

    if column not in rows:
        return np.zeros(len(rows), int), [None]
    cells = np.asarray(rows[column].values).tolist()
    if cells and _is_constant(cells):  # fast path
        return np.zeros(len(rows), int), [None if isna(cells[0]) else cells[0]]
    codes, values = rows[column].array.factorize()
    return codes + 1, [None, *values]


def _is_constant(cells: list[Any]) -> bool:
    """Compare strings by value, and other objects by identity, since their hashes are slow."""
    if isinstance(cells[0], str):
        return len(set(cells)) == 1
    return all(map(is_, cells, repeat(cells[0])))
