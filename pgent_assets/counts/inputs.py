"""Reading what counts need from a home: the city, the areas, the posts, and their labels and mentions."""

import datetime as dt
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import polars as pl

from pgent_assets.home import clips, input_state
from pgent_assets.home.store import Store
from pgent_lib.catalog.counts import AREAS, COUNTS, UNITS
from pgent_lib.catalog.posts import IS_COUNTED, SEEN
from pgent_lib.core.boxes import Edges
from pgent_lib.core.errors import PgentError
from pgent_lib.counts.areas import MAX_AREAS, Areas, expected_hexagons, for_city, h3_level, hexagons, read_areas
from pgent_lib.counts.names import FIELDS, IDENTITY, Mentions
from pgent_lib.counts.query import Query
from pgent_lib.counts.scale import PLACE_COLUMNS
from pgent_lib.counts.units import areas_for_names, covers_city, units_of_box
from pgent_lib.places.city_lookup import require_box
from pgent_lib.reading.label_files import Labels, read_labels
from pgent_lib.settings import CitySettings

WHOLE_BOX_HEXAGONS = 4_000
Q = TypeVar("Q", bound=Query)


def settled(store: Store, query: Q) -> Q:
    """The query with the home's defaults. A file or a stored set that is called `region` stays the user's own."""
    is_own_set = query.by.lower() in UNITS and (Path(query.by).is_file() or query.by in _stored_sets(store))
    query = query.settled(has_city=not store.settings.is_regional, is_own_set=is_own_set)
    if not query.counts_names:
        input_state.require_city(store, "Counting where posts were written")
    return query


def city_of(store: Store) -> CitySettings:
    """In a region's home it has only a time zone."""
    if not input_state.posts_are_current(store):
        raise PgentError("Counting needs posts, which is missing or stale. Materialize it, or use `pgent run`.")
    city = input_state.city_of_posts(store)
    if not store.settings.is_regional:
        require_box(store, city)
    return city


def read_posts(store: Store, columns: Sequence[str], where: str = "true", **arguments: object) -> pl.DataFrame:
    """The posts that count, with their known position as `lat` and `lon`."""
    rows = f"SELECT {SEEN} FROM posts WHERE {IS_COUNTED} AND {where}"
    return store.frame(f"SELECT {', '.join(columns)} FROM ({rows})", **arguments)


def read_mentions(store: Store, of: str, slots: Sequence[dt.datetime]) -> Mentions:
    """The stored mentions of those slots."""
    place, stated = f"hash({', '.join(IDENTITY)}) AS place", {"field": FIELDS[of], "slots": list(slots)}
    rows = "FROM mentions WHERE field = $field AND lat IS NOT NULL AND slot IN (SELECT unnest($slots::TIMESTAMP[]))"
    return Mentions(
        store.frame(f"SELECT post_id, {place}, confidence {rows}", **stated),
        store.frame(f"SELECT {place}, * FROM (SELECT DISTINCT {', '.join(PLACE_COLUMNS)} {rows})", **stated),
    )


def labels_of(store: Store, query: Query) -> tuple[Labels | None, str | None]:
    """The query's labels, and how they fit the posts, in words."""
    if not query.labels:
        return None, None
    labels = read_labels(Path(query.labels).expanduser(), query.label_column, store.settings.reading)
    unmatched = store.value(f"SELECT count(*) FROM labels ANTI JOIN posts USING ({labels.key})", labels=labels.rows)
    return labels, labels.about(unmatched)


def polygons_of(store: Store, query: Query) -> Areas | None:
    """The file or the stored set that `by` names. None for H3 cells and the built-in gazetteer's units."""
    by = query.by
    if query.h3_resolution is not None or query.unit:
        return None
    if (file := Path(by).expanduser()).is_file():
        areas = read_areas(file, name_column=query.name_column, layer=query.layer)
        if areas.shapeless:
            store.tell(f"Rows of {file.name} that have no polygon, and so make no area: {areas.shapeless:,}.")
        return areas
    if by not in (stored := _stored_sets(store)):
        raise PgentError(
            f"There is no file {by}, and no stored set of areas has that name. Give --by a file of polygons, H3 cells "
            f"such as h3:8, {', '.join(UNITS)}, or a stored set: {', '.join(stored) or 'none yet'}."
        )
    areas = Areas.from_frame(by, store.frame(f"FROM {AREAS} WHERE area_set = $name", name=by))
    return replace(areas, clipped_to=clips.require_cover(store, "areas", by, input_state.city_of_posts(store).bbox))


def _stored_sets(store: Store) -> list[str]:
    """The stored units of the gazetteer are those that somebody named, so they are never counted by again."""
    return [name for (name,) in store.rows(f"SELECT DISTINCT area_set FROM {AREAS} WHERE place_id IS NULL ORDER BY 1")]


def areas_in(
    query: Query,
    polygons: Areas | None,
    box: Edges | None,
    busy_boxes: Callable[[], Iterator[Edges]],
    region: Sequence[str] = (),
    named: pl.DataFrame | None = None,
) -> Areas:
    """The areas to count by. Counts of names need the region, and exact ones give the places that are `named`."""
    if box and covers_city(query, box):
        areas = for_city(polygons or _laid_over(query, box, busy_boxes), box)
    else:
        areas = areas_for_names(query, polygons, region, named)
    if query.per:
        areas.denominators(query.per)  # a wrong column is refused before any work
    return replace(areas, name=query.save_as or areas.name)


def _laid_over(query: Query, box: Edges, busy_boxes: Callable[[], Iterator[Edges]]) -> Areas:
    """The units at a city, or H3 cells: over its box or, where that takes thousands, over a busy part."""
    if query.unit:
        return units_of_box(query.unit, box)
    level = h3_level(query.h3_resolution or "")
    parts = list(busy_boxes()) if expected_hexagons(level, box) > WHOLE_BOX_HEXAGONS else [box]
    return hexagons(level, next((part for part in parts if expected_hexagons(level, part) <= MAX_AREAS), parts[-1]))


def store_areas(store: Store, areas: Areas) -> None:
    """Replace the set of that name. Exact counts by its old outlines go with them."""
    rows, its = areas.to_frame(), "WHERE area_set = $name"
    stored = store.frame(f"SELECT area, shape, numbers, place_id FROM {AREAS} {its} ORDER BY area", name=areas.name)
    clips.record(store, "areas", areas.name, areas.clipped_to)
    if stored.equals(rows):
        return
    with store.transaction():
        is_redrawn = not stored.drop("numbers").equals(rows.drop("numbers"))
        if is_redrawn and store.rows(f"FROM {COUNTS} {its} LIMIT 1", name=areas.name):
            store.execute(f"DELETE FROM {COUNTS}")
            store.set_meta("warehouse", f"{COUNTS.name}_fingerprint", "")
        store.execute(f"DELETE FROM {AREAS} {its}", name=areas.name)
        store.insert(AREAS, rows.with_columns(area_set=pl.lit(areas.name)))
