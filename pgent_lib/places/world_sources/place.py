"""A row of the gazetteer while it is being built, and the geometry that gives it a point and an extent."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import shapely
from pyproj import Geod

_EARTH = Geod(ellps="WGS84")
_PEOPLE_PER_M2 = 0.002
_SMALLEST_TOWN_M = 1_000
_SMALLEST_DIVISION_M = 8_000


@dataclass(eq=False, slots=True)
class Place:
    """`names` holds other names and abbreviations as the sources give them; `names.py` sorts them out."""

    place_id: str
    name: str
    kind: str
    lat: float = math.nan
    lon: float = math.nan
    radius_m: float = math.nan
    population: int | None = None
    continent: str | None = None
    country: str | None = None
    region: "Place | None" = field(default=None, repr=False)
    county: "Place | None" = field(default=None, repr=False)
    timezone: str | None = None
    iso_code: str | None = None
    admin1_code: str | None = None
    geonames_code: str | None = None
    unit: str = ""  # what a division is called, such as Province
    names: list[str] = field(default_factory=list)
    abbreviations: list[str] = field(default_factory=list)
    shape: Any = field(default=None, repr=False)
    towns: list["Place"] = field(default_factory=list, repr=False)

    @property
    def is_located(self) -> bool:
        return not math.isnan(self.lat)

    def rename(self, name: str) -> None:
        self.names.insert(0, self.name)
        self.name = name

    def distance_m(self, other: "Place") -> float:
        return _EARTH.inv(self.lon, self.lat, other.lon, other.lat)[2]

    def locate_in(self, outline: Any) -> None:
        """Take the middle of the outline's largest part, or its deepest point if the middle is near the edge."""
        parts = shapely.get_parts(outline)
        areas = [abs(_EARTH.geometry_area_perimeter(part)[0]) for part in parts]
        body = parts[np.argmax(areas)]
        deepest = shapely.maximum_inscribed_circle(body)
        middle = body.centroid
        is_deep = body.contains(middle) and body.boundary.distance(middle) > deepest.length / 2
        self.lon, self.lat = middle.coords[0] if is_deep else deepest.coords[0]
        self.radius_m = math.sqrt(sum(areas) / math.pi)

    def locate_along(self, lines: Any) -> None:
        """Take the vertex nearest to the middle of a river."""
        lon, lat = shapely.get_coordinates(lines).T
        self._surround(lat, lon)
        nearest = np.argmin(self._distances_m(lat, lon))
        self.lat, self.lon = lat[nearest], lon[nearest]

    def locate_among(self, places: Sequence["Place"]) -> None:
        self._surround(np.array([place.lat for place in places]), np.array([place.lon for place in places]))
        self.radius_m = max(self.radius_m, _SMALLEST_DIVISION_M, *(place.radius_m for place in places))

    def _surround(self, lat: np.ndarray, lon: np.ndarray) -> None:
        # Longitudes are taken relative to the first, so that Fiji is not put at Greenwich.
        east = (lon - lon[0] + 180) % 360 - 180
        self.lat, self.lon = _trimmed_mean(lat), (_trimmed_mean(east) + lon[0] + 180) % 360 - 180
        self.radius_m = float(np.quantile(self._distances_m(lat, lon), 0.9))

    def _distances_m(self, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        return np.array(_EARTH.inv([self.lon] * len(lon), [self.lat] * len(lat), lon.tolist(), lat.tolist())[2])


def town_radius_m(population: int | None) -> float:
    return max(_SMALLEST_TOWN_M, math.sqrt((population or 0) / _PEOPLE_PER_M2 / math.pi))


def _trimmed_mean(values: np.ndarray) -> float:
    cut = len(values) // 10
    return float(np.sort(values)[cut : len(values) - cut].mean())
