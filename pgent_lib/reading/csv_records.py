"""Split a CSV or TSV into records, so that no author's text changes how another's rows are read.

The separator comes from the header alone, and quoting is never guessed for a whole file. Each record is read by
whichever quoting fits it. That leaves one ambiguous case: a quoted cell whose further lines look like rows. They are
rows if the file is not quoted at all, and text if it is. Other authors' rows settle that, or the file is refused.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pyarrow as pa

from pgent_lib.core.errors import PgentError
from pgent_lib.reading.columns import TITLE_ROWS, Header, TableSpec, find_header, missing_fields
from pgent_lib.reading.sources import MAX_RECORD_BYTES, positions_after, slices
from pgent_lib.settings import ReadingSettings

_VOTING_RECORDS = 10_000
_ROW_NAME = r'"?\d{1,9}"?'

LIKE_A_TIME = {"time": r"\d:\d\d|\d[-/.]\d\d?[-/.]\d|\b1\d{9}(?:\d{3})?\b", "post_id": r"\d{15}"}

_SEPARATORS = ",;\t|"

csv.field_size_limit(MAX_RECORD_BYTES)


@dataclass(frozen=True)
class Dialect:
    """A file's layout, and regular expressions for its rows."""

    separator: str
    header: Header
    is_header_quoted: bool
    quoting: str  # reading.quoting

    @property
    def sep(self) -> str:
        """The separator, escaped for a regular expression."""
        return re.escape(self.separator)

    def inside(self, quoting: str) -> str:
        """What a quoted cell may hold. R, which quotes its header, escapes quotes but not backslashes, so \\" may also
        end a cell."""
        backslash = r'(?:[^"]|\\")*' if self.is_header_quoted else r'(?:[^"\\]|\\[\s\S])*'
        return {"auto": r'(?:[^"]|""|\\")*', "doubled": r'(?:[^"]|"")*', "backslash": backslash}[quoting]

    def cell(self, quoting: str | None = None) -> str:
        """A well-formed cell."""
        if (quoting := quoting or self.quoting) == "none":
            return rf"[^{self.sep}\r\n]*"
        return rf'(?:"{self.inside(quoting)}"|[^{self.sep}"\r\n]*)'

    def row(self, cell: str, **fields: str) -> str:
        """A whole row of such cells, with other patterns for the cells of some fields."""
        cells = [cell] * len(self.header.cells)
        for field in fields.keys() & self.header.columns.keys():
            cells[self.header.positions[field]] = fields[field]
        return self.sep.join(cells)

    def is_before_text(self, field: str) -> bool:
        return self.header.positions[field] < self.header.positions.get("text", len(self.header.cells))

    def line_with(self, field: str, content: str) -> str:
        """A line with this in a field's cell. Cells are counted from the end of the line that is not the text's."""
        sep, positions, width = self.sep, self.header.positions, len(self.header.cells)
        cell, at, text = f"(?:{self.cell('auto')}|[^{sep}]*)", positions[field], positions.get("text", width - 1)
        if self.is_before_text(field):
            return rf"^(?:{cell}{sep}){{{at}}}{content}(?:{sep}{cell}){{{text - at}}}"
        return rf"(?:{sep}{cell}){{{at - text - 1}}}{sep}{content}(?:{sep}{cell}){{{width - at - 1}}}$"

    @property
    def time_field(self) -> str | None:
        """The field by which a line is known for a row. Where posts have no time, a tweet's id stands for it."""
        columns = self.header.columns
        return "time" if "time" in columns else "post_id" if {"post_id", "text"} <= columns.keys() else None

    @property
    def time(self) -> str:
        return rf"[^{self.sep}\n]*(?:{LIKE_A_TIME[self.time_field or 'time']})[^{self.sep}\n]*"


def find_separator(lines: list[str], spec: TableSpec, settings: ReadingSettings) -> tuple[str, Header]:
    """Find the separator that gives the first complete header, so that no text below it can pose as a better one."""
    headers, last_row = {}, TITLE_ROWS
    for separator in _SEPARATORS:
        from_each_line = (next(csv_rows(lines[at : at + TITLE_ROWS], separator), []) for at in range(last_row + 1))
        header = find_header(from_each_line, spec, settings)
        row = TITLE_ROWS if missing_fields(header.columns, spec) else header.row
        headers[separator, row], last_row = header, min(row, last_row)
    separator, row = min(headers, key=lambda key: (key[1], -len(headers[key].columns), -len(headers[key].cells)))
    return separator, headers[separator, row]


