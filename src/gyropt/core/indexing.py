"""Vectorised operations on index arrays: ranges, groups and connected components."""

from collections.abc import Iterator

import numpy as np


def expand_ranges(starts: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Concatenate ranges. Return each element's range index, and its value."""
    range_indices = np.repeat(np.arange(len(counts)), counts)
    return range_indices, np.arange(len(range_indices)) + (starts - np.cumsum(counts) + counts)[
        range_indices
    ]


def label_components(node_count: int, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return each node's connected component, in a graph with the edges (a[i], b[i]).

    SciPy has this too, but importing it takes longer than meshing a whole cube.
    """
    parents = np.arange(node_count)
    while len(a):
        parents[np.maximum(a, b)] = np.minimum(a, b)
        while not np.array_equal(parents, grandparents := parents[parents]):
            parents = grandparents
        a, b = parents[a], parents[b]
        a, b = a[a != b], b[a != b]
    return (np.cumsum(parents == np.arange(node_count)) - 1)[parents]


def group_indices(keys: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Return each distinct key, with the indices at which it occurs."""
    order = np.argsort(keys, kind="stable")
    unique_keys, starts = np.unique(keys[order], return_index=True)
    return zip(unique_keys.tolist(), np.split(order, starts)[1:], strict=True)
