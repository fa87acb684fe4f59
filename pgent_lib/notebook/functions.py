"""The public functions. A box or time zone that the settings leave open is found as the pipeline finds it."""

import datetime as dt
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
import shapely

from pgent_lib.catalog.counts import COUNTS, H3
from pgent_lib.core.errors import PgentError
from pgent_lib.core.posts import geotagged, untagged
from pgent_lib.core.slots import number_of, week_of
from pgent_lib.counts.areas import cells_as_areas, for_city, hexagons
from pgent_lib.counts.evidence import from_geocodes, select_posts
from pgent_lib.counts.exact import count_authors
from pgent_lib.counts.periods import asked_periods
from pgent_lib.counts.prior import Ground, usual_points
from pgent_lib.counts.query import Query
from pgent_lib.events import seeds
from pgent_lib.events.slot_events import find_slot_events, heaviest_keywords
from pgent_lib.filters.not_place_detection import filter_geotags, find_not_places
from pgent_lib.geoparsing.geoparser import Geoparser
from pgent_lib.geoparsing.region import find_region
from pgent_lib.matching.fitted_matcher import FittedMatcher
from pgent_lib.matching.geocoding import GEOCODES
from pgent_lib.notebook.inputs import (
    Input,
    Study,
    are_hexagons,
    labels_in,
    places_in,
    polygons_in,
    posts_in,
    study_of,
    text_rows_in,
)
from pgent_lib.settings import Settings

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


def read_posts(*inputs: Input, settings: Settings | None = None) -> pl.DataFrame:
    """The posts in files, folders, globs or frames, each once, as `pgent ingest` would store them."""
    return posts_in(inputs, settings or Settings())


def read_places(*inputs: Input, name_column: str | None = None, settings: Settings | None = None) -> pl.DataFrame:
    """The named places in gazetteer files or frames."""
    return places_in(inputs, None, name_column, settings)


def find_seeds(posts: Input, settings: Settings | None = None) -> pl.DataFrame:
    """The city's busy places as of each week: week, seed_id, lat, lon, density, separation_m."""
    study = study_of(posts, None, settings)
    return seeds.find_seeds(_evidence(study), sorted(set(map(week_of, study.slots))), study.settings)


def find_events(posts: Input, settings: Settings | None = None) -> pl.DataFrame:
    """The clusters that have burst keywords, busiest first, with the list `keywords`."""
    study = study_of(posts, None, settings)
    events = find_slot_events(_evidence(study), study.slots, study.settings)
    key = ["slot", "cluster_id"]
    described = events.clusters.join(heaviest_keywords(events.vectors, key), on=key)
    return described.sort("authors", *key, descending=[True, False, False])


def geocode(posts: Input, settings: Settings | None = None, *, places: Input = None) -> pl.DataFrame:
    """The rows of the `geocodes` table."""
    return _geocodes(study_of(posts, places, settings))


def find_mentions(
    texts: Input, settings: Settings | None = None, *, places: Input = None, region: str | Sequence[str] = ()
) -> pl.DataFrame:
    """The table of `pgent mentions`, for a string, a sequence of strings, a frame or a `pathlib.Path`.

    A text that has no `post_id` gets its number, from 1. Without a region, it is found from the texts.
    """
    settings = settings or Settings()
    posts, weights_file = text_rows_in(texts, settings), settings.mentions.weights_file
    region = (
        [region] if isinstance(region, str) else region or settings.mentions.region or find_region(posts, weights_file)
    )
    gazetteer = None if places is None else places_in(places, None, settings=settings)
    return Geoparser(region, gazetteer, weights_file).mentions(posts)


