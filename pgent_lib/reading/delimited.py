"""CSV and TSV as frames of cells, each row with its line number.

Fast parsers let a stray quote swallow the rows that follow it, without a word. So the rows are told apart here, the
well-formed ones go to Polars, and the few others are mended one by one.
"""

import codecs
import io
import re
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

import numpy as np
import polars as pl
import pyarrow as pa

from pgent_lib.core.errors import PgentError
from pgent_lib.reading.columns import Subject
from pgent_lib.reading.decoding import BAD_BYTE, MARKING, OTHER_ENCODINGS
from pgent_lib.reading.header import LIKE_A_TIME, Dialect, find_dialect
from pgent_lib.reading.limits import MAX_RECORD_BYTES, MB
from pgent_lib.reading.lines import between, positions_after
from pgent_lib.reading.mending import mended_rows
from pgent_lib.reading.rows import from_rows, tidy
from pgent_lib.reading.settings import ReadingSettings
from pgent_lib.reading.sources import Source
from pgent_lib.reading.unused import note_unused

_TOP_CHARS, _BLOCK_CHARS = MB // 8, 16 * MB
_INSIDE_QUOTES = r'(?:[^"]|"")*'


def read_delimited(
    stream: BinaryIO, source: Source, subject: Subject, settings: ReadingSettings
) -> Iterator[pl.DataFrame]:
    encoding = "utf-8-sig" if codecs.lookup(settings.encoding).name == "utf-8" else settings.encoding
    # A carriage return ends a line only in a file that has no line feed at its top, as old Macs wrote them.
    newline = "\n" if b"\n" in source.head()[: source.head().find(b"\r") + 4] or b"\r" not in source.head() else None
    with io.TextIOWrapper(stream, encoding, MARKING, newline) as text:
        try:
            lines = io.StringIO(_read_lines(text, _TOP_CHARS), newline="\n").readlines()
        except UnicodeError:  # UTF-16 without its mark
            lines = [BAD_BYTE]
        if lines and (lines[0].count("\0") > 1 or lines[0].startswith(BAD_BYTE * 2) or lines == [BAD_BYTE]):
            raise PgentError(f"it is not {settings.encoding} text. {OTHER_ENCODINGS}")
        dialect = find_dialect(lines, subject, settings)
        dialect.header.check(subject)
        note_unused(source, dict(zip(dialect.header.cells, _columns(dialect), strict=False)), dialect.header.columns)
        line, rest = dialect.first_line, "".join(lines[dialect.first_line - 1 :]).encode()
        for block in chain(iter(lambda: _read_lines(text, _BLOCK_CHARS).encode(), b""), [b""]):
            data = rest + (_with_doubled_quotes(block) if dialect.quoting == "escaped" else block)
            if line == dialect.first_line and dialect.quoting == "escaped":
                data = _with_doubled_quotes(rest + block)
            records, starts, rest = _records(data, dialect, is_last=not block)
            yield _cells(records, starts[:-1] + line, dialect)
            line += int(starts[-1])


