"""In-place operations on single-precision nodal fields, shape (nodes, 3).

NumPy and SciPy would allocate a temporary for each, which doubles the time of an iteration.
"""

import numpy as np
from scipy import sparse

from gyropt.core import jit_kernel


def combine(a: float, x: np.ndarray, b: float, y: np.ndarray, out: np.ndarray) -> None:
    """Set `out`, which may be `x` or `y`, to a x + b y."""
    if out is y:
        a, x, b, y = b, y, a, x
    if out is not x:
        np.copyto(out, x)
    _scale_and_add(np.float32(a), out.ravel(), np.float32(b), y.ravel())


def multiply_rows(
    A: sparse.csr_array, x: np.ndarray, y: np.ndarray, rows: np.ndarray, *, keep: float
) -> None:
    """Set y[rows] to keep × y[rows] + A x."""
    _multiply_rows(A.indptr, A.indices, A.data, x, y, rows, np.float32(keep))


def distribute_rows(A: sparse.csr_array, x: np.ndarray, y: np.ndarray, rows: np.ndarray) -> None:
    """Add Aᵀ x[rows] to y, and set x[rows] to zero."""
    _distribute_rows(A.indptr, A.indices, A.data, x, y, rows)


@jit_kernel(fastmath=True)
def _scale_and_add(a: float, x: np.ndarray, b: float, y: np.ndarray) -> None:
    for index in range(len(x)):
        x[index] = a * x[index] + b * y[index]


@jit_kernel(fastmath=True)
def _multiply_rows(
    pointers: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    rows: np.ndarray,
    keep: float,
) -> None:
    for index in range(len(rows)):
        row = np.uint32(rows[index])
        a, b, c = keep * y[row, 0], keep * y[row, 1], keep * y[row, 2]
        entry, stop = np.uint32(pointers[index]), np.uint32(pointers[index + 1])
        while entry < stop:
            node, weight = np.uint32(indices[entry]), data[entry]
            a, b, c = a + weight * x[node, 0], b + weight * x[node, 1], c + weight * x[node, 2]
            entry += np.uint32(1)
        y[row, 0], y[row, 1], y[row, 2] = a, b, c


@jit_kernel(fastmath=True)
def _distribute_rows(
    pointers: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    rows: np.ndarray,
) -> None:
    for index in range(len(rows)):
        row = np.uint32(rows[index])
        a, b, c = x[row, 0], x[row, 1], x[row, 2]
        x[row, 0] = x[row, 1] = x[row, 2] = 0
        entry, stop = np.uint32(pointers[index]), np.uint32(pointers[index + 1])
        while entry < stop:
            node, weight = np.uint32(indices[entry]), data[entry]
            y[node, 0] += weight * a
            y[node, 1] += weight * b
            y[node, 2] += weight * c
            entry += np.uint32(1)
