"""What wide maps share, in figures and in the report: a frame for the data, and the built-in coasts and borders.

Boxes here have west < east, so one across the antimeridian has a longitude past 180.
"""

import math
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import polars as pl
import shapely

from pgent_lib.core.boxes import Edges, holds, wrapped
from pgent_lib.core.geometry import METRES_PER_DEGREE
from pgent_lib.places import towns
from pgent_lib.places.world import world
from pgent_lib.privacy.noise import draws_in, noise_threshold

CREDIT = f"Natural Earth and {towns.CREDIT}"
WIDE_M = 200_000  # the built-in coasts can be a kilometre or two out, which would show on a smaller map
LEAST_SIDE_M = 500_000  # of a map of named places, so that there is some coast or border to know it by
CITY_SIDE_M = 10_000
WORLD = -180.0, -56.0, 180.0, 80.0
_MOST_DEGREES = 200  # a wider frame becomes the whole world
_WORTH_DOUBLING = 0.07  # of the weight
_CENTRES, _STRAYS, _MARGIN = 8, 0.01, 0.08
_COLLECT = shapely.multipoints, shapely.multilinestrings, shapely.multipolygons  # by dimension


class Outlines(NamedTuple):
    """Countries or regions, most populous first."""

    places: pl.DataFrame  # name, lat, lon, country and radius_m
    shapes: np.ndarray

    def within(self, box: Edges) -> "Outlines":
        shapes = clipped(self.shapes, box)
        seen = ~shapely.is_empty(shapes)
        return Outlines(self.places.filter(seen), shapes[seen])


def side_m(box: Edges | np.ndarray) -> np.ndarray:
    """The longer side of a box, or of each column of four edges."""
    west, south, east, north = box
    return METRES_PER_DEGREE * np.maximum((east - west) * np.cos(np.radians((south + north) / 2)), north - south)


def is_wide(box: Edges) -> bool:
    return bool(side_m(box) >= WIDE_M)


def extent(shapes: np.ndarray) -> Edges:
    """The narrowest box that holds the shapes, which may cross the antimeridian."""
    boxes = shapely.bounds(shapely.get_parts(shapes))
    turned = (_near(boxes, lon) for lon in (0, 180))
    return min(((*own[:, :2].min(0), *own[:, 2:].max(0)) for own in turned), key=lambda box: round(box[2] - box[0], 6))


def frame(shapes: np.ndarray, weights: np.ndarray, least_m: float = LEAST_SIDE_M) -> Edges:
    """A box around most of the weight: its side doubles only to take in 7% more. With none, all count alike."""
    parts, owner = shapely.get_parts(shapes, return_index=True)
    boxes = shapely.bounds(parts)
    ground = shapely.area(parts) * np.cos(np.radians(boxes[:, 1::2].mean(axis=1)))
    sizes = ground**2 + 1e-20  # a country's far islands and territories count for little
    weights = (weights if weights.any() else np.ones(len(shapes)))[owner] * sizes / np.bincount(owner, sizes)[owner]
    boxes, weights = boxes[weights > 0], weights[weights > 0] / weights.sum()
    grown = (_grown(boxes, weights, centre, least_m) for centre in np.argsort(-weights, kind="stable")[:_CENTRES])
    _, boxes, weights = max(grown, key=lambda offer: offer[0])
    west, south, east, north = (
        np.quantile(edges, share, weights=weights, method="inverted_cdf")
        for edges, share in zip(boxes.T, (_STRAYS, _STRAYS, 1 - _STRAYS, 1 - _STRAYS), strict=True)
    )
    if east - west > _MOST_DEGREES:
        return WORLD[0], min(south, WORLD[1]), WORLD[2], max(north, WORLD[3])
    lon, lat, least = (west + east) / 2, (south + north) / 2, least_m / METRES_PER_DEGREE / 2
    across = max((east - west) * (0.5 + _MARGIN), least / max(math.cos(math.radians(lat)), 0.1))
    up = max((north - south) * (0.5 + _MARGIN), 0.75 * least)
    return wrapped(lon) - across, max(lat - up, -90), wrapped(lon) + across, min(lat + up, 90)


def frame_of_counts(rows: pl.DataFrame, names: pl.Series, shapes: np.ndarray) -> Edges | None:
    """The frame for rows of counts and their areas, or None if those are one city's polygons.

    Of a release, only the areas that are clear of the noise count, in all periods together or in any one.
    """
    if shapely.get_dimensions(shapes).all() and not is_wide(extent(shapes)):
        return None
    rows, is_clear = rows.drop_nulls("area"), pl.lit(True)
    if "measured" in rows:
        is_ever_clear = (pl.col("measured") >= noise_threshold(len(rows)) * pl.col("standard_error")).any()
        is_clear = sum_is_clear(rows, "area", "label") | is_ever_clear
    sums = rows.group_by("area", "label").agg(pl.sum("authors") * is_clear).group_by("area").agg(pl.sum("authors"))
    weights = names.replace_strict(sums["area"], sums["authors"], default=0).to_numpy()
    return frame(shapes, weights, CITY_SIDE_M if rows["of"][0] == "written" else LEAST_SIDE_M)


