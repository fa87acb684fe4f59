"""(Eps, tau)-neighbourhoods (the paper's Definition 7): which have enough authors, and which points they hold.

They are searched on a grid over space and time, whose cells are so small that all points of a cell are neighbours.
"""

from math import isqrt
from typing import NamedTuple

import numpy as np

from pgent_lib.core.kernels import helper, lean_kernel, ranges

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
        """Size the grid for points whose coordinates are at least zero."""
        side = isqrt(int(eps**2 / 2)) + 1
        width, height = (int(points[:, axis].max()) // side + 8 for axis in (0, 1))
        return cls(int(eps**2), tau, side, height, width * height)

    def columns(self, points: np.ndarray) -> np.ndarray:
        """The keys of the points' cells at time 0."""
        return points[:, 0] // self.side * self.x_stride + points[:, 1] // self.side

    def runs(self) -> np.ndarray:
        """Start the runs of cells for `advance_runs`, nearest first: first cell, last cell and middle key's offset."""
        runs = np.zeros((RUNS, 3), np.int64)
        runs[:, 2] = [x * self.x_stride + time * self.time_stride for x in (0, -1, 1, -2, 2) for time in (0, -1, 1)]
        return runs


def build_grid(points: np.ndarray, reach: Reach) -> tuple[Grid, np.ndarray]:
    """Sort points into a grid. Return it with the row of `points` behind each of its rows."""
    keys = points[:, 2] // reach.tau * reach.time_stride + reach.columns(points)
    order = np.argsort(keys)
    keys = keys[order]
    starts = np.flatnonzero(np.diff(keys, prepend=-(1 << 62), append=1 << 62))
    return Grid(points.take(order, axis=0), np.append(keys[starts[:-1]], 1 << 62), starts), order


@helper
def are_neighbours(a: np.ndarray, i: int, b: np.ndarray, j: int, reach: Reach) -> bool:
    x, y, time = a[i, 0] - b[j, 0], a[i, 1] - b[j, 1], a[i, 2] - b[j, 2]
    return (x * x + y * y <= reach.eps_squared) & (abs(time) <= reach.tau)


@helper
def advance_runs(runs: np.ndarray, keys: np.ndarray, key: int) -> None:
    """Move the runs of cells forward to those around `key`. Keys must come in rising order."""
    for run in range(RUNS):
        low, high, middle = runs[run, 0], runs[run, 1], key + runs[run, 2]
        while keys[low] < middle - 2:
            low += 1
        while keys[high] <= middle + 2:
            high += 1
        runs[run, 0], runs[run, 1] = low, high


def seed_centres(grid: Grid, seeds: np.ndarray, reach: Reach, least: int) -> np.ndarray:
    """Place each seed in time at the multiples of tau at which the cells around it hold `least` points."""
    around = np.add.outer(np.arange(-2, 3) * reach.x_stride, np.arange(-2, 3)).ravel()
    columns = np.add.outer(reach.columns(seeds), around).ravel()
    order = np.argsort(columns)
    now, column = np.divmod(grid.keys[:-1], reach.time_stride)
    cell, entry = ranges(*(np.searchsorted(columns[order], column, side) for side in ("left", "right")))
    stamps, stamp = np.unique(order[entry] // len(around) * (span := now[-1] + 4) + now[cell], return_inverse=True)
    # A point is within tau of the next tick and of the last. One that lies on a tick reaches the one before too.
    ticks, tick = np.unique(np.add.outer([-1, 0, 1], stamps), return_inverse=True)
    held = np.bincount(tick.ravel(), np.tile(np.bincount(stamp, np.diff(grid.starts)[cell]), 3))
    seed, tick = np.divmod(ticks[held >= least], span)
    return np.column_stack([seeds[seed], tick * reach.tau, np.zeros_like(tick)])


def dense_centres(centres: Grid, wanted: np.ndarray, grid: Grid, reach: Reach, min_authors: int) -> np.ndarray:
    """Mark the wanted centres that have at least `min_authors` authors in their neighbourhood."""
    result, seen = wanted.copy(), np.zeros(grid.points[:, 3].max() + 2, np.int64)
    anywhere = reach._replace(eps_squared=1 << 62, tau=1 << 62)
    _keep_dense(centres, grid, reach, anywhere, min_authors, reach.runs(), seen, result)
    return result


def covering_centre(grid: Grid, centres: Grid, reach: Reach) -> np.ndarray:
    """For each point, one centre whose neighbourhood holds it, or -1."""
    first, size = centres.cells_at(grid.keys[:-1])
    result = np.where(size > 0, first, -1).repeat(np.diff(grid.starts))
    pairs = np.empty((len(result) + 1, 2), np.int64)
    point, centre = pairs[: _find_pairs(grid, result < 0, centres, reach, 1, reach.runs(), pairs)].T
    result[point] = centre
    return result


def covering_pairs(grid: Grid, wanted: np.ndarray, centres: Grid, reach: Reach) -> np.ndarray:
    """Every pair of a wanted point and a centre whose neighbourhood holds it, in order of point."""
    count = _find_pairs(grid, wanted, centres, reach, len(centres.points), reach.runs(), np.empty((1, 2), np.int64))
    pairs = np.empty((count + 1, 2), np.int64)
    return pairs[: _find_pairs(grid, wanted, centres, reach, len(centres.points), reach.runs(), pairs)]


@helper
def _has_authors(
    grid: Grid,
    runs: np.ndarray,
    centres: np.ndarray,
    centre: int,
    reach: Reach,
    least: int,
    seen: np.ndarray,
    stamp: int,
) -> bool:
    """Whether the centre's neighbours in the runs have `least` authors. `seen` must not hold `stamp` yet."""
    points, starts, spare = grid.points, grid.starts, np.uint64(len(seen) - 1)
    for run in range(RUNS):
        # Unsigned indices skip the check for negative ones, and the spare entry avoids an unpredictable branch.
        for point in range(np.uint64(starts[runs[run, 0]]), np.uint64(starts[runs[run, 1]])):
            author = np.uint64(points[point, 3])
            new = are_neighbours(centres, centre, points, point, reach) & (seen[author] != stamp)
            seen[author if new else spare] = stamp
            least -= new
            if least == 0:
                return True
    return False


@lean_kernel
def _keep_dense(
    centres: Grid,
    grid: Grid,
    reach: Reach,
    anywhere: Reach,
    least: int,
    runs: np.ndarray,
    seen: np.ndarray,
    wanted: np.ndarray,
) -> None:
    centre_points, keys, starts = centres
    for cell in range(len(keys) - 1):
        tried = possible = False
        for centre in range(starts[cell], starts[cell + 1]):
            if wanted[centre]:
                if not tried:  # this rules out a bot in one pass, however many posts it has
                    advance_runs(runs, grid.keys, keys[cell])
                    tried, possible = (
                        True,
                        _has_authors(grid, runs, centre_points, centre, anywhere, least, seen, -1 - centre),
                    )
                wanted[centre] = possible and _has_authors(
                    grid, runs, centre_points, centre, reach, least, seen, 1 + centre
                )


@lean_kernel
def _find_pairs(
    grid: Grid, wanted: np.ndarray, centres: Grid, reach: Reach, most: int, runs: np.ndarray, pairs: np.ndarray
) -> int:
    """Count up to `most` centres for each wanted point. The pairs are written too, if there is room for one more."""
    points, keys, starts = grid
    count = 0
    for cell in range(len(keys) - 1):
        placed = False
        for point in range(starts[cell], starts[cell + 1]):
            if not wanted[point]:
                continue
            if not placed:
                advance_runs(runs, centres.keys, keys[cell])
                placed = True
            full = count + most
            for run in range(RUNS):
                centre, stop = centres.starts[runs[run, 0]], centres.starts[runs[run, 1]]
                while centre < stop and count < full:
                    row = count if count < len(pairs) else 0
                    pairs[row, 0], pairs[row, 1] = point, centre
                    count += are_neighbours(points, point, centres.points, centre, reach)
                    centre += 1
    return count
