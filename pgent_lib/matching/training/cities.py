"""A city to learn from."""

from pathlib import Path
from typing import NamedTuple

import polars as pl

from pgent_lib.core.errors import PgentError
from pgent_lib.core.posts import geotagged, inside, prepare_posts
from pgent_lib.events.not_places import real_places
from pgent_lib.places.city import complete_city
from pgent_lib.places.gazetteer import read_places
from pgent_lib.places.settings import CitySettings
from pgent_lib.settings import Settings


class City(NamedTuple):
    geotags: pl.DataFrame  # inside the city, and neither on a town tag nor by a bot
    places: pl.DataFrame | None
    settings: Settings


def read_city(folder: Path) -> City:
    posts, places, settings = read_folder(folder)
    geotags = real_places(geotagged(posts).filter(inside(settings.city.area)), places, settings)
    if geotags.is_empty():
        raise PgentError(f"No post in {folder} has a geotag, and the weights are learnt from those that do.")
    return City(geotags, places, settings)


def read_folder(folder: Path) -> tuple[pl.DataFrame, pl.DataFrame | None, Settings]:
    """The folder holds `posts.parquet`, and may hold `places.parquet` and a zone's name in `timezone`."""
    posts, gazetteer, zone = (folder / name for name in ("posts.parquet", "places.parquet", "timezone"))
    if not posts.is_file():
        raise PgentError(f"{folder} holds no posts.parquet. Give each city a folder with its posts in that file.")
    frame, places = pl.read_parquet(posts), read_places(gazetteer) if gazetteer.is_file() else None
    city = CitySettings(timezone=zone.read_text().strip() if zone.is_file() else None)
    city = complete_city(city, geotagged(prepare_posts(frame, city.zone)), places)
    if city.bbox is None:
        raise PgentError(f"No post in {folder} has a geotag, and the weights are learnt from those that do.")
    return prepare_posts(frame, city.zone), places, Settings(city=city)
