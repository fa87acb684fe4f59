"""A set of named polygons, and the one area that each point lies in."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
import shapely

from pgent_lib.core.boxes import Edges, unwrapped, wrapped
from pgent_lib.core.hashing import fingerprint_of

_RASTER = 1024  # cells along a side


@dataclass(frozen=True, eq=False)
class Areas:
    """Names are distinct, and shapes are valid and in degrees. Across the antimeridian, longitudes run past 180."""

    name: str
    names: list[str]
    shapes: np.ndarray
    shapeless: int = 0  # rows of their file that had no outline

    @classmethod
    def from_frame(cls, name: str, outlines: pl.DataFrame) -> Self:
        outlines = outlines.sort("area")
        return cls(name, outlines["area"].to_list(), shapely.from_wkb(outlines["shape"].to_numpy()))

    def to_frame(self) -> pl.DataFrame:
        return pl.DataFrame({"area": self.names, "shape": pl.Series(shapely.to_wkb(self.shapes).tolist())})

    def __len__(self) -> int:
        return len(self.names)

    def digest(self) -> str:
        """The same for the same outlines, to a metre, whatever they are called and however the file lists them."""
        marks = np.hstack([shapely.bounds(self.shapes), shapely.get_coordinates(shapely.centroid(self.shapes))])
        return fingerprint_of(sorted(marks.round(5).tolist()))

    @property
    def box(self) -> Edges:
        west, south, east, north = shapely.total_bounds(self.shapes).tolist()
        return wrapped(west), south, wrapped(east), north

    def touching(self, box: Edges) -> np.ndarray:
        west, south, east, north = unwrapped(box)
        shift = wrapped(west, self._middle()) - west
        return shapely.intersects(shapely.box(west + shift, south, east + shift, north), self.shapes)

    def locate(self, lat: Any, lon: Any) -> np.ndarray:
        """The number of the smallest area that holds each point, or `len(self)` for none.

        It is exact. The points of a raster cell that no outline comes near share one test.
        """
        bounds = shapely.total_bounds(self.shapes)
        lat, lon = np.asarray(lat, float), wrapped(np.asarray(lon, float), self._middle())
        cell = _raster_cell(lat, lon, bounds)
        step = min(bounds[2:] - bounds[:2]) / _RASTER
        x, y = shapely.get_coordinates(shapely.segmentize(self.shapes, step)).T
        side = _RASTER + 5
        crossed = np.zeros(side * side, bool)
        crossed[np.add.outer(_raster_cell(y, x, bounds), np.add.outer([-side, 0, side], [-1, 0, 1]).ravel())] = True

        points = np.arange(len(cell))
        delegates = np.zeros(side * side, np.int64)
        delegates[cell] = points
        delegate = np.where(crossed[cell], points, delegates[cell])
        tested = np.flatnonzero(delegate == points)
        found = np.zeros(len(cell), np.int32)
        found[tested] = self._test(lat[tested], lon[tested])
        return found[delegate]

    def _test(self, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        found, by_lon, bounds = np.full(len(lat), len(self)), np.argsort(lon), shapely.bounds(self.shapes)
        lats, lons = lat[by_lon], lon[by_lon]
        shapely.prepare(self.shapes)
        for area in np.argsort(-shapely.area(self.shapes), kind="stable"):
            west, south, east, north = bounds[area]
            first, stop = np.searchsorted(lons, west), np.searchsorted(lons, east, "right")
            near = first + np.flatnonzero((lats[first:stop] >= south) & (lats[first:stop] <= north))
            found[by_lon[near[shapely.intersects_xy(self.shapes[area], lons[near], lats[near])]]] = area
        return found

    def _middle(self) -> float:
        return float(shapely.total_bounds(self.shapes)[::2].mean())


def _raster_cell(lat: np.ndarray, lon: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """The raster has a margin of two cells, and the outer one takes every point beyond."""
    west, south, east, north = bounds
    row, column = (
        (share * _RASTER + 2).clip(0, _RASTER + 4).astype(np.int32)
        for share in ((lat - south) / (north - south), (lon - west) / (east - west))
    )
    return row * (_RASTER + 5) + column
