"""Complete the places from their towns and parents, and write them as one small file."""

from pathlib import Path
from typing import Any

import polars as pl
import pyarrow.parquet as pq
import shapely

from pgent_lib.places.world import FORMAT, KINDS, SCHEMA, TOWN_PEOPLE
from pgent_lib.places.world_sources.names import sort_out
from pgent_lib.places.world_sources.place import Place

CREDITS = (
    "GeoNames (CC BY 4.0); Natural Earth and the US Census Bureau (public domain); "
    "Unicode CLDR (Unicode licence); ISO 3166 codes"
)
_GRID_DEGREES = 2**-9  # a power of two leaves most bytes of a coordinate zero
_ROW_GROUP = 40_000


def locate_by_towns(places: list[Place]) -> None:
    """A division without an outline lies among its towns. One without towns takes its parent's point and extent."""
    countries = {place.country: place for place in places if place.kind == "country"}
    for kind in ("country", "region", "county"):
        for place in (place for place in places if place.kind == kind and not place.is_located):
            if place.towns:
                place.locate_among(place.towns)
            else:
                parent = place.region if kind == "county" and place.region else countries[place.country]
                place.lat, place.lon, place.radius_m = parent.lat, parent.lon, parent.radius_m


def as_table(places: list[Place]) -> pl.DataFrame:
    countries = {place.country: place for place in places if place.kind == "country"}
    table = pl.DataFrame([_row(place, countries.get(place.country)) for place in places if place.is_located], SCHEMA)
    is_small = (pl.col("kind") == "town") & (pl.col("population").fill_null(0) < TOWN_PEOPLE)
    return table.sort(is_small, pl.col("kind").cast(pl.Enum(KINDS)), "country", "region_id", "county_id", "place_id")


def write(table: pl.DataFrame, path: Path) -> None:
    arrow = table.to_arrow(compat_level=pl.CompatLevel.oldest())
    draft = path.with_suffix(".part")
    pq.write_table(
        arrow.replace_schema_metadata({"format": str(FORMAT), "credits": CREDITS}),
        draft,
        row_group_size=_ROW_GROUP,
        compression="zstd",
        compression_level=19,
        use_dictionary=["kind", "continent", "country", "region_id", "timezone", "admin1_code"],
        use_byte_stream_split=["lat", "lon", "radius_m", "population"],
        data_page_size=2**23,
        max_rows_per_page=_ROW_GROUP,
        write_statistics=["kind", "country", "population"],
    )
    draft.replace(path)


def _row(place: Place, country: Place | None) -> dict[str, Any]:
    other_names, abbreviations = sort_out(place)
    largest = max(place.towns, key=lambda town: town.population or 0, default=place)
    in_towns = sum(town.population or 0 for town in place.towns)
    if country and country.population:  # the sum counts a city's quarters twice
        in_towns = min(in_towns, country.population)
    has_shape = place.shape and place.kind in ("country", "region")
    shape = shapely.set_precision(place.shape, _GRID_DEGREES).normalize() if has_shape else None
    return {
        "place_id": place.place_id,
        "name": place.name,
        "kind": place.kind,
        "lat": place.lat,
        "lon": place.lon,
        "population": (in_towns or None) if place.population is None else place.population,
        "continent": place.continent or (country and country.continent),
        "country": place.country,
        "region_id": place.region and place.region.place_id,
        "county_id": place.county and place.county.place_id,
        "timezone": largest.timezone,
        "radius_m": float(f"{place.radius_m:.2g}"),
        "iso_code": place.iso_code,
        "admin1_code": place.admin1_code,
        "other_names": other_names,
        "abbreviations": abbreviations,
        "shape": shape.wkb if shape else None,
    }
