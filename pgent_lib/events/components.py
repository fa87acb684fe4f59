"""Omega-combinable neighbourhoods (the paper's Definition 8), joined in a union-find forest of their centres.

Most combine at the first point that they share. Shared points are counted in full only where that test fails.
"""

import numpy as np

from pgent_lib.core.kernels import helper, kernel
from pgent_lib.events.grid import RUNS, Grid, Reach, advance, near


@helper
def _root(parent: np.ndarray, node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@helper
def _join(parent: np.ndarray, a: int, b: int) -> None:
    a, b = _root(parent, a), _root(parent, b)
    parent[max(a, b)] = min(a, b)


@helper
def _flatten(parent: np.ndarray) -> None:
    for node in range(len(parent)):  # a parent always comes before its child
        parent[node] = parent[parent[node]]


@kernel
def _combine_in_cells(grid: Grid, centres: Grid, omega: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each centre's parent; which cells are whole, their centres sharing `omega` points; and the centres' bounds."""
    parent, whole, own = np.arange(len(centres.points)), np.zeros(len(centres.keys), np.bool_), 0
    bounds = np.empty((len(centres.keys), 6), np.int64)
    for cell in range(len(centres.keys) - 1):
        while grid.keys[own] < centres.keys[cell]:
            own += 1
        whole[cell] = grid.keys[own] == centres.keys[cell] and grid.starts[own + 1] - grid.starts[own] >= omega
        first, last = centres.starts[cell], centres.starts[cell + 1]
        for centre in range(first, last if whole[cell] else first):
            parent[centre] = first
        for axis in range(3):
            low = high = centres.points[first, axis]
            for centre in range(first, last):
                low, high = min(low, centres.points[centre, axis]), max(high, centres.points[centre, axis])
            bounds[cell, axis], bounds[cell, axis + 3] = low, high
    return parent, whole, bounds


@helper
def _near_bounds(points: np.ndarray, point: int, bounds: np.ndarray, cell: int, reach: Reach) -> bool:
    x = max(bounds[cell, 0] - points[point, 0], points[point, 0] - bounds[cell, 3], 0)
    y = max(bounds[cell, 1] - points[point, 1], points[point, 1] - bounds[cell, 4], 0)
    time = max(bounds[cell, 2] - points[point, 2], points[point, 2] - bounds[cell, 5])
    return (x**2 + y**2 <= reach.eps_squared) & (time <= reach.tau)


@helper
def _share(grid: Grid, runs: np.ndarray, centres: np.ndarray, a: int, b: int, reach: Reach, omega: int) -> bool:
    """Whether two centres both hold `omega` points of the runs."""
    for run in range(RUNS):
        for point in range(grid.starts[runs[run, 0]], grid.starts[runs[run, 1]]):
            omega -= near(grid.points, point, centres, a, reach) & near(grid.points, point, centres, b, reach)
            if omega == 0:
                return True
    return False


@kernel
def combine_early(
    grid: Grid, centres: Grid, owner: np.ndarray, reach: Reach, omega: int
) -> tuple[np.ndarray, np.ndarray]:
    """Combine the neighbourhoods that plainly share `omega` points. `owner` is the result of `covering`.

    Returns each centre's parent in a forest of components, and which points two components may both still hold.
    """
    points, hubs = grid.points, centres.points
    parent, whole, bounds = _combine_in_cells(grid, centres, omega)
    contested, runs = np.zeros(len(points), np.bool_), np.zeros((RUNS, 2), np.int64)
    witnesses = runs.copy()
    for cell in range(len(grid.keys) - 1):
        placed = False
        for point in range(grid.starts[cell], grid.starts[cell + 1]):
            mine, alone = owner[point], True
            if mine < 0:
                continue
            if not placed:
                advance(runs, centres.keys, grid.keys[cell], reach)
                placed = True
            for run in range(RUNS):
                for other in range(runs[run, 0], runs[run, 1]):
                    for centre in range(centres.starts[other], centres.starts[other + 1]):
                        if _root(parent, centre) == _root(parent, mine):
                            if whole[other]:
                                break
                            continue
                        alone = False
                        if not _near_bounds(points, point, bounds, other, reach):
                            break
                        if near(points, point, hubs, centre, reach):
                            advance(witnesses, grid.keys, grid.keys[cell], reach)
                            if _share(grid, witnesses, hubs, mine, centre, reach, omega):
                                _join(parent, mine, centre)
                            else:
                                contested[point] = True
                                break
            if alone:  # one component holds every centre around this cell
                break
    _flatten(parent)
    return parent, contested


@kernel
def combine_rest(parent: np.ndarray, pairs: np.ndarray, by_centre: np.ndarray, omega: int) -> np.ndarray:
    """Combine any two centres that hold `omega` of the same points in `pairs`. Returns each centre's root."""
    shared, counted_for = np.zeros(len(parent), np.int64), np.zeros(len(parent), np.int64)
    for pair in by_centre:
        point, mine = pairs[pair, 0], pairs[pair, 1]
        for step in (-1, 1):
            other = pair + step
            while 0 <= other < len(pairs) and pairs[other, 0] == point:
                centre = pairs[other, 1]
                shared[centre] = shared[centre] + 1 if counted_for[centre] == mine else 1
                counted_for[centre] = mine
                if shared[centre] == omega:
                    _join(parent, mine, centre)
                other += step
    _flatten(parent)
    return parent


@kernel
def link_close(slot: np.ndarray, x: np.ndarray, y: np.ndarray, distance: float) -> np.ndarray:
    """The root of each place once places within `distance` in one slot are linked. Input is sorted by slot and x."""
    parent = np.arange(len(x))
    for a in range(len(x)):
        b = a + 1
        while b < len(x) and slot[b] == slot[a] and x[b] - x[a] <= distance:
            if (x[b] - x[a]) ** 2 + (y[b] - y[a]) ** 2 <= distance**2:
                _join(parent, a, b)
            b += 1
    _flatten(parent)
    return parent


@kernel
def connect(count: int, pairs: np.ndarray) -> np.ndarray:
    """The root of each of `count` nodes once the pairs are linked."""
    parent = np.arange(count)
    for pair in range(len(pairs)):
        _join(parent, pairs[pair, 0], pairs[pair, 1])
    _flatten(parent)
    return parent
