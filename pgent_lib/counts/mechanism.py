"""The noisy sums behind released counts, crowd maps and topic maps.

An author's weights in a period are whole numbers that add up to STEPS, over the areas, "in none" and "unplaced", and
all either on the topic or off it. Other posts can move them all, so a sum's noise has the scale 2 / epsilon authors.
"""

from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from pgent_lib.catalog.table import MICRO
from pgent_lib.counts.weights import Weights
from pgent_lib.privacy.noise import STEPS, measure
from pgent_lib.privacy.settings import micros


class Measured(NamedTuple):
    """In authors, by period and area. The last two columns are for those in no area and for the unplaced."""

    on_topic: np.ndarray
    off_topic: np.ndarray | None
    standard_error: float


def measure_sums(weights: Weights, epsilon: float, *, both_sides: bool = False) -> Measured:
    """Epsilon-DP in each period. Every call draws new noise and so costs epsilon again: the caller keeps the ledger."""
    steps = whole_steps(weights.located)
    sides = (weights.on_topic, ~weights.on_topic) if both_sides else (weights.on_topic,)
    exact = np.stack([weights.totals(steps, side) for side in sides])
    # `measure` allows for a person added or removed, and moving one is both.
    noisy, variance = measure(exact.ravel(), STEPS, Fraction(micros(epsilon), 2 * MICRO))
    noisy = noisy.reshape(exact.shape)
    return Measured(noisy[0], noisy[1] if both_sides else None, variance**0.5)


def whole_steps(located: sparse.csr_array) -> sparse.csr_array:
    """Each row rounded down, with a last column that makes it up to STEPS."""
    steps = sparse.csr_array(
        ((located.data * STEPS + 1e-6).astype(np.int64), located.indices, located.indptr), located.shape
    )
    return sparse.hstack([steps, sparse.csr_array(STEPS - steps.sum(axis=1)[:, None])], format="csr")


def standard_error(epsilon: Any) -> Any:
    """Of each sum, in authors. A number or an array."""
    return 2 * 2**0.5 / epsilon
