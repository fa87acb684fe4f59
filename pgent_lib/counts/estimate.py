"""From sums of contributions to the rows of counts: estimates, intervals, changes, shares and rates.

Exact and released counts both end here. It sees only the sums and the prior, so noisy ones keep their guarantee.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from scipy.special import gammaincinv

from pgent_lib.counts.areas import Areas
from pgent_lib.counts.change import Change
from pgent_lib.counts.periods import bounds_of
from pgent_lib.counts.prior import Prior

COVERAGE = 0.9
# What is not a geotag varies by chance, and by the prior's small sample. Both the prior and the guesses are biased.
CHANCE, SAMPLE, PRIOR_BIAS, GUESS_BIAS = 0.8, 0.7, 0.2, 0.2
# As in Fay and Feuer's gamma interval, the upper end allows for an author not yet seen there, or not in that sample.
UNSEEN, UNSAMPLED = 0.8, 0.2
WHOLE = 0.3  # authors come whole, so the lower end is this much lower than a smooth distribution's


class Sums(NamedTuple):
    """By period, group and area, or arrays that broadcast to that. The last area is for the authors in none."""

    located: np.ndarray
    certain: np.ndarray  # the part of it that is no guess: geotags, and posts that are nowhere
    unplaced: np.ndarray  # the same in every area
    post_weight: np.ndarray  # what one post adds to a count, on average
    doubt: np.ndarray | float = 0  # the variance of `located` that noise causes
    coarser: np.ndarray | None = None  # in counts of names: the part of the last area that names only coarser places

    @classmethod
    def of_names(cls, located: np.ndarray, rest: np.ndarray, post_weight: np.ndarray, doubt: Any = 0) -> Self:
        """Nobody is spread: the rest join the last area, which so far holds those who name only coarser places."""
        coarser, nobody = located[..., -1:], np.zeros_like(rest)
        return cls(np.concatenate([located[..., :-1], coarser + rest], 2), nobody, nobody, post_weight, doubt, coarser)

    @property
    def everyone(self) -> np.ndarray:
        """By period: all who posted."""
        return self.located.sum(axis=(1, 2)) + self.unplaced.sum(axis=(1, 2))


def estimate(sums: Sums, prior: Prior, changes: Sequence[Change]) -> dict[str, np.ndarray]:
    """The columns of counts, by period, label and area. There is a change for each label.

    The unplaced follow the prior and never the located, who are no sample of them.
    """
    spread = sums.unplaced * prior.shares
    authors = sums.located + spread
    low, high = _interval(sums, spread, prior)
    labelled = np.s_[:, : len(changes)]
    baseline, score = (np.stack(parts, axis=1) for parts in zip(*changes, strict=True))
    columns = {"authors": authors, "located": sums.located, "low": low, "high": high}
    if authors.shape[1] > len(changes):
        columns |= _shares(authors, low, high)
    if sums.coarser is not None:
        columns["coarser"] = np.concatenate([np.full_like(authors[..., :-1], np.nan), sums.coarser], axis=2)
    columns = {name: values[labelled] for name, values in columns.items()}
    return columns | {"baseline": baseline, "change": columns["located"] - baseline, "change_score": score}


def _interval(sums: Sums, spread: np.ndarray, prior: Prior) -> tuple[np.ndarray, np.ndarray]:
    """That of a gamma distribution for all that is not certain."""
    guessed = (sums.located - sums.certain).clip(0)
    unsure, total = guessed + spread, sums.located.sum(axis=2, keepdims=True) + sums.unplaced
    variance = CHANCE * unsure + SAMPLE * spread * sums.unplaced / prior.authors + sums.doubt
    variance += (PRIOR_BIAS * spread) ** 2 + (GUESS_BIAS * guessed) ** 2
    one_more = sums.post_weight * unsure.sum(axis=2, keepdims=True) / total.clip(1e-9)
    unseen = UNSEEN * one_more + UNSAMPLED * sums.unplaced / prior.authors + np.sqrt(sums.doubt) * np.exp(-unsure)
    # Noise is subtracted from the certain part too, which is only an estimate then.
    sure = np.where(np.asarray(sums.doubt) > 0, 0, sums.certain)
    mean = sums.located + spread - sure
    low = (_quantile(mean, variance, (1 - COVERAGE) / 2) - WHOLE * one_more).clip(0)
    high = _quantile(mean + unseen, variance + unseen**2, (1 + COVERAGE) / 2)
    return sure + np.minimum(low, mean), sure + np.maximum(high, mean)


def _quantile(mean: np.ndarray, variance: np.ndarray, chance: float) -> np.ndarray:
    """Of the gamma distribution with that mean and variance."""
    varies = (mean > 1e-9) & (variance > 1e-9)
    values, scale = mean.copy(), variance[varies] / mean[varies]
    values[varies] = gammaincinv(mean[varies] / scale, chance) * scale
    return values


def _shares(authors: np.ndarray, low: np.ndarray, high: np.ndarray) -> dict[str, np.ndarray]:
    """Each group's share of all groups. Its interval joins the errors of the group and of the others."""
    everyone = authors.sum(axis=1, keepdims=True)
    fewer, more = (
        np.sqrt(((end**2).sum(axis=1, keepdims=True) - end**2).clip(0)) for end in (authors - low, high - authors)
    )
    others = everyone - authors

    def share_of(own: np.ndarray, rest: np.ndarray) -> np.ndarray:
        return own / (own + rest.clip(0)).clip(1e-9)

    share = np.where(everyone > 1e-6, share_of(authors, others), np.nan)
    below = np.hypot(share - share_of(low, others), share - share_of(authors, others + more))
    above = np.hypot(share - share_of(high, others), share - share_of(authors, others - fewer))
    return {
        "share": share,
        "share_low": (share - below).clip(0),
        "share_high": (share + above).clip(max=1),
        "everyone": np.broadcast_to(everyone, authors.shape),
    }


def tabulate(
    columns: dict[str, np.ndarray],
    periods: Sequence[range],
    labels: Sequence[str | None],
    areas: Areas,
    per: str | None,
    zone: str,
) -> pl.DataFrame:
    """A row for each period, label and area, in that order, from columns of that shape, with the areas' own."""
    authors = columns["authors"]
    in_areas, in_none = authors[..., :-1].reshape(-1, len(areas)), ((0, 0), (0, 1))
    extra = {"rate": 1000 * in_areas / areas.denominators(per)} if per else {}
    if areas.overlaps.nnz:
        extra["with_enclosed"] = areas.with_enclosed(in_areas)
    columns = columns | {name: np.pad(values, in_none, constant_values=np.nan) for name, values in extra.items()}
    period, label, area = np.indices(authors.shape).reshape(3, -1)
    numbers = (
        pl.Series(name, values.ravel(), nan_to_null=True).round(6 if name.startswith(("share", "rate")) else 3)
        for name, values in columns.items()
    )
    return bounds_of(periods, zone)[period].with_columns(
        *numbers,
        label=pl.Series(labels, dtype=pl.String).gather(label),
        area=pl.Series([*areas.names, None]).gather(area),
    )