def count_by_area(
    posts: Input,
    by: Input,
    settings: Settings | None = None,
    *,
    places: Input = None,
    geocodes: Input = None,
    period: str = "week",
    topic: str | Sequence[str] | None = None,
    first_day: dt.date | str | None = None,
    last_day: dt.date | str | None = None,
    name_column: str | None = None,
    labels: Input = None,
    label_column: str | None = None,
    label_values: str | Sequence[str] | None = None,
    per: str | None = None,
) -> pl.DataFrame:
    """The table of `pgent counts`. Give `geocodes` from `geocode` or a `Geocoder` to spare placing the posts again."""
    stated = {"period": period, "topic": topic, "first_day": first_day, "last_day": last_day, "per": per}
    query = Query.parse(stated | {"by": "areas", "labels": "labels", "label_values": label_values}, "the counts")
    study = study_of(posts, places, settings)
    city, own = study.settings.city, study.posts.remove("is_repost")
    areas = hexagons(by[len(H3) :], city.area) if are_hexagons(by) else polygons_in(by, name_column)
    areas = for_city(areas, city.area)
    if overlaps := areas.about_overlaps():
        warnings.warn(overlaps, stacklevel=2)
    table = None if labels is None else labels_in(labels, label_column, study.posts, study.settings)
    evidence = from_geocodes(
        own,
        select_posts(own, query.topic, table, query.label_values),
        _geocodes(study) if geocodes is None else _as_stored(geocodes),
        find_not_places(geotagged(study.posts), study.places, study.settings),
        city.area,
    )
    archive = range(number_of(study.slots[0]), number_of(study.slots[-1]) + 1)
    periods = asked_periods(query.period, query.first_day, query.last_day, archive)
    usual = usual_points(evidence.geotags, Ground(study.places, city.area))
    rows = count_authors(evidence, usual, areas, per, periods, archive, archive, city.zone)
    return rows.select(name for name in COUNTS.names if name in rows)


def _evidence(study: Study) -> pl.DataFrame:
    return filter_geotags(geotagged(study.posts), study.places, study.settings)


def _geocodes(study: Study) -> pl.DataFrame:
    return FittedMatcher(geotagged(study.posts), study.places, study.settings).place_posts(untagged(study.posts))


def _as_stored(geocodes: Input) -> pl.DataFrame:
    """Turn a geocoder's answers into rows of `geocodes`, dropping repeats and rows without a guess."""
    frame = pl.DataFrame(geocodes)
    if missing := sorted({*GEOCODES} - {"slot", "above_threshold", "place_name", *frame.columns}):
        raise PgentError(f"The geocodes lack {', '.join(missing)}. Give them as `geocode` or `predict` returned them.")
    frame = frame.drop_nulls("lat").unique("post_id", maintain_order=True)
    return frame.with_columns(pl.lit(None).alias(name) for name in GEOCODES if name not in frame).cast(GEOCODES)


def to_geopandas(table: pl.DataFrame, areas: Input = None, *, name_column: str | None = None) -> "GeoDataFrame":
    """Make a GeoDataFrame. A row's geometry is its `area` among `areas`, else its `shape`, else its point."""
    try:
        from geopandas import GeoDataFrame
    except ImportError:
        raise PgentError("to_geopandas needs the package geopandas. Install it with `pip install geopandas`.") from None
    geometry = _own(table) if areas is None else _outlines(table, areas, name_column)
    return GeoDataFrame(table.drop("shape", strict=False).to_pandas(), geometry=geometry, crs="EPSG:4326")


def _own(table: pl.DataFrame) -> np.ndarray:
    has_points = "lat" in table and "lon" in table
    if not (has_points or "shape" in table):
        raise PgentError(
            "The table has no positions. If it holds counts, give the areas too: to_geopandas(counts, by)."
        )
    geometry = shapely.from_wkb(table["shape"].to_numpy()) if "shape" in table else np.full(len(table), None)
    if has_points:
        points = table.select("lon", "lat").to_numpy()
        rows = shapely.is_missing(geometry) & ~np.isnan(points).any(axis=1)
        geometry[rows] = shapely.points(points[rows])
    return geometry


def _outlines(table: pl.DataFrame, by: Input, name_column: str | None) -> np.ndarray:
    if "area" not in table:
        raise PgentError("The table has no column `area`. For points, leave the areas out: to_geopandas(table).")
    names = table["area"].drop_nulls().unique().sort().to_list()
    areas = cells_as_areas(by, names) if are_hexagons(by) else polygons_in(by, name_column)
    if unknown := sorted({*names} - {*areas.names}):
        raise PgentError(
            f"The areas have none called {unknown[0]!r}. Give the areas and name_column that were counted by."
        )
    outlines = dict(zip(areas.names, areas.shapes, strict=True))
    return np.array([outlines.get(name) for name in table["area"]], object)
