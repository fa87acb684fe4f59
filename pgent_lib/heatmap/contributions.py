"""One contribution for each person and period: `start`, `lat`, `lon`, `value`.

A person's contribution is chosen from their own rows alone, so it bounds their effect on the period's map.
"""

import numpy as np
import polars as pl

from pgent_lib.core.errors import PgentError
from pgent_lib.core.posts import inside
from pgent_lib.heatmap.series import Series


def from_readings(readings: pl.DataFrame, series: Series) -> pl.DataFrame:
    """Each contributor's middle reading in time, of those inside the box.

    `readings` has `start`, `user_id`, `time`, `lat`, `lon` and `value`. A mean position could lie where nobody was.
    """
    usable = readings.filter(inside(series.bbox), pl.col("value").is_not_nan())
    return _middle(usable, "user_id", ["time", "lat", "lon", "value"])


def from_posts(posts: pl.DataFrame, series: Series) -> pl.DataFrame:
    """Each author's middle placed post. On a topic map the value is 1 if any of their posts has the topic.

    `posts` has `start`, `user_id`, `created_at`, `text`, `is_repost`, and the geotag or confident geocode, if any, as
    `lat` and `lon`. Posts with the topic place their author in preference to the rest.
    """
    own = posts.filter(~pl.col("is_repost"))
    on_topic = pl.lit(mentions(own["text"], series.topic)) if series.topic is not None else pl.lit(False)
    author, hit = ["start", "user_id"], pl.col("on_topic")
    placed = (
        own.with_columns(on_topic=on_topic)
        .with_columns(value=hit.any().over(author).cast(pl.Float64))
        .filter(inside(series.bbox))
        .filter(hit == hit.any().over(author))
    )
    return _middle(placed, "user_id", ["created_at", "lat", "lon"])


def mentions(texts: pl.Series, topic: str) -> pl.Series:
    """Whether each text has the topic's tokens in a row, or run together as in a hashtag. Case does not count."""
    from pgent_lib.text.tokens import (
        SHIFTS,
        tokenize,  # loads Numba, which sensor maps do without
    )

    wanted, tokens = tokenize(pl.Series([topic])), tokenize(texts)
    if not len(wanted.hashes):
        raise PgentError("The topic has no word in it. Give a word or a phrase, such as flood.")
    joined = 0
    for part, size in zip(wanted.hashes, wanted.sizes, strict=True):
        joined = (joined * int(SHIFTS[size]) + int(part)) % 2**64

    text_of = np.repeat(np.arange(len(texts)), np.diff(tokens.starts))
    runs = np.arange(len(text_of) - len(wanted.hashes) + 1)
    for offset, part in enumerate(wanted.hashes):
        runs = runs[(tokens.hashes[runs + offset] == part) & (text_of[runs + offset] == text_of[runs])]
    found = np.zeros(len(texts), bool)
    found[text_of[runs]] = found[text_of[tokens.hashes == np.uint64(joined)]] = True
    return pl.Series(found)


def _middle(rows: pl.DataFrame, person: str, order: list[str]) -> pl.DataFrame:
    rows = rows.sort(order)
    position = pl.col("row")
    middles = rows.with_row_index("row").group_by("start", person).agg(position.get(position.len() // 2))
    return rows.select("start", "lat", "lon", "value")[middles["row"]]
