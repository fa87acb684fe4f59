"""Any source as batches of cells, whatever its format, which is recognised from its first bytes."""

import shutil
import tempfile
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import BinaryIO

import polars as pl

from pgent_lib.reading import tables
from pgent_lib.reading.columns import MARKS, Subject
from pgent_lib.reading.decoding import Damage
from pgent_lib.reading.delimited import read_delimited
from pgent_lib.reading.json_fields import read_fields, without_mongo_types
from pgent_lib.reading.json_records import json_records, looks_like_json
from pgent_lib.reading.limits import BATCH_ROWS, MAX_BATCH_BYTES, MB
from pgent_lib.reading.lines import starts_with_names
from pgent_lib.reading.packs import Pack
from pgent_lib.reading.settings import ReadingSettings
from pgent_lib.reading.sources import ZIP_MAGIC, NothingToRead, Source, refuse_lfs_pointer

_OLD_EXCEL_MAGIC = b"\xd0\xcf\x11\xe0"
_ALWAYS = ("fault", "kind", "markup", "from_1904", *MARKS)


def read_cells(source: Source, subject: Subject, settings: ReadingSettings) -> Iterator[pl.DataFrame]:
    """Columns: `line`, `fault`, and every field of the subject, null where absent. Cells are text, but for Parquet."""
    last, damage = None, Damage(source, subject.prose)
    frames = _frames(source, subject, settings)
    with closing(frames), closing(_ahead(map(damage.replace_marks, _regroup(frames)))) as batches:
        for last in batches:
            yield _complete(last, subject)
    damage.check(settings.encoding)
    if source.cut_short and last is not None and ("fault" not in last or last["fault"][-1] is None):
        lost = {"line": last["line"][-1] + 1, "fault": "the compressed data is cut off here"}
        yield _complete(pl.DataFrame([lost]), subject)


def _frames(source: Source, subject: Subject, settings: ReadingSettings) -> Generator[pl.DataFrame, None, None]:
    if isinstance(source, Pack):
        yield from map(without_mongo_types, read_fields([source.records()], source, subject, settings))
        return
    head = source.head()
    if not head:
        if source.cut_short:
            raise EOFError
        raise NothingToRead("it is empty. Export it again, or leave it out.")
    refuse_lfs_pointer(head)
    with source.open() as stream:
        if head.startswith((b"PAR1", ZIP_MAGIC, _OLD_EXCEL_MAGIC)):
            read = tables.read_parquet if head.startswith(b"PAR1") else tables.read_workbook
            with _seekable(stream) as file:
                yield from read(file, source, subject, settings)
        elif b"\0\0\0\0" in head[:1024] and not starts_with_names(head):
            raise NothingToRead(
                f"it is not a file of {subject.noun}. JSON, CSV, TSV, Parquet and Excel files can be read, "
                "plain or as gz, bz2, zst, xz, zip or tar. Unpack or convert it."
            )
        elif looks_like_json(head):
            records = json_records(stream, source)
            yield from map(without_mongo_types, _regroup(read_fields(records, source, subject, settings)))
        else:
            yield from read_delimited(stream, source, subject, settings)


@contextmanager
def _seekable(stream: BinaryIO) -> Iterator[BinaryIO]:
    if stream.seekable():
        yield stream
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy, MB)
        copy.seek(0)
        yield copy


def _ahead(frames: Iterator[pl.DataFrame]) -> Generator[pl.DataFrame, None, None]:
    """The next frame is read while the caller works on this one."""
    with ThreadPoolExecutor(1) as pool:
        following = pool.submit(next, frames, None)
        while (frame := following.result()) is not None:
            following = pool.submit(next, frames, None)
            yield frame


def _regroup(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Frames of BATCH_ROWS rows, so that the length of one text does not decide which other rows are read together."""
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


def _complete(cells: pl.DataFrame, subject: Subject) -> pl.DataFrame:
    nothing = pl.repeat(None, len(cells), eager=True)
    return cells.hstack([nothing.alias(name) for name in (*_ALWAYS, *subject.names) if name not in cells.columns])
