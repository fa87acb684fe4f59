"""OSP-Cluster: the paper's seeded clustering in space and time (Definitions 7 to 9).

1. Each seed is tried as a centre at every multiple of tau. A centre counts if its neighbourhood has enough authors.
2. Each point that no such seed holds is tried as a centre too.
3. Centres whose neighbourhoods share Omega points combine. A point goes to the component of its nearest centre.
4. Components whose centroids are close merge.

Coordinates are whole metres and seconds, so the arithmetic is exact and row order cannot matter. Neighbours are
searched on a grid whose cells are so small that all points of a cell are neighbours of each other.
"""

from math import isqrt
from typing import NamedTuple

import numpy as np

from pgent_lib.core.kernels import helper, lean_kernel, ranges

NOISE = -1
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
        """Start the runs of cells for `_advance_runs`, nearest first: first cell, last cell and middle key's offset."""
        runs = np.zeros((RUNS, 3), np.int64)
        runs[:, 2] = [x * self.x_stride + time * self.time_stride for x in (0, -1, 1, -2, 2) for time in (0, -1, 1)]
        return runs


def osp_cluster(
    points: np.ndarray,
    seeds: np.ndarray | None = None,
    slot: np.ndarray | None = None,
    *,
    eps: float,
    tau: int,
    min_authors: int,
    omega: int,
    merge: float,
) -> np.ndarray:
    """A cluster number, or NOISE, for each row of integer x, y, time and author (numbered from 0).

    `seeds` are rows of integer x and y. Points of different `slot` (also numbered from 0) never meet.
    """
    labels = np.full(len(points), NOISE)
    if len(points) == 0:
        return labels
    seeds = np.empty((0, 2), np.int64) if seeds is None else seeds
    slot = np.zeros(len(points), np.int64) if slot is None else slot
    shifted, seeds = _shift(points, seeds, slot, eps, tau)
    reach = Reach.over(shifted, eps, tau)
    grid, order = _build_grid(shifted, reach)
    centres = _find_centres(grid, seeds, reach, min_authors)
    if len(centres.points) == 0:
        return labels
    labels[order] = _combine(grid, centres, reach, omega)
    return _merge(points, slot, labels, merge)


