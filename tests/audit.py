"""A black-box lower bound on a mechanism's privacy loss."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import beta


def loss_lower_bound(counts_a: ArrayLike, counts_b: ArrayLike, *, error_rate: float = 1e-6) -> float:
    """The least epsilon that fits how often each outcome was seen under two neighbouring inputs.

    The counts cover every outcome, so each side's sum is its number of trials. The Clopper-Pearson limits hold
    together, so a correct mechanism exceeds its epsilon with probability at most `error_rate`.
    """
    counts = np.array([counts_a, counts_b], float)
    misses = counts.sum(axis=1, keepdims=True) - counts
    tail = error_rate / (2 * counts.size)
    lowest = np.where(counts > 0, beta.ppf(tail, np.maximum(counts, 1), misses + 1), 0)
    highest = np.where(misses > 0, beta.isf(tail, counts + 1, np.maximum(misses, 1)), 1)
    return float(np.log(max((lowest / highest[::-1]).max(), 1)))
