"""A GIS file, whose attributes are Overture's, OpenStreetMap's tags, or anybody's own."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import shapely

from pgent_lib.core.boxes import Edges
from pgent_lib.core.errors import PgentError
from pgent_lib.core.geometry import METRES_PER_DEGREE
from pgent_lib.places.sources import osm_tags, rows
from pgent_lib.places.sources.overture import describe_overture, is_overture
from pgent_lib.places.sources.shapes import touching, with_shapes
from pgent_lib.places.vector import layer_batches

_OSM_IDS = {"@id", "osm_id", "osmid"}
_OSM_KEYS = {"amenity", "highway", "natural", "waterway", "leisure", "tourism", "railway", "landuse"}
_NAMELIKE = re.compile(r"(?i)name|nom|naam|navn|^n_|名")
_LEAST_DISTRICT_M2 = 100_000  # outlines of no stated kind are districts if most are this large


def read_gis(path: Path, box: Edges | None, name_column: str | None) -> Iterator[pl.DataFrame]:
    chosen: dict[str, str | None] = {}  # each layer's column of names
    offered: dict[str, None] = {}
    for layer, attributes, shapes, shapeless in layer_batches(path):
        yield rows.unreadable(shapeless)
        within = touching(shapes, box)
        has_tags = len(_OSM_KEYS.intersection(attributes.columns)) > _OSM_IDS.isdisjoint(attributes.columns)
        if is_overture(attributes) and not name_column:
            chosen[layer], described = "names", describe_overture(attributes.filter(within))
        elif has_tags and not name_column:
            chosen[layer] = "name"
            yield from _tagged(attributes.filter(within), shapes[within])
            continue
        elif column := chosen.setdefault(layer, _name_column(attributes, name_column)):
            described = _describe(attributes.filter(within), column)
        else:
            offered |= dict.fromkeys(attributes.select(pl.col(pl.String)).columns)
            continue
        if within.any():
            described = described.with_columns(pl.col("kind").fill_null(_kinds_by_shape(shapes).filter(within)))
            yield with_shapes(described.filter(named := described["name"].is_not_null()), shapes[within][named])
    if offered and not any(chosen.values()):
        raise PgentError(
            "it has no names in a column that we know. If one of these holds them, say which with "
            f"`pgent places add FILE --name-column NAME`: {', '.join(offered)}."
        )


def _tagged(attributes: pl.DataFrame, shapes: np.ndarray) -> Iterator[pl.DataFrame]:
    """As overpass turbo, OSMnx and HOT's export tool write them."""
    records = attributes.select(pl.col(pl.String)).iter_rows(named=True)
    things = (osm_tags.describe({key: value for key, value in record.items() if value}) for record in records)
    pairs = zip(things, shapes, strict=True)
    kept = ((thing, shape) for thing, shape in pairs if thing and (thing.name or shape.geom_type != "Point"))
    credits = attributes["credit"].drop_nulls() if "credit" in attributes else pl.Series()
    for frame in osm_tags.frames(kept, None):
        yield frame.with_columns(source=pl.lit(credits[0])) if len(credits) else frame


def _describe(attributes: pl.DataFrame, name_column: str) -> pl.DataFrame:
    def cells(names: str) -> pl.Series:
        column = _find(attributes, names.split())
        return attributes[column] if column else pl.repeat(None, len(attributes), dtype=pl.String, eager=True)

    text = attributes.select(pl.col(pl.String))
    translations = [text[column] for column in text.columns if osm_tags.NAME_KEY.fullmatch(column)]
    category = cells(rows.KIND_COLUMNS).cast(pl.String, strict=False)
    return pl.select(
        name=attributes[name_column].cast(pl.String),
        kind=rows.categories_as_kinds(category),
        other_names=pl.concat_list(*map(rows.listed_names, (cells(rows.OTHER_NAME_COLUMNS), *translations))),
        major=category.is_in([*osm_tags.MAIN_ROADS, "river"]),
        source=pl.lit(osm_tags.CREDIT) if _find(attributes, ["osm_id"]) else cells(rows.CREDIT_COLUMNS),
    )


def _name_column(attributes: pl.DataFrame, stated: str | None) -> str | None:
    """One with a usual name, or else the most varied of those that look like one, as `N_Barri` does."""
    if stated:
        return _find(attributes, [stated])
    text = attributes.select(pl.col(pl.String))
    wordy = [cells.name for cells in text if 2 * cells.str.contains(r"\pL\pL|\p{Han}").sum() > cells.count()]
    namelike = [column for column in wordy if _NAMELIKE.search(column)]
    usual = _find(text.select(wordy), rows.NAME_COLUMNS.split())
    return usual or max(namelike, key=lambda column: text[column].n_unique(), default=None)


def _find(attributes: pl.DataFrame, names: list[str]) -> str | None:
    def plain(name: str) -> str:
        return re.sub(r"[\W_]", "", name.casefold())

    columns = {plain(column): column for column in reversed(attributes.columns)}
    return next((columns[plain(name)] for name in names if plain(name) in columns), None)


def _kinds_by_shape(shapes: np.ndarray) -> pl.Series:
    dimensions = shapely.get_dimensions(shapes)
    outlines = shapes[dimensions == 2]
    square_metres = shapely.area(outlines) * METRES_PER_DEGREE**2
    square_metres *= np.cos(np.radians(shapely.bounds(outlines)[:, 1]))
    are_districts = 2 * (square_metres >= _LEAST_DISTRICT_M2).sum() > len(outlines)
    return pl.Series(["venue", "street", "neighbourhood" if are_districts else "venue"]).gather(dimensions)
