"""Any GIS file as attributes and shapely geometries in degrees."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from pgent_lib.core.errors import PgentError
from pgent_lib.places.sources.files import GIS_SUFFIXES
from pgent_lib.reading import geoparquet
from pgent_lib.reading.sources import refuse_lfs_pointer

_SUFFIXES = (*GIS_SUFFIXES, ".json")
_DEGREES = "OGC:CRS84"
_BATCH_ROWS = 65_536


class Layer(NamedTuple):
    name: str
    attributes: pl.DataFrame
    shapes: np.ndarray  # one for each row: flat, never empty, x the longitude. Rings may be invalid.
    shapeless: int  # rows left out, since they have no geometry that can be read


def read_layers(path: str | Path) -> list[Layer]:
    """The layers of a GeoJSON, GeoPackage, GeoParquet, FlatGeobuf, KML or Shapefile, zipped or not. Most have one."""
    try:
        batches = [list(parts) for _, parts in groupby(layer_batches(Path(path)), lambda batch: batch.name)]
        if not batches:
            raise PgentError("it holds no points, lines or polygons.")
    except PgentError as cause:
        raise PgentError(f"Cannot read {path}: {cause}") from None
    return [
        Layer(names[0], pl.concat(attributes), np.concatenate(shapes), sum(shapeless))
        for names, attributes, shapes, shapeless in (zip(*parts, strict=True) for parts in batches)
    ]


def layer_batches(path: Path) -> Iterator[Layer]:
    """The same in pieces, for a file of any size. A refusal gives only the cause."""
    if not path.is_file():
        raise PgentError("there is no such file. Check the path.")
    with _clear_failures():
        with path.open("rb") as stream:
            refuse_lfs_pointer(stream.peek())
        for name, table, shapes, crs in _parquet(path) if geoparquet.is_geoparquet(path) else _gdal(path):
            _require_text(table)
            present = ~(shapely.is_missing(shapes) | shapely.is_empty(shapes))
            if present.any():
                attributes = pl.DataFrame(table) if table.num_columns else pl.DataFrame(height=len(shapes))
                # GDAL marks objects, and columns of mixed kinds, as JSON. They are text.
                attributes = attributes.with_columns(c.ext.storage() for c in attributes if c.dtype.is_extension())
                in_degrees = _in_degrees(shapely.force_2d(shapes[present]), crs)
                yield Layer(name, attributes.filter(present), in_degrees, len(shapes) - len(in_degrees))


def _parquet(path: Path) -> Iterator[tuple[str, pa.Table, np.ndarray, Any]]:
    return ((path.stem, *batch) for batch in geoparquet.batches(path, _BATCH_ROWS))


def _gdal(path: Path) -> Iterator[tuple[str, pa.Table, np.ndarray, Any]]:
    for dataset in _datasets(path.resolve()):
        for name, geometry_type in pyogrio.list_layers(dataset):
            if geometry_type is None:
                continue
            with pyogrio.open_arrow(dataset, name, batch_size=_BATCH_ROWS, use_pyarrow=True) as (meta, reader):
                column = meta["geometry_name"] or "wkb_geometry"
                for batch in reader:
                    shapes = shapely.from_wkb(batch[column].to_numpy(zero_copy_only=False), on_invalid="fix")
                    yield name, pa.table(batch).drop_columns(column), shapes, meta["crs"]


def _datasets(path: Path) -> list[str]:
    if path.name.lower().endswith(_SUFFIXES):
        return [f"/vsigzip/{path}" if path.suffix.lower() == ".gz" else str(path)]
    if path.suffix.lower() == ".zip" and (members := _zipped_datasets(path)):
        return [f"/vsizip/{path}/{member}" for member in members]
    raise PgentError("it is not a GeoJSON, GeoPackage, GeoParquet, FlatGeobuf, KML or Shapefile (.shp, or zipped).")


def _zipped_datasets(path: Path) -> list[str]:
    with zipfile.ZipFile(path) as archive:
        members = [PurePosixPath(name) for name in sorted(archive.namelist())]
    return [str(file) for file in members if file.suffix.lower() in _SUFFIXES and not file.name.startswith(".")]


def _require_text(table: pa.Table) -> None:
    """GDAL hands on bytes that it cannot decode as if they were UTF-8."""
    try:
        table.validate(full=True)
    except pa.ArrowInvalid:
        raise PgentError(
            "its text is not UTF-8. Save it again as UTF-8 or, for a Shapefile, name its encoding (such as 1252) in a "
            ".cpg file beside the .shp."
        ) from None


def _in_degrees(shapes: np.ndarray, crs: Any) -> np.ndarray:
    system = CRS.from_user_input(crs or _DEGREES)
    if not (system.is_engineering or system.equals(_DEGREES, ignore_axis_order=True)):
        transformer = Transformer.from_crs(system, _DEGREES, always_xy=True)
        shapes = shapely.transform(shapes, transformer.transform, interleaved=False)
    west, south, east, north = shapely.total_bounds(shapes)
    if not (west >= -360 and east <= 360 and south >= -90.001 and north <= 90.001):
        raise PgentError(
            "its coordinates are not longitudes and latitudes, and it does not say rightly what they are. "
            "Keep a Shapefile's .prj beside it, or save the file again with its projection."
        )
    return shapes


@contextmanager
def _clear_failures() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # GDAL's, about features that it repairs
            yield
    except ProjError:
        raise PgentError("its projection is unknown. Save it again in EPSG:4326.") from None
    except (DataSourceError, DataLayerError, zipfile.BadZipFile, pa.ArrowException, OSError, UnicodeError):
        raise PgentError(
            "it is damaged, cut off or not what its name says. A Shapefile needs its .shx and .dbf beside the .shp."
        ) from None
