"""Natural Earth's outlines of countries and divisions, and its islands, waters and landscapes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
import shapely

from pgent_lib.places.world_sources.names import fold, is_direction, keys_of, share_a_name
from pgent_lib.places.world_sources.place import Place

Feature = dict[str, Any]

_TRANSLATION = re.compile(r"name_(?!alt|len)[a-z]{2,3}")
_LAKE = re.compile(r"\b(Lakes?|La[cg]\w*|Lo[uc]g?h|Reservoir|Sea|Dam|Ozero|Embalse|Represa|Presa)\b")
_DETAIL_DEGREES = 0.012
_COAST_DEGREES = 0.05  # the outlines leave many ports this far out at sea
_POINT_RADIUS_M = 10_000
_LANDSCAPE_KINDS = {"island": "island", "island group": "island", "lake": "water", "waterfall": "water"}
_NO_PLACES = {"continent", "dragons-be-here", "pole"}


class Towns:
    """The towns, indexed by position."""

    def __init__(self, places: list[Place]) -> None:
        self._towns = [place for place in places if place.kind == "town"]
        self._tree = shapely.STRtree(shapely.points([(town.lon, town.lat) for town in self._towns]))

    def inside(self, outline: Any) -> list[Place]:
        return [self._towns[row] for row in sorted(self._tree.query(outline, "intersects"))]

    def near(self, shape: Any) -> list[Place]:
        return [self._towns[row] for row in sorted(self._tree.query(shape, "dwithin", _COAST_DEGREES))]


def outline_countries(places: list[Place], towns: Towns, folder: Path) -> None:
    """Each piece of land goes to the country of its towns, so Réunion is apart from France, as in GeoNames."""
    countries = {place.country: place for place in places if place.kind == "country"}
    pieces = defaultdict(list)
    for feature in _read(folder / "cultural/ne_10m_admin_0_countries_lakes.shp", simplify=True):
        for piece in shapely.get_parts(feature["shape"]):
            owner = _commonest((town.country for town in towns.inside(piece)), share=0.8)
            pieces[owner or feature["iso_a2_eh"]].append(piece)
        if feature["iso_a2_eh"] in countries and feature["iso_a2"] != "-99":
            countries[feature["iso_a2_eh"]].names += [feature["name_long"], *_translations(feature)]
    for code, country in countries.items():
        if code in pieces:
            country.shape = shapely.union_all(pieces[code])
            country.locate_in(country.shape)
    continents = {fold(place.name): place for place in places if place.kind == "continent"}
    for feature in _read(folder / "physical/ne_10m_geography_regions_polys.shp"):
        if feature["featurecla"] == "Continent":
            continents.get(fold(feature["name"]), continents["oceania"]).locate_in(feature["shape"])


def outline_divisions(places: list[Place], towns: Towns, folder: Path) -> list[Place]:
    """Give divisions their outlines and names. Return those that GeoNames lacks, most of which have been abolished."""
    divisions = defaultdict(list)
    for place in places:
        if place.kind in ("region", "county"):
            for key in {place.place_id, place.iso_code, *keys_of([place.name, *place.names])} - {None}:
                divisions[place.country, key].append(place)
    outlines, pieces, lacking = defaultdict(list), defaultdict(list), []
    features = _read(folder / "cultural/ne_10m_admin_1_states_provinces_lakes.shp", simplify=True)
    codes = {feature["iso_3166_2"] for feature in features} - {None}  # a division that was redrawn has a new one
    for feature in features:
        held = towns.inside(feature["shape"])
        country = _commonest(town.country for town in held) or feature["iso_a2"]
        names = [feature["name"], feature["name_en"], feature["gn_name"], *(feature["name_alt"] or "").split("|")]
        keys = [f"geonames:{feature['gn_id']}", feature["iso_3166_2"], *keys_of(names)]
        candidates = [division for key in keys for division in divisions.get((country, key), [])]
        same = max(candidates, key=lambda division: _overlap(division, feature, held), default=None)
        region = _commonest((town.region for town in held), share=0.7)
        if same and _overlap(same, feature, held) > 0.3:
            for labels in ([feature["name"]], _translations(feature)):
                if share_a_name(labels, [same.name, *same.names]):  # some outlines bear a neighbour's
                    same.names += labels
            outlines[same].append(feature["shape"])
            region = same.region
        elif not candidates and country == feature["iso_a2"] and _is_more_than_a_town(feature, held):
            lacking.append(_lacking_division(feature, held, country, region))
        pieces[region].append(feature["shape"])
    for division in (place for place in places if place.kind in ("region", "county")):
        if shapes := pieces.get(division) or outlines.get(division):
            outline = shapely.union_all(shapes)
            if _is_outline_of(division, outline, towns, least=0.65 if division.iso_code in codes else 0.8):
                division.locate_in(outline)
                division.shape = outline
    return lacking


def read_landscapes(places: list[Place], towns: Towns, folder: Path) -> list[Place]:
    """Islands, waters, ranges and deserts. An island that is a country or a division, like Cuba, is not repeated."""
    outlined = defaultdict(list)
    for place in places:
        if place.shape:
            for key in keys_of([place.name, *place.names]):
                outlined[key].append(place)
    countries = [place for place in places if place.kind == "country" and place.shape]
    land = shapely.STRtree([country.shape for country in countries])
    found = []
    for layer in ("geography_marine_polys", "geography_regions_polys", "geography_regions_points", "lakes", "rivers"):
        file = "rivers_lake_centerlines" if layer == "rivers" else layer
        features = [feature for feature in _read(folder / f"physical/ne_10m_{file}.shp") if feature["name"]]
        for feature in features:
            feature["same"] = feature["wikidataid"] or feature["ne_id"], fold(feature["name_en"] or feature["name"])
        for parts in _grouped(features, "same").values():
            if parts[0]["featurecla"].lower() in _NO_PLACES:
                continue
            shape = shapely.union_all([part["shape"] for part in parts])
            place = _landscape(parts, shape, layer)
            twins = [twin for key in keys_of([place.name, parts[0]["name"]]) for twin in outlined.get(key, [])]
            if twin := next((twin for twin in twins if place.kind != "water" and _covers(twin.shape, parts[0])), None):
                twin.names += [place.name, *place.names]
                continue
            near = towns.near(shape)
            touched = [countries[row] for row in sorted(land.query(shape, "intersects"))]
            if parts[0]["featurecla"] not in ("ocean", "sea"):
                place.country = _commonest((one.country for one in near or touched), share=0.95)
                place.region = _commonest((town.region for town in near), share=0.95) if place.country else None
                place.continent = _commonest((country.continent for country in touched), share=0.7)
            if place.kind == "island":
                place.towns = near
            found.append(place)
    return found


def _landscape(parts: list[Feature], shape: Any, layer: str) -> Place:
    main = min(parts, key=lambda part: (part["featurecla"] == "Lake Centerline", part["ne_id"]))
    sort = main["featurecla"].lower()
    kind = _LANDSCAPE_KINDS.get(sort, "park") if "regions" in layer else "water"
    names = [_spelled_out(name) for part in parts for name in [part["name_en"], part["name"]] if name]
    name = _spelled_out(main["name"] if main["name"].startswith("Lake ") else main["name_en"] or main["name"])
    if layer == "rivers" and not re.search(r"\b(River|Canal|Creek|Channel|R[ií]o|Nile)\b", name):
        name = f"{name} River"
    if layer == "lakes" and not _LAKE.search(name):
        names += [f"Lake {name}", f"{name} Lake"]
        name = next(filter(_LAKE.search, names))
    place = Place(f"naturalearth:{main['ne_id']}", name, kind, names=[*names, *_translations(main)])
    if layer == "rivers":
        place.names.append(f"River {name.removesuffix(' River')}" if name.endswith(" River") else name)
        place.locate_along(shape)
    elif shape.area:
        place.locate_in(shape)
    else:
        place.lon, place.lat, place.radius_m = shape.centroid.x, shape.centroid.y, _POINT_RADIUS_M
    return place


def _is_more_than_a_town(feature: Feature, held: list[Place]) -> bool:
    """Whether a division's name means something else than its main town, its country or a point of the compass."""
    if not held or not feature["name"] or is_direction(feature["name"]):
        return False
    main = max(held, key=lambda town: town.population or 0)
    return fold(feature["name"]) not in keys_of([main.name, *main.names, feature["admin"]])


