"""Recognises a table's header row and, in a text file, its separator and quoting."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Literal

from pgent_lib.core.errors import PgentError
from pgent_lib.reading.columns import Subject, match_columns, missing_fields, require_fields
from pgent_lib.reading.limits import MAX_COLUMNS, MAX_RECORD_BYTES
from pgent_lib.reading.settings import ReadingSettings
from pgent_lib.reading.sources import NothingToRead

TITLE_ROWS = 50  # how far down the header may be
SAMPLE_ROWS = 200

LIKE_A_TIME = r"\d:\d\d|\d[-/.]\d\d?[-/.]\d|\b1\d{9}(?:\d{3})?\b"

_SEPARATORS = ",;\t|"

csv.field_size_limit(MAX_RECORD_BYTES)


@dataclass(frozen=True)
class Header:
    row: int  # from 0
    cells: list[str]
    columns: dict[str, str]  # of each field

    @property
    def positions(self) -> dict[str, int]:
        return {field: self.cells.index(column) for field, column in self.columns.items()}

    def check(self, subject: Subject) -> None:
        if not self.columns:
            raise NothingToRead(
                f"it is not a file of {subject.noun}: it is not JSON, and no row names columns such as "
                f"{', '.join(subject.required)}. Add a header row, or name the columns under [reading] in pgent.toml."
            )
        require_fields(self.columns, subject)
        if len(self.cells) > MAX_COLUMNS:
            raise PgentError(f"it has over {MAX_COLUMNS:,} columns. Remove those that are not needed.")
        names = Counter(self.cells)
        if twice := [field for field, column in self.columns.items() if names[column] > 1 and field in subject.vital]:
            raise PgentError(f"two columns have the same name and could hold {twice[0]}. Rename or remove one.")


@dataclass(frozen=True)
class Dialect:
    separator: str
    # `escaped` is Spark's, MySQL's and R's \". `unseen`: no cell at the top needed quotes. `none`: they are text.
    quoting: Literal["doubled", "escaped", "unseen", "none"]
    header: Header
    first_line: int  # of the rows, from 1
    sample: list[list[str]]


def find_header(rows: Iterable[list[str]], subject: Subject, settings: ReadingSettings) -> Header:
    """The first of the top rows that names the most fields."""
    best = Header(0, [], {})
    for number, cells in enumerate(islice(rows, TITLE_ROWS)):
        found = match_columns(cells, subject, settings)
        if len(found) > len(best.columns):
            best = Header(number, cells, found)
            if not missing_fields(found, subject):
                break
    return best


def find_dialect(lines: list[str], subject: Subject, settings: ReadingSettings) -> Dialect:
    """The separator that gives the best header, and the quoting that the rows under it show."""
    headers = {}
    for separator in _SEPARATORS:
        from_each_line = (next(rows_of(lines[at : at + TITLE_ROWS], separator), []) for at in range(len(lines)))
        headers[separator] = find_header(from_each_line, subject, settings)
    separator = max(headers, key=lambda separator: len(headers[separator].columns))
    header = headers[separator]
    end = header.row + 1 + "".join(header.cells).count("\n")
    doubled, escaped = (list(islice(rows_of(lines[end:], separator, escapechar=e), SAMPLE_ROWS)) for e in (None, "\\"))
    if _has_row_names(doubled, header):
        header = replace(header, cells=["", *header.cells])
    whole = [sum(len(row) == len(header.cells) for row in rows) for rows in (doubled, escaped)]
    text, edge = "".join(lines[header.row :]), re.escape(separator)
    if '\\"' in text and whole[1] > whole[0]:
        return Dialect(separator, "escaped", header, end + 1, escaped)
    if re.search(rf'(?m)(?:^|{edge})"[^"\n{edge}]*+(?:(?:{edge}|"")(?:[^"\n]|"")*+"(?:{edge}|\r?$)|"{edge}")', text):
        return Dialect(separator, "doubled", header, end + 1, doubled)
    is_joined_by_hand = separator == "\t" and '"' not in lines[header.row] and re.search(r'[^\t\n"]"[^\t\r\n"]', text)
    return Dialect(separator, "none" if is_joined_by_hand else "unseen", header, end + 1, doubled)


def rows_of(lines: Iterable[str], separator: str, **options: Any) -> Iterator[list[str]]:
    """A row whose quoting is broken comes out empty."""
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True, **options)
    while True:
        row: list[str] | None = []
        with suppress(csv.Error):
            row = next(rows, None)
        if row is None:
            return
        yield row


def _has_row_names(rows: list[list[str]], header: Header) -> bool:
    """R's write.table starts each row with its number, and gives that column no header cell."""
    rows = [row for row in rows if row]
    numbered = [row for row in rows if len(row) == len(header.cells) + 1 and row[0].isdecimal() and len(row[0]) < 10]
    is_usual = len({row[0] for row in numbered}) > 0.9 * len(rows)
    # Otherwise the first cell may be an id, and the surplus a separator in the text or at the end of the line.
    time = header.positions.get("time", 0)
    is_shifted = not any(re.search(LIKE_A_TIME, row[time]) and "time" in header.columns for row in numbered[:1])
    return is_usual and is_shifted and any(row[-1] for row in numbered)
