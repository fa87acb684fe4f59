"""Recognises a table's header row and, in a text file, its separator and quoting."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from pgent_lib.core.errors import PgentError
from pgent_lib.reading.columns import Subject, match_columns, missing_fields, require_fields
from pgent_lib.reading.delimited import numbered_rows
from pgent_lib.reading.settings import ReadingSettings

TITLE_ROWS = 50  # how far down the header may be

_SEPARATORS = ",;\t|"
_QUOTINGS: tuple[dict[str, Any], ...] = (
    {},  # the standard: quotes are doubled
    {"escapechar": "\\"},  # Spark, MySQL
    {"quoting": csv.QUOTE_NONE},  # fields joined by hand
)


@dataclass(frozen=True)
class Header:
    row: int  # from 0
    cells: list[str]
    positions: dict[str, int]  # of each field's column

    def check(self, subject: Subject) -> None:
        if not self.positions:
            raise PgentError(
                f"it is not a file of {subject.noun}: it is not JSON, and no row names columns such as "
                f"{', '.join(subject.required)}. Add a header row, or name the columns under [reading] in pgent.toml."
            )
        require_fields(self.positions, subject)
        names = Counter(self.cells)
        if twice := [field for field, position in self.positions.items() if names[self.cells[position]] > 1]:
            raise PgentError(f"two columns have the same name and could hold {twice[0]}. Rename or remove one.")


def find_header(rows: list[list[str]], subject: Subject, settings: ReadingSettings) -> Header:
    """The first of the top rows that names the most fields."""
    best = Header(0, [], {})
    for number, cells in enumerate(rows[:TITLE_ROWS]):
        found = match_columns(cells, subject, settings)
        if len(found) > len(best.positions):
            best = Header(number, cells, {field: cells.index(column) for field, column in found.items()})
            if not missing_fields(found, subject):
                break
    return best


def find_dialect(head: str, subject: Subject, settings: ReadingSettings) -> tuple[dict[str, Any], Header]:
    """Options for `csv.reader`: the separator that gives the best header, and the quoting that breaks fewest rows."""
    dialects = [{"delimiter": separator, "skipinitialspace": True, "strict": True} for separator in _SEPARATORS]
    headers = [find_header(list(islice(_rows(head, dialect), TITLE_ROWS)), subject, settings) for dialect in dialects]
    dialect, header = max(zip(dialects, headers, strict=True), key=lambda pair: len(pair[1].positions))
    quotings = [dialect | quoting for quoting in _QUOTINGS]
    return max(quotings, key=lambda quoting: _whole_rows(head, quoting, header)), header


def _whole_rows(head: str, dialect: dict[str, Any], header: Header) -> int:
    """Rows as wide as the header. One that still has a cell wrapped in quotes was written with quoting after all."""
    rows = (row for row in _rows(head, dialect) if len(row) == len(header.cells))
    return sum("quoting" not in dialect or not any(cell[:1] == cell[-1:] == '"' for cell in row) for row in rows)


def _rows(head: str, dialect: dict[str, Any]) -> Iterator[list[str]]:
    return (cells or [] for _, cells in numbered_rows(io.StringIO(head, newline=""), dialect))
