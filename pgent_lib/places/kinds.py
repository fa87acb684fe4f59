"""Map the categories of each source to the gazetteer's kinds of place."""

import re
from collections.abc import Mapping
from functools import lru_cache
from itertools import takewhile

import polars as pl

from pgent_lib.catalog.places import KINDS

# An English category is a kind of whatever it ends in: a hotel bar is a bar, and a town hall no town. The longest
# listed ending decides, so that a car park is no park.
_ENDINGS = {
    "venue": "venue restaurant bar cafe pub club museum stadium theatre theater cinema attraction landmark poi "
    "car_park water_park amusement_park theme_park trampoline_park skate_park rv_park beer_garden beach_resort "
    "animal_hospital driving_school school_district stock_market online_shop coffee_shop repair_shop "
    "body_shop barber_shop gas_station",
    "shop": "shop store supermarket mall market marketplace shopping shopping_center shopping_centre retail boutique "
    "grocery pharmacy bakery bookstore drugstore superstore and_garden",
    "hotel": "hotel hostel motel resort accommodation guesthouse guest_house lodging bed_and_breakfast",
    "school": "school university college kindergarten preschool education campus",
    "hospital": "hospital clinic doctor healthcare medical health_center health_centre medical_center medical_centre "
    "health_facility",
    "worship": "worship church cathedral chapel mosque temple synagogue shrine religious_organization",
    "building": "building office apartment tower business_park industrial_park office_park",
    "stop": "bus_stop tram_stop transit_stop",
    "station": "bus_station train_station rail_station railway_station metro_station subway_station tram_station "
    "transit_station underground_station bus_terminal ferry_terminal railway_halt",
    "airport": "airport aerodrome airfield airport_terminal",
    "park": "park garden playground forest cemetery nature_reserve",
    "beach": "beach",
    "water": "river lake canal reservoir pond",
    "street": "street road highway avenue motorway bridge square plaza intersection junction",
    "neighbourhood": "neighbourhood neighborhood suburb district housing_estate",
}
# These mean a kind only as the whole category: bottled water is no water, and real estate no estate.
_WHOLE = {
    "hospital": "health",
    "worship": "religious place_of_worship",
    "stop": "transport platform bus tram",
    "station": "metro subway railway train terminal halt",
    "park": "wood reserve",
    "water": "stream bay sea ocean body_of_water water_body",
    "street": "footway pedestrian",
    "neighbourhood": "quarter borough ward barrio barri estate macrohood microhood",
    "town": "city village hamlet municipality locality localadmin capital_city national_capital market_town",
    "region": "county province state country macroregion macrocounty dependency",
}
_KIND_OF_ENDING = {ending: kind for kind, endings in _ENDINGS.items() for ending in endings.split()}
_KIND_OF_WHOLE = {name: kind for kind in KINDS for name in (kind, *_WHOLE.get(kind, "").split())} | _KIND_OF_ENDING

# OpenStreetMap: the first key that an object has decides. `*` is any other value, and None is no place at all.
_ROADS_NOT_BUILT = dict.fromkeys(("proposed", "razed", "abandoned"))
_TAGS: dict[str, dict[str, str | None]] = {
    "place": dict.fromkeys(("city", "town", "village", "hamlet", "municipality"), "town")
    | dict.fromkeys(("country", "state", "region", "province", "county", "continent"), "region")
    | dict.fromkeys(("house", "farm", "isolated_dwelling", "plot"), "building")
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
    "boundary": {"national_park": "park", "protected_area": "park", "place": "neighbourhood", "*": None},
    **{key: {"*": None} for key in ("route", "route_master", "power")},
}
_RAILS = ("rail", "light_rail", "subway", "tram", "narrow_gauge")
_LOWEST_REGION_LEVEL, _LOWEST_TOWN_LEVEL = 6, 8


@lru_cache(maxsize=8192)
def kind_of_category(category: str) -> str | None:
    """The kind of a category in free text, such as Overture's. Of `A > B` or `A, B`, the last known part's."""
    parts = re.split(r"[>,;:|()]| - ", category.lower())
    return next(filter(None, (_kind_of_words(re.findall(r"[^\W_]+", part)) for part in reversed(parts))), None)


def _kind_of_words(words: list[str]) -> str | None:
    head = list(takewhile(lambda word: word not in ("of", "for"), words))  # a church of Christ is a church
    endings = ((_KIND_OF_ENDING, head[start:]) for start in range(len(head)))
    for kinds, phrase in ((_KIND_OF_WHOLE, words), *endings):
        for plural in ("", "s", "es"):
            if kind := kinds.get("_".join(phrase).removesuffix(plural)):
                return kind
    return None


def kind_of_tags(tags: Mapping[str, str]) -> str | None:
    """The kind of an OpenStreetMap object, or None if it is not a place."""
    if tags.get("boundary") == "administrative" and tags.keys().isdisjoint(("place", "highway", "waterway")):
        level = int(tags["admin_level"]) if tags.get("admin_level", "").isdecimal() else _LOWEST_TOWN_LEVEL + 1
        return "region" if level <= _LOWEST_REGION_LEVEL else "town" if level <= _LOWEST_TOWN_LEVEL else "neighbourhood"
    for key, kinds in _TAGS.items():
        if key in tags and (tags[key] in kinds or "*" in kinds):
            return kinds.get(tags[key], kinds.get("*"))
    return None if tags.get("railway") in _RAILS else "venue"


def categories_as_kinds(categories: pl.Series) -> pl.Series:
    """The kind of each category, null where it is not known."""
    text = categories.cast(pl.String)
    kinds = {category: kind_of_category(category) for category in text.drop_nulls().unique()}
    return text.replace_strict(kinds, default=None, return_dtype=pl.String)
