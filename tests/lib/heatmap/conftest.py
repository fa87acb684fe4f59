import numpy as np
import polars as pl
import pytest
from pgent_lib.heatmap.crowds import grid_for, release_crowds

from pgent_lib.heatmap.collector import release_maps
from pgent_lib.heatmap.series import Series


@pytest.fixture
def release(gathered):
    """The same people in each of some slots, on a box of one square degree at the equator."""

    def release(lon, lat, value=0.0, periods=1, **stated):
        people = pl.DataFrame({"lon": np.array(lon, float), "lat": np.array(lat, float)}).with_columns(value=value)
        rows = people.with_row_index("user_id").join(pl.DataFrame({"start": range(periods)}), how="cross")
        series = Series(**{"bbox": (0, 0, 1, 1), "epsilon": 1, "period": "slot"} | stated)
        slots = [range(start, start + 1) for start in range(periods)]
        if series.kind == "sensor":
            return release_maps(rows, slots, series, "UTC")
        text = pl.when(pl.col("value") > 0).then(pl.lit("flood")).otherwise(pl.lit("sunny"))
        posts = gathered(rows.select("user_id", "lat", "lon", slot="start", text=text), topic=series.topic)
        return release_crowds(posts, posts.posters(slots), grid_for(posts.posts, slots, series), slots, series, "UTC")

    return release
