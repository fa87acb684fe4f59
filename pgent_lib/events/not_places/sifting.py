"""Keeping town tags and bots out of the evidence, from the moment that each is known."""

import bisect
import datetime as dt
import itertools
from collections.abc import Iterator, Sequence

import polars as pl

from pgent_lib.events.not_places.finding import POINT, find_not_places
from pgent_lib.settings import Settings


def sift(geotags: pl.DataFrame, places: pl.DataFrame | None, settings: Settings) -> pl.DataFrame:
    """The geotags as the stages get them. `places` is the gazetteer, if there is one."""
    return leave_out(geotags, find_not_places(geotags, places, settings))


def real_places(geotags: pl.DataFrame, places: pl.DataFrame | None, settings: Settings) -> pl.DataFrame:
    """With hindsight: no geotag of a town tag or bot at all. Not for a slot's results."""
    return unlisted(geotags, find_not_places(geotags, places, settings))


def unlisted(posts: pl.DataFrame, not_places: pl.DataFrame) -> pl.DataFrame:
    """The posts that are neither on a town tag nor by a bot, whenever they were made."""
    return posts.filter(_dated(posts, not_places)["since"].is_null())


def leave_out(geotags: pl.DataFrame, not_places: pl.DataFrame) -> pl.DataFrame:
    """Drop the geotags made once their point or author was listed. Its earlier ones get `void_from`, for `as_of`."""
    return _dated(geotags, not_places).remove(pl.col("slot") >= pl.col("since")).drop("since")


def as_of(geotags: pl.DataFrame, slot: dt.datetime) -> pl.DataFrame:
    """The geotags that are still evidence in a slot."""
    return geotags.remove(pl.col("void_from") <= slot) if _voidings(geotags) else geotags


def periods(geotags: pl.DataFrame, slots: Sequence[dt.datetime]) -> Iterator[tuple[list[dt.datetime], pl.DataFrame]]:
    """Runs of the sorted slots in which the same geotags are evidence, each with those geotags."""
    voidings = _voidings(geotags)
    for _, run in itertools.groupby(slots, lambda slot: bisect.bisect_right(voidings, slot)):
        period = list(run)
        yield period, as_of(geotags, period[0])


def _voidings(geotags: pl.DataFrame) -> list[dt.datetime]:
    return geotags["void_from"].drop_nulls().unique().sort().to_list() if "void_from" in geotags else []


def _dated(geotags: pl.DataFrame, not_places: pl.DataFrame) -> pl.DataFrame:
    """Add `since` and `void_from`: the earlier of those of the geotag's point and of its author."""
    keys = {"point": POINT, "user_id": pl.col("user_id")}

    def earliest(date: str) -> pl.Expr:
        listed = ((key, not_places.drop_nulls(name)[name, date]) for name, key in keys.items())
        dtype = not_places.schema[date]
        return pl.min_horizontal(key.replace_strict(*rows, default=None, return_dtype=dtype) for key, rows in listed)

    return geotags.with_columns(since=earliest("since"), void_from=earliest("void_from"))
