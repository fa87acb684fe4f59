"""Infer the city's box, name and time zone from a town's name or from positions.

The box is drawn around a built-in town, so that a day's posts and a year's mostly agree on it. An edge moves out
only where many authors are near it or just beyond.
"""

import math
import operator
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from tzfpy import get_tz

from pgent_lib.core.boxes import Edges, centre, covers, holds, in_tenths, middle, wrapped
from pgent_lib.core.errors import PgentError
from pgent_lib.core.geometry import METRES_PER_DEGREE, distance_m
from pgent_lib.places.city_lookup import CELL_DECIMALS, SETTLING_AUTHORS
from pgent_lib.places.towns import town_label, towns, towns_named, towns_near
from pgent_lib.places.world import CLEAR_LEAD
from pgent_lib.settings import CitySettings

CITY_RADIUS_M = 60_000
CORE_RADIUS_M = 40_000  # the biggest town this close to the busiest spot gives the city its name and its middle
GAZETTEER_SHARE = 0.8  # a gazetteer tells the city only if so much of it lies there; a country's does not
HINT_SHARE = 0.1  # of the authors or places, to choose between towns of one name
EDGE_AUTHORS = 20  # no edge of a box that an archive gives rests on fewer, or it could show where one of them was
EDGE_MARGIN_M = 25_000  # the box reaches this far beyond them, to hold the few who are further out
WIDEST_RADIUS_M = 120_000  # or a country's archive would make one city of it all
_BUSY_CELLS = 200
_SWAP_LEAD, _FEW_PEOPLE = 50, 10_000
_AT_SEA = "Etc/"
_TOWN_COLUMNS = ("name", "lat", "lon", "population", "country", "state", "timezone")
_LAT, _LON = pl.col("lat"), pl.col("lon")
_CELL = pl.col("lat", "lon").round(CELL_DECIMALS)


@dataclass(frozen=True)
class City:
    name: str | None  # as `--city` takes it; None far from any town
    box: Edges
    timezone: str
    middle: tuple[float, float]  # the latitude and longitude around which the box was first drawn


def complete_city(
    city: CitySettings, located: pl.DataFrame, places: pl.DataFrame | None = None, earlier: Edges | None = None
) -> CitySettings:
    """Fill in the box and the time zone, from the name, else the posts (user_id, lat, lon), else the gazetteer.

    The posts' city stays near an `earlier` box that has enough authors.
    """
    if city.bbox:
        return city.model_copy(update={"timezone": city.timezone or zone_of(city.bbox)})
    of_places = _heaviest(places.lazy().with_columns(weight=1)) if places is not None and len(places) else None
    found = None
    if city.name:
        of_posts = _spots(located) if len(located) else None
        meant = towns_meant(city, *(spots for spots in (of_posts, of_places) if spots is not None))
        found = _around(meant.row(0, named=True)) if len(meant) == 1 else None
    elif len(located):
        found = _city_of_posts(located.select("user_id", _CELL).unique(), earlier)
    elif places is not None and of_places is not None:
        found = _holding(_busiest(of_places), places.select(_CELL).with_row_index("user_id"))
        found = found if _share(of_places, found.box) >= GAZETTEER_SHARE else None
    return city.model_copy(update={"bbox": found.box, "timezone": city.timezone or found.timezone}) if found else city


def towns_meant(city: CitySettings, *hints: pl.DataFrame) -> pl.DataFrame:
    """The town that `city.name` means, or several if neither the hints, the time zone nor their sizes can tell."""
    found = towns_named(city.name or "")
    boxes = [_box_around(lat, lon) for lat, lon in found.select("lat", "lon").rows()]
    fits = [pl.Series([_share(spots, box) >= HINT_SHARE for box in boxes]) for spots in hints]
    fits.append(found["timezone"].eq_missing(city.timezone or ""))
    found = found.filter(next((fit for fit in fits if fit.any()), True))
    is_rival = distance_m(_LAT, _LON, _LAT.first(), _LON.first()) > CORE_RADIUS_M
    rivals = found.filter(is_rival, CLEAR_LEAD * pl.col("weight") > pl.col("weight").first())
    return found if len(rivals) else found.head(1)


