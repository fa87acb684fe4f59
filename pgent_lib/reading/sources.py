"""Open a file as streams of bytes or of UTF-8 text: decompressed, and one for each member of a zip or a tar.

The limits here keep memory flat whatever the input, and lie well above real use.
"""

import bz2
import codecs
import gzip
import io
import lzma
import re
import shutil
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, Self, cast

import numpy as np
import polars as pl
import pyarrow as pa

from pgent_lib.core.errors import PgentError
from pgent_lib.reading.files import is_data_file
from pgent_lib.settings import ReadingSettings

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MB = 2**20

MAX_RECORD_BYTES = 32 * MB  # a full page of the Twitter API is about 3 MB
FREE_EXPANSION_BYTES = 32 * MB  # below this size, no compression ratio is suspect

BATCH_ROWS = 100_000
BLOCK_BYTES = 16 * MB  # of text that is parsed at once

ZIP_MAGIC = b"PK\x03\x04"
READ_ERRORS = (OSError, EOFError, zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, zstd.ZstdError)
ACCOUNT_FILE = "account.js"  # of a personal archive, beside its posts

_LONG_WINDOW = {zstd.DecompressionParameter.window_log_max: 31}  # zstd --long=31
_CODECS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]": bz2.open,
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": partial(zstd.open, options=_LONG_WINDOW),
    rb"\xfd7zXZ": lzma.open,
}
_ZIP_METHODS = {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA}
_WORKBOOK_PARTS = {"xl/workbook.xml", "META-INF/manifest.xml"}
_HEAD_BYTES = MB // 16


_MARKING = "pgent.mark"
BAD_BYTE = "\ufdd0"  # Unicode keeps it for a program's own use, so it is not mistaken for a text's own U+FFFD
_ENCODINGS = {
    "cp1252": "Western Europe, the Americas",
    "cp1251": "Cyrillic",
    "gb18030": "Chinese",
    "cp932": "Japanese",
    "cp949": "Korean",
    "utf-16": "Excel's Unicode Text",
    "utf-8": "which loads damaged texts as they are",
}


codecs.register_error(_MARKING, lambda error: (BAD_BYTE, error.end))  # type: ignore[attr-defined]


class NothingToRead(PgentError):
    """The file is valid but holds something else. In a folder or an archive it is skipped."""


@dataclass(eq=False)
class Source:
    """A file or an archive's member. It can be opened any number of times."""

    name: str
    open_stored: Callable[[], Any]  # opens its bytes as they are stored, maybe compressed
    stored_bytes: int
    max_ratio: int = ReadingSettings.model_fields["max_expansion_ratio"].default
    read_sibling: Callable[[str], bytes] = lambda name: b""  # the content of a small file in the same folder, if any
    notes: set[str] = field(default_factory=set)  # what reading it found that the user should know
    columns: dict[str, str] = field(default_factory=dict)  # the column that holds each field
    like_authors: list[str] = field(default_factory=list)  # unused columns that may hold its authors
    records: pa.Table | None = None  # in place of bytes, the JSON records of several small files
    is_truncated: bool = False  # set once reading meets compressed data that ends early
    was_decoded: bool = False  # set once reading meets text that is not valid UTF-8
    plain_bytes: int = 0  # as far as compressed data has been read
    _head: bytes | None = None
    _whole: bytes | None = None  # all of a small source, decompressed

    @classmethod
    def of_bytes(cls, name: str, data: bytes, *more: Any) -> Self:
        return cls(name, partial(_reader_of, data), len(data), *more)

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        with ExitStack() as stack:
            opened = self.open_stored() if self._whole is None else _reader_of(self._whole)
            stream = stored = stack.enter_context(opened)
            for magic, decompress in _CODECS.items():
                if self._whole is None and re.match(magic, stored.peek(8)):
                    stream = stack.enter_context(decompress(stored))
                    break
            if not isinstance(stream, io.BufferedReader):
                stream = io.BufferedReader(_Decompressed(stream, stored, self), _HEAD_BYTES)
            yield stream

    def head(self) -> bytes:
        """The first bytes. Compressed data is read further, to refuse a bomb before any of it is parsed."""
        if self._head is None:
            with self.open() as stream:
                self._head = stream.read(_HEAD_BYTES)
                more = 0 if stream.seekable() else 2 * FREE_EXPANSION_BYTES // MB
                pieces = [piece for _ in range(more) if (piece := stream.read(MB))]
                if len(self._head) < _HEAD_BYTES or len(pieces) < more:
                    self._whole = b"".join([self._head, *pieces])
        return self._head

    @property
    def is_personal_archive(self) -> bool:
        return self.head().lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"window.YTD.")

    def check_size(self, plain_bytes: int, stored_bytes: int) -> None:
        if plain_bytes > FREE_EXPANSION_BYTES + self.max_ratio * min(stored_bytes, self.stored_bytes):
            raise PgentError(
                f"it decompresses to over {self.max_ratio} times its size, which real archives do not. "
                "If you trust it, raise reading.max_expansion_ratio."
            )


