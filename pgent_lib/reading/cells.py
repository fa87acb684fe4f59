"""Read a source of any format as frames of cells. The format is recognised from the first bytes.

A frame of cells has a column for each field, as the file wrote it, plus `line` and `fault`. Excel, Parquet and
GeoParquet are read here, JSON in json_cells.py and CSV in csv_cells.py.
"""

import json
import re
import shutil
import tempfile
import zipfile
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import python_calamine as calamine
import shapely

from pgent_lib.core.errors import PgentError
from pgent_lib.reading.columns import (
    HEADER_FLAGS,
    SAMPLE_ROWS,
    TableSpec,
    find_header,
    match_columns,
    require_fields,
)
from pgent_lib.reading.coordinates import as_pairs
from pgent_lib.reading.csv_cells import read_csv, rows_as_cells
from pgent_lib.reading.json_cells import looks_like_json, read_json, split_json, without_mongo_types
from pgent_lib.reading.sources import (
    BATCH_ROWS,
    MB,
    ZIP_MAGIC,
    NothingToRead,
    Source,
    has_header_line,
    refuse_lfs_pointer,
    with_bad_bytes_replaced,
)
from pgent_lib.reading.unused_columns import note_unused
from pgent_lib.reading.values import nulls
from pgent_lib.settings import ReadingSettings

_OLD_EXCEL_MAGIC = b"\xd0\xcf\x11\xe0"
_ALWAYS = ("fault", "kind", "markup", "from_1904", *HEADER_FLAGS)
MAX_WORKBOOK_BYTES = 1024 * MB  # uncompressed; a workbook is the one format that is read whole
MAX_BATCH_BYTES = 128 * MB  # a batch of long texts ends early at this size


def read_cells(source: Source, spec: TableSpec, settings: ReadingSettings) -> Iterator[pl.DataFrame]:
    """Yield frames with every field of the spec, null where the source lacks it. Cells are text, except Parquet's."""
    last, frames = None, _frames(source, spec, settings)
    decoded = with_bad_bytes_replaced(rebatch(frames), source, spec.text_field, settings.encoding, spec.encoding_option)
    with closing(frames), closing(_prefetch(decoded)) as batches:
        for last in batches:
            yield _with_all_fields(last, spec)
    if source.is_truncated and last is not None and ("fault" not in last or last["fault"][-1] is None):
        lost = {"line": last["line"][-1] + 1, "fault": "the compressed data is cut off here"}
        yield _with_all_fields(pl.DataFrame([lost]), spec)


def _frames(source: Source, spec: TableSpec, settings: ReadingSettings) -> Generator[pl.DataFrame, None, None]:
    if source.records is not None:
        yield from map(without_mongo_types, read_json([source.records], source, spec, settings))
        return
    head = source.head()
    if not head:
        if source.is_truncated:
            raise EOFError
        raise NothingToRead("it is empty. Export it again, or leave it out.")
    refuse_lfs_pointer(head)
    with source.open() as stream:
        if head.startswith((b"PAR1", ZIP_MAGIC, _OLD_EXCEL_MAGIC)):
            read = _read_parquet if head.startswith(b"PAR1") else _read_workbook
            with _seekable(stream) as file:
                yield from read(file, source, spec, settings)
        elif b"\0\0\0\0" in head[:1024] and not has_header_line(head):
            raise NothingToRead(
                f"it is not a file of {spec.noun}. JSON, CSV, TSV, Parquet and Excel files can be read, "
                "plain or as gz, bz2, zst, xz, zip or tar. Unpack or convert it."
            )
        elif looks_like_json(head):
            records = split_json(stream, source)
            yield from map(without_mongo_types, rebatch(read_json(records, source, spec, settings)))
        else:
            yield from read_csv(stream, source, spec, settings)


@contextmanager
def _seekable(stream: BinaryIO) -> Iterator[BinaryIO]:
    if stream.seekable():
        yield stream
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy, MB)
        copy.seek(0)
        yield copy


def _prefetch(frames: Iterator[pl.DataFrame]) -> Generator[pl.DataFrame, None, None]:
    """Read the next frame in a thread while the caller works on this one."""
    with ThreadPoolExecutor(1) as pool:
        following = pool.submit(next, frames, None)
        while (frame := following.result()) is not None:
            following = pool.submit(next, frames, None)
            yield frame


