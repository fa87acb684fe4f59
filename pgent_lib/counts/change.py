"""Compare each area's located authors with a baseline from like periods, and score the change."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pgent_lib.core.slots import SLOTS_PER_DAY, SLOTS_PER_WEEK

STANDS_OUT = 4  # standard deviations
MOST_LIKE, FEWEST_LIKE = 8, 3  # periods in a baseline
DRIFT = 0.1  # an ordinary period differs from its baseline by this share of it, beyond chance
_LEAST_VARIANCE = 1.0  # so that three authors in an empty area are no event
_FEW = 0.2  # authors; it keeps the growth of an empty area finite
_MAD_TO_SD = 1.4826


class Change(NamedTuple):
    """By period and area. NaN for a period that has no like."""

    baseline: np.ndarray
    score: np.ndarray  # in standard deviations, less what a rise or fall of the whole city explains


def compare(
    located: np.ndarray, everyone: np.ndarray, noise: np.ndarray, periods: Sequence[range], partial: np.ndarray
) -> Change:
    """`located` is by period and area. The rest is by period: all who posted, the noise's variance, and a flag."""
    baseline, score = np.full((2, *located.shape), np.nan)
    starts, sizes = np.array([(period.start, len(period)) for period in periods]).T
    for index, (start, now) in enumerate(zip(starts, located, strict=True)):
        like = _like_periods(starts - start, (everyone > 0) & ~partial & (sizes == sizes[index]))
        if not len(like):
            continue
        usual = baseline[index] = np.median(located[like], axis=0)
        growth = _growth(everyone[index] / everyone[like, None], now, located[like])
        rescaled = located[like] * growth
        scaled = np.median(rescaled, axis=0)
        expected = _between(now, usual, scaled)
        chance = expected + (DRIFT * expected) ** 2
        seen = (_MAD_TO_SD * np.median(np.abs(rescaled - scaled), axis=0)) ** 2
        # The like periods' noise makes the baseline less sure, but it is not the area's own unrest.
        of_now = np.maximum(chance, seen - np.median(noise[like] * growth.ravel() ** 2)) + noise[index]
        of_baseline = (np.maximum(chance, seen) + noise[index]) / len(like)
        score[index] = (now - expected) / np.sqrt(of_now + of_baseline + _LEAST_VARIANCE)
    return Change(baseline, score)


def _growth(posting: np.ndarray, now: np.ndarray, then: np.ndarray) -> np.ndarray:
    """Since each like period: as far as it shows both in the number who posted and in a typical area.

    A crowd raises only the first, and a topic that flares up all over the city only the second.
    """
    by_area = (now + _FEW * posting) / (then + _FEW)
    typical = np.quantile(by_area, 0.5, axis=1, weights=np.sqrt(then) + 1e-9, method="inverted_cdf", keepdims=True)
    return _between(typical, 1, posting)


def _between(values: np.ndarray, one_end: np.ndarray | float, other_end: np.ndarray) -> np.ndarray:
    return np.clip(values, np.minimum(one_end, other_end), np.maximum(one_end, other_end))


def _like_periods(offsets: np.ndarray, comparable: np.ndarray) -> np.ndarray:
    """The nearest at the same time of the week or, with too few of those, at the same time of day."""
    for cycle in (SLOTS_PER_WEEK, SLOTS_PER_DAY):
        like = np.flatnonzero((offsets % cycle == 0) & (offsets != 0) & comparable)
        if len(like) >= FEWEST_LIKE:
            break
    return like[np.argsort(np.abs(offsets[like]), kind="stable")[:MOST_LIKE]]
