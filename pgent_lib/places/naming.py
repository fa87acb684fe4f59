"""What a person would call a spot."""

import numpy as np
import polars as pl

from pgent_lib.catalog.places import KINDS
from pgent_lib.core.boxes import Edges
from pgent_lib.core.geometry import Plane
from pgent_lib.places.towns import towns_near


def name_points(points: pl.DataFrame, places: pl.DataFrame, box: Edges) -> pl.Series:
    """`place_name` for each row's `lat` and `lon`. It depends on nothing but that row, the gazetteer and the box."""
    from scipy.spatial import KDTree

    plane = Plane.around(box)
    spots = points.select("lat", "lon").drop_nulls().unique()
    towns = towns_near(box, KINDS["region"]).with_columns(kind=pl.lit("region"))
    named = pl.concat(frame.select("name", "kind", "lat", "lon") for frame in (places, towns))
    at = np.column_stack(plane.to_metres(spots["lat"], spots["lon"]))
    best, names = np.full(len(spots), np.inf), np.full(len(spots), None)
    for (kind,), rows in named.sort("kind", "name").group_by("kind", maintain_order=True):
        metres, row = KDTree(np.column_stack(plane.to_metres(rows["lat"], rows["lon"]))).query(at)
        cost = np.where(metres <= KINDS[kind], metres + KINDS[kind] / 4, np.inf)
        names, best = np.where(cost < best, rows["name"].to_numpy()[row], names), np.minimum(cost, best)
    spots = spots.with_columns(pl.Series("place_name", names.tolist(), pl.String))
    return points.select("lat", "lon").join(spots, on=("lat", "lon"), how="left", maintain_order="left")["place_name"]
