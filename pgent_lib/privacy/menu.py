"""Each slot's menu: the few crowded places that a release may name. It is built from geotagged posts alone."""

import datetime as dt
import itertools
from collections.abc import Sequence

import numpy as np
import polars as pl

from pgent_lib.geometry import HIT_M, Plane, distance_m
from pgent_lib.posts import inside, slot_number
from pgent_lib.settings import Settings
from pgent_lib.slots import SLOTS_PER_DAY, number_of, week_of

SCHEMA = pl.Schema({"slot": pl.Datetime("us"), "place": pl.Int32(), "lat": pl.Float64(), "lon": pl.Float64()})
GRID_PER_DEGREE = 1000
PLACE_RADIUS_M = 100


def choose_menus(
    geotags: pl.DataFrame,
    clusters: pl.DataFrame,
    models: pl.DataFrame,
    slots: Sequence[dt.datetime],
    settings: Settings,
) -> pl.DataFrame:
    """The places of each slot, numbered from 1. A slot with no crowded place has no row."""
    visits = _visits(geotags.filter(inside(settings.city.area)))
    plane = Plane.around(settings.city.area)
    rows = []
    for week, week_slots in itertools.groupby(slots, week_of):
        first = number_of(week) - settings.matching.history_days * SLOTS_PER_DAY
        for slot in week_slots:
            crowded = (
                visits.filter(pl.col("slot_number").is_between(first, number_of(slot)))
                .group_by("lat", "lon")
                .agg(authors=pl.col("user_id").n_unique())
                .filter(pl.col("authors") >= settings.privacy.min_place_authors)
                .sort("authors", "lat", "lon", descending=True)
            )
            x, y = plane.to_metres(crowded["lat"], crowded["lon"])
            free = np.ones(len(x), bool)
            for place in range(1, settings.privacy.max_menu_places + 1):
                if free.any():
                    best = int(free.argmax())
                    rows.append((slot, place, *crowded.row(best)[:2]))
                    free &= np.hypot(x - x[best], y - y[best]) > HIT_M
    return pl.DataFrame(rows, SCHEMA, orient="row")


def _visits(geotags: pl.DataFrame) -> pl.DataFrame:
    """Each geotag, at every corner of its grid cell that lies within `PLACE_RADIUS_M`."""
    corners = pl.DataFrame({"north": [0, 0, 1, 1], "east": [0, 1, 0, 1]})
    lat, lon = (
        (((pl.col(axis) * GRID_PER_DEGREE).floor() + pl.col(step)) / GRID_PER_DEGREE).round(3)
        for axis, step in (("lat", "north"), ("lon", "east"))
    )
    return (
        geotags.select("user_id", "lat", "lon", slot_number())
        .join(corners, how="cross")
        .filter(distance_m(pl.col("lat"), pl.col("lon"), lat, lon) <= PLACE_RADIUS_M)
        .select("user_id", "slot_number", lat=lat, lon=lon)
    )
