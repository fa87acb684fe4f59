"""Names by which a reader finds their way on a map that has no named areas."""

import polars as pl

from pgent_lib.core.boxes import Edges, holds, wrapped
from pgent_lib.figures.fonts import can_draw
from pgent_lib.places.towns import towns

MOST = 60


def towns_in(box: Edges) -> pl.DataFrame:
    """The built-in ones, which are public, largest first."""
    west, south, east, north = box
    within = towns().filter(holds((wrapped(west), south, wrapped(east), north), pl.col("lat"), pl.col("lon")))
    return drawable(within.sort("population", descending=True).select("name", "lat", "lon").collect())


def drawable(landmarks: pl.DataFrame) -> pl.DataFrame:
    """The first few that an installed font can draw: a map can do without the others."""
    first = landmarks.head(MOST)
    return first.filter(pl.Series(map(can_draw, first["name"]), dtype=pl.Boolean))