def town_of_tags(names: Iterable[str]) -> str | None:
    """The first place tag that names one town, as `Nairobi, Kenya` and `Kilimani, Nairobi` both do."""
    for name in names:
        for part in (name, name.partition(",")[2]):
            with suppress(PgentError):
                if len(meant := towns_meant(CitySettings(name=part))) == 1:
                    return town_label(meant.row(0, named=True), with_state=True)
    return None


def is_tag_within(name: str, box: Edges) -> bool:
    """Whether a place tag's name, or its part after the first comma, may mean a town in the box."""
    for part in (name, name.partition(",")[2]):
        with suppress(PgentError):
            if len(towns_named(part).filter(holds(box, _LAT, _LON))):
                return True
    return False


def cities_among(located: pl.DataFrame) -> Iterator[tuple[City, pl.DataFrame]]:
    """The cities that these positions lie in, busiest first, each with its rows."""
    while len(located):
        city = _busiest(_spots(located))
        within = holds(city.box, _LAT, _LON)
        yield city, located.filter(within)
        located = located.filter(~within)


def reach_of_crowd(located: pl.DataFrame, box: Edges) -> Edges | None:
    """How far the authors in a box reach each way, but for the first few. With under 40, the edges may cross."""
    lon = wrapped(_LON, middle(box)[1])
    within = located.filter(holds(box, _LAT, _LON))
    reach = within.group_by("user_id").agg(west=lon.min(), south=_LAT.min(), east=lon.max(), north=_LAT.max())
    if len(reach) < EDGE_AUTHORS:
        return None
    rank = max(EDGE_AUTHORS, len(reach) // 100)
    west, south = (reach[edge].sort()[rank - 1] for edge in ("west", "south"))
    east, north = (reach[edge].sort()[-rank] for edge in ("east", "north"))
    return wrapped(west), south, wrapped(east), north


def name_of(box: Edges) -> str | None:
    """The town that the box was drawn around, else the biggest in it, else the biggest nearby."""
    near = towns_near(box, CORE_RADIUS_M, _TOWN_COLUMNS)
    inside = near.filter(holds(box, _LAT, _LON)).to_dicts()
    drawn = [(town, _box_around(town["lat"], town["lon"])) for town in inside]
    kept = [(town, sum(map(operator.eq, own, box))) for town, own in drawn if covers(box, own)]
    central = [town for least in (4, 3) for town, edges in kept if edges >= least]
    return next(map(town_label, (*central, *inside, *near.head(1).to_dicts())), None)


def zone_of(box: Edges) -> str:
    lat, lon = centre(box)
    return get_tz(lon, lat)


def looks_swapped(box: Edges, stated_zone: str | None) -> bool:
    """Whether the box lies in the stated zone, or else among people, only when its axes are exchanged."""
    west, south, east, north = box
    if max(abs(west), abs(east)) > 90:
        return False
    swapped = south, west, north, east
    here, there = zone_of(box), zone_of(swapped)
    if stated_zone:
        return here != there == stated_zone
    is_at_sea = here.startswith(_AT_SEA) and not there.startswith(_AT_SEA)
    return is_at_sea or _people_in(swapped) > _SWAP_LEAD * max(_people_in(box), _FEW_PEOPLE)


def _spots(located: pl.DataFrame) -> pl.DataFrame:
    """Weigh cells by their authors. Each author weighs 1 in all, which keeps a bot from choosing the city."""
    cells = located.lazy().select("user_id", _CELL).unique()
    return _heaviest(cells.with_columns(weight=1_000_000 // pl.len().over("user_id").cast(pl.Int64)))


def _heaviest(weighted: pl.LazyFrame) -> pl.DataFrame:
    """Sum the weights by cell, heaviest first."""
    cells = weighted.select(_CELL, "weight").group_by("lat", "lon").agg(pl.sum("weight"))
    return cells.sort("weight", "lat", "lon", descending=True).collect()


def _city_of_posts(located: pl.DataFrame, earlier: Edges | None) -> City:
    def busiest_in(box: Edges | None) -> City:
        within = located.filter(holds(box, _LAT, _LON)) if box else located
        return _busiest(_spots(within if within["user_id"].n_unique() >= SETTLING_AUTHORS else located))

    first = busiest_in(earlier)
    city = _holding(first, located)
    # The authors who moved an edge may be the city's heart, as they would have been had their posts come first.
    return _holding(busiest_in(city.box), located) if earlier and city != first else city


def _holding(city: City, located: pl.DataFrame) -> City:
    """Move the edges out for as long as that takes in more of the same crowd, as along a coast."""
    lon = city.middle[1]

    def outwards(box: Edges) -> np.ndarray:
        """The edges in tenths of a degree, signed so that more is further out."""
        west, south, east, north = in_tenths(box)
        return np.rint(10 * np.array([-wrapped(west, lon), -south, wrapped(east, lon), north])).astype(int)

    box, widest = city.box, outwards(_box_around(*city.middle, WIDEST_RADIUS_M))
    while reach := reach_of_crowd(located, _padded(box, EDGE_MARGIN_M)):
        wider = outwards(_padded(reach, EDGE_MARGIN_M)).clip(outwards(box), widest)
        if (wider == outwards(box)).all():
            break
        west, south, east, north = (wider * [-1, -1, 1, 1] / 10).tolist()
        box = round(wrapped(west), 1), south, round(wrapped(east), 1), north
    return replace(city, box=box)


def _busiest(spots: pl.DataFrame) -> City:
    blocks = (
        spots.group_by(row=(_LAT * 10).floor(), column=(_LON * 10).floor())
        .agg(_LAT.first(), _LON.first(), pl.sum("weight"))
        .sort("weight", "lat", "lon", descending=True)
    )
    pairs = blocks.head(_BUSY_CELLS).join(blocks, how="cross", suffix="_near", maintain_order="left")
    closeness = 1 - distance_m(_LAT, _LON, pl.col("lat_near"), pl.col("lon_near")) / CORE_RADIUS_M
    crowds = pairs.group_by("lat", "lon", maintain_order=True).agg((pl.col("weight_near") * closeness.clip(0)).sum())
    lat, lon, _ = crowds.row(crowds["weight_near"].round().arg_max() or 0)
    zone = get_tz(lon, lat)
    near = towns_near((lon, lat, lon, lat), CORE_RADIUS_M, _TOWN_COLUMNS)
    # A bigger town across a border, as Shenzhen is from Hong Kong, is another city.
    near = near if zone.startswith(_AT_SEA) else near.filter(timezone=zone)
    return _around(near.row(0, named=True)) if len(near) else City(None, _box_around(lat, lon), zone, (lat, lon))


def _around(town: dict[str, Any]) -> City:
    point = town["lat"], town["lon"]
    return City(town_label(town), _box_around(*point), town["timezone"], point)


def _box_around(lat: float, lon: float, radius_m: float = CITY_RADIUS_M) -> Edges:
    return in_tenths(_padded((lon, lat, lon, lat), radius_m))


def _padded(box: Edges, metres: float) -> Edges:
    west, south, east, north = box
    up = metres / METRES_PER_DEGREE
    across = up / max(math.cos(math.radians((south + north) / 2)), 0.1)
    return wrapped(west - across), max(south - up, -90), wrapped(east + across), min(north + up, 90)


def _share(spots: pl.DataFrame, box: Edges) -> float:
    return spots.select(pl.col("weight").filter(holds(box, _LAT, _LON)).sum() / pl.sum("weight")).item()


def _people_in(box: Edges) -> int:
    return towns().filter(holds(box, _LAT, _LON)).select(pl.sum("population")).collect().item()
