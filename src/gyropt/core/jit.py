"""The decorators for every Numba function."""

from collections.abc import Callable
from functools import partial
from typing import Any

from numba import njit


def jit_kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile with `njit`, cached on disk if possible: `@jit_kernel(parallel=True)`, or bare.

    The kernel releases the GIL, and divides by zero as NumPy does, which lets its loops vectorise.
    """
    if function is None:
        return partial(jit_kernel, **options)
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:  # a read-only install without a home directory has no cache location
        return njit(**options)(function)


def jit_helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call, and that allocates no array.

    Without wrappers for Python it compiles several times as fast, and without reference counts
    its array arguments cost nothing. It is cached as part of each kernel.
    """
    options: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return njit(error_model="numpy", **options)(function)
