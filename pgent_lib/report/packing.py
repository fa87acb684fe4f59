"""Pack columns, points, shapes and views in the compact form that scripts/data.js reads."""

import base64
import json
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import shapely
from numpy.typing import ArrayLike

from pgent_lib.core.boxes import Edges, middle, unwrapped, wrapped
from pgent_lib.figures import geography

PER_DEGREE = 100_000  # positions are whole numbers, about a metre apart
DETAIL, WIDE_DETAIL, ROUGH_DETAIL = 2 / PER_DEGREE, (0.002, 0.04), 0.1  # degrees
ROUGH_FROM_DEGREES = 90
MAX_VERTICES = 150_000  # in one layer of shapes
BULK, MARGIN_DEGREES = (0.03, 0.97), 0.006  # a view leaves out the furthest points
EVENT_REACH = 0.5  # it grows by up to this share on each side, to take in events
Packed = dict[str, Any]


def pack(values: pl.Series | np.ndarray) -> Packed:
    """Numbers as a typed array, and anything else as JSON."""
    if isinstance(values, pl.Series) and not values.dtype.is_numeric():
        kind, raw = "json", json.dumps(values.to_list()).encode()
    else:
        array = np.asarray(values)
        kind = "uint8" if array.dtype == np.uint8 else "float32" if array.dtype.kind == "f" else "int32"
        raw = array.astype(np.dtype(kind).newbyteorder("<")).tobytes()
    return {"packed": kind, "bytes": base64.b64encode(zlib.compress(raw, 4)).decode()}


def pack_columns(frame: pl.DataFrame) -> Packed:
    return {column.name: pack(column) for column in frame}


def rows_before(sorted_keys: pl.Series, keys: ArrayLike) -> Packed:
    """Where each key's rows start, and then the number of rows."""
    return pack(np.append(np.searchsorted(sorted_keys.to_numpy(), keys), len(sorted_keys)))


