"""Areas from the built-in gazetteer: its countries, regions and towns, and the H3 cells that hold its towns.

Those of a region follow from the gazetteer and the region alone, so a release may publish their list.
"""

from collections.abc import Sequence
from dataclasses import replace

import h3
import numpy as np
import polars as pl
import shapely

from pgent_lib.catalog.counts import H3, WORLD
from pgent_lib.core.boxes import Edges, widened
from pgent_lib.core.errors import PgentError
from pgent_lib.core.posts import inside
from pgent_lib.counts.areas import UNIT_REACH_DEGREES, Areas, cells_as_areas, h3_level, in_one_piece, within_limit
from pgent_lib.counts.query import Query
from pgent_lib.places.world import distinct_names, regions_named, world

MOST_UNITS = 5_000  # each gets noise in every period, and more of them hide smaller counts
CITY_LEVEL = 6  # H3 cells this fine, or finer, cover the city of a home that has one
PLURALS = {"country": "countries", "region": "regions", "town": "towns"}
_STRATA = (1, 30_000, 300_000)  # people
_FLOORS = [step * 10**power for power in range(3, 8) for step in (1, 2, 5)]


def unit_ids(places: pl.DataFrame, unit: str) -> pl.Series:
    """The id of the unit that each place is or lies in, or null."""
    if unit != "country":
        return places[f"{unit}_id"]
    countries = world().filter(kind="country").select("country", "place_id").collect()
    return places["country"].replace_strict(*countries, default=None, return_dtype=pl.String)


def covers_city(query: Query, box: Edges | None) -> bool:
    """Whether the areas are chosen to suit the city's box. Those of names are not, but for fine cells."""
    is_fine = query.h3_resolution is not None and h3_level(query.h3_resolution) >= CITY_LEVEL
    return box is not None and (is_fine or not query.counts_names)


def areas_for_names(query: Query, polygons: Areas | None, region: Sequence[str], named: pl.DataFrame | None) -> Areas:
    """All the polygons, or cells, or units: those of the `named` places or, for a release, the region's."""
    if query.unit:
        return units_of_region(query.unit, region) if named is None else units_named(query.unit, named)
    if polygons is None:
        return cells_of_region(h3_level(query.h3_resolution or ""), region)
    if polygons.clipped_to:
        raise PgentError(f"The stored set {polygons.name} holds only the areas in the city's box. Give --by its file.")
    return within_limit(polygons)


def units_named(unit: str, places: pl.DataFrame) -> Areas:
    """The units that hold any of the named places. The list is as private as the names."""
    if not (ids := unit_ids(places, unit)).count():
        raise PgentError(
            f"Nobody names a {unit}, or a place in one. Check the dates, or take larger areas. For --of profile, the "
            "export must have the locations of its authors' profiles."
        )
    return _units(unit, ids)


def units_called(unit: str, names: Sequence[str]) -> Areas:
    """The units that may be meant by names in a table of counts."""
    stem = pl.col("name").str.split(",").list.first()
    stems = pl.DataFrame({"name": names}, {"name": pl.String}).select(stem).to_series().implode()
    return _units(unit, world().filter(stem.is_in(stems), kind=unit).select("place_id").collect().to_series())


def units_of_box(unit: str, box: Edges) -> Areas:
    """The units of the towns in and around a city."""
    towns = _towns().filter(inside(widened(box, UNIT_REACH_DEGREES * (unit != "town")))).collect()
    towns, floor = _largest(towns) if unit == "town" else (towns, None)
    if not (ids := unit_ids(towns, unit)).count():
        raise PgentError(f"The built-in gazetteer has no {unit} at the city. Give --by a file of polygons, or h3:8.")
    return replace(_units(unit, ids), floor=floor)


def units_of_region(unit: str, region: Sequence[str]) -> Areas:
    """All countries, all regions of the region's countries, or the region's towns."""
    if unit == "town":
        towns, floor = _largest(_towns_in(region))
        return replace(_units(unit, towns["town_id"]), floor=floor)
    units, countries = world().filter(kind=unit), regions_named(region)["country"]
    if unit == "region" and len(countries):
        units = units.filter(pl.col("country").is_in(countries.implode()))
    if (ids := units.select("place_id").collect().to_series()).is_empty():
        raise PgentError(f"The built-in gazetteer has no regions in {'; '.join(region)}. Count --by town.")
    return _units(unit, ids)


def cells_of_region(level: int, region: Sequence[str]) -> Areas:
    """The H3 cells that hold a town of the region. Hardly any name could count for another."""
    towns = _towns_in(region)
    cell = pl.Series([h3.latlng_to_cell(lat, lon, level) for lat, lon in towns["lat", "lon"].rows()])
    cells, floor = _largest(towns.with_columns(cell=cell).group_by("cell").agg(pl.max("population")))
    return replace(cells_as_areas(f"{H3}{level}", cells["cell"].sort().to_list()), floor=floor)


def strata_of(areas: Areas, region: Sequence[str]) -> np.ndarray:
    """For each area, a class by how many of the region's townspeople it holds. Those with more are named more often."""
    towns = _towns_in(region)
    if areas.unit:
        area = unit_ids(towns, areas.unit).replace_strict(areas.place_ids, range(len(areas)), default=len(areas))
    else:
        area = pl.Series(areas.locate(towns["lat"], towns["lon"]))
    return np.digitize(np.bincount(area, towns["population"].fill_null(1), len(areas) + 1)[:-1], _STRATA)


def _towns() -> pl.LazyFrame:
    return world().filter(kind="town").select("lat", "lon", "population", "country", "region_id", town_id="place_id")


def _towns_in(region: Sequence[str]) -> pl.DataFrame:
    parts = regions_named(region)
    in_state = pl.col("region_id").is_in(parts["place_id"].implode())
    in_country = pl.col("country").is_in(parts.filter(kind="country")["country"].implode())
    return _towns().filter(in_state | in_country | parts.is_empty()).collect()


def _largest(rows: pl.DataFrame) -> tuple[pl.DataFrame, int | None]:
    """All the rows or, if they are too many, those that reach a round population, and that floor."""
    if rows.is_empty():
        raise PgentError("The built-in gazetteer has no town there. Give --by a file of polygons.")
    if len(rows) <= MOST_UNITS:
        return rows, None
    floor = next(floor for floor in _FLOORS if (rows["population"] >= floor).sum() <= MOST_UNITS)
    return rows.filter(pl.col("population") >= floor), floor


def _units(unit: str, ids: pl.Series) -> Areas:
    columns = "place_id", "lat", "lon", "population", pl.lit(None).alias("shape") if unit == "town" else "shape"
    rows = world().filter(pl.col("place_id").is_in(ids.unique().implode())).select(columns).collect()
    rows = rows.with_columns(area=distinct_names(rows)).sort("area")
    shapes = shapely.from_wkb(np.array(rows["shape"].to_list(), object))
    points = shapely.points(rows["lon", "lat"].to_numpy().astype(float).round(5))
    shapes = in_one_piece(np.where(shapely.is_missing(shapes), points, shapes))
    numbers = {"population": rows["population"].cast(pl.Float64).to_numpy()}
    return Areas(f"{WORLD}{unit}", rows["area"].to_list(), shapes, numbers, place_ids=rows["place_id"].to_list())
