"""The sets of areas that a home keeps under their names."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from pgent_assets.home.intake import city_of_posts, require_box
from pgent_assets.home.store import Store
from pgent_lib.catalog.counts import AREAS, COUNTS
from pgent_lib.catalog.events import IS_PLACE
from pgent_lib.catalog.posts import LAT, LON
from pgent_lib.core.boxes import Edges
from pgent_lib.core.errors import PgentError
from pgent_lib.counts.areas import Areas
from pgent_lib.counts.boundaries import MAX_AREAS, expected_hexagons, for_city, h3_level, hexagons, read_areas
from pgent_lib.counts.pattern import busy_boxes
from pgent_lib.counts.question import Question

WHOLE_BOX_HEXAGONS = 4_000


def find(store: Store, question: Question) -> Areas:
    """What `--by` names: H3 cells, a file or a stored set. It changes nothing."""
    by, box = question.by, require_box(store, city_of_posts(store))
    if question.h3_resolution is not None:
        areas = _hexagons(store, h3_level(question.h3_resolution), box)
    elif (file := Path(by).expanduser()).is_file():
        areas = read_areas(file, name_column=question.name_column, layer=question.layer)
        if areas.shapeless:
            store.tell(f"Rows of {file.name} that have no polygon, and so make no area: {areas.shapeless:,}.")
    elif by in names(store):
        areas = stored(store, by)
    else:
        raise PgentError(
            f"There is no file {by}, and no stored set of areas has that name. Give --by a file of polygons, H3 cells "
            f"such as h3:8, or a stored set: {', '.join(names(store)) or 'none yet'}."
        )
    return replace(for_city(areas, box), name=question.save_as or areas.name)


def _hexagons(store: Store, resolution: int, box: Edges) -> Areas:
    """Over the city's box or, where that takes thousands, over its busy part."""
    if expected_hexagons(resolution, box) > WHOLE_BOX_HEXAGONS:
        parts = list(busy_parts(store))
        box = next((part for part in parts if expected_hexagons(resolution, part) <= MAX_AREAS), parts[-1])
    return hexagons(resolution, box)


def busy_parts(store: Store) -> Iterator[Edges]:
    """Of the city's box, the largest first. They follow from public facts, so a release may use them."""
    geotags = store.frame(f"SELECT user_id, slot, {LAT} AS lat, {LON} AS lon FROM posts WHERE {IS_PLACE}")
    return busy_boxes(geotags, store.frame("SELECT kind, lat, lon FROM places"), city_of_posts(store).area)


def names(store: Store) -> list[str]:
    return [name for (name,) in store.rows(f"SELECT DISTINCT area_set FROM {AREAS} ORDER BY ALL")]


def stored(store: Store, name: str) -> Areas:
    return Areas.from_frame(name, store.frame(f"FROM {AREAS} WHERE area_set = $name", name=name))


def keep(store: Store, areas: Areas) -> None:
    """Replace the set of that name. Exact counts by its old outlines go with them."""
    rows, its = areas.to_frame(), "WHERE area_set = $name"
    if store.frame(f"SELECT area, shape FROM {AREAS} {its} ORDER BY area", name=areas.name).equals(rows):
        return
    with store.transaction():
        if store.rows(f"FROM {COUNTS} {its} LIMIT 1", name=areas.name):
            store.execute(f"DELETE FROM {COUNTS}")
            store.set_meta("warehouse", f"{COUNTS.name}_fingerprint", "")
        store.execute(f"DELETE FROM {AREAS} {its}", name=areas.name)
        store.insert(AREAS, rows.with_columns(area_set=pl.lit(areas.name)))
