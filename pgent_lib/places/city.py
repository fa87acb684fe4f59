"""Which city an archive is about."""

import math

import polars as pl

from pgent_lib.core.geometry import distance_m
from pgent_lib.places.settings import CitySettings

_AT_SEA = "Etc/"
CITY_RADIUS_M = 60_000
MIN_HALF_SIDE_DEGREES = 0.25  # later files reach further than the first one


def complete_city(city: CitySettings, geotags: pl.DataFrame) -> CitySettings:
    """Fill in the area and the time zone from the bulk of the geotags (user_id, lat, lon), if there are any."""
    if city.bbox is None and len(geotags):
        city = city.model_copy(update={"bbox": _bulk_box(geotags)})
    if city.timezone is None and city.bbox is not None:
        city = city.model_copy(update={"timezone": _zone_of(*city.bbox)})
    return city


def looks_swapped(box: tuple[float, float, float, float], stated_zone: str | None) -> bool:
    """Whether only the box with latitude and longitude exchanged lies in the stated zone or, with none, on land."""
    west, south, east, north = box
    if max(abs(west), abs(east)) > 90:
        return False
    here, there = _zone_of(*box), _zone_of(south, west, north, east)
    if stated_zone:
        return here != there == stated_zone
    return here.startswith(_AT_SEA) and not there.startswith(_AT_SEA)


def _zone_of(west: float, south: float, east: float, north: float) -> str:
    from tzfpy import get_tz  # loads the world's borders

    return get_tz((west + east) / 2, (south + north) / 2)


def _bulk_box(geotags: pl.DataFrame) -> tuple[float, float, float, float]:
    """Everything near the half-degree cell with the most authors. Counting authors keeps a bot from choosing."""
    lat, lon = pl.col("lat"), pl.col("lon")
    *_, centre_lat, centre_lon = (
        geotags.group_by(row=(lat * 2).floor(), column=(lon * 2).floor())
        .agg(authors=pl.col("user_id").n_unique(), posts=pl.len(), lat=lat.median(), lon=lon.median())
        .sort("authors", "posts", "row", "column")
        .row(-1)
    )
    near = geotags.filter(distance_m(lat, lon, pl.lit(centre_lat), pl.lit(centre_lon)) <= CITY_RADIUS_M)
    near = near.filter((lon - centre_lon).abs() < 180)  # a box cannot cross the date line

    def edges(values: pl.Series, centre: float, limit: int) -> tuple[float, float]:
        reach = [*values.sort()[[0, -1]], centre - MIN_HALF_SIDE_DEGREES, centre + MIN_HALF_SIDE_DEGREES]
        return max(math.floor(min(reach) * 10) / 10, -limit), min(math.ceil(max(reach) * 10) / 10, limit)

    (west, east), (south, north) = edges(near["lon"], centre_lon, 180), edges(near["lat"], centre_lat, 90)
    return west, south, east, north
