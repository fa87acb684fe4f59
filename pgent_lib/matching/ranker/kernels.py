"""What the ranker's compiled loops share."""

import numpy as np
from numba import njit

# Kernels allocate nothing, so they can do without reference counts, on which threads would contend.
kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy", _nrt=False)  # type: ignore[call-overload]

ZERO, ONE = np.float32(0), np.float32(1)
_OUTER, _SLOPE = np.float32(580**2), np.float32(1 / (580**2 - 420**2))


@kernel
def nearness(dx: np.float32, dy: np.float32) -> np.float32:
    """Whether two points are within 500 m, with a soft edge: 1 up to 420 m, 0 from 580 m."""
    value = (_OUTER - dx * dx - dy * dy) * _SLOPE
    value = value if value > ZERO else ZERO
    return value if value < ONE else ONE
