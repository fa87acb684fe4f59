"""Exact positions. A place's box is not one, and nor is 0, 0."""

from dataclasses import dataclass

import polars as pl

from pgent_lib.core.errors import PgentError
from pgent_lib.reading.values.numbers import parse_degrees
from pgent_lib.reading.values.parsed import as_text, is_absent
from pgent_lib.reading.values.points import parse_points

_SOUTHMOST_TOWN_LAT = -60


@dataclass
class Places:
    """Reads the positions of one source, and judges at its end whether latitude and longitude are swapped."""

    chosen_by_user: bool  # who then may well mean Antarctica
    rows: int = 0
    swapped_rows: int = 0

    def parse(self, cells: pl.DataFrame) -> tuple[pl.Series, pl.Series, dict[str, pl.Series]]:
        """Latitudes, longitudes and faults."""
        lat, lat_faults = parse_degrees(cells["lat"], "latitude")
        lon, lon_faults = parse_degrees(cells["lon"], "longitude")
        in_antarctica = (lat < _SOUTHMOST_TOWN_LAT) & (not self.chosen_by_user)
        is_point = labelled = pl.repeat(False, len(cells), eager=True)
        for field in ("lon_lat", "lat_lon"):
            if not is_absent(cells[field].filter(lat.is_null())):
                points = parse_points(cells[field], lon_first=field == "lon_lat")
                lat, lon = lat.fill_null(points["lat"]), lon.fill_null(points["lon"])
                is_point, labelled = is_point | points["is_point"], labelled | points["labelled"]
        faults = lat_faults | lon_faults
        faults["only one of latitude and longitude is given"] = lat.is_null() != lon.is_null()
        faults["the point is not a pair of numbers"] = is_point & lat.is_null()
        faults["the position is not on Earth, or not in degrees"] = (lat.abs() > 90) | (lon.abs() > 180)
        is_exact = (lat != 0) | (lon != 0)
        if "place" in cells and (by_snscrape := labelled | cells["snscrape"].is_not_null()).any():
            is_exact &= ~by_snscrape | (
                as_text(cells["place"]).is_null() & cells["tag_name"].is_null()
            )  # it fills in a corner of the place's box
        self.rows += int(is_exact.sum())
        self.swapped_rows += int((is_exact & ((lat.abs() > 90) | in_antarctica) & (lon.abs() <= 90)).sum())
        lat, lon = pl.select(lat=pl.when(is_exact).then(lat), lon=pl.when(is_exact).then(lon)).get_columns()
        return lat, lon, faults

    def check(self) -> None:
        if 2 * self.swapped_rows > self.rows:
            raise PgentError(
                "latitude and longitude seem to be swapped: most latitudes are beyond the poles or in Antarctica. "
                "Swap the two columns' names, or name them in reading.lat_column and reading.lon_column."
            )
