"""A file as streams of plain bytes: decompressed, and one for each member of a zip."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, cast

from pgent_lib.core.errors import PgentError
from pgent_lib.reading.files import is_data_file
from pgent_lib.reading.limits import FREE_EXPANSION_BYTES, MB

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ZIP_MAGIC = b"PK\x03\x04"
DAMAGE = (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, zstd.ZstdError)

_CODECS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]": bz2.open,
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": zstd.open,
    rb"\xfd7zXZ": lzma.open,
}
_ZIP_METHODS = {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA}
_WORKBOOK_PARTS = {"xl/workbook.xml", "META-INF/manifest.xml"}


@dataclass
class Source:
    """One stream, which can be opened any number of times."""

    name: str
    path: Path | zipfile.Path
    stored_bytes: int
    max_ratio: int
    cut_short: bool = False  # set once reading meets compressed data that ends early

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        with ExitStack() as stack:
            stream: Any = stack.enter_context(self.path.open("rb"))
            stored = stream
            for magic, decompress in _CODECS.items():
                if re.match(magic, stored.peek(8)):
                    stream = stack.enter_context(decompress(stored))
                    break
            if not isinstance(stream, io.BufferedReader):
                stream = io.BufferedReader(_Expansion(stream, stored, self), MB)
            yield stream

    def head(self) -> bytes:
        """The first bytes. Compressed data is run through further, to refuse a bomb before any of it is parsed."""
        with self.open() as stream:
            head = stream.read(MB // 16)
            for _ in range(0 if stream.seekable() else 2 * FREE_EXPANSION_BYTES // MB):
                stream.read(MB)
        return head

    def beside(self, name: str) -> Path | zipfile.Path:
        return cast(Path | zipfile.Path, self.path.parent) / name

    def check_size(self, plain_bytes: int, stored_bytes: int) -> None:
        if plain_bytes > FREE_EXPANSION_BYTES + self.max_ratio * min(stored_bytes, self.stored_bytes):
            raise PgentError(
                f"it decompresses to over {self.max_ratio} times its size, which real archives do not. "
                "If you trust it, raise reading.max_expansion_ratio."
            )


class _Expansion(io.RawIOBase):
    """Watches a stream's size, and keeps what came before the end of one that a killed collector left unfinished."""

    def __init__(self, stream: io.BufferedIOBase, stored: BinaryIO, source: Source) -> None:
        self._stream, self._stored, self._source, self._bytes = stream, stored, source, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            count = self._stream.readinto1(memoryview(buffer)[:MB])
        except EOFError:
            self._source.cut_short = True
            return 0
        self._bytes += count
        self._source.check_size(self._bytes, self._stored.tell())
        return count


def sources_in(path: Path, max_ratio: int) -> Iterator[Source]:
    if not path.is_file():
        raise PgentError("it is not a regular file. Check the path, or save a pipe's output to a file first.")
    with path.open("rb") as stream:
        is_zip = stream.read(4) == ZIP_MAGIC
    if is_zip:
        with zipfile.ZipFile(path) as archive:
            if _WORKBOOK_PARTS.isdisjoint(archive.namelist()):
                yield from _members(archive, max_ratio)
                return
    yield Source(str(path), path, path.stat().st_size, max_ratio)


def _members(archive: zipfile.ZipFile, max_ratio: int) -> Iterator[Source]:
    files = [member for member in archive.infolist() if member.file_size]
    members = files if len(files) == 1 else [file for file in files if is_data_file(PurePosixPath(file.filename))]
    if not members:
        raise PgentError("this zip holds no JSON, CSV, Parquet or Excel file. Unpack it and name the files to read.")
    for member in sorted(members, key=lambda member: member.filename):
        if member.flag_bits & 1 or member.compress_type not in _ZIP_METHODS:
            raise PgentError("this zip is encrypted or compressed by a rare method. Unpack it first.")
        name = f"{archive.filename}/{member.filename}"
        source = Source(name, zipfile.Path(archive, member.filename), member.compress_size, max_ratio)
        source.check_size(member.file_size, member.compress_size)
        yield source
