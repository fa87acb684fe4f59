"""Turning geotagged posts into test questions, by hiding geotags the way that real ones go missing."""

import hashlib

import numpy as np
import polars as pl

from pgent_lib.core.posts import slot_number
from pgent_lib.core.slots import SLOTS_PER_DAY


def lots(keys: pl.Series, salt: str, numbers: np.ndarray | int = 0) -> np.ndarray:
    """A number in [0, 1) for each key, or pair of key and number, that is the same on every machine."""
    distinct = keys.unique()
    digests = b"".join(hashlib.blake2b(f"{salt} {key}".encode(), digest_size=8).digest() for key in distinct)
    hashes = keys.replace_strict(distinct, np.frombuffer(digests, "<u8"), return_dtype=pl.UInt64)
    mixed = hashes.cast(pl.UInt64).to_numpy() + np.uint64(numbers)
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        mixed = (mixed ^ mixed >> 31) * np.uint64(factor)
    return (mixed >> 11) / 2**53


def hide_geotags(
    geotags: pl.DataFrame, salt: str, *, authors: float = 0.15, author_days: float = 0.15, turn: int = 0
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Split geotags into those kept and those hidden: all of a share of the authors, and a share of the others' days.

    The hidden posts have no `lat` and `lon`, but `true_lat`, `true_lon` and `stranger` (the whole author is hidden).
    A post's fate depends on its author, its day, the salt and the turn alone, and each turn takes other ones.
    """
    days = geotags.select(slot_number() // SLOTS_PER_DAY).to_series().to_numpy()
    stranger, day_off = lots(geotags["user_id"], salt, np.stack([np.full_like(days, -1), days]))
    stranger, day_off = (stranger - turn * authors) % 1, (day_off - turn * author_days) % 1
    hidden = (stranger < authors) | (day_off < author_days)
    questions = geotags.with_columns(true_lat="lat", true_lon="lon", stranger=pl.Series(stranger < authors))
    return geotags.filter(~hidden), without_position(questions.filter(hidden))


def without_position(posts: pl.DataFrame) -> pl.DataFrame:
    """A post with a geotag loses it, and its place tag too, which is the answer or was derived from it."""
    return posts.with_columns(pl.when(pl.col("lat").is_null()).then(pl.col("lat", "lon", "^tag_.*$")))
