"""Where each post may have been written: points, each with its chance."""

import itertools

import numpy as np
import polars as pl

from pgent_lib.catalog.geocodes import CANDIDATES
from pgent_lib.catalog.posts import TAG_BOX
from pgent_lib.core.boxes import wrapped

# The ranker proposes the busiest places for any post, so a faint candidate says nothing about the author. Its
# probability counts in full from SURE, and less and less down to FAINT.
FAINT, SURE = 0.05, 0.35
_IN_TAG = (0.3, 0.5, 0.7)  # shares of the way across a box, whose corners are mostly in other districts


def points_of(posts: pl.DataFrame, geocodes: pl.DataFrame) -> pl.DataFrame:
    """`post`, `lat`, `lon` and `chance`. `posts` has the row number `post`, whose chances add up to at most 1."""
    untagged = pl.col("lat").is_null()
    guesses = _guesses(posts.select("post", "post_id").filter(posts["lat"].is_null()), geocodes)
    geotags = posts.select("post", "lat", "lon", chance=1.0).filter(~untagged)
    in_tags = _within_tags(posts.filter(untagged, tag_kind="district").drop_nulls(TAG_BOX), guesses)
    points = pl.concat([geotags, guesses, in_tags], how="vertical_relaxed")
    post, chance = points["post"].to_numpy(), points["chance"].to_numpy()
    return points.with_columns(chance=chance / np.bincount(post, chance).clip(1)[post])  # circles of 500 m overlap


def _guesses(posts: pl.DataFrame, geocodes: pl.DataFrame) -> pl.DataFrame:
    # The paper's matcher gives shares and not probabilities, so only its accepted answers are evidence.
    accepted = geocodes.remove(~pl.col("above_threshold").cast(pl.Boolean))
    post = accepted.select("post_id").join(posts, "post_id", "left", maintain_order="left")["post"]
    lists = dict(zip(("lat", "lon", "chance"), accepted[CANDIDATES], strict=True))
    spots = pl.DataFrame({name: own.explode(empty_as_null=False, keep_nulls=False) for name, own in lists.items()})
    owners = np.repeat(post.cast(pl.Int32).fill_null(-1), lists["chance"].list.len().fill_null(0))
    chance = pl.col("chance")
    likely = spots.insert_column(0, pl.Series("post", owners)).filter(chance > FAINT, pl.col("post") >= 0)
    return likely.with_columns(pl.col("post").cast(post.dtype), chance * ((chance - FAINT) / (SURE - FAINT)).clip(0, 1))


def _within_tags(tagged: pl.DataFrame, guesses: pl.DataFrame) -> pl.DataFrame:
    """What the guesses leave of a post with a district's tag is spread over the middle of the tag's box."""
    guessed = guesses.join(tagged, "post", "semi").group_by("post").agg(pl.sum("chance"))
    west, south, east, north = map(pl.col, TAG_BOX)
    spots = pl.DataFrame(list(itertools.product(_IN_TAG, _IN_TAG)), ["up", "across"], orient="row")
    return (
        tagged.select("post", *TAG_BOX)
        .join(guessed, "post", "left")
        .join(spots, how="cross")
        .select(
            "post",
            lat=south + pl.col("up") * (north - south),
            lon=wrapped(west + pl.col("across") * ((east - west) % 360)),
            chance=(1 - pl.col("chance").fill_null(0)).clip(0) / len(spots),
        )
    )