def _lacking_division(feature: Feature, held: list[Place], country: str, region: Place | None) -> Place:
    place = Place(f"naturalearth:{feature['ne_id']}", feature["name"], "county" if region else "region")
    place.country, place.towns, place.unit = country, held, feature["type_en"] or ""
    place.region, place.county = (region, place) if region else (place, None)
    place.names = _translations(feature)
    place.locate_in(feature["shape"])
    return place


def _overlap(division: Place, feature: Feature, held: list[Place]) -> float:
    """How well the towns of a division and of an outline agree. Without towns, a code or name has to do."""
    if not division.towns or not held:
        return 0.31 if division.kind == "region" and len(division.towns) + len(held) < 5 else 0
    shared = sum(division in (town.region, town.county) for town in held)
    missed = [town for town in division.towns if not shapely.dwithin(feature["shape"], _point(town), _COAST_DEGREES)]
    return shared / (len(held) + len(missed)) + (0.01 if division.kind == "region" else 0)


def _is_outline_of(division: Place, outline: Any, towns: Towns, least: float) -> bool:
    """Borders move: an outline is kept only if it holds the division's towns of today, and few others."""
    held = towns.inside(outline)
    own = sum(division in (town.region, town.county) for town in held)
    near = set(towns.near(outline))
    return own >= 0.7 * len(held) - 1 and sum(town in near for town in division.towns) >= least * len(division.towns)


