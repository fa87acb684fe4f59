"""From a release's noisy statistics to its rows: take out noise, make up for the cap, and estimate.

This is post-processing. It is given the noisy statistics and public inputs, and nothing else.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.optimize import brentq
from scipy.special import expit, gammainc

from pgent_lib.counts.areas import Areas
from pgent_lib.counts.change import Change, compare
from pgent_lib.counts.estimate import CHANCE, Sums, estimate, tabulate
from pgent_lib.counts.mechanism import Plan, Statistics
from pgent_lib.counts.periods import periods_in
from pgent_lib.counts.prior import NO_PRIOR, GroundByArea, Prior
from pgent_lib.counts.sparse import sparse_level
from pgent_lib.privacy.noise import noise_threshold

# How far, as a share of itself, a count strays from what is expected of it: over all periods, and in one of them.
STRAY_EVER, STRAY_ONCE, STRAY_SIZE = 0.8, 0.15, 0.4
SMOOTHED = 0.8  # of what is expected of an area, the part that comes from its neighbours and not from the gazetteer
# The authors that the gazetteer, the located and their surroundings are worth in the prior, and one who geotags.
GROUND_AUTHORS, LOCATED_AUTHORS, NEARBY_AUTHORS, GEOTAGGER = 55, 30, 20, 0.75
POST_WEIGHT = 0.6  # the usual one, since the true one is not measured
ALONE, ADJOINING = 4, 1  # standard errors that a knot of the activity needs, by itself or after one that counts
_STEPS = np.linspace(0, 1, 33) ** 2


class PublicInputs(NamedTuple):
    periods: Sequence[range]
    partial: np.ndarray  # by period
    labels: Sequence[str | None]
    areas: Areas
    per: str | None
    ground: GroundByArea | None  # None for counts of names
    zone: str
    strata: np.ndarray | None = None  # for those: by area, a number that areas of like prospects share


def released_counts(
    noisy: Statistics[np.ndarray], plan: Plan, inputs: PublicInputs, earlier: pl.DataFrame
) -> tuple[pl.DataFrame, np.ndarray]:
    """The rows, and the estimate of all who posted in each period.

    `earlier` serves for baselines: the series' released rows with their periods' terms, in the same order.
    """
    error, labels = plan.standard_errors.sums, len(inputs.labels)
    total, variance, draws = _total(noisy, plan)
    if inputs.ground:
        level, level_doubt = _level(total, variance, inputs.ground)
    else:
        level, level_doubt = sparse_level(total, variance, draws, inputs.strata)
    capped, doubt, sizes = _denoised(noisy.sums, error**2, level, level_doubt, is_sparse=not inputs.ground)
    corrected, gain, factor_doubt = _uncapped(capped, sizes, noisy.activity, plan)
    located, unplaced = corrected[..., :-1], corrected[..., -1:]
    doubt = gain**2 * doubt + factor_doubt * corrected**2
    if inputs.ground:
        prior, geotagged = _prior(noisy.totals, plan, level[:-1], inputs.ground)
        doubt = doubt[..., :-1] + doubt[..., -1:] * prior.shares**2
        sums = Sums(located, geotagged * located, unplaced, np.array(POST_WEIGHT), doubt)
    else:
        doubt[..., -2] += doubt[..., -1]
        prior, sums = NO_PRIOR, Sums.of_names(located, unplaced, np.array(POST_WEIGHT), doubt[..., :-1])

    changes = [_compare(sums, label, (gain[:, label, 0] * error) ** 2, inputs, earlier) for label in range(labels)]
    measured = np.concatenate([noisy.sums[..., :-2], noisy.sums[..., -2:].sum(axis=2, keepdims=True)], axis=2)
    errors = np.broadcast_to(error * np.sqrt([1] * len(inputs.areas) + [2]), measured.shape)
    kept, whole = (sizes.sum(axis=2, keepdims=True) for sizes in (capped, corrected))
    factor = np.broadcast_to(np.where(kept > 1e-9, whole / kept.clip(1e-9), 1), measured.shape)
    drawn = {"measured": measured, "standard_error": errors, "cap_factor": factor}
    columns = estimate(sums, prior, changes) | {name: values[:, :labels] for name, values in drawn.items()}
    if plan.groups > labels:
        columns |= {f"rest_{name}": drawn[name][:, -1:].repeat(labels, axis=1) for name in ("measured", "cap_factor")}
    rows = tabulate(columns, inputs.periods, inputs.labels, inputs.areas, inputs.per, inputs.zone)
    threshold = noise_threshold(len(inputs.areas) * labels)
    return rows.with_columns(within_noise=pl.col("measured") < threshold * pl.col("standard_error")), sums.everyone


def _total(noisy: Statistics[np.ndarray], plan: Plan) -> tuple[np.ndarray, float, float]:
    """Everybody's capped weight over all periods, by area and for the unplaced, and its variance.

    Also how many of its largest draw of noise would have that variance.
    """
    errors = plan.standard_errors
    precisions = 1 / (errors.sums**2 * plan.periods * plan.groups), 1 / (errors.totals**2 * len(noisy.totals))
    variance = 1 / sum(precisions)
    total = (noisy.sums.sum(axis=(0, 1)) * precisions[0] + noisy.totals.sum(axis=0) * precisions[1]) * variance
    largest = max(precisions[0] / plan.periods / plan.groups, precisions[1] / len(noisy.totals)) * variance**2
    return total, variance, variance / largest


def _level(total: np.ndarray, variance: float, ground: GroundByArea) -> tuple[np.ndarray, np.ndarray]:
    """The total drawn towards that of the surroundings, and its variance."""
    located, unplaced = total[:-1], max(total[-1], 0)
    size = max(located.sum(), variance**0.5)
    expected = SMOOTHED * ground.smooth(located) + (1 - SMOOTHED) * size * ground.shares
    level, doubt = _posterior(located, expected, variance)
    return np.append(level, unplaced), np.append(doubt, variance)


def _denoised(
    sums: np.ndarray, noise: float, level: np.ndarray, level_doubt: np.ndarray, *, is_sparse: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each sum, drawn towards its area's level times its period's size. Also its variance, and those sizes.

    A size is by period and group, and is what the ordinary areas show. A crowd and its unplaced add nothing to it.
    In sparse counts, an area without a level gets exactly nothing unless one of its sums stands out from the noise.
    """
    periods, groups, columns = sums.shape
    shares, has_level = level / level.sum(), level > 0
    weights = shares / (noise + level / periods)  # so that the noise of the empty areas stays out of a size

    def sizes_by(usable: np.ndarray, expected: np.ndarray | None = None) -> np.ndarray:
        own = np.broadcast_to(weights * usable, sums.shape)
        scale = (own @ shares).clip(1e-12)
        sizes = (own * sums).sum(axis=2) / scale
        variance = noise * (own**2).sum(axis=2).clip(1e-12) / scale**2
        return _shrunk(
            sizes, sizes.mean(axis=0).clip(0) if expected is None else expected, variance, STRAY_SIZE, periods
        )[0]

    overall = sizes_by(np.ones(columns))
    is_ordinary = sums - overall[..., None] * shares < noise_threshold(columns) * np.sqrt(noise + sums.clip(0))
    sizes = sizes_by(is_ordinary & (np.arange(columns) < columns - 1), overall)
    if groups > 1:
        level, level_doubt = _posterior(sums.sum(axis=0), sizes.sum(axis=0)[:, None] * shares, noise * periods)
    part = ((sizes + 1e-9) / (sizes + 1e-9).sum(axis=0))[..., None]
    expected = np.concatenate([(level * part)[..., :-1], overall[..., None] * shares[-1]], axis=2)
    stray, among = (STRAY_EVER, sums.size) if is_sparse else (STRAY_ONCE, columns * groups)
    means, trust = _shrunk(sums, expected, noise, np.append(np.full(columns - 1, stray), 1), among)
    if is_sparse:
        means *= has_level | (trust > 0.5)
    return means, trust * noise + (1 - trust) * level_doubt * part**2, sizes


