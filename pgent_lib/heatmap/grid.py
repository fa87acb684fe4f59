"""The default release: a flat grid.

With values, each cell gets two sums: of v and of 1 - v. One person adds exactly 1 to the pair, so both get the whole
budget, where a count and a sum would have to share it. Their total is the count.
"""

import math
from fractions import Fraction

import numpy as np

from pgent_lib.heatmap.nodes import Nodes, cell_of, lattice
from pgent_lib.heatmap.noise import STEPS, measure, totals
from pgent_lib.heatmap.series import MAX_SIDE

SIZING_SHARE = Fraction(3, 100)
MIN_SIDE = 4


def release_grid(
    x: np.ndarray, y: np.ndarray, steps: np.ndarray | None, epsilon: Fraction, side: int | None, aspect: float
) -> Nodes:
    """About side x side cells, square on the ground in a box `aspect` times as wide as it is tall."""
    if side is None:
        heads, _ = measure(np.array([len(x)]), 1, epsilon * SIZING_SHARE)
        epsilon *= 1 - SIZING_SHARE
        side = _best_side(max(heads[0], 0) * float(epsilon), valued=steps is not None)
    rows = min(max(round(side / math.sqrt(aspect)), 1), side**2)
    columns = max(round(side**2 / rows), 1)
    cell, cells = cell_of(x, y, rows, columns), rows * columns

    if steps is None:
        people, people_variance = measure(totals(cell, 1, cells), 1, epsilon)
        total, total_variance = np.full(cells, np.nan), math.nan
    else:
        pairs = np.concatenate([totals(cell, steps, cells), totals(cell, STEPS - steps, cells)])
        noisy, total_variance = measure(pairs, STEPS, epsilon)
        total = noisy[:cells]
        people, people_variance = total + noisy[cells:], 2 * total_variance
    return Nodes(
        level=np.ones(cells, int),
        is_leaf=np.ones(cells, bool),
        boxes=lattice(rows, columns),
        people=people,
        people_variance=np.full(cells, people_variance),
        total=total,
        total_variance=np.full(cells, total_variance),
    )


def _best_side(signal: float, valued: bool) -> int:
    """A mean needs many more people in a cell than a count does. `signal` is people times epsilon."""
    side = 1.6 * signal**0.25 if valued else math.sqrt(signal / 4)
    return min(max(round(side), MIN_SIDE), MAX_SIDE)
