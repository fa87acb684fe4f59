"""One reading for each contributor and period. It is chosen from their own, so it bounds their effect on the map."""

import polars as pl

from pgent_lib.core.posts import inside
from pgent_lib.heatmap.series import Series


def from_readings(readings: pl.DataFrame, series: Series) -> pl.DataFrame:
    """Each contributor's middle reading in time, of those inside the box: `start`, `lat`, `lon` and `value`.

    `readings` has `user_id` and `time` too. A mean position could lie where nobody was.
    """
    usable = readings.filter(inside(series.bbox), pl.col("value").is_not_nan()).sort("time", "lat", "lon", "value")
    position = pl.col("row")
    middles = usable.with_row_index("row").group_by("start", "user_id").agg(position.get(position.len() // 2))
    return usable.select("start", "lat", "lon", "value")[middles["row"]]
