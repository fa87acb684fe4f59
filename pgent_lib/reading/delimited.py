"""CSV and TSV as frames of cells, each row with its line number.

Fast parsers let a stray quote swallow the rows that follow it, without a word. So the rows are told apart here, the
well-formed ones go to Polars, and the few others are mended one by one.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import BinaryIO

import numpy as np
import polars as pl
import pyarrow as pa

from pgent_lib.core.errors import PgentError
from pgent_lib.reading.columns import Subject
from pgent_lib.reading.decoding import BAD_BYTE, OTHER_ENCODINGS, utf8_blocks
from pgent_lib.reading.header import LIKE_A_TIME, Dialect, find_dialect
from pgent_lib.reading.limits import MAX_RECORD_BYTES, MB
from pgent_lib.reading.lines import between, positions_after
from pgent_lib.reading.mending import mended_rows
from pgent_lib.reading.rows import from_rows, tidy
from pgent_lib.reading.settings import ReadingSettings
from pgent_lib.reading.sources import Source
from pgent_lib.reading.unused import note_unused

_TOP_BYTES, _BLOCK_BYTES = MB // 8, 16 * MB
_INSIDE_QUOTES = r'(?:[^"]|"")*'


def read_delimited(
    stream: BinaryIO, source: Source, subject: Subject, settings: ReadingSettings
) -> Iterator[pl.DataFrame]:
    blocks: Iterator[bytes] = map(bytes, utf8_blocks(stream, source, settings.encoding, _BLOCK_BYTES))
    try:
        first = next(blocks, b"")
    except UnicodeError:  # UTF-16 without its mark
        first = None
    if first is None or first[:16].count(b"\0") > 4 or first.startswith(2 * BAD_BYTE.encode()):
        raise PgentError(f"it is not {settings.encoding} text. {OTHER_ENCODINGS}")
    blocks = chain([first], blocks)
    if re.match(rb"[^\r\n]*+\r++[^\n]", first):  # as old Macs end their lines
        blocks = (block.replace(b"\r", b"\n") for block in blocks)
    blocks = _whole_lines(blocks)
    first = next(blocks, b"")
    top = first[: first.find(b"\n", _TOP_BYTES) + 1 or None].split(b"\n")
    dialect = find_dialect([line.decode() + "\n" for line in top], subject, settings)
    dialect.header.check(subject)
    note_unused(source, dict(zip(dialect.header.cells, _columns(dialect), strict=False)), dialect.header.columns)
    line, rest = dialect.first_line, b""
    first = first[sum(len(above) + 1 for above in top[: line - 1]) :]
    for block in chain(filter(None, chain([first], blocks)), [b""]):
        data = rest + (_with_doubled_quotes(block) if dialect.quoting == "escaped" else block)
        records, starts, rest = _records(data, dialect, is_last=not block)
        if len(records):
            yield _cells(records, starts[:-1] + line, dialect)
        line += int(starts[-1])


def _whole_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Blocks that end with a line. One that is over the limit loses its middle."""
    rest = b""
    for block in blocks:
        if end := block.rfind(b"\n") + 1:
            yield b"".join([rest, memoryview(block)[:end]])
            rest = block[end:]
        elif len(rest) < MAX_RECORD_BYTES:
            rest += block
    if rest:
        yield rest + b"\n"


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
