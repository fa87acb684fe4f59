"""The usual pattern: where authors are when nothing is known about them. It rests on geotags and the gazetteer."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from pgent_lib.core.boxes import Edges, holds, middle, unwrapped, wrapped
from pgent_lib.core.geometry import Plane
from pgent_lib.core.posts import week_start
from pgent_lib.counts.areas import Areas

GAZETTEER_AUTHORS = 60  # the gazetteer weighs as much as this many authors who geotag
REACH_M = 3000  # a geotag lends weight to the places around it, falling by e at this distance
# What a place counts for, if not 1. Streets, schools and the like are everywhere, and posts are not.
KIND_WEIGHTS = dict.fromkeys(["street", "water", "region"], 0.01) | dict.fromkeys(
    ["school", "worship", "park", "neighbourhood", "town"], 0.3
)
_PATCH_M = 1000  # gazetteers are patchy, so a square this wide weighs as the root of what it holds
_BLANK_GROUND = 0.01  # the weight of the bare box beside the gazetteer's, which may be empty
_BLANK_SIDE, _COARSE_SIDE = 200, 40
_TAILS, _MARGIN, _ROUND_DEGREES = (0.01, 0.03, 0.08), 0.1, 0.01  # of a busy box, on each side


class Pattern(NamedTuple):
    shares: np.ndarray  # by area, then for "in none of them". They add up to 1.
    authors: float  # the size of the sample that it is worth


def usual_pattern(posts: pl.DataFrame, places: pl.DataFrame, areas: Areas, box: Edges) -> Pattern:
    """`posts` is as `gather` makes it, and `places` has `kind`, `lat` and `lon`."""
    points = _usual_points(posts.filter(pl.col("lat").is_not_null(), ~pl.col("nowhere")), places, box)
    weights = np.bincount(areas.locate(points["lat"], points["lon"]), points["weight"], len(areas) + 1)
    return Pattern(weights / weights.sum(), weights.sum())


def busy_boxes(geotags: pl.DataFrame, places: pl.DataFrame, box: Edges) -> Iterator[Edges]:
    """Ever smaller parts of the box, each with all but a little of the pattern. Their edges are round."""
    points = _usual_points(geotags.filter(holds(box, pl.col("lat"), pl.col("lon"))), places, box)
    spots = np.column_stack([wrapped(points["lon"].to_numpy(), middle(box)[1]), points["lat"]])
    least, most = np.reshape(unwrapped(box), (2, 2))
    for tail in _TAILS:
        low, high = np.quantile(spots, [tail, 1 - tail], 0, weights=points["weight"], method="inverted_cdf")
        margin = (high - low) * _MARGIN + _ROUND_DEGREES
        corners = (np.array([low - margin, high + margin]) / _ROUND_DEGREES).round() * _ROUND_DEGREES
        west, south, east, north = corners.clip(least, most).ravel().tolist()
        yield tuple(round(edge, 7) for edge in (wrapped(west), south, wrapped(east), north))  # type: ignore[misc]


def _usual_points(geotags: pl.DataFrame, places: pl.DataFrame, box: Edges) -> pl.DataFrame:
    """Their weights add up to the authors that they are worth. `geotags` has `user_id`, `slot`, `lat` and `lon`."""
    geotags = geotags.select("user_id", "lat", "lon", week_start()).with_columns(
        weight=1 / pl.len().over("user_id", "week")
    )
    weeks = geotags.group_by("user_id").agg(pl.sum("weight"))["weight"].to_numpy()
    sample = weeks.sum() ** 2 / (weeks**2).sum() if len(weeks) else 0.0  # Kish's effective size
    return pl.concat(
        frame.select("lat", "lon", pl.col("weight") * (authors / (float(frame["weight"].sum()) or 1)))
        for frame, authors in ((geotags, sample), (_near(geotags, _ground(places, box), box), GAZETTEER_AUTHORS))
    )


def _ground(places: pl.DataFrame, box: Edges) -> pl.DataFrame:
    """Weighted points at which somebody might post."""
    weight = pl.col("kind").replace_strict(KIND_WEIGHTS, default=1.0, return_dtype=pl.Float64)
    named = places.filter(holds(box, pl.col("lat"), pl.col("lon"))).select("lat", "lon", weight=weight)
    x, y = Plane.around(box).to_metres(named["lat"].to_numpy(), named["lon"].to_numpy())
    around = pl.sum("weight").over(pl.Series(x // _PATCH_M), pl.Series("y", y // _PATCH_M))
    named = named.with_columns(pl.col("weight") / (around + 1).sqrt())
    lat, lon = _lattice(box, _BLANK_SIDE)
    blank = pl.DataFrame(
        {"lat": lat, "lon": lon, "weight": (_BLANK_GROUND * float(named["weight"].sum()) + 10) / len(lat)}
    )
    return pl.concat([named, blank])


def _near(geotags: pl.DataFrame, ground: pl.DataFrame, box: Edges) -> pl.DataFrame:
    """The ground, weighted so that each geotag spreads its weight over what lies around it."""
    geotags = geotags.filter(holds(box, pl.col("lat"), pl.col("lon")))
    cell, cells = _coarse_cell(ground, box), _COARSE_SIDE**2
    tagged = np.bincount(_coarse_cell(geotags, box), geotags["weight"], cells)
    if not tagged.any():
        return ground
    x, y = Plane.around(box).to_metres(*_lattice(box, _COARSE_SIDE))
    sources = np.flatnonzero(tagged)
    nearness = np.exp(-np.hypot(x[sources, None] - x, y[sources, None] - y) / REACH_M)
    pull = tagged[sources] / (nearness @ np.bincount(cell, ground["weight"], cells)) @ nearness
    return ground.with_columns(pl.col("weight") * pull[cell])


def _lattice(box: Edges, side: int) -> tuple[np.ndarray, np.ndarray]:
    """The latitudes and longitudes of the cells' centres, row by row."""
    west, south, east, north = unwrapped(box)
    up, across = (np.indices((side, side)).reshape(2, -1) + 0.5) / side
    return south + up * (north - south), wrapped(west + across * (east - west))


def _coarse_cell(points: pl.DataFrame, box: Edges) -> np.ndarray:
    west, south, east, north = unwrapped(box)
    lat, lon = points["lat"].to_numpy(), wrapped(points["lon"].to_numpy(), middle(box)[1])
    row, column = (
        (share * _COARSE_SIDE).astype(int).clip(0, _COARSE_SIDE - 1)
        for share in ((lat - south) / (north - south), (lon - west) / (east - west))
    )
    return row * _COARSE_SIDE + column
