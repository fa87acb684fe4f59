"""OSP-Cluster: the paper's seeded clustering in space and time (Definitions 7 to 9).

1. Each seed is tried as a centre at every multiple of tau. A centre counts if its neighbourhood has enough authors.
2. Each point that no such seed holds is tried as a centre too.
3. Centres whose neighbourhoods share Omega points combine. A point goes to the component of its nearest centre.
4. Components whose centroids are close merge.

Coordinates are whole metres and seconds, so the arithmetic is exact and row order cannot matter.
"""

import numpy as np

from pgent_lib.events.components import combine_early, combine_rest, link_close
from pgent_lib.events.grid import Grid, Reach, lay_out
from pgent_lib.events.neighbourhoods import covering, crowded, holders, sweep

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
    grid, order = lay_out(shifted, reach)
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
        return _subset(grid, crowded(grid, unvisited, grid, reach, min_authors))
    swept, _ = lay_out(sweep(grid, seeds, reach, min_authors), reach)
    seeded = _subset(swept, crowded(swept, np.ones(len(swept.points), bool), grid, reach, min_authors))
    unvisited = covering(grid, seeded, reach) < 0
    others = grid.points[crowded(grid, unvisited, grid, reach, min_authors)]
    return lay_out(np.concatenate([seeded.points, others]), reach)[0]


def _subset(grid: Grid, kept: np.ndarray) -> Grid:
    rows = np.flatnonzero(kept)
    starts = np.searchsorted(rows, grid.starts)
    occupied = np.append(np.diff(starts) > 0, True)
    return Grid(grid.points.take(rows, axis=0), grid.keys[occupied], starts[occupied])


def _combine(grid: Grid, centres: Grid, reach: Reach, omega: int) -> np.ndarray:
    """Each point's component, or NOISE."""
    owner = covering(grid, centres, reach)
    parent, contested = combine_early(grid, centres, owner, reach, omega)

    def still_contested(pairs: np.ndarray, root: np.ndarray) -> np.ndarray:
        point, centre = pairs.T
        contested[:] = False
        contested[point[root[centre] != root[owner[point]]]] = True
        return pairs[contested[point]]

    pairs = still_contested(holders(grid, contested, centres, reach), parent)
    root = combine_rest(parent, pairs, omega)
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
    roots = link_close(slot[order], x[order], y[order], float(distance))
    merged[held[order]] = np.unique(roots, return_inverse=True)[1]
    return merged[bins]
