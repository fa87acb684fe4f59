"""Read OpenStreetMap data as places and scenery.

An extract, as PBF or XML, is sorted and is streamed by osmium. A reply of the Overpass API has its objects in any
order, as an editor's file has, so it is read whole.
"""

import json
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple
from xml.etree import ElementTree

import numpy as np
import osmium
import polars as pl
import shapely

from pgent_lib.catalog.places import PLACES
from pgent_lib.core.boxes import Edges, halves, holds, widened, wrapped
from pgent_lib.core.errors import PgentError
from pgent_lib.places.kinds import kind_of_tags
from pgent_lib.places.place_tables import NO_POSITION, left_out
from pgent_lib.reading.files import OSM_SUFFIXES

CREDIT = "© OpenStreetMap contributors (ODbL)"
MAIN_ROADS = ("motorway", "trunk", "primary", "secondary")
# What a map shows although it has no name: the key, its values, and the kind that it is drawn as.
SCENERY = (
    ("natural", ("coastline",), "coast"),
    ("natural", ("water",), "water"),
    ("natural", ("beach",), "beach"),
    ("waterway", ("river", "canal", "riverbank"), "water"),
    ("highway", (*MAIN_ROADS, "tertiary"), "street"),
    ("railway", ("rail",), "rail"),
    ("leisure", ("park",), "park"),
)
# `name:ca` and `alt_name:zh-Hant` are names. `name:etymology` and `name:left` are not.
NAME_KEY = re.compile(r"((alt|old|short|loc|official|int|nat|reg)_name|nickname|name)([:_][a-z]{2,3}([-_]\w+)*)?", re.I)
_BATCH_OBJECTS = 50_000


_WAY_REACH_DEGREES = 0.5  # a way with both ends further than this from the box is not looked at
_LINE, _ONE_RING = "0102000000", "010300000001000000"  # how the WKB of a line and of a plain polygon begin
# osmium cannot filter by `name:*`, so objects that are named in one language alone come in by what they are.
_KEYS = ("name", "name:en", "amenity", "shop", "tourism", "historic", "place", *{key for key, _, _ in SCENERY})
_TYPES = {"n": "node", "w": "way", "r": "relation"}
_OUTLINES = ("multipolygon", "boundary")
_PLACE_RELATIONS = (*_OUTLINES, "site", "building", "public_transport", "bridge", "tunnel")


Element = dict[str, Any]
Index = dict[tuple[str, int], Element]


class Feature(NamedTuple):
    """What an object's tags say of it. Scenery has no name."""

    name: str | None
    kind: str
    other_names: list[str]
    major: bool


def feature_of(tags: Mapping[str, str]) -> Feature | None:
    """Describe an object by its tags, or return None if it is neither a place nor scenery."""
    names = [
        name for key, value in tags.items() if "name" in key and NAME_KEY.fullmatch(key) for name in value.split(";")
    ]
    is_main_road = tags.get("highway") in MAIN_ROADS
    if is_main_road and not tags.get("ref", "0").isdecimal():  # such as I-95
        names += tags["ref"].split(";")
    is_main = is_main_road or tags.get("waterway") == "river"
    if names and (kind := kind_of_tags(tags)):
        is_known = "wikipedia" in tags or ("wikidata" in tags and kind not in ("street", "stop"))
        name = tags.get("name", "").partition(";")[0] or names[0]
        return Feature(name, kind, names, is_main if kind == "street" else is_main or is_known)
    kind = next((kind for key, values, kind in SCENERY if tags.get(key) in values), None)
    is_hidden = tags.get("tunnel", "no") != "no" or (kind == "rail" and "service" in tags)  # sidings and yards
    return Feature(None, kind, [], is_main) if kind and not is_hidden else None


def is_outline(tags: Mapping[str, str], feature: Feature) -> bool:
    """Whether a closed way encloses the feature, unlike a ring road or an island's coast."""
    is_linear = "highway" in tags or feature.kind in ("coast", "rail") or tags.get("waterway") in ("river", "canal")
    return tags.get("area") == "yes" or not is_linear


def features_as_rows(
    features: Iterable[tuple[Feature, shapely.Geometry | str | None]], box: Edges | None
) -> Iterator[pl.DataFrame]:
    """Turn features and their shapes into frames, clipped to the box. The shapes may all be given as hex WKB."""
    schema = {name: PLACES.schema()[name] for name in Feature._fields}
    features = iter(features)
    while batch := list(islice(features, _BATCH_OBJECTS)):
        described, geometries = zip(*batch, strict=True)
        shapes = np.array(geometries, object)
        shapes = shapely.from_wkb(shapes, on_invalid="ignore") if isinstance(shapes[0], str) else shapes
        rows = pl.DataFrame(list(map(list, zip(*described, strict=True))), schema, orient="col")
        within = touching(shapes, box) & (rows["name"].is_not_null().to_numpy() | (shapely.get_dimensions(shapes) > 0))
        yield with_shapes(rows.filter(within), shapes[within]).with_columns(source=pl.lit(CREDIT))
        is_lost = shapely.is_missing(shapes) | shapely.is_empty(shapes)
        yield left_out(rows["name"].filter(is_lost).count(), NO_POSITION)


