"""Map the categories of each source to the gazetteer's kinds of place."""

import re
from collections.abc import Mapping
from functools import lru_cache

import polars as pl

from pgent_lib.catalog.places import KINDS

# A category's last word that is listed here decides: a `hotel_bar` is a venue and a `bus_stop` a stop.
_WORDS = {
    "venue": "restaurant bar cafe pub club museum stadium theatre theater cinema attraction landmark poi",
    "shop": "store supermarket mall market marketplace shopping retail boutique grocery pharmacy bakery",
    "hotel": "hostel motel resort accommodation guesthouse lodging",
    "school": "university college kindergarten preschool education campus",
    "hospital": "clinic doctors health healthcare medical",
    "worship": "church cathedral mosque temple synagogue shrine religious",
    "building": "office apartments tower",
    "stop": "transport platform bus tram",
    "station": "metro subway railway train terminal halt",
    "airport": "aerodrome airfield",
    "park": "garden playground forest wood cemetery reserve",
    "water": "river lake stream canal bay reservoir pond sea ocean",
    "street": "road highway avenue motorway trunk primary secondary tertiary residential unclassified pedestrian "
    "footway bridge square plaza intersection junction",
    "neighbourhood": "neighborhood suburb quarter district borough ward barrio barri estate macrohood microhood",
    "town": "city village hamlet municipality locality localadmin",
    "region": "county province state country",
}
_KIND_OF_WORD = {word: kind for kind in KINDS for word in (kind, *_WORDS.get(kind, "").split())}
_PHRASES = re.compile(r"(gas|fuel|petrol|police|fire|radio|charging|power|television) station|real estate|car park")

# OpenStreetMap: the first key that an object has decides. `*` is any other value, and None is no place at all.
_ROADS_NOT_BUILT = dict.fromkeys(("proposed", "razed", "abandoned"))
_TAGS: dict[str, dict[str, str | None]] = {
    "place": dict.fromkeys(("city", "town", "village", "hamlet", "municipality"), "town")
    | dict.fromkeys(("country", "state", "region", "province", "county", "continent"), "region")
    | {"square": "street", "sea": "water", "ocean": "water", "*": "neighbourhood"},
    "aeroway": {"aerodrome": "airport", "terminal": "airport"},
    "railway": {"station": "station", "halt": "station", "subway_entrance": "stop", "tram_stop": "stop"},
    "amenity": dict.fromkeys(("school", "university", "college", "kindergarten"), "school")
    | dict.fromkeys(("hospital", "clinic", "doctors", "dentist"), "hospital")
    | dict.fromkeys(("bus_station", "ferry_terminal"), "station")
    | dict.fromkeys(("parking", "parking_entrance", "bicycle_rental", "charging_station"), "building")
    | {"place_of_worship": "worship", "marketplace": "shop", "pharmacy": "shop", "taxi": "stop", "*": "venue"},
    "tourism": dict.fromkeys(("hotel", "hostel", "motel", "guest_house", "apartment"), "hotel") | {"*": "venue"},
    "leisure": dict.fromkeys(("park", "garden", "nature_reserve", "playground", "golf_course"), "park")
    | {"beach_resort": "beach", "*": "venue"},
    "shop": {"*": "shop"},
    "healthcare": {"*": "hospital"},
    "public_transport": {"station": "station", "*": "stop"},
    "highway": _ROADS_NOT_BUILT | {"bus_stop": "stop", "platform": "stop", "*": "street"},
    "natural": dict.fromkeys(("water", "bay", "strait", "wetland"), "water")
    | {"beach": "beach", "coastline": None, "*": "park"},
    "waterway": {"*": "water"},
    "landuse": dict.fromkeys(("forest", "grass", "meadow", "cemetery", "recreation_ground"), "park")
    | {"reservoir": "water", "basin": "water", "retail": "shop", "residential": "neighbourhood", "*": "building"},
    "historic": {"*": "venue"},
    "man_made": {"bridge": "street", "*": "building"},
    "office": {"*": "building"},
    "craft": {"*": "shop"},
    "building": {"church": "worship", "cathedral": "worship", "mosque": "worship", "*": "building"},
    # The names of lines and of electoral or postal districts are not names of spots.
    **{key: {"*": None} for key in ("route", "boundary", "power")},
}
_RAILS = ("rail", "light_rail", "subway", "tram", "narrow_gauge")
_LOWEST_REGION_LEVEL, _LOWEST_TOWN_LEVEL = 6, 8


@lru_cache(maxsize=8192)
def kind_of_category(category: str) -> str | None:
    """The kind of a category in free text, such as Overture's or a table's own."""
    words = _PHRASES.sub("venue", re.sub(r"[\W_]+", " ", category.lower())).split()
    kinds = (_KIND_OF_WORD.get(word) or _KIND_OF_WORD.get(word.removesuffix("s")) for word in reversed(words))
    return next(filter(None, kinds), None)


def kind_of_tags(tags: Mapping[str, str]) -> str | None:
    """The kind of an OpenStreetMap object, or None if it is not a place."""
    if tags.get("boundary") == "administrative" and "place" not in tags and "highway" not in tags:
        level = int(tags["admin_level"]) if tags.get("admin_level", "").isdecimal() else _LOWEST_TOWN_LEVEL + 1
        return "region" if level <= _LOWEST_REGION_LEVEL else "town" if level <= _LOWEST_TOWN_LEVEL else "neighbourhood"
    for key, kinds in _TAGS.items():
        if key in tags and (tags[key] in kinds or "*" in kinds):
            return kinds.get(tags[key], kinds.get("*"))
    return None if tags.get("railway") in _RAILS else "venue"


def categories_as_kinds(categories: pl.Series) -> pl.Series:
    """The kind of each category, null where it has no known word."""
    text = categories.cast(pl.String)
    kinds = {category: kind_of_category(category) for category in text.drop_nulls().unique()}
    return text.replace_strict(kinds, default=None, return_dtype=pl.String)
