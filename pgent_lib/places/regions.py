"""What follows from a region's labels alone, and the region that a city lies in."""

from collections.abc import Sequence

import polars as pl

from pgent_lib.core.boxes import Edges, centre, holds
from pgent_lib.core.geometry import distance_m
from pgent_lib.places.world import WORLD, region_label, regions_named, world
from pgent_lib.settings import Settings

# A box's rounded edges can put its middle across a state's border, as in Hoboken for New York.
_CENTRAL_M = 10_000


def region_in_force(settings: Settings) -> tuple[str, ...]:
    """The labels that are set, or else that of the city's state."""
    return settings.mentions.region or (state_of(settings.city.bbox) if settings.city.bbox else WORLD,)


def usual_labels(names: Sequence[str]) -> tuple[str, ...]:
    """The values of `--region` as we write them. One that means no region, or several, is refused."""
    return tuple(map(region_label, regions_named(names).iter_rows(named=True))) or (WORLD,)


def zone_of_region(labels: Sequence[str]) -> str:
    """The time zone of the first that has one. The world's is UTC."""
    return next(iter(regions_named(labels)["timezone"].drop_nulls()), "UTC")


def state_of(box: Edges) -> str:
    return usual_labels([state_id_of(box)])[0]


def state_id_of(box: Edges) -> str:
    """The state, or else the country, of the biggest town in the middle of the box, or in it, or of the nearest."""
    lat, lon = pl.col("lat").cast(pl.Float64), pl.col("lon").cast(pl.Float64)
    away = distance_m(lat, lon, *map(pl.lit, centre(box)))
    people = pl.when(holds(box, lat, lon)).then(pl.col("population").fill_null(0)).otherwise(-1)
    towns = world().filter(kind="town").select("region_id", "country", away=away, people=people)
    town = towns.top_k(1, by=[(pl.col("away") <= _CENTRAL_M) & (pl.col("people") >= 0), "people", -pl.col("away")])
    return town.select(pl.coalesce("region_id", "country")).collect().item()
