"""Positions that are written in one cell: as a list, an object, WKT or WKB."""

from typing import Any

import numpy as np
import polars as pl

from pgent_lib.core.errors import PgentError
from pgent_lib.reading.values.numbers import NUMBER
from pgent_lib.reading.values.parsed import as_text, nothing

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


def parse_points(cells: pl.Series) -> pl.DataFrame:
    """The `first` and `second` number. Where the cell `is_ordered` by its own form, they are longitude and latitude.

    `is_geojson` has that order only by custom, which Twitter's `geo` does not keep. `is_point` holds even if the
    numbers cannot be read.
    """
    rows = cells.is_not_null().arg_true()
    points = _points(_as_text(cells.gather(rows))).with_columns(row=rows)
    every = cells.to_frame().with_row_index("row").select("row")
    return every.join(points, on="row", how="left", maintain_order="left").with_columns(
        pl.col("is_ordered", "is_geojson", "is_point").fill_null(False)
    )


def as_pairs(shapes: np.ndarray, crs: Any) -> pl.Series:
    """Longitude and latitude of the shapes that are one point."""
    import shapely

    is_point = shapely.get_num_coordinates(shapes) == 1
    numbers = np.full((len(shapes), 2), np.nan)
    numbers[is_point] = shapely.get_coordinates(shapes[is_point])
    if crs not in (None, _DEGREES):
        from pyproj import Transformer
        from pyproj.exceptions import ProjError

        try:
            numbers = np.column_stack(Transformer.from_crs(crs, "OGC:CRS84", always_xy=True).transform(*numbers.T))
        except ProjError:
            raise PgentError("its points are in a projection that is not known. Convert them to EPSG:4326.") from None
    return pl.select(pl.when(pl.Series(~np.isnan(numbers).all(axis=1))).then(pl.Series(numbers))).to_series()


def _points(text: pl.Series) -> pl.DataFrame:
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
        import shapely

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


def _as_text(cells: pl.Series) -> pl.Series:
    """Parquet has lists of numbers, and binary points."""
    if cells.dtype == pl.Binary:
        return cells.bin.encode("hex")
    if isinstance(cells.dtype, pl.List | pl.Array):
        if cells.dtype.inner.is_nested():
            return nothing(cells)
        return "[" + cells.cast(pl.List(pl.String)).list.join(", ") + "]"
    return as_text(cells)
