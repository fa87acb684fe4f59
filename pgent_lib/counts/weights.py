"""Each author's weight of 1 in a period, spread over the areas.

An author's weights come from their own posts and geocodes alone, which is what bounds their effect on a release.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import DTypeLike
from scipy import sparse

from pgent_lib.core.slots import SLOTS_PER_WEEK
from pgent_lib.counts.gathering import Gathered
from pgent_lib.counts.periods import period_of

HABIT_WEEKS = 0.4  # with this many weeks' worth of evidence, half of an author's unplaced posts follow the placed ones


class Regions(Protocol):
    """A set of areas, or the cells of a map."""

    def __len__(self) -> int: ...

    def locate(self, lat: Any, lon: Any) -> np.ndarray:
        """The number of each point's region, or `len(self)` for none."""


class Weights(NamedTuple):
    """A row for each author and period in which they wrote a post."""

    period: np.ndarray
    on_topic: np.ndarray
    direct: sparse.csr_array  # by area, then a column for "in none of them": what the period's own posts tell
    following: sparse.csr_array  # by author: the rest of the row, which partly follows that author's habits
    habits: sparse.csr_array  # an author's row, by area
    periods: int

    @property
    def located(self) -> sparse.csr_array:
        """What a row lacks of 1 is unplaced."""
        return self.direct + self.following @ self.habits

    def totals(self, amounts: sparse.csr_array, rows: np.ndarray) -> np.ndarray:
        """The sums of some rows' amounts, by period."""
        return (self._summing(rows, amounts.dtype) @ amounts).toarray()

    def exact_sums(self) -> tuple[np.ndarray, np.ndarray]:
        """The located and the unplaced among those on the topic. Adding up first saves making `located`."""
        summing = self._summing(self.on_topic, float)
        located = (summing @ self.direct + (summing @ self.following) @ self.habits).toarray()
        return located, (summing.sum(axis=1) - located.sum(axis=1)).clip(0)

    def _summing(self, rows: np.ndarray, dtype: DTypeLike) -> sparse.csr_array:
        chosen = np.flatnonzero(rows)
        return sparse.csr_array((np.ones(len(chosen), dtype), (self.period[chosen], chosen)), (self.periods, len(rows)))


def weigh(gathered: Gathered, areas: Regions, periods: Sequence[range]) -> Weights:
    """The weights of the counted posts. The rest only tell where their author usually is."""
    posts = gathered.posts
    author, slot, nowhere, on_topic = (
        posts[name].to_numpy() for name in ("author", "slot_number", "nowhere", "on_topic")
    )
    evidence = _evidence(gathered.points, np.flatnonzero(nowhere), len(posts), areas)
    habits = _habits(evidence, author, slot // SLOTS_PER_WEEK, posts["placeable"].to_numpy())

    period = period_of(slot, periods)
    counted = np.flatnonzero((period >= 0) & posts["counted"].to_numpy())
    turns, turn = numbered(author[counted] * len(periods) + period[counted])
    # Posts at a real place go before the others, and then those on the topic.
    merit = (2 * ~nowhere[counted] + on_topic[counted]).astype(np.int8)
    best = np.zeros(len(turns), merit.dtype)
    np.maximum.at(best, turn, merit)
    chosen = merit == best[turn]
    share = 1 / np.bincount(turn[chosen])[turn[chosen]]
    direct = sparse.csr_array((share, (turn[chosen], counted[chosen])), (len(turns), len(posts))) @ evidence
    rest = (1 - direct.sum(axis=1)).clip(0)
    following = sparse.csr_array((rest, (np.arange(len(turns)), turns // len(periods))), (len(turns), habits.shape[0]))
    mentioning = np.bincount(turn, on_topic[counted], len(turns)) > 0
    return Weights(turns % len(periods), mentioning, direct, following, habits, len(periods))


def numbered(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct keys, and each key's place among them."""
    encoded = pa.array(keys).dictionary_encode()
    return encoded.dictionary.to_numpy(), encoded.indices.to_numpy()


def _evidence(points: pl.DataFrame, nowhere: np.ndarray, posts: int, areas: Regions) -> sparse.csr_array:
    """For each post, the chance that it is in each area."""
    post = np.concatenate([points["post"], nowhere])
    area = np.concatenate([areas.locate(points["lat"], points["lon"]), np.full(len(nowhere), len(areas))])
    chances = np.concatenate([points["chance"], np.ones(len(nowhere))])
    return sparse.csr_array((chances, (post, area)), (posts, len(areas) + 1))


def _habits(evidence: sparse.csr_array, author: np.ndarray, week: np.ndarray, usable: np.ndarray) -> sparse.csr_array:
    """For each author, the chance that a post without evidence is in each area, going by their other posts."""
    posts, shape = np.flatnonzero(usable), (author.max(initial=0) + 1, len(author))
    _, their_week = numbered(week[posts] * shape[0] + author[posts])
    seen = sparse.csr_array((1 / np.bincount(their_week)[their_week], (author[posts], posts)), shape) @ evidence
    return sparse.diags_array(1 / (seen.sum(axis=1) + HABIT_WEEKS)) @ seen
