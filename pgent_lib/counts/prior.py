"""The prior, or usual pattern: where authors are when nothing is known about them.

It is made of weighted points, so an area's share is the sum of its parts' shares.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.ndimage import gaussian_filter

from pgent_lib.core.boxes import Edges, middle, unwrapped, wrapped
from pgent_lib.core.geometry import Plane
from pgent_lib.core.posts import inside
from pgent_lib.core.slots import SLOTS_PER_WEEK
from pgent_lib.counts.areas import Areas

GAZETTEER_AUTHORS = 100  # the gazetteer weighs as much as this many authors who geotag
ANYWHERE = 0.2  # the weight of all its places, beside 1 for those near geotags
GEOTAG_REACH_M, AREA_REACH_M = 3000, 2000  # how far a geotag, or an area's count, lends weight to the places around it
# What a place counts for, if not 1. Streets, schools and the like are everywhere, and posts are not.
KIND_WEIGHTS = dict.fromkeys(["street", "water", "region"], 0.01) | dict.fromkeys(
    ["school", "worship", "park", "neighbourhood", "town"], 0.3
)
_PATCH_M = 1000  # gazetteers are patchy, so a square this wide weighs as the root of what it holds
_BLANK_WEIGHT = 0.01  # of the bare box, beside the gazetteer's, which may be empty
_BLANK_SIDE, _RASTER_SIDE = 200, 120
_TAILS, _MARGIN, _ROUND_DEGREES = (0.01, 0.03, 0.08), 0.1, 0.01  # of a busy box, on each side


class Prior(NamedTuple):
    shares: np.ndarray  # by area, then for "in none of them". They add up to 1.
    authors: float  # the size of the sample that it is worth


NO_PRIOR = Prior(np.zeros(1), np.inf)  # for counts of names, which spread nobody


class Ground:
    """Weighted points at which somebody might post: the gazetteer's places, and a faint lattice. It is public."""

    def __init__(self, places: pl.DataFrame, box: Edges) -> None:
        """`places` has `kind`, `lat` and `lon`."""
        self.box, self._plane = box, Plane.around(box)
        weight = pl.col("kind").replace_strict(KIND_WEIGHTS, default=1.0, return_dtype=pl.Float64)
        named = places.filter(inside(box)).select("lat", "lon", weight=weight)
        x, y = self._plane.to_metres(named["lat"].to_numpy(), named["lon"].to_numpy())
        around = pl.sum("weight").over(pl.Series(x // _PATCH_M), pl.Series("y", y // _PATCH_M))
        named = named.with_columns(pl.col("weight") / (around + 1).sqrt())
        west, south, east, north = unwrapped(box)
        up, across = (np.indices((_BLANK_SIDE, _BLANK_SIDE)).reshape(2, -1) + 0.5) / _BLANK_SIDE
        blank = {"lat": south + up * (north - south), "lon": wrapped(west + across * (east - west))}
        blank["weight"] = np.full(len(up), (_BLANK_WEIGHT * float(named["weight"].sum()) + 10) / len(up))
        self.points = pl.concat([named, pl.DataFrame(blank)])

    def near(self, sources: pl.DataFrame, reach_m: float) -> np.ndarray:
        """New weights for the points, as if each source in the box spread its `weight` over the points around it."""
        west, south, east, north = self.box
        width, height = np.ptp(self._plane.to_metres([south, north], [west, east]), axis=1)
        reach = reach_m * _RASTER_SIDE / np.array([height, width])

        def blurred(cells: np.ndarray) -> np.ndarray:
            """Two Gaussians, for a sharp peak with long tails."""
            raster = cells.reshape(_RASTER_SIDE, _RASTER_SIDE)
            peak, tails = (
                gaussian_filter(raster, (reach * part).clip(max=100), mode="constant") for part in (0.8, 2.4)
            )
            return peak + tails

        sources, cell, weights = sources.filter(inside(self.box)), self._cell(self.points), self.points["weight"]
        given = np.bincount(self._cell(sources), sources["weight"], _RASTER_SIDE**2)
        pull = blurred(given / blurred(np.bincount(cell, weights, _RASTER_SIDE**2)).ravel())
        return weights.to_numpy() * pull.ravel()[cell]

    def _cell(self, points: pl.DataFrame) -> np.ndarray:
        west, south, east, north = unwrapped(self.box)
        lat, lon = points["lat"].to_numpy(), wrapped(points["lon"].to_numpy(), middle(self.box)[1])
        row, column = (
            (share * _RASTER_SIDE).astype(int).clip(0, _RASTER_SIDE - 1)
            for share in ((lat - south) / (north - south), (lon - west) / (east - west))
        )
        return row * _RASTER_SIDE + column


class GroundByArea:
    """The ground's share of each area, and a way to smooth counts by area over it."""

    def __init__(self, ground: Ground, areas: Areas) -> None:
        self._ground, self._area = ground, areas.locate(ground.points["lat"], ground.points["lon"])
        self._weights = np.bincount(self._area, ground.points["weight"], len(areas) + 1)
        self.shares = self._weights / self._weights.sum()

    def smooth(self, counts: np.ndarray) -> np.ndarray:
        """Each area's count spread over the ground of the areas around it. The last, for no area, stays."""
        is_inside = self._area < len(counts) - 1
        per_weight = np.where(is_inside, counts[self._area] / self._weights[self._area], 0)
        near = self._ground.near(self._ground.points.with_columns(pl.col("weight") * per_weight), AREA_REACH_M)
        smoothed = np.bincount(self._area[is_inside], near[is_inside], len(counts))[:-1].clip(0)
        return np.append(smoothed * counts[:-1].sum() / (smoothed.sum() or 1), counts[-1]).clip(0)


def usual_points(geotags: pl.DataFrame, ground: Ground) -> pl.DataFrame:
    """The geotags and the ground near them, with weights that add up to the authors that they are worth. It is private.

    `geotags` has `author`, `slot_number`, `lat` and `lon`.
    """
    geotags = geotags.select("author", "lat", "lon", weight=1 / pl.len().over("author", _WEEK))
    weeks = geotags.group_by("author").agg(pl.sum("weight"))["weight"].to_numpy()
    sample = weeks.sum() ** 2 / (weeks**2).sum() if len(weeks) else 0.0  # Kish's effective size
    near = ground.near(geotags, GEOTAG_REACH_M)
    anywhere = ground.points["weight"].to_numpy()
    around = ground.points.with_columns(weight=near / (near.sum() or 1) + ANYWHERE * anywhere / anywhere.sum())
    return pl.concat(
        frame.select("lat", "lon", pl.col("weight") * (authors / (float(frame["weight"].sum()) or 1)))
        for frame, authors in ((geotags, sample), (around, GAZETTEER_AUTHORS))
    )


_WEEK = pl.col("slot_number") // SLOTS_PER_WEEK


def prior_of(points: pl.DataFrame, areas: Areas) -> Prior:
    weights = np.bincount(areas.locate(points["lat"], points["lon"]), points["weight"], len(areas) + 1)
    return Prior(weights / weights.sum(), weights.sum())


def busy_boxes(points: pl.DataFrame, box: Edges) -> Iterator[Edges]:
    """Ever smaller parts of the box, each with all but a little of the points' weight. Their edges are round."""
    points = points.filter(inside(box))
    spots = np.column_stack([wrapped(points["lon"].to_numpy(), middle(box)[1]), points["lat"]])
    least, most = np.reshape(unwrapped(box), (2, 2))
    for tail in _TAILS:
        low, high = np.quantile(spots, [tail, 1 - tail], 0, weights=points["weight"], method="inverted_cdf")
        margin = (high - low) * _MARGIN + _ROUND_DEGREES
        corners = (np.array([low - margin, high + margin]) / _ROUND_DEGREES).round() * _ROUND_DEGREES
        west, south, east, north = corners.clip(least, most).ravel().tolist()
        yield tuple(round(edge, 7) for edge in (wrapped(west), south, wrapped(east), north))  # type: ignore[misc]
