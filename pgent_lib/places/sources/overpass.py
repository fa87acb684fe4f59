"""A reply of the Overpass API, whether it was asked for with `out geom`, `out center` or recursion.

Its objects come in any order, as an editor's do, so it is read whole. An extract is sorted, and `osm.py` streams it.
"""

import json
from collections.abc import Iterator
from typing import Any, BinaryIO
from xml.etree import ElementTree

import polars as pl
import shapely

from pgent_lib.core.boxes import Edges
from pgent_lib.core.errors import PgentError
from pgent_lib.places.sources.osm_tags import Thing, describe, frames, is_outline

Element = dict[str, Any]
Index = dict[tuple[str, int], Element]


def read_overpass(stream: BinaryIO, is_xml: bool, box: Edges | None) -> Iterator[pl.DataFrame]:
    try:
        reply = _from_xml(stream) if is_xml else json.load(stream, parse_constant=int)  # which refuses NaN
        if failure := failure_in(reply):
            raise PgentError(f"Overpass gave up before its end ({failure}). Ask again, for a smaller area.")
        index: Index = {}
        for element in reply["elements"]:  # recursion repeats some without their tags
            index.setdefault((element["type"], element["id"]), {}).update(element)
        yield from frames(_things(index), box)
    except (ValueError, LookupError, TypeError, AttributeError, ElementTree.ParseError, shapely.errors.GEOSException):
        raise PgentError("this OpenStreetMap data is damaged or cut off. Download it again.") from None


def failure_in(reply: Element) -> str | None:
    """A query that fails midway still ends as valid JSON, with what was found so far and a remark."""
    remark = str(reply.get("remark", ""))
    return remark[:200] if "error" in remark else None


def _things(index: Index) -> Iterator[tuple[Thing, shapely.Geometry]]:
    for element in index.values():
        tags = element.get("tags", {})
        if thing := describe(tags):
            shape = _relation(element, index) if element["type"] == "relation" else _shape(element, index)
            if shape and shape.geom_type == "LineString" and shape.is_closed and is_outline(tags, thing):
                shape = shapely.build_area(shape) or shape
            shape = shape or _middle(element)
            if shape and (thing.name or shape.geom_type != "Point"):
                yield thing, shape


def _shape(element: Element, index: Index) -> shapely.Geometry | None:
    """Of a node or a way."""
    nodes = element.get("geometry") or [index.get(("node", node)) for node in element.get("nodes", ())] or [element]
    points = [(node["lon"], node["lat"]) for node in nodes if node and "lat" in node]
    return shapely.LineString(points) if len(points) > 1 else shapely.Point(points) if points else None


def _relation(relation: Element, index: Index) -> shapely.Geometry | None:
    """An outline, or else one point among its members. A river's or a road's own ways carry its name."""
    members = [index.get((member["type"], member["ref"]), {}) | member for member in relation.get("members", ())]
    shapes = [shape for member in members if (shape := _shape(member, index))]
    if relation["tags"].get("type") in ("multipolygon", "boundary"):
        rings = shapely.MultiLineString([shape for shape in shapes if shape.geom_type == "LineString"])
        if outline := shapely.build_area(rings):
            return outline
    return shapely.GeometryCollection(shapes).point_on_surface()


def _middle(element: Element) -> shapely.Point | None:
    if centre := element.get("center"):
        return shapely.Point(centre["lon"], centre["lat"])
    if edges := element.get("bounds"):
        return shapely.Point((edges["minlon"] + edges["maxlon"]) / 2, (edges["minlat"] + edges["maxlat"]) / 2)
    return None


def _from_xml(stream: BinaryIO) -> Element:
    """In the shape of the JSON."""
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
        "members": [{"type": member.get("type"), "ref": member.get("ref"), **_contents(member)} for member in members],
        **{part.tag: degrees(part) for part in item if part.tag in ("center", "bounds")},
    }
    return degrees(item) | {key: value for key, value in parts.items() if value}