def _shrunk(
    measured: np.ndarray, expected: np.ndarray, noise: np.ndarray | float, stray: np.ndarray | float, among: int
) -> tuple[np.ndarray, np.ndarray]:
    """The best linear blend of noisy sums and what was expected, and the trust that it puts in the sums.

    A surprise that noise would seldom give any one `among` so many sums is let through.
    """
    variance, surprise = CHANCE * expected + (stray * expected) ** 2, measured - expected
    is_real = expit(2**0.5 * (np.abs(surprise) / noise**0.5 - noise_threshold(among)))
    trust = np.maximum(variance / (variance + noise), is_real)
    return (expected + trust * surprise).clip(0), trust


def _posterior(measured: np.ndarray, expected: np.ndarray, noise: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of counts with Laplace noise, under a gamma prior that has a faint, heavy tail."""
    measured, expected = measured[..., None], expected.clip(1e-6)[..., None]
    least, most = (measured - 6 * noise**0.5).clip(0), measured.clip(0) + 6 * noise**0.5
    edges = least + (most - least) * np.where(least > 0, np.sqrt(_STEPS), _STEPS)
    counts, scale = (edges[..., 1:] + edges[..., :-1]) / 2, CHANCE + STRAY_EVER**2 * expected
    chances = np.diff(gammainc(expected / scale, edges / scale)).clip(0) + 1e-3 * np.diff(edges) / (counts + scale) ** 2
    chances *= np.exp(-np.abs(measured - counts) * (2 / noise) ** 0.5)
    mean, square = (np.average(counts**power, axis=-1, weights=chances) for power in (1, 2))
    return mean, (square - mean**2).clip(0)


def _uncapped(
    capped: np.ndarray, ordinary: np.ndarray, activity: np.ndarray, plan: Plan
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sums with the weight that the cap took off put back, the gain on each period's own, and a relative variance."""
    corrected, gain = capped.copy(), np.ones((*capped.shape[:2], 1))
    doubt = np.zeros_like(gain)
    if plan.periods == plan.cap:
        return corrected, gain, doubt
    knots, error = plan.knots, plan.standard_errors.activity
    counted = np.array([_counted_knots(authors / error) for authors in activity])
    authors, lost_each = activity.clip(0) * counted, (knots - plan.cap).clip(0)
    lost, regulars = authors @ lost_each, authors @ (lost_each > 0)
    # The first knot beyond those that count may hold authors too.
    lost_doubt = error**2 * (counted | np.roll(counted, 1, axis=1)) @ lost_each**2
    if plan.groups > 1:  # the first row is everybody's, and the last group is what the labels leave of it
        lost = np.append(lost[1:], max(lost[0] - lost[1:].sum(), 0))
        regulars, lost_doubt = np.roll(regulars, -1), np.roll(lost_doubt, -1)
    for group, own in enumerate(capped.swapaxes(0, 1)):
        sizes = own.sum(axis=1).clip(1e-9)
        doubt[:, group] = min(lost_doubt[group] / (sizes.sum() + lost[group]) ** 2, 1)
        if lost[group]:
            # A crowd of newcomers does not make the regulars post, though they may all be the ones who stand out.
            active = np.minimum(sizes, np.maximum(ordinary[:, group], np.median(sizes))) + sizes / 50
            by_period = _lost_by_period(active, lost[group], regulars[group])
            # Only regulars lost weight. It follows a period's sums as far as those are theirs, and else the usual ones.
            theirs = (by_period * plan.cap * regulars[group] / lost[group] / sizes).clip(max=1)
            gain[:, group, 0] += theirs * by_period / sizes
            usual = (theirs / sizes) @ own / theirs.sum()
            corrected[:, group] = own * gain[:, group] + np.outer((1 - theirs) * by_period, usual)
            doubt[:, group, 0] += (
                (1 - theirs) * (by_period - np.median(by_period)).clip(0) / (sizes + by_period)
            ) ** 2 / 4
    return corrected, gain, doubt


def _counted_knots(errors: np.ndarray) -> np.ndarray:
    """The knots whose authors are more than noise. Noise at a high one would be multiplied by its many periods."""
    counted = errors > ALONE
    for knot in range(1, len(counted)):
        counted[knot] |= counted[knot - 1] & (errors[knot] > ADJOINING)
    return counted


def _lost_by_period(sizes: np.ndarray, lost: float, regulars: float) -> np.ndarray:
    """In proportion to the periods' sizes, but for a limit: a regular loses at most 1, however large a crowd is."""

    def spread(rate: float) -> np.ndarray:
        return regulars * np.tanh(rate * sizes / sizes.max())

    steepest = 1e3
    if spread(steepest).sum() <= lost:
        return spread(steepest)
    return spread(brentq(lambda rate: spread(rate).sum() - lost, 0, steepest))


def _prior(totals: np.ndarray, plan: Plan, level: np.ndarray, ground: GroundByArea) -> tuple[Prior, float]:
    """The prior, and the share of the located whose authors geotag."""
    shares = level / level.sum()
    weights = GROUND_AUTHORS * ground.shares + LOCATED_AUTHORS * shares + NEARBY_AUTHORS * ground.smooth(shares)
    if not plan.epsilons.totals:
        return Prior(weights / weights.sum(), weights.sum()), 0
    geotagged = totals[0, :-1]
    size, expected = max(geotagged.sum(), 1), weights + GEOTAGGER / 2 * ground.smooth(geotagged)
    geotagged, _ = _posterior(geotagged, size * expected / expected.sum(), plan.standard_errors.totals**2)
    weights = weights + GEOTAGGER / plan.cap * geotagged
    return Prior(weights / weights.sum(), weights.sum()), min(size / level.sum(), 1)


def _compare(sums: Sums, label: int, noise: np.ndarray, inputs: PublicInputs, earlier: pl.DataFrame) -> Change:
    """One label's change, with the series' earlier periods among the like ones."""
    earlier = earlier.filter(pl.col("label").fill_null("").str.to_lowercase() == (inputs.labels[label] or "").lower())
    terms, width = earlier.unique("start", maintain_order=True), sums.located.shape[2]
    change = compare(
        np.vstack([sums.located[:, label], earlier["located"].to_numpy().reshape(-1, width)]),
        np.append(sums.everyone, terms["posted"]),
        np.pad(noise, (0, len(terms))),
        [*inputs.periods, *periods_in(terms)],
        np.append(inputs.partial, terms["partial"]).astype(bool),
    )
    return Change(*(part[: len(noise)] for part in change))
