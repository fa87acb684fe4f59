"""Estimate noisy counts of which nearly all are zero, by empirical Bayes thresholding (Johnstone and Silverman, 2004).

A collection names a few dozen of a country's thousands of counties, and the noise of the rest would outweigh them.
"""

import numpy as np
from scipy.special import kve

from pgent_lib.privacy.noise import MOST_DRAWS

_STEPS, _ROUNDS = 48, 200


def sparse_level(
    total: np.ndarray, variance: float, draws: float, strata: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The posterior median of totals with `draws` of noise, and its mean squared error. The last two are not areas.

    An area is empty, or else has a count from a heavy-tailed distribution. How many are empty is fitted to the noisy
    totals of each stratum. The median is exactly zero for an area that is probably empty.
    """
    measured, error = total[:-2, None], variance**0.5
    strata = np.zeros(len(measured), int) if strata is None else strata
    edges = np.linspace((measured[:, 0] - 8 * error).clip(0), measured[:, 0].clip(0) + 8 * error, _STEPS + 1, axis=1)
    counts = np.hstack([np.zeros_like(measured), (edges[:, 1:] + edges[:, :-1]) / 2])
    chances = _log_density(np.abs(measured - counts) / error, min(draws, MOST_DRAWS))
    chances = np.exp(chances - chances.max(axis=1, keepdims=True))
    chances[:, 1:] *= -np.diff(error / (edges + error))  # Lomax's distribution, with a median of one standard error

    empty, named, sizes = chances[:, 0], chances[:, 1:].sum(axis=1), np.bincount(strata)
    share = np.full(len(empty), 0.5)
    for _ in range(_ROUNDS):
        is_named = share * named / (share * named + (1 - share) * empty)
        share = ((np.bincount(strata, is_named) + 0.1) / (sizes + 0.2))[strata]
    chances *= np.where(counts > 0, share[:, None], 1 - share[:, None])
    chances /= chances.sum(axis=1, keepdims=True)
    median = np.take_along_axis(counts, (chances.cumsum(axis=1) < 0.5).sum(axis=1, keepdims=True), axis=1)
    doubt = (chances * (counts - median) ** 2).sum(axis=1)
    return np.append(median, total[-2:].clip(1e-6)), np.append(doubt, [variance] * 2)


def _log_density(errors: np.ndarray, draws: float) -> np.ndarray:
    """Of a sum of Laplace draws, the variance-gamma distribution, at so many standard errors and up to a constant."""
    scaled = (errors * (2 * draws) ** 0.5).clip(1e-3, 1e8)
    return (draws - 0.5) * np.log(scaled) + np.log(kve(draws - 0.5, scaled)) - scaled
