"""From sums of weights to estimates. It sees only the sums and public facts, so noisy sums keep their guarantee."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv

from pgent_lib.counts.pattern import Pattern

COVERAGE = 0.9
# Where many are located, few are left: this much of the located is taken off the pattern, down to a share of it.
OVERLAP, LEAST_LEFT = 0.8, 0.15
LOCATED_AUTHORS = 30  # the located of all periods join the pattern, with the weight of at most this many authors
# An area's unplaced authors vary by chance, by the pattern's small sample, and by its bias. See docs/counts.md.
CHANCE, SAMPLE, BIAS = 0.8, 0.45, 0.2
UNSEEN, UNSAMPLED = 0.9, 0.08
# How far, as a share of itself, the located count strays from the pattern over all periods, and from that in one.
STRAY_EVER, STRAY_ONCE = 1.0, 0.3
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


class Estimates(NamedTuple):
    authors: np.ndarray
    located: np.ndarray
    low: np.ndarray
    high: np.ndarray


def estimate(sums: Sums, pattern: Pattern) -> Estimates:
    located, doubt = _denoised(sums, pattern)
    unplaced, share = sums.unplaced.clip(0)[:, None], np.where(sums.share > 0, sums.share, 1)[:, None]
    everyone = located.sum() + unplaced.sum()
    worth = min(LOCATED_AUTHORS, located.sum())
    shares = pattern.shares * pattern.authors + located.sum(axis=0) * worth / (located.sum() or 1)
    expected = shares / shares.sum() * everyone
    left = np.maximum(expected - OVERLAP * located.sum(axis=0), LEAST_LEFT * expected)
    per_left = unplaced / (left.sum() or 1)
    authors = located + per_left * left

    guessed = sums.untagged[:, None]
    one_more = per_left * everyone / pattern.authors  # what one more author in the pattern's sample would add
    by_chance = CHANCE * guessed * authors + (1 - share) * authors
    variance = doubt + by_chance + SAMPLE * one_more * per_left * expected + (BIAS * per_left * left) ** 2
    # As in Fay and Feuer's gamma interval, the upper end allows for an author not yet seen in the area.
    unseen = UNSEEN * guessed * sums.post_weight[:, None] + UNSAMPLED * one_more
    low = np.minimum(_quantile(authors, variance, (1 - COVERAGE) / 2), authors)
    high = np.maximum(_quantile(authors + unseen, variance + unseen**2, (1 + COVERAGE) / 2), authors)
    return Estimates(authors / share, located, low / share, high / share)


def _denoised(sums: Sums, pattern: Pattern) -> tuple[np.ndarray, np.ndarray]:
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
    variance, surprise = CHANCE * expected + (stray * expected) ** 2, measured - expected
    trust = np.maximum(variance / (variance + noise), 1 - PLAIN_ERRORS**2 * noise / np.maximum(surprise**2, 1e-9))
    return (expected + trust * surprise).clip(0), trust * noise


def _quantile(mean: np.ndarray, variance: np.ndarray, chance: float) -> np.ndarray:
    """Of the gamma distribution with that mean and variance."""
    varies = (mean > 1e-9) & (variance > 1e-9)
    values, scale = mean.copy(), variance[varies] / mean[varies]
    values[varies] = gammaincinv(mean[varies] / scale, chance) * scale
    return values
