"""(Eps, tau)-neighbourhoods on a grid: which are crowded, and which combine (the paper's Definitions 7 and 8).

A cell is small enough that all its points are neighbours of each other. So a crowded cell needs no distances, and
its neighbourhoods combine at once. Pairs are counted only at the points that two components both reach.
"""

from math import isqrt
from typing import NamedTuple

import numpy as np
from numba import njit

RUNS = 15  # the cells that can hold a neighbour: 3 in time by 5 in x, each a run of 5 in y
TRIES = 4  # points looked at when trying to combine two neighbourhoods early


class Grid(NamedTuple):
    """Points sorted by cell. Cell i has the key keys[i] and holds rows starts[i] to starts[i + 1]."""

    points: np.ndarray  # x, y, time and author, as integers
    keys: np.ndarray  # ends with a sentinel
    starts: np.ndarray


class Reach(NamedTuple):
    """The size of a neighbourhood, and the numbering of cells that follows from it."""

    eps_squared: int
    tau: int
    side: int
    x_stride: int
    time_stride: int

    @classmethod
    def over(cls, points: np.ndarray, eps: float, tau: int) -> "Reach":
        """For points whose coordinates are at least zero."""
        side = isqrt(int(eps**2 / 2)) + 1
        width, height = (int(points[:, axis].max()) // side + 8 for axis in (0, 1))
        return cls(int(eps**2), tau, side, height, width * height)


def lay_out(points: np.ndarray, reach: Reach) -> tuple[Grid, np.ndarray]:
    """The grid, and the row of `points` behind each of its rows."""
    keys = _keys(points, reach)
    order = np.argsort(keys)
    keys = keys[order]
    starts = np.flatnonzero(np.diff(keys, prepend=-(1 << 62), append=1 << 62))
    return Grid(points.take(order, axis=0), np.append(keys[starts[:-1]], 1 << 62), starts), order


@njit(cache=True, nogil=True)
def _keys(points: np.ndarray, reach: Reach) -> np.ndarray:
    keys = np.empty(len(points), np.int64)
    for row in range(len(points)):
        column = points[row, 0] // reach.side * reach.x_stride + points[row, 1] // reach.side
        keys[row] = points[row, 2] // reach.tau * reach.time_stride + column
    return keys


@njit(cache=True, nogil=True, inline="always")
def _near(a: np.ndarray, i: int, b: np.ndarray, j: int, reach: Reach) -> bool:
    close = (a[i, 0] - b[j, 0]) ** 2 + (a[i, 1] - b[j, 1]) ** 2 <= reach.eps_squared
    return close & (abs(a[i, 2] - b[j, 2]) <= reach.tau)


@njit(cache=True, nogil=True)
def _advance(runs: np.ndarray, keys: np.ndarray, key: int, reach: Reach) -> None:
    """Move the runs of cells on to those around `key`, which never falls. The nearest runs come first."""
    for run in range(RUNS):
        middle = key + (0, -1, 1)[run % 3] * reach.time_stride + (0, -1, 1, -2, 2)[run // 3] * reach.x_stride
        low = runs[run, 0]
        while keys[low] < middle - 2:
            low += 1
        high = max(low, runs[run, 1])
        while keys[high] <= middle + 2:
            high += 1
        runs[run, 0], runs[run, 1] = low, high


@njit(cache=True, nogil=True)
def crowded(centres: Grid, wanted: np.ndarray, grid: Grid, reach: Reach, min_authors: int) -> np.ndarray:
    """Which of the wanted centres have at least `min_authors` authors in their neighbourhood."""
    points, starts = grid.points, grid.starts
    result = np.zeros(len(centres.points), np.bool_)
    seen = np.zeros(points[:, 3].max() + 1, np.int64)
    runs, stamp, own = np.zeros((RUNS, 2), np.int64), 0, 0
    for cell in range(len(centres.keys) - 1):
        first, last, key = centres.starts[cell], centres.starts[cell + 1], centres.keys[cell]
        while grid.keys[own] < key:
            own += 1
        stamp, certain = stamp + 1, 0
        if grid.keys[own] == key:
            for point in range(starts[own], starts[own + 1]):
                certain += seen[points[point, 3]] != stamp
                seen[points[point, 3]] = stamp
                if certain >= min_authors:
                    break
        if certain >= min_authors:
            for centre in range(first, last):
                result[centre] = wanted[centre]
            continue
        _advance(runs, grid.keys, key, reach)
        around = 0
        for run in range(RUNS):
            around += starts[runs[run, 1]] - starts[runs[run, 0]]
        for centre in range(first, last if around >= min_authors else first):
            stamp, authors = stamp + 1, 0
            for run in range(RUNS if wanted[centre] else 0):
                for point in range(starts[runs[run, 0]], starts[runs[run, 1]]):
                    if _near(centres.points, centre, points, point, reach):
                        authors += seen[points[point, 3]] != stamp
                        seen[points[point, 3]] = stamp
                        if authors >= min_authors:
                            break
                if authors >= min_authors:
                    result[centre] = True
                    break
    return result


@njit(cache=True, nogil=True)
def covering(grid: Grid, centres: Grid, reach: Reach) -> np.ndarray:
    """For each point, one centre whose neighbourhood holds it, or -1."""
    result = np.full(len(grid.points), -1, np.int64)
    runs, own = np.zeros((RUNS, 2), np.int64), 0
    for cell in range(len(grid.keys) - 1):
        while centres.keys[own] < grid.keys[cell]:
            own += 1
        if centres.keys[own] == grid.keys[cell]:
            for point in range(grid.starts[cell], grid.starts[cell + 1]):
                result[point] = centres.starts[own]
            continue
        _advance(runs, centres.keys, grid.keys[cell], reach)
        for run in range(RUNS):
            low, high = centres.starts[runs[run, 0]], centres.starts[runs[run, 1]]
            for point in range(grid.starts[cell], grid.starts[cell + 1] if low < high else 0):
                for centre in range(low, high if result[point] < 0 else low):
                    if _near(grid.points, point, centres.points, centre, reach):
                        result[point] = centre
                        break
    return result


@njit(cache=True, nogil=True)
def holders(grid: Grid, wanted: np.ndarray, centres: Grid, reach: Reach) -> np.ndarray:
    """Every pair of a wanted point and a centre whose neighbourhood holds it, in order of point."""
    runs = np.zeros((RUNS, 2), np.int64)
    pairs, count = np.empty((1024, 2), np.int64), 0
    for cell in range(len(grid.keys) - 1):
        for point in range(grid.starts[cell], grid.starts[cell + 1]):
            if not wanted[point]:
                continue
            _advance(runs, centres.keys, grid.keys[cell], reach)
            for run in range(RUNS):
                low, high = centres.starts[runs[run, 0]], centres.starts[runs[run, 1]]
                while count + high - low > len(pairs):
                    pairs = np.concatenate((pairs, pairs))
                for centre in range(low, high):
                    pairs[count, 0], pairs[count, 1] = point, centre
                    count += _near(grid.points, point, centres.points, centre, reach)
    return pairs[:count]


@njit(cache=True, nogil=True, inline="always")
def _root(parent: np.ndarray, node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@njit(cache=True, nogil=True, inline="always")
def _join(parent: np.ndarray, a: int, b: int) -> None:
    a, b = _root(parent, a), _root(parent, b)
    parent[max(a, b)] = min(a, b)


@njit(cache=True, nogil=True)
def _flatten(parent: np.ndarray) -> np.ndarray:
    for node in range(len(parent)):  # a parent always comes before its child
        parent[node] = parent[parent[node]]
    return parent


@njit(cache=True, nogil=True)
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


@njit(cache=True, nogil=True, inline="always")
def _near_bounds(points: np.ndarray, point: int, bounds: np.ndarray, cell: int, reach: Reach) -> bool:
    x = max(bounds[cell, 0] - points[point, 0], points[point, 0] - bounds[cell, 3], 0)
    y = max(bounds[cell, 1] - points[point, 1], points[point, 1] - bounds[cell, 4], 0)
    time = max(bounds[cell, 2] - points[point, 2], points[point, 2] - bounds[cell, 5])
    return (x**2 + y**2 <= reach.eps_squared) & (time <= reach.tau)


@njit(cache=True, nogil=True)
def combine_early(
    grid: Grid, centres: Grid, owner: np.ndarray, reach: Reach, omega: int
) -> tuple[np.ndarray, np.ndarray]:
    """Combine the neighbourhoods that plainly share `omega` points. `owner` is the result of `covering`.

    Returns each centre's parent in a forest of components, and which points two components may both still hold.
    """
    points, hubs = grid.points, centres.points
    parent, whole, bounds = _combine_in_cells(grid, centres, omega)
    contested, runs = np.zeros(len(points), np.bool_), np.zeros((RUNS, 2), np.int64)
    for cell in range(len(grid.keys) - 1):
        first, last, placed = grid.starts[cell], grid.starts[cell + 1], False
        for point in range(first, last):
            mine, alone = owner[point], True
            if mine < 0:
                continue
            if not placed:
                _advance(runs, centres.keys, grid.keys[cell], reach)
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
                        if _near(points, point, hubs, centre, reach):
                            shared = 0
                            for witness in range(max(point - omega - TRIES, first), min(point + omega + TRIES, last)):
                                held = _near(points, witness, hubs, mine, reach)
                                shared += held & _near(points, witness, hubs, centre, reach)
                            if shared >= omega:
                                _join(parent, mine, centre)
                            else:
                                contested[point] = True
            if alone:  # one component holds every centre around this cell
                break
    return _flatten(parent), contested


@njit(cache=True, nogil=True)
def combine_rest(parent: np.ndarray, pairs: np.ndarray, by_centre: np.ndarray, omega: int) -> np.ndarray:
    """Combine any two centres that hold `omega` of the same points in `pairs`. Returns each centre's root."""
    shared, counted_for = np.zeros(len(parent), np.int64), np.full(len(parent), -1, np.int64)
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
    return _flatten(parent)


@njit(cache=True, nogil=True)
def link_close(slot: np.ndarray, x: np.ndarray, y: np.ndarray, distance: float) -> np.ndarray:
    """The root of each place once places within `distance` in one slot are linked. Input is sorted by slot and x."""
    parent = np.arange(len(x))
    for a in range(len(x)):
        b = a + 1
        while b < len(x) and slot[b] == slot[a] and x[b] - x[a] <= distance:
            if (x[b] - x[a]) ** 2 + (y[b] - y[a]) ** 2 <= distance**2:
                _join(parent, a, b)
            b += 1
    return _flatten(parent)
