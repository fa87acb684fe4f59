"""Geometries as the columns `lat`, `lon` and `shape`."""

import numpy as np
import polars as pl
import shapely

from pgent_lib.core.boxes import Edges, halves, wrapped


def touching(shapes: np.ndarray, box: Edges | None) -> np.ndarray:
    """Which shapes reach into the box. With no box, all do."""
    parts = [shapely.box(*half) for half in halves(box)] if box else []
    shapely.prepare(parts)
    present = ~(shapely.is_missing(shapes) | shapely.is_empty(shapes))
    return np.logical_or.reduce([shapely.intersects(part, shapes) for part in parts]) if parts else present


def with_shapes(rows: pl.DataFrame, shapes: np.ndarray) -> pl.DataFrame:
    """The point is a line's middle, or lies well inside an outline."""
    dimensions = shapely.get_dimensions(shapes)
    is_line = (dimensions == 1) & (shapely.get_type_id(shapes) != shapely.GeometryType.GEOMETRYCOLLECTION)
    points = shapes.copy()
    points[is_line] = shapely.line_interpolate_point(shapes[is_line], 0.5, normalized=True)
    points[~is_line] = shapely.point_on_surface(shapes[~is_line])
    wkb = np.full(len(shapes), None)
    wkb[dimensions > 0] = shapely.to_wkb(shapes[dimensions > 0])
    return rows.with_columns(
        lat=shapely.get_y(points), lon=wrapped(shapely.get_x(points)), shape=pl.Series(wkb.tolist(), dtype=pl.Binary)
    )
