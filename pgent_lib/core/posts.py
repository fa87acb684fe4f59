"""The frame of posts that every stage reads, and the filters and expressions that stages share."""

import datetime as dt
from collections.abc import Sequence

import numpy as np
import polars as pl

from pgent_lib.catalog.posts import POSTS, UNSEEN, is_geotag
from pgent_lib.core import slots
from pgent_lib.core.boxes import Edges, holds
from pgent_lib.core.geometry import with_metres

SCHEMA = POSTS.schema(without=UNSEEN)
_FLAGS = "is_repost", "geo_scrubbed"


def slot_number(column: str | pl.Expr = "slot") -> pl.Expr:
    """The slot number of a column of slots."""
    wall = pl.col(column) if isinstance(column, str) else column
    return slots.number_from_epoch(wall.dt.epoch("us")).alias("slot_number")


def week_start() -> pl.Expr:
    """The first slot of the week that holds the `slot` column."""
    offset = dt.timedelta(hours=slots.ORIGIN.hour)
    return ((pl.col("slot") - offset).dt.truncate("1w") + offset).alias("week")


def slot_at(instants: pl.Series, zone: str) -> pl.Series:
    """Return the slot of each instant, by searching the slots' UTC bounds."""
    wall = instants.dt.convert_time_zone(zone).dt.replace_time_zone(None)
    guesses = pl.select(slot_number(pl.lit(wall)).unique()).to_series()
    numbers = sorted({number - back for number in guesses for back in (0, 1)})
    starts = pl.Series([slots.start_of(number, zone) for number in numbers], dtype=SCHEMA["created_at"])
    names = pl.Series("slot", [slots.name_of(number, zone) for number in numbers], dtype=SCHEMA["slot"])
    return names.gather(starts.search_sorted(instants.cast(SCHEMA["created_at"]), side="right") - 1)


def prepare_posts(posts: pl.DataFrame, zone: str) -> pl.DataFrame:
    """Give a frame of post_id, user_id, created_at, text, lat and lon the full schema.

    A post whose geotag was scrubbed is marked as a repost, so that it is neither evidence nor geocoded.
    """
    defaults = {column.name: None for column in POSTS.columns if column.nullable} | dict.fromkeys(_FLAGS, False)
    posts = posts.with_columns(pl.lit(value).alias(name) for name, value in defaults.items() if name not in posts)
    posts = posts.with_columns(lat=pl.coalesce("lat", "venue_lat"), lon=pl.coalesce("lon", "venue_lon"))
    posts = posts.with_columns(slot=slot_at(posts["created_at"].cast(SCHEMA["created_at"]), zone))
    posts = posts.with_columns(is_repost=pl.any_horizontal(_FLAGS))
    return posts.select(SCHEMA.names()).cast(SCHEMA).with_columns(pl.col("text").fill_null(""))


def in_time_order(posts: pl.DataFrame) -> pl.DataFrame:
    """Sort posts by time and id. Most frames are sorted already, and checking that is far quicker."""
    time, post = pl.col("created_at"), pl.col("post_id")
    has_ties_reversed = ((time == time.shift()) & (post < post.shift())).any()
    is_sorted = posts["created_at"].is_sorted() and not posts.select(has_ties_reversed).item()
    return posts if is_sorted else posts.sort("created_at", "post_id")


def geotagged(posts: pl.DataFrame) -> pl.DataFrame:
    """Return the geotagged posts, inside the city or not, sorted by time and id."""
    return posts.filter(pl.sql_expr(is_geotag("lat"))).sort("created_at", "post_id")


def untagged(posts: pl.DataFrame) -> pl.DataFrame:
    """Return the posts to geocode: those that have no geotag and are no reposts."""
    return posts.filter(pl.col("lat").is_null(), ~pl.col("is_repost"))


def inside(box: Edges) -> pl.Expr:
    return holds(box, pl.col("lat"), pl.col("lon"))


def geotag_window(geotags: pl.DataFrame, numbers: Sequence[int] | np.ndarray, days: int, box: Edges) -> pl.DataFrame:
    """Return the box's geotags from `days` before the first slot number to the last, with slot_number, x and y."""
    first, last = (int(np.min(numbers)) - days * slots.SLOTS_PER_DAY, int(np.max(numbers))) if len(numbers) else (0, -1)
    geotags = geotags.with_columns(slot_number()).filter(pl.col("slot_number").is_between(first, last), inside(box))
    return with_metres(in_time_order(geotags), box)
