"""Bytes as text. A bad byte costs a character, never a row; a file that is full of them is in another encoding."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
import polars as pl
import pyarrow as pa

from pgent_lib.core.errors import PgentError
from pgent_lib.reading.lines import between
from pgent_lib.reading.sources import Source

_MARKING = "pgent.mark"
BAD_BYTE = "\ufdd0"  # Unicode keeps it for a program's own use, so it is not mistaken for a text's own U+FFFD
OTHER_ENCODINGS = (
    "Save it as UTF-8 or, for a CSV or TSV, name its encoding with --set reading.encoding=NAME: cp1252 (Western "
    "Europe, the Americas), cp1251 (Cyrillic), gb18030 (Chinese), cp932 (Japanese), cp949 (Korean) or utf-16 (Excel's "
    "Unicode Text). With utf-8, damaged texts are loaded as they are."
)

codecs.register_error(_MARKING, lambda error: (BAD_BYTE, error.end))  # type: ignore[attr-defined]


def utf8_blocks(stream: BinaryIO, source: Source, encoding: str, size: int) -> Iterator[memoryview]:
    """The text in UTF-8, with each bad byte marked. A sound block is only checked, which is far quicker."""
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
    """Each ends with a whole UTF-8 character. NumPy asks for huge pages, which are far cheaper to map than bytes."""
    while count := stream.readinto((buffer := np.empty(size + 3, np.uint8).data)[:size]):
        while count < size + 3 and b"\x80" <= stream.peek(1)[:1] < b"\xc0":
            count += stream.readinto(buffer[count : count + 1])
        yield buffer[:count]


def _is_utf8(block: memoryview) -> bool:
    try:
        between(block, np.array([0, len(block)])).cast(pa.large_string())
    except pa.ArrowInvalid:
        return False
    return True


@dataclass
class Damage:
    """Of the texts of one source."""

    source: Source
    field: str
    damaged: int = 0
    not_ascii: int = 0

    def replace_marks(self, cells: pl.DataFrame) -> pl.DataFrame:
        strings = cells.select(pl.col(pl.String))
        marked = [
            column.name
            for column in strings
            if (self.source.was_decoded or column.name == self.field)
            and column.str.contains(BAD_BYTE, literal=True).any()
        ]
        if self.field in strings:
            texts = strings[self.field]
            self.not_ascii += int((texts.str.len_bytes() > texts.str.len_chars()).sum())
            self.damaged += int(texts.str.contains(BAD_BYTE, literal=True).sum()) if self.field in marked else 0
        return cells.with_columns(pl.col(marked).str.replace_all(BAD_BYTE, "\ufffd")) if marked else cells

    def check(self, stated: str | None) -> None:
        """Once the user has said that it is UTF-8, no text can have the file refused."""
        is_utf8 = stated and codecs.lookup(stated).name == "utf-8"
        if self.source.was_decoded and 2 * self.damaged > self.not_ascii and not is_utf8:
            raise PgentError(
                f"{self.damaged:,} of its {self.not_ascii:,} texts that are not plain ASCII come out damaged, so it is "
                f"in another encoding. {OTHER_ENCODINGS}"
            )
