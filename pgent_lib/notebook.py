"""From a Polars frame of posts to seeds, events and geocodes, in memory. The results are private.

A frame of posts has post_id, user_id, created_at, text, lat and lon. An area or time zone that the settings leave
open is taken from the geotags.
"""

import datetime as dt
import warnings
from pathlib import Path

import polars as pl

from pgent_lib.arrivals.loading import load_posts
from pgent_lib.core.errors import PgentError
from pgent_lib.core.posts import geotagged, prepare_posts, untagged
from pgent_lib.core.slots import week_of
from pgent_lib.events import seeds
from pgent_lib.events.detection import detect_events
from pgent_lib.events.summary import describe_events
from pgent_lib.matching import geocoding
from pgent_lib.matching.models import fit_models
from pgent_lib.places.city import complete_city
from pgent_lib.settings import Settings

_NEEDED = ("post_id", "user_id", "created_at", "text", "lat", "lon")


def read_posts(*files: str | Path, settings: Settings | None = None) -> pl.DataFrame:
    """The posts in files, folders or globs of any known format, each once, as `pgent ingest` would store them."""
    posts, rejected, notes, _ = load_posts(files, settings or Settings())
    for note in notes + [f"{len(rejected):,} rows were rejected. `pgent ingest` lists them."] * (len(rejected) > 0):
        warnings.warn(note, stacklevel=2)
    return posts


def find_seeds(posts: pl.DataFrame, settings: Settings | None = None) -> pl.DataFrame:
    """The city's busy places as of each week: week, seed_id, lat, lon, density, separation_m."""
    posts, slots, settings = _prepare(posts, settings)
    return seeds.find_seeds(geotagged(posts), sorted(set(map(week_of, slots))), settings)


def find_events(posts: pl.DataFrame, settings: Settings | None = None) -> pl.DataFrame:
    """The clusters that have burst keywords, busiest first, with the list `keywords`."""
    posts, slots, settings = _prepare(posts, settings)
    events = detect_events(geotagged(posts), slots, settings)
    return describe_events(events.clusters, events.vectors)


def geocode(posts: pl.DataFrame, settings: Settings | None = None) -> pl.DataFrame:
    """The rows of the `geocodes` table: post_id, slot, lat, lon, confidence and the candidates."""
    posts, slots, settings = _prepare(posts, settings)
    geotags = geotagged(posts)
    models = fit_models(geotags, sorted(set(map(week_of, slots))), settings)
    events = detect_events(geotags, slots, settings)
    return geocoding.geocode(untagged(posts), geotags, events, models, slots, settings)


def _prepare(posts: pl.DataFrame, settings: Settings | None) -> tuple[pl.DataFrame, list[dt.datetime], Settings]:
    if missing := [name for name in _NEEDED if name not in posts]:
        raise PgentError(f"The frame has no column {', '.join(missing)}. Rename its columns, or use read_posts.")
    if not isinstance(posts["created_at"].dtype, pl.Datetime) or posts.schema["created_at"].time_zone is None:  # type: ignore[attr-defined]
        raise PgentError("created_at must be a datetime with a time zone. Set one with dt.replace_time_zone.")
    if posts["post_id"].is_duplicated().any() or any(posts[name].has_nulls() for name in _NEEDED[:3]):
        raise PgentError("Every post needs its own post_id, a user_id and a time. Drop repeated and incomplete rows.")
    lat, lon = (pl.col(name).cast(pl.Float64).fill_nan(None) for name in ("lat", "lon"))
    is_geotag = (lat.abs() <= 90) & (lon.abs() <= 180) & ((lat != 0) | (lon != 0))
    posts = posts.with_columns(lat=pl.when(is_geotag).then(lat), lon=pl.when(is_geotag).then(lon))
    if not posts["lat"].count():
        raise PgentError("None of the posts has a geotag, and places are learned from those that do.")
    settings = settings or Settings()
    settings = settings.model_copy(update={"city": complete_city(settings.city, posts.drop_nulls("lat"))})
    posts = prepare_posts(posts, settings.city.zone)
    return posts, posts["slot"].unique().sort().to_list(), settings
