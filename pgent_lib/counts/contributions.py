"""Each author's weight of 1 in a period, split over groups and areas.

An author's contributions come from the evidence of their own posts alone, which bounds their effect on a release.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from pgent_lib.core.errors import PgentError
from pgent_lib.core.slots import SLOTS_PER_WEEK
from pgent_lib.counts.areas import Areas
from pgent_lib.counts.evidence import Evidence
from pgent_lib.counts.periods import period_of

MAX_COUNTS = 5_000_000
HABIT_WEEKS = 0.6  # with this many weeks' worth of evidence, half of an author's unplaced posts follow the placed ones


class Contributions(NamedTuple):
    """A row for each author, period and group in which they have weight.

    Areas end with a column for "in none" or, in counts of names, for "only something coarser".
    """

    author: np.ndarray
    period: np.ndarray
    group: np.ndarray
    weight: np.ndarray  # an author's add up to 1 in a period
    is_wanted: np.ndarray  # the author mentions the topic in that period or, without a topic, has a labelled post
    posts: sparse.csr_array  # by post: how the weight is made up
    direct: sparse.csr_array  # by area: the part of the weight that those posts place
    habits: sparse.csr_array  # by author and area: where the rest of their weight is, as far as their other posts tell
    shape: tuple[int, int]  # periods and groups

    @property
    def located(self) -> sparse.csr_array:
        """By row and area. What a row lacks of its weight is unplaced."""
        return self.direct + self._following @ self.habits

    def sum_located(self) -> np.ndarray:
        """`sum(located)`, in less memory."""
        return self.sum(self.direct) + self._as_table(self._summing(float) @ self._following @ self.habits)

    def sum(self, amounts: sparse.csr_array) -> np.ndarray:
        """The rows' amounts, added up by period, group and column."""
        return self._as_table(self._summing(amounts.dtype) @ amounts)

    @property
    def _following(self) -> sparse.csr_array:
        rest, rows = (self.weight - self.direct.sum(axis=1)).clip(0), np.arange(len(self.author))
        return sparse.csr_array((rest, (rows, self.author)), (len(rows), self.habits.shape[0]))

    def _summing(self, dtype: type | np.dtype) -> sparse.csr_array:
        rows, cell = np.arange(len(self.author)), self.period * self.shape[1] + self.group
        return sparse.csr_array((np.ones(len(rows), dtype), (cell, rows)), (np.prod(self.shape), len(rows)))

    def _as_table(self, sums: sparse.csr_array) -> np.ndarray:
        return sums.toarray().reshape(*self.shape, -1)


def require_size(areas: int, periods: int, labels: int = 1) -> None:
    if areas * periods * labels > MAX_COUNTS:
        raise PgentError(
            f"{areas:,} areas in {periods:,} periods{f', for {labels} labels,' * (labels > 1)} make more than the "
            f"limit of {MAX_COUNTS:,} counts. Choose a longer --period or larger areas, or narrow --from and --to."
        )


def contributions_of(evidence: Evidence, areas: Areas, periods: Sequence[range]) -> Contributions:
    """The weight is split evenly over the author's posts in the period, or over those on the topic if there are any.

    Of those, counts of what is mentioned take the ones that name a place at the areas' scale. Posts outside the periods
    only tell where their author usually is.
    """
    selection = evidence.selection
    author, slot, nowhere = (evidence.posts[name].to_numpy() for name in ("author", "slot_number", "nowhere"))
    if evidence.names:
        by_area, rank = evidence.names.by_area(areas, len(author))
        habits = sparse.csr_array((author.max(initial=0) + 1, len(areas) + 1))
    else:
        by_area, rank = _by_area(evidence, np.flatnonzero(nowhere), areas), np.zeros(len(author), np.int8)
        habits = _habits(by_area, author, slot // SLOTS_PER_WEEK, ~nowhere)

    period = period_of(slot, periods)
    post = np.flatnonzero(period >= 0)
    keys, author_period = _factorize(author[post] * len(periods) + period[post])
    on_topic = np.bincount(author_period, selection.on_topic[post], len(keys)) > 0
    is_labelled = np.bincount(author_period, selection.group[post] < len(selection.labels), len(keys)) > 0
    rank = (rank + (rank.max(initial=0) + 1) * selection.on_topic)[post]
    highest = np.zeros(len(keys), rank.dtype)
    np.maximum.at(highest, author_period, rank)
    chosen = rank == highest[author_period]
    post, author_period = post[chosen], author_period[chosen]

    rows, row = _factorize(author_period.astype(np.int64) * selection.groups + selection.group[post])
    posts = sparse.csr_array((1 / np.bincount(author_period)[author_period], (row, post)), (len(rows), len(author)))
    of_row, group = np.divmod(rows, selection.groups)
    return Contributions(
        *np.divmod(keys[of_row], len(periods)),
        group,
        posts.sum(axis=1),
        (on_topic if selection.entries else is_labelled)[of_row],
        posts,
        posts @ by_area,
        habits,
        (len(periods), selection.groups),
    )


def _factorize(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct keys, and each key's index among them."""
    encoded = pa.array(keys).dictionary_encode()
    return encoded.dictionary.to_numpy(), encoded.indices.to_numpy()


def _by_area(evidence: Evidence, nowhere: np.ndarray, areas: Areas) -> sparse.csr_array:
    """For each post, the chance that it is in each area."""
    points = evidence.points
    post = np.concatenate([points["post"], nowhere])
    area = np.concatenate([areas.locate(points["lat"], points["lon"]), np.full(len(nowhere), len(areas))])
    chances = np.concatenate([points["chance"], np.ones(len(nowhere))])
    return sparse.csr_array((chances, (post, area)), (len(evidence.posts), len(areas) + 1))


def _habits(by_area: sparse.csr_array, author: np.ndarray, week: np.ndarray, usable: np.ndarray) -> sparse.csr_array:
    """For each author, the chance that a post without evidence is in each area, going by their other posts."""
    posts, shape = np.flatnonzero(usable), (author.max(initial=0) + 1, len(author))
    _, their_week = _factorize(week[posts] * shape[0] + author[posts])
    seen = sparse.csr_array((1 / np.bincount(their_week)[their_week], (author[posts], posts)), shape) @ by_area
    return sparse.diags_array(1 / (seen.sum(axis=1) + HABIT_WEEKS)) @ seen
