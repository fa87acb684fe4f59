"""Reverse geocoding: name a point after the nearby place that a person would pick.

A landmark comes before the shop inside it, and a shop before its street or district.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from pgent_lib.catalog.places import AREA_KINDS, KINDS
from pgent_lib.core.boxes import Edges
from pgent_lib.core.geometry import Plane
from pgent_lib.core.kernels import first_from, lean_kernel
from pgent_lib.places.towns import towns_near

# A place's score is its kind's priority, less up to 1 for its distance. The highest score names the point.
_PRIORITY = {"airport": 1.5, "park": 1.1, "beach": 1.1, "shop": 0.95, "stop": 0.8, "street": 0.6, "water": 0.6}
_PRIORITY |= {"neighbourhood": -1.0, "town": -2.0, "region": -3.0}
_USUAL_PRIORITY, _LANDMARK_BONUS, _LANDMARK_REACH_M = 1.0, 1.0, 200
_LANDMARK_M2 = (5_000, 4_000_000)  # an outline of this size is a mall, a campus or a park
_POLYGON_WKB = (b"\x01\x03", b"\x01\x06")
_SMALL_KINDS = "venue", "shop", "hotel", "building", "school"
_POINT = "kind", "is_landmark", "lat", "lon", "rank", "row"
_IS_VENUE = ~pl.col("kind").is_in([*AREA_KINDS, "street", "water", "stop"])
_BAND_STRIDE = 1e8  # more than the plane is wide


class _Group(NamedTuple):
    """Places of one kind, in bands that run east and are as high as their reach. `keys` rise along each band."""

    keys: np.ndarray
    at: np.ndarray
    rows: np.ndarray
    reach_m: float
    priority: float

    @classmethod
    def of(cls, at: np.ndarray, rows: np.ndarray, reach_m: float, priority: float) -> "_Group":
        keys = at[:, 1] // reach_m * _BAND_STRIDE + at[:, 0]
        order = np.argsort(keys, stable=True)
        return cls(keys[order], at[order], rows[order], float(reach_m), priority)


class ReverseGeocoder:
    """Names points. A name depends only on the point, the gazetteer and the box."""

    def __init__(self, places: pl.DataFrame, box: Edges) -> None:
        self._plane = Plane.around(box)
        towns = towns_near(box, KINDS["region"], ("name", "lat", "lon"))
        towns = towns.with_columns(kind=pl.lit("region"), shape=pl.lit(None, pl.Binary), major=False)
        places = pl.concat([places.drop(set(places.columns) - set(towns.columns)), towns], how="diagonal")
        self._names = places["name"].extend_constant(None, 1).alias("place_name")  # row -1 is no name
        is_outline = pl.any_horizontal(map(pl.col("shape").bin.starts_with, _POLYGON_WKB)).fill_null(False)
        places = places.with_row_index("row").with_columns(
            is_landmark=_IS_VENUE & pl.col("major").fill_null(False), rank=pl.col("name").hash()
        )
        outlines = places.filter(is_outline).sort("rank")  # so that ties do not depend on the order of the rows
        self._outlines = _Outlines(outlines, self._plane) if len(outlines) else None
        by_point = (
            places.lazy()
            .remove(is_outline & pl.col("kind").is_in(AREA_KINDS))
            .select(*_POINT)
            .sort(_POINT)
            .unique(_POINT[:4], keep="first", maintain_order=True)
            .collect()
        )
        self._groups = [
            _Group.of(
                self._metres(rows["lat"], rows["lon"]),
                rows["row"].to_numpy(),
                max(KINDS[kind], is_landmark * _LANDMARK_REACH_M),
                _PRIORITY.get(kind, _USUAL_PRIORITY) + is_landmark * _LANDMARK_BONUS,
            )
            for (kind, is_landmark), rows in by_point.group_by("kind", "is_landmark", maintain_order=True)
        ]
        self._groups.sort(key=lambda group: -group.priority)

    def names(self, lat: np.ndarray, lon: np.ndarray) -> pl.Series:
        """Return the name of each point, or null if nothing is near or the point is NaN."""
        points, point_of = np.unique(lat + 1j * lon, return_inverse=True)
        at = self._metres(points.real, points.imag)
        best, row = np.full(len(at), -np.inf), np.full(len(at), -1)
        if self._outlines:
            self._outlines.score(at, best, row)
        best[np.isnan(points)] = np.inf
        for group in self._groups:
            _score_nearest(group, at, best, row)
        return self._names.gather(row[point_of])

    def _metres(self, lat: ArrayLike, lon: ArrayLike) -> np.ndarray:
        return np.column_stack(self._plane.to_metres(lat, lon)).astype(float)


@lean_kernel
def _score_nearest(group: _Group, at: np.ndarray, best: np.ndarray, row: np.ndarray) -> None:
    """Set each point's `best` and `row` to those of the group's nearest place within reach, if that scores higher."""
    keys, reach = group.keys, group.reach_m
    for point in range(len(at)):
        if best[point] >= group.priority:
            continue
        x, y, least, nearest = at[point, 0], at[point, 1], reach * reach, -1
        for band in range(-1, 2):
            middle = (y // reach + band) * _BAND_STRIDE + x
            place = first_from(keys, 0, len(keys), middle - reach)
            while place < len(keys) and keys[place] <= middle + reach:
                east, north = group.at[place, 0] - x, group.at[place, 1] - y
                if east * east + north * north < least:
                    least, nearest = east * east + north * north, place
                place += 1
        score = group.priority - np.sqrt(np.sqrt(least) / reach)
        if nearest >= 0 and score > best[point]:
            best[point], row[point] = score, group.rows[nearest]


def name_crowds(middles: pl.DataFrame, places: pl.DataFrame, box: Edges) -> pl.Series:
    """Name the middles of crowds. Small venues are ignored, because a crowd is wider than the nearest cafe."""
    is_minor = pl.col("kind").is_in(_SMALL_KINDS) & ~pl.col("major").fill_null(False) & pl.col("shape").is_null()
    return ReverseGeocoder(places.remove(is_minor), box).names(middles["lat"].to_numpy(), middles["lon"].to_numpy())


class _Outlines:
    """The outlines of areas and large places. Small buildings are very many, and their points serve as well."""

    def __init__(self, places: pl.DataFrame, plane: Plane) -> None:
        import shapely

        def in_metres(rows: pl.DataFrame) -> np.ndarray:
            shapes = shapely.from_wkb(rows["shape"].to_numpy())
            return shapely.transform(shapes, lambda lon, lat: plane.to_metres(lat, lon), interleaved=False)

        sizes = pl.Series(np.concatenate([shapely.area(in_metres(rows)) for rows in places.iter_slices(20_000)]))
        places = places.with_columns(size=sizes).filter((sizes >= _LANDMARK_M2[0]) | pl.col("kind").is_in(AREA_KINDS))
        shapes, size = in_metres(places), places["size"].to_numpy()
        is_landmark = pl.col("is_landmark") | (_IS_VENUE & (pl.col("size") <= _LANDMARK_M2[1]))
        priority = pl.col("kind").replace_strict(_PRIORITY, default=_USUAL_PRIORITY) + is_landmark * _LANDMARK_BONUS
        # Among equals the smaller outline wins.
        self._priorities = places.select(priority).to_series().to_numpy() - np.log1p(size) / 1000
        self._shapes, self._rows = shapes, places["row"].to_numpy()
        self._tree = shapely.STRtree(shapes)
        shapely.prepare(shapes)

    def score(self, at: np.ndarray, best: np.ndarray, row: np.ndarray) -> None:
        """Set `best` and `row` to those of the best outline around each point, if there is one."""
        import shapely

        point, outline = self._tree.query(shapely.points(at))
        hits = np.flatnonzero(shapely.contains_xy(self._shapes[outline], at[point]))
        hits = hits[np.lexsort((outline[hits], self._priorities[outline[hits]]))]  # the last one is kept
        best[point[hits]], row[point[hits]] = self._priorities[outline[hits]], self._rows[outline[hits]]
