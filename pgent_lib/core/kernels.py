"""Numba's set-up, for every compiled loop."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

from pgent_lib.core.kernel_cache import KernelCache

# Every wrapper that Numba need not build shortens the first run.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel_with(**options: Any) -> Callable[[Callable], Any]:
    """A decorator for loops that Python calls. They release the GIL and are compiled once for each user."""

    def compile_lazily(function: Callable) -> Any:
        dispatcher = njit(nogil=True, **_OPTIONS, **options)(function)
        dispatcher._cache = KernelCache(dispatcher)
        return dispatcher

    return compile_lazily


def helper_with(**options: Any) -> Callable[[Callable], Any]:
    """A decorator for what only kernels call. It counts no references, so it must not allocate or return an array."""
    return njit(no_cpython_wrapper=True, _nrt=False, **_OPTIONS, **options)  # type: ignore[call-overload]


kernel = kernel_with()
helper = helper_with(forceinline=True)


@helper
def first_from(values: np.ndarray, low: int, high: int, wanted: int) -> int:
    """The first index in low:high of sorted values that holds at least `wanted`, or `high`."""
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if values[middle] < wanted else (low, middle)
    return low
