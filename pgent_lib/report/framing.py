"""Where the map opens: on the bulk of what it shows, not on the furthest mark."""

import numpy as np
import polars as pl
import shapely

from pgent_lib.core.boxes import Edges, unwrapped
from pgent_lib.report.content import Findings, Series
from pgent_lib.report.packing import Packer

BULK = 0.03, 0.97
MARGIN_DEGREES = 0.006
EVENTS, EVENT_REACH = 10, 0.5  # the view grows by up to this share on each side, to take in the top events
CLEAR = 5  # standard errors, over all periods


def posts_view(findings: Findings, box: Edges, packer: Packer) -> pl.DataFrame:
    """The south-west and north-east corners of the view of a private page."""
    confident = findings.geocodes.filter(pl.col("confidence") >= findings.min_confidence)
    shown = confident if len(confident) + len(findings.geotags) else findings.geocodes
    points = packer.near(pl.concat(frame.select("lat", "lon", weight=1) for frame in (findings.geotags, shown)))
    if points.is_empty():
        west, south, east, north = unwrapped(box)
        return pl.DataFrame({"lat": [south, north], "lon": [west, east]}).cast(pl.Float64)
    return _corners(points, packer.near(findings.events.head(EVENTS)))


def series_view(series: Series, packer: Packer) -> pl.DataFrame:
    """The same for a series: around its estimated authors or, for a heatmap, the cells clear of the noise."""
    weight = pl.col("value").sum()
    if series.layer == "heatmaps":
        measured = pl.col("measured").sum()
        weight = pl.when(measured > CLEAR * pl.col("variance").sum().sqrt()).then(measured.sqrt())
    areas = series.areas.join(series.rows.group_by("area").agg(weight=weight), on="area")
    if (busy := areas.filter(pl.col("weight") > 0)).is_empty():
        busy = series.areas.with_columns(weight=1)
    lon, lat = shapely.bounds(packer.read_shapes(busy["shape"])).reshape(-1, 2).T
    points = pl.DataFrame({"lon": lon, "lat": lat, "weight": busy["weight"].to_numpy().repeat(2)})
    return _corners(points, points.clear())


def _corners(points: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame({axis: _ends(points[axis], points["weight"], events[axis]) for axis in ("lat", "lon")})


def _ends(degrees: pl.Series, weights: pl.Series, events: pl.Series) -> list[float]:
    low, high = np.quantile(degrees.to_numpy(), BULK, weights=weights.to_numpy(), method="inverted_cdf")
    reach = EVENT_REACH * (high - low)
    shown = [low, high, *events.filter(events.is_between(low - reach, high + reach))]
    return [min(shown) - MARGIN_DEGREES, max(shown) + MARGIN_DEGREES]
