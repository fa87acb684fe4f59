"""Apply the table `not_places`: drop the geotags of town tags and bots. This module does not import Numba."""

import bisect
import datetime as dt
import itertools
from collections.abc import Iterator, Sequence

import polars as pl

from pgent_lib.catalog.events import not_place_keys, point_of

POINT = pl.sql_expr(point_of("lat", "lon"))


def is_listed(not_places: pl.DataFrame) -> pl.Expr:
    """Whether a post is on a town tag or by a bot, whenever it was made. For results that look across slots."""
    return _listing_date(not_places, "since").is_not_null()


def drop_since_listed(geotags: pl.DataFrame, not_places: pl.DataFrame) -> pl.DataFrame:
    """Drop the geotags made since their point or author was listed. Add `void_from` to the rest, for `valid_in`."""
    geotags = geotags.remove(pl.col("slot") >= _listing_date(not_places, "since"))
    return geotags.with_columns(void_from=_listing_date(not_places, "void_from"))


def valid_in(geotags: pl.DataFrame, slot: dt.datetime) -> pl.DataFrame:
    """Return the geotags that are still evidence in a slot."""
    return geotags.remove(pl.col("void_from") <= slot) if _void_slots(geotags) else geotags


def split_by_validity(
    geotags: pl.DataFrame, slots: Sequence[dt.datetime]
) -> Iterator[tuple[list[dt.datetime], pl.DataFrame]]:
    """Split sorted slots into runs in which the same geotags are valid. Yield each run with those geotags."""
    void_slots = _void_slots(geotags)
    for _, run in itertools.groupby(slots, lambda slot: bisect.bisect_right(void_slots, slot)):
        period = list(run)
        yield period, valid_in(geotags, period[0])


def _void_slots(geotags: pl.DataFrame) -> list[dt.datetime]:
    return geotags["void_from"].drop_nulls().unique().sort().to_list() if "void_from" in geotags else []


def _listing_date(not_places: pl.DataFrame, date: str) -> pl.Expr:
    """The earlier `date` of the listings of a post's point and of its author, or null if neither is listed."""
    dates = []
    for column, key in not_place_keys("lat", "lon").items():
        listed = not_places.drop_nulls(column)[column, date]
        dates.append(pl.sql_expr(key).replace_strict(*listed, default=None, return_dtype=pl.Datetime))
    return pl.min_horizontal(dates)


def points_at(positions: tuple[tuple[float, float], ...]) -> list[int]:
    frame = pl.DataFrame(positions, dict.fromkeys(["lat", "lon"], pl.Float64), orient="row")
    return frame.select(POINT).to_series().to_list()
