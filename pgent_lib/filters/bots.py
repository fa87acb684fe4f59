"""Detect bots: weather, traffic and job feeds that fill in long templates or post at fixed intervals.

People repeat themselves too, but in copies of one post or in an app's few words, so neither of those counts.
"""

import numpy as np
import polars as pl

from pgent_lib.core.posts import slot_number
from pgent_lib.core.slots import SLOTS_PER_DAY
from pgent_lib.filters.town_tags import LINK
from pgent_lib.text.tokens import UNSPACED, WORD, tokenize

LEAST_POSTS, MOST_POSTS = 12, 40  # an author is tested after each post between these
# A bigram is repeated if the author has used it in another post too.
REPEATED_BIGRAMS_PER_POST = 6.5
REPEATED_SHARE = 0.88
ROAMING_REPEATED_SHARE, ROAMING_POINTS_PER_POST = 0.68, 0.3  # a feed that reports on many places names them
REGULAR_GAPS, LONGEST_GAP_S, GAP_TOLERANCE = 24, 3 * 3600, 0.02  # a regular gap is as long as the one before
OTHERS_REGULAR = 0.3  # if more of the other authors' gaps are regular, the archive's times are rounded or made up


def bots_by_timing(geotags: pl.DataFrame) -> pl.DataFrame:
    """Detect authors whose geotags come at a fixed interval, at all hours."""
    gap, is_regular = pl.col("gap"), pl.col("is_regular")
    seconds, same_author = pl.col("created_at").dt.epoch("s"), pl.col("author") == pl.col("author").shift()
    timing = (
        geotags.select("row", "author", "created_at")
        .sort("author", maintain_order=True)
        .with_columns(gap=pl.when(same_author).then(seconds.diff()))
        .select("row", is_regular=gap.is_between(1, LONGEST_GAP_S) & ((gap - gap.shift()).abs() <= GAP_TOLERANCE * gap))
        .sort("row")
    )
    posts = (
        geotags.select("row", "slot", "user_id", "author", timing["is_regular"])
        .with_columns(all_regular=is_regular.fill_null(False).cum_sum(), all_gaps=is_regular.cum_count())
        .filter(is_regular.sum().over("author") >= REGULAR_GAPS)
        .with_columns(is_new=pl.struct("author", slot_number() % SLOTS_PER_DAY).is_first_distinct())
    )
    regular, gaps = is_regular.fill_null(False).cum_sum().over("author"), is_regular.cum_count().over("author")
    return posts.filter(
        regular >= pl.max_horizontal(REGULAR_GAPS, 0.8 * gaps),
        pl.col("is_new").cum_sum().over("author") == SLOTS_PER_DAY,
        pl.col("all_regular") - regular < OTHERS_REGULAR * (pl.col("all_gaps") - gaps),
    ).select("row", "user_id", reason=pl.lit("it posts by the clock, day and night"))


def bots_by_template(geotags: pl.DataFrame) -> pl.DataFrame:
    """Detect authors whose posts fill in a template."""
    posts = (
        geotags.filter(pl.col("label").is_null())
        .filter(pl.len().over("author") >= LEAST_POSTS)
        .filter(pl.col("row").cum_count().over("author") <= 4 * MOST_POSTS)
        .select("row", "user_id", "author", "point", pl.col("text").str.replace_all(LINK, ""))
        .unique(["author", "text"], keep="first", maintain_order=True)
        .with_columns(posts=pl.col("row").cum_count().over("author"))
        .filter(pl.col("posts") <= MOST_POSTS)
    )
    posts = posts.hstack(_count_bigrams(posts)).with_columns(points=pl.col("point").is_first_distinct().over("author"))
    posts = posts.with_columns(pl.col("bigrams", "repeated", "points").cum_sum().over("author"))
    so_far, share = pl.col("posts"), pl.col("repeated") / pl.col("bigrams")
    roams = pl.col("points") >= ROAMING_POINTS_PER_POST * so_far
    return posts.filter(
        so_far >= LEAST_POSTS,
        pl.col("repeated") >= REPEATED_BIGRAMS_PER_POST * so_far,
        share >= pl.when(roams).then(ROAMING_REPEATED_SHARE).otherwise(REPEATED_SHARE),
    ).select("row", "user_id", reason=pl.lit("its posts fill in a template"))


def _count_bigrams(posts: pl.DataFrame) -> pl.DataFrame:
    """Count each post's bigrams, and the repeated ones that it adds. A second use makes the first one count too."""
    tokens = tokenize(posts["text"].str.replace_all(r"\d+", "0"))
    words = np.flatnonzero((tokens.kinds == WORD) | (tokens.kinds == UNSPACED))
    post = np.arange(len(posts)).repeat(np.diff(tokens.starts))[words]
    follows = np.flatnonzero(post[1:] == post[:-1])
    first, second, post = words[follows], words[follows + 1], post[follows]
    author = posts["author"].to_numpy()[post]
    bigram = tokens.hashes[first] * np.uint64(3) + tokens.hashes[second] + author

    order = np.argsort(bigram, kind="stable")
    order = order[np.append(True, (np.diff(bigram[order]) != 0) | (np.diff(post[order]) != 0))[: len(order)]]
    use = np.arange(len(order)) - np.searchsorted(bigram[order], bigram[order])
    weight = np.where(tokens.kinds[second[order]] == UNSPACED, 0.5, 1)  # such a word has about two characters
    counts = {"bigrams": weight, "repeated": weight * np.select([use == 1, use > 1], [2, 1])}
    return pl.DataFrame({name: np.bincount(post[order], count, len(posts)) for name, count in counts.items()})