@dataclass(frozen=True)
class Packer:
    """Packs positions with their longitudes near `lon`, so that a city across the antimeridian stays whole."""

    lon: float
    wide_frames: tuple[Edges, ...] = ()

    @classmethod
    def of(cls, box: Edges, wide_frames: list[Edges]) -> "Packer":
        """The whole world keeps its usual seam, unless that would cut the page's own box."""
        has_world = any(east - west >= 360 for west, _, east, _ in wide_frames) and box[0] < box[2]
        packer = cls(0 if has_world else middle(box)[1])
        return cls(packer.lon, tuple(map(packer.turned, wide_frames)))

    @property
    def wide_detail(self) -> float:
        """The degrees to which outlines around the wide frames are simplified."""
        return float(np.clip(min(map(_degrees, self.wide_frames), default=0) / 3000, *WIDE_DETAIL))

    @property
    def surroundings(self) -> shapely.Geometry:
        """The wide frames, each with half its size around it, but for those so wide that rough outlines will do."""
        most = max(ROUGH_FROM_DEGREES, min(map(_degrees, self.wide_frames)))
        frames = [box for box in self.wide_frames if _degrees(box) <= most]
        return shapely.union_all([shapely.box(*box).buffer(_degrees(box) / 2, join_style="mitre") for box in frames])

    def wide_shapes(self, shapes: np.ndarray) -> Packed:
        """Pack outlines in detail around the wide frames, and roughly elsewhere."""
        parts, owner = shapely.get_parts(shapes, return_index=True)
        is_far = ~shapely.intersects(self.surroundings, parts)
        parts[is_far] = shapely.simplify(parts[is_far], ROUGH_DETAIL)
        is_speck = (
            is_far & (shapely.area(parts) < ROUGH_DETAIL**2) & (shapely.area(parts) < shapely.area(shapes)[owner] / 10)
        )
        return pack_shapes(parts[~is_speck], self.wide_detail, owner[~is_speck]) | {"shapes": len(shapes)}

    @property
    def earth(self) -> Edges:
        return self.lon - 180, -90, self.lon + 180, 90

    def turned(self, box: Edges) -> Edges:
        west, south, east, north = unwrapped(box)
        turn = wrapped(middle(box)[1], self.lon) - middle(box)[1]
        return west + turn, south, east + turn, north

    def corners(self, box: Edges) -> Packed:
        """A view, as its south-west and north-east corners."""
        lon, lat = (np.reshape(self.turned(box), (2, 2)).T * PER_DEGREE).round().astype(int)
        return {"lat": lat.tolist(), "lon": lon.tolist()}

    def near(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.with_columns(lon=wrapped(pl.col("lon"), self.lon))

    def points(self, frame: pl.DataFrame) -> Packed:
        return pack_columns(self.near(frame).with_columns((pl.col("lat", "lon") * PER_DEGREE).round().cast(pl.Int32)))

    def read_shapes(self, wkb: pl.Series) -> np.ndarray:
        shapes = shapely.from_wkb(wkb.to_numpy())
        return shapely.transform(shapes, lambda lon, lat: (wrapped(lon, self.lon), lat), interleaved=False)

    def read_areas(self, wkb: pl.Series) -> np.ndarray:
        """Areas can lie anywhere on Earth, so those on the far side are cut where the map's two ends meet."""
        return geography.clipped(shapely.from_wkb(wkb.to_numpy()), self.earth)


def _degrees(box: Edges) -> float:
    return max(box[2] - box[0], box[3] - box[1])


def pack_shapes(shapes: np.ndarray, detail: float = DETAIL, numbers: np.ndarray | None = None) -> Packed:
    """The lines or rings of each shape, as steps from point to point. Outer rings turn one way and holes the other."""
    tolerance = detail
    simple = shapely.simplify(shapes, tolerance)
    while shapely.get_num_coordinates(simple).sum() > MAX_VERTICES and tolerance < 16 * detail:
        simple = shapely.simplify(simple, tolerance := 2 * tolerance)
    parts, owner = shapely.get_parts(shapely.orient_polygons(simple), return_index=True)
    rings, part = shapely.get_rings(parts, return_index=True)
    is_line = shapely.get_dimensions(parts) == 1
    paths, owner = np.concatenate([rings, parts[is_line]]), np.concatenate([owner[part], owner[is_line]])
    points = np.round(shapely.get_coordinates(paths) * PER_DEGREE).astype(np.int32)
    lon, lat = np.diff(points, axis=0, prepend=0).T
    owner = owner if numbers is None else numbers[owner]
    columns = {"shape": owner, "size": shapely.get_num_coordinates(paths), "lat": lat, "lon": lon}
    return {"shapes": len(shapes)} | {name: pack(values) for name, values in columns.items()}


def largest_first(areas: pl.DataFrame, packer: Packer) -> tuple[pl.DataFrame, np.ndarray]:
    """The areas and their shapes in the order of drawing, since the smallest of two that overlap counts a point."""
    shapes = packer.read_areas(areas["shape"])
    order = np.argsort(-shapely.area(shapes), kind="stable")
    return areas[order], shapes[order]


def points_on(shapes: np.ndarray) -> pl.DataFrame:
    inside = shapely.point_on_surface(shapes)
    return pl.DataFrame({"lat": shapely.get_y(inside), "lon": shapely.get_x(inside)})


def view_around(points: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """The south-west and north-east corners of a view of most of the points' weight, and of the events near it."""
    corners = {}
    for axis in ("lat", "lon"):
        low, high = np.quantile(points[axis], BULK, weights=points["weight"].to_numpy(), method="inverted_cdf")
        reach = EVENT_REACH * (high - low)
        shown = [low, high, *events[axis].filter(events[axis].is_between(low - reach, high + reach))]
        corners[axis] = [min(shown) - MARGIN_DEGREES, max(shown) + MARGIN_DEGREES]
    return pl.DataFrame(corners)
