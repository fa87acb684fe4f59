"""Crowd and topic maps: the mechanism of released counts, with the cells of a grid for areas."""

import polars as pl

from pgent_lib.counts.counting import require_size
from pgent_lib.counts.gathering import Gathered
from pgent_lib.counts.mechanism import measure_sums
from pgent_lib.counts.periods import period_of
from pgent_lib.counts.weights import weigh
from pgent_lib.heatmap.grid import Grid
from pgent_lib.heatmap.published import Release, to_release
from pgent_lib.heatmap.series import Series

LOCATED_WITHOUT_GEOTAG = 0.3  # about this share of the authors who do not geotag are located all the same


def grid_for(posts: pl.DataFrame, periods: list[range], series: Series) -> Grid:
    """One grid for all the periods. Its size follows from who posted and who geotagged when, which is public."""
    turns = posts.select("user_id", "lat", period=period_of(posts["slot_number"], periods)).filter(
        pl.col("period") >= 0
    )
    geotags = turns.group_by("user_id", "period").agg(pl.col("lat").is_not_null().any())["lat"].to_numpy()
    people = geotags.sum() + LOCATED_WITHOUT_GEOTAG * (~geotags).sum()
    grid = Grid.suited(series, people / max(len(periods), 1), series.epsilon)
    require_size(len(grid), periods)
    return grid


def release_crowds(
    gathered: Gathered, paid: pl.DataFrame, grid: Grid, periods: list[range], series: Series, zone: str
) -> Release:
    weights = weigh(gathered.only(paid, periods), grid, periods)
    on_topic, off_topic, error = measure_sums(weights, series.epsilon, both_sides=bool(series.topic))
    cells = slice(len(grid))
    maps = [
        grid.nodes(sums[cells], None if off_topic is None else off_topic[index, cells], error**2)
        for index, sums in enumerate(on_topic)
    ]
    return to_release(maps, periods, series, zone)
