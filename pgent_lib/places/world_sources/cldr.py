"""The names of countries, divisions and parts of the world in many languages, from Unicode's CLDR."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from pgent_lib.places.world_sources.names import fold, is_abbreviation, is_direction, keys_of, share_a_name
from pgent_lib.places.world_sources.place import Place

# The languages in which people post. The rest would add mostly words that mean something else in one of these.
_LANGUAGES = """en es pt fr de it nl ca gl eu sv da no fi is et lv lt pl cs sk sl hr hu ro sq tr az id ms fil vi sw af
    ru uk be bg sr mk kk mn el he ar fa ur hi mr ne bn pa gu or ta te kn ml si th lo km my ka hy am ja ko zh zh_Hant
    yue"""
_CONTINENTS = {
    "Africa": "002",
    "Antarctica": "AQ",
    "Asia": "142",
    "Europe": "150",
    "North America": "003",
    "Oceania": "009",
    "South America": "005",
}
# The areas of the UN's standard M49 that people name, each with its usual name.
_AREAS = {
    "011": "West Africa",
    "013": "Central America",
    "014": "East Africa",
    "015": "North Africa",
    "017": "Central Africa",
    "018": "Southern Africa",
    "019": "Americas",
    "029": "Caribbean",
    "030": "East Asia",
    "034": "South Asia",
    "035": "Southeast Asia",
    "039": "Southern Europe",
    "053": "Australasia",
    "054": "Melanesia",
    "061": "Polynesia",
    "143": "Central Asia",
    "145": "Middle East",
    "151": "Eastern Europe",
    "154": "Northern Europe",
    "155": "Western Europe",
    "202": "Sub-Saharan Africa",
    "419": "Latin America",
}


def add_translations(places: list[Place], folder: Path) -> None:
    """`folder` is CLDR's `common`."""
    territories, divisions = _names(folder / "main", "territory"), _names(folder / "subdivisions", "subdivision")
    for place in places:
        if place.kind == "continent":
            place.names += territories[_CONTINENTS.get(place.name) or place.place_id.removeprefix("m49:")]
        elif place.kind == "country":
            # Other languages' short forms of `United States` include `AS`, `SAD` and `VS`.
            names = territories[place.iso_code or ""]
            place.names += [name for name in names if not (name.isascii() and is_abbreviation(name))]
        elif place.iso_code:
            code = place.iso_code.replace("-", "").lower()
            _translate_division(place, divisions[code])


def _translate_division(place: Place, names: list[str]) -> None:
    """ISO has given some codes to other divisions since CLDR's edition, so one of the names must be known already."""
    known = [place.name, *place.names]
    if share_a_name(names, known):
        english = names[0]
        is_usual = fold(english) in keys_of(known) and not (is_direction(english) or english[-1].isdigit())
        if place.kind == "region" and is_usual:
            place.rename(english)
        place.names += names


def areas_of_countries(places: list[Place], folder: Path) -> list[Place]:
    """Areas such as the Caribbean, each placed among its countries."""
    countries = {place.country: place for place in places if place.kind == "country" and place.is_located}
    groups = ElementTree.parse(folder / "supplemental/supplementalData.xml").iterfind("territoryContainment/group")
    parts = {group.get("type"): group.attrib["contains"].split() for group in groups if not group.get("status")}

    def members(code: str) -> Iterator[Place]:
        if code in countries:
            yield countries[code]
        for part in parts.get(code, []):
            yield from members(part)

    areas = []
    for code, name in _AREAS.items():
        held = list(members(code))
        continents = {country.continent for country in held}
        area = Place(f"m49:{code}", name, "continent", population=sum(country.population or 0 for country in held))
        area.locate_among(held)
        commonest = max(sorted(continents, key=str), key=lambda name: sum(one.continent == name for one in held))
        area.continent = None if code in ("019", "419") else commonest
        areas.append(area)
    return areas


def _names(folder: Path, tag: str) -> dict[str, list[str]]:
    names = defaultdict(list)
    for language in _LANGUAGES.split():
        if (path := folder / f"{language}.xml").exists():
            for element in ElementTree.parse(path).iter(tag):
                # A raised digit tells namesakes apart in a menu.
                names[element.attrib["type"]].append(re.sub("[¹²³⁴]", "", element.text or ""))
    return names
