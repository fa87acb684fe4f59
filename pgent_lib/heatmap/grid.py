"""A flat grid over a map's box, and the default release of readings on it.

Each cell gets two sums: of v and of 1 - v. One person adds exactly 1 to the pair, so both get the whole budget, where
a count and a sum would have to share it. Their total is the count.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import shapely

from pgent_lib.core.boxes import Edges, unwrapped
from pgent_lib.counts.areas import Areas
from pgent_lib.heatmap.published import Nodes, cell_of, lattice
from pgent_lib.heatmap.series import MAX_SMOOTHED_SIDE, Series
from pgent_lib.privacy.noise import STEPS, measure, totals

SIZING_SHARE = Fraction(3, 100)
MIN_SIDE = 4
# Who posted is private, so a grid for authors is sized as if this many were located on each map.
NOMINAL_AUTHORS = 2000


@dataclass(frozen=True)
class Grid:
    """About side x side cells, square on the ground unless the box is a thin strip."""

    box: Edges
    side: int

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        west, south, east, north = unwrapped(self.box)
        aspect = (east - west) * math.cos(math.radians((south + north) / 2)) / (north - south)  # on the ground
        rows = min(max(round(self.side / math.sqrt(np.clip(aspect, 1 / 16, 16))), 1), self.side**2)
        return rows, max(round(self.side**2 / rows), 1)

    def areas(self) -> Areas:
        """The cells as areas to count by, numbered row by row from the south-west."""
        west, south, east, north = unwrapped(self.box)
        edges = lattice(*self.shape) * np.tile([east - west, north - south], 2) + np.tile([west, south], 2)
        return Areas("grid", [f"{cell:05}" for cell in range(len(edges))], shapely.box(*edges.T), are_cells=True)


def crowd_side(epsilon: float, *, has_topic: bool) -> int:
    """The cells along a side: fewer for a topic's share. `epsilon` is for each unit of sensitivity."""
    side = 2.1 * (NOMINAL_AUTHORS * epsilon) ** 0.25 if has_topic else 0.5 * (NOMINAL_AUTHORS * epsilon) ** 0.5
    return min(max(round(side), MIN_SIDE), MAX_SMOOTHED_SIDE)


def release_grid(x: np.ndarray, y: np.ndarray, steps: np.ndarray, epsilon: Fraction, series: Series) -> Nodes:
    side = series.cells
    if side is None:
        (heads,), _ = measure(np.array([len(x)]), 1, epsilon * SIZING_SHARE)
        epsilon *= 1 - SIZING_SHARE
        side = min(max(round(1.6 * (max(heads, 0) * epsilon) ** 0.25), MIN_SIDE), MAX_SMOOTHED_SIDE)
    shape = Grid(series.bbox, side).shape
    cell, cells = cell_of(x, y, *shape), math.prod(shape)
    pairs = np.concatenate([totals(cell, steps, cells), totals(cell, STEPS - steps, cells)])
    noisy, variance = measure(pairs, STEPS, epsilon)
    (total, rest), each = noisy.reshape(2, -1), np.full(cells, variance)
    return Nodes(np.ones(cells, int), np.ones(cells, bool), lattice(*shape), total + rest, 2 * each, total, each)
