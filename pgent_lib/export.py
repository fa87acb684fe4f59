"""Write rows and their shapes as a CSV, Parquet, GeoJSON or GeoPackage file."""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
import polars as pl
import polars.selectors as cs
import shapely

from pgent_lib.core.errors import PgentError

if TYPE_CHECKING:
    from pgent_lib.counts.areas import Areas

TABLE_SUFFIXES = (".csv", ".parquet", ".geojson", ".gpkg")
MAX_SHAPE_BYTES = 2_000_000_000
_PIECE_BYTES, _ROW_BYTES = 30_000_000, 300
_TIME = "%Y-%m-%d %H:%M:%S"
_DECIMALS = 7  # a centimetre


class Shapes:
    """Distinct geometries. They are made only if the format holds shapes, and are encoded once."""

    def __init__(
        self, kind: Literal["Point", "Polygon", "MultiPolygon", "Unknown"], make: Callable[[], np.ndarray]
    ) -> None:
        self.kind, self._make = kind, make

    @cached_property
    def wkb(self) -> pl.Series:
        return pl.Series("geometry", shapely.to_wkb(self._make()).tolist(), pl.Binary)

    @cached_property
    def geojson(self) -> pl.Series:
        rounded = shapely.transform(self._make(), lambda coordinates: coordinates.round(_DECIMALS))
        return pl.Series("geometry", shapely.to_geojson(rounded).tolist(), pl.String)


class Layer(NamedTuple):
    """Rows, each with a point, an outline or no shape."""

    rows: pl.DataFrame
    shapes: Shapes
    shape_of: pl.Series  # each row's place among the shapes, or null


def points(rows: pl.DataFrame) -> Layer:
    """Give each row the point at its `lat` and `lon`."""
    spots = rows.select("lon", "lat").drop_nulls().unique()
    found = rows.select("lon", "lat").join(spots.with_row_index(), ["lon", "lat"], "left", maintain_order="left")
    return Layer(rows, Shapes("Point", lambda: shapely.points(spots.to_numpy())), found["index"])


def outlines(rows: pl.DataFrame, areas: "Areas") -> Layer:
    """Give each row the outline of its `area`, as a multipolygon that is wound as GeoJSON asks, or its point."""

    def make() -> np.ndarray:
        polygons = np.where(is_point, None, shapely.orient_polygons(areas.shapes))
        parts, owners = shapely.get_parts(polygons, return_index=True)
        return shapely.multipolygons(parts, indices=owners, out=areas.shapes.copy()) if len(parts) else areas.shapes

    is_point = shapely.get_dimensions(areas.shapes) == 0
    shapes = Shapes("Unknown" if is_point.any() else "MultiPolygon", make)
    return Layer(rows, shapes, rows["area"].cast(pl.Enum(areas.names)).to_physical())


def write_layers(layers: Iterable[Layer], path: Path, table: str, audience: str, *, geoparquet: bool = True) -> None:
    """Write one file, in the format of its ending. The layers have the same columns, and there is at least one."""
    about = {"pgent_format_version": "2", "pgent_table": table, "pgent_audience": audience}
    match path.suffix.lower():
        case ".csv":
            _write_csv(layers, path)
        case ".parquet" if geoparquet:
            _write_geoparquet(list(layers), path, about)
        case ".parquet":
            pl.concat(layer.rows for layer in layers).write_parquet(path, metadata=about)
        case ".geojson":
            _write_geojson(layers, path, about)
        case ".gpkg":
            _write_geopackage(list(layers), path, table, about)


def _write_csv(layers: Iterable[Layer], path: Path) -> None:
    # A spreadsheet would run a cell that starts like a formula.
    as_text = cs.string().str.replace(r"^(\s*[=+\-@＝＋－＠]|[\t\r\n])", "'$1")
    with path.open("wb") as file:
        for done, layer in enumerate(layers):
            _flat(layer.rows).with_columns(as_text).write_csv(file, include_header=not done, datetime_format=_TIME)


