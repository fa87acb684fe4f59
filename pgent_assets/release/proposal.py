"""A proposed release, as the accountant takes it, and its private preview."""

import datetime as dt
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple
from zoneinfo import ZoneInfo

import polars as pl

from pgent_lib.catalog.table import Database, Table
from pgent_lib.core import boxes, slots
from pgent_lib.core.boxes import Edges
from pgent_lib.core.errors import PgentError
from pgent_lib.places.city import zone_of
from pgent_lib.privacy.terms import PROTECTS_A_POST, Guarantee
from pgent_lib.settings import micros

if TYPE_CHECKING:
    from pgent_lib.counts.areas import Areas


WRONG_ZONE = dt.timedelta(hours=3)
NOTHING_NEW = "There is nothing new to draw, and nobody is charged."


class Review(NamedTuple):
    """The lines that one kind of release adds to its preview, and the mistakes that it sees."""

    lines: Mapping[str, str]  # by label; the error to expect belongs under "Error"
    mistakes: Sequence[str] = ()  # each a cause and its remedy


@dataclass(frozen=True)
class Proposal:
    """A release that is not yet paid for. Making one must change nothing. `measure` yields the ledger's new rows.

    Under the guarantee `author`, its epsilon joins the public total. Under the others, `due` has a row for each
    author-period to charge. `review` and `measure` are then given the rows that can be paid, and `measure` must use
    nobody else's data.
    """

    subject: str  # in words, for the preview and the terms
    periods: Sequence[range]  # the slot numbers of each period that was never released
    zone: str
    box: Edges | None  # None in a region's home
    review: Callable[[pl.DataFrame], Review]
    measure: Callable[[pl.DataFrame], Iterable[tuple[Table, pl.DataFrame]]]
    epsilon: float
    guarantee: Guarantee
    due: pl.DataFrame = field(default_factory=pl.DataFrame)
    purpose: str = ""  # its name in `charges`
    inputs: str | None = None  # its public inputs, in words
    series: str = ""  # its name, for a kind that has several
    areas: "Areas | None" = None  # to be stored for later use
    has_free_rows: bool = False  # `measure` has rows to add even if nobody pays
    posts_without_author: int = 0  # the accountant counts them

    @property
    def file(self) -> Database:
        return "restricted" if self.guarantee == "slot" else "public"


@dataclass(frozen=True)
class Preview:
    lines: list[str]
    mistakes: list[str]
    periods: Sequence[range]
    cost: int

    def refuse_mistakes(self, to_override: str) -> None:
        if self.mistakes:
            raise PgentError(f"Nothing was released. {' '.join(self.mistakes)} To release it as it is, {to_override}.")


# It shows a preview, or that there is nothing new, and raises unless the release may go on.
Confirm = Callable[[Preview | None], None]


def preview_of(proposal: Proposal, paid: pl.DataFrame, cost: dict[str, str], unpayable: str | None = None) -> Preview:
    """Write the preview. `cost` has the accountant's lines, and `unpayable` says why nobody can pay."""
    joined = set(paid["start"].unique() if len(paid) else ()).difference(period.start for period in proposal.periods)
    periods = sorted(
        [*proposal.periods, *(range(start, start + 1) for start in joined)], key=lambda period: period.start
    )
    review = proposal.review(paid)
    lines = {
        "Dates": f"{_dates(periods)}, in {len(periods):,} period{'s' * (len(periods) != 1)}",
        "Area": proposal.box and f"{boxes.spelled(proposal.box)} (W,S,E,N), which keeps {zone_of(proposal.box)} time",
        "Time zone": proposal.zone,
        **cost,
        **(
            {"Protects": f"{PROTECTS_A_POST}, since some posts have no author"} if proposal.posts_without_author else {}
        ),
        **review.lines,
    }
    text = [
        f"About to release, into {proposal.file}.duckdb: {proposal.subject}.",
        *(f"  {label:<15}{line}" for label, line in lines.items() if line),
        "This preview is exact, so keep it private.",
    ]
    mistakes = [*_wrong_zone(proposal, periods[-1][-1]), *([unpayable] if unpayable else review.mistakes)]
    if proposal.posts_without_author:
        mistakes.append(
            f"{proposal.posts_without_author:,} posts have no author id, so someone who wrote many of them is "
            "protected far less than the epsilon says. Read an export that has their authors."
        )
    return Preview(text, mistakes, periods, cost_of(proposal, paid))


def cost_of(proposal: Proposal, paid: pl.DataFrame) -> int:
    """The highest epsilon that anyone pays for a period, in millionths. Late authors pay their slot's own."""
    return int(paid["cost"].to_numpy().max()) if len(paid) else micros(proposal.epsilon)


def _dates(periods: Sequence[range]) -> str:
    first, last = (slots.ORIGIN + number * slots.SLOT for number in (periods[0][0], periods[-1][-1]))
    return f"everything up to {last:%Y-%m-%d}" if first.year <= 1970 else f"{first:%Y-%m-%d} to {last:%Y-%m-%d}"


def _wrong_zone(proposal: Proposal, slot: int) -> Iterator[str]:
    if not proposal.box:  # a region can span many zones, and is often counted in UTC
        return
    instant, local = slots.start_of(slot, "UTC"), zone_of(proposal.box)
    stated, there = (instant.astimezone(ZoneInfo(zone)).replace(tzinfo=None) for zone in (proposal.zone, local))
    if (apart := abs(stated - there)) >= WRONG_ZONE:
        yield (
            f"The time zone {proposal.zone} is {apart.total_seconds() / 3600:g} hours from the area's, {local}. "
            "Correct --timezone or the box, and check latitude and longitude for a swap or a missing sign."
        )
