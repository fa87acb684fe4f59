"""Frames of any library, and the bytes that a file of one would hold."""

import io
import sys
from typing import Any

import polars as pl
import pyarrow as pa

from pgent_lib.core.errors import PgentError


def columns_of(it: Any) -> list[str]:
    """Empty for what is not a frame."""
    if isinstance(it, pl.LazyFrame):
        return it.collect_schema().names()
    if isinstance(it, pa.Table | pa.RecordBatch | pa.RecordBatchReader):
        return it.schema.names
    return list(getattr(it, "columns", ()))


def in_memory(it: Any) -> Any:
    """A pandas frame stays one, since it may hold what Arrow cannot. Any other becomes a Polars frame."""
    if (pandas := sys.modules.get("pandas")) and isinstance(it, pandas.DataFrame):
        it = it.reset_index([name for name in it.index.names if name is not None and name not in it.columns])
        return it.loc[:, ~it.columns.duplicated()]
    if isinstance(it, pl.LazyFrame):
        return it.collect()
    if hasattr(it, "__arrow_c_stream__"):
        return pl.DataFrame(it)
    raise PgentError(
        f"A {type(it).__name__} is neither a path nor a frame. Give a file's path, or a pandas, GeoPandas, Polars, "
        "Arrow or DuckDB table."
    )


def as_export(frame: Any) -> bytes:
    """A frame with nested objects was a collector's JSON, and only as JSON is its format recognised."""
    if isinstance(frame, pl.DataFrame):
        is_json = pl.Struct in frame.dtypes and pl.Binary not in frame.dtypes
        return frame.drop(pl.selectors.object()).write_ndjson().encode() if is_json else as_parquet(frame)
    firsts = (frame[name].dropna().head(1) for name in frame if frame[name].dtype == object)
    if hasattr(frame, "crs") or not any(isinstance(value, dict) for first in firsts for value in first):
        return as_parquet(frame)
    exact = {"date_format": "iso", "date_unit": "us", "double_precision": 15, "default_handler": str}
    return frame.to_json(orient="records", lines=True, **exact).encode()


def as_parquet(frame: Any) -> bytes:
    """GeoPandas writes its projection too. A column of mixed values becomes their text, as it would in a CSV file."""
    stream = io.BytesIO()
    if isinstance(frame, pl.DataFrame):
        frame.drop(pl.selectors.object()).write_parquet(stream, compression="uncompressed", statistics=False)
    else:
        from pandas.api.types import infer_dtype

        mixed = [name for name in frame if frame[name].dtype == object and infer_dtype(frame[name]).startswith("mixed")]
        frame = frame.astype(dict.fromkeys(mixed, "string")).rename(columns=str)
        frame.to_parquet(stream, index=False, compression=None)
    return stream.getvalue()
