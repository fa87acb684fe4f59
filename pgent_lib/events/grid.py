"""A grid over space and time whose cells are so small that all points of one are neighbours of each other."""

from math import isqrt
from typing import NamedTuple

import numpy as np

from pgent_lib.core.kernels import helper

RUNS = 15  # the cells that can hold a neighbour: 3 in time by 5 in x, each a run of 5 in y


class Grid(NamedTuple):
    """Points sorted by cell. Cell i has the key keys[i] and holds rows starts[i] to starts[i + 1]."""

    points: np.ndarray  # x, y, time and author, as integers
    keys: np.ndarray  # ends with a sentinel
    starts: np.ndarray

    def cells_at(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first row and the size of the cells with these keys. An empty one has size 0."""
        cell = np.searchsorted(self.keys, keys)
        return self.starts[cell], self.starts[cell + (self.keys[cell] == keys)] - self.starts[cell]


class Reach(NamedTuple):
    """The size of a neighbourhood, and the numbering of cells that follows from it."""

    eps_squared: int
    tau: int
    side: int
    x_stride: int
    time_stride: int

    @classmethod
    def over(cls, points: np.ndarray, eps: float, tau: int) -> "Reach":
        """For points whose coordinates are at least zero."""
        side = isqrt(int(eps**2 / 2)) + 1
        width, height = (int(points[:, axis].max()) // side + 8 for axis in (0, 1))
        return cls(int(eps**2), tau, side, height, width * height)

    def columns(self, points: np.ndarray) -> np.ndarray:
        """The keys of the points' cells at time 0."""
        return points[:, 0] // self.side * self.x_stride + points[:, 1] // self.side

    def runs(self) -> np.ndarray:
        """For `advance`, nearest first: a run's first and last cell, and the offset of its middle key."""
        runs = np.zeros((RUNS, 3), np.int64)
        runs[:, 2] = [x * self.x_stride + time * self.time_stride for x in (0, -1, 1, -2, 2) for time in (0, -1, 1)]
        return runs


def lay_out(points: np.ndarray, reach: Reach) -> tuple[Grid, np.ndarray]:
    """The grid, and the row of `points` behind each of its rows."""
    keys = points[:, 2] // reach.tau * reach.time_stride + reach.columns(points)
    order = np.argsort(keys)
    keys = keys[order]
    starts = np.flatnonzero(np.diff(keys, prepend=-(1 << 62), append=1 << 62))
    return Grid(points.take(order, axis=0), np.append(keys[starts[:-1]], 1 << 62), starts), order


@helper
def near(a: np.ndarray, i: int, b: np.ndarray, j: int, reach: Reach) -> bool:
    x, y, time = a[i, 0] - b[j, 0], a[i, 1] - b[j, 1], a[i, 2] - b[j, 2]
    return (x * x + y * y <= reach.eps_squared) & (abs(time) <= reach.tau)


@helper
def advance(runs: np.ndarray, keys: np.ndarray, key: int) -> None:
    """Move the runs of cells on to those around `key`, which never falls."""
    for run in range(RUNS):
        low, high, middle = runs[run, 0], runs[run, 1], key + runs[run, 2]
        while keys[low] < middle - 2:
            low += 1
        while keys[high] <= middle + 2:
            high += 1
        runs[run, 0], runs[run, 1] = low, high