def csv_rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """Parse lines with Python's reader. A row whose quoting is broken comes out empty."""
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        row: list[str] | None = []
        with suppress(csv.Error):
            row = next(rows, None)
        if row is None:
            return
        yield row


def with_row_names(dialect: Dialect, body: bytes) -> Dialect:
    """Add a header cell if each row starts with its number, as R's write.table writes them."""
    cell = dialect.cell("auto") if dialect.is_header_quoted else f"(?:{dialect.cell('auto')}|{dialect.cell('none')})"
    row = dialect.row(cell, time=dialect.time)
    plain, numbered = rf"^{row}{dialect.sep}*\r?\n", rf"^\s*{_ROW_NAME}{dialect.sep}{row}\r?\n"
    rows = _pieces(body, np.array([0, len(body)]))
    if not re.match(rf"\s*{_ROW_NAME}{dialect.sep}".encode(), body) or rows.str.contains(plain).any():
        return dialect
    if not dialect.is_header_quoted:  # then separators in a text can spoil the first row
        plain, numbered = f"(?m){plain}", f"(?m){numbered}"
    if rows.str.contains(numbered).any() and not rows.str.contains(plain).any():
        return replace(dialect, header=replace(dialect.header, cells=["", *dialect.header.cells]))
    return dialect


def split_records(data: bytes, dialect: Dialect, line: int, *, is_last: bool) -> tuple[pa.Array, np.ndarray, bytes]:
    """Return the records, the lines at which they start and the last one ends, and any unfinished record's bytes."""
    bounds = np.concatenate([[0], positions_after(data, "\n")])
    spans = _spans(data, bounds, dialect, is_last=is_last) if dialect.quoting != "none" else None
    if spans is None:
        return slices(data, bounds).view(pa.large_string()), np.arange(len(bounds)) + line, b""
    starts = _starts(spans, len(bounds))
    if len(ambiguous := spans.filter("holds_rows", np.isin(spans["first"], starts))):
        records = _pieces(data, bounds[starts[:_VOTING_RECORDS]])
        is_quoted = _is_quoted(records.filter(~np.isin(starts[: len(records)], ambiguous["first"])), dialect)
        if is_quoted is None or (is_quoted and dialect.quoting == "auto" and ambiguous["has_two_ends"].any()):
            raise PgentError(
                f"the quotes from line {line + ambiguous['first'][0]} on can be read in two ways, as one text or as "
                "several rows. Say how a text's own quotes are written, with --set reading.quoting=doubled (as most "
                "programs do), backslash (Spark, R's write.table) or none (no cell is quoted)."
            )
        starts = starts if is_quoted else _starts(spans.filter(~pl.col("holds_rows")), len(bounds))
    return slices(data, bounds[starts]).view(pa.large_string()), starts + line, data[bounds[starts[-1]] :]


def _spans(data: bytes, bounds: np.ndarray, dialect: Dialect, *, is_last: bool) -> pl.DataFrame | None:
    """The `first` and `last` line of each run of lines that could be one record. A run that may go on in the next
    block has its `last` beyond this one."""
    quotes = positions_after(data, '"')
    is_odd, has_escape = np.diff(np.searchsorted(quotes, bounds, "right")) % 2 == 1, np.zeros(len(bounds) - 1, bool)
    has_escape[np.searchsorted(bounds, quotes[np.frombuffer(data, np.uint8)[quotes - 2] == ord("\\")]) - 1] = True
    numbers, lines = np.flatnonzero(is_odd | has_escape), _pieces(data, bounds)  # no other line opens or ends a cell
    sep, cell, inside = dialect.sep, f" *{dialect.cell()} *", dialect.inside(dialect.quoting)
    marked = lines.gather(numbers)
    if not len(opens := marked.str.contains(rf'^(?:{cell}{sep})* *"{inside}$').arg_true().to_numpy()):
        return None
    closes = marked.str.contains(rf'^{inside}" *(?:{sep}{cell})*\r*\n$').to_numpy()
    stays = has_escape[numbers]
    stays[stays] = marked.filter(stays).str.contains(rf'^{inside}(?:" *(?:{sep}{cell})*{sep} *"{inside})?$')

    # A cell can stay open up to the first line that must end it. The record ends with the last line that can.
    stops = np.append(np.flatnonzero(~stays), len(marked))
    stop = stops[np.searchsorted(stops, opens, "right")]
    closers = np.flatnonzero(closes)
    low, high = np.searchsorted(closers, opens, "right"), np.searchsorted(closers, stop, "right")
    spans = pl.DataFrame({"first": numbers[opens], "last": np.append(0, numbers[closers])[high], "ends": high - low})
    goes_on = (stop == len(marked)) & (len(data) - bounds[numbers[opens]] < MAX_RECORD_BYTES) & (not is_last)
    unfinished = spans.filter(goes_on).select("first", last=pl.lit(len(lines), pl.Int64), holds_rows=False)
    spans = _mark_ambiguous(spans.filter(~goes_on & (high > low)), lines, dialect)
    return pl.concat([spans, unfinished], how="diagonal").sort("first")