def _reader_of(data: bytes) -> Any:
    return io.BufferedReader(io.BytesIO(data))


class _Decompressed(io.RawIOBase):
    """A stream that checks its own size, and ends without an error where the compressed data is cut off."""

    def __init__(self, stream: io.BufferedIOBase, stored: BinaryIO, source: Source) -> None:
        self._stream, self._stored, self._source, self._bytes = stream, stored, source, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            count = self._stream.readinto1(memoryview(buffer)[:MB])
        except EOFError:
            self._source.is_truncated = True
            return 0
        self._source.plain_bytes = self._bytes = self._bytes + count
        self._source.check_size(self._bytes, self._stored.tell())
        return count


def refuse_lfs_pointer(head: bytes) -> None:
    if head.startswith(b"version https://git-lfs"):
        raise PgentError("it is a Git LFS pointer, not the file itself. Fetch that with `git lfs pull`.")


def sources_in(file: Path | Source, max_ratio: int) -> Iterator[Source]:
    """Yield the file itself, or the members of an archive. A member can be opened only until the next is asked for."""
    whole = file if isinstance(file, Source) else _source_at(file, max_ratio)
    with whole.open_stored() as stored:
        is_zip = stored.read(4) == ZIP_MAGIC and _WORKBOOK_PARTS.isdisjoint(zipfile.ZipFile(stored).namelist())
    if not (is_zip or _is_tar(whole.head())):
        yield whole
        return
    total = 0
    for member in _zipped(whole) if is_zip else _tarred(whole):
        yield member
        total += max(member.plain_bytes, member.stored_bytes)
        whole.check_size(total, whole.stored_bytes)
    if not total:
        raise NothingToRead("this archive holds no JSON, CSV, Parquet or Excel file. Unpack it and name the files.")


def _source_at(path: Path, max_ratio: int) -> Source:
    if not path.is_file():
        raise PgentError("it is not a regular file. Check the path, or save a pipe's output to a file first.")
    read_sibling = partial(_small_file, path.parent)
    return Source(str(path), partial(path.open, "rb"), path.stat().st_size, max_ratio, read_sibling)


