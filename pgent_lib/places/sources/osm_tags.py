"""What OpenStreetMap's tags say of an object, whichever format it comes in."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl
import shapely

from pgent_lib.catalog.places import PLACES
from pgent_lib.core.boxes import Edges
from pgent_lib.places.kinds import kind_of_tags
from pgent_lib.places.sources.shapes import touching, with_shapes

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


class Thing(NamedTuple):
    name: str | None
    kind: str
    other_names: list[str]
    major: bool


def describe(tags: Mapping[str, str]) -> Thing | None:
    """None for an object that is neither a place nor scenery."""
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
        return Thing(name, kind, names, is_main if kind == "street" else is_main or is_known)
    kind = next((kind for key, values, kind in SCENERY if tags.get(key) in values), None)
    is_hidden = tags.get("tunnel", "no") != "no" or (kind == "rail" and "service" in tags)  # sidings and yards
    return Thing(None, kind, [], is_main) if kind and not is_hidden else None


def is_outline(tags: Mapping[str, str], thing: Thing) -> bool:
    """Whether a closed way encloses the thing, unlike a ring road or an island's coast."""
    is_linear = "highway" in tags or thing.kind in ("coast", "rail") or tags.get("waterway") in ("river", "canal")
    return tags.get("area") == "yes" or not is_linear


def frames(things: Iterable[tuple[Thing, shapely.Geometry | str]], box: Edges | None) -> Iterator[pl.DataFrame]:
    """The shapes may all be given as hex WKB."""
    schema = {name: PLACES.schema()[name] for name in Thing._fields}
    things = iter(things)
    while batch := list(islice(things, _BATCH_OBJECTS)):
        described, geometries = zip(*batch, strict=True)
        shapes = np.array(geometries, object)
        shapes = shapely.from_wkb(shapes, on_invalid="ignore") if isinstance(shapes[0], str) else shapes
        within = touching(shapes, box)
        rows = pl.DataFrame(list(map(list, zip(*described, strict=True))), schema, orient="col")
        yield with_shapes(rows.filter(within), shapes[within]).with_columns(source=pl.lit(CREDIT))
