"""Results as GeoDataFrames."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl
import shapely

from pgent_lib.core.errors import PgentError
from pgent_lib.counts.areas import cells_as_areas
from pgent_lib.notebook.inputs import Input, are_hexagons, polygons_in

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


def to_geopandas(table: pl.DataFrame, areas: Input = None, *, name_column: str | None = None) -> "GeoDataFrame":
    """A row's geometry is its `area` among `areas`, or else its `shape`, or else its point. Without any it is None."""
    try:
        from geopandas import GeoDataFrame
    except ImportError:
        raise PgentError("to_geopandas needs the package geopandas. Install it with `pip install geopandas`.") from None
    geometry = _own(table) if areas is None else _outlines(table, areas, name_column)
    return GeoDataFrame(table.drop("shape", strict=False).to_pandas(), geometry=geometry, crs="EPSG:4326")


def _own(table: pl.DataFrame) -> np.ndarray:
    has_points = "lat" in table and "lon" in table
    if not (has_points or "shape" in table):
        raise PgentError(
            "The table has no positions. If it holds counts, give the areas too: to_geopandas(counts, by)."
        )
    geometry = shapely.from_wkb(table["shape"].to_numpy()) if "shape" in table else np.full(len(table), None)
    if has_points:
        points = table.select("lon", "lat").to_numpy()
        rows = shapely.is_missing(geometry) & ~np.isnan(points).any(axis=1)
        geometry[rows] = shapely.points(points[rows])
    return geometry


def _outlines(table: pl.DataFrame, by: Input, name_column: str | None) -> np.ndarray:
    if "area" not in table:
        raise PgentError("The table has no column `area`. For points, leave the areas out: to_geopandas(table).")
    names = table["area"].drop_nulls().unique().sort().to_list()
    areas = cells_as_areas(by, names) if are_hexagons(by) else polygons_in(by, name_column)
    if unknown := sorted({*names} - {*areas.names}):
        raise PgentError(
            f"The areas have none called {unknown[0]!r}. Give the areas and name_column that were counted by."
        )
    outlines = dict(zip(areas.names, areas.shapes, strict=True))
    return np.array([outlines.get(name) for name in table["area"]], object)
