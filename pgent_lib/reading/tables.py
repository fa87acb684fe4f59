"""Workbooks and Parquet as frames of cells: `line`, a column for each field found, and maybe `fault`."""

import re
import zipfile
from collections.abc import Iterator
from itertools import chain, islice
from operator import itemgetter
from typing import BinaryIO

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import python_calamine as calamine

from pgent_lib.core.errors import PgentError
from pgent_lib.reading import geoparquet
from pgent_lib.reading.columns import Subject, match_columns, require_fields
from pgent_lib.reading.header import SAMPLE_ROWS, find_header
from pgent_lib.reading.limits import BATCH_ROWS, MAX_WORKBOOK_BYTES, MB
from pgent_lib.reading.rows import from_rows
from pgent_lib.reading.settings import ReadingSettings
from pgent_lib.reading.sources import Source
from pgent_lib.reading.unused import note_unused
from pgent_lib.reading.values.points import as_pairs


def read_workbook(
    stream: BinaryIO, source: Source, subject: Subject, settings: ReadingSettings
) -> Iterator[pl.DataFrame]:
    """Every sheet that has the needed columns."""
    if zipfile.is_zipfile(stream) and sum(p.file_size for p in zipfile.ZipFile(stream).infolist()) > MAX_WORKBOOK_BYTES:
        raise PgentError(f"this workbook unpacks to over {MAX_WORKBOOK_BYTES // MB} MB. Save its sheets as CSV.")
    from_1904 = pl.lit(_counts_from_1904(stream))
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
        top = list(islice(rows, SAMPLE_ROWS))
        header = find_header(top, subject, settings)
        try:
            header.check(subject)
        except PgentError as refusal:
            refusals.append((len(header.columns), refusal))
            continue
        note_unused(source, {name: cells for name, *cells in zip(*top[header.row :], strict=False)}, header.columns)
        for cells in from_rows(islice(enumerate(chain(top, rows), 1), header.row + 1, None), header):
            yield cells.with_columns(from_1904=from_1904)
    if refusals and len(refusals) == len(sheets):
        raise max(refusals, key=itemgetter(0))[1]


def _counts_from_1904(stream: BinaryIO) -> bool:
    """As old Macs do. The library allows for that in dates, but a date that has lost its format is a bare number."""
    if not zipfile.is_zipfile(stream) or "xl/workbook.xml" not in (book := zipfile.ZipFile(stream)).namelist():
        return False
    with book.open("xl/workbook.xml") as part:
        return bool(re.search(rb"""\bdate1904=["'](1|true)""", part.read(MB)))


def _cell_text(cell: object) -> str:
    """A spreadsheet keeps 15 digits, so a rounded id shows as one."""
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)


def read_parquet(
    stream: BinaryIO, source: Source, subject: Subject, settings: ReadingSettings
) -> Iterator[pl.DataFrame]:
    try:
        file = pq.ParquetFile(stream, buffer_size=MB, pre_buffer=False)
        geometry = geoparquet.geometry_of(file.schema_arrow)
        shapes = [geometry.name] if geometry else []
        names = _flat(file.schema_arrow.empty_table().drop_columns(shapes)).column_names
        found = match_columns(names, subject, settings)
        if geometry and not (settings.point_column in names or settings.lat_column in names):
            found["lon_lat"] = geometry.name
        require_fields(found, subject)
        if others := [name for name in names if name not in found.values() or name == found.get("profile_location")]:
            for sample in islice(file.iter_batches(SAMPLE_ROWS, columns=others), 1):
                table = _flat(pa.table(sample))
                plain = [name for name in table.column_names if not pa.types.is_temporal(table[name].type)]
                note_unused(source, table.select(plain).to_pydict(), found)
        line = 1
        for batch in file.iter_batches(BATCH_ROWS, columns=sorted({*found.values(), *shapes})):
            cells = pl.DataFrame(_flat(pa.table(batch).drop_columns(shapes)))
            if geometry:
                cells = cells.with_columns(as_pairs(geometry.shapes(batch), geometry.crs).alias(geometry.name))
            fields = {field: pl.nth(cells.columns.index(name)) for field, name in found.items()}
            yield cells.select(**fields, line=pl.int_range(line, line + len(cells), dtype=pl.Int64))
            line += len(cells)
    except (pa.ArrowException, ValueError, KeyError):
        raise PgentError("this Parquet file is damaged or cut off. Copy or export it again.") from None


def _flat(table: pa.Table) -> pa.Table:
    """Nested fields become columns with dotted names."""
    return _flat(table.flatten()) if any(map(pa.types.is_struct, table.schema.types)) else table
