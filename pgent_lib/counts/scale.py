"""Decide which area a named place counts for, or that it is larger than the areas.

A name's point is only where its label goes, so the place's extent decides. The answer for a place rests on that place,
the areas and the gazetteers alone, and never on which other places are named.
"""

import numpy as np
import polars as pl
import shapely

from pgent_lib.catalog.places import KINDS
from pgent_lib.core.boxes import wrapped
from pgent_lib.core.geometry import METRES_PER_DEGREE, distance_m
from pgent_lib.counts.areas import Areas
from pgent_lib.counts.units import unit_ids
from pgent_lib.places.world import name_key, world

PLACE_COLUMNS = ("place_id", "name", "kind", "country", "lat", "lon", "town_id", "county_id", "region_id")
COARSER, OUTSIDE = -1, -2  # in the place of an area's number
# How many times an area's radius a place may have: by its point alone, and if its name or its towns agree.
FITS, NEARLY_FITS = 1.25, 3
MOST_TOWNS, FEWEST_TOWNS = 2 / 3, 4  # the share of a division's towns that an area must hold, and how few can tell
OFFSHORE_DEGREES = 0.05  # simplified outlines leave coastal towns in the sea
_SAME_POINT_M = 10
_DIVISIONS = {"county": "county_id", "region": "region_id", "country": "country"}  # with the column of their towns


def with_radii(places: pl.DataFrame, gazetteer: pl.DataFrame | None) -> pl.DataFrame:
    """Add `radius_m` to named places: the built-in gazetteer's, or else as far as the user's own tells it."""
    known = world().select("place_id", "radius_m").join(places.lazy(), "place_id", "semi").collect()
    places = places.join(known, "place_id", "left", maintain_order="left")
    radius = pl.col("kind").replace_strict(KINDS, default=0) / 2  # KINDS reach well beyond a place's edge
    if gazetteer is not None:
        extents = _extents(gazetteer.join(places, ["name", "kind"], "semi"))
        places = places.join(extents, ["name", "kind"], "left", maintain_order="left")
        radius = pl.coalesce("extent_m", radius)
    return places.with_columns(radius_m=pl.coalesce("radius_m", radius)).drop("extent_m", strict=False)


def _extents(gazetteer: pl.DataFrame) -> pl.DataFrame:
    """By name and kind: the radius of the largest outline, or half the span of a street's stretches."""
    outlined = _radii(shapely.from_wkb(gazetteer["shape"].to_numpy()), gazetteer["lat"].to_numpy())
    lat, lon = pl.col("lat"), wrapped(pl.col("lon") - pl.col("lon").min())
    span = ((lat.max() - lat.min()) ** 2 + ((lon.max() - lon.min()) * lat.min().radians().cos()) ** 2).sqrt()
    by_name = gazetteer.with_columns(outlined=np.nan_to_num(outlined)).group_by("name", "kind")
    extents = by_name.agg(pl.max("outlined"), span=span * METRES_PER_DEGREE / 2)
    extent = pl.when(kind="street").then(pl.max_horizontal("span", "outlined")).otherwise("outlined")
    return extents.select("name", "kind", extent_m=extent).filter(pl.col("extent_m") > 0)


def areas_of(places: pl.DataFrame, areas: Areas) -> np.ndarray:
    """Each place's area, or `COARSER` or `OUTSIDE`. `places` has `PLACE_COLUMNS` and `radius_m`."""
    if areas.unit:
        return _units_of(places, areas)
    above = world().select(*PLACE_COLUMNS[:6], "county_id", "region_id", "radius_m")
    above = above.filter(pl.col("place_id").is_in(pl.concat([places["county_id"], places["region_id"]]).implode()))
    everything = pl.concat([places, above.collect()], how="diagonal_relaxed").with_row_index("row")
    sizes = pl.DataFrame({"area": range(len(areas)), "called": areas.names, "size_m": radii_of(areas)})
    touched = _touched(everything, areas)
    held = _held(everything, touched, sizes, areas)

    # A town that seems too large or lies offshore still counts where its county does.
    parents = held.filter(pl.col("row") >= len(places)).join(everything, "row").select(parent="place_id", area="area")
    towns = everything.filter(pl.col("kind") == "town", pl.col("row") < len(places))
    towns = towns.select("row", parent=pl.coalesce("county_id", "region_id"))
    inherited = towns.join(parents, "parent").join(touched, ["row", "area"], "semi")

    is_small = places["radius_m"].to_numpy() <= FITS * np.median(sizes["size_m"])
    found = np.where(is_small, OUTSIDE, COARSER)
    found[touched.filter("is_inside", pl.col("row") < len(places))["row"]] = COARSER
    for chosen in (
        _namesakes(everything.head(len(places)), sizes, areas),
        inherited,
        held.filter(pl.col("row") < len(places)),
    ):
        found[chosen["row"]] = chosen["area"]
    return found


