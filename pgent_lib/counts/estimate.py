"""From sums of weights to estimates. It sees only the sums and public facts, so noisy sums keep their guarantee."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv

from pgent_lib.counts.change import STANDS_OUT, Change, compare
from pgent_lib.counts.pattern import Pattern
from pgent_lib.counts.sums import Sums, denoised

COVERAGE = 0.9
LOCATED_AUTHORS = 30  # the located of all periods join the pattern, with the weight of at most this many authors
TOPIC_AUTHORS = 30  # where everybody is tells little of a topic, so there the pattern is worth at most this many
# Where many are located, few are left: this much of the located is taken off the pattern, down to a share of it.
OVERLAP, LEAST_LEFT = 0.8, 0.15
MOST_SILENT = 5  # unplaced authors in a crowd, for each located one
# An area's unplaced authors vary by chance, by the pattern's small sample and its bias, and as members of a crowd.
CHANCE, SAMPLE, BIAS, IN_CROWD = 0.8, 0.45, 0.2, 0.4
UNSEEN, UNSAMPLED = 0.75, 0.08


class Estimates(NamedTuple):
    """By period and area."""

    authors: np.ndarray
    located: np.ndarray
    low: np.ndarray
    high: np.ndarray
    baseline: np.ndarray
    change: np.ndarray
    change_score: np.ndarray


def estimate(sums: Sums, pattern: Pattern, periods: Sequence[range], *, has_topic: bool) -> Estimates:
    located, doubt = denoised(sums, pattern)
    unplaced, share = sums.unplaced.clip(0)[:, None], np.where(sums.share > 0, sums.share, 1)[:, None]
    change = compare(located, sums, periods)
    in_crowds = _joining_crowds(change)
    rest, everyone = unplaced - in_crowds.sum(axis=1, keepdims=True), located.sum() + unplaced.sum()

    sample = min(pattern.authors, TOPIC_AUTHORS) if has_topic else pattern.authors
    shares = pattern.shares * sample + located.sum(axis=0) * min(LOCATED_AUTHORS / (located.sum() or 1), 1)
    expected = shares / shares.sum() * everyone
    left = np.maximum(expected - OVERLAP * (not has_topic) * located.sum(axis=0), LEAST_LEFT * expected)
    per_left = rest.clip(0) / (left.sum() or 1)
    authors = located + in_crowds + per_left * left

    guessed = sums.untagged[:, None]
    one_more = per_left * everyone / sample  # what one more author in the pattern's sample would add
    by_chance = CHANCE * guessed * authors + (1 - share) * authors
    variance = doubt + by_chance + SAMPLE * one_more * per_left * expected
    variance += (BIAS * per_left * left) ** 2 + (IN_CROWD * in_crowds) ** 2
    # As in Fay and Feuer's gamma interval, the upper end allows for an author not yet seen in the area.
    unseen = UNSEEN * guessed * sums.post_weight[:, None] + UNSAMPLED * one_more
    low = np.minimum(_quantile(authors, variance, (1 - COVERAGE) / 2), authors)
    high = np.maximum(_quantile(authors + unseen, variance + unseen**2, (1 + COVERAGE) / 2), authors)
    baseline, score = change.baseline[:, :-1], change.score[:, :-1]
    return Estimates(authors / share, located, low / share, high / share, baseline, located - baseline, score)


def _joining_crowds(change: Change) -> np.ndarray:
    """A surplus of unplaced authors, in the last column, goes to the areas whose located authors stand out."""
    surplus = np.nan_to_num(change.surplus).clip(0)
    crowds = surplus[:, :-1] * (change.score[:, :-1] >= STANDS_OUT)
    return crowds * np.minimum(surplus[:, -1:] / crowds.sum(axis=1, keepdims=True).clip(1e-9), MOST_SILENT)


def _quantile(mean: np.ndarray, variance: np.ndarray, chance: float) -> np.ndarray:
    """Of the gamma distribution with that mean and variance."""
    varies = (mean > 1e-9) & (variance > 1e-9)
    values, scale = mean.copy(), variance[varies] / mean[varies]
    values[varies] = gammaincinv(mean[varies] / scale, chance) * scale
    return values
