"""The trusted collector: contributions in, the two published frames out."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np
import polars as pl

from pgent_lib.core import slots
from pgent_lib.heatmap.grid import release_grid
from pgent_lib.heatmap.nodes import Nodes
from pgent_lib.heatmap.noise import to_steps
from pgent_lib.heatmap.published import CELLS, EDGES, KEY, MAPS, to_cells
from pgent_lib.heatmap.series import Series
from pgent_lib.heatmap.tree import release_tree
from pgent_lib.privacy.settings import MICRO, micros


class Release(NamedTuple):
    maps: pl.DataFrame
    cells: pl.DataFrame


def release_maps(contributions: pl.DataFrame, periods: list[range], series: Series, zone: str) -> Release:
    """One epsilon-DP map for each period, from at most one contribution for each person and period.

    Every call draws new noise and so costs epsilon again: the caller keeps the ledger.
    """
    ordered = contributions.sort("start")
    starts, points = ordered["start"].to_numpy(), ordered.select("lon", "lat", "value").to_numpy()
    stated = series.model_dump() | dict(zip([*EDGES, "low", "high"], series.bbox + series.range, strict=True))
    stated["dates_stated"] = series.dates_stated
    maps, cells = [], []
    for period in periods:
        map_ = stated | {"slot": slots.name_of(period.start, zone), "until": slots.name_of(period.stop, zone)}
        first, stop = np.searchsorted(starts, [period.start, period.start + 1])
        maps.append([map_[column] for column in MAPS])
        cells.append(to_cells(_release(points[first:stop], series), map_))

    described = pl.DataFrame(maps, MAPS, orient="row")
    if not maps:
        return Release(described, CELLS.to_frame())
    keys = described.select(list(KEY))[np.repeat(np.arange(len(maps)), [len(part["level"]) for part in cells])]
    columns = pl.DataFrame(
        {name: np.concatenate([part[name] for part in cells]) for name in cells[0]}, nan_to_null=True
    )
    return Release(described, keys.hstack(columns).cast(CELLS))


def _release(points: np.ndarray, series: Series) -> Nodes:
    west, south, east, north = series.bbox
    lon, lat, value = points.T
    x, y, steps = (lon - west) / (east - west), (lat - south) / (north - south), to_steps(value, *series.range)
    # Other text can move an author, which is a removal and an addition: maps of posts get twice the noise.
    epsilon = Fraction(micros(series.epsilon), MICRO) / (1 if series.kind == "sensor" else 2)
    if series.method == "tree":
        return release_tree(x, y, steps, epsilon, series.tree)
    return release_grid(x, y, steps, epsilon, series)
