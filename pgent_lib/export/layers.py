"""Rows, each with a point, an outline or no shape."""

from collections.abc import Callable
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
import shapely

from pgent_lib.counts.areas import Areas

_DECIMALS = 7  # a centimetre


class Shapes:
    """Made only if a format holds them, and encoded once however many rows share them."""

    def __init__(self, kind: Literal["Point", "Polygon", "MultiPolygon"], make: Callable[[], np.ndarray]) -> None:
        self.kind, self._make = kind, make

    @cached_property
    def wkb(self) -> pl.Series:
        return pl.Series("geometry", shapely.to_wkb(self._make()).tolist(), pl.Binary)

    @cached_property
    def geojson(self) -> pl.Series:
        rounded = shapely.transform(self._make(), lambda coordinates: coordinates.round(_DECIMALS))
        return pl.Series("geometry", shapely.to_geojson(rounded).tolist(), pl.String)


class Layer(NamedTuple):
    rows: pl.DataFrame
    shapes: Shapes
    shape_of: pl.Series  # each row's place among the shapes, or null


def points(rows: pl.DataFrame) -> Layer:
    """At the rows' `lat` and `lon`."""
    spots = rows.select("lon", "lat").drop_nulls().unique()
    found = rows.select("lon", "lat").join(spots.with_row_index(), ["lon", "lat"], "left", maintain_order="left")
    return Layer(rows, Shapes("Point", lambda: shapely.points(spots.to_numpy())), found["index"])


def outlines(rows: pl.DataFrame, areas: Areas) -> Layer:
    """Those of the rows' `area`, all of one type and wound as GeoJSON asks."""

    def make() -> np.ndarray:
        parts, owners = shapely.get_parts(shapely.orient_polygons(areas.shapes), return_index=True)
        return shapely.multipolygons(parts, indices=owners)

    return Layer(rows, Shapes("MultiPolygon", make), rows["area"].cast(pl.Enum(areas.names)).to_physical())
