"""An OpenStreetMap extract, as PBF or XML."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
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
_LINE, _ONE_RING = "0102000000", "010300000001000000"  # how the WKB of a line and of a plain polygon begin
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


def _things(objects: osmium.FileProcessor, box: Edges | None) -> Iterator[tuple[Thing, str]]:
    """Each with its shape as hex WKB, which shapely reads faster in batches."""
    factory, around = osmium.geom.WKBFactory(), box and widened(box, _WAY_REACH_DEGREES)
    item: Any
    for item in objects:
        if item.is_node():
            wanted = _within(box, item.location)
        elif item.is_way():
            nodes = item.nodes
            wanted = len(nodes) > 1 and (_within(around, nodes[0].location) or _within(around, nodes[-1].location))
        else:
            wanted = item.is_area() and not item.from_way()  # a relation, with its rings joined up
        # Counting the tags spares the C++ exception that would end their iteration.
        if wanted and (thing := describe(tags := dict(islice(item.tags, len(item.tags))))):
            with suppress(RuntimeError, osmium.InvalidLocationError):  # rings that do not close
                if item.is_node() and thing.name:
                    yield thing, factory.create_point(item)
                elif item.is_way():
                    yield thing, _way(item, factory, is_outline(tags, thing))
                elif item.is_area():
                    yield thing, factory.create_multipolygon(item)


def _within(box: Edges | None, location: osmium.osm.Location) -> bool:
    """The nodes that an extract's edge has cut off may lie anywhere."""
    return not (box and location.valid()) or holds(box, location.lat, location.lon)


def _way(way: osmium.osm.Way, factory: osmium.geom.WKBFactory, may_enclose: bool) -> str:
    try:
        line = factory.create_linestring(way)
    except osmium.InvalidLocationError:
        known = [(node.lon, node.lat) for node in way.nodes if node.location.valid()]
        return (shapely.LineString(known) if len(known) > 1 else shapely.MultiPoint(known)).wkb_hex
    if may_enclose and way.is_closed() and len(way.nodes) > 3:
        return _ONE_RING + line.removeprefix(_LINE)
    return line