def sum_is_clear(rows: pl.DataFrame, *keys: str) -> pl.Expr:
    """For released rows that are grouped by those keys: whether a group's sum stands out from its noise."""
    errors = rows.drop_nulls("area").group_by(keys).agg("standard_error")["standard_error"]
    threshold = noise_threshold(len(errors), draws_in(errors[0].to_numpy()))
    return pl.sum("measured") >= threshold * pl.col("standard_error").pow(2).sum().sqrt()


def _grown(boxes: np.ndarray, weights: np.ndarray, centre: int, least_m: float) -> tuple[float, np.ndarray, np.ndarray]:
    """Take in boxes from one of them outwards. Return the best score on the way, with its boxes and their weights."""
    lon, lat = (boxes[centre, :2] + boxes[centre, 2:]) / 2
    boxes = _near(boxes, lon)
    reach = np.abs(boxes - (lon, lat, lon, lat)) * np.tile([math.cos(math.radians(lat)), 1], 2)
    order = np.argsort(reach.max(axis=1), kind="stable")
    held = np.hstack([np.minimum.accumulate(boxes[order, :2]), np.maximum.accumulate(boxes[order, 2:])])
    shares = weights[order].cumsum()
    scores = np.where(shares > 0.5, shares - _WORTH_DOUBLING * np.log2(np.maximum(side_m(held.T), least_m)), -np.inf)
    kept = order[: scores.argmax() + 1]
    return scores.max(), boxes[kept], weights[kept]


def _near(boxes: np.ndarray, lon: float) -> np.ndarray:
    middles = boxes[:, ::2].mean(axis=1)
    return boxes + np.outer(wrapped(middles, lon) - middles, (1, 0, 1, 0))


def clipped(shapes: np.ndarray, box: Edges) -> np.ndarray:
    """What lies in the box of each shape, in the box's own longitudes. A box 360 degrees wide cuts at its seam."""
    west, south, east, north = box
    left, bottom, right, top = shapely.bounds(shapes).reshape(-1, 4).T
    is_inside = (left >= west) & (right <= east) & (bottom >= south) & (top <= north)
    pieces: dict[int, list[shapely.Geometry]] = {}
    for turn in (-360, 0, 360):
        cut = np.flatnonzero(~is_inside & (left + turn < east) & (right + turn > west))
        inside = shapely.clip_by_rect(shapes[cut], west - turn, south, east - turn, north)
        parts, owner = shapely.get_parts(shapely.transform(inside, partial(np.add, (turn, 0))), return_index=True)
        for row, part in zip(cut[owner], parts, strict=True):
            pieces.setdefault(row, []).append(part)
    kept = np.where(is_inside, shapes, shapely.Polygon())
    for row, own in pieces.items():
        kept[row] = own[0] if len(own) == 1 else _COLLECT[shapely.get_dimensions(own[0])](own)
    return kept


@cache
def countries() -> Outlines:
    return _outlines(pl.col("kind") == "country")


def regions_of(these: Outlines) -> Outlines:
    """The states or provinces of some countries."""
    return _outlines((pl.col("kind") == "region") & pl.col("country").is_in(these.places["country"].implode()))


def _outlines(chosen: pl.Expr) -> Outlines:
    rows = _largest_first(chosen & pl.col("shape").is_not_null(), "country", "radius_m", "shape").collect()
    return Outlines(rows.drop("shape"), shapely.from_wkb(rows["shape"].to_numpy()))


def towns_in(box: Edges, most: int) -> pl.DataFrame:
    """The `name`, `lat` and `lon` of a box's most populous towns."""
    west, south, east, north = box
    box = (wrapped(west), south, wrapped(east), north) if east - west < 360 else (-180, south, 180, north)
    inside = holds(box, pl.col("lat"), pl.col("lon"))
    return _largest_first(inside & (pl.col("kind") == "town") & (pl.col("population") > 0)).head(most).collect()


def _largest_first(chosen: pl.Expr, *columns: str) -> pl.LazyFrame:
    rows = world().filter(chosen).sort("population", descending=True, nulls_last=True, maintain_order=True)
    return rows.select("name", pl.col("lat", "lon").cast(pl.Float64), *columns)
