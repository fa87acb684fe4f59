"""Seeds: each week's busy places, found as density peaks (the paper's Algorithm 1, after Rodriguez and Laio 2014).

Points are merged into the cells of a lattice a tenth of Eps wide, and distances are taken between cells. All arithmetic
is then on integers, so row order cannot matter, and the cost is one sort plus a few sweeps over the cells.
"""

import datetime as dt
from bisect import bisect_left
from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import polars as pl

from pgent_lib.catalog.events import SEEDS
from pgent_lib.core.geometry import Plane
from pgent_lib.core.kernels import first_from, lean_kernel, ranges
from pgent_lib.core.posts import geotag_window
from pgent_lib.core.slots import SLOTS_PER_DAY, number_of
from pgent_lib.filters.geotag_filter import valid_in
from pgent_lib.settings import Settings

SCHEMA = SEEDS.schema(without=("slot",))

EPS_CELLS = 10
NEIGHBOUR_SHARE = 0.02  # the cutoff d_c makes an average point the neighbour of this share of all points
MIN_DENSITY = 3  # a stray point is far from everything, which alone would give it a high gamma


def find_seeds(geotags: pl.DataFrame, weeks: Sequence[dt.datetime], settings: Settings) -> pl.DataFrame:
    """Each week's seeds, numbered from the most prominent. A week with no geotags before it has none."""
    options = settings.seeds
    window = geotag_window(geotags, [number_of(week) for week in weeks], options.history_days, settings.city.area)
    numbers, points = window["slot_number"].to_numpy(), window.select("x", "y", "^void_from$")
    frames = [pl.DataFrame(schema=SCHEMA)]
    for week in weeks:
        end = number_of(week)
        first, stop = np.searchsorted(numbers, [end - options.history_days * SLOTS_PER_DAY, end])
        before = valid_in(points[first:stop], week)
        peaks = find_peaks(
            before["x"].to_numpy(),
            before["y"].to_numpy(),
            eps=settings.clusters.eps_m,
            cover_share=options.cover_share,
            max_peaks=options.max_seeds,
        )
        lat, lon = Plane.around(settings.city.area).to_degrees(peaks.x, peaks.y)
        columns = [np.full(len(lat), np.datetime64(week, "us")), np.arange(len(lat)), lat, lon, *peaks[2:]]
        frames.append(pl.DataFrame(columns, schema=SCHEMA, orient="col"))
    return pl.concat(frames)


class Peaks(NamedTuple):
    """Density peaks, in falling order of gamma. A peak lies at the mean of the points in its cell."""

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
    key: np.ndarray  # row * width + column, and then a sentinel
    width: int  # leaves more than Eps between one row and the next


def find_peaks(x: np.ndarray, y: np.ndarray, *, eps: float, cover_share: float, max_peaks: int) -> Peaks:
    """The peaks up to the knee of gamma, and then more until `cover_share` of the points lie within `eps` of one."""
    if len(x) == 0:
        return Peaks(np.empty(0), np.empty(0), np.empty(0, np.int64), np.empty(0))
    side = eps / EPS_CELLS
    cells, cell_of = merge_points(np.floor(x / side).astype(np.int64), np.floor(y / side).astype(np.int64))
    density = densities_at_cutoff(cells)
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
    """Merge points into a lattice. Return it with the cell of each point."""
    column, row = column - column.min(), row - row.min()
    width = column.max() + EPS_CELLS + 1
    keys, cell_of, weight = np.unique(row * width + column, return_inverse=True, return_counts=True)
    row, column = np.divmod(keys, width)
    row_starts = np.flatnonzero(np.diff(row, prepend=-1, append=-1))
    return Lattice(row, column, weight, row_starts, np.append(keys, 1 << 62), width), cell_of


def densities_at_cutoff(cells: Lattice) -> np.ndarray:
    """Return the densities at the smallest cutoff d_c that meets the 2% rule, or at Eps if none does."""
    wanted, at = NEIGHBOUR_SHARE * float(cells.weight.sum()) ** 2, cache(partial(densities, cells))
    if at(EPS_CELLS) @ cells.weight < wanted:
        return at(EPS_CELLS)
    return at(1 + bisect_left(range(1, EPS_CELLS), wanted, key=lambda cutoff: at(cutoff) @ cells.weight))


