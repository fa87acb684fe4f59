"""Density peaks with automatic selection: the paper's Algorithm 1, after Rodriguez and Laio (2014).

Points are merged into the cells of a lattice a tenth of Eps wide, and distances are taken between cells. All
arithmetic is then on integers, so row order cannot matter, and the cost is one sort plus a few sweeps over the cells.
"""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from pgent_lib.core.kernels import first_from, kernel

EPS_CELLS = 10
NEIGHBOUR_SHARE = 0.02  # the cutoff d_c makes an average point the neighbour of this share of all points
MIN_DENSITY = 3  # a stray point is far from everything, which alone would give it a high gamma


class Peaks(NamedTuple):
    """In falling order of gamma. A peak lies at the mean of the points in its cell."""

    x: np.ndarray
    y: np.ndarray
    density: np.ndarray
    separation: np.ndarray


class Lattice(NamedTuple):
    """The occupied cells, sorted by row and then column."""

    row: np.ndarray
    column: np.ndarray
    weight: np.ndarray
    row_starts: np.ndarray


def find_peaks(x: np.ndarray, y: np.ndarray, *, eps: float, cover_share: float, max_peaks: int) -> Peaks:
    """The peaks up to the knee of gamma, and then more until `cover_share` of the points lie within `eps` of one."""
    if len(x) == 0:
        return Peaks(np.empty(0), np.empty(0), np.empty(0, np.int64), np.empty(0))
    side = eps / EPS_CELLS
    cells, cell_of = merge_points(np.floor(x / side).astype(np.int64), np.floor(y / side).astype(np.int64))
    density = densities(cells, choose_cutoff(cells))
    separation = np.sqrt(squared_separations(cells, density))
    gamma = density * separation

    is_peak = (density >= MIN_DENSITY) & (separation >= 2)  # a cell that touches a denser one is only a slope
    is_peak[density.argmax()] = True
    candidates = np.flatnonzero(is_peak)
    ranked = candidates[np.argsort(-gamma[candidates], kind="stable")][: min(max_peaks, max(len(x) // 3, 1))]
    covering = _count_to_cover(cells, ranked, cover_share * len(x))
    peaks = ranked[: max(knee(gamma[ranked]), covering)]

    def mean(metres: np.ndarray) -> np.ndarray:  # sums of whole centimetres are exact in any order
        return np.bincount(cell_of, np.rint(metres * 100))[peaks] / (100 * cells.weight[peaks])

    return Peaks(mean(x), mean(y), density[peaks], separation[peaks] * side)


def merge_points(column: np.ndarray, row: np.ndarray) -> tuple[Lattice, np.ndarray]:
    """The lattice, and the cell of each point."""
    column, row = column - column.min(), row - row.min()
    width = column.max() + 1
    keys, cell_of, weight = np.unique(row * width + column, return_inverse=True, return_counts=True)
    row, column = np.divmod(keys, width)
    return Lattice(row, column, weight, np.flatnonzero(np.diff(row, prepend=-1, append=-1))), cell_of


def choose_cutoff(cells: Lattice) -> int:
    """The smallest d_c, in cells, that meets the 2% rule, capped at Eps."""
    wanted = NEIGHBOUR_SHARE * float(cells.weight.sum()) ** 2
    return 1 + bisect_left(range(1, EPS_CELLS), wanted, key=lambda cutoff: densities(cells, cutoff) @ cells.weight)


def knee(gamma: np.ndarray) -> int:
    """How many of the falling gammas come before the steepest drop, relative to the slope so far (Eq. 7-9)."""
    if len(gamma) < 3:
        return len(gamma)
    slope_so_far = (gamma[0] - gamma[1:-1]) / np.arange(1, len(gamma) - 1)
    next_drop = gamma[1:-1] - gamma[2:]
    theta = np.divide(next_drop, slope_so_far, out=np.where(next_drop > 0, np.inf, 0), where=slope_so_far > 0)
    return int(theta.argmax()) + 2


@kernel
def densities(cells: Lattice, cutoff: int) -> np.ndarray:
    """Rho (Eq. 4): the weight within `cutoff` cells, own weight included, as a sum of one run in each nearby row."""
    row, column, weight, starts = cells
    total = np.zeros(len(weight) + 1, np.int64)
    for cell in range(len(weight)):
        total[cell + 1] = total[cell] + weight[cell]
    density = np.zeros(len(weight), np.int64)
    for here in range(len(starts) - 1):
        for there in range(max(here - cutoff, 0), min(here + cutoff + 1, len(starts) - 1)):
            room = cutoff**2 - (row[starts[there]] - row[starts[here]]) ** 2
            if room < 0:
                continue
            reach = int(np.sqrt(room))
            low = high = starts[there]
            for cell in range(starts[here], starts[here + 1]):
                while low < starts[there + 1] and column[low] < column[cell] - reach:
                    low += 1
                while high < starts[there + 1] and column[high] <= column[cell] + reach:
                    high += 1
                density[cell] += total[high] - total[low]
    return density


@kernel
def squared_separations(cells: Lattice, density: np.ndarray) -> np.ndarray:
    """Delta (Eq. 5), squared. Of two equally dense cells the earlier counts as denser."""
    row, column, _, starts = cells
    rows = len(starts) - 1
    result = np.empty(len(row), np.int64)
    for here in range(rows):
        for cell in range(starts[here], starts[here + 1]):
            best = unbounded = 1 << 62
            below, above = here, here + 1
            while below >= 0 or above < rows:  # rows in order of distance
                down = row[cell] - row[starts[below]] if below >= 0 else 1 << 31
                up = row[starts[above]] - row[cell] if above < rows else 1 << 31
                there, rise = (below, down) if down <= up else (above, up)
                if rise**2 >= best:
                    break
                below, above = (below - 1, above) if down <= up else (below, above + 1)
                middle = cell if there == here else first_from(column, starts[there], starts[there + 1], column[cell])
                for other, step in ((middle, 1), (middle - 1, -1)):
                    while starts[there] <= other < starts[there + 1]:
                        squared = rise**2 + (column[other] - column[cell]) ** 2
                        if squared >= best:
                            break
                        if density[other] > density[cell] or (density[other] == density[cell] and other < cell):
                            best = squared
                        other += step
            if best == unbounded:  # the densest cell takes its distance to the farthest one
                best = 0
                for other in range(len(row)):
                    best = max(best, (row[other] - row[cell]) ** 2 + (column[other] - column[cell]) ** 2)
            result[cell] = best
    return result


@kernel
def _count_to_cover(cells: Lattice, peaks: np.ndarray, wanted: float) -> int:
    """How many of the peaks it takes to bring the wanted weight within Eps of one."""
    row, column, weight, _ = cells
    covered = np.zeros(len(row), np.bool_)
    for count, peak in enumerate(peaks):
        if wanted <= 0:
            return count
        cell = first_from(row, 0, len(row), row[peak] - EPS_CELLS)
        while cell < len(row) and row[cell] <= row[peak] + EPS_CELLS:
            if (row[cell] - row[peak]) ** 2 + (column[cell] - column[peak]) ** 2 <= EPS_CELLS**2 and not covered[cell]:
                covered[cell] = True
                wanted -= weight[cell]
            cell += 1
    return len(peaks)
