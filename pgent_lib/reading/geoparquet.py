"""GeoParquet 1.0 and 1.1, whose geometries are WKB or GeoArrow's nested lists."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq


@dataclass(frozen=True)
class Geometry:
    """A file's main column of shapes."""

    name: str
    encoding: str
    crs: Any
    columns: list[str]  # of shapes, this one too

    def shapes(self, batch: pa.RecordBatch) -> np.ndarray:
        column = batch[self.name]
        return _shapes(getattr(column, "storage", column), self.encoding)


def geometry_of(schema: pa.Schema) -> Geometry | None:
    """Tools that know no geometry drop the description when they copy a file."""
    if b"geo" in (schema.metadata or {}):
        description = json.loads(schema.metadata[b"geo"])
        name, columns = description["primary_column"], description["columns"]
        if name in schema.names:
            return Geometry(name, columns[name]["encoding"], columns[name].get("crs"), list(columns))
    is_usual = "geometry" in schema.names and "binary" in str(schema.field("geometry").type)
    return Geometry("geometry", "WKB", None, ["geometry"]) if is_usual else None


def is_geoparquet(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(4) == b"PAR1" and geometry_of(pq.read_schema(path)) is not None


def batches(path: Path, rows: int) -> Iterator[tuple[pa.Table, np.ndarray, Any]]:
    """Attributes, shapes and their projection."""
    with pq.ParquetFile(path) as file:
        geometry = geometry_of(file.schema_arrow)
        assert geometry
        for batch in file.iter_batches(rows):
            yield pa.table(batch).drop_columns(geometry.columns), geometry.shapes(batch), geometry.crs


def _shapes(column: pa.Array, encoding: str) -> np.ndarray:
    import shapely  # a plain table is told from GeoParquet without it

    if encoding == "WKB":
        return shapely.from_wkb(column.to_numpy(zero_copy_only=False), on_invalid="fix")
    offsets: list[np.ndarray] = []
    while not pa.types.is_struct(column.type):
        offsets.insert(0, column.offsets.to_numpy())
        column = column.values
    x, y, *_ = (axis.to_numpy(zero_copy_only=False) for axis in column.flatten())
    return shapely.from_ragged_array(shapely.GeometryType[encoding.upper()], np.column_stack([x, y]), offsets or None)
