"""What the ranker's compiled loops share."""

import numpy as np

from pgent_lib.core.kernels import helper_with, kernel_with

# Kernels allocate nothing, so they can do without reference counts, on which threads would contend.
kernel = kernel_with(fastmath=True, _nrt=False)
part = helper_with(fastmath=True)

ZERO, ONE = np.float32(0), np.float32(1)
_OUTER, _SLOPE = np.float32(580**2), np.float32(1 / (580**2 - 420**2))


@part
def nearness(dx: np.float32, dy: np.float32) -> np.float32:
    """Whether two points are within 500 m, with a soft edge: 1 up to 420 m, 0 from 580 m."""
    return min(max((_OUTER - dx * dx - dy * dy) * _SLOPE, ZERO), ONE)


@part
def padded(table: np.ndarray, count: int) -> int:
    """Append columns of zeros up to a multiple of 8, so that loops over the table need no slow scalar tail."""
    for row in range(len(table)):
        for extra in range(8):
            table[row, count + extra] = 0
    return (count + 7) & ~7
