"""The paper's private spatial decomposition, built a level at a time.

Nodes of a level are disjoint, so a person pays for one path from the root to a leaf, and every path spends exactly
epsilon. Whether and how a node splits follows from its noisy count and sum alone.
"""

from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

import numpy as np

from pgent_lib.heatmap.published import Nodes, cell_of, lattice
from pgent_lib.heatmap.series import TreeShape
from pgent_lib.privacy.noise import STEPS, measure, totals

_TINY = 1e-12  # integer noise has no variance left at a very large epsilon


@dataclass
class Level:
    """`means` and `variances` have a row for each node, and a column each for the count and the sum."""

    boxes: np.ndarray
    parents: np.ndarray
    is_leaf: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    def merge(self, nodes: np.ndarray, means: np.ndarray, variances: np.ndarray) -> None:
        """Average in an independent measurement of some nodes, by inverse variance."""
        gain = self.variances[nodes] / (self.variances[nodes] + variances)
        self.means[nodes] += gain * (means - self.means[nodes])
        self.variances[nodes] = gain * variances

    def add_up(self, values: np.ndarray, parents: int) -> np.ndarray:
        return np.column_stack([np.bincount(self.parents, column, parents) for column in values.T])


def release_tree(x: np.ndarray, y: np.ndarray, steps: np.ndarray, epsilon: Fraction, shape: TreeShape) -> Nodes:
    alpha, beta = Fraction(shape.alpha), Fraction(shape.beta)
    boxes, parents, node = lattice(1, 1), np.zeros(1, int), np.zeros(len(x), int)
    levels: list[Level] = []
    while True:
        exact = np.column_stack([totals(node, 1, len(boxes)), totals(node, steps, len(boxes))])
        means, variances = _measure(exact, epsilon * alpha, beta)
        fans = fan_out(means[:, 0], means[:, 1], float(epsilon), shape)
        fans[(fans < 2) | (len(levels) + 1 == shape.depth)] = 0
        level = Level(boxes, parents, fans == 0, means, variances)
        levels.append(level)
        epsilon *= 1 - alpha
        level.merge(level.is_leaf, *_measure(exact[level.is_leaf], epsilon, beta))
        if level.is_leaf.all():
            break

        x, y, steps, node = (column[fans[node] > 0] for column in (x, y, steps, node))
        corners, sizes = boxes[:, :2], boxes[:, 2:] - boxes[:, :2]
        across, up = ((np.column_stack([x, y]) - corners[node]) / sizes[node]).T
        node = (np.cumsum(fans**2) - fans**2)[node] + cell_of(across, up, fans[node], fans[node])
        parents = np.repeat(np.arange(len(boxes)), fans**2)
        children = np.concatenate([lattice(fan, fan) for fan in fans[fans > 0]])
        boxes = np.tile(corners[parents], 2) + np.tile(sizes[parents], 2) * children

    make_consistent(levels)
    people, total = np.concatenate([level.means for level in levels]).T
    people_variance, total_variance = np.concatenate([level.variances for level in levels]).T
    return Nodes(
        level=np.repeat(np.arange(len(levels)) + 1, [len(level.boxes) for level in levels]),
        is_leaf=np.concatenate([level.is_leaf for level in levels]),
        boxes=np.concatenate([level.boxes for level in levels]),
        people=people,
        people_variance=people_variance,
        total=total,
        total_variance=total_variance,
    )


def fan_out(people: np.ndarray, total: np.ndarray, remaining: float, shape: TreeShape) -> np.ndarray:
    """Children along each axis: as many as the budget left can still measure well."""
    signal = 10 * shape.beta * (1 - shape.beta) * (1 - shape.alpha) * remaining * np.maximum(people + total, 0)
    return np.where(people < shape.min_people, 0, np.minimum(np.sqrt(signal), shape.max_fan_out)).astype(int)


def make_consistent(levels: list[Level]) -> None:
    """The weighted least-squares values under which children add up to their parent, and their variances."""
    generations = list(pairwise(levels))
    sums = []
    for above, below in reversed(generations):
        mean, variance = (below.add_up(values, len(above.boxes)) for values in (below.means, below.variances))
        above.merge(~above.is_leaf, mean[~above.is_leaf], variance[~above.is_leaf])
        sums.append((mean, variance))
    for (above, below), (mean, variance) in zip(generations, reversed(sums), strict=True):
        share = below.variances / variance[below.parents]
        below.means += share * (above.means - mean)[below.parents]
        below.variances += share**2 * (above.variances - variance)[below.parents]


def _measure(exact: np.ndarray, epsilon: Fraction, beta: Fraction) -> tuple[np.ndarray, np.ndarray]:
    people, people_variance = measure(exact[:, 0], 1, epsilon * beta)
    total, total_variance = measure(exact[:, 1], STEPS, epsilon * (1 - beta))
    variances = np.maximum([people_variance, total_variance], _TINY)
    return np.column_stack([people, total]), np.tile(variances, (len(exact), 1))
