"""(Eps, tau)-neighbourhoods (the paper's Definition 7): which are crowded, and which points they hold."""

import numpy as np

from pgent_lib.core.kernels import first_from, helper, kernel
from pgent_lib.events.grid import RUNS, Grid, Reach, advance, near

_GATHERED = 10  # up to this many times MinPts, counting all points around is quicker than stopping early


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


@helper
def _gather(grid: Grid, runs: np.ndarray, seen: np.ndarray, stamp: int, columns: np.ndarray) -> None:
    """Copy the runs' points into columns of x, y, time, and 1 for the first point of each author."""
    count = 0
    for run in range(len(runs)):
        for point in range(grid.starts[runs[run, 0]], grid.starts[runs[run, 1]]):
            for axis in range(3):
                columns[axis, count] = grid.points[point, axis]
            columns[3, count] = seen[grid.points[point, 3]] != stamp
            seen[grid.points[point, 3]] = stamp
            count += 1


@helper
def _bound_authors(columns: np.ndarray, count: int, centre: np.ndarray, reach: Reach) -> tuple[int, int]:
    """The least and the most authors that the centre has among the gathered points, in a loop that vectorises."""
    x, y, time = float(centre[0, 0]), float(centre[0, 1]), float(centre[0, 2])
    least = most = 0
    for point in range(count):
        close = (columns[0, point] - x) ** 2 + (columns[1, point] - y) ** 2 <= reach.eps_squared
        close &= abs(columns[2, point] - time) <= reach.tau
        least += close & (columns[3, point] > 0)
        most += close
    return least, most


@kernel
def crowded(centres: Grid, wanted: np.ndarray, grid: Grid, reach: Reach, min_authors: int) -> np.ndarray:
    """Which of the wanted centres have at least `min_authors` authors in their neighbourhood."""
    result, seen = np.zeros(len(centres.points), np.bool_), np.zeros(reach.authors + 1, np.int64)
    runs, own, stamp = np.zeros((RUNS, 2), np.int64), np.zeros((1, 2), np.int64), 0
    columns = np.empty((4, min(_GATHERED * min_authors, len(grid.points))), np.float64)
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
        around = 0
        for run in range(RUNS):
            around += grid.starts[runs[run, 1]] - grid.starts[runs[run, 0]]
        gathered = last - first > 2 and min_authors <= around <= columns.shape[1]
        if gathered:
            _gather(grid, runs, seen, stamp, columns)
        elif around < min_authors or not _has_authors(grid, runs, centres.points, anywhere, min_authors, seen, stamp):
            continue  # this rules out a bot in one pass, however many posts it has
        for centre in range(first, last):
            if wanted[centre]:
                place, stamp = centres.points[centre:], stamp + 1
                least, most = _bound_authors(columns, around, place, reach) if gathered else (0, around)
                result[centre] = least >= min_authors or (
                    most >= min_authors and _has_authors(grid, runs, place, reach, min_authors, seen, stamp)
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
