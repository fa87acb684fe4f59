"""The default release: a flat grid.

With values, each cell gets two sums: of v and of 1 - v. One person adds exactly 1 to the pair, so both get the whole
budget, where a count and a sum would have to share it. Their total is the count.
"""

import math
from fractions import Fraction

import numpy as np

from pgent_lib.heatmap.nodes import Nodes, aspect_of, cell_of, lattice
from pgent_lib.heatmap.noise import STEPS, measure, totals
from pgent_lib.heatmap.series import Series

SIZING_SHARE = Fraction(3, 100)
MIN_SIDE = 4
# The side is factor * (people * epsilon) ** power. A mean needs many more people in a cell than a count does, and
# authors crowd into a small part of a city's box.
SIDES = {"sensor": (1.6, 0.25), "topic": (2.5, 0.25), "crowd": (1.0, 0.5)}


def release_grid(x: np.ndarray, y: np.ndarray, steps: np.ndarray, epsilon: Fraction, series: Series) -> Nodes:
    """About side x side cells, square on the ground unless the box is a thin strip."""
    side = series.cells
    if side is None:
        heads, _ = measure(np.array([len(x)]), 1, epsilon * SIZING_SHARE)
        epsilon *= 1 - SIZING_SHARE
        factor, power = SIDES[series.kind]
        side = min(max(round(factor * (max(heads[0], 0) * float(epsilon)) ** power), MIN_SIDE), series.max_side)
    rows = min(max(round(side / math.sqrt(np.clip(aspect_of(series.bbox), 1 / 16, 16))), 1), side**2)
    columns = max(round(side**2 / rows), 1)
    cell, cells = cell_of(x, y, rows, columns), rows * columns

    if series.kind == "crowd":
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
