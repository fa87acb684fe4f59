"""Bots: weather, traffic and job feeds fill in long templates, or post by the clock.

People repeat themselves too, but in copies of one post or in an app's few words, so neither of those counts.
"""

import numpy as np
import polars as pl

from pgent_lib.core.posts import slot_number
from pgent_lib.core.slots import SLOTS_PER_DAY
from pgent_lib.events.not_places.labels import LINK
from pgent_lib.text.tokens import UNSPACED, WORD, tokenize

LEAST_POSTS, MOST_POSTS = 12, 40  # an author is judged after each post between these
# A stock pair is two words in a row that the author has used in another post too.
STOCK_PAIRS_PER_POST = 6.5
STOCK_SHARE = 0.88
ROAMING_STOCK_SHARE, ROAMING_POINTS_PER_POST = 0.68, 0.3  # a feed that reports on many places names them
BEATS, LONGEST_BEAT_S, BEAT_TOLERANCE = 24, 3 * 3600, 0.02  # a beat is a gap as long as the one before
OTHERS_ON_BEAT = 0.3  # beyond this share of the other authors' gaps, the archive's times are rounded or made up


def judge_by_clock(geotags: pl.DataFrame) -> pl.DataFrame:
    """The verdicts on authors whose geotags nearly all keep one beat, at all hours."""
    gap, on_beat = pl.col("gap"), pl.col("on_beat")
    seconds, goes_on = pl.col("created_at").dt.epoch("s"), pl.col("author") == pl.col("author").shift()
    beat = (
        geotags.select("row", "author", "created_at")
        .sort("author", maintain_order=True)
        .with_columns(gap=pl.when(goes_on).then(seconds.diff()))
        .select("row", on_beat=gap.is_between(1, LONGEST_BEAT_S) & ((gap - gap.shift()).abs() <= BEAT_TOLERANCE * gap))
        .sort("row")
    )
    posts = (
        geotags.select("row", "slot", "user_id", "author", beat["on_beat"])
        .with_columns(all_beats=on_beat.fill_null(False).cum_sum(), all_gaps=on_beat.cum_count())
        .filter(on_beat.sum().over("author") >= BEATS)
        .with_columns(is_new=pl.struct("author", slot_number() % SLOTS_PER_DAY).is_first_distinct())
    )
    beats, gaps = on_beat.fill_null(False).cum_sum().over("author"), on_beat.cum_count().over("author")
    return posts.filter(
        beats >= pl.max_horizontal(BEATS, 0.8 * gaps),
        pl.col("is_new").cum_sum().over("author") == SLOTS_PER_DAY,
        pl.col("all_beats") - beats < OTHERS_ON_BEAT * (pl.col("all_gaps") - gaps),
    ).select("row", "user_id", reason=pl.lit("it posts by the clock, day and night"))


def judge_by_wording(geotags: pl.DataFrame) -> pl.DataFrame:
    """The verdicts on authors who fill in a template."""
    posts = (
        geotags.filter(pl.col("label").is_null())
        .filter(pl.len().over("author") >= LEAST_POSTS)
        .filter(pl.col("row").cum_count().over("author") <= 4 * MOST_POSTS)
        .select("row", "user_id", "author", "point", pl.col("text").str.replace_all(LINK, ""))
        .unique(["author", "text"], keep="first", maintain_order=True)
        .with_columns(posts=pl.col("row").cum_count().over("author"))
        .filter(pl.col("posts") <= MOST_POSTS)
    )
    posts = posts.hstack(_count_pairs(posts)).with_columns(points=pl.col("point").is_first_distinct().over("author"))
    posts = posts.with_columns(pl.col("pairs", "stock", "points").cum_sum().over("author"))
    so_far, share = pl.col("posts"), pl.col("stock") / pl.col("pairs")
    roams = pl.col("points") >= ROAMING_POINTS_PER_POST * so_far
    return posts.filter(
        so_far >= LEAST_POSTS,
        pl.col("stock") >= STOCK_PAIRS_PER_POST * so_far,
        share >= pl.when(roams).then(ROAMING_STOCK_SHARE).otherwise(STOCK_SHARE),
    ).select("row", "user_id", reason=pl.lit("its posts fill in a template"))


def _count_pairs(posts: pl.DataFrame) -> pl.DataFrame:
    """Each post's pairs of words, and how many stock pairs it adds: a pair's second use makes the first one stock."""
    tokens = tokenize(posts["text"].str.replace_all(r"\d+", "0"))
    words = np.flatnonzero((tokens.kinds == WORD) | (tokens.kinds == UNSPACED))
    post = np.arange(len(posts)).repeat(np.diff(tokens.starts))[words]
    follows = np.flatnonzero(post[1:] == post[:-1])
    first, second, post = words[follows], words[follows + 1], post[follows]
    author = posts["author"].to_numpy()[post]
    pair = tokens.hashes[first] * np.uint64(3) + tokens.hashes[second] + author

    order = np.argsort(pair, kind="stable")
    order = order[np.append(True, (np.diff(pair[order]) != 0) | (np.diff(post[order]) != 0))[: len(order)]]
    use = np.arange(len(order)) - np.searchsorted(pair[order], pair[order])
    weight = np.where(tokens.kinds[second[order]] == UNSPACED, 0.5, 1)  # such a word has about two characters
    counts = {"pairs": weight, "stock": weight * np.select([use == 1, use > 1], [2, 1])}
    return pl.DataFrame({name: np.bincount(post[order], count, len(posts)) for name, count in counts.items()})
