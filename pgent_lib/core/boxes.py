"""Boxes in degrees: west, south, east, north. As in GeoJSON, one that crosses the antimeridian has west > east."""

from typing import Any

Edges = tuple[float, float, float, float]


def wrapped(lon: Any, around: float = 0) -> Any:
    """The same longitude within 180 degrees of `around`, exactly as it was if it lay there. A number or a column."""
    return lon - 360 * (lon > around + 180) + 360 * (lon < around - 180)


def unwrapped(box: Edges) -> Edges:
    """With west < east, so east may exceed 180. Pair it with `wrapped(lon, middle(box)[1])`."""
    west, south, east, north = box
    return west, south, east + 360 * (east < west), north


def middle(box: Edges) -> tuple[float, float]:
    """Latitude and longitude, which is that of the unwrapped box."""
    west, south, east, north = unwrapped(box)
    return (south + north) / 2, (west + east) / 2


def centre(box: Edges) -> tuple[float, float]:
    """The middle as a point on Earth."""
    lat, lon = middle(box)
    return lat, wrapped(lon)


def holds(box: Edges, lat: Any, lon: Any) -> Any:
    """Whether points lie in the box. Numbers, arrays or Polars expressions."""
    west, south, east, north = box
    across = (lon >= west) & (lon <= east) if west <= east else (lon >= west) | (lon <= east)
    return across & (lat >= south) & (lat <= north)


def halves(box: Edges) -> list[Edges]:
    """The box itself, or its parts on each side of the antimeridian."""
    west, south, east, north = box
    return [box] if west <= east else [(west, south, 180, north), (-180, south, east, north)]


def widened(box: Edges, degrees: float) -> Edges:
    west, south, east, north = unwrapped(box)
    west, east = (west - degrees, east + degrees) if east - west + 2 * degrees < 360 else (-180, 180)
    return wrapped(west), max(south - degrees, -90), wrapped(east), min(north + degrees, 90)


def covers(box: Edges, other: Edges) -> bool:
    return all(
        any(holds(part, south, west) and holds(part, north, east) for part in halves(box))
        for west, south, east, north in halves(other)
    )


def spelled(box: Edges) -> str:
    """As `--bbox` takes it."""
    return ",".join(f"{edge:.10g}" for edge in box)
