"""CSV, TSV, workbooks and Parquet as frames of cells: `line`, a column for each field found, and maybe `fault`."""

import codecs
import io
import zipfile
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from operator import itemgetter
from typing import BinaryIO

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import python_calamine as calamine

from pgent_lib.core.errors import PgentError
from pgent_lib.reading.columns import Subject, match_columns, require_fields
from pgent_lib.reading.delimited import Row, numbered_rows
from pgent_lib.reading.header import TITLE_ROWS, Header, find_dialect, find_header
from pgent_lib.reading.limits import BATCH_ROWS, MAX_RECORD_BYTES, MAX_WORKBOOK_BYTES, MB
from pgent_lib.reading.settings import ReadingSettings

_PIECE_ROWS, _PIECES_AT_ONCE = 200, 100


def read_delimited(stream: BinaryIO, subject: Subject, settings: ReadingSettings) -> Iterator[pl.DataFrame]:
    encoding = "utf-8-sig" if codecs.lookup(settings.encoding).name == "utf-8" else settings.encoding
    with io.TextIOWrapper(stream, encoding, newline="") as text:
        try:
            head = text.read(MB // 8) + text.readline(MB)
            dialect, header = find_dialect(head, subject, settings)
            header.check(subject)
            lines = chain(io.StringIO(head, newline=""), iter(partial(text.readline, MAX_RECORD_BYTES), ""))
            yield from _frames(islice(numbered_rows(lines, dialect), header.row + 1, None), header)
        except UnicodeError:
            raise PgentError(
                f"it is not a file of {subject.noun}, or not valid {settings.encoding} text. Save it as UTF-8 or, if "
                "all of it is in another encoding, use --set reading.encoding=cp1252 (Excel's plain CSV) or utf-16 "
                "(Excel's Unicode Text)."
            ) from None


def read_workbook(stream: BinaryIO, subject: Subject, settings: ReadingSettings) -> Iterator[pl.DataFrame]:
    """Every sheet that has the needed columns."""
    if zipfile.is_zipfile(stream) and sum(p.file_size for p in zipfile.ZipFile(stream).infolist()) > MAX_WORKBOOK_BYTES:
        raise PgentError(f"this workbook unpacks to over {MAX_WORKBOOK_BYTES // MB} MB. Save its sheets as CSV.")
    stream.seek(0)
    try:
        book = calamine.CalamineWorkbook.from_filelike(stream)
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names]
    except calamine.CalamineError:
        raise PgentError(
            "it is a zip inside an archive, or a damaged or locked workbook. Unpack it, or save it as CSV."
        ) from None
    refusals = []
    for sheet in sheets:
        rows = ([_cell_text(cell) for cell in row] for row in (sheet.iter_rows() if sheet.height else ()))
        top = list(islice(rows, TITLE_ROWS))
        header = find_header(top, subject, settings)
        try:
            header.check(subject)
        except PgentError as refusal:
            refusals.append((len(header.positions), refusal))
        else:
            yield from _frames(islice(enumerate(chain(top, rows), 1), header.row + 1, None), header)
    if refusals and len(refusals) == len(sheets):
        raise max(refusals, key=itemgetter(0))[1]


def read_parquet(stream: BinaryIO, subject: Subject, settings: ReadingSettings) -> Iterator[pl.DataFrame]:
    try:
        file = pq.ParquetFile(stream, buffer_size=MB, pre_buffer=False)
        found = match_columns(_flat(file.schema_arrow.empty_table()).column_names, subject, settings)
        require_fields(found, subject)
        line = 1
        for batch in file.iter_batches(BATCH_ROWS, columns=sorted(set(found.values()))):
            table = pl.DataFrame(_flat(pa.table(batch)))
            yield table.select(**found, line=pl.int_range(line, line + len(table), dtype=pl.Int64))
            line += len(table)
    except pa.ArrowException:
        raise PgentError("this Parquet file is damaged or cut off. Copy or export it again.") from None


def _flat(table: pa.Table) -> pa.Table:
    """Nested fields become columns with dotted names."""
    return _flat(table.flatten()) if any(map(pa.types.is_struct, table.schema.types)) else table


def _cell_text(cell: object) -> str:
    """A spreadsheet keeps 15 digits, so a rounded id shows as one."""
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)


def _frames(rows: Iterator[Row], header: Header) -> Iterator[pl.DataFrame]:
    cells = pl.col("cells")
    fields = {
        field: cells.list.get(position, null_on_oob=True).str.strip_chars().replace("", None)
        for field, position in header.positions.items()
    }
    overflows = cells.list.slice(len(header.cells)).list.join("").str.strip_chars() != ""
    named = max(position for position, name in enumerate(header.cells) if name.strip()) + 1
    fault = (
        pl.when(cells.is_null())
        .then(pl.lit("a quote is not closed or not doubled"))
        .when(overflows | (cells.list.len() < named))
        .then(pl.lit("the row has more or fewer cells than the header"))
    )
    # Files that were joined end to end repeat their header.
    is_header = pl.all_horizontal(
        fields[field].eq_missing(header.cells[at].strip()) for field, at in header.positions.items()
    )
    is_data = cells.is_null() | (cells.list.join("").str.contains(r"\S") & ~is_header)
    pieces = _pieces(rows)
    while tables := list(islice(pieces, _PIECES_AT_ONCE)):
        yield (
            pl.DataFrame(pa.concat_tables(tables).combine_chunks())
            .filter(is_data)
            .select("line", **fields, fault=fault)
        )


def _pieces(rows: Iterator[Row]) -> Iterator[pa.Table]:
    """Small, so that the rows are gone before Python's garbage collector would look at them."""
    while piece := list(islice(rows, _PIECE_ROWS)):
        lines, cells = zip(*piece, strict=True)
        yield pa.table([pa.array(lines, pa.int64()), pa.array(cells, pa.list_(pa.string()))], ["line", "cells"])