def radii_of(areas: Areas) -> np.ndarray:
    return _radii(areas.shapes, shapely.get_y(shapely.centroid(areas.shapes)))


def _radii(shapes: np.ndarray, lat: np.ndarray) -> np.ndarray:
    """Those of circles with the same surface, in metres."""
    return np.sqrt(shapely.area(shapes) * np.cos(np.radians(lat)) / np.pi) * METRES_PER_DEGREE


def _units_of(places: pl.DataFrame, areas: Areas) -> np.ndarray:
    unit = unit_ids(places, areas.unit or "")
    area = unit.replace_strict(areas.place_ids, range(len(areas)), default=OUTSIDE, return_dtype=pl.Int64)
    return np.where(unit.is_null() & (places["kind"] != "town"), COARSER, area)


def _touched(points: pl.DataFrame, areas: Areas) -> pl.DataFrame:
    """Each `row` with each `area` that it `is_inside` or, if there is none, that lies just off it."""
    lat, lon = points["lat", "lon"].to_numpy().astype(float).T
    spots = shapely.points(wrapped(lon, areas.middle_lon), lat)
    area, spot = shapely.STRtree(spots).query(areas.shapes, "intersects")
    rest = np.setdiff1d(np.arange(len(spots)), spot)
    near, beside = shapely.STRtree(areas.shapes).query(spots[rest], "dwithin", OFFSHORE_DEGREES)
    rows, is_inside = points["row"].gather(np.append(spot, rest[near])), np.arange(len(spot) + len(near)) < len(spot)
    return pl.DataFrame({"row": rows, "area": np.append(area, beside), "is_inside": is_inside})


def _held(places: pl.DataFrame, touched: pl.DataFrame, sizes: pl.DataFrame, areas: Areas) -> pl.DataFrame:
    """Each `row` with the smallest `area` that holds the place, if any does."""
    radius, size = pl.col("radius_m"), pl.col("size_m")
    towns = _towns_of(places.filter(radius <= NEARLY_FITS * sizes.select(size.max()).item()))
    numbered = towns.rename({"row": "division"}).with_row_index("row")
    by_towns = (
        _touched(numbered, areas)
        .join(numbered, "row")
        .group_by("area", row="division")
        .agg(has_most=pl.len() >= MOST_TOWNS * pl.first("towns"))
    )
    # The towns of a state or country overrule its point, which an area can hold by chance.
    by_point = pl.col("is_inside") & (radius <= FITS * size)
    is_told = pl.col("kind").is_in(["region", "country"]) & pl.col("row").is_in(towns["row"].implode())
    by_name = pl.col("kind").is_in(["town", "county"]) & (_stem("name") == _stem("called")) & (_stem("name") != "")
    return (
        touched.join(by_towns, ["row", "area"], "full", coalesce=True)
        .join(places, "row")
        .join(sizes, "area")
        .filter(radius <= NEARLY_FITS * size, by_point & ~is_told | by_name | pl.col("has_most"))
        .sort("size_m", "area")
        .unique("row", keep="first")
        .select("row", "area")
    )


def _namesakes(places: pl.DataFrame, sizes: pl.DataFrame, areas: Areas) -> pl.DataFrame:
    """A county whose site the gazetteer lacks has its state's point and radius. An area of its name there holds it."""
    states = world().filter(kind="region").select("lat", "lon", region_id="place_id").collect()
    vague = places.filter(kind="county").join(states, "region_id")
    vague = vague.filter(distance_m(*map(pl.col, ("lat", "lon", "lat_right", "lon_right"))) < _SAME_POINT_M)
    lon, lat = shapely.get_coordinates(shapely.centroid(areas.shapes)).T
    pairs = vague.join(sizes.with_columns(at_lat=lat, at_lon=lon), left_on=_stem("name"), right_on=_stem("called"))
    away = distance_m(*map(pl.col, ("lat", "lon", "at_lat", "at_lon")))
    return pairs.filter(away <= 2 * pl.col("radius_m")).sort(away, "area").unique("row", keep="first")


def _towns_of(places: pl.DataFrame) -> pl.DataFrame:
    """The points of each division's towns, and their number, for those that have enough to show their extent."""
    towns = world().filter(kind="town")
    parts = (
        places.lazy()
        .filter(pl.col("place_id").is_not_null(), kind=kind)
        .select("row", column)
        .join(towns.select(column, "lat", "lon"), column)
        .drop(column)
        for kind, column in _DIVISIONS.items()
    )
    return pl.concat(parts).with_columns(towns=pl.len().over("row")).filter(pl.col("towns") >= FEWEST_TOWNS).collect()


def _stem(column: str) -> pl.Expr:
    """A name without what follows a comma, and without the word for its kind."""
    return name_key(pl.col(column).str.replace_all(r"(?i),.*|\b(county|parish|district|province|municipality)\b", ""))
