"""A city to learn from."""

from pathlib import Path
from typing import NamedTuple

import polars as pl

from pgent_lib.core.errors import PgentError
from pgent_lib.core.posts import geotagged, inside, prepare_posts
from pgent_lib.events.not_places import real_places
from pgent_lib.places.city import complete_city
from pgent_lib.places.gazetteer import read_places
from pgent_lib.settings import CitySettings, Settings


class City(NamedTuple):
    geotags: pl.DataFrame  # inside the city, and neither on a town tag nor by a bot
    places: pl.DataFrame | None
    settings: Settings


def read_city(folder: Path) -> City:
    """The folder holds `posts.parquet`, and may hold `places.parquet` and a zone's name in `timezone`."""
    posts, places, zone = (folder / name for name in ("posts.parquet", "places.parquet", "timezone"))
    if not posts.is_file():
        raise PgentError(f"{folder} holds no posts.parquet. Give each city a folder with its posts in that file.")
    frame = pl.read_parquet(posts)
    city = CitySettings(timezone=zone.read_text().strip() if zone.is_file() else None)
    city = complete_city(city, geotagged(prepare_posts(frame, city.zone)))
    if city.bbox is None:
        raise PgentError(f"No post in {posts} has a geotag, and the weights are learnt from those that do.")
    gazetteer, settings = read_places(places, city.area) if places.is_file() else None, Settings(city=city)
    geotags = geotagged(prepare_posts(frame, city.zone)).filter(inside(city.area))
    return City(real_places(geotags, gazetteer, settings), gazetteer, settings)
