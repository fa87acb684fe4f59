"""The fixed 0.001 degree grid that menu places lie on, and which of its points are crowded."""

import numpy as np
import polars as pl
from scipy import sparse

from pgent_lib.core.geometry import HIT_M, METRES_PER_DEGREE, Plane, distance_m

PER_DEGREE = 1000
PLACE_RADIUS_M = 100  # an author has used a place if they geotagged this close to it
_ROW = 1_000_000  # a point is numbered row * _ROW + column
_STEP_M = METRES_PER_DEGREE / PER_DEGREE
_ROWS, _COLUMNS = (pl.col("lat") + 90) * PER_DEGREE, (pl.col("lon") + 180) * PER_DEGREE


def degrees(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (points // _ROW - 90 * PER_DEGREE) / PER_DEGREE, (points % _ROW - 180 * PER_DEGREE) / PER_DEGREE


def nearest(geotags: pl.DataFrame) -> np.ndarray:
    return geotags.select((_ROWS.round() * _ROW + _COLUMNS.round()).cast(pl.Int64)).to_series().to_numpy()


def visits(geotags: pl.DataFrame) -> pl.DataFrame:
    """Each geotag (point, user_id, slot_number) at the corners of its grid cell that lie within `PLACE_RADIUS_M`."""
    corners = ((_ROWS.floor() + north, _COLUMNS.floor() + east) for north in (0, 1) for east in (0, 1))
    authors = geotags.with_columns(pl.col("user_id").rank("dense")).lazy()
    return pl.concat(
        authors.filter(
            distance_m(pl.col("lat"), pl.col("lon"), row / PER_DEGREE - 90, column / PER_DEGREE - 180) <= PLACE_RADIUS_M
        ).select("user_id", "slot_number", point=(row * _ROW + column).cast(pl.Int64))
        for row, column in corners
    ).collect()


def crowded(visits: pl.DataFrame, min_authors: int) -> pl.DataFrame:
    """The points with enough distinct authors, each with the slot number `since` which it has had them."""
    return (
        visits.group_by("point", "user_id")
        .agg(since=pl.col("slot_number").min())
        .sort("point", "since")
        .filter(pl.col("point") == pl.col("point").shift(min_authors - 1))
        .unique("point", keep="first", maintain_order=True)
        .drop("user_id")
    )


def reach(points: np.ndarray, cells: np.ndarray, plane: Plane) -> sparse.csr_array:
    """Whole-number weights that fall from each point to the (sorted) cells within `HIT_M` of it."""
    width_m = _STEP_M * max(np.cos(np.radians(plane.lat)), 0.1)
    rows, columns = int(HIT_M / _STEP_M), int(HIT_M / width_m)
    north, east = np.mgrid[-rows : rows + 1, -columns : columns + 1].reshape(2, -1)
    apart = np.hypot(north * _STEP_M, east * width_m) / HIT_M
    steps, weights = (north * _ROW + east)[apart <= 1], np.round(100 * np.exp(-2 * apart[apart <= 1] ** 2))
    wanted = steps[:, None] + points
    found = np.searchsorted(cells, wanted).clip(max=len(cells) - 1)
    step, point = np.nonzero(cells[found] == wanted)
    return sparse.csr_array((weights[step], (point, found[step, point])), (len(points), len(cells)))
