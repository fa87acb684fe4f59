"""(Eps, tau)-neighbourhoods (the paper's Definition 7): which are crowded, and which points they hold."""

import numpy as np

from pgent_lib.events.compiled import first_from, helper, kernel
from pgent_lib.events.grid import RUNS, Grid, Reach, advance, near


@kernel
def sweep(
    grid: Grid, seeds: np.ndarray, columns: np.ndarray, reached_by: np.ndarray, reach: Reach, least: int
) -> np.ndarray:
    """The seeds at those multiples of tau at which they hold `least` points.

    Seed `reached_by[i]` may reach the cell whose key at time 0 is `columns[i]`. The columns are sorted.
    """
    points, found, count = grid.points, np.empty((1024, 4), np.int64), 0
    held, held_at = np.zeros((len(seeds), 4), np.int64), np.zeros((len(seeds), 4), np.int64)  # a ring of ticks
    for cell in range(len(grid.keys) - 1):
        now, column = divmod(grid.keys[cell], reach.time_stride)
        entry = first_from(columns, 0, len(columns), column)
        while entry < len(columns) and columns[entry] == column:
            seed, entry, inside, on_tick = reached_by[entry], entry + 1, 0, 0
            for point in range(grid.starts[cell], grid.starts[cell + 1]):
                squared = (points[point, 0] - seeds[seed, 0]) ** 2 + (points[point, 1] - seeds[seed, 1]) ** 2
                inside += squared <= reach.eps_squared
                on_tick += (squared <= reach.eps_squared) & (points[point, 2] == now * reach.tau)
            for tick in range(now - (on_tick > 0), now + 2 if inside else now):
                before = held[seed, tick & 3] if held_at[seed, tick & 3] == tick else 0
                held[seed, tick & 3], held_at[seed, tick & 3] = before + (inside if tick >= now else on_tick), tick
                if before < least <= held[seed, tick & 3]:
                    if count == len(found):
                        found = np.concatenate((found, found))
                    found[count, 0], found[count, 1] = seeds[seed, 0], seeds[seed, 1]
                    found[count, 2], found[count, 3] = tick * reach.tau, 0
                    count += 1
    return found[:count]


@helper
def _has_authors(
    grid: Grid, runs: np.ndarray, centre: np.ndarray, reach: Reach, least: int, seen: np.ndarray, stamp: int
) -> bool:
    """Whether the centre's neighbours in the runs have `least` authors. `seen` must not hold `stamp` yet."""
    points, spare = grid.points, np.uint64(reach.authors)
    for run in range(len(runs)):
        # Unsigned indices skip the check for negative ones, and the spare entry avoids an unpredictable branch.
        for point in range(np.uint64(grid.starts[runs[run, 0]]), np.uint64(grid.starts[runs[run, 1]])):
            author = np.uint64(points[point, 3])
            new = near(centre, 0, points, point, reach) & (seen[author] != stamp)
            seen[author if new else spare] = stamp
            least -= new
            if least == 0:
                return True
    return False


@kernel
def crowded(centres: Grid, wanted: np.ndarray, grid: Grid, reach: Reach, min_authors: int) -> np.ndarray:
    """Which of the wanted centres have at least `min_authors` authors in their neighbourhood."""
    result, seen = np.zeros(len(centres.points), np.bool_), np.zeros(reach.authors + 1, np.int64)
    runs, own, stamp = np.zeros((RUNS, 2), np.int64), np.zeros((1, 2), np.int64), 0
    anywhere = Reach(1 << 62, 1 << 62, reach.side, reach.x_stride, reach.time_stride, reach.authors)
    for cell in range(len(centres.keys) - 1):
        first, last, key = centres.starts[cell], centres.starts[cell + 1], centres.keys[cell]
        while first < last and not wanted[first]:
            first += 1
        if first == last:
            continue
        while grid.keys[own[0, 0]] < key:
            own[0, 0] += 1
        own[0, 1], stamp = own[0, 0] + (grid.keys[own[0, 0]] == key), stamp + 2
        if _has_authors(grid, own, centres.points[first:], anywhere, min_authors, seen, stamp - 1):
            for centre in range(first, last):
                result[centre] = wanted[centre]
            continue
        advance(runs, grid.keys, key, reach)
        # One pass over the cells around rules out a bot, however many posts it has.
        if last - first == 1 or _has_authors(grid, runs, centres.points[first:], anywhere, min_authors, seen, stamp):
            for centre in range(first, last):
                stamp += 1
                result[centre] = wanted[centre] and _has_authors(
                    grid, runs, centres.points[centre:], reach, min_authors, seen, stamp
                )
    return result


@kernel
def covering(grid: Grid, centres: Grid, reach: Reach) -> np.ndarray:
    """For each point, one centre whose neighbourhood holds it, or -1."""
    result = np.zeros(len(grid.points), np.int64)
    runs, own = np.zeros((RUNS, 2), np.int64), 0
    for cell in range(len(grid.keys) - 1):
        while centres.keys[own] < grid.keys[cell]:
            own += 1
        shared_cell = centres.keys[own] == grid.keys[cell]
        for point in range(grid.starts[cell], grid.starts[cell + 1]):
            result[point] = centres.starts[own] if shared_cell else -1
        if shared_cell:
            continue
        advance(runs, centres.keys, grid.keys[cell], reach)
        for run in range(RUNS):
            low, high = centres.starts[runs[run, 0]], centres.starts[runs[run, 1]]
            for point in range(grid.starts[cell], grid.starts[cell + 1] if low < high else 0):
                for centre in range(low, high if result[point] < 0 else low):
                    if near(grid.points, point, centres.points, centre, reach):
                        result[point] = centre
                        break
    return result


@kernel
def holders(grid: Grid, wanted: np.ndarray, centres: Grid, reach: Reach) -> np.ndarray:
    """Every pair of a wanted point and a centre whose neighbourhood holds it, in order of point."""
    runs = np.zeros((RUNS, 2), np.int64)
    pairs, count = np.empty((1024, 2), np.int64), 0
    for cell in range(len(grid.keys) - 1):
        for point in range(grid.starts[cell], grid.starts[cell + 1]):
            if not wanted[point]:
                continue
            advance(runs, centres.keys, grid.keys[cell], reach)
            for run in range(RUNS):
                low, high = centres.starts[runs[run, 0]], centres.starts[runs[run, 1]]
                while count + high - low > len(pairs):
                    pairs = np.concatenate((pairs, pairs))
                for centre in range(low, high):
                    pairs[count, 0], pairs[count, 1] = point, centre
                    count += near(grid.points, point, centres.points, centre, reach)
    return pairs[:count]
