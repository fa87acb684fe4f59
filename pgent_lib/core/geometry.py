"""Distances, and the projection between degrees and metres."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from pgent_lib.core.boxes import Edges, middle, unwrapped, wrapped

EARTH_RADIUS_M = 6_371_009
METRES_PER_DEGREE = math.radians(EARTH_RADIUS_M)  # of latitude
HIT_M = 500  # a guess this close to the truth is right


@dataclass(frozen=True)
class Plane:
    """The plane that touches the Earth at a point. Distances err by under 0.02% within 100 km of it."""

    lat: float
    lon: float

    @classmethod
    def around(cls, box: Edges) -> Self:
        """Return the plane at a box's middle, rounded to degrees so that a small change of the box moves no grid."""
        return cls(*map(round, middle(box)))

    def to_metres(self, lat: ArrayLike, lon: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Metres east and north."""
        phi, lam, phi0 = np.radians(np.asarray(lat)), np.radians(np.asarray(lon) - self.lon), np.radians(self.lat)
        radius = EARTH_RADIUS_M * np.cos(phi)
        return radius * np.sin(lam), EARTH_RADIUS_M * np.sin(phi) * np.cos(phi0) - radius * np.cos(lam) * np.sin(phi0)

    def to_degrees(self, x: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Latitude and longitude."""
        east, north = np.asarray(x, float) / EARTH_RADIUS_M, np.asarray(y, float) / EARTH_RADIUS_M
        up, phi0 = np.sqrt(1 - east**2 - north**2), np.radians(self.lat)
        lat = np.degrees(np.arcsin(up * np.sin(phi0) + north * np.cos(phi0)))
        return lat, wrapped(self.lon + np.degrees(np.arctan2(east, up * np.cos(phi0) - north * np.sin(phi0))))


def on_sphere(lat: ArrayLike, lon: ArrayLike) -> np.ndarray:
    """Metres from the Earth's centre along three axes, as the first dimension. Chords then stand in for distances."""
    phi, lam = np.radians(np.asarray(lat, float)), np.radians(np.asarray(lon, float))
    return EARTH_RADIUS_M * np.array([np.cos(phi) * np.cos(lam), np.cos(phi) * np.sin(lam), np.sin(phi)])


def with_metres(points: pl.DataFrame, box: Edges) -> pl.DataFrame:
    """Add `x` and `y`, in metres on the box's plane, to a frame of `lat` and `lon`."""
    x, y = Plane.around(box).to_metres(points["lat"].to_numpy(), points["lon"].to_numpy())
    return points.with_columns(x=x, y=y)


def distance_m(lat: pl.Expr, lon: pl.Expr, other_lat: pl.Expr, other_lon: pl.Expr) -> pl.Expr:
    """Great-circle distance."""
    lat, lon, other_lat, other_lon = (angle.radians() for angle in (lat, lon, other_lat, other_lon))
    haversine = ((other_lat - lat) / 2).sin() ** 2 + lat.cos() * other_lat.cos() * ((other_lon - lon) / 2).sin() ** 2
    return 2 * EARTH_RADIUS_M * haversine.sqrt().arcsin()


def squared_apart(suffix: str = "_right") -> pl.Expr:
    """Squared distance from a row's `x` and `y` to the `x` and `y` that a join has given this suffix."""
    return (pl.col("x") - pl.col(f"x{suffix}")) ** 2 + (pl.col("y") - pl.col(f"y{suffix}")) ** 2


def distance_to_box_m(lat: pl.Expr, lon: pl.Expr, box: Edges) -> pl.Expr:
    """Distance to the nearest point of the box, or 0 inside it."""
    west, south, east, north = unwrapped(box)
    lon = wrapped(lon, middle(box)[1])
    return distance_m(lat, lon, lat.clip(south, north), lon.clip(west, east))
