"""What the parsers of values share."""

from collections.abc import Callable, Sized
from typing import NamedTuple

import polars as pl

# What tools write for an absent value.
_BLANKS = ["", "na", "n/a", "#n/a", "nan", "<na>", "nat", "null", "none", "\\n", "-"]
_NO = [spelled for word in ("false", "f", "no", "n", "0", "0.0") for spelled in (word, word.upper(), word.title())]


class Parsed(NamedTuple):
    values: pl.Series
    faults: dict[str, pl.Series]  # each reason for rejection, with the mask of its rows


def is_absent(cells: pl.Series) -> bool:
    return cells.null_count() == len(cells)


def nothing(like: Sized, dtype: pl.DataType | type[pl.DataType] = pl.String) -> pl.Series:
    """As many nulls."""
    return pl.repeat(None, len(like), dtype=dtype, eager=True)


def as_text(cells: pl.Series) -> pl.Series:
    """Trimmed, and null where blank."""
    text = cells.cast(pl.String)
    if is_absent(text):
        return text
    text = text.str.strip_chars()
    return mend(text, text.str.len_bytes() <= 4, lambda short: short.set(short.str.to_lowercase().is_in(_BLANKS), None))


def mend(values: pl.Series, where: pl.Series, change: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Apply a costly change to the few rows that need it."""
    rows = where.arg_true()
    return values.clone().scatter(rows, change(values.gather(rows))) if len(rows) else values


def on_distinct(cells: pl.DataFrame, parse: Callable[[pl.DataFrame], pl.DataFrame]) -> pl.DataFrame:
    """Parse each row once, for columns that repeat themselves."""
    if any(dtype.is_nested() for dtype in cells.dtypes):
        return parse(cells)
    filled = [column.name for column in cells if not is_absent(column)] or cells.columns[:1]
    firsts = cells.with_row_index("row").select(pl.first("row").over(filled)).to_series()
    rows = firsts.unique().sort()
    return parse(cells[rows])[rows.search_sorted(firsts)]


def member(objects: pl.Series, key: str) -> pl.Series:
    """A text in an object that is written in one cell, as JSON or as Python prints it."""
    found = objects.str.extract_groups(rf"""\b(?:{key})["']?\s*[:=]\s*u?(?:"([^"]+)"|'([^']+)')""")
    return found.struct[0].fill_null(found.struct[1])


def is_true(cells: pl.Series) -> pl.Series:
    """Null where blank. A mark may also be the thing itself, such as the id of what was reposted."""
    return ~as_text(cells).is_in(_NO)
