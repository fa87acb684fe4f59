"""A flat grid over a map's box, and the default release of readings on it.

Each cell gets two sums: of v and of 1 - v. One person adds exactly 1 to the pair, so both get the whole budget, where
a count and a sum would have to share it. Their total is the count.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from pgent_lib.core.boxes import Edges, holds
from pgent_lib.heatmap.nodes import Nodes, aspect_of, cell_of, in_unit_square, lattice
from pgent_lib.heatmap.series import Series
from pgent_lib.privacy.noise import STEPS, measure, totals

SIZING_SHARE = Fraction(3, 100)
MIN_SIDE = 4
# The side is factor * (people * epsilon) ** power. A mean needs many more people in a cell than a count does, and
# authors crowd into a small part of a city's box.
SIDES = {"sensor": (1.6, 0.25), "topic": (2.1, 0.25), "crowd": (0.4, 0.5)}


@dataclass(frozen=True)
class Grid:
    box: Edges
    rows: int
    columns: int

    @classmethod
    def suited(cls, series: Series, people: float, epsilon: float) -> Self:
        """About side x side cells, square on the ground unless the box is a thin strip."""
        factor, power = SIDES[series.kind]
        side = series.cells or min(max(round(factor * (max(people, 0) * epsilon) ** power), MIN_SIDE), series.max_side)
        rows = min(max(round(side / math.sqrt(np.clip(aspect_of(series.bbox), 1 / 16, 16))), 1), side**2)
        return cls(series.bbox, rows, max(round(side**2 / rows), 1))

    def __len__(self) -> int:
        return self.rows * self.columns

    def locate(self, lat: ArrayLike, lon: ArrayLike) -> np.ndarray:
        """The number of each point's cell, or `len(self)` outside the box."""
        lats, lons = np.asarray(lat, float), np.asarray(lon, float)
        cells = cell_of(*in_unit_square(lats, lons, self.box), self.rows, self.columns)
        return np.where(holds(self.box, lats, lons), cells, len(self))

    def nodes(self, total: np.ndarray, rest: np.ndarray | None, variance: float) -> Nodes:
        """From each cell's pair of noisy sums. With no second sum, the first is a count."""
        each, nothing = np.full(len(self), variance), np.full(len(self), np.nan)
        sums = (total, each, nothing, nothing) if rest is None else (total + rest, 2 * each, total, each)
        return Nodes(np.ones(len(self), int), np.ones(len(self), bool), lattice(self.rows, self.columns), *sums)


def release_grid(x: np.ndarray, y: np.ndarray, steps: np.ndarray, epsilon: Fraction, series: Series) -> Nodes:
    heads = 0
    if series.cells is None:
        (heads,), _ = measure(np.array([len(x)]), 1, epsilon * SIZING_SHARE)
        epsilon *= 1 - SIZING_SHARE
    grid = Grid.suited(series, heads, float(epsilon))
    cell = cell_of(x, y, grid.rows, grid.columns)
    pairs = np.concatenate([totals(cell, steps, len(grid)), totals(cell, STEPS - steps, len(grid))])
    noisy, variance = measure(pairs, STEPS, epsilon)
    return grid.nodes(noisy[: len(grid)], noisy[len(grid) :], variance)
