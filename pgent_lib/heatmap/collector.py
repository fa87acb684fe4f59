"""The trusted collector of sensor readings: contributions in, the two published frames out."""

from fractions import Fraction

import numpy as np
import polars as pl

from pgent_lib.catalog.table import MICRO
from pgent_lib.heatmap.grid import release_grid
from pgent_lib.heatmap.nodes import Nodes, in_unit_square
from pgent_lib.heatmap.published import Release, to_release
from pgent_lib.heatmap.series import Series
from pgent_lib.heatmap.tree import release_tree
from pgent_lib.privacy.noise import to_steps
from pgent_lib.privacy.settings import micros


def release_maps(contributions: pl.DataFrame, periods: list[range], series: Series, zone: str) -> Release:
    """One epsilon-DP map for each period, from at most one contribution for each person and period.

    Every call draws new noise and so costs epsilon again: the caller keeps the ledger.
    """
    ordered = contributions.sort("start")
    starts, points = ordered["start"].to_numpy(), ordered.select("lat", "lon", "value").to_numpy()
    own = (points[slice(*np.searchsorted(starts, [period.start, period.start + 1]))] for period in periods)
    return to_release([_release(part, series) for part in own], periods, series, zone)


def _release(points: np.ndarray, series: Series) -> Nodes:
    lat, lon, value = points.T
    x, y = in_unit_square(lat, lon, series.bbox)
    steps, epsilon = to_steps(value, *series.range), Fraction(micros(series.epsilon), MICRO)
    if series.method == "tree":
        return release_tree(x, y, steps, epsilon, series.tree)
    return release_grid(x, y, steps, epsilon, series)
