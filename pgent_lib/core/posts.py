"""The frame of posts that every stage reads, and the expressions that they share."""

import datetime as dt

import polars as pl

from pgent_lib.catalog.posts import POSTS, UNSEEN
from pgent_lib.core import slots
from pgent_lib.core.boxes import Edges, holds

SCHEMA = POSTS.schema(without=UNSEEN)
_FLAGS = "is_repost", "geo_scrubbed"
_SLOT_US = slots.SLOT // dt.timedelta(microseconds=1)


def slot_number(column: str | pl.Expr = "slot") -> pl.Expr:
    """`slots.number_of` for a column."""
    wall = pl.col(column) if isinstance(column, str) else column
    return ((wall - slots.ORIGIN).dt.total_microseconds() // _SLOT_US).alias("slot_number")


def week_start() -> pl.Expr:
    """`slots.week_of` for the `slot` column."""
    offset = dt.timedelta(hours=slots.ORIGIN.hour)
    return ((pl.col("slot") - offset).dt.truncate("1w") + offset).alias("week")


def slot_at(instants: pl.Series, zone: str) -> pl.Series:
    """The slot of each instant, found between the slots' UTC bounds."""
    wall = instants.dt.convert_time_zone(zone).dt.replace_time_zone(None)
    guesses = pl.select(slot_number(pl.lit(wall)).unique()).to_series()
    numbers = sorted({number - back for number in guesses for back in (0, 1)})
    starts = pl.Series([slots.start_of(number, zone) for number in numbers], dtype=SCHEMA["created_at"])
    names = pl.Series("slot", [slots.name_of(number, zone) for number in numbers], dtype=SCHEMA["slot"])
    return names.gather(starts.search_sorted(instants.cast(SCHEMA["created_at"]), side="right") - 1)


def prepare_posts(posts: pl.DataFrame, zone: str) -> pl.DataFrame:
    """Give a frame of post_id, user_id, created_at, text, lat and lon the full schema.

    A scrubbed post passes for a repost, which is neither evidence nor placed.
    """
    defaults = {column.name: None for column in POSTS.columns if column.nullable} | dict.fromkeys(_FLAGS, False)
    posts = posts.with_columns(pl.lit(value).alias(name) for name, value in defaults.items() if name not in posts)
    posts = posts.with_columns(lat=pl.coalesce("lat", "venue_lat"), lon=pl.coalesce("lon", "venue_lon"))
    posts = posts.with_columns(slot=slot_at(posts["created_at"].cast(SCHEMA["created_at"]), zone))
    posts = posts.with_columns(is_repost=pl.any_horizontal(_FLAGS))
    return posts.select(SCHEMA.names()).cast(SCHEMA).with_columns(pl.col("text").fill_null(""))


def in_time_order(posts: pl.DataFrame) -> pl.DataFrame:
    """By time and then id. Most are already, and seeing that is far quicker than sorting."""
    time, post = pl.col("created_at"), pl.col("post_id")
    has_ties_reversed = ((time == time.shift()) & (post < post.shift())).any()
    is_sorted = posts["created_at"].is_sorted() and not posts.select(has_ties_reversed).item()
    return posts if is_sorted else posts.sort("created_at", "post_id")


def geotagged(posts: pl.DataFrame) -> pl.DataFrame:
    """The posts that are evidence, near or far, in an order that does not depend on the input's."""
    return posts.filter(pl.col("lat").is_not_null(), ~pl.col("is_repost")).sort("created_at", "post_id")


def untagged(posts: pl.DataFrame) -> pl.DataFrame:
    """The posts to place."""
    return posts.filter(pl.col("lat").is_null(), ~pl.col("is_repost"))


def inside(box: Edges) -> pl.Expr:
    return holds(box, pl.col("lat"), pl.col("lon"))
