"""What the parsers of values share."""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl

# What tools write for an absent value.
_BLANKS = ["", "na", "n/a", "#n/a", "nan", "<na>", "nat", "null", "none", "\\n", "-"]


class Parsed(NamedTuple):
    values: pl.Series
    faults: dict[str, pl.Series]  # each reason for rejection, with the mask of its rows


def is_absent(cells: pl.Series) -> bool:
    return cells.null_count() == len(cells)


def as_text(cells: pl.Series) -> pl.Series:
    """Trimmed, and null where blank."""
    text = cells.cast(pl.String).str.strip_chars()
    return mend(text, text.str.len_bytes() <= 4, lambda short: short.set(short.str.to_lowercase().is_in(_BLANKS), None))


def mend(values: pl.Series, where: pl.Series, change: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Apply a costly change to the few rows that need it."""
    rows = where.arg_true()
    return values.clone().scatter(rows, change(values.gather(rows))) if len(rows) else values
