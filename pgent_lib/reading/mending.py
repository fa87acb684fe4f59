"""Rows of a CSV or TSV that are not well-formed. Most were joined by hand, and have a quote, a separator or a line
break in their text."""

import re
from collections.abc import Iterator
from functools import lru_cache

from pgent_lib.reading.dialect import Dialect
from pgent_lib.reading.header import LIKE_A_TIME, rows_of
from pgent_lib.reading.rows import Row

_MOST_LINES_JOINED = 100
_QUOTED = r'"(?:[^"]++|"")*+"'
_NUMBER = re.compile(r"\s*[-+]?\d+(\.\d*)?\s*")
_TIME = re.compile(r"\s*(\d[-/.\d]{7,9}[ T]\d\d?:\d\d.{0,20}|\w{3} \w{3} \d\d \d\d:\d\d.{,20}|1\d{9}(\d{3})?)\s*")


def mended_rows(lines: list[int], records: list[str], dialect: Dialect) -> Iterator[Row]:
    at = 0
    while at < len(records):
        cells, taken = _cells(records[at], dialect), 1
        if cells is not None and len(cells) < len(dialect.header.cells) and "text" in dialect.header.columns:
            ahead = slice(at, at + _MOST_LINES_JOINED)
            cells, taken = _joined(lines[ahead], records[ahead], dialect) or (cells, 1)
        yield lines[at], cells
        at += taken


def _joined(lines: list[int], records: list[str], dialect: Dialect) -> tuple[list[str], int] | None:
    """A short row with the lines that carry on its text, and how many records that makes."""
    if records[0].count(dialect.separator) < dialect.header.positions["text"]:
        return None
    time, width = dialect.header.positions["time"], len(dialect.header.cells)
    for count in range(2, len(records) + 1):
        parts = records[count - 1].split(dialect.separator)
        alone = _around_text(records[count - 1], dialect) or parts
        is_next_row = time < len(alone) and re.search(LIKE_A_TIME, alone[time])
        if is_next_row or lines[count - 1] - lines[count - 2] > 2:  # one blank line may lie between
            return None
        if len(parts) >= width - dialect.header.positions["text"]:
            cells = _around_text("".join(records[:count]).rstrip("\r\n"), dialect)
            return (cells, count) if cells else None
    return None


def _cells(record: str, dialect: Dialect) -> list[str] | None:
    record, width = record.rstrip("\r\n"), len(dialect.header.cells)
    plain = record.split(dialect.separator)
    if '\\"' in record and dialect.quoting in ("auto", "backslash") and (found := _unescaped(record, dialect)):
        return found
    cells = next(rows_of([record], dialect.separator)) if '"' in record and dialect.quoting != "none" else plain
    if len(cells) == width or (len(cells) > width and not "".join(cells[width:]).strip()):
        return cells
    return _around_text(record, dialect) or cells or (plain if len(plain) == width else None)


def _unescaped(record: str, dialect: Dialect) -> list[str] | None:
    """R puts a backslash before each quote in a cell, and none before a backslash."""
    escaped = re.sub(rf'\\"(?!{dialect.edge}"[^{dialect.edge}]|$)', '""', record)
    cells = next(rows_of([escaped], dialect.separator))
    return cells if len(cells) == len(dialect.header.cells) and dialect.is_header_quoted else None


def _around_text(record: str, dialect: Dialect) -> list[str] | None:
    """The cells before the text are counted from the left, and those after it from the right."""
    header, separator = dialect.header, dialect.separator
    if (at := header.positions.get("text")) is None:
        return None
    found = _pattern(separator, at, len(header.cells) - at - 1, dialect.quoting == "none").fullmatch(record)
    if not found:
        return None
    cells = [cell if dialect.quoting == "none" else _unquoted(cell) for cell in found.groups()]
    is_quoted = dialect.is_header_quoted or dialect.quoting in ("doubled", "backslash")
    if not (is_quoted or re.fullmatch(_QUOTED, found[at + 1])):
        cells[at] = found[at + 1]
    _, *surplus = found[at + 1].split(separator)
    has_decimal_commas = separator == "," and all(map(_NUMBER.fullmatch, [*surplus, *cells[at + 1 : at + 2]]))
    ends_early = dialect.quoting != "none" and re.match(rf"{_QUOTED}{dialect.edge}(?! )", found[at + 1])
    # Then the surplus is not the text's. A time in it is that of a second row on the same line.
    is_foreign = (has_decimal_commas and at + 1 < len(cells)) or ends_early or any(map(_TIME.fullmatch, surplus))
    return None if surplus and is_foreign else cells


@lru_cache
def _pattern(separator: str, before: int, after: int, quotes_are_text: bool) -> re.Pattern[str]:
    edge = re.escape(separator)
    cell = rf"([^{edge}]*+)" if quotes_are_text else rf"((?> *{_QUOTED} *(?={edge}|$)|[^{edge}]*+))"
    return re.compile(f"{cell}{edge}" * before + "(.*?)" + f"{edge}{cell}" * after, re.DOTALL)


def _unquoted(cell: str) -> str:
    cell = cell.strip(" ")
    is_quoted = len(cell) > 1 and cell[0] == cell[-1] == '"'
    return cell[1:-1].replace('""', '"').replace('\\"', '"') if is_quoted else cell
