"""An OpenStreetMap extract, as PBF or XML."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import osmium
import polars as pl
import shapely

from pgent_lib.core.boxes import Edges, holds, widened
from pgent_lib.core.errors import PgentError
from pgent_lib.places.sources.files import OSM_SUFFIXES
from pgent_lib.places.sources.osm_tags import SCENERY, Thing, describe, frames, is_outline

_WAY_REACH_DEGREES = 0.5  # a way with both ends further than this from the box is not looked at
_KEYS = ("name", "name:en", *{key for key, _, _ in SCENERY})


def read_osm(path: Path, box: Edges | None) -> Iterator[pl.DataFrame]:
    # A country's node positions do not fit in memory.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        try:
            objects = (
                osmium.FileProcessor(osmium.io.File(str(path.resolve()), _format_of(path)))
                .with_locations(f"sparse_file_array,{folder}/nodes")
                .with_areas(osmium.filter.KeyFilter(*_KEYS))
                .with_filter(osmium.filter.KeyFilter(*_KEYS))
            )
            yield from frames(_things(objects, box), box)
        except (RuntimeError, ValueError):
            raise PgentError("this OpenStreetMap file is damaged or cut off. Download it again.") from None


def _format_of(path: Path) -> str:
    return next(suffix for suffix in OSM_SUFFIXES if path.name.lower().endswith(suffix)).removeprefix(".")


def _things(objects: osmium.FileProcessor, box: Edges | None) -> Iterator[tuple[Thing, shapely.Geometry]]:
    factory, around = osmium.geom.WKBFactory(), box and widened(box, _WAY_REACH_DEGREES)
    item: Any
    for item in objects:
        if item.is_node():
            wanted = _within(box, item.location)
        elif item.is_way():
            wanted = len(item.nodes) > 1 and any(_within(around, item.nodes[end].location, True) for end in (0, -1))
        else:
            wanted = item.is_area() and not item.from_way()  # a relation, with its rings joined up
        if wanted and (thing := describe(tags := dict(item.tags))):
            with suppress(RuntimeError):  # rings that do not close
                if item.is_node() and thing.name:
                    yield thing, shapely.points(item.location.lon, item.location.lat)
                elif item.is_way():
                    yield thing, _way(item, factory, is_outline(tags, thing))
                elif item.is_area():
                    yield thing, shapely.from_wkb(factory.create_multipolygon(item))


def _within(box: Edges | None, location: osmium.osm.Location, if_unknown: bool = False) -> bool:
    return (not box or holds(box, location.lat, location.lon)) if location.valid() else if_unknown


def _way(way: osmium.osm.Way, factory: osmium.geom.WKBFactory, may_enclose: bool) -> shapely.Geometry | None:
    try:
        line = shapely.from_wkb(factory.create_linestring(way))
    except osmium.InvalidLocationError:  # the extract's edge cuts it
        known = [(node.lon, node.lat) for node in way.nodes if node.location.valid()]
        return shapely.LineString(known) if len(known) > 1 else shapely.MultiPoint(known)
    is_ring = may_enclose and way.is_closed() and shapely.get_num_points(line) > 3
    return shapely.polygons(shapely.get_coordinates(line)) if is_ring else line