def touching(shapes: np.ndarray, box: Edges | None) -> np.ndarray:
    """Which shapes reach into the box. With no box, all do."""
    parts = [shapely.box(*half) for half in halves(box)] if box else []
    shapely.prepare(parts)
    present = ~(shapely.is_missing(shapes) | shapely.is_empty(shapes))
    return np.logical_or.reduce([shapely.intersects(part, shapes) for part in parts]) if parts else present


def with_shapes(rows: pl.DataFrame, shapes: np.ndarray) -> pl.DataFrame:
    """Add the columns `lat`, `lon` and `shape`. The point is a line's middle, or lies well inside an outline."""
    dimensions = shapely.get_dimensions(shapes)
    is_line = (dimensions == 1) & (shapely.get_type_id(shapes) != shapely.GeometryType.GEOMETRYCOLLECTION)
    points = shapes.copy()
    points[is_line] = shapely.line_interpolate_point(shapes[is_line], 0.5, normalized=True)
    points[~is_line] = shapely.point_on_surface(shapes[~is_line])
    wkb = np.full(len(shapes), None)
    wkb[dimensions > 0] = shapely.to_wkb(shapes[dimensions > 0])
    return rows.with_columns(
        lat=shapely.get_y(points), lon=wrapped(shapely.get_x(points)), shape=pl.Series(wkb.tolist(), dtype=pl.Binary)
    )


def read_osm(path: Path, box: Edges | None) -> Iterator[pl.DataFrame]:
    # A country's node positions do not fit in memory.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        try:
            suffix = next(suffix for suffix in OSM_SUFFIXES if path.name.lower().endswith(suffix))
            file, unassembled = osmium.io.File(str(path.resolve()), suffix.removeprefix(".")), dict[int, Element]()
            objects = (
                osmium.FileProcessor(file)
                .with_locations(f"sparse_file_array,{folder}/nodes")
                .with_areas(osmium.filter.KeyFilter(*_KEYS))
                .with_filter(osmium.filter.KeyFilter(*_KEYS))
            )
            yield from features_as_rows(_extract_features(objects, box, unassembled), box)
            index = _with_members(list(unassembled.values()), file, objects.node_location_storage)
            yield from features_as_rows(_reply_features(index), box)
        except (RuntimeError, ValueError):
            raise PgentError("this OpenStreetMap file is damaged or cut off. Download it again.") from None


def _extract_features(
    objects: osmium.FileProcessor, box: Edges | None, unassembled: dict[int, Element]
) -> Iterator[tuple[Feature, str]]:
    """Yield each feature with its shape as hex WKB, which shapely reads faster in batches.

    `unassembled` gets the named relations that osmium makes no outline of, such as a site or one that is cut off.
    """
    factory, around, assembled = osmium.geom.WKBFactory(), box and widened(box, _WAY_REACH_DEGREES), set()
    item: Any
    for item in objects:
        if item.is_node():
            wanted = _within(box, item.location)
        elif item.is_way():
            nodes = item.nodes
            wanted = len(nodes) > 1 and (_within(around, nodes[0].location) or _within(around, nodes[-1].location))
        else:
            wanted = item.tags.get("type") in _PLACE_RELATIONS if item.is_relation() else not item.from_way()
        # Counting the tags spares the C++ exception that would end their iteration.
        if wanted and (feature := feature_of(tags := dict(islice(item.tags, len(item.tags))))):
            with suppress(RuntimeError, osmium.InvalidLocationError):  # rings that do not close
                if item.is_node() and feature.name:
                    yield feature, factory.create_point(item)
                elif item.is_way():
                    yield feature, _way(item, factory, is_outline(tags, feature))
                elif item.is_area():
                    yield feature, factory.create_multipolygon(item)
                    assembled.add(item.orig_id())
                elif item.is_relation() and feature.name and item.id not in assembled:
                    members = [{"type": _TYPES[part.type], "ref": part.ref, "role": part.role} for part in item.members]
                    unassembled[item.id] = {"type": "relation", "id": item.id, "tags": tags, "members": members}
    for number in assembled:  # osmium hands over its last outlines after their relations
        unassembled.pop(number, None)


def _with_members(relations: list[Element], file: osmium.io.File, locations: Any) -> Index:
    """The relations and those of their nodes and ways that the extract holds, as a reply of Overpass has them."""

    def located(node: int) -> Element:
        with suppress(KeyError):
            location = locations.get(abs(node))
            return {"lat": location.lat, "lon": location.lon}
        return {}

    members = {(member["type"], member["ref"]) for relation in relations for member in relation["members"]}
    index: Index = {(kind, ref): located(ref) for kind, ref in members if kind == "node"}
    way: Any
    if ways := [ref for kind, ref in members if kind == "way" and ref > 0]:
        for way in osmium.FileProcessor(file, osmium.osm.WAY).with_filter(osmium.filter.IdFilter(ways)):
            index["way", way.id] = {"geometry": [located(node.ref) for node in way.nodes]}
    return index | {("relation", relation["id"]): relation for relation in relations}


