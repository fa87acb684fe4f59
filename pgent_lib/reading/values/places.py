"""Exact positions. A place's box or centre is not one, nor is the circle that was searched, nor 0, 0."""

from dataclasses import dataclass

import polars as pl

from pgent_lib.core.errors import PgentError
from pgent_lib.reading.settings import ReadingSettings
from pgent_lib.reading.values.numbers import parse_degrees
from pgent_lib.reading.values.parsed import as_text, is_absent, nothing
from pgent_lib.reading.values.points import parse_points

HOW_TO_SWAP = (
    "Exchange the two columns' names, or name them in reading.lat_column and reading.lon_column. For a point in one "
    "cell, name its column in reading.point_column, and set reading.point_order to lat_lon or lon_lat."
)

_SOUTHMOST_TOWN_LAT = -60
_TWINT_POINT = r"""^\{["']type["']: ?["']Point"""


@dataclass
class Places:
    """Reads the positions of one source, and judges at its end whether latitude and longitude are swapped."""

    settings: ReadingSettings
    rows_are_apart: bool = False  # no row may tell how another is read
    lat_first: bool | None = None  # in a `point` column, once its numbers have shown it
    rows: int = 0
    swapped_rows: int = 0

    def parse(self, cells: pl.DataFrame) -> tuple[pl.DataFrame, dict[str, pl.Series]]:
        """lat, lon, is_order_assumed and corner_of, and the faults."""
        lat, lat_faults = parse_degrees(cells["lat"], "latitude")
        lon, lon_faults = parse_degrees(cells["lon"], "longitude")
        in_antarctica = (lat < _SOUTHMOST_TOWN_LAT) & (not self.settings.lat_column)  # or the user may well mean it
        is_point = is_assumed = pl.repeat(False, len(cells), eager=True)
        for field, written in _point_columns(cells).items():
            if not is_absent(written.filter(is_open := lat.is_null())):
                points = self._in_order(parse_points(written), field)
                lat, lon = lat.fill_null(points["lat"]), lon.fill_null(points["lon"])
                is_point, is_assumed = is_point | points["is_point"], is_assumed | (points["is_assumed"] & is_open)
        faults = lat_faults | lon_faults
        faults["only one of latitude and longitude is given"] = lat.is_null() != lon.is_null()
        faults["the point is not a pair of numbers"] = is_point & lat.is_null()
        faults["the position is not on Earth, or not in degrees"] = (lat.abs() > 90) | (lon.abs() > 180)
        is_exact = (lat != 0) | (lon != 0)
        self.rows += int(is_exact.sum())
        self.swapped_rows += int((is_exact & ((lat.abs() > 90) | in_antarctica) & (lon.abs() <= 90)).sum())
        lat, lon = pl.select(lat=pl.when(is_exact).then(lat), lon=pl.when(is_exact).then(lon)).get_columns()
        return pl.DataFrame([lat, lon, is_assumed.alias("is_order_assumed"), _corner_of(cells, lat)]), faults

    def check(self) -> None:
        if 2 * self.swapped_rows > self.rows:
            raise PgentError(
                "latitude and longitude seem to be swapped: most latitudes are beyond the poles or in Antarctica. "
                + HOW_TO_SWAP
            )

    def _in_order(self, points: pl.DataFrame, field: str) -> pl.DataFrame:
        lat_first, is_assumed = pl.lit(field in ("lat_lon", "place")), pl.lit(False)
        if field == "point" and self.settings.point_order != "auto":
            lat_first = pl.lit(self.settings.point_order == "lat_lon")
        elif field == "point":
            is_bare = ~pl.col("is_ordered") & ~pl.col("is_geojson") & pl.col("first").is_not_null()
            first, second = (int((axis.abs() > 90).sum()) for axis in points.filter(is_bare)["first", "second"])
            if self.lat_first is None and first != second and not self.rows_are_apart:
                self.lat_first = second > first
            lat_first, is_assumed = is_bare & bool(self.lat_first), is_bare & (self.lat_first is None)
        lat_first &= ~pl.col("is_ordered")
        return points.select(
            "is_point",
            lat=pl.when(lat_first).then("first").otherwise("second"),
            lon=pl.when(lat_first).then("second").otherwise("first"),
            is_assumed=is_assumed,
        )


def _point_columns(cells: pl.DataFrame) -> dict[str, pl.Series]:
    columns = {field: cells[field] for field in ("lon_lat", "point", "lat_lon")}
    if "place" in cells.columns and cells["place"].dtype == pl.String:  # where twint keeps Twitter's `geo`
        columns["place"] = cells.select(pl.when(pl.col("place").str.contains(_TWINT_POINT)).then("place")).to_series()
    return columns


def _corner_of(cells: pl.DataFrame, lat: pl.Series) -> pl.Series:
    """snscrape gives a post that has a place but no point the first corner of the place's box."""
    if "snscrape" not in cells.columns or (is_absent(cells["snscrape"]) and cells["point"].dtype != pl.String):
        return nothing(cells).alias("corner_of")
    is_its_class = cells["point"].cast(pl.String, strict=False).str.contains(r"^Coordinates\(|snscrape")
    place = pl.coalesce(as_text(cells[field]) for field in ("place_id", "place", "tag_name"))
    is_its_point = (cells["snscrape"].is_not_null() | is_its_class) & lat.is_not_null()
    return pl.select(corner_of=pl.when(is_its_point).then(place)).to_series()