def _read_lines(text: io.TextIOWrapper, characters: int) -> str:
    """Whole lines. One that is over the limit is cut there."""
    pieces = [text.read(min(characters, MB // 4)) for _ in range(max(4 * characters // MB, 1))]
    block = "".join([*pieces, text.readline(MAX_RECORD_BYTES)])
    if not block or block.endswith("\n"):
        return block
    while (beyond := text.readline(MB)) and not beyond.endswith("\n"):
        pass
    return block + "\n"


def _columns(dialect: Dialect) -> list[list[str]]:
    rows = [row for row in dialect.sample if len(row) == len(dialect.header.cells)]
    return [[row[at] for row in rows] for at in range(len(dialect.header.cells))]


def _with_doubled_quotes(block: bytes) -> bytes:
    return b"\\".join(part.replace(b'\\"', b'""') for part in block.split(b"\\\\"))


def _cell(dialect: Dialect) -> str:
    edge = re.escape(dialect.separator)
    return rf"[^{edge}\r\n]*" if dialect.quoting == "none" else rf'(?:"{_INSIDE_QUOTES}"|[^{edge}"\r\n]*)'


def _records(data: bytes, dialect: Dialect, *, is_last: bool) -> tuple[pa.Array, np.ndarray, bytes]:
    """The records, the lines at which they start and the last one ends, and the bytes of one that is unfinished.

    A record is one line, or runs from a line that opens a quoted cell to the next line with an odd number of quotes,
    if that one closes it.
    """
    bounds = np.concatenate([[0], positions_after(data, "\n")])
    is_start = np.ones(len(bounds), bool)
    quotes = positions_after(data, '"') if dialect.quoting != "none" else bounds[:0]
    if len(odd := np.flatnonzero(np.diff(np.searchsorted(quotes, bounds, "right")) % 2)):
        lines = pl.Series(between(data, bounds).take(odd).view(pa.large_string()))
        edge, cell = re.escape(dialect.separator), _cell(dialect)
        opens = lines.str.contains(rf'^(?: *{cell} *{edge})* *"{_INSIDE_QUOTES}$').to_numpy()
        closes = lines.str.contains(rf'^{_INSIDE_QUOTES}" *(?:{edge} *{cell} *)*\r*\n$').to_numpy()
        joins = opens[:-1] & closes[1:]
        if dialect.quoting == "unseen":  # two rows, each with a stray quote
            is_row = lines.str.contains(_row_pattern(dialect)).to_numpy()
            joins &= ~(is_row[:-1] & is_row[1:])
        closed = -1
        for at in np.flatnonzero(joins).tolist():
            if at != closed:
                is_start[odd[at] + 1 : odd[at + 1] + 1], closed = False, at + 1
        if opens[-1] and closed != len(odd) - 1 and not is_last and len(data) - bounds[odd[-1]] < MAX_RECORD_BYTES:
            is_start[odd[-1] + 1 :] = False
    starts = np.flatnonzero(is_start)
    return between(data, bounds[starts]).view(pa.large_string()), starts, data[bounds[starts[-1]] :]


def _row_pattern(dialect: Dialect) -> str:
    """Of a line that has all the cells, with a time in its place, if quotes are taken as text."""
    edge, header = re.escape(dialect.separator), dialect.header
    before = header.positions.get("time", 0)
    time = rf"[^{edge}]*(?:{LIKE_A_TIME})" if "time" in header.columns else ""
    return rf"^(?:[^{edge}]*{edge}){{{before}}}{time}(?:[^{edge}]*{edge}){{{len(header.cells) - before - 1}}}"


def _cells(records: pa.Array, lines: np.ndarray, dialect: Dialect) -> pl.DataFrame:
    header, edge, cell = dialect.header, re.escape(dialect.separator), _cell(dialect)
    texts = pl.Series(records)
    is_data = ~texts.str.contains(rf'^[\s"{edge}]*$')
    is_sound = is_data & texts.str.contains(rf"^{cell}(?:{edge}{cell}){{{len(header.cells) - 1}}}\r?\n$")
    sound = records if is_sound.all() else records.filter(is_sound.to_arrow())
    names = [str(at) for at in range(len(header.cells))]
    _, bounds, content = sound.buffers()
    size = int(np.frombuffer(bounds, np.int64)[len(sound)])
    table = pl.read_csv(
        b"".join([dialect.separator.join(names).encode(), b"\n", memoryview(content)[:size]]),
        separator=dialect.separator,
        quote_char=None if dialect.quoting == "none" else '"',
        infer_schema=False,
        columns=[names[at] for at in sorted(set(header.positions.values()))],
    )
    fields = {field: names[at] for field, at in header.positions.items()}
    cells = tidy(table.select(**fields).with_columns(line=lines[is_sound.to_numpy()]), header)
    if len(others := (is_data & ~is_sound).arg_true()):
        rows = mended_rows(lines[others.to_numpy()].tolist(), texts.gather(others).to_list(), dialect)
        cells = pl.concat([cells, *from_rows(rows, header)], how="diagonal").sort("line")
    return cells
