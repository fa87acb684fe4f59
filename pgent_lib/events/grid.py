"""A grid over space and time whose cells are so small that all points of one are neighbours of each other."""

from math import isqrt
from typing import NamedTuple

import numpy as np

from pgent_lib.core.kernels import helper, kernel

RUNS = 15  # the cells that can hold a neighbour: 3 in time by 5 in x, each a run of 5 in y


class Grid(NamedTuple):
    """Points sorted by cell. Cell i has the key keys[i] and holds rows starts[i] to starts[i + 1]."""

    points: np.ndarray  # x, y, time and author, as integers
    keys: np.ndarray  # ends with a sentinel
    starts: np.ndarray


class Reach(NamedTuple):
    """The size of a neighbourhood, and the numbering of cells that follows from it."""

    eps_squared: int
    tau: int
    side: int
    x_stride: int
    time_stride: int
    authors: int

    @classmethod
    def over(cls, points: np.ndarray, eps: float, tau: int) -> "Reach":
        """For points whose coordinates are at least zero."""
        side = isqrt(int(eps**2 / 2)) + 1
        width, height = (int(points[:, axis].max()) // side + 8 for axis in (0, 1))
        return cls(int(eps**2), tau, side, height, width * height, int(points[:, 3].max()) + 1)


def lay_out(points: np.ndarray, reach: Reach) -> tuple[Grid, np.ndarray]:
    """The grid, and the row of `points` behind each of its rows."""
    keys = _keys(points, reach)
    order = np.argsort(keys)
    keys = keys[order]
    starts = np.flatnonzero(np.diff(keys, prepend=-(1 << 62), append=1 << 62))
    return Grid(points.take(order, axis=0), np.append(keys[starts[:-1]], 1 << 62), starts), order


@kernel
def _keys(points: np.ndarray, reach: Reach) -> np.ndarray:
    keys = np.empty(len(points), np.int64)
    for row in range(len(points)):
        column = points[row, 0] // reach.side * reach.x_stride + points[row, 1] // reach.side
        keys[row] = points[row, 2] // reach.tau * reach.time_stride + column
    return keys


@helper
def near(a: np.ndarray, i: int, b: np.ndarray, j: int, reach: Reach) -> bool:
    close = (a[i, 0] - b[j, 0]) ** 2 + (a[i, 1] - b[j, 1]) ** 2 <= reach.eps_squared
    return close & (abs(a[i, 2] - b[j, 2]) <= reach.tau)


@helper
def advance(runs: np.ndarray, keys: np.ndarray, key: int, reach: Reach) -> None:
    """Move the runs of cells on to those around `key`, which never falls. The nearest runs come first."""
    for run in range(RUNS):
        middle = key + (0, -1, 1)[run % 3] * reach.time_stride + (0, -1, 1, -2, 2)[run // 3] * reach.x_stride
        low = runs[run, 0]
        while keys[low] < middle - 2:
            low += 1
        high = max(low, runs[run, 1])
        while keys[high] <= middle + 2:
            high += 1
        runs[run, 0], runs[run, 1] = low, high