def _small_file(folder: Path | zipfile.Path, name: str) -> bytes:
    if not (folder / name).is_file():
        return b""
    with (folder / name).open("rb") as file:
        return file.read(MAX_RECORD_BYTES // 2)


def _zipped(whole: Source) -> Iterator[Source]:
    with whole.open_stored() as stored, zipfile.ZipFile(stored) as archive:
        files = [member for member in archive.infolist() if member.file_size]
        members = files if len(files) == 1 else [file for file in files if is_data_file(PurePosixPath(file.filename))]
        whole.check_size(sum(member.file_size for member in members), whole.stored_bytes)
        root = zipfile.Path(archive)
        for member in sorted(members, key=lambda member: member.filename):
            if member.flag_bits & 1 or member.compress_type not in _ZIP_METHODS:
                raise PgentError("this zip is encrypted or compressed by a rare method. Unpack it first.")
            read_sibling = partial(_small_file, cast(zipfile.Path, (root / member.filename).parent))
            name = f"{whole.name}/{member.filename}"
            yield Source(name, partial(archive.open, member), member.compress_size, whole.max_ratio, read_sibling)


def _tarred(whole: Source) -> Iterator[Source]:
    """Yield a tar's data files. A compressed tar can only be read from front to back, so each is copied out."""
    siblings: dict[str, bytes] = defaultdict(bytes)
    with whole.open() as stream, tarfile.open(fileobj=stream, mode="r|", bufsize=_HEAD_BYTES) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            path, content = PurePosixPath(member.name), archive.extractfile(member)
            assert content
            whole.check_size(member.size, whole.stored_bytes)  # a sparse member is larger than what is stored of it
            name, rest = f"{whole.name}/{path}", (whole.max_ratio, siblings.__getitem__)
            if path.name == ACCOUNT_FILE:
                siblings[ACCOUNT_FILE] = content.read(MB)
            elif is_data_file(path) and 0 < member.size <= MB:
                yield Source.of_bytes(name, content.read(), *rest)
            elif is_data_file(path) and member.size:
                with tempfile.TemporaryDirectory(prefix="pgent-") as folder:
                    with (copy := Path(folder, "member")).open("wb") as file:
                        shutil.copyfileobj(content, file, MB)
                    yield Source(name, partial(copy.open, "rb"), member.size, *rest)


def _is_tar(head: bytes) -> bool:
    try:
        tarfile.TarInfo.frombuf(head[: tarfile.BLOCKSIZE], "utf-8", "replace")
    except tarfile.HeaderError:
        return False
    return not (has_header_line(head) or re.match(rb'\s*[\[{]\s*["{]', head))  # a text can forge the checksum


def utf8_blocks(stream: BinaryIO, source: Source, encoding: str, size: int) -> Iterator[memoryview]:
    """Yield the text in UTF-8, with each bad byte marked. A valid block is only checked, which is far quicker."""
    decoder, is_utf8 = codecs.getincrementaldecoder(encoding)(_MARKING), codecs.lookup(encoding).name == "utf-8"
    mark = codecs.BOM_UTF8
    for block in _blocks(stream, size):
        if not (is_utf8 and not decoder.getstate()[0] and _is_utf8(block)):
            block, source.was_decoded = memoryview(decoder.decode(bytes(block)).encode(errors="replace")), True
        yield block[len(mark) :] if block[:3] == mark else block
        mark = b""
    if end := decoder.decode(b"", final=True):
        source.was_decoded = True
        yield memoryview(end.encode())


def _blocks(stream: Any, size: int) -> Iterator[memoryview]:
    """Yield blocks that end with a whole UTF-8 character. NumPy's huge pages are far cheaper to map than bytes."""
    while count := stream.readinto((buffer := np.empty(size + 3, np.uint8).data)[:size]):
        while count < size + 3 and b"\x80" <= stream.peek(1)[:1] < b"\xc0":
            count += stream.readinto(buffer[count : count + 1])
        yield buffer[:count]


def _is_utf8(block: memoryview) -> bool:
    try:
        slices(block, np.array([0, len(block)])).cast(pa.large_string())
    except pa.ArrowInvalid:
        return False
    return True


def with_bad_bytes_replaced(
    frames: Iterable[pl.DataFrame], source: Source, text_field: str, encoding: str | None, option: str
) -> Iterator[pl.DataFrame]:
    """Turn the marks of bad bytes into U+FFFD. At the end, refuse the source if most texts that are not ASCII had one,
    unless the user has said that it is UTF-8."""
    damaged = not_ascii = 0
    for cells in frames:
        strings = cells.select(pl.col(pl.String))
        searched = [column for column in strings if source.was_decoded or column.name == text_field]
        marks = {column.name: int(column.str.contains(BAD_BYTE, literal=True).sum()) for column in searched}
        if text_field in strings:
            not_ascii += int((strings[text_field].str.len_bytes() > strings[text_field].str.len_chars()).sum())
            damaged += marks[text_field]
        yield cells.with_columns(pl.col(name).str.replace_all(BAD_BYTE, "\ufffd") for name in marks if marks[name])
    if source.was_decoded and 2 * damaged > not_ascii and not (encoding and codecs.lookup(encoding).name == "utf-8"):
        raise PgentError(
            f"{damaged:,} of its {not_ascii:,} texts that are not plain ASCII come out damaged, so it is in another "
            f"encoding. {other_encodings(encoding, option)}"
        )


def other_encodings(stated: str | None, option: str) -> str:
    """The remedy for text in the wrong encoding, without the one that the user has tried."""
    tried = stated and codecs.lookup(stated).name
    others = ", ".join(f"{name} ({use})" for name, use in _ENCODINGS.items() if name != tried)
    return f"Save it as UTF-8 or, for a CSV or TSV, name its encoding with {option}: {others}."


def positions_after(block: bytes | memoryview, character: str) -> np.ndarray:
    """The offset after each such character. It works in pieces, to avoid a mask of the whole block."""
    data, step = np.frombuffer(block, np.uint8), MB // 4
    starts = range(0, len(data) + 1, step)
    return np.concatenate([np.flatnonzero(data[at : at + step] == ord(character)) + (at + 1) for at in starts])


def slices(block: bytes | memoryview, bounds: np.ndarray) -> pa.Array:
    """The bytes from each bound to the next, without copying them."""
    return pa.Array.from_buffers(pa.large_binary(), len(bounds) - 1, [None, pa.py_buffer(bounds), pa.py_buffer(block)])


def has_header_line(head: bytes) -> bool:
    """Whether a possible header line comes before any brace or NUL, so that no text below it decides the format."""
    return bool(re.match(rb"(?:[^\r\n\0{}]*+[\r\n])*?[^\r\n\0{},;\t|]*+(?:[,;\t|][^\r\n\0{},;\t|]*+){2,}[\r\n]", head))
