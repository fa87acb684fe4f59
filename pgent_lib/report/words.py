"""The words that set the posts about a place apart from the rest of a collection."""

import numpy as np
import polars as pl
from scipy.special import xlogy

from pgent_lib.places.world import name_key
from pgent_lib.text.phrases import find_phrases
from pgent_lib.text.tokens import HANDLE, UNSPACED

FEWEST_AUTHORS = 3  # so that no word is one person's own
MOST_WORDS = 8
LEAST_G = 10.83  # chance passes it once in a thousand times


def telling_words(posts: pl.DataFrame, mentions: pl.DataFrame, places: pl.DataFrame) -> pl.DataFrame:
    """For each `place`, a list of `words`, ranked by the G-test of its authors against all the others.

    `posts` has post, author and text. `mentions` has post, place, start and end, and `places` has place, field and
    name. Handles and the names of places are left out.
    """
    posts = posts.with_row_index("row")
    named = mentions.select("post", "place", "start", "end").join(posts, "post").join(places, "place")
    phrases = find_phrases(posts["text"])
    kinds = phrases.tokens.kinds[phrases.first]
    entries = np.flatnonzero(((phrases.length == 1) | (kinds == UNSPACED)) & (kinds != HANDLE))
    uses = pl.DataFrame({"row": phrases.row[entries], "term": phrases.term[entries], "entry": entries})
    uses = uses.cast({"row": pl.UInt32}).join(_names_by_post(named.filter(field="text")), ["row", "term"], "anti")
    uses = uses.with_columns(author=posts["author"].gather(uses["row"]))
    everywhere = uses.group_by("term").agg(pl.min("entry"), users=pl.col("author").n_unique())
    everywhere = everywhere.filter(pl.col("users") >= FEWEST_AUTHORS)

    sizes = named.group_by("place", "name").agg(size=pl.col("author").n_unique())
    found = (
        named.lazy()
        .select("place", "row")
        .unique()
        .join(uses.lazy().select("row", "term", "author"), "row")
        .group_by("place", "term")
        .agg(own=pl.col("author").n_unique())
        .filter(pl.col("own") >= FEWEST_AUTHORS)
        .collect()
        .join(everywhere, "term")
        .join(sizes, "place")
    )
    own, users, size = found["own", "users", "size"].to_numpy().T.astype(float)
    found = found.with_columns(g=g_statistic(own, size, users - own, posts["author"].n_unique() - size))
    found = found.filter(pl.col("g") >= LEAST_G)
    return (
        found.with_columns(word=phrases.spell(found["entry"].to_numpy()))
        .remove(name_key(pl.col("word")).str.contains(name_key(pl.col("name")), literal=True))  # as in #KeralaFloods
        .sort(-pl.col("g").round(9), "word")
        .group_by("place")
        .agg(words=pl.col("word").head(MOST_WORDS))
    )


def _names_by_post(named: pl.DataFrame) -> pl.DataFrame:
    """The terms of the names in each post's text."""
    written = named.select(pl.col("text").str.slice(pl.col("start"), pl.col("end") - pl.col("start"))).to_series()
    phrases = find_phrases(written)
    return pl.DataFrame({"row": named["row"].gather(phrases.row), "term": phrases.term})


def g_statistic(users: np.ndarray, size: np.ndarray, other_users: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The G-test of a word's users in a group against those among the others. It is 0 unless the group has more."""
    other_users = np.minimum(other_users, others)  # some of the group use the word only in their other posts

    def likelihood(some: np.ndarray, among: np.ndarray) -> np.ndarray:
        return xlogy(some, some) + xlogy(among - some, among - some) - xlogy(among, among)

    gain = likelihood(users, size) + likelihood(other_users, others) - likelihood(users + other_users, size + others)
    return 2 * gain * (users * others > other_users * size)
