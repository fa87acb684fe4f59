"""Drawings as a frame or a file."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl

from pgent_lib.core.errors import PgentError
from pgent_lib.heatmap.nodes import lattice
from pgent_lib.heatmap.published import EDGES, KEY, in_degrees
from pgent_lib.heatmap.recipient import VERDICTS, Drawing

_TIME = "%Y-%m-%d %H:%M:%S"


def to_frame(drawing: Drawing) -> pl.DataFrame:
    """A row for each cell, with its centre."""
    west, south, east, north = _edges(drawing).get_columns()
    numbers = (
        pl.Series(name, getattr(drawing, name).ravel(), nan_to_null=True).round_sig_figs(6)
        for name in ("estimate", "standard_error", "probability_above", "people")
    )
    name, period, slot = (pl.lit(drawing.map_[part], dtype).alias(part) for part, dtype in KEY.items())
    return pl.select(
        slot,
        ((south + north) / 2).round(7).alias("lat"),
        ((west + east) / 2).round(7).alias("lon"),
        pl.Series("verdict", VERDICTS).gather(drawing.verdict.ravel()),
        *numbers,
        name,
        period,
    ).with_columns(pl.col("probability_above").round(4))


def write_drawings(drawings: Iterable[Drawing], path: Path) -> list[Path]:
    """Write CSV, GeoJSON or PNG, by the name's ending. Returns the files, as many maps make several pictures."""
    match path.suffix.lower():
        case ".csv":
            _write_csv(drawings, path)
        case ".geojson":
            _write_geojson(drawings, path)
        case ".png":
            from pgent_lib.heatmap.picture import write_pictures  # loads matplotlib

            return write_pictures(list(drawings), path)
        case _:
            raise PgentError(f"Cannot tell the format of {path.name}. End its name with .csv, .geojson or .png.")
    return [path]


def _write_csv(drawings: Iterable[Drawing], path: Path) -> None:
    # A spreadsheet would run a name that starts like a formula.
    name = pl.col("name").str.replace(r"^([=+\-@\t\r])", "'$1")
    with path.open("wb") as file:
        for done, drawing in enumerate(drawings):
            to_frame(drawing).with_columns(name).write_csv(file, include_header=not done, datetime_format=_TIME)


def _write_geojson(drawings: Iterable[Drawing], path: Path) -> None:
    west, south, east, north = (pl.col(edge).round(7) for edge in EDGES)
    corners = [(west, south), (east, south), (east, north), (west, north), (west, south)]
    ring = pl.concat_arr(pl.concat_arr(corner).reshape((-1, 1, 2)) for corner in corners)
    feature = pl.struct(
        type=pl.lit("Feature"),
        geometry=pl.struct(type=pl.lit("Polygon"), coordinates=ring.reshape((-1, 1, 5, 2))),
        properties=pl.struct(pl.exclude(EDGES)),
    )
    with path.open("w", encoding="utf-8") as file:
        file.write('{"type":"FeatureCollection","features":[\n')
        for done, drawing in enumerate(drawings):
            cells = to_frame(drawing).with_columns(pl.col("slot").dt.to_string(_TIME)).hstack(_edges(drawing))
            file.write(",\n" * bool(done) + cells.select(feature.struct.json_encode().str.join(",\n")).item())
        file.write("\n]}\n")


def _edges(drawing: Drawing) -> pl.DataFrame:
    return pl.DataFrame(in_degrees(lattice(*drawing.verdict.shape), drawing.map_))
