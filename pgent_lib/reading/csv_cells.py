"""Read a CSV or TSV as frames of cells, each row with its line number.

Fast parsers let a stray quote swallow the rows after it without an error. So csv_records.py splits the records, Polars
parses the well-formed ones, and the few others are repaired here one by one. Most of those were written without
quoting, and have a quote, a separator or a line break in their text.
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
from pgent_lib.reading.columns import SAMPLE_ROWS, Header, TableSpec
from pgent_lib.reading.csv_records import LIKE_A_TIME, Dialect, csv_rows, find_separator, split_records, with_row_names
from pgent_lib.reading.sources import BAD_BYTE, BLOCK_BYTES, MAX_RECORD_BYTES, MB, Source, other_encodings, utf8_blocks
from pgent_lib.reading.unused_columns import note_unused
from pgent_lib.settings import ReadingSettings

_TOP_BYTES = MB // 8


_MOST_LINES_JOINED = 100
_QUOTED = r'"(?:[^"]++|"")*+"'
_NUMBER = re.compile(r"\s*[-+]?\d+(\.\d*)?\s*")
_TIME = re.compile(r"\s*(\d[-/.\d]{7,9}[ T]\d\d?:\d\d.{0,20}|\w{3} \w{3} \d\d \d\d:\d\d.{,20}|1\d{9}(\d{3})?)\s*")

Row = tuple[int, list[str] | None]  # its first line, and its cells unless its quoting is broken

_ROWS_AT_ONCE = 20_000


def read_csv(stream: BinaryIO, source: Source, spec: TableSpec, settings: ReadingSettings) -> Iterator[pl.DataFrame]:
    encoding = settings.encoding or "utf-8"
    blocks: Iterator[bytes] = map(bytes, utf8_blocks(stream, source, encoding, BLOCK_BYTES))
    try:
        first = next(blocks, b"")
    except UnicodeError:  # UTF-16 without its mark
        first = None
    if first is None or first[:16].count(b"\0") > 4 or first.startswith(2 * BAD_BYTE.encode()):
        raise PgentError(f"it is not {encoding} text. {other_encodings(settings.encoding, spec.encoding_option)}")
    blocks = chain([first], blocks)
    if re.match(rb"[^\r\n]*+\r++[^\n]", first):  # as old Macs end their lines
        blocks = (block.replace(b"\r", b"\n") for block in blocks)
    blocks = _whole_lines(blocks)
    first = next(blocks, b"")
    top = first[: first.find(b"\n", _TOP_BYTES) + 1 or None].split(b"\n")
    lines = [line.decode() + "\n" for line in top]
    separator, header = find_separator(lines, spec, settings)
    header.check(spec, settings)
    end = header.row + 1 + "".join(header.cells).count("\n")
    first = first[sum(len(above) + 1 for above in top[:end]) :]
    is_header_quoted = lines[header.row].rstrip().endswith('"') and lines[header.row].startswith('"')
    dialect = with_row_names(Dialect(separator, header, is_header_quoted, settings.quoting), first)
    names = dialect.header.cells
    sample = [row for row in islice(csv_rows(lines[end:], separator), SAMPLE_ROWS) if len(row) == len(names)]
    note_unused(source, {name: cells for name, *cells in zip(names, *sample, strict=True)}, header.columns, settings)
    line, rest = end + 1, b""
    for block in chain(filter(None, chain([first], blocks)), [b""]):
        records, starts, rest = split_records(rest + block, dialect, line, is_last=not block)
        if len(records):
            yield _read_records(records, starts[:-1], dialect)
        line = int(starts[-1])


def _whole_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Regroup blocks so that each ends with a line. A line that is over the limit loses its middle."""
    rest = b""
    for block in blocks:
        if end := block.rfind(b"\n") + 1:
            yield b"".join([rest, memoryview(block)[:end]])
            rest = block[end:]
        elif len(rest) < MAX_RECORD_BYTES:
            rest += block
    if rest:
        yield rest + b"\n"


