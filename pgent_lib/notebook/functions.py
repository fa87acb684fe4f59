"""The public functions. A box or time zone that the settings leave open is found as the pipeline finds it."""

import datetime as dt
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
import shapely

from pgent_lib.catalog.counts import COUNTS, UNITS
from pgent_lib.core.errors import PgentError
from pgent_lib.core.posts import geotagged, untagged
from pgent_lib.core.slots import number_of, week_of
from pgent_lib.counts.areas import Areas, cells_as_areas, for_city, hexagons
from pgent_lib.counts.evidence import Evidence, Selection, from_geocodes, from_mentions, select_posts
from pgent_lib.counts.exact import count_authors
from pgent_lib.counts.names import read_names
from pgent_lib.counts.periods import asked_periods
from pgent_lib.counts.prior import Ground, usual_points
from pgent_lib.counts.query import Query
from pgent_lib.counts.units import areas_for_names, covers_city, units_called, units_of_box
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
from pgent_lib.places.regions import region_in_force
from pgent_lib.settings import Settings

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


def read_posts(*inputs: Input, settings: Settings | None = None) -> pl.DataFrame:
    """The posts in files, folders, globs or frames, each once, as `pgent ingest` would store them."""
    return posts_in(inputs, settings or Settings())


def read_places(
    *inputs: Input,
    name_column: str | None = None,
    settings: Settings | None = None,
    encoding: str | None = None,
    datum: str | None = None,
) -> pl.DataFrame:
    """The named places in gazetteer files or frames."""
    return places_in(inputs, None, name_column, settings, encoding=encoding, datum=datum)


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
    of: str | None = None,
    region: str | Sequence[str] = (),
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
    stated = {"of": of, "period": period, "topic": topic, "first_day": first_day, "last_day": last_day, "per": per}
    stated |= {"by": by if isinstance(by, str) else "areas", "labels": "labels", "label_values": label_values}
    query, settings = Query.parse(stated, "the counts"), Settings.model_validate(settings or {})
    if region:
        named = settings.mentions.model_copy(update={"region": (region,) if isinstance(region, str) else tuple(region)})
        settings = settings.model_copy(update={"mentions": named})
    study = study_of(posts, places, settings, query.of or (None if geocodes is None else "written"))
    city, own = study.settings.city, study.posts.remove("is_repost")
    query = query.settled(has_city=bool(city.bbox), is_own_set=query.by.lower() in UNITS and Path(query.by).is_file())
    polygons = None if query.unit or are_hexagons(by) else polygons_in(by, name_column)
    table = None if labels is None else labels_in(labels, label_column, study.posts, study.settings)
    selection = select_posts(own, query.topic, table, query.label_values)
    if query.counts_names:
        evidence, usual = _named(own, selection, query.of or "", study), None
    else:
        guesses = _geocodes(study) if geocodes is None else _as_stored(geocodes)
        listed = find_not_places(geotagged(study.posts), study.places, study.settings)
        evidence = from_geocodes(own, selection, guesses, listed, city.area)
        usual = usual_points(evidence.geotags, Ground(study.places, city.area))
    areas = _areas(query, polygons, evidence, study.settings)
    for remark in filter(None, [areas.about_floor(), areas.about_overlaps()]):
        warnings.warn(remark, stacklevel=2)
    archive = range(number_of(study.slots[0]), number_of(study.slots[-1]) + 1)
    periods = asked_periods(query.period, query.first_day, query.last_day, archive)
    rows = count_authors(evidence, usual, areas, per, periods, archive, archive, city.zone)
    return rows.with_columns(of=pl.lit(query.of)).select(name for name in COUNTS.names if name in [*rows.columns, "of"])


def _named(posts: pl.DataFrame, selection: Selection, of: str, study: Study) -> Evidence:
    places, settings = study.places if len(study.places) else None, study.settings
    mentions = read_names(posts, of, region_in_force(settings), places, settings.mentions.weights_file)
    return from_mentions(posts, selection, of, mentions, places)


def _areas(query: Query, polygons: Areas | None, evidence: Evidence, settings: Settings) -> Areas:
    if evidence.names and not covers_city(query, settings.city.bbox):
        return areas_for_names(query, polygons, region_in_force(settings), evidence.names.places)
    box = settings.city.area
    if query.unit:
        return units_of_box(query.unit, box)
    return for_city(polygons or hexagons(query.h3_resolution or "", box), box)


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
    if isinstance(by, str) and by in UNITS and not Path(by).is_file():
        areas = units_called(by, names)
    else:
        areas = cells_as_areas(by, names) if are_hexagons(by) else polygons_in(by, name_column)
    if unknown := sorted({*names} - {*areas.names}):
        raise PgentError(
            f"The areas have none called {unknown[0]!r}. Give the areas and name_column that were counted by."
        )
    outlines = dict(zip(areas.names, areas.shapes, strict=True))
    return np.array([outlines.get(name) for name in table["area"]], object)
