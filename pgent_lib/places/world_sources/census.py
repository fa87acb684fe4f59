"""The places and counties of the US Census: its gazetteer, as weather-util-data holds it, and us-atlas's outlines."""

import configparser
import gzip
import math
import re
from collections import defaultdict
from pathlib import Path

import pyogrio
import shapely

from pgent_lib.places.world_sources.names import fold
from pgent_lib.places.world_sources.place import Place, town_radius_m

_DESCRIPTION = re.compile(r"(.+?) (CDP|comunidad|zona urbana|[a-z ]+?)(?: \(balance\))?, ([A-Z]{2})")
_PLACE_DIGITS = 7
# In these states a county's subdivisions are the towns that people live in.
_GOVERNING = {*(("town", state) for state in ("CT", "MA", "ME", "NH", "NY", "RI", "VT")), ("township", "NJ")}
_SAME_TOWN_M = 25_000


def read_census(places: list[Place], gazetteer: Path, outlines: Path) -> list[Place]:
    """Locate the counties of the US by their outlines, and return the towns that GeoNames' list lacks."""
    entries = configparser.ConfigParser(interpolation=None)
    entries.read_string(gzip.decompress(gazetteer.read_bytes()).decode())
    states = {code: entries[code]["description"][-2:] for code in entries.sections() if len(code) == len("fips01001")}
    by_code = {place.geonames_code: place for place in places if place.geonames_code}
    _, table = pyogrio.read_arrow(outlines, layer="counties")
    counties, shapes = [], []
    for row in table.to_pylist():
        state = states.get(f"fips{row['id']}")
        if county := by_code.get(f"PR.{row['id'][2:]}" if state == "PR" else f"US.{state}.{row['id'][2:]}"):
            shape = shapely.make_valid(shapely.from_wkb(row["wkb_geometry"]), method="structure", keep_collapsed=False)
            if shape:
                county.locate_in(shape)
                county.shape = shape
                counties.append(county)
                shapes.append(shape)
    county_at = shapely.STRtree(shapes)

    known = defaultdict(list)
    towns = [place for place in places if place.kind == "town" and place.country in ("US", "PR")]
    for town in towns:
        for name in [town.name, *town.names]:
            known[_key(name)].append(town)
    nearest_town = shapely.STRtree([shapely.Point(town.lon, town.lat) for town in towns])
    lacking = []
    codes = sorted(entries.sections(), key=lambda code: (len(code), code))
    for town in filter(None, (_town(code.removeprefix("fips"), entries[code]) for code in codes)):
        namesakes = [known[_key(name)] for name in [town.name, *town.names, re.split("[-/]", town.name)[0]]]
        if any(town.distance_m(other) < _SAME_TOWN_M + other.radius_m for some in namesakes for other in some):
            continue
        point = shapely.Point(town.lon, town.lat)
        town.timezone = towns[nearest_town.nearest(point)].timezone
        county = counties[county_at.nearest(point)]
        if town.admin1_code == "PR":  # GeoNames has it as a country, with the municipios as its regions
            town.country, town.region, town.admin1_code = "PR", county, county.admin1_code
        else:
            town.county = county if county.admin1_code == town.admin1_code else None
            town.region = by_code[f"US.{town.admin1_code}"]
        known[_key(town.name)].append(town)
        lacking.append(town)
    return lacking


def _town(code: str, entry: configparser.SectionProxy) -> Place | None:
    if not (described := _DESCRIPTION.fullmatch(entry["description"])):
        return None
    name, sort, state = described.groups()
    if len(code) != _PLACE_DIGITS and (sort, state) not in _GOVERNING:
        return None
    lat, lon = (math.degrees(float(radians)) for radians in entry["centroid"].strip("()").split(","))
    name, *others = (part.strip() for part in re.split(r"[()]", name.removesuffix(" Town")) if part.strip())
    if sort == "township":
        others.append(f"{name} Township")
    town = Place(f"census:{code}", name, "town", lat, lon, town_radius_m(None), country="US", names=others)
    town.admin1_code = state
    return town


def _key(name: str) -> str:
    return re.sub(r"\W", "", fold(name).replace("saint ", "st ").removeprefix("urban ").removesuffix(" city"))
