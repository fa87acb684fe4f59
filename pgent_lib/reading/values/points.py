"""Positions that are written in one cell: as a list, an object, WKT or WKB."""

import polars as pl

from pgent_lib.reading.values.parsed import as_text

_NUMBER = r"[-+]?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"
# [1, 2], ["1", "2"], c(1, 2), POINT (1 2), 1|2, or any of these in an object. A third number is the height.
_PAIR = rf"""(?:^|[\[(])\s*["']?({_NUMBER})["']?[\s,;|]+["']?({_NUMBER})["']?(?:[\s,]+{_NUMBER})?\s*(?:[\])]|$)"""
_LABELLED = rf"""\b(?:%s)["']?\s*[:=]\s*["']?({_NUMBER})"""
_AREA = rf"(?i)[\[(]\s*[\[(]|polygon|linestring|multipoint|^\[?{_NUMBER}(,\s*{_NUMBER}){{3}}\]$"
_MEANT_AS_POINT = r"""(?:^[\[(]|^c\(|^POINT|coordinates["']:\s*\[)[^\])]*\d|^[-−+]?\d+[.,]\d"""
_WKB_POINT = b"\x01\x01\x00\x00\x00"


def parse_points(cells: pl.Series, *, lon_first: bool) -> pl.DataFrame:
    """lat and lon; `labelled`, if the numbers are named, as snscrape names them; `is_point`, even if unreadable."""
    text = pl.when(~pl.col("text").str.contains(_AREA)).then("text")
    parts = (
        _as_text(cells)
        .to_frame("text")
        .select(
            text.str.extract_groups(_PAIR).struct.unnest(),
            lat=text.str.extract(_LABELLED % "lat|latitude"),
            lon=text.str.extract(_LABELLED % "lon|lng|longitude"),
            # In version 2 of the Twitter API, `geo` holds a `coordinates` object.
            lon_first=text.str.contains(r"""coordinates["']:\s*\{|POINT""") | lon_first,
            is_point=text.str.contains(_MEANT_AS_POINT),
        )
    )
    return parts.select(
        pl.coalesce("lat", pl.when("lon_first").then("2").otherwise("1")).cast(pl.Float64, strict=False),
        pl.coalesce("lon", pl.when("lon_first").then("1").otherwise("2")).cast(pl.Float64, strict=False),
        pl.col("is_point").fill_null(False),
        labelled=pl.col("lat").is_not_null(),
    )


def _as_text(cells: pl.Series) -> pl.Series:
    """Parquet has lists of numbers, and GeoParquet binary points."""
    if cells.dtype == pl.Binary:
        binary = pl.lit(cells)
        x, y = (binary.bin.slice(start, 8).bin.reinterpret(dtype=pl.Float64) for start in (5, 13))
        return pl.select(pl.when(binary.bin.starts_with(_WKB_POINT)).then(pl.format("{} {}", x, y))).to_series()
    if isinstance(cells.dtype, pl.List | pl.Array):
        if cells.dtype.inner.is_nested():
            return pl.repeat(None, len(cells), dtype=pl.String, eager=True)
        return "[" + cells.cast(pl.List(pl.String)).list.join(", ") + "]"
    return as_text(cells)
