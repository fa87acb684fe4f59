"""Recognises a table's header row and, in a text file, its separator."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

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


def find_header(rows: Iterable[list[str]], subject: Subject, settings: ReadingSettings) -> Header:
    """The first of the top rows that names all the needed fields, or else the most."""
    best = Header(0, [], {})
    for number, cells in enumerate(islice(rows, TITLE_ROWS)):
        found = match_columns(cells, subject, settings)
        if not missing_fields(found, subject):
            return Header(number, cells, found)
        if len(found) > len(best.columns):
            best = Header(number, cells, found)
    return best


def find_separator(lines: list[str], subject: Subject, settings: ReadingSettings) -> tuple[str, Header]:
    """The separator that gives the first complete header, so that no text below it can pose as a better one."""
    headers, last_row = {}, TITLE_ROWS
    for separator in _SEPARATORS:
        from_each_line = (next(rows_of(lines[at : at + TITLE_ROWS], separator), []) for at in range(last_row + 1))
        header = find_header(from_each_line, subject, settings)
        row = TITLE_ROWS if missing_fields(header.columns, subject) else header.row
        headers[separator, row], last_row = header, min(row, last_row)
    separator, row = min(headers, key=lambda key: (key[1], -len(headers[key].columns)))
    return separator, headers[separator, row]


def rows_of(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """A row whose quoting is broken comes out empty."""
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        row: list[str] | None = []
        with suppress(csv.Error):
            row = next(rows, None)
        if row is None:
            return
        yield row
