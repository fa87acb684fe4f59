"""What a kind of release hands to the accountant."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from pgent_lib.catalog import terms
from pgent_lib.catalog.table import Database, Table


class Review(NamedTuple):
    """A kind's own part of the preview. It is exact and private."""

    lines: Mapping[str, str]  # by label; the error to expect belongs under "Error"
    mistakes: Sequence[str] = ()  # each a cause and its remedy


@dataclass(frozen=True)
class Proposal:
    """Making one must change nothing, and its turns must follow from public facts alone.

    `turns` has a row for each person and period, as `budget.turns_in` makes them. `review` and `measure` are given the
    turns that can be paid, and `measure` must use nobody else's data. It yields the ledger's new rows.
    """

    purpose: str  # its name in `charges`
    subject: str  # in words, for the preview and the sheet
    periods: Sequence[range]  # the slot numbers of each period that was never released
    zone: str
    box: tuple[float, float, float, float]
    turns: pl.DataFrame
    review: Callable[[pl.DataFrame], Review]
    measure: Callable[[pl.DataFrame], Iterable[tuple[Table, pl.DataFrame]]]
    epsilon: float
    file: Database = "public"
    protects: str = terms.AUTHOR
    series: str = ""  # its name, for a kind that has several
    is_draw: bool = False  # each turn also takes one of `privacy.draws_per_author`
    has_free_rows: bool = False  # `measure` has rows to add even if nobody pays
