"""Reading what counts need from a home: the city, the areas, the posts and their labels."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from pgent_assets.home import clips, input_state
from pgent_assets.home.store import Store
from pgent_lib.catalog.counts import AREAS, COUNTS
from pgent_lib.catalog.posts import SEEN
from pgent_lib.core.boxes import Edges
from pgent_lib.core.errors import PgentError
from pgent_lib.counts.areas import MAX_AREAS, Areas, expected_hexagons, for_city, h3_level, hexagons, read_areas
from pgent_lib.counts.query import Query
from pgent_lib.places.city_lookup import require_box
from pgent_lib.reading.label_files import Labels, read_labels
from pgent_lib.settings import CitySettings

COUNTED = "NOT is_repost AND NOT geo_scrubbed"  # a condition on a row of posts
WHOLE_BOX_HEXAGONS = 4_000


def city_of(store: Store) -> CitySettings:
    if not input_state.posts_are_current(store):
        raise PgentError("Counting needs posts, which is missing or stale. Materialize it, or use `pgent run`.")
    require_box(store, city := input_state.city_of_posts(store))
    return city


def read_posts(store: Store, columns: Sequence[str], where: str = "true", **arguments: object) -> pl.DataFrame:
    """The posts that count, with their known position as `lat` and `lon`."""
    rows = f"SELECT {SEEN} FROM posts WHERE {COUNTED} AND {where}"
    return store.frame(f"SELECT {', '.join(columns)} FROM ({rows})", **arguments)


def labels_of(store: Store, query: Query) -> tuple[Labels | None, str | None]:
    """The query's labels, and how they fit the posts, in words."""
    if not query.labels:
        return None, None
    labels = read_labels(Path(query.labels).expanduser(), query.label_column, store.settings.reading)
    unmatched = store.value(f"SELECT count(*) FROM labels ANTI JOIN posts USING ({labels.key})", labels=labels.rows)
    return labels, labels.about(unmatched)


def polygons_of(store: Store, query: Query) -> Areas | None:
    """The file or the stored set that `by` names. None for H3 cells."""
    by = query.by
    if query.h3_resolution is not None:
        return None
    if (file := Path(by).expanduser()).is_file():
        areas = read_areas(file, name_column=query.name_column, layer=query.layer)
        if areas.shapeless:
            store.tell(f"Rows of {file.name} that have no polygon, and so make no area: {areas.shapeless:,}.")
        return areas
    stored = [name for (name,) in store.rows(f"SELECT DISTINCT area_set FROM {AREAS} ORDER BY ALL")]
    if by not in stored:
        raise PgentError(
            f"There is no file {by}, and no stored set of areas has that name. Give --by a file of polygons, H3 cells "
            f"such as h3:8, or a stored set: {', '.join(stored) or 'none yet'}."
        )
    areas = Areas.from_frame(by, store.frame(f"FROM {AREAS} WHERE area_set = $name", name=by))
    return replace(areas, clipped_to=clips.require_cover(store, "areas", by, input_state.city_of_posts(store).bbox))


def areas_in(query: Query, polygons: Areas | None, box: Edges, busy_boxes: Callable[[], Iterator[Edges]]) -> Areas:
    """The polygons that suit the city, or H3 cells: over its box or, where that takes thousands, over a busy part."""
    if polygons is None:
        level = h3_level(query.h3_resolution or "")
        parts = list(busy_boxes()) if expected_hexagons(level, box) > WHOLE_BOX_HEXAGONS else [box]
        polygons = hexagons(
            level, next((part for part in parts if expected_hexagons(level, part) <= MAX_AREAS), parts[-1])
        )
    areas = replace(for_city(polygons, box), name=query.save_as or polygons.name)
    if query.per:
        areas.denominators(query.per)  # a wrong column is refused before any work
    return areas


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
