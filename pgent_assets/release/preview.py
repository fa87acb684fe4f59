"""What a release is about to do, and the mistakes that are evident in it. It is exact and private."""

import datetime as dt
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import polars as pl

from pgent_assets.release.proposal import Proposal
from pgent_lib.catalog.table import MICRO
from pgent_lib.core import boxes, slots
from pgent_lib.core.errors import PgentError
from pgent_lib.places.city import zone_of
from pgent_lib.privacy import budget
from pgent_lib.privacy.settings import PrivacySettings, micros
from pgent_lib.settings import Settings

WRONG_ZONE = dt.timedelta(hours=3)
NOTHING_NEW = "Nothing new to draw, and nobody is charged: all that can be released of this is released already."


@dataclass(frozen=True)
class Preview:
    lines: list[str]
    mistakes: list[str]
    periods: Sequence[range]
    cost: int
    people: int  # who are charged

    def refuse_mistakes(self, to_override: str) -> None:
        if self.mistakes:
            raise PgentError(f"Nothing was released. {' '.join(self.mistakes)} To release it as it is, {to_override}.")


# It shows a preview, or that there is nothing new, and raises unless the release may go on.
Confirm = Callable[[Preview | None], None]


def preview_of(
    proposal: Proposal, turns: pl.DataFrame, paid: pl.DataFrame, charges: pl.DataFrame, settings: Settings
) -> Preview:
    joined = set(paid["start"].unique()).difference(period.start for period in proposal.periods)
    periods = sorted(
        [*proposal.periods, *(range(start, start + 1) for start in joined)], key=lambda period: period.start
    )
    cost = paid.select(pl.max("cost")).item() or micros(proposal.epsilon)
    review = proposal.review(paid)
    people, everyone = paid["account"].n_unique(), turns["account"].n_unique()
    after = pl.concat([charges, paid.select(charges.columns)], how="vertical_relaxed")
    lines = {
        "Dates": f"{_dates(periods)}, in {len(periods):,} period{'s' * (len(periods) != 1)}",
        "Area": f"{boxes.spelled(proposal.box)} (W,S,E,N), which keeps {zone_of(proposal.box)} time",
        "Time zone": proposal.zone,
        "Epsilon": f"{cost / MICRO:g} for each person and period",
        "People": f"{people:,} charged; {everyone - people:,} left out with no budget"
        + (
            f"; {len(paid) / len(turns):.0%} of their periods are paid for" if people and len(paid) < len(turns) else ""
        ),
        "Highest total": f"epsilon {_most(after, 'account'):g} for one person, over all releases; "
        f"{_most(budget.by_week(after), 'account', 'week'):g} in one week, of {settings.privacy.weekly_budget:g}",
        **review.lines,
    }
    mistakes = [*_wrong_zone(proposal, periods[-1][-1])]
    mistakes += [_unpayable(proposal, settings.privacy)] if everyone and not people else review.mistakes
    title = f"About to release, into {proposal.file}.duckdb: {proposal.subject}."
    text = [
        title,
        *(f"  {label:<15}{line}" for label, line in lines.items()),
        "This preview is exact, so keep it private.",
    ]
    return Preview(text, mistakes, periods, cost, people)


def _dates(periods: Sequence[range]) -> str:
    first, last = (slots.ORIGIN + number * slots.SLOT for number in (periods[0][0], periods[-1][-1]))
    return f"everything up to {last:%Y-%m-%d}" if first.year <= 1970 else f"{first:%Y-%m-%d} to {last:%Y-%m-%d}"


def _most(charges: pl.DataFrame, *key: str) -> float:
    return (charges.group_by(key).agg(pl.sum("cost")).select(pl.max("cost")).item() or 0) / MICRO


def _wrong_zone(proposal: Proposal, slot: int) -> Iterator[str]:
    instant, local = slots.start_of(slot, "UTC"), zone_of(proposal.box)
    stated, there = (instant.astimezone(ZoneInfo(zone)).replace(tzinfo=None) for zone in (proposal.zone, local))
    if (apart := abs(stated - there)) >= WRONG_ZONE:
        yield (
            f"The time zone {proposal.zone} is {apart.total_seconds() / 3600:g} hours from the area's, {local}. "
            "Correct --timezone or the box, and check latitude and longitude for a swap or a missing sign."
        )


def _unpayable(proposal: Proposal, privacy: PrivacySettings) -> str:
    if proposal.epsilon > privacy.most_for_one_release:
        cause = f"it is more than the budget of {privacy.most_for_one_release:g}. Lower it"
    else:
        draws = " or their draws" * proposal.is_draw
        cause = f"earlier releases used up their budget{draws}. Lower epsilon, or choose other dates"
    return f"Nobody can pay epsilon {proposal.epsilon:g}: {cause}, or raise the limit with --set."