def _read_records(records: pa.Array, lines: np.ndarray, dialect: Dialect) -> pl.DataFrame:
    """Read each record in the first way that fits it: as standard CSV, with backslashes, unquoted, or repaired."""
    sep, quoting, texts = dialect.sep, dialect.quoting, pl.Series(records)
    ways = {way: dialect.row(dialect.cell(way)) for way in ("doubled", "backslash", "none") if quoting in (way, "auto")}
    if "backslash" in ways:  # R's bare backslashes are left to be repaired
        ways["backslash"] = dialect.row(replace(dialect, is_header_quoted=False).cell("backslash"))
    if quoting == "auto":  # only a text may have stray quotes, and one in quotes between spaces is left to be repaired
        ways["none"] = dialect.row(rf'[^{sep}"\r\n]*', text=rf"(?:[^{sep} \r\n][^{sep}\r\n]*)?[^{sep} \r\n]")
    left = np.flatnonzero(~texts.str.contains(r"^[ \r\n]*$" if dialect.header.is_verbatim else rf'^[\s"{sep}]*$'))
    frames: list[pl.DataFrame] = []
    for way, row in ways.items():
        fits = (texts if len(left) == len(texts) else texts[left]).str.contains(rf"^{row}\r?\n$").to_numpy()
        if fits.any() or not frames:
            rows, left = left[fits], left[~fits]
            fitting = records if len(rows) == len(records) else records.take(rows)
            frames.append(_parse(fitting, dialect, way).with_columns(line=lines[rows]))
        if not len(left):
            break
    frames = [_clean(pl.concat(frames), dialect.header)]
    frames += rows_as_cells(_repair_rows(lines[left].tolist(), texts[left].to_list(), dialect), dialect.header)
    cells = pl.concat(frames, how="diagonal")
    return cells if cells["line"].is_sorted() else cells.sort("line")


def _parse(records: pa.Array, dialect: Dialect, quoting: str) -> pl.DataFrame:
    """Parse well-formed records, which lie end to end in their array's buffer."""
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


def _repair_rows(lines: list[int], records: list[str], dialect: Dialect) -> Iterator[Row]:
    at = 0
    while at < len(records):
        cells, taken = _repair(records[at], dialect), 1
        if cells is not None and len(cells) < len(dialect.header.cells) and "text" in dialect.header.columns:
            ahead = slice(at, at + _MOST_LINES_JOINED)
            cells, taken = _join_lines(lines[ahead], records[ahead], dialect) or (cells, 1)
        yield lines[at], cells
        at += taken


def _join_lines(lines: list[int], records: list[str], dialect: Dialect) -> tuple[list[str], int] | None:
    """Join a short row with the lines that continue its text. Returns its cells and the number of records used."""
    if not dialect.time_field or records[0].count(dialect.separator) < dialect.header.positions["text"]:
        return None
    time, width = dialect.header.positions[dialect.time_field], len(dialect.header.cells)
    for count in range(2, len(records) + 1):
        parts = records[count - 1].split(dialect.separator)
        alone = _split_around_text(records[count - 1], dialect) or parts
        is_next_row = time < len(alone) and re.search(LIKE_A_TIME[dialect.time_field], alone[time])
        if is_next_row or lines[count - 1] - lines[count - 2] > 2:  # one blank line may lie between
            return None
        if len(parts) >= width - dialect.header.positions["text"]:
            cells = _split_around_text("".join(records[:count]).rstrip("\r\n"), dialect)
            return (cells, count) if cells else None
    return None


def _repair(record: str, dialect: Dialect) -> list[str] | None:
    record, width = record.rstrip("\r\n"), len(dialect.header.cells)
    plain = record.split(dialect.separator)
    if '\\"' in record and dialect.quoting in ("auto", "backslash") and (found := _unescaped(record, dialect)):
        return found
    cells = next(csv_rows([record], dialect.separator)) if '"' in record and dialect.quoting != "none" else plain
    if len(cells) == width or (len(cells) > width and not "".join(cells[width:]).strip()):
        return cells
    return _split_around_text(record, dialect) or cells or (plain if len(plain) == width else None)


def _unescaped(record: str, dialect: Dialect) -> list[str] | None:
    """Parse a row of R's, which puts a backslash before each quote in a cell, and none before a backslash."""
    escaped = re.sub(rf'\\"(?!{dialect.sep}"[^{dialect.sep}]|$)', '""', record)
    cells = next(csv_rows([escaped], dialect.separator))
    return cells if len(cells) == len(dialect.header.cells) and dialect.is_header_quoted else None


