"""OSP-Cluster: the paper's seeded clustering in space and time (Definitions 7 to 9).

1. Each seed is tried as a centre at every multiple of tau. A centre counts if its neighbourhood has enough authors.
2. Each point that no such seed holds is tried as a centre too.
3. Centres whose neighbourhoods share Omega points combine. A point goes to the component of its nearest centre.
4. Components whose centroids are close merge.

Coordinates are whole metres and seconds, so the arithmetic is exact and row order cannot matter.
"""

import numpy as np

from pgent_lib.core.kernels import helper, lean_kernel, ranges
from pgent_lib.events.neighbourhoods import (
    RUNS,
    Grid,
    Reach,
    advance_runs,
    are_neighbours,
    build_grid,
    covering_centre,
    covering_pairs,
    dense_centres,
    seed_centres,
)

NOISE = -1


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
    grid, order = build_grid(shifted, reach)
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
        return _subset(grid, dense_centres(grid, unvisited, grid, reach, min_authors))
    swept, _ = build_grid(seed_centres(grid, seeds, reach, min_authors), reach)
    seeded = _subset(swept, dense_centres(swept, np.ones(len(swept.points), bool), grid, reach, min_authors))
    unvisited = covering_centre(grid, seeded, reach) < 0
    others = grid.points[dense_centres(grid, unvisited, grid, reach, min_authors)]
    return build_grid(np.concatenate([seeded.points, others]), reach)[0]


def _subset(grid: Grid, kept: np.ndarray) -> Grid:
    rows = np.flatnonzero(kept)
    starts = np.searchsorted(rows, grid.starts)
    occupied = np.append(np.diff(starts) > 0, True)
    return Grid(grid.points.take(rows, axis=0), grid.keys[occupied], starts[occupied])


def _combine(grid: Grid, centres: Grid, reach: Reach, omega: int) -> np.ndarray:
    """Return each point's component, or NOISE. Components are kept in a union-find forest of centres (Definition 8)."""
    owner = covering_centre(grid, centres, reach)
    parent, contested = _combine_early(grid, centres, owner, reach, omega)

    def still_contested(pairs: np.ndarray, root: np.ndarray) -> np.ndarray:
        point, centre = pairs.T
        contested[:] = False
        contested[point[root[centre] != root[owner[point]]]] = True
        return pairs[contested[point]]

    pairs = still_contested(covering_pairs(grid, contested, centres, reach), parent)
    root = _combine_rest(parent, pairs, omega)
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
    merged = np.full(len(sizes), NOISE)
    roots = _link_close(slot[order], x[order], y[order], float(distance))
    merged[held[order]] = np.unique(roots, return_inverse=True)[1]
    return merged[bins]


def _combine_early(
    grid: Grid, centres: Grid, owner: np.ndarray, reach: Reach, omega: int
) -> tuple[np.ndarray, np.ndarray]:
    """Combine the neighbourhoods that share `omega` points around their first shared one, as most do.

    `owner` is the result of `covering_centre`. Returns each centre's root, and which points may still lie in two
    components.
    """
    firsts, sizes = centres.starts[:-1], np.diff(centres.starts)
    whole = grid.cells_at(centres.keys[:-1])[1] >= omega  # such a cell's centres share its points
    parent = np.where(whole.repeat(sizes), firsts.repeat(sizes), np.arange(len(centres.points)))
    low, high = (bound.reduceat(centres.points, firsts) for bound in (np.minimum, np.maximum))
    contested = np.zeros(len(grid.points), bool)
    _link_overlapping(
        grid, centres, owner, whole, low, high, reach, omega, reach.runs(), reach.runs(), parent, contested
    )
    return _roots(parent), contested


def _combine_rest(root: np.ndarray, pairs: np.ndarray, omega: int) -> np.ndarray:
    """Combine any two centres that hold `omega` of the same points in `pairs`. Returns each centre's root."""
    firsts = np.searchsorted(pairs[:, 0], pairs[:, 0])
    _count_shared(pairs, np.argsort(pairs[:, 1]), firsts, omega, np.zeros((len(root), 2), np.int64), root)
    return _roots(root)


def _link_close(slot: np.ndarray, x: np.ndarray, y: np.ndarray, distance: float) -> np.ndarray:
    """The root of each place once places within `distance` in one slot are linked. Input is sorted by slot and x."""
    along = x + slot * (np.ptp(x) + distance + 2)
    a, b = ranges(np.arange(len(x)) + 1, np.searchsorted(along, along + distance + 1))
    close = (x[b] - x[a]) ** 2 + (y[b] - y[a]) ** 2 <= distance**2
    return connected_components(len(x), a[close], b[close])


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
def _link(parent: np.ndarray, root: int, other: int) -> None:
    if root < other:
        parent[other] = root
    else:
        parent[root] = other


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
            omega -= are_neighbours(points, point, centres, a, reach) & are_neighbours(points, point, centres, b, reach)
            if omega == 0:
                return True
    return False


@lean_kernel
def _link_overlapping(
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
                advance_runs(runs, centre_keys, keys[cell])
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
                        if are_neighbours(points, point, centre_points, centre, reach):
                            advance_runs(point_runs, keys, keys[cell])
                            if not _share_points(grid, point_runs, centre_points, mine, centre, reach, omega):
                                contested[point] = True
                                break
                            _link(parent, my_root, its_root)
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
                _link(parent, _root(parent, mine), _root(parent, centre))
