"""CSV and TSV as frames of cells, each row with its line number.

Fast parsers let a stray quote swallow the rows that follow it, without a word. So the rows are told apart here, the
well-formed ones go to Polars, and the few others are mended one by one.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import BinaryIO

import numpy as np
import polars as pl
import pyarrow as pa

from pgent_lib.core.errors import PgentError
from pgent_lib.reading.columns import Subject
from pgent_lib.reading.decoding import BAD_BYTE, OTHER_ENCODINGS, utf8_blocks
from pgent_lib.reading.dialect import Dialect, split_records, with_row_names
from pgent_lib.reading.header import SAMPLE_ROWS, find_separator, rows_of
from pgent_lib.reading.limits import MAX_RECORD_BYTES, MB
from pgent_lib.reading.mending import mended_rows
from pgent_lib.reading.rows import from_rows, tidy
from pgent_lib.reading.settings import ReadingSettings
from pgent_lib.reading.sources import Source
from pgent_lib.reading.unused import note_unused

_TOP_BYTES, _BLOCK_BYTES = MB // 8, 16 * MB


def read_delimited(
    stream: BinaryIO, source: Source, subject: Subject, settings: ReadingSettings
) -> Iterator[pl.DataFrame]:
    encoding = settings.encoding or "utf-8"
    blocks: Iterator[bytes] = map(bytes, utf8_blocks(stream, source, encoding, _BLOCK_BYTES))
    try:
        first = next(blocks, b"")
    except UnicodeError:  # UTF-16 without its mark
        first = None
    if first is None or first[:16].count(b"\0") > 4 or first.startswith(2 * BAD_BYTE.encode()):
        raise PgentError(f"it is not {encoding} text. {OTHER_ENCODINGS}")
    blocks = chain([first], blocks)
    if re.match(rb"[^\r\n]*+\r++[^\n]", first):  # as old Macs end their lines
        blocks = (block.replace(b"\r", b"\n") for block in blocks)
    blocks = _whole_lines(blocks)
    first = next(blocks, b"")
    top = first[: first.find(b"\n", _TOP_BYTES) + 1 or None].split(b"\n")
    lines = [line.decode() + "\n" for line in top]
    separator, header = find_separator(lines, subject, settings)
    header.check(subject)
    end = header.row + 1 + "".join(header.cells).count("\n")
    first = first[sum(len(above) + 1 for above in top[:end]) :]
    is_header_quoted = lines[header.row].rstrip().endswith('"') and lines[header.row].startswith('"')
    dialect = with_row_names(Dialect(separator, header, is_header_quoted, settings.quoting), first)
    names = dialect.header.cells
    sample = [row for row in islice(rows_of(lines[end:], separator), SAMPLE_ROWS) if len(row) == len(names)]
    note_unused(source, {name: cells for name, *cells in zip(names, *sample, strict=True)}, header.columns)
    line, rest = end + 1, b""
    for block in chain(filter(None, chain([first], blocks)), [b""]):
        records, starts, rest = split_records(rest + block, dialect, line, is_last=not block)
        if len(records):
            yield _cells(records, starts[:-1], dialect)
        line = int(starts[-1])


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


def _cells(records: pa.Array, lines: np.ndarray, dialect: Dialect) -> pl.DataFrame:
    """Each record is read in the first way that fits it: as standard CSV, with backslashes, unquoted, or mended."""
    edge, quoting, texts = dialect.edge, dialect.quoting, pl.Series(records)
    ways = {way: dialect.row(dialect.cell(way)) for way in ("doubled", "backslash", "none") if quoting in (way, "auto")}
    if "backslash" in ways:  # R's bare backslashes are left to be mended
        ways["backslash"] = dialect.row(replace(dialect, is_header_quoted=False).cell("backslash"))
    if quoting == "auto":  # only a text may have stray quotes, and one in quotes between spaces is left to be mended
        ways["none"] = dialect.row(rf'[^{edge}"\r\n]*', text=rf"(?:[^{edge} \r\n][^{edge}\r\n]*)?[^{edge} \r\n]")
    left = np.flatnonzero(~texts.str.contains(rf'^[\s"{edge}]*$'))
    frames: list[pl.DataFrame] = []
    for way, row in ways.items():
        fits = (texts if len(left) == len(texts) else texts[left]).str.contains(rf"^{row}\r?\n$").to_numpy()
        if fits.any() or not frames:
            rows, left = left[fits], left[~fits]
            sound = records if len(rows) == len(records) else records.take(rows)
            frames.append(_parse(sound, dialect, way).with_columns(line=lines[rows]))
        if not len(left):
            break
    frames = [tidy(pl.concat(frames), dialect.header)]
    frames += from_rows(mended_rows(lines[left].tolist(), texts[left].to_list(), dialect), dialect.header)
    cells = pl.concat(frames, how="diagonal")
    return cells if cells["line"].is_sorted() else cells.sort("line")


def _parse(records: pa.Array, dialect: Dialect, quoting: str) -> pl.DataFrame:
    """Well-formed records, which lie end to end in their array's buffer."""
    positions, names = dialect.header.positions, [str(at) for at in range(len(dialect.header.cells))]
    _, bounds, content = records.buffers()
    size = int(np.frombuffer(bounds, np.int64)[len(records)])
    data = b"".join([dialect.separator.join(names).encode(), b"\n", memoryview(content)[:size]])
    if quoting == "backslash":
        data = b"\\".join(part.replace(b'\\"', b'""') for part in data.split(b"\\\\"))
    table = pl.read_csv(
        data,
        separator=dialect.separator,
        quote_char=None if quoting == "none" else '"',
        infer_schema=False,
        columns=[names[at] for at in sorted(set(positions.values()))],
    )
    return table.select(**{field: names[at] for field, at in positions.items()})
