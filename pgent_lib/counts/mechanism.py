"""The differentially private mechanism behind released counts, crowd maps and topic maps.

It is epsilon-DP for adding or removing one author, over all periods together. It measures three statistics, each with
Laplace noise in proportion to the most that one author adds to it, and each with its own share of epsilon.
"""

from dataclasses import dataclass
from fractions import Fraction
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from pgent_lib.catalog.table import MICRO
from pgent_lib.counts.contributions import Contributions
from pgent_lib.counts.evidence import Evidence
from pgent_lib.privacy.noise import measure
from pgent_lib.settings import micros

CAP = 2  # the most that an author weighs over all periods. A higher one adds noise faster than it takes bias away.
UNIT = 10**6  # an author, in the whole numbers that get the noise
TOTALS_SHARE, ACTIVITY_SHARE = Fraction(3, 10), Fraction(1, 10)
FEW_SUMS = 12  # up to so many in an area, counts of names tell its total well enough by adding them
T = TypeVar("T")


class Statistics(NamedTuple, Generic[T]):
    """Areas end with two columns: for the authors in none of them, and for the unplaced.

    In counts of names those two are for the authors who name only something coarser, and for all others.
    """

    sums: T  # of capped weights, by period, group and area
    totals: T  # the same over all periods and groups, by area: of the authors who geotag, and of the others
    activity: T  # authors by their number of periods, at `Plan.knots`: everybody, and then each label's wanted periods


@dataclass(frozen=True)
class Plan:
    """What a release measures, and how precisely. It follows from public inputs alone."""

    epsilon: float
    periods: int
    groups: int
    needs_prior: bool = True  # a map of the located alone has no use for totals
    of_names: bool = False

    @property
    def cap(self) -> int:
        return min(self.periods, CAP)

    @property
    def knots(self) -> np.ndarray:
        """Powers of two, the cap and the number of periods."""
        return np.unique([*2 ** np.arange(self.periods.bit_length()), self.cap, self.periods])

    @property
    def sensitivities(self) -> Statistics[int]:
        """The most that one author adds to all of each statistic."""
        return Statistics(self.cap, self.cap, min(self.groups, 2))

    @property
    def epsilons(self) -> Statistics[Fraction]:
        """They add up to epsilon. Where the cap takes nothing off, the sums get it all."""
        is_capped, whole = self.periods > self.cap, Fraction(micros(self.epsilon), MICRO)
        has_totals = self.needs_prior and not (self.of_names and self.periods * self.groups <= FEW_SUMS)
        totals, activity = whole * TOTALS_SHARE * is_capped * has_totals, whole * ACTIVITY_SHARE * is_capped
        return Statistics(whole - totals - activity, totals, activity)

    @property
    def standard_errors(self) -> Statistics[float]:
        """In authors. Infinite for a statistic that is not measured."""
        pairs = zip(self.sensitivities, self.epsilons, strict=True)
        return Statistics(*(2**0.5 * most / float(epsilon) if epsilon else np.inf for most, epsilon in pairs))


def exact_statistics(evidence: Evidence, contributions: Contributions, plan: Plan) -> Statistics[np.ndarray]:
    """In `UNIT`s. Each author's part is rounded down by itself, so none can pass the sensitivity."""
    author, weight, is_wanted = contributions.author, contributions.weight, contributions.is_wanted
    authors = contributions.habits.shape[0]
    periods, wanted = (np.bincount(author, weight * rows, authors).round() for rows in (True, is_wanted))
    # The wanted periods take the cap first, and the others share what is left.
    left = (plan.cap - wanted).clip(0) / (periods - wanted).clip(1)
    kept = np.where(is_wanted, (plan.cap / wanted.clip(1))[author], left[author]).clip(max=1)

    located = contributions.located
    unplaced = sparse.csr_array((weight - located.sum(axis=1)).clip(0)[:, None])
    units = (sparse.diags_array(kept * UNIT) @ sparse.hstack([located, unplaced], format="csr")).astype(np.int64)
    posts = evidence.posts
    geotags = np.bincount(posts["author"], (posts["lat"].is_not_null() & ~posts["nowhere"]).to_numpy(), authors) > 0
    totals = np.stack([geotags[author], ~geotags[author]]).astype(np.int64) @ units
    if evidence.names:  # which read no geotag, so one row takes all, and the noise once
        totals = totals[1:]

    activity = [_histogram(periods, periods > 0, plan.knots)]
    for label in range(plan.groups - 1):
        own = np.bincount(author, weight * (contributions.group == label), authors)
        activity.append(_histogram(wanted, own / wanted.clip(1), plan.knots))
    return Statistics(contributions.sum(units), totals, np.array(activity))


def _histogram(periods: np.ndarray, weight: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Each author's weight is split between the two knots around their number of periods, which keeps the mean."""
    return np.array(
        [(np.interp(periods, knots, own) * weight * UNIT).astype(np.int64).sum() for own in np.eye(len(knots))]
    )


def add_noise(exact: Statistics[np.ndarray], plan: Plan) -> Statistics[np.ndarray]:
    """In authors, and zero for what is not measured. Every call costs epsilon again: the caller keeps the ledger."""
    noisy = (
        measure(units.ravel(), most * UNIT, epsilon)[0].reshape(units.shape) * most
        if epsilon
        else np.zeros(units.shape)
        for units, most, epsilon in zip(exact, plan.sensitivities, plan.epsilons, strict=True)
    )
    return Statistics(*noisy)
