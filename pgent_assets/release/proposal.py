"""What a kind of release hands to the accountant."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from pgent_lib.catalog.table import Database, Table
from pgent_lib.core.boxes import Edges
from pgent_lib.privacy.terms import Guarantee

if TYPE_CHECKING:
    from pgent_lib.counts.areas import Areas


class Review(NamedTuple):
    """A kind's own part of the preview. It is exact and private."""

    lines: Mapping[str, str]  # by label; the error to expect belongs under "Error"
    mistakes: Sequence[str] = ()  # each a cause and its remedy


@dataclass(frozen=True)
class Proposal:
    """Making one must change nothing. `measure` yields the ledger's new rows.

    Under the guarantee `author`, its epsilon joins the public total. Under the others it has `turns`, a row for each
    person and period as `budget.turns_in` makes them. `review` and `measure` are then given the turns that can be paid,
    and `measure` must use nobody else's data.
    """

    subject: str  # in words, for the preview and the terms
    periods: Sequence[range]  # the slot numbers of each period that was never released
    zone: str
    box: Edges
    review: Callable[[pl.DataFrame], Review]
    measure: Callable[[pl.DataFrame], Iterable[tuple[Table, pl.DataFrame]]]
    epsilon: float
    guarantee: Guarantee
    turns: pl.DataFrame = field(default_factory=pl.DataFrame)
    purpose: str = ""  # the turns' name in `charges`
    inputs: str | None = None  # its public inputs, in words
    series: str = ""  # its name, for a kind that has several
    areas: "Areas | None" = None  # to be stored for later use
    has_free_rows: bool = False  # `measure` has rows to add even if nobody pays

    @property
    def file(self) -> Database:
        return "restricted" if self.guarantee == "slot" else "public"