def rebatch(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Regroup into frames of BATCH_ROWS rows, so that no text's length decides which other rows are read together."""
    held: list[pl.DataFrame] = []
    rows = size = 0.0
    for frame in filter(len, frames):
        held.append(frame)
        rows, size = rows + len(frame), size + frame.estimated_size()
        while rows >= BATCH_ROWS or size >= MAX_BATCH_BYTES:
            joined = pl.concat(held, how="diagonal")
            yield joined.head(BATCH_ROWS).rechunk()
            held = [rest := joined.slice(BATCH_ROWS)]
            rows, size = len(rest), rest.estimated_size() if len(rest) else 0
    if rows:
        yield pl.concat(held, how="diagonal", rechunk=True)


def _with_all_fields(cells: pl.DataFrame, spec: TableSpec) -> pl.DataFrame:
    nothing = nulls(cells, pl.Null)
    return cells.hstack([nothing.alias(name) for name in (*_ALWAYS, *spec.names) if name not in cells.columns])


def _read_workbook(
    stream: BinaryIO, source: Source, spec: TableSpec, settings: ReadingSettings
) -> Iterator[pl.DataFrame]:
    """Read every sheet that has the needed columns."""
    if zipfile.is_zipfile(stream) and sum(p.file_size for p in zipfile.ZipFile(stream).infolist()) > MAX_WORKBOOK_BYTES:
        raise PgentError(f"this workbook unpacks to over {MAX_WORKBOOK_BYTES // MB} MB. Save its sheets as CSV.")
    from_1904 = pl.lit(_counts_from_1904(stream) or None, pl.Boolean)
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
        header = find_header(top, spec, settings)
        try:
            header.check(spec, settings)
        except PgentError as refusal:
            refusals.append((len(header.columns), refusal))
            continue
        note_unused(
            source, {name: cells for name, *cells in zip(*top[header.row :], strict=False)}, header.columns, settings
        )
        for cells in rows_as_cells(islice(enumerate(chain(top, rows), 1), header.row + 1, None), header):
            yield cells.with_columns(from_1904=from_1904)
    if refusals and len(refusals) == len(sheets):
        raise max(refusals, key=itemgetter(0))[1]


def _counts_from_1904(stream: BinaryIO) -> bool:
    """Whether days count from 1904, as on old Macs. This matters for a date that has lost its cell format."""
    if not zipfile.is_zipfile(stream) or "xl/workbook.xml" not in (book := zipfile.ZipFile(stream)).namelist():
        return False
    with book.open("xl/workbook.xml") as part:
        return bool(re.search(rb"""\bdate1904=["'](1|true)""", part.read(MB)))


def _cell_text(cell: object) -> str:
    """A cell as text. A spreadsheet keeps 15 digits, so a longer id shows as rounded."""
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)


def _read_parquet(
    stream: BinaryIO, source: Source, spec: TableSpec, settings: ReadingSettings
) -> Iterator[pl.DataFrame]:
    try:
        file = pq.ParquetFile(stream, buffer_size=MB, pre_buffer=False)
        geometry = _geometry_column(file.schema_arrow)
        shapes = [geometry.name] if geometry else []
        names = _flat(file.schema_arrow.empty_table().drop_columns(shapes)).column_names
        found = match_columns(names, spec, settings)
        if geometry and not (settings.point_column in names or settings.lat_column in names):
            found["lon_lat"] = geometry.name
        require_fields(found, spec, settings)
        source.columns |= found
        if others := [name for name in names if name not in found.values() or name == found.get("profile_location")]:
            for sample in islice(file.iter_batches(SAMPLE_ROWS, columns=others), 1):
                table = _flat(pa.table(sample))
                plain = [name for name in table.column_names if not pa.types.is_temporal(table[name].type)]
                note_unused(source, table.select(plain).to_pydict(), found, settings)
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
    """Turn nested fields into columns with dotted names."""
    return _flat(table.flatten()) if any(map(pa.types.is_struct, table.schema.types)) else table


class GeometryColumn(NamedTuple):
    """The main geometry of a GeoParquet 1.0 or 1.1 file, as WKB or as GeoArrow's nested lists."""

    name: str
    encoding: str
    crs: Any
    columns: list[str]  # all of the file's geometry columns

    def shapes(self, batch: pa.RecordBatch) -> np.ndarray:
        column = getattr(batch[self.name], "storage", batch[self.name])
        if self.encoding == "WKB":
            return shapely.from_wkb(column.to_numpy(zero_copy_only=False), on_invalid="fix")
        offsets: list[np.ndarray] = []
        while not pa.types.is_struct(column.type):
            offsets.insert(0, column.offsets.to_numpy())
            column = column.values
        x, y, *_ = (axis.to_numpy(zero_copy_only=False) for axis in column.flatten())
        kind = shapely.GeometryType[self.encoding.upper()]
        return shapely.from_ragged_array(kind, np.column_stack([x, y]), offsets or None)


def _geometry_column(schema: pa.Schema) -> GeometryColumn | None:
    """Find the main geometry. Without GeoParquet's metadata, which some tools drop, it is a binary `geometry`."""
    if b"geo" in (schema.metadata or {}):
        description = json.loads(schema.metadata[b"geo"])
        name, columns = description["primary_column"], description["columns"]
        if name in schema.names:
            return GeometryColumn(name, columns[name]["encoding"], columns[name].get("crs"), list(columns))
    is_usual = "geometry" in schema.names and "binary" in str(schema.field("geometry").type)
    return GeometryColumn("geometry", "WKB", None, ["geometry"]) if is_usual else None


def is_geoparquet(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(4) == b"PAR1" and _geometry_column(pq.read_schema(path)) is not None


def geoparquet_batches(path: Path, rows: int) -> Iterator[tuple[str, pa.Table, np.ndarray, Any]]:
    """Yield a file's name, attributes, shapes and projection in batches."""
    with pq.ParquetFile(path) as file:
        geometry = _geometry_column(file.schema_arrow)
        assert geometry
        for batch in file.iter_batches(rows):
            yield path.stem, pa.table(batch).drop_columns(geometry.columns), geometry.shapes(batch), geometry.crs