def _covers(outline: Any, feature: Feature) -> bool:
    """Whether a namesake's outline is of the same land. The shapes of groups and of small islands are too rough."""
    shape = feature["shape"]
    is_rough = feature["featurecla"] == "Island group" or shape.area < 1
    return bool(outline.dwithin(shape, 0.3) and (is_rough or 0.85 * shape.area < outline.area < 3 * shape.area))


def _point(place: Place) -> shapely.Point:
    return shapely.Point(place.lon, place.lat)


def _read(path: Path, *, simplify: bool = False) -> list[Feature]:
    _, table = pyogrio.read_arrow(path)
    shapes = shapely.from_wkb(table["wkb_geometry"].to_numpy())
    if simplify:
        shapes = shapely.coverage_simplify(shapes, _DETAIL_DEGREES)  # neighbours keep one border
    shapes = shapely.make_valid(shapes, method="structure", keep_collapsed=False)
    shapely.prepare(shapes)
    rows = table.drop_columns("wkb_geometry").to_pylist()
    return [
        {column.lower(): value for column, value in row.items()} | {"shape": shape}
        for row, shape in zip(rows, np.asarray(shapes), strict=True)
        if shape
    ]


def _translations(feature: Feature) -> list[str]:
    columns = sorted(filter(_TRANSLATION.fullmatch, feature), key=lambda column: (column != "name_en", column))
    return [feature[column] for column in columns if feature[column]]


def _spelled_out(label: str) -> str:
    """Labels are made for maps: `ANDES`, `Falkland Is.`."""
    name = " ".join((label.title() if label.isupper() else label).split())
    for short, word in {"I": "Island", "Is": "Islands", "Mts": "Mountains", "Pen": "Peninsula", "L": "Lake"}.items():
        name = re.sub(rf"\b{short}\.", word, name)
    return name[0].upper() + name[1:]


def _grouped(features: list[Feature], column: str) -> dict[Any, list[Feature]]:
    groups = defaultdict(list)
    for feature in features:
        groups[feature[column]].append(feature)
    return groups


def _commonest(values: Iterable[Any], share: float = 0) -> Any:
    counts = Counter(value for value in values if value)
    return next((value for value, count in counts.most_common(1) if count >= share * counts.total()), None)
