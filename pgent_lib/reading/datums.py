"""Convert positions in China from GCJ-02 and BD-09, the offset systems that its map services use, to WGS 84."""

import numpy as np
import polars as pl

from pgent_lib.reading.values import on_distinct

_PAIRS = (("lat", "lon"), ("venue_lat", "venue_lon"), ("tag_south", "tag_west"), ("tag_north", "tag_east"))
_MAINLAND = ["Asia/Shanghai", "Asia/Urumqi"]
_OFFSET_ZONES = [*_MAINLAND, "Asia/Hong_Kong", "Asia/Macau"]  # elsewhere those services use WGS 84
_AXIS_M, _ECCENTRICITY_SQUARED = 6_378_245.0, 0.00669342162296594323  # of Krasovsky's ellipsoid
_NOTE = (
    "It has positions in mainland China, which were taken as WGS 84. Chinese services shift theirs by some 500 m. Say "
    "which they are, with {}wgs84 (GPS, X), gcj02 (Weibo, Amap, Tencent) or bd09 (Baidu)."
)


def in_wgs84(
    rows: pl.DataFrame,
    datum: str | None,
    notes: set[str],
    option: str = "--set reading.datum=",
    is_gcj02: pl.Series | None = None,
) -> pl.DataFrame:
    """Convert the rows' positions from `datum`. Without one, convert those that are known to be in GCJ-02, and note any
    others in mainland China, with the `option` that states a datum."""
    for lat, lon in (pair for pair in _PAIRS if pair[0] in rows.columns and datum != "wgs84"):
        at = (rows[lat].is_between(18, 54) & rows[lon].is_between(73, 136)).arg_true()
        if at.is_empty():
            continue
        points = rows.select(lat=lat, lon=lon)[at].cast(pl.Float64)
        zones = on_distinct(points.select(pl.all().round(2)), _zones).to_series()
        is_known = pl.repeat(bool(datum), len(at), eager=True) if datum or is_gcj02 is None else is_gcj02[at]
        if lat in ("lat", "venue_lat") and (zones.is_in(_MAINLAND) & ~is_known).any():
            notes.add(_NOTE.format(option))
        is_offset = zones.is_in(_OFFSET_ZONES) & is_known
        position = points.filter(is_offset).to_numpy().T
        position = _from_gcj02(_from_bd09(position) if datum == "bd09" else position)
        axes = zip((lat, lon), position, strict=True)
        rows = rows.with_columns(rows[name].clone().scatter(at.filter(is_offset), axis) for name, axis in axes)
    return rows


def _zones(points: pl.DataFrame) -> pl.DataFrame:
    from tzfpy import get_tz  # few files need it

    return pl.DataFrame({"zone": [get_tz(lon, lat) for lat, lon in points.rows()]})


def _from_bd09(position: np.ndarray) -> np.ndarray:
    y, x, turn = position[0] - 0.006, position[1] - 0.0065, np.radians(3000)
    radius, angle = np.hypot(x, y) - 2e-5 * np.sin(y * turn), np.arctan2(y, x) - 3e-6 * np.cos(x * turn)
    return radius * np.array([np.sin(angle), np.cos(angle)])


def _from_gcj02(position: np.ndarray) -> np.ndarray:
    """Invert the offset. It changes slowly, so three rounds leave well under a centimetre."""
    true = position
    for _ in range(3):
        true = position - _gcj02_offset(*true)
    return true


def _gcj02_offset(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """The degrees of latitude and longitude that GCJ-02 adds: a polynomial and some waves, in metres."""
    x, y = lon - 105, lat - 35

    def waves(along: np.ndarray, *heights_and_lengths: tuple[float, float]) -> np.ndarray:
        return 2 / 3 * np.sum([height * np.sin(np.pi * along / length) for height, length in heights_and_lengths], 0)

    both = 0.1 * x * y + waves(x, (20, 1 / 6), (20, 1 / 2))
    north = both - 100 + 2 * x + 3 * y + 0.2 * (y**2 + abs(x) ** 0.5) + waves(y, (20, 1), (40, 3), (160, 12), (320, 30))
    east = both + 300 + x + 2 * y + 0.1 * (x**2 + abs(x) ** 0.5) + waves(x, (20, 1), (40, 3), (150, 12), (300, 30))
    squash = np.sqrt(1 - _ECCENTRICITY_SQUARED * np.sin(np.radians(lat)) ** 2)
    radii = np.array([(1 - _ECCENTRICITY_SQUARED) / squash**3, np.cos(np.radians(lat)) / squash]) * _AXIS_M
    return np.degrees(np.array([north, east]) / radii)
