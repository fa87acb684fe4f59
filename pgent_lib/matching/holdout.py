"""Hold out geotags for calibration, training and evaluation, in the pattern in which real ones are missing."""

import hashlib

import numpy as np
import polars as pl

from pgent_lib.core.posts import slot_number
from pgent_lib.core.slots import SLOTS_PER_DAY


def hash_uniform(keys: pl.Series, salt: str, numbers: np.ndarray | int = 0) -> np.ndarray:
    """Hash each key, or pair of key and number, to a number in [0, 1) that is the same on every machine."""
    distinct = keys.unique()
    digests = b"".join(hashlib.blake2b(f"{salt} {key}".encode(), digest_size=8).digest() for key in distinct)
    hashes = keys.replace_strict(distinct, np.frombuffer(digests, "<u8"), return_dtype=pl.UInt64)
    mixed = hashes.cast(pl.UInt64).to_numpy() + np.uint64(numbers)
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        mixed = (mixed ^ mixed >> 31) * np.uint64(factor)
    return (mixed >> 11) / 2**53


def hold_out(
    geotags: pl.DataFrame, salt: str, *, authors: float = 0.15, author_days: float = 0.15, fold: int = 0
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Split geotags into kept and held out: all of a share of the authors, and a share of the others' days.

    Held-out posts have `true_lat` and `true_lon` in place of `lat` and `lon`, and `stranger` if their whole author is
    held out. The split depends only on a post's author and day, the salt and the fold. Folds do not overlap.
    """
    days = geotags.select(slot_number() // SLOTS_PER_DAY).to_series().to_numpy()
    stranger, day_off = hash_uniform(geotags["user_id"], salt, np.stack([np.full_like(days, -1), days]))
    stranger, day_off = (stranger - fold * authors) % 1, (day_off - fold * author_days) % 1
    is_held_out = (stranger < authors) | (day_off < author_days)
    labelled = geotags.with_columns(true_lat="lat", true_lon="lon", stranger=pl.Series(stranger < authors))
    return geotags.filter(~is_held_out), without_position(labelled.filter(is_held_out))


def without_position(posts: pl.DataFrame) -> pl.DataFrame:
    """Remove each geotag, and its post's place tag too, which would give the position away."""
    return posts.with_columns(pl.when(pl.col("lat").is_null()).then(pl.col("lat", "lon", "^tag_.*$")))
