"""Where the map opens: on the bulk of what it shows, not on the furthest mark."""

import numpy as np
import polars as pl
import shapely

from pgent_lib.core.boxes import Edges, unwrapped
from pgent_lib.report.content import Content, Findings, Series
from pgent_lib.report.packing import Packer

BULK = 0.03, 0.97
MARGIN_DEGREES = 0.006
EVENTS, EVENT_REACH = 10, 0.5  # the view grows by up to this share on each side, to take in the top events
CLEAR = 5  # standard errors, over all periods


def first_view(content: Content, box: Edges, packer: Packer) -> pl.DataFrame:
    """Its south-west and north-east corners."""
    points = _posts(content.findings, packer) if content.findings else _corners(content.series[0], packer)
    if points.is_empty():
        west, south, east, north = unwrapped(box)
        return pl.DataFrame({"lat": [south, north], "lon": [west, east]}).cast(pl.Float64)
    events = packer.near(content.findings.events.head(EVENTS)) if content.findings else points.clear()
    return pl.DataFrame({axis: _ends(points[axis], points["weight"], events[axis]) for axis in ("lat", "lon")})


def _ends(degrees: pl.Series, weights: pl.Series, events: pl.Series) -> list[float]:
    low, high = np.quantile(degrees.to_numpy(), BULK, weights=weights.to_numpy(), method="inverted_cdf")
    reach = EVENT_REACH * (high - low)
    shown = [low, high, *events.filter(events.is_between(low - reach, high + reach))]
    return [min(shown) - MARGIN_DEGREES, max(shown) + MARGIN_DEGREES]


def _posts(findings: Findings, packer: Packer) -> pl.DataFrame:
    confident = findings.geocodes.filter(pl.col("confidence") >= findings.min_confidence)
    shown = confident if len(confident) + len(findings.geotags) else findings.geocodes
    return packer.near(pl.concat(frame.select("lat", "lon", weight=1) for frame in (findings.geotags, shown)))


def _corners(series: Series, packer: Packer) -> pl.DataFrame:
    """Of the areas that stand clear of the noise."""
    sums = series.rows.group_by("area").agg(pl.col("measured", "variance").sum())
    clear = series.areas.join(sums.filter(pl.col("measured") > CLEAR * pl.col("variance").sqrt()), on="area")
    corners = shapely.bounds(packer.read_shapes(clear["shape"])).reshape(-1, 2)
    weight = np.sqrt(clear["measured"].to_numpy()).repeat(2)
    return pl.DataFrame({"lon": corners[:, 0], "lat": corners[:, 1], "weight": weight})
