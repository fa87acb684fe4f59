"""Boxes in degrees: west, south, east, north. As in GeoJSON, one that crosses the antimeridian has west > east."""

import math
from typing import Any

Edges = tuple[float, float, float, float]


def wrapped(lon: Any, around: float = 0) -> Any:
    """Shift a longitude, or a column of them, by 360 degrees if it is more than 180 from `around`."""
    return lon - 360 * (lon > around + 180) + 360 * (lon < around - 180)


def unwrapped(box: Edges) -> Edges:
    """Return the box with west < east, so east may exceed 180. Use it with `wrapped(lon, middle(box)[1])`."""
    west, south, east, north = box
    return west, south, east + 360 * (east < west), north


def middle(box: Edges) -> tuple[float, float]:
    """Return the latitude and longitude of the unwrapped box's middle. The longitude may exceed 180."""
    west, south, east, north = unwrapped(box)
    return (south + north) / 2, (west + east) / 2


def centre(box: Edges) -> tuple[float, float]:
    """Return the box's middle, with the longitude between -180 and 180."""
    lat, lon = middle(box)
    return lat, wrapped(lon)


def holds(box: Edges, lat: Any, lon: Any) -> Any:
    """Test whether points lie in the box. Works on numbers, arrays, and Polars or DuckDB expressions."""
    west, south, east, north = box
    across = (lon >= west) & (lon <= east) | ((lon >= west) | (lon <= east)) & (west > east)
    return across & (lat >= south) & (lat <= north)


def halves(box: Edges) -> list[Edges]:
    """Split a box at the antimeridian, if it crosses it."""
    west, south, east, north = box
    return [box] if west <= east else [(west, south, 180, north), (-180, south, east, north)]


def widened(box: Edges, degrees: float) -> Edges:
    west, south, east, north = unwrapped(box)
    west, east = (west - degrees, east + degrees) if east - west + 2 * degrees < 360 else (-180, 180)
    return wrapped(west), max(south - degrees, -90), wrapped(east), min(north + degrees, 90)


def in_tenths(box: Edges) -> Edges:
    """Round the edges outwards to tenths of a degree."""
    west, south = (math.floor(round(10 * edge, 6)) / 10 for edge in box[:2])
    east, north = (math.ceil(round(10 * edge, 6)) / 10 for edge in box[2:])
    return west, south, east, north


def covers(box: Edges, other: Edges) -> bool:
    return all(
        any(holds(part, south, west) and holds(part, north, east) for part in halves(box))
        for west, south, east, north in halves(other)
    )


def spelled(box: Edges) -> str:
    """Format the box as `--bbox` takes it."""
    return ",".join(f"{edge:.10g}" for edge in box)