def _mark_ambiguous(spans: pl.DataFrame, lines: pl.Series, dialect: Dialect) -> pl.DataFrame:
    """Mark the runs that hold lines that look like rows, and drop those of them that are no well-formed record."""
    time, first, last = dialect.time_field, pl.col("first"), pl.col("last")
    like_a_row = dialect.line_with(time, dialect.time) if time else f"^{dialect.row(f'[^{dialect.sep}]*')}"
    # A record's own time is on its first line or, if the text comes before it, on its last.
    others = pl.int_ranges(first, last) + int(not time or dialect.is_before_text(time))
    found = spans.select("first", line=others).explode("line")
    with_rows = found["first"].filter(lines[found["line"]].str.contains(like_a_row))
    ambiguous = spans.filter(first.is_in(with_rows.implode()))
    if not time:  # then the last line of any record may have all the cells
        ambiguous = ambiguous.filter(lines[ambiguous["first"]].str.contains(like_a_row))
    if ambiguous.is_empty():
        return spans.with_columns(holds_rows=False)
    whole = pl.Series([lines[start : end + 1].str.join("").item() for start, end in ambiguous["first", "last"].rows()])
    has_two_ends = (ambiguous["ends"] > 1) | _is_well_formed(lines[ambiguous["first"]], dialect)
    kept = ambiguous.with_columns(holds_rows=True, has_two_ends=has_two_ends)
    clear = spans.join(ambiguous, on="first", how="anti").with_columns(holds_rows=False)
    return pl.concat([clear, kept.filter(_is_well_formed(whole, dialect) | (ambiguous["ends"] > 1))], how="diagonal")


def _starts(spans: pl.DataFrame, count: int) -> np.ndarray:
    """The lines that start a record, when each run is one record unless it starts inside an earlier one."""
    is_start, end = np.ones(count, bool), -1
    for first, last in zip(spans["first"].to_list(), spans["last"].to_list(), strict=True):
        if first > end:
            is_start[first + 1 : last + 1], end = False, last
    return np.flatnonzero(is_start)


def _is_quoted(records: pl.Series, dialect: Dialect) -> bool | None:
    """Whether the file's writer quotes cells, or None if that is unclear. Each author has one vote.

    A writer that quotes never leaves a stray quote. One that does not can be made to seem so, but not by one author.
    """
    if dialect.quoting != "auto" or dialect.is_header_quoted:
        return True
    records = records.filter(records.str.contains('"', literal=True))
    is_sound, sep = _is_well_formed(records, dialect), dialect.sep
    needs_no_quotes = records.str.contains(rf"""^{dialect.row(f'"?[^"{sep}]*"?')}$""")
    needs_no_quotes &= records.str.count_matches("\n") == 1
    author = next((field for field in ("user_id", "user_name", "contributor") if field in dialect.header.columns), None)
    authors = records.str.strip_chars_end("\r\n")
    authors = authors.str.extract(dialect.line_with(author, f"([^{sep}]*)")) if author else authors
    quoted = authors.filter(is_sound & ~needs_no_quotes).drop_nulls().n_unique()
    stray = authors.filter(~is_sound).drop_nulls().n_unique()
    if dialect.header.is_verbatim:  # such texts reach no release, so the likelier reading will do
        return quoted >= stray
    return True if quoted > stray + 1 else False if stray >= max(quoted, 1) else None


def _is_well_formed(records: pl.Series, dialect: Dialect) -> pl.Series:
    return records.str.contains(rf"^{dialect.row(f' *{dialect.cell()} *')}{dialect.sep}*\r*\n$")


def _pieces(data: bytes, bounds: np.ndarray) -> pl.Series:
    return pl.Series(slices(data, bounds).view(pa.large_string()))
