"""Exact positions. A place's box is not one, and nor is 0, 0."""

from dataclasses import dataclass

import polars as pl

from pgent_lib.errors import PgentError
from pgent_lib.reading.values.numbers import parse_degrees
from pgent_lib.reading.values.parsed import as_text, is_absent

_NUMBER = r"[-+]?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"
# [1, 2], ["1", "2"], c(1, 2), POINT (1 2), 1|2, or any of these in an object. A third number is the height.
_PAIR = rf"""(?:^|[\[(])\s*["']?({_NUMBER})["']?[\s,;|]+["']?({_NUMBER})["']?(?:[\s,]+{_NUMBER})?\s*(?:[\])]|$)"""
_SHAPE = r"(?i)[\[(]\s*[\[(]|polygon|linestring|multipoint"
_WKB_POINT = b"\x01\x01\x00\x00\x00"
_SOUTHMOST_TOWN = -60


@dataclass
class Places:
    """Reads the positions of one source, and judges at its end whether its two columns are swapped."""

    chosen_by_user: bool
    rows: int = 0
    swapped_rows: int = 0

    def parse(self, cells: pl.DataFrame) -> tuple[pl.Series, pl.Series, dict[str, pl.Series]]:
        """Latitudes, longitudes and faults."""
        (lat, lat_faults), (lon, lon_faults) = (
            parse_degrees(cells["lat"], "latitude"),
            parse_degrees(cells["lon"], "longitude"),
        )
        faults = (
            lat_faults | lon_faults | {"only one of latitude and longitude is given": lat.is_null() != lon.is_null()}
        )
        in_antarctica = (lat < _SOUTHMOST_TOWN) & (not self.chosen_by_user)
        from_box = (
            pl.repeat(False, len(cells), eager=True) if "snscrape" not in cells else cells["snscrape"].is_not_null()
        )
        for field in ("lon_lat", "lat_lon"):
            if not is_absent(cells[field]):
                point = _points(cells[field], lon_first=field == "lon_lat")
                faults[f"the point is not written as [{field.replace('_', ', ')}]"] = (
                    point["unreadable"] & lat.is_null()
                )
                lat, lon = lat.fill_null(point["lat"]), lon.fill_null(point["lon"])
                from_box |= point["labelled"].fill_null(False)
        is_exact = (lat != 0) | (lon != 0)
        if "place" in cells and from_box.any():  # snscrape fills in a corner of the place's box
            is_exact &= ~from_box | as_text(cells["place"]).is_null()
        self.rows += int(is_exact.sum())
        self.swapped_rows += int((is_exact & ((lat.abs() > 90) | in_antarctica) & (lon.abs() <= 90)).sum())
        faults["the position is not on Earth: latitude is -90 to 90, longitude -180 to 180"] = (lat.abs() > 90) | (
            lon.abs() > 180
        )
        lat, lon = pl.select(lat=pl.when(is_exact).then(lat), lon=pl.when(is_exact).then(lon)).get_columns()
        return lat, lon, faults

    def check(self) -> None:
        if 2 * self.swapped_rows > self.rows:
            raise PgentError(
                "latitude and longitude seem to be swapped: most latitudes are beyond the poles or in Antarctica. "
                "Swap the two columns' names, or name them in reading.lat_column and reading.lon_column."
            )


def _points(cells: pl.Series, *, lon_first: bool) -> pl.DataFrame:
    """lat, lon, whether the numbers were labelled as snscrape labels them, and whether the cell is unreadable."""
    text = pl.lit(_point_text(cells))
    pair = pl.when(~text.str.contains(_SHAPE)).then(text.str.extract_groups(_PAIR))
    first, second = pair.struct[0], pair.struct[1]
    # In version 2 of the Twitter API, `geo` holds a `coordinates` object.
    is_lon_first = text.str.contains(r"""coordinates["']:\s*\{|POINT""") | lon_first
    named_lat, named_lon = (
        text.str.extract(rf"""\b(?:{name})["']?\s*[:=]\s*["']?({_NUMBER})""")
        for name in ("lat|latitude", "lon|lng|longitude")
    )
    return pl.select(
        lat=pl.coalesce(named_lat, pl.when(is_lon_first).then(second).otherwise(first)).cast(pl.Float64, strict=False),
        lon=pl.coalesce(named_lon, pl.when(is_lon_first).then(first).otherwise(second)).cast(pl.Float64, strict=False),
        labelled=named_lat.is_not_null(),
        numeric=text.str.contains(r"^[\[(]?[-+\s]*\d[-\d.,;|\s]*[\])]?$")
        & ~text.str.contains(rf"^\[?{_NUMBER}(,\s*{_NUMBER}){{3}}\]$"),
    ).with_columns(unreadable=pl.col("lat").is_null() & pl.col("numeric"))


def _point_text(cells: pl.Series) -> pl.Series:
    """Parquet has lists of numbers, and GeoParquet binary points."""
    column = pl.lit(cells)
    if cells.dtype == pl.Binary:
        x, y = (column.bin.slice(start, 8).bin.reinterpret(dtype=pl.Float64) for start in (5, 13))
        return pl.select(pl.when(column.bin.starts_with(_WKB_POINT)).then(pl.format("{} {}", x, y))).to_series()
    if isinstance(cells.dtype, pl.List | pl.Array):
        if cells.dtype.inner.is_nested():
            return pl.repeat(None, len(cells), dtype=pl.String, eager=True)
        return cells.cast(pl.List(pl.String)).list.join(" ")
    return as_text(cells)
