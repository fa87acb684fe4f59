"""From a post's voters to a short list of places worth scoring."""

import numpy as np

from pgent_lib.matching.ranker import crowds as cr
from pgent_lib.matching.ranker.kernels import ZERO, kernel, nearness
from pgent_lib.matching.ranker.voters import PULL, X, Y

PEAKS = 9
COVERS = 3  # the heaviest peaks are also tried at the point nearby that covers the most
CANDIDATES = PEAKS + COVERS
GRID_SIZE = 1 << 12
_CELL_M = 200
_APART_M = np.float32(350)
_MASS, _LEFT, _KEY = 2, 3, 4  # rows of `cells`, after X and Y
_ANGLES = np.arange(16) * np.pi / 8
_STEPS = (np.array([np.cos(_ANGLES), np.sin(_ANGLES)]) * np.tile([400, 230], 8)).astype(np.float32)


@kernel
def merge(ballots: np.ndarray, counts: np.ndarray, grid: np.ndarray, cells: np.ndarray) -> int:
    """Sum the pull in cells of 200 m, each at its centre of mass. Returns the number of cells."""
    size = 0
    for group in range(len(ballots)):
        for voter in range(counts[group]):
            x, y, pull = ballots[group, X, voter], ballots[group, Y, voter], ballots[group, PULL, voter] + 1e-9
            key = int(np.floor(x / _CELL_M)) % 2048 * 2053 + int(np.floor(y / _CELL_M)) % 2048
            bucket = key * 40503 >> 4 & (GRID_SIZE - 1)
            cell = grid[bucket]
            if cell >= size or cells[_KEY, cell] != key:
                cell = grid[bucket] = size
                cells[X, cell], cells[Y, cell], cells[_MASS, cell], cells[_KEY, cell] = x, y, 0, key
                size += 1
            cells[_LEFT, cell] = cells[_MASS, cell] = cells[_MASS, cell] + pull
            cells[X, cell] += (x - cells[X, cell]) * pull / cells[_MASS, cell]
            cells[Y, cell] += (y - cells[Y, cell]) * pull / cells[_MASS, cell]
    return size


@kernel
def propose(cells: np.ndarray, size: int, crowds: cr.Crowds, slot: int, places: np.ndarray) -> tuple[int, int]:
    """Fill `places` with peaks, then with covers. Returns the number of peaks and of both together."""
    xs, ys, left, peaks = cells[X], cells[Y], cells[_LEFT], 0
    while peaks < PEAKS:
        best, most = -1, ZERO
        for cell in range(size):
            if left[cell] > most:
                best, most = cell, left[cell]
        if best < 0:
            break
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
        most = 1.01 * _covered(cells, size, crowds, slot, x, y)
        best = -1
        for step in range(_STEPS.shape[1]):
            covered = _covered(cells, size, crowds, slot, x + _STEPS[X, step], y + _STEPS[Y, step])
            if covered > most:
                best, most = step, covered
        if best >= 0:
            places[X, count], places[Y, count] = x + _STEPS[X, best], y + _STEPS[Y, best]
            count += 1
    return peaks, count


@kernel
def _covered(cells: np.ndarray, size: int, crowds: cr.Crowds, slot: int, x: np.float32, y: np.float32) -> float:
    mass = ZERO
    for cell in range(size):
        mass += cells[_MASS, cell] * nearness(cells[X, cell] - x, cells[Y, cell] - y)
    return mass + cr.share(crowds, x, y, cr.EVER)
