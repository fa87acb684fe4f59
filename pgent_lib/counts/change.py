"""How each area's located authors differ from those of like periods."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pgent_lib.core.slots import SLOTS_PER_DAY, SLOTS_PER_WEEK
from pgent_lib.counts.sums import Sums

STANDS_OUT = 4  # standard deviations
MOST_LIKE, FEWEST_LIKE = 8, 3  # periods in a baseline
DRIFT = 0.1  # an ordinary period differs from its baseline by this share of it, beyond chance
_LEAST_VARIANCE = 1.0  # so that three authors in an empty area are no event
_NOISE_TAILS = 2.0  # Laplace noise has heavier tails than its variance suggests
_FEW = 0.2  # authors; it keeps the growth of an empty area finite
_MAD_TO_SD = 1.4826


class Change(NamedTuple):
    """By period and area, with a last column for the unplaced. NaN for a period that has no like."""

    baseline: np.ndarray
    surplus: np.ndarray  # what a rise or fall of the whole city leaves unexplained
    score: np.ndarray  # that, in standard deviations


def compare(located: np.ndarray, sums: Sums, periods: Sequence[range]) -> Change:
    counts = np.column_stack([located, sums.unplaced.clip(0)])
    baseline, surplus, score = np.full((3, *counts.shape), np.nan)
    starts, sizes = np.array([(period.start, len(period)) for period in periods]).T
    for index, start in enumerate(starts):
        like = _like_periods(starts - start, (sums.people > 0) & (sizes == sizes[index]))
        if not len(like):
            continue
        usual = baseline[index] = np.median(counts[like], axis=0)
        rescaled = counts[like] * _growth(sums.people[index] / sums.people[like, None], located[index], located[like])
        scaled = np.median(rescaled, axis=0)
        expected = _between(counts[index], usual, scaled)
        seen = _MAD_TO_SD * np.median(np.abs(rescaled - scaled), axis=0)
        variance = np.maximum(expected + (DRIFT * expected) ** 2, seen**2) + _NOISE_TAILS * sums.noise[index] ** 2
        surplus[index] = counts[index] - expected
        score[index] = surplus[index] / np.sqrt(variance * (1 + 1 / len(like)) + _LEAST_VARIANCE)
    return Change(baseline, surplus, score)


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
