"""The only source of noise: OpenDP's exact discrete Laplace on integers, which nothing can seed."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache

import numpy as np

STEPS = 1000  # a value becomes a whole number from 0 to STEPS, so one person adds at most STEPS to a sum
MOST_DRAWS = 32  # a sum of more has much the same tails


def to_steps(values: np.ndarray, low: float, high: float) -> np.ndarray:
    return np.rint((np.clip(values, low, high) - low) / (high - low) * STEPS).astype(np.int64)


def totals(cell: np.ndarray, amounts: np.ndarray | int, cells: int) -> np.ndarray:
    """The exact integer sum for every cell, the empty ones included."""
    sums = np.zeros(cells, np.int64)
    np.add.at(sums, cell, amounts)
    return sums


def noise_threshold(areas: int, draws: int = 1) -> float:
    """In standard errors: noise alone lifts any of this many empty areas above it on under one map in twenty.

    Each area sums so many equal Laplace draws. Aiming at one map in 25 leaves room for unequal ones.
    """
    chance, draws = 1 / 25 / max(areas, 1), min(draws, MOST_DRAWS)
    if draws == 1:
        return -math.log(2 * chance) / math.sqrt(2)
    from scipy.optimize import brentq
    from scipy.special import comb, gammaincc

    # Such a sum is the difference of two gamma variables, and each of its tails is a mixture of gamma tails.
    spent = np.arange(draws)
    shares = comb(draws - 1 + spent, spent) / 2.0 ** (draws + spent)
    return brentq(lambda level: shares @ gammaincc(draws - spent, level) - chance, 0, 1e3) / math.sqrt(2 * draws)


def draws_in(errors: np.ndarray) -> int:
    """How many equal draws a sum with these standard errors counts as: so many of its largest."""
    return int((errors**2).sum() / errors.max() ** 2 + 1e-3)


def measure(sums: np.ndarray, sensitivity: int, epsilon: Fraction) -> tuple[np.ndarray, float]:
    """Noisy sums and the variance of their noise, both in units of the sensitivity.

    It is epsilon-DP if one person changes `sums` by at most `sensitivity` in total. Budgets are fractions, so that
    shares add up exactly, and the scale is rounded up.
    """
    scale = math.nextafter(float(sensitivity / epsilon), math.inf)
    noisy = np.array(_discrete_laplace(scale)(sums.tolist()), float)
    return noisy / sensitivity, 2 * math.exp(-1 / scale) / (math.expm1(-1 / scale) * sensitivity) ** 2


@lru_cache(maxsize=64)
def _discrete_laplace(scale: float) -> Callable[[list[int]], list[int]]:
    # opendp.prelude would import scikit-learn too.
    from opendp import domains, measurements, metrics, mod

    mod.enable_features("contrib")
    integers = domains.vector_domain(domains.atom_domain(T="i64"))
    return measurements.make_laplace(integers, metrics.l1_distance(T="i64"), scale)
