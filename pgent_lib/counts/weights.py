"""Each author's weight of 1 in a period, spread over the areas.

An author's weights come from their own posts and geocodes alone, which is what bounds their effect on a release.
"""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import polars as pl
from scipy import sparse

from pgent_lib.core.slots import SLOTS_PER_WEEK
from pgent_lib.counts.gathering import TAG_BOX
from pgent_lib.counts.periods import period_of

# The ranker proposes the busiest places for any post, so a faint candidate says nothing about the author. Its
# probability counts in full from SURE, and less and less down to FAINT.
FAINT, SURE = 0.05, 0.35
HABIT_WEEKS = 0.4  # with this many weeks' worth of evidence, half of an author's unplaced posts follow the placed ones
_IN_TAG = (0.3, 0.5, 0.7)  # shares of the way across a box, whose corners are mostly in other districts


class Regions(Protocol):
    """A set of areas, or the cells of a map."""

    def __len__(self) -> int: ...

    def locate(self, lat: Any, lon: Any) -> np.ndarray:
        """The number of each point's region, or `len(self)` for none."""


class Weights(NamedTuple):
    """A row for each author and period in which they wrote a post."""

    period: np.ndarray
    on_topic: np.ndarray
    located: sparse.csr_array  # by area, then a column for "in none of them". What a row lacks of 1 is unplaced.
    periods: int

    def totals(self, amounts: sparse.csr_array | np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The sums of some rows' amounts, by period."""
        chosen = np.flatnonzero(rows)
        ones = np.ones(len(chosen), amounts.dtype)
        sums = sparse.csr_array((ones, (self.period[chosen], chosen)), (self.periods, len(rows))) @ amounts
        return sums.toarray() if sparse.issparse(sums) else sums


def weigh(posts: pl.DataFrame, areas: Regions, periods: Sequence[range]) -> Weights:
    """The weights of the posts whose column `counted` is true. The rest only tell where their author usually is.

    `posts` is as `gather` makes it.
    """
    slot = posts["slot_number"].to_numpy()
    author = posts["user_id"].cast(pl.Categorical(pl.Categories.random())).to_physical().to_numpy().astype(np.int64)
    nowhere, on_topic = posts["nowhere"].to_numpy(), posts["on_topic"].to_numpy()
    evidence = _evidence(posts, areas)
    habits = _habits(evidence, author, slot // SLOTS_PER_WEEK, ~nowhere & ~posts["is_repost"].to_numpy())

    period = period_of(slot, periods)
    counted = np.flatnonzero((period >= 0) & posts["counted"].to_numpy())
    turns, turn = np.unique(author[counted] * len(periods) + period[counted], return_inverse=True)
    # Posts at a real place go before the others, and then those on the topic.
    merit = 2 * ~nowhere[counted] + on_topic[counted]
    best = np.zeros(len(turns), merit.dtype)
    np.maximum.at(best, turn, merit)
    chosen = merit == best[turn]
    share = 1 / np.bincount(turn[chosen])[turn[chosen]]
    direct = sparse.csr_array((share, (turn[chosen], counted[chosen])), (len(turns), len(posts))) @ evidence
    rest = (1 - direct.sum(axis=1)).clip(0)
    following = sparse.csr_array((rest, (np.arange(len(turns)), turns // len(periods))), (len(turns), habits.shape[0]))
    mentioning = np.bincount(turn, on_topic[counted], len(turns)) > 0
    return Weights(turns % len(periods), mentioning, direct + following @ habits, len(periods))


def _evidence(posts: pl.DataFrame, areas: Regions) -> sparse.csr_array:
    """For each post, the chance that it is in each area."""
    posts = posts.with_row_index("post")
    placeable, chance = posts.filter(~pl.col("nowhere")), pl.col("chance")
    guesses = (
        placeable.filter(pl.col("lat").is_null(), ~pl.col("is_repost"))
        .select("post", lat="candidate_lats", lon="candidate_lons", chance="candidate_probabilities")
        .explode("lat", "lon", "chance")
        .filter(chance > FAINT)
        .with_columns(chance * ((chance - FAINT) / (SURE - FAINT)).clip(0, 1))
    )
    geotags = placeable.select("post", "lat", "lon", chance=pl.lit(1.0)).drop_nulls()
    points = pl.concat([geotags, guesses, _within_tags(placeable, guesses)], how="vertical_relaxed")
    nowhere = np.flatnonzero(posts["nowhere"].to_numpy())
    post = np.concatenate([points["post"], nowhere])
    area = np.concatenate([areas.locate(points["lat"], points["lon"]), np.full(len(nowhere), len(areas))])
    chances = np.concatenate([points["chance"], np.ones(len(nowhere))])
    chances /= np.maximum(np.bincount(post, chances), 1)[post]  # circles of 500 m can overlap
    return sparse.csr_array((chances, (post, area)), (len(posts), len(areas) + 1))


def _within_tags(posts: pl.DataFrame, guesses: pl.DataFrame) -> pl.DataFrame:
    """What the guesses leave of a post with a district's tag is spread over the middle of the tag's box."""
    tagged = posts.select("post", *TAG_BOX).filter(
        (posts["tag_kind"] == "district") & posts["lat"].is_null() & ~posts["is_repost"]
    )
    guessed = guesses.join(tagged, "post", "semi").group_by("post").agg(pl.sum("chance"))
    west, south, east, north = map(pl.col, TAG_BOX)
    spots = pl.DataFrame(list(itertools.product(_IN_TAG, _IN_TAG)), ["up", "across"], orient="row")
    return (
        tagged.drop_nulls()
        .join(guessed, "post", "left")
        .join(spots, how="cross")
        .select(
            "post",
            lat=south + pl.col("up") * (north - south),
            lon=west + pl.col("across") * ((east - west) % 360),
            chance=(1 - pl.col("chance").fill_null(0)).clip(0) / len(spots),
        )
    )


def _habits(evidence: sparse.csr_array, author: np.ndarray, week: np.ndarray, usable: np.ndarray) -> sparse.csr_array:
    """For each author, the chance that a post without evidence is in each area, going by their other posts."""
    posts = np.flatnonzero(usable)
    share = pl.DataFrame({"author": author[posts], "week": week[posts]}).select(1 / pl.len().over("author", "week"))
    shape = author.max(initial=0) + 1, len(author)
    seen = sparse.csr_array((share.to_series().to_numpy(), (author[posts], posts)), shape) @ evidence
    return sparse.diags_array(1 / (seen.sum(axis=1) + HABIT_WEEKS)) @ seen
