"""Parse exact positions, from two columns or from one cell that holds a list, an object, WKT or WKB.

A place's box or centre is not an exact position, nor is the circle of a search, nor 0, 0.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import shapely

from pgent_lib.core.errors import PgentError
from pgent_lib.reading.values import NUMBER, all_null, as_text, nulls, parse_degrees
from pgent_lib.settings import ReadingSettings

HOW_TO_SWAP = (
    "Exchange the two columns' names, or name them in reading.lat_column and reading.lon_column. For a point in one "
    "cell, name its column in reading.point_column, and set reading.point_order to lat_lon or lon_lat."
)

_SOUTHMOST_TOWN_LAT = -60
_TWINT_POINT = r"""^\{["']type["']: ?["']Point"""

# [1, 2], ["1", "2"], c(1, 2), loc: 1,2, 1|2, or any of these in an object. A third number is the height.
_PAIR = rf"""(?:^|[\[(:])\s*["']?({NUMBER})["']?[\s,;|]+["']?({NUMBER})["']?(?:[\s,]+{NUMBER})?\s*(?:[\])]|$)"""
_PLAIN_PAIR = r"^\[-?\d+(?:\.\d+)?, ?-?\d+(?:\.\d+)?\]$"
_DECIMAL_COMMAS = r"^([\[(]?[-+]?\d+),(\d+)(?:[; |]+|, )([-+]?\d+),(\d+[\])]?)$"
_LABELLED = rf"""(?i)\b(?:%s)["']?\s*[:=]\s*["']?({NUMBER})"""
_AREA = rf"(?i)[\[(]\s*[\[(]|polygon|linestring|multipoint|^\[?{NUMBER}(,\s*{NUMBER}){{3}}\]?$|\d ?(km|mi?)$"
_MEANT_AS_POINT = r"""(?:^[\[(]|^c\(|coordinates["']:\s*\[)[^\])]*\d|^[-−+]?\d+[.,]\d"""
_WKT = r"(?i)^(?:SRID=(\d{1,6});)?\s*((?:MULTI)?POINT\s*[ZM]*\s*\(.{0,200})$"
_HEX_WKB = r"(?i)^(?:\\x|0x)?(0[01](?:[0-9a-f]{2}){20,60})$"  # no longer than a point can be
_DEGREES = 4326


@dataclass
class CoordinateParser:
    """Parses the positions of one source, and checks at its end whether latitude and longitude are swapped."""

    settings: ReadingSettings
    independent_rows: bool = False  # no row may tell how another is read
    lat_first: bool | None = None  # in a `point` column, once its numbers have shown it
    rows: int = 0
    swapped_rows: int = 0

    def parse(self, cells: pl.DataFrame) -> tuple[pl.DataFrame, dict[str, pl.Series]]:
        """Return lat, lon, is_order_assumed and corner_of, and the faults."""
        lat, lat_faults = parse_degrees(cells["lat"], "latitude")
        lon, lon_faults = parse_degrees(cells["lon"], "longitude")
        in_antarctica = (lat < _SOUTHMOST_TOWN_LAT) & (not self.settings.lat_column)  # or the user may well mean it
        is_point = is_assumed = pl.repeat(False, len(cells), eager=True)
        for field, written in _point_columns(cells).items():
            if not all_null(written.filter(is_open := lat.is_null())):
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
            if self.lat_first is None and first != second and not self.independent_rows:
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
    """The place of each of snscrape's points. It gives a post with a place but no point a corner of the place's box."""
    if "snscrape" not in cells.columns or (all_null(cells["snscrape"]) and cells["point"].dtype != pl.String):
        return nulls(cells).alias("corner_of")
    is_its_class = cells["point"].cast(pl.String, strict=False).str.contains(r"^Coordinates\(|snscrape")
    place = pl.coalesce(as_text(cells[field]) for field in ("place_id", "place", "tag_name"))
    is_its_point = (cells["snscrape"].is_not_null() | is_its_class) & lat.is_not_null()
    return pl.select(corner_of=pl.when(is_its_point).then(place)).to_series()


def parse_points(cells: pl.Series) -> pl.DataFrame:
    """Parse points that are written in one cell into their `first` and `second` number.

    `is_ordered`: the cell's form says that they are longitude and latitude. `is_geojson`: it has that order by custom,
    which Twitter's `geo` does not keep. `is_point`: it is meant as a point, even if its numbers cannot be read.
    """
    rows = cells.is_not_null().arg_true()
    points = _parse_text(_points_as_text(cells.gather(rows))).with_columns(row=rows)
    every = cells.to_frame().with_row_index("row").select("row")
    return every.join(points, on="row", how="left", maintain_order="left").with_columns(
        pl.col("is_ordered", "is_geojson", "is_point").fill_null(False)
    )


def as_pairs(shapes: np.ndarray, crs: Any) -> pl.Series:
    """Longitude and latitude of the shapes that are one point."""
    is_point = shapely.get_num_coordinates(shapes) == 1
    numbers = np.full((len(shapes), 2), np.nan)
    numbers[is_point] = shapely.get_coordinates(shapes[is_point])
    if crs not in (None, _DEGREES):
        from pyproj import Transformer  # few files need it, and it takes 35 ms
        from pyproj.exceptions import ProjError

        try:
            numbers = np.column_stack(Transformer.from_crs(crs, "OGC:CRS84", always_xy=True).transform(*numbers.T))
        except ProjError:
            raise PgentError("its points are in a projection that is not known. Convert them to EPSG:4326.") from None
    return pl.select(pl.when(pl.Series(~np.isnan(numbers).all(axis=1))).then(pl.Series(numbers))).to_series()


def _parse_text(text: pl.Series) -> pl.DataFrame:
    cell, no = pl.col("cell"), pl.lit(False)
    if text.str.contains(_PLAIN_PAIR).all():  # as programs write them
        numbers = cell.str.strip_chars("[]").str.split_exact(",", 1).struct
        first, second = (numbers[at].str.strip_chars().cast(pl.Float64) for at in (0, 1))
        return text.to_frame("cell").select(first=first, second=second, is_ordered=no, is_geojson=no, is_point=~no)
    text = text.str.replace_all("−", "-", literal=True).str.replace(_DECIMAL_COMMAS, "$1.$2 $3.$4")
    is_shape = text.str.contains(_WKT) | text.str.contains(_HEX_WKB)
    x, y = _from_shapes(text, is_shape)
    cell = pl.when(~cell.str.contains(_AREA), ~is_shape).then(cell)
    parts = text.to_frame("cell").select(
        cell.str.extract_groups(_PAIR).struct.unnest(),
        lat=cell.str.extract(_LABELLED % "lat|latitude"),
        lon=cell.str.extract(_LABELLED % "lon|lng|long|longitude"),
        # In version 2 of the Twitter API, `geo` holds a `coordinates` object.
        is_ordered=cell.str.contains(r"""coordinates["']:\s*\{"""),
        is_geojson=cell.str.contains("Point", literal=True),
        is_point=cell.str.contains(_MEANT_AS_POINT),
    )
    return parts.select(
        first=pl.coalesce(x, pl.coalesce("lon", "1").cast(pl.Float64, strict=False)),
        second=pl.coalesce(y, pl.coalesce("lat", "2").cast(pl.Float64, strict=False)),
        is_ordered=pl.col("is_ordered") | pl.col("lat").is_not_null() | is_shape,
        is_geojson="is_geojson",
        is_point=pl.col("is_point") | (is_shape & text.str.contains(_WKT) & ~text.str.contains("(?i)nan")),
    )


def _from_shapes(text: pl.Series, is_shape: pl.Series) -> tuple[pl.Series, pl.Series]:
    numbers = np.full((len(text), 2), np.nan)
    if len(rows := is_shape.arg_true().to_numpy()):
        written = text.gather(rows)
        srids, wkt = written.str.extract_groups(_WKT).struct.unnest()
        shapes = shapely.from_wkb(written.str.extract(_HEX_WKB).to_numpy(), on_invalid="ignore")
        shapes = np.where(wkt.is_null(), shapes, shapely.from_wkt(wkt.to_numpy(), on_invalid="ignore"))
        systems = np.maximum(shapely.get_srid(shapes), srids.cast(pl.Int32).fill_null(0).to_numpy())
        for system in np.unique(systems).tolist():
            pairs = as_pairs(shapes[systems == system], system or None)
            numbers[rows[systems == system]] = pairs.to_numpy()
    x, y = (pl.Series(axis, nan_to_null=True) for axis in numbers.T)
    return x, y


def _points_as_text(cells: pl.Series) -> pl.Series:
    """The cells as text. Parquet also has lists of numbers, and binary points."""
    if cells.dtype == pl.Binary:
        return cells.bin.encode("hex")
    if isinstance(cells.dtype, pl.List | pl.Array):
        if cells.dtype.inner.is_nested():
            return nulls(cells)
        return "[" + cells.cast(pl.List(pl.String)).list.join(", ") + "]"
    return as_text(cells)
