"""(Eps, tau)-neighbourhoods (the paper's Definition 7): which are crowded, and which points they hold."""

import numpy as np

from pgent_lib.core.arrays import ranges
from pgent_lib.core.kernels import helper, lean_kernel
from pgent_lib.events.grid import RUNS, Grid, Reach, advance, near


def sweep(grid: Grid, seeds: np.ndarray, reach: Reach, least: int) -> np.ndarray:
    """The seeds, as points, at those multiples of tau at which the cells around them hold `least` points."""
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


def crowded(centres: Grid, wanted: np.ndarray, grid: Grid, reach: Reach, min_authors: int) -> np.ndarray:
    """Which of the wanted centres have at least `min_authors` authors in their neighbourhood."""
    result, seen = wanted.copy(), np.zeros(grid.points[:, 3].max() + 2, np.int64)
    anywhere = reach._replace(eps_squared=1 << 62, tau=1 << 62)
    _keep_crowded(centres, grid, reach, anywhere, min_authors, reach.runs(), seen, result)
    return result


def covering(grid: Grid, centres: Grid, reach: Reach) -> np.ndarray:
    """For each point, one centre whose neighbourhood holds it, or -1."""
    first, size = centres.cells_at(grid.keys[:-1])
    result = np.where(size > 0, first, -1).repeat(np.diff(grid.starts))
    pairs = np.empty((len(result) + 1, 2), np.int64)
    point, centre = pairs[: _pair(grid, result < 0, centres, reach, 1, reach.runs(), pairs)].T
    result[point] = centre
    return result


def holders(grid: Grid, wanted: np.ndarray, centres: Grid, reach: Reach) -> np.ndarray:
    """Every pair of a wanted point and a centre whose neighbourhood holds it, in order of point."""
    count = _pair(grid, wanted, centres, reach, len(centres.points), reach.runs(), np.empty((1, 2), np.int64))
    pairs = np.empty((count + 1, 2), np.int64)
    return pairs[: _pair(grid, wanted, centres, reach, len(centres.points), reach.runs(), pairs)]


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
            new = near(centres, centre, points, point, reach) & (seen[author] != stamp)
            seen[author if new else spare] = stamp
            least -= new
            if least == 0:
                return True
    return False


@lean_kernel
def _keep_crowded(
    centres: Grid,
    grid: Grid,
    reach: Reach,
    anywhere: Reach,
    least: int,
    runs: np.ndarray,
    seen: np.ndarray,
    wanted: np.ndarray,
) -> None:
    hubs, keys, starts = centres
    for cell in range(len(keys) - 1):
        tried = possible = False
        for centre in range(starts[cell], starts[cell + 1]):
            if wanted[centre]:
                if not tried:  # this rules out a bot in one pass, however many posts it has
                    advance(runs, grid.keys, keys[cell])
                    tried, possible = True, _has_authors(grid, runs, hubs, centre, anywhere, least, seen, -1 - centre)
                wanted[centre] = possible and _has_authors(grid, runs, hubs, centre, reach, least, seen, 1 + centre)


@lean_kernel
def _pair(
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
                advance(runs, centres.keys, keys[cell])
                placed = True
            full = count + most
            for run in range(RUNS):
                centre, stop = centres.starts[runs[run, 0]], centres.starts[runs[run, 1]]
                while centre < stop and count < full:
                    row = count if count < len(pairs) else 0
                    pairs[row, 0], pairs[row, 1] = point, centre
                    count += near(points, point, centres.points, centre, reach)
                    centre += 1
    return count
