"""What the compiled loops of the event stages share."""

from pathlib import Path

import numpy as np
from numba import njit

from pgent_lib.kernel_cache import drop_stale_kernels

drop_stale_kernels(Path(__file__).parent)

# Every wrapper that Numba need not build shortens the first run.
kernel = njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)  # type: ignore[call-overload]
# A helper is called from kernels only. It counts no references, so it must not allocate or return an array.
helper = njit(forceinline=True, error_model="numpy", no_cfunc_wrapper=True, no_cpython_wrapper=True, _nrt=False)  # type: ignore[call-overload]


@helper
def first_from(values: np.ndarray, low: int, high: int, wanted: int) -> int:
    """The first index in low:high of sorted values that holds at least `wanted`, or `high`."""
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if values[middle] < wanted else (low, middle)
    return low
