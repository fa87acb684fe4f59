"""Omega-combinable neighbourhoods (the paper's Definition 8), joined in a union-find forest of their centres.

Most combine at the first point that they share. Shared points are counted in full only where that test fails.
"""

import numpy as np

from pgent_lib.core.arrays import ranges
from pgent_lib.core.kernels import helper, lean_kernel
from pgent_lib.events.grid import RUNS, Grid, Reach, advance, near


def combine_early(
    grid: Grid, centres: Grid, owner: np.ndarray, reach: Reach, omega: int
) -> tuple[np.ndarray, np.ndarray]:
    """Combine the neighbourhoods that plainly share `omega` points. `owner` is the result of `covering`.

    Returns each centre's root in a forest of components, and which points two components may both still hold.
    """
    firsts, sizes = centres.starts[:-1], np.diff(centres.starts)
    whole = grid.cells_at(centres.keys[:-1])[1] >= omega  # such a cell's centres share its points
    parent = np.where(whole.repeat(sizes), firsts.repeat(sizes), np.arange(len(centres.points)))
    low, high = (bound.reduceat(centres.points, firsts) for bound in (np.minimum, np.maximum))
    contested = np.zeros(len(grid.points), bool)
    _meet(grid, centres, owner, whole, low, high, reach, omega, reach.runs(), reach.runs(), parent, contested)
    return _roots(parent), contested


def combine_rest(root: np.ndarray, pairs: np.ndarray, omega: int) -> np.ndarray:
    """Combine any two centres that hold `omega` of the same points in `pairs`. Returns each centre's root."""
    firsts = np.searchsorted(pairs[:, 0], pairs[:, 0])
    _count_shared(pairs, np.argsort(pairs[:, 1]), firsts, omega, np.zeros((len(root), 2), np.int64), root)
    return _roots(root)


def link_close(slot: np.ndarray, x: np.ndarray, y: np.ndarray, distance: float) -> np.ndarray:
    """The root of each place once places within `distance` in one slot are linked. Input is sorted by slot and x."""
    along = x + slot * (np.ptp(x) + distance + 2)
    a, b = ranges(np.arange(len(x)) + 1, np.searchsorted(along, along + distance + 1))
    close = (x[b] - x[a]) ** 2 + (y[b] - y[a]) ** 2 <= distance**2
    return connect(len(x), a[close], b[close])


def connect(count: int, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The lowest node that each of `count` nodes reaches, once each of `a` is linked to its partner in `b`."""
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
def _share(grid: Grid, runs: np.ndarray, centres: np.ndarray, a: int, b: int, reach: Reach, omega: int) -> bool:
    """Whether two centres both hold `omega` points of the runs."""
    points, _, starts = grid
    for run in range(RUNS):
        for point in range(starts[runs[run, 0]], starts[runs[run, 1]]):
            omega -= near(points, point, centres, a, reach) & near(points, point, centres, b, reach)
            if omega == 0:
                return True
    return False


@lean_kernel
def _meet(
    grid: Grid,
    centres: Grid,
    owner: np.ndarray,
    whole: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    reach: Reach,
    omega: int,
    runs: np.ndarray,
    witnesses: np.ndarray,
    parent: np.ndarray,
    contested: np.ndarray,
) -> None:
    """Each point's owner meets the other centres that hold the point. `low` and `high` bound a cell's centres."""
    (points, keys, starts), (hubs, hub_keys, hub_starts) = grid, centres
    for cell in range(len(keys) - 1):
        placed = False
        for point in range(starts[cell], starts[cell + 1]):
            mine, alone = owner[point], True
            if mine < 0:
                continue
            if not placed:
                advance(runs, hub_keys, keys[cell])
                placed = True
            for run in range(RUNS):
                for other in range(runs[run, 0], runs[run, 1]):
                    for centre in range(hub_starts[other], hub_starts[other + 1]):
                        my_root, its_root = _root(parent, mine), _root(parent, centre)
                        if my_root == its_root:
                            if whole[other]:
                                break
                            continue
                        alone = False
                        if not _near_box(points, point, low, high, other, reach):
                            break
                        if near(points, point, hubs, centre, reach):
                            advance(witnesses, keys, keys[cell])
                            if not _share(grid, witnesses, hubs, mine, centre, reach, omega):
                                contested[point] = True
                                break
                            _link(parent, my_root, its_root)
            if alone:  # one component holds every centre around this cell
                break


@lean_kernel
def _count_shared(
    pairs: np.ndarray, by_centre: np.ndarray, firsts: np.ndarray, omega: int, shared: np.ndarray, parent: np.ndarray
) -> None:
    """`firsts` has the first pair of each pair's point. A row of `shared` is a count and the centre that it is for."""
    for pair in by_centre:
        mine = pairs[pair, 1]
        for other in range(firsts[pair], len(pairs)):
            if firsts[other] != firsts[pair]:
                break
            centre = pairs[other, 1]
            shared[centre, 0], shared[centre, 1] = shared[centre, 0] * (shared[centre, 1] == mine) + 1, mine
            if shared[centre, 0] == omega:
                _link(parent, _root(parent, mine), _root(parent, centre))