def _shift(
    points: np.ndarray, seeds: np.ndarray, slot: np.ndarray, eps: float, tau: int
) -> tuple[np.ndarray, np.ndarray]:
    """Make coordinates positive, drop the seeds out of reach, and set the slots apart in time, by multiples of tau."""
    low, high = (np.array([bound(points[:, axis]) for axis in range(3)]) for bound in (np.min, np.max))
    margin = int(eps) + 1
    seeds = seeds[((seeds >= low[:2] - margin) & (seeds <= high[:2] + margin)).all(axis=1)]
    origin = np.array([low[0] - margin, low[1] - margin, (low[2] // tau - 1) * tau, 0], np.int64)
    points, slot_length = np.subtract(points, origin, order="C"), int((high[2] - origin[2]) // tau + 4) * tau
    points[:, 2] += slot * slot_length
    return points, np.subtract(seeds, origin[:2], order="C")


def _find_centres(grid: Grid, seeds: np.ndarray, reach: Reach, min_authors: int) -> Grid:
    unvisited = np.ones(len(grid.points), bool)
    if len(seeds) == 0:
        return _subset(grid, _dense_centres(grid, unvisited, grid, reach, min_authors))
    swept, _ = _build_grid(_seed_centres(grid, seeds, reach, min_authors), reach)
    seeded = _subset(swept, _dense_centres(swept, np.ones(len(swept.points), bool), grid, reach, min_authors))
    unvisited = _covering_centre(grid, seeded, reach) < 0
    others = grid.points[_dense_centres(grid, unvisited, grid, reach, min_authors)]
    return _build_grid(np.concatenate([seeded.points, others]), reach)[0]


def _subset(grid: Grid, kept: np.ndarray) -> Grid:
    rows = np.flatnonzero(kept)
    starts = np.searchsorted(rows, grid.starts)
    occupied = np.append(np.diff(starts) > 0, True)
    return Grid(grid.points.take(rows, axis=0), grid.keys[occupied], starts[occupied])


def _combine(grid: Grid, centres: Grid, reach: Reach, omega: int) -> np.ndarray:
    """Return each point's component, or NOISE. Components are kept in a union-find forest of centres (Definition 8)."""
    owner = _covering_centre(grid, centres, reach)
    parent, contested = _combine_early(grid, centres, owner, reach, omega)

    def still_contested(pairs: np.ndarray, root: np.ndarray) -> np.ndarray:
        point, centre = pairs.T
        contested[:] = False
        contested[point[root[centre] != root[owner[point]]]] = True
        return pairs[contested[point]]

    pairs = still_contested(_covering_pairs(grid, contested, centres, reach), parent)
    firsts = np.searchsorted(pairs[:, 0], pairs[:, 0])
    _count_shared(pairs, np.argsort(pairs[:, 1]), firsts, omega, np.zeros((len(parent), 2), np.int64), parent)
    root = _roots(parent)
    point, centre = still_contested(pairs, root).T
    x, y, time = centres.points[centre, :3].T
    squared = (grid.points[point, 0] - x) ** 2 + (grid.points[point, 1] - y) ** 2
    nearest_first = np.lexsort([centre, y, x, time, np.abs(grid.points[point, 2] - time), squared, point])
    nearest = nearest_first[np.diff(point[nearest_first], prepend=-1) > 0]
    owner[point[nearest]] = centre[nearest]

    numbered = np.cumsum(root == np.arange(len(root))) - 1
    return np.append(numbered[root], NOISE)[owner]


def _merge(points: np.ndarray, slot: np.ndarray, components: np.ndarray, distance: float) -> np.ndarray:
    """Renumber the components so that those with close centroids in one slot share a number."""
    bins = components + 1
    sizes = np.bincount(bins)
    held = np.flatnonzero(sizes[1:]) + 1
    x, y, slot = (np.bincount(bins, values)[held] / sizes[held] for values in (points[:, 0], points[:, 1], slot))
    order = np.lexsort([y, x, slot])
    x, y, slot, distance = x[order], y[order], slot[order], float(distance)
    along = x + slot * (np.ptp(x) + distance + 2)
    a, b = ranges(np.arange(len(x)) + 1, np.searchsorted(along, along + distance + 1))
    close = (x[b] - x[a]) ** 2 + (y[b] - y[a]) ** 2 <= distance**2
    roots = connected_components(len(x), a[close], b[close])
    merged = np.full(len(sizes), NOISE)
    merged[held[order]] = np.unique(roots, return_inverse=True)[1]
    return merged[bins]


def _build_grid(points: np.ndarray, reach: Reach) -> tuple[Grid, np.ndarray]:
    """Sort points into a grid. Return it with the row of `points` behind each of its rows."""
    keys = points[:, 2] // reach.tau * reach.time_stride + reach.columns(points)
    order = np.argsort(keys)
    keys = keys[order]
    starts = np.flatnonzero(np.diff(keys, prepend=-(1 << 62), append=1 << 62))
    return Grid(points.take(order, axis=0), np.append(keys[starts[:-1]], 1 << 62), starts), order


@helper
def _is_near(a: np.ndarray, i: int, b: np.ndarray, j: int, reach: Reach) -> bool:
    x, y, time = a[i, 0] - b[j, 0], a[i, 1] - b[j, 1], a[i, 2] - b[j, 2]
    return (x * x + y * y <= reach.eps_squared) & (abs(time) <= reach.tau)


@helper
def _advance_runs(runs: np.ndarray, keys: np.ndarray, key: int) -> None:
    """Move the runs of cells forward to those around `key`. Keys must come in rising order."""
    for run in range(RUNS):
        low, high, middle = runs[run, 0], runs[run, 1], key + runs[run, 2]
        while keys[low] < middle - 2:
            low += 1
        while keys[high] <= middle + 2:
            high += 1
        runs[run, 0], runs[run, 1] = low, high


def _seed_centres(grid: Grid, seeds: np.ndarray, reach: Reach, least: int) -> np.ndarray:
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


def _dense_centres(centres: Grid, wanted: np.ndarray, grid: Grid, reach: Reach, min_authors: int) -> np.ndarray:
    """Mark the wanted centres that have at least `min_authors` authors in their neighbourhood."""
    result, seen = wanted.copy(), np.zeros(grid.points[:, 3].max() + 2, np.int64)
    anywhere = reach._replace(eps_squared=1 << 62, tau=1 << 62)
    _keep_dense(centres, grid, reach, anywhere, min_authors, reach.runs(), seen, result)
    return result


def _covering_centre(grid: Grid, centres: Grid, reach: Reach) -> np.ndarray:
    """For each point, one centre whose neighbourhood holds it, or -1."""
    first, size = centres.cells_at(grid.keys[:-1])
    result = np.where(size > 0, first, -1).repeat(np.diff(grid.starts))
    pairs = np.empty((len(result) + 1, 2), np.int64)
    point, centre = pairs[: _find_pairs(grid, result < 0, centres, reach, 1, reach.runs(), pairs)].T
    result[point] = centre
    return result


def _covering_pairs(grid: Grid, wanted: np.ndarray, centres: Grid, reach: Reach) -> np.ndarray:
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
            new = _is_near(centres, centre, points, point, reach) & (seen[author] != stamp)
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
    points, keys, starts = centres
    for cell in range(len(keys) - 1):
        tried = possible = False
        for centre in range(starts[cell], starts[cell + 1]):
            if wanted[centre]:
                if not tried:  # this rules out a bot in one pass, however many posts it has
                    _advance_runs(runs, grid.keys, keys[cell])
                    tried, possible = True, _has_authors(grid, runs, points, centre, anywhere, least, seen, -1 - centre)
                wanted[centre] = possible and _has_authors(grid, runs, points, centre, reach, least, seen, 1 + centre)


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
                _advance_runs(runs, centres.keys, keys[cell])
                placed = True
            full = count + most
            for run in range(RUNS):
                centre, stop = centres.starts[runs[run, 0]], centres.starts[runs[run, 1]]
                while centre < stop and count < full:
                    row = count if count < len(pairs) else 0
                    pairs[row, 0], pairs[row, 1] = point, centre
                    count += _is_near(points, point, centres.points, centre, reach)
                    centre += 1
    return count


def _combine_early(
    grid: Grid, centres: Grid, owner: np.ndarray, reach: Reach, omega: int
) -> tuple[np.ndarray, np.ndarray]:
    """Combine the neighbourhoods that share `omega` points around their first shared one, as most do.

    `owner` is the result of `_covering_centre`. Returns each centre's root, and which points may still lie in two
    components.
    """
    firsts, sizes = centres.starts[:-1], np.diff(centres.starts)
    whole = grid.cells_at(centres.keys[:-1])[1] >= omega  # such a cell's centres share its points
    parent = np.where(whole.repeat(sizes), firsts.repeat(sizes), np.arange(len(centres.points)))
    low, high = (bound.reduceat(centres.points, firsts) for bound in (np.minimum, np.maximum))
    contested = np.zeros(len(grid.points), bool)
    _link_overlaps(grid, centres, owner, whole, low, high, reach, omega, reach.runs(), reach.runs(), parent, contested)
    return _roots(parent), contested


def connected_components(count: int, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Label each of `count` nodes with the lowest node of its component. The edges are `a[i]` to `b[i]`."""
    root = np.arange(count)
    while (root[a] != root[b]).any():
        np.minimum.at(root, np.maximum(root[a], root[b]), np.minimum(root[a], root[b]))
        root = _roots(root)
    return root


def _roots(parent: np.ndarray) -> np.ndarray:
    while ((grandparent := parent[parent]) != parent).any():
        parent = grandparent
    return parent


@helper
def _root(parent: np.ndarray, node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@helper
def _near_box(points: np.ndarray, point: int, low: np.ndarray, high: np.ndarray, cell: int, reach: Reach) -> bool:
    squared = gap = 0
    for axis in range(3):
        squared += gap * gap
        below, above = low[cell, axis] - points[point, axis], points[point, axis] - high[cell, axis]
        gap = below * (below > 0) + above * (above > 0)
    return (squared <= reach.eps_squared) & (gap <= reach.tau)  # the last gap is in time


@helper
def _share_points(grid: Grid, runs: np.ndarray, centres: np.ndarray, a: int, b: int, reach: Reach, omega: int) -> bool:
    """Whether two centres both hold `omega` points of the runs."""
    points, _, starts = grid
    for run in range(RUNS):
        for point in range(starts[runs[run, 0]], starts[runs[run, 1]]):
            omega -= _is_near(points, point, centres, a, reach) & _is_near(points, point, centres, b, reach)
            if omega == 0:
                return True
    return False


@lean_kernel
def _link_overlaps(
    grid: Grid,
    centres: Grid,
    owner: np.ndarray,
    whole: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    reach: Reach,
    omega: int,
    runs: np.ndarray,
    point_runs: np.ndarray,
    parent: np.ndarray,
    contested: np.ndarray,
) -> None:
    """Link each point's owner to the other centres that hold the point. `low` and `high` bound a cell's centres."""
    (points, keys, starts), (centre_points, centre_keys, centre_starts) = grid, centres
    for cell in range(len(keys) - 1):
        placed = False
        for point in range(starts[cell], starts[cell + 1]):
            mine, alone = owner[point], True
            if mine < 0:
                continue
            if not placed:
                _advance_runs(runs, centre_keys, keys[cell])
                placed = True
            for run in range(RUNS):
                for other in range(runs[run, 0], runs[run, 1]):
                    for centre in range(centre_starts[other], centre_starts[other + 1]):
                        my_root, its_root = _root(parent, mine), _root(parent, centre)
                        if my_root == its_root:
                            if whole[other]:
                                break
                            continue
                        alone = False
                        if not _near_box(points, point, low, high, other, reach):
                            break
                        if _is_near(points, point, centre_points, centre, reach):
                            _advance_runs(point_runs, keys, keys[cell])
                            if not _share_points(grid, point_runs, centre_points, mine, centre, reach, omega):
                                contested[point] = True
                                break
                            parent[max(my_root, its_root)] = min(my_root, its_root)
            if alone:  # one component holds every centre around this cell
                break


@lean_kernel
def _count_shared(
    pairs: np.ndarray, by_centre: np.ndarray, firsts: np.ndarray, omega: int, shared: np.ndarray, parent: np.ndarray
) -> None:
    """Link centres that share `omega` points. A row of `shared` is a count and the centre that it is for."""
    for pair in by_centre:
        mine = pairs[pair, 1]
        for other in range(firsts[pair], len(pairs)):
            if firsts[other] != firsts[pair]:
                break
            centre = pairs[other, 1]
            shared[centre, 0], shared[centre, 1] = shared[centre, 0] * (shared[centre, 1] == mine) + 1, mine
            if shared[centre, 0] == omega:
                my_root, its_root = _root(parent, mine), _root(parent, centre)
                parent[max(my_root, its_root)] = min(my_root, its_root)
