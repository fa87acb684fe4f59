"""Small archives, and the ranker's stages in a row."""

import datetime as dt

import polars as pl

from pgent_lib.core.geometry import HIT_M, distance_m
from pgent_lib.core.posts import geotagged, prepare_posts, untagged
from pgent_lib.core.slots import week_of
from pgent_lib.events.slot_events import find_slot_events
from pgent_lib.filters.not_place_detection import filter_geotags
from pgent_lib.matching.geocoding import fit_models, geocode
from pgent_lib.settings import Settings
from pgent_lib.synthetic import BOX, ZONE, make_city

BOT = "bot_9"
NOON = dt.datetime(2024, 1, 3, 1, tzinfo=dt.UTC)
ZOO, BEACH, HOME, ABROAD = (-37.784, 144.951), (-37.868, 144.974), (-37.7, 145.1), (48.1, 11.5)


def configured(detect=False, **matching):
    """Detecting town tags and bots has its own tests and would take half the time here, so the bot is listed by id."""
    return Settings(
        city={"timezone": ZONE, "bbox": BOX}, not_places={"detect": detect, "bots": [BOT]}, matching=matching
    )


def city_with_bot(days, authors, **options):
    return make_city(days, authors, **options).with_columns(pl.col("user_id").replace(f"synthetic_{authors}", BOT))


def inputs(posts, slots, settings, places=None):
    geotags = filter_geotags(geotagged(posts), places, settings)
    models = fit_models(geotags, sorted({week_of(slot) for slot in slots}), settings, places)
    return untagged(posts), geotags, find_slot_events(geotags, slots, settings), models


def run(posts, slots=None, places=None, **matching):
    slots = posts["slot"].unique().sort().to_list() if slots is None else slots
    settings = configured(**matching)
    return geocode(*inputs(posts, slots, settings, places), slots, settings, places).sort("post_id")


def table(*rows):
    """Posts from (author, hours before noon, text, place). The author and the position make the id."""
    records = [
        (f"{author}{n}", author, NOON - dt.timedelta(hours=hours), text, *(place or (None, None)))
        for n, (author, hours, text, place) in enumerate(rows)
    ]
    schema = ["post_id", "user_id", "created_at", "text", "lat", "lon"]
    return prepare_posts(pl.DataFrame(records, schema, orient="row"), ZONE)


def crowd(text, place, hours=24, size=30):
    return [(f"{place}{hours}-{n}", hours + n / 100, text, place) for n in range(size)]


def answer(geocodes, author):
    return geocodes.filter(pl.col("post_id").str.starts_with(author)).row(-1, named=True)


def is_at(row, place):
    return pl.select(distance_m(*map(pl.lit, (row["lat"], row["lon"], *place)))).item() <= HIT_M


def scored(geocodes, city):
    """The hit rate, and the calibration error in ten bands of confidence."""
    rows = geocodes.join(city.select("post_id", "true_lat", "true_lon"), on="post_id").select(
        "confidence", hit=distance_m(*map(pl.col, ["lat", "lon", "true_lat", "true_lon"])) <= HIT_M
    )
    gaps = rows.group_by((pl.col("confidence") * 10).floor()).agg(gap=(pl.col("hit") - pl.col("confidence")).sum())
    return rows["hit"].mean(), gaps["gap"].abs().sum() / len(rows)
