"""What a home would hold before its first stage: the posts, the gazetteer and the city."""

import datetime as dt
from typing import NamedTuple

import duckdb
import polars as pl

from pgent_lib.catalog.posts import POSTS
from pgent_lib.core.boxes import spelled
from pgent_lib.core.errors import PgentError
from pgent_lib.core.posts import inside, prepare_posts
from pgent_lib.core.session import Session
from pgent_lib.notebook.inputs import Input, places_in, posts_in
from pgent_lib.places.city_lookup import find_city, require_box
from pgent_lib.settings import Settings


class Study(NamedTuple):
    posts: pl.DataFrame
    places: pl.DataFrame  # inside the city
    settings: Settings  # with the city's box and zone

    @property
    def slots(self) -> list[dt.datetime]:
        return self.posts["slot"].unique().sort().to_list()


def study_of(posts: Input, places: Input, settings: Settings | None) -> Study:
    """It refuses inputs with which nothing could be placed."""
    if posts is None and places is None:
        raise PgentError("Give posts with geotags, a gazetteer as `places=`, or both.")
    settings = Settings.model_validate(settings or {})
    read = POSTS.schema().to_frame() if posts is None else posts_in(posts, settings)
    with duckdb.connect() as connection:
        session = Session(connection)
        connection.register("posts", read.drop("text").to_arrow())
        connection.register("places", places_in(None, None).to_arrow())
        # If the posts tell the city, a country's gazetteer is clipped as it is read. A name may need its help.
        city = settings.city if settings.city.name else find_city(session, "posts", settings.city)
        gazetteer = places_in(places, city.bbox)
        _require_evidence(read, gazetteer)
        connection.register("places", gazetteer.select("lat", "lon").to_arrow())
        city = find_city(session, "posts", city)
        box = require_box(session, city)
    prepared, gazetteer = prepare_posts(read, city.zone), gazetteer.filter(inside(box))
    if gazetteer.is_empty() and not prepared.select(inside(box).any()).item():
        raise PgentError(
            f"No geotag lies inside the city's box, {spelled(box)}, and no place of a gazetteer does. Correct the "
            "setting city.name or city.bbox, and check that latitude and longitude are not swapped."
        )
    return Study(prepared, gazetteer, settings.model_copy(update={"city": city}))


def _require_evidence(posts: pl.DataFrame, gazetteer: pl.DataFrame) -> None:
    if gazetteer.is_empty() and not (posts["lat"].count() or posts["venue_lat"].count()):
        raise PgentError(
            "None of the posts has a geotag, and there is no gazetteer, so nothing tells where any place is. "
            "Give a file or a table of the city's place names as `places=`."
        )