def _within(box: Edges | None, location: osmium.osm.Location) -> bool:
    """Whether a node may lie in the box. One that the extract's edge has cut off may lie anywhere."""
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


def read_overpass(stream: BinaryIO, is_xml: bool, box: Edges | None) -> Iterator[pl.DataFrame]:
    """Read a reply, whether it was asked for with `out geom`, `out center` or recursion."""
    try:
        reply = _from_xml(stream) if is_xml else json.load(stream, parse_constant=int)  # which refuses NaN
        if failure := failure_in(reply):
            raise PgentError(f"Overpass gave up before its end ({failure}). Ask again, for a smaller area.")
        index: Index = {}
        for element in reply["elements"]:  # recursion repeats some without their tags
            index.setdefault((element["type"], element["id"]), {}).update(element)
        yield from features_as_rows(_reply_features(index), box)
    except (ValueError, LookupError, TypeError, AttributeError, ElementTree.ParseError, shapely.errors.GEOSException):
        raise PgentError("this OpenStreetMap data is damaged or cut off. Download it again.") from None


def failure_in(reply: Element) -> str | None:
    """The error in a reply, if any. A query that fails midway still ends as valid JSON, with a remark."""
    remark = str(reply.get("remark", ""))
    return remark[:200] if "error" in remark else None


def _reply_features(index: Index) -> Iterator[tuple[Feature, shapely.Geometry | None]]:
    for element in index.values():
        tags = element.get("tags", {})
        if feature := feature_of(tags):
            shape = _relation(element, feature, index) if element["type"] == "relation" else _shape(element, index)
            if shape and shape.geom_type == "LineString" and shape.is_closed and is_outline(tags, feature):
                shape = shapely.build_area(shape) or shape
            yield feature, shape or _middle(element)


def _shape(element: Element, index: Index) -> shapely.Geometry | None:
    """The geometry of a node or a way."""
    nodes = element.get("geometry") or [index.get(("node", node)) for node in element.get("nodes", ())] or [element]
    points = [(node["lon"], node["lat"]) for node in nodes if node and "lat" in node]
    return shapely.LineString(points) if len(points) > 1 else shapely.Point(points) if points else None


def _relation(relation: Element, feature: Feature, index: Index) -> shapely.Geometry | None:
    """A relation's outline or, if it has none or is cut off, one point. A river's own ways carry its name."""
    members = [index.get((member["type"], member["ref"]), {}) | member for member in relation.get("members", ())]
    shapes = [(member, _shape(member, index)) for member in members if member["type"] != "relation"]
    ways = [shape for member, shape in shapes if member["type"] == "way"]
    kind = relation["tags"].get("type")
    if kind in _OUTLINES and all(ways):
        rings = shapely.MultiLineString([way for way in ways if way and way.geom_type == "LineString"])
        if outline := shapely.build_area(rings):
            return outline
    if labels := [shape for member, shape in shapes if shape and member.get("role") == "label"]:
        return labels[0].point_on_surface()
    if feature.kind == "region":  # a stretch of its border does not tell where it is
        return None
    parts = shapely.GeometryCollection([shape for _, shape in shapes if shape])
    return (parts.convex_hull if kind in _PLACE_RELATIONS else parts).point_on_surface()


def _middle(element: Element) -> shapely.Point | None:
    if centre := element.get("center"):
        return shapely.Point(centre["lon"], centre["lat"])
    if edges := element.get("bounds"):
        return shapely.Point((edges["minlon"] + edges["maxlon"]) / 2, (edges["minlat"] + edges["maxlat"]) / 2)
    return None


def _from_xml(stream: BinaryIO) -> Element:
    """Parse a reply in XML into the structure that it has in JSON."""
    reply: Element = {"elements": []}
    for _, item in ElementTree.iterparse(stream):
        if item.tag == "remark":
            reply["remark"] = item.text
        elif item.tag in ("node", "way", "relation"):
            if item.get("action") != "delete":  # JOSM keeps what its user has deleted
                reply["elements"].append({"type": item.tag, "id": item.get("id"), **_contents(item)})
            item.clear()
    return reply


def _contents(item: ElementTree.Element) -> Element:
    def degrees(part: ElementTree.Element) -> Element:
        return {key: float(value) for key, value in part.items() if key.endswith(("lat", "lon"))}

    nodes, members = item.findall("nd"), item.findall("member")
    parts = {
        "tags": {tag.get("k"): tag.get("v") for tag in item.findall("tag")},
        "nodes": [node.get("ref") for node in nodes],
        "geometry": list(filter(None, map(degrees, nodes))),
        "members": [{**member.attrib, **_contents(member)} for member in members],
        **{part.tag: degrees(part) for part in item if part.tag in ("center", "bounds")},
    }
    return degrees(item) | {key: value for key, value in parts.items() if value}
