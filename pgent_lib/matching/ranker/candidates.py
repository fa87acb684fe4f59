"""From a post's voters to a short list of places worth scoring."""

from typing import NamedTuple

import numpy as np

from pgent_lib.matching.ranker import crowds as cr
from pgent_lib.matching.ranker.evidence.kind import VOTER
from pgent_lib.matching.ranker.kernels import ZERO, nearness, padded, part

PEAKS = 6
COVERS = 2  # the heaviest peaks are also tried at the point nearby that covers the most
CANDIDATES = PEAKS + COVERS
MAX_VOTERS = 1016  # of a post: with its padding, the number of a cell has ten bits
X, Y, PULL = map(VOTER.index, ("x", "y", "pull"))
_GRID_SIZE = 1 << 12
_PER_CELL = np.float32(1 / 200)
_APART_M = np.float32(350)
_TINY = np.float32(1e-9)
_MASS, _LEFT, _KEY = 2, 3, 4  # rows of `cells`, after X and Y
_MOVES = np.array([0, *400 * np.exp(np.arange(8) * np.pi * 0.25j), *230 * 1j ** np.arange(0.25, 4)])
_STEPS = np.array([_MOVES.real, _MOVES.imag], np.float32)


class Scratch(NamedTuple):
    """Room to work on one post."""

    grid: np.ndarray
    cells: np.ndarray
    near: np.ndarray
    places: np.ndarray  # the result: X and Y by candidate


def blank_scratch() -> Scratch:
    cells = np.empty((_KEY + 1 + _MASS + 1, MAX_VOTERS + 24), np.float32)
    grid, places = np.zeros(_GRID_SIZE, np.int16), np.zeros((2, CANDIDATES), np.float32)
    return Scratch(grid, cells[: _KEY + 1], cells[_KEY + 1 :], places)


@part
def merge(voters: np.ndarray, box: np.ndarray, scratch: Scratch, size: int) -> int:
    """Add the pull of the voters in a box to `size` cells of 200 m, each at its centre of mass. Returns how many."""
    grid, cells = scratch.grid, scratch.cells
    for voter in range(len(voters)):
        x, y, pull = voters[voter, X], voters[voter, Y], voters[voter, PULL] + _TINY
        if (x < box[X]) | (y < box[Y]) | (x > box[2 + X]) | (y > box[2 + Y]):
            continue
        key = (int(np.floor(x * _PER_CELL)) & 2047) * 2053 + (int(np.floor(y * _PER_CELL)) & 2047)
        bucket = key * 40503 >> 4 & (_GRID_SIZE - 1)
        cell = grid[bucket]
        cells[X, size], cells[Y, size], cells[_MASS, size], cells[_KEY, size] = x, y, 0, key
        cell = grid[bucket] = cell if (cell < size) & (cells[_KEY, cell] == key) else size
        size += cell == size
        mass = cells[_LEFT, cell] = cells[_MASS, cell] = cells[_MASS, cell] + pull
        cells[X, cell] += (x - cells[X, cell]) * (pull / mass)
        cells[Y, cell] += (y - cells[Y, cell]) * (pull / mass)
    return size


@part
def propose(scratch: Scratch, size: int, box: np.ndarray, crowds: cr.Crowds) -> tuple[int, int]:
    """Fill the places with peaks, then with covers. Returns the number of peaks and of both together."""
    _, cells, near, places = scratch
    xs, ys, left, size, peaks = cells[X], cells[Y], cells[_LEFT], padded(cells, size), 0
    while peaks < PEAKS:
        # Positive floats order as their bits do, and an integer maximum runs in vector registers.
        top = np.int32(0)
        for cell in range(size):
            top = max(top, np.int32(np.float32(left[cell]).view(np.int32) & ~1023 | cell))
        if top < 1024:
            break
        best = top & 1023
        x, y, mass, east, north = xs[best], ys[best], ZERO, ZERO, ZERO
        for cell in range(size):
            dx, dy = xs[cell] - x, ys[cell] - y
            taken = left[cell] if dx * dx + dy * dy < _APART_M * _APART_M else ZERO
            mass, east, north = mass + taken, east + taken * dx, north + taken * dy
            left[cell] -= taken
        places[X, peaks], places[Y, peaks] = x + east / mass, y + north / mass
        peaks += 1
    count = peaks
    for peak in range(min(peaks, COVERS)):
        x, y = places[X, peak], places[Y, peak]
        step = _best_step(cells, size, crowds, x, y, near)
        if step:
            places[X, count] = min(max(x + _STEPS[X, step], box[X]), box[2 + X])
            places[Y, count] = min(max(y + _STEPS[Y, step], box[Y]), box[2 + Y])
            count += 1
    return peaks, count


@part
def _best_step(cells: np.ndarray, size: int, crowds: cr.Crowds, x: np.float32, y: np.float32, near: np.ndarray) -> int:
    """The move from a peak after which 500 m hold the most pull and crowd."""
    count = 0
    for cell in range(size):
        dx, dy = cells[X, cell] - x, cells[Y, cell] - y
        near[X, count], near[Y, count], near[_MASS, count] = dx, dy, cells[_MASS, cell]
        count += dx * dx + dy * dy < 1000**2
    count, best, most = padded(near, count), 0, 0.0
    for step in range(_STEPS.shape[1]):
        east, north, mass = _STEPS[X, step], _STEPS[Y, step], ZERO
        for cell in range(count):
            mass += near[_MASS, cell] * nearness(near[X, cell] - east, near[Y, cell] - north)
        covered = (mass + cr.share(crowds, x + east, y + north, cr.EVER)) * (1 if step else 1.01)
        if covered > most:
            best, most = step, covered
    return best
