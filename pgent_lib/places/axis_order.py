"""Tell whether a gazetteer's latitudes and longitudes have changed places.

Its own rows may settle the order. Posts may only have it refused, since no author's text must move everybody's places.
"""

import polars as pl

from pgent_lib.core.boxes import Edges, holds, widened
from pgent_lib.core.geometry import distance_to_box_m
from pgent_lib.places.city import CITY_RADIUS_M, zone_of
from pgent_lib.places.city_lookup import SETTLING_AUTHORS
from pgent_lib.places.towns import towns_named, towns_near
from pgent_lib.settings import CitySettings

_LAT, _LON = pl.col("lat"), pl.col("lon")
_SAMPLE_ROWS = 20_000
_SHORTEST_TOWN = 5  # letters. Towns such as Bar and Sale are also words
_LEAD = 3
_NEAR_DEGREES = 0.5
_SOUTHMOST_TOWN_LAT = -60


def is_swapped(rows: pl.DataFrame, city: CitySettings) -> bool | None:
    """Whether the rows (name, lat, lon) lie right only with their axes exchanged. None if nothing tells.

    The first sign that clearly favours one order decides: the range of degrees, the city, the towns that the names
    mention, the time zone, and a town against the sea.
    """
    written = rows.select("name", "lat", "lon").drop_nulls(["lat", "lon"]).gather_every(len(rows) // _SAMPLE_ROWS + 1)
    exchanged = written.with_columns(lat=_LON, lon=_LAT)
    if written.is_empty():
        return None
    for sign in (_on_earth, _in_city, _naming_nearby_towns, _in_zone, _among_people):
        here, there = sign(written, city), sign(exchanged, city)
        if max(here, there) > _LEAD * min(here, there):
            return there > here
    return None


def is_contradicted(rows: pl.DataFrame, mentions: pl.DataFrame) -> bool:
    """Whether far more authors name places (user_id, lat, lon) around the rows' mirror image than around the rows."""
    lon, lat, *_ = _middle(rows)
    here, there = (
        mentions.filter(distance_to_box_m(_LAT, _LON, spot) < CITY_RADIUS_M)["user_id"].n_unique()
        for spot in ((lon, lat, lon, lat), (lat, lon, lat, lon))
    )
    return there >= SETTLING_AUTHORS and there > _LEAD * here


def _on_earth(rows: pl.DataFrame, city: CitySettings) -> int:
    """Half of the rows may be valid either way, as in a list of the whole world, so it is the others that count."""
    beyond_poles = rows.select((_LON.abs().is_between(90, 180, "right") & (_LAT.abs() <= 90)).sum()).item()
    return beyond_poles if 20 * beyond_poles > len(rows) else 0  # a few are typing mistakes


def _in_city(rows: pl.DataFrame, city: CitySettings) -> int:
    if city.bbox:
        return len(rows.filter(holds(city.bbox, _LAT, _LON) & ~holds(city.bbox, _LON, _LAT)))
    is_near = distance_to_box_m(_LAT, _LON, _middle(rows)) < CITY_RADIUS_M
    return len(towns_named(city.name).filter(is_near)) if city.name else 0


def _naming_nearby_towns(rows: pl.DataFrame, city: CitySettings) -> int:
    around = widened(_middle(rows), _NEAR_DEGREES)
    towns = towns_near(around, columns=("name",))["name"]
    towns = towns.filter(towns.str.len_chars() >= _SHORTEST_TOWN)
    names = rows.filter(holds(around, _LAT, _LON))["name"]
    return int(_spaced(names).str.contains_any(_spaced(towns).to_list()).sum()) if len(towns) else 0


def _in_zone(rows: pl.DataFrame, city: CitySettings) -> int:
    return bool(city.timezone) and zone_of(_middle(rows)) == city.timezone


def _among_people(rows: pl.DataFrame, city: CitySettings) -> int:
    """Only a town against the open sea or Antarctica is a clear lead. The countryside tells nothing."""
    spot = _middle(rows)
    if spot[1] < _SOUTHMOST_TOWN_LAT or zone_of(spot).startswith("Etc/"):
        return 1
    return _LEAD + bool(len(towns_near(spot, CITY_RADIUS_M, ("name",))))


def _middle(rows: pl.DataFrame) -> Edges:
    """The median row, as a box."""
    lat, lon = rows.select(_LAT.clip(-90, 90), _LON.clip(-180, 180)).sort("lat", "lon").row(len(rows) // 2)
    return lon, lat, lon, lat


def _spaced(names: pl.Series) -> pl.Series:
    """Plain words with a space on either side, so that only whole words match."""
    return (
        " "
        + names.str.normalize("NFKD").str.to_lowercase().str.replace_all(r"\pM", "").str.replace_all(r"\W+", " ")
        + " "
    )