def _write_geoparquet(layers: list[Layer], path: Path, about: dict[str, str]) -> None:
    kind = _kind(layers)
    column = {"encoding": "WKB", "geometry_types": [kind] * (kind != "Unknown")}
    description = {"version": "1.0.0", "primary_column": "geometry", "columns": {"geometry": column}}
    rows = pl.concat(layer.rows.with_columns(_each_rows(layer, layer.shapes.wkb)) for layer in layers)
    rows.write_parquet(path, metadata=about | {"geo": json.dumps(description)})


def _write_geojson(layers: Iterable[Layer], path: Path, about: dict[str, str]) -> None:
    properties = pl.struct(pl.exclude("geometry")).struct.json_encode()
    geometry = pl.col("geometry").fill_null("null")
    feature = pl.concat_str(pl.lit('{"type":"Feature","properties":'), properties, pl.lit(',"geometry":'), geometry)
    pieces = (piece for layer in layers for piece in _pieces(layer, layer.shapes.geojson) if len(piece))
    with path.open("w", encoding="utf-8") as file:
        file.write(json.dumps({"type": "FeatureCollection", **about})[:-1] + ', "features": [\n')
        for done, piece in enumerate(pieces):
            rows = piece.with_columns(cs.datetime().dt.to_string(_TIME))
            file.write(",\n" * bool(done) + rows.select((feature + "}").str.join(",\n")).item())
        file.write("\n]}\n")


def _write_geopackage(layers: list[Layer], path: Path, table: str, about: dict[str, str]) -> None:
    import pyogrio  # it loads GDAL
    from pyogrio.errors import DataLayerError, DataSourceError

    pieces = (piece for layer in layers for piece in _pieces(layer, layer.shapes.wkb))
    for done, piece in enumerate(pieces):
        try:
            pyogrio.write_arrow(
                _flat(piece).to_arrow(compat_level=pl.CompatLevel.oldest()),
                path,
                layer=table,
                driver="GPKG",
                geometry_name="geometry",
                geometry_type=_kind(layers),
                crs="EPSG:4326",
                append=bool(done),
                layer_metadata=about,
                dataset_options={"VERSION": "1.3"},  # older QGIS warns of 1.4
            )
        except (DataLayerError, DataSourceError):  # GDAL's messages hide the cause, as in "no such table"
            raise PgentError(f"{path.name} could not be written. The disk may be full: free some space.") from None


def _kind(layers: list[Layer]) -> str:
    """Their type of geometry. GDAL calls a mix of types unknown."""
    kinds = {layer.shapes.kind for layer in layers}
    return kinds.pop() if len(kinds) == 1 else "Unknown"


def _pieces(layer: Layer, encoded: pl.Series) -> Iterator[pl.DataFrame]:
    """Few enough rows at a time for their shapes to fit in memory. A point stands in for its `lat` and `lon`."""
    rows = layer.rows.drop("lat", "lon") if layer.shapes.kind == "Point" else layer.rows
    shapes = _each_rows(layer, encoded)
    step = max(len(rows) * _PIECE_BYTES // (_size(layer, encoded) + len(rows) * _ROW_BYTES + 1), 1)
    return (rows[at : at + step].with_columns(shapes[at : at + step]) for at in range(0, max(len(rows), 1), step))


def _each_rows(layer: Layer, encoded: pl.Series) -> pl.Series:
    if (size := _size(layer, encoded)) > MAX_SHAPE_BYTES:
        raise PgentError(
            f"With an outline on each of {len(layer.rows):,} rows, the file would hold {size / 1e9:.1f} GB of shapes. "
            "Write a .csv and join it to the areas by name, or choose fewer periods with --from and --to."
        )
    return encoded.gather(layer.shape_of)


def _size(layer: Layer, encoded: pl.Series) -> int:
    return int(encoded.cast(pl.Binary).bin.size().cast(pl.Int64).gather(layer.shape_of).sum())


def _flat(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(cs.list().cast(pl.List(pl.String)).list.join(", "))