def _split_around_text(record: str, dialect: Dialect) -> list[str] | None:
    """Split a record by counting the cells before the text from the left, and those after it from the right."""
    header, separator = dialect.header, dialect.separator
    if (at := header.positions.get("text")) is None:
        return None
    sep = dialect.sep
    cell = rf"([^{sep}]*+)" if dialect.quoting == "none" else rf"((?> *{_QUOTED} *(?={sep}|$)|[^{sep}]*+))"
    pattern = f"{cell}{sep}" * at + "(.*?)" + f"{sep}{cell}" * (len(header.cells) - at - 1)
    if not (found := re.fullmatch(pattern, record, re.DOTALL)):
        return None
    cells = [cell if dialect.quoting == "none" else _unquoted(cell) for cell in found.groups()]
    is_quoted = dialect.is_header_quoted or dialect.quoting in ("doubled", "backslash")
    if not (is_quoted or re.fullmatch(_QUOTED, found[at + 1])):
        cells[at] = found[at + 1]
    _, *surplus = found[at + 1].split(separator)
    has_decimal_commas = separator == "," and all(map(_NUMBER.fullmatch, [*surplus, *cells[at + 1 : at + 2]]))
    ends_early = dialect.quoting != "none" and re.match(rf"{_QUOTED}{dialect.sep}(?! )", found[at + 1])
    # Then the surplus is not the text's. A time in it is that of a second row on the same line.
    is_foreign = (has_decimal_commas and at + 1 < len(cells)) or ends_early or any(map(_TIME.fullmatch, surplus))
    return None if surplus and is_foreign else cells


def _unquoted(cell: str) -> str:
    cell = cell.strip(" ")
    is_quoted = len(cell) > 1 and cell[0] == cell[-1] == '"'
    return cell[1:-1].replace('""', '"').replace('\\"', '"') if is_quoted else cell


def rows_as_cells(rows: Iterator[Row], header: Header) -> Iterator[pl.DataFrame]:
    """Turn numbered rows of strings into frames of cells. A row of the wrong length gets a `fault`."""
    cells = pl.col("cells")
    fields = {field: cells.list.get(position, null_on_oob=True) for field, position in header.positions.items()}
    overflows = cells.list.slice(len(header.cells)).list.join("").str.strip_chars() != ""
    named = max(position for position, name in enumerate(header.cells) if name.strip()) + 1
    fault = (
        pl.when(cells.is_null())
        .then(pl.lit("a quote is not closed or not doubled"))
        .when(overflows | (cells.list.len() < named))
        .then(pl.lit("the row has more or fewer cells than the header"))
    )
    is_data = cells.is_null() | cells.list.join("").str.contains(r"\S") | header.is_verbatim
    while piece := list(islice(rows, _ROWS_AT_ONCE)):
        lines, strings = zip(*piece, strict=True)
        table = pl.DataFrame({"line": lines, "cells": pa.array(strings, pa.list_(pa.string()))})
        table = table.filter(is_data).with_columns(fault=fault)
        # A broken row may be a piece of a text, which must have no say in how dates or points are read.
        table = table.with_columns(pl.when(pl.col("fault").is_null()).then(cells))
        yield _clean(table.select("line", "fault", **fields), header)


def _clean(cells: pl.DataFrame, header: Header) -> pl.DataFrame:
    """Trim texts, make empty cells null, and drop the repeated headers of files that were joined end to end."""
    texts = [] if header.is_verbatim else [field for field in header.columns if field.endswith("text")]
    cells = cells.with_columns(pl.col(texts).str.strip_chars())
    cells = cells.with_columns(pl.when(pl.col(field) != "").then(field) for field in header.columns)
    if header.is_verbatim:
        return cells
    key_fields = header.columns.keys() & {"time", "lat", "lon_lat", "point"} or header.columns.keys()
    is_header = pl.all_horizontal(pl.col(f).str.ends_with(header.columns[f]).fill_null(False) for f in key_fields)
    return cells.filter(~is_header)
