"""The sums of weights, and the best guess at them once they have noise. Nothing here sees an exact released sum."""

from typing import NamedTuple

import numpy as np

from pgent_lib.counts.pattern import Pattern

# How far, as a share of itself, the located count strays from the pattern over all periods, and from that in one.
STRAY_EVER, STRAY_ONCE = 1.0, 0.3
BY_CHANCE = 0.8  # the variance of a count, for each author in it
PLAIN_ERRORS = 3.5  # a sum this many standard errors from what was expected is too far for noise


class Sums(NamedTuple):
    """By period. `located` is also by area, with a last column for the authors who are in none."""

    located: np.ndarray
    unplaced: np.ndarray
    noise: np.ndarray  # the standard error of each sum; 0 for exact ones
    share: np.ndarray  # of those who posted, the share who are in the sums
    posted: np.ndarray  # how many posted, whatever they wrote
    post_weight: np.ndarray  # their mean of 1 / posts
    untagged: np.ndarray  # their mean share of posts without a geotag

    @property
    def people(self) -> np.ndarray:
        return self.posted * self.share


def denoised(sums: Sums, pattern: Pattern) -> tuple[np.ndarray, np.ndarray]:
    """The located counts and their variance. Each is drawn towards its area's level, and that towards the pattern."""
    if not sums.noise.any():
        return sums.located, np.zeros_like(sums.located)
    noise, totals = sums.noise[:, None] ** 2, sums.located.sum(axis=0)
    level, level_doubt = _shrunk(
        totals, pattern.shares * max(totals.sum(), noise.sum() ** 0.5), noise.sum(), STRAY_EVER
    )
    part = sums.people[:, None] / max(sums.people.sum(), 1)
    located, doubt = _shrunk(sums.located, level * part, noise, STRAY_ONCE)
    return located, doubt + level_doubt * part**2


def _shrunk(
    measured: np.ndarray, expected: np.ndarray, noise: np.ndarray, stray: float
) -> tuple[np.ndarray, np.ndarray]:
    """The best linear blend of a noisy sum and what was expected, except that a plain surprise is let through."""
    variance, surprise = BY_CHANCE * expected + (stray * expected) ** 2, measured - expected
    trust = np.maximum(variance / (variance + noise), 1 - PLAIN_ERRORS**2 * noise / np.maximum(surprise**2, 1e-9))
    return (expected + trust * surprise).clip(0), trust * noise
