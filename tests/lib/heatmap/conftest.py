import numpy as np
import polars as pl
import pytest

from pgent_lib.heatmap.collector import release_maps
from pgent_lib.heatmap.series import Series


@pytest.fixture
def release():
    """The same people in each of some slots, on a box of one square degree at the equator.

    A recipient reads a crowd map as one of readings with no values, and a topic map as one of readings of 0 and 1.
    """

    def release(lon, lat, value=0.0, periods=1, kind="sensor", topic=None, **stated):
        people = pl.DataFrame({"lon": np.array(lon, float), "lat": np.array(lat, float)}).with_columns(value=value)
        rows = people.join(pl.DataFrame({"start": range(periods)}), how="cross")
        series = Series(**{"bbox": (0, 0, 1, 1), "range": (0, 1), "epsilon": 1} | stated)
        released = release_maps(rows, [range(start, start + 1) for start in range(periods)], series, "UTC")
        maps = released.maps.with_columns(kind=pl.lit(kind), topic=pl.lit(topic, pl.String))
        return released._replace(
            maps=maps,
            cells=released.cells.with_columns(pl.when(kind != "crowd").then(pl.col("value_sum", "excess_se"))),
        )

    return release