def knee(gamma: np.ndarray) -> int:
    """How many of the falling gammas come before the steepest drop, relative to the slope so far (Eq. 7-9)."""
    if len(gamma) < 3:
        return len(gamma)
    slope_so_far = (gamma[0] - gamma[1:-1]) / np.arange(1, len(gamma) - 1)
    next_drop = gamma[1:-1] - gamma[2:]
    theta = np.divide(next_drop, slope_so_far, out=np.where(next_drop > 0, np.inf, 0), where=slope_so_far > 0)
    return int(theta.argmax()) + 2


def densities(cells: Lattice, cutoff: int) -> np.ndarray:
    """Rho (Eq. 4): the weight within `cutoff` cells, own weight included, as a sum of one run in each nearby row."""
    density = np.zeros_like(cells.weight)
    _add_runs(cells.key, np.append(0, np.cumsum(cells.weight)), *_disc(cells, cutoff), density)
    return density


def squared_separations(cells: Lattice, density: np.ndarray) -> np.ndarray:
    """Delta (Eq. 5), squared. Of two equally dense cells the earlier counts as denser."""
    result, top = np.empty_like(density), density.argmax()
    _nearest_higher(cells.row, cells.column, cells.row_starts, density * len(density) - np.arange(len(density)), result)
    result[top] = ((cells.row - cells.row[top]) ** 2 + (cells.column - cells.column[top]) ** 2).max()  # the farthest
    return result


def _count_to_cover(cells: Lattice, peaks: np.ndarray, wanted: float) -> int:
    """Count the peaks that it takes to bring the wanted weight within Eps of one."""
    firsts, stops = (np.add.outer(cells.key[peaks], edges).ravel() for edges in _disc(cells, EPS_CELLS))
    run, cell = ranges(np.searchsorted(cells.key, firsts), np.searchsorted(cells.key, stops))
    first_peak = np.full(len(cells.weight), len(peaks))
    np.minimum.at(first_peak, cell, run // (2 * EPS_CELLS + 1))
    covered = np.cumsum(np.bincount(first_peak + 1, cells.weight))
    return min(int(np.searchsorted(covered, wanted)), len(peaks))


def _disc(cells: Lattice, radius: int) -> tuple[np.ndarray, np.ndarray]:
    """For each row of a disc, where its keys start and stop, counted from the key of the middle."""
    rise = np.arange(-radius, radius + 1)
    reach = np.sqrt(radius**2 - rise**2).astype(np.int64)
    return rise * cells.width - reach, rise * cells.width + reach + 1


@lean_kernel
def _add_runs(key: np.ndarray, total: np.ndarray, firsts: np.ndarray, stops: np.ndarray, density: np.ndarray) -> None:
    for run in range(len(firsts)):
        low = high = 0
        for cell in range(len(density)):
            while key[low] < key[cell] + firsts[run]:
                low += 1
            while key[high] < key[cell] + stops[run]:
                high += 1
            density[cell] += total[high] - total[low]


@lean_kernel
def _nearest_higher(
    row: np.ndarray, column: np.ndarray, starts: np.ndarray, height: np.ndarray, result: np.ndarray
) -> None:
    rows = len(starts) - 1
    for here in range(rows):
        for cell in range(starts[here], starts[here + 1]):
            best = 1 << 62
            for away in range(2 * rows):  # this row, and then those below and above it in turn
                there = here + ((away + 1) >> 1) * (1 - 2 * (away & 1))
                if (away >> 1) * (away >> 1) >= best:
                    break
                if not 0 <= there < rows:
                    continue
                rise = row[starts[there]] - row[cell]
                if rise * rise >= best:
                    continue
                other = first_from(column, starts[there], starts[there + 1], column[cell])
                for step in (1, -1):
                    at = other - (step < 0)
                    while starts[there] <= at < starts[there + 1]:
                        across = column[at] - column[cell]
                        if rise * rise + across * across >= best:
                            break
                        if height[at] > height[cell]:
                            best = rise * rise + across * across
                        at += step
            result[cell] = best
