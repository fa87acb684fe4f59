"""A file as streams of plain bytes: decompressed, and one for each member of a zip or a tar."""

import bz2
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
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, Self, cast

from pgent_lib.core.errors import PgentError
from pgent_lib.reading.files import is_data_file
from pgent_lib.reading.limits import EXPANSION_RATIO, FREE_EXPANSION_BYTES, MAX_RECORD_BYTES, MB
from pgent_lib.reading.lines import starts_with_names

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ZIP_MAGIC = b"PK\x03\x04"
DAMAGE = (OSError, EOFError, zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, zstd.ZstdError)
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


class NothingToRead(PgentError):
    """The file is sound, but of something else. In a folder or an archive it is passed over."""


@dataclass(eq=False)
class Source:
    """One stream, which can be opened any number of times."""

    name: str
    open_stored: Callable[[], Any]
    stored_bytes: int
    max_ratio: int = EXPANSION_RATIO
    beside: Callable[[str], bytes] = lambda name: b""  # the content of a small file in the same folder, if any
    notes: list[str] = field(default_factory=list)  # what reading it found that the user should know
    cut_short: bool = False  # set once reading meets compressed data that ends early
    was_decoded: bool = False  # set once reading meets text that is not plain, sound UTF-8
    plain_bytes: int = 0  # as far as compressed data has been read
    _head: bytes | None = None
    _whole: bytes | None = None

    @classmethod
    def of_bytes(cls, name: str, data: bytes, *more: Any) -> Self:
        return cls(name, partial(_reader_of, data), len(data), *more)

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        with ExitStack() as stack:
            stream = stored = stack.enter_context(
                self.open_stored() if self._whole is None else _reader_of(self._whole)
            )
            for magic, decompress in _CODECS.items():
                if self._whole is None and re.match(magic, stored.peek(8)):
                    stream = stack.enter_context(decompress(stored))
                    break
            if not isinstance(stream, io.BufferedReader):
                stream = io.BufferedReader(_Expansion(stream, stored, self), _HEAD_BYTES)
            yield stream

    def head(self) -> bytes:
        """The first bytes. Compressed data is run through further, to refuse a bomb before any of it is parsed."""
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

    def note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)


def _reader_of(data: bytes) -> Any:
    return io.BufferedReader(io.BytesIO(data))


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
        self._source.plain_bytes = self._bytes = self._bytes + count
        self._source.check_size(self._bytes, self._stored.tell())
        return count


def refuse_lfs_pointer(head: bytes) -> None:
    if head.startswith(b"version https://git-lfs"):
        raise PgentError("it is a Git LFS pointer, not the file itself. Fetch that with `git lfs pull`.")


def sources_in(file: Path | Source, max_ratio: int) -> Iterator[Source]:
    """A member can be opened only until the next one is asked for."""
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
    return Source(
        str(path), partial(path.open, "rb"), path.stat().st_size, max_ratio, partial(_small_file, path.parent)
    )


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
            beside = partial(_small_file, cast(zipfile.Path, (root / member.filename).parent))
            name = f"{whole.name}/{member.filename}"
            yield Source(name, partial(archive.open, member), member.compress_size, whole.max_ratio, beside)


def _tarred(whole: Source) -> Iterator[Source]:
    """A compressed tar can only be read from front to back, so each member is copied out in its turn."""
    passed: dict[str, bytes] = defaultdict(bytes)
    with whole.open() as stream, tarfile.open(fileobj=stream, mode="r|", bufsize=_HEAD_BYTES) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            path, content = PurePosixPath(member.name), archive.extractfile(member)
            assert content
            whole.check_size(member.size, whole.stored_bytes)  # a sparse member is larger than what is stored of it
            name, rest = f"{whole.name}/{path}", (whole.max_ratio, passed.__getitem__)
            if path.name == ACCOUNT_FILE:
                passed[ACCOUNT_FILE] = content.read(MB)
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
    return not (starts_with_names(head) or re.match(rb'\s*[\[{]\s*["{]', head))  # a text can forge the checksum
