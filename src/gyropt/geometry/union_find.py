"""Disjoint sets, for kernels. `parents` starts as 0, 1, 2..., and a set's root is its minimum."""

import numpy as np

from gyropt.core import jit_helper


@jit_helper
def unite_sets(parents: np.ndarray, a: int, b: int) -> None:
    """Unite the sets of `a` and `b`, by Rem's algorithm with splicing."""
    while parents[a] != parents[b]:
        if parents[a] < parents[b]:
            a, b = b, a
        parent = parents[a]
        parents[a] = parents[b]
        a = parent


@jit_helper
def number_sets(parents: np.ndarray) -> int:
    """Replace each parent by its set's number, in the order of the roots. Return the set count."""
    set_count = 0
    for node in range(len(parents)):
        if parents[node] == node:
            parents[node] = set_count
            set_count += 1
        else:
            parents[node] = parents[parents[node]]
    return set_count
