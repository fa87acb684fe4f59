"""(Eps, tau)-neighbourhoods (the paper's Definition 7): which are crowded, and which points they hold."""

import numpy as np

from pgent_lib.events.compiled import first_from, helper, kernel
from pgent_lib.events.grid import RUNS, Grid, Reach, advance, near


@helper
def _count_authors(
    centres: np.ndarray,
    centre: int,
    points: np.ndarray,
    low: int,
    high: int,
    reach: Reach,
    seen: np.ndarray,
    stamp: int,
    missing: int,
) -> int:
    """How many authors are still missing after the centre's neighbours among points[low:high]."""
    for point in range(np.uint64(low), np.uint64(high)):  # unsigned indices skip the check for negative ones
        author = np.uint64(points[point, 3])
        new = near(centres, np.uint64(centre), points, point, reach) & (seen[author] != stamp)
        seen[author * np.uint64(new) + np.uint64(len(seen) - 1) * np.uint64(not new)] = stamp
        missing -= new
        if missing == 0:
            break
    return missing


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


@kernel
def crowded(centres: Grid, wanted: np.ndarray, grid: Grid, reach: Reach, min_authors: int) -> np.ndarray:
    """Which of the wanted centres have at least `min_authors` authors in their neighbourhood."""
    points, starts = grid.points, grid.starts
    result = np.zeros(len(centres.points), np.bool_)
    seen = np.zeros(reach.authors + 1, np.int64)
    runs, stamp, own = np.zeros((RUNS, 2), np.int64), 0, 0
    for cell in range(len(centres.keys) - 1):
        first, last, key = centres.starts[cell], centres.starts[cell + 1], centres.keys[cell]
        while first < last and not wanted[first]:
            first += 1
        if first == last:
            continue
        while grid.keys[own] < key:
            own += 1
        if grid.keys[own] == key and starts[own + 1] - starts[own] >= min_authors:
            stamp += 1
            low, high = starts[own], starts[own + 1]
            if _count_authors(centres.points, first, points, low, high, reach, seen, stamp, min_authors) == 0:
                for centre in range(first, last):
                    result[centre] = wanted[centre]
                continue
        advance(runs, grid.keys, key, reach)
        around = 0
        for run in range(RUNS):
            around += starts[runs[run, 1]] - starts[runs[run, 0]]
        for centre in range(first, last if around >= min_authors else first):
            stamp, missing = stamp + 1, min_authors
            for run in range(RUNS if wanted[centre] else 0):
                low, high = starts[runs[run, 0]], starts[runs[run, 1]]
                missing = _count_authors(centres.points, centre, points, low, high, reach, seen, stamp, missing)
                if missing == 0:
                    result[centre] = True
                    break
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
