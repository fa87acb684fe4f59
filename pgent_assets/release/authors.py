"""The part of a preview that counts, crowd maps and topic maps share."""

from collections.abc import Sequence

import polars as pl

from pgent_assets.release.proposal import Review
from pgent_lib.counts import usability
from pgent_lib.counts.areas import Areas
from pgent_lib.counts.gathering import Gathered
from pgent_lib.counts.mechanism import standard_error
from pgent_lib.counts.periods import day_of
from pgent_lib.counts.question import Scope
from pgent_lib.counts.topics import about_entries
from pgent_lib.counts.weights import Regions

MOST_LEFT_OUT = 0.2  # of the turns; beyond it the busiest authors are missing from the later periods of each week
_EMPTY_BOX = "the box on those dates. Check --bbox WEST,SOUTH,EAST,NORTH, its signs"


def review_authors(
    gathered: Gathered,
    paid: pl.DataFrame,
    regions: Regions,
    periods: Sequence[range],
    scope: Scope,
    epsilon: float,
) -> Review:
    payers, error = gathered.only(paid, periods), standard_error(epsilon)
    found, typical = payers.authors_by_entry(periods), usability.typical_count(payers, regions, periods)
    lines = {"Topic": about_entries(found)} if found else {}
    lines["Error"] = f"about {error:.2g} authors in each count"
    if typical:
        lines["Error"] += f", or {error / typical:.0%} of a typical one, which is {typical:,.1f} located authors"
    if 0 < typical < usability.USABLE * error:
        ways = [*usability.longer_period(gathered, regions, scope.period, periods, error)]
        if isinstance(regions, Areas):
            ways += usability.larger_areas(gathered, regions, periods, error)
        usable = (
            f"For a usable error take {', or '.join(ways)}." if ways else "It takes more authors or a larger epsilon."
        )
        lines["Too fine"] = f"most counts will be lost in the noise. {usable}"
    turns = gathered.posters(periods).unique()
    if 0 < len(paid) < (1 - MOST_LEFT_OUT) * len(turns):
        lines["Budget"] = "many cannot pay for all their periods; a longer --period or a lower epsilon takes more in"
    if empty := len(periods) - turns["start"].n_unique():
        lines["Empty"] = f"{empty:,} of the periods hold no post, and posts that come later will not change them"
    first, last = day_of(periods[0][0]), day_of(periods[-1][-1])
    if first < (scope.first_day or first) or last > (scope.last_day or last):
        lines["Whole weeks"] = "a week is released whole, so the dates reach beyond --from or --to"

    if found and not any(found.values()):
        return Review(lines, ["Nobody mentions the topic. Check its spelling, or end a word with * for all its forms."])
    if not typical:
        where = "any of the areas on those dates. Check --by" if isinstance(regions, Areas) else _EMPTY_BOX
        return Review(lines, [f"Nobody is in {where}, and the dates."])
    return Review(lines)
