"""The rows of a sheet or a text as frames of cells: `line`, a column for each field found, and maybe `fault`."""

from collections.abc import Iterator
from itertools import islice

import polars as pl
import pyarrow as pa

from pgent_lib.reading.header import Header

Row = tuple[int, list[str] | None]  # its first line, and its cells unless its quoting is broken

_PIECE_ROWS, _PIECES_AT_ONCE = 200, 100


def from_rows(rows: Iterator[Row], header: Header) -> Iterator[pl.DataFrame]:
    cells = pl.col("cells")
    fields = {field: cells.list.get(position, null_on_oob=True) for field, position in header.positions.items()}
    overflows = cells.list.slice(len(header.cells)).list.join("").str.strip_chars() != ""
    named = max(position for position, name in enumerate(header.cells) if name.strip()) + 1
    fault = (
        pl.when(cells.is_null())
        .then(pl.lit("a quote is not closed or not doubled"))
        .when(overflows | (cells.list.len() < named))
        .then(pl.lit("the row has more or fewer cells than the header"))
    )
    is_data = cells.is_null() | cells.list.join("").str.contains(r"\S")
    pieces = _pieces(rows)
    while tables := list(islice(pieces, _PIECES_AT_ONCE)):
        table = pl.DataFrame(pa.concat_tables(tables).combine_chunks())
        table = table.filter(is_data).with_columns(fault=fault)
        # A broken row may be a piece of a text, which must have no say in how dates or points are read.
        table = table.with_columns(pl.when(pl.col("fault").is_null()).then(cells))
        yield tidy(table.select("line", "fault", **fields), header)


def tidy(cells: pl.DataFrame, header: Header) -> pl.DataFrame:
    """Null where empty, with the texts trimmed, and without the headers of files that were joined end to end."""
    cells = cells.with_columns(pl.col(field).str.strip_chars() for field in header.columns if field.endswith("text"))
    cells = cells.with_columns(_null_if_empty(cells[field]) for field in header.columns)
    vital = header.columns.keys() & {"time", "lat", "lon_lat", "point"} or header.columns.keys()
    is_header = pl.all_horizontal(pl.col(f).str.ends_with(header.columns[f]).fill_null(False) for f in vital)
    repeats = cells.select(is_header).to_series()
    return cells.filter(~repeats) if repeats.any() else cells


def _null_if_empty(cells: pl.Series) -> pl.Series:
    is_empty = cells.str.len_bytes() == 0
    return cells.set(is_empty.fill_null(False), None) if is_empty.any() else cells


def _pieces(rows: Iterator[Row]) -> Iterator[pa.Table]:
    """Small, so that the rows are gone before Python's garbage collector would look at them."""
    while piece := list(islice(rows, _PIECE_ROWS)):
        lines, cells = zip(*piece, strict=True)
        yield pa.table([pa.array(lines, pa.int64()), pa.array(cells, pa.list_(pa.string()))], ["line", "cells"])
