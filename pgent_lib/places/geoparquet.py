"""GeoParquet 1.0 and 1.1, whose geometries are WKB or GeoArrow's nested lists."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

_USUAL = {"primary_column": "geometry", "columns": {"geometry": {"encoding": "WKB"}}}


def is_geoparquet(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(4) == b"PAR1" and _description(pq.read_schema(path)) is not None


def batches(path: Path, rows: int) -> Iterator[tuple[pa.Table, np.ndarray, Any]]:
    """Attributes, shapes and their projection."""
    with pq.ParquetFile(path) as file:
        description = _description(file.schema_arrow)
        assert description
        name = description["primary_column"]
        column = description["columns"][name]
        for batch in file.iter_batches(rows):
            attributes = pa.table(batch).drop_columns(list(description["columns"]))
            yield attributes, _shapes(batch[name], column["encoding"]), column.get("crs")


def _description(schema: pa.Schema) -> dict[str, Any] | None:
    """Tools that know no geometry drop the description when they copy a file."""
    if b"geo" in (schema.metadata or {}):
        return json.loads(schema.metadata[b"geo"])
    return _USUAL if "geometry" in schema.names and "binary" in str(schema.field("geometry").type) else None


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
