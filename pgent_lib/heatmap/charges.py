"""Who pays for which map. Only when a person contributed, and what they have spent, decide it."""

from typing import NamedTuple

import polars as pl

from pgent_lib.core import slots
from pgent_lib.core.errors import PgentError
from pgent_lib.heatmap.series import Series
from pgent_lib.privacy import budget
from pgent_lib.privacy.settings import PrivacySettings, micros

MAX_CHARGES = 50_000_000


class Bill(NamedTuple):
    charges: pl.DataFrame  # user_id, start, week, cost
    refused: pl.DataFrame  # user_id, start: who must be left out of which map


def charge(
    rows: pl.DataFrame, periods: list[range], series: Series, spending: pl.DataFrame, settings: PrivacySettings
) -> Bill:
    """A charge for each week of each period, to those who can pay for all its weeks.

    `rows` has `user_id`, `slot_number` and `start`. Earlier periods come first. A period without stated ends spans,
    for each person, the weeks from their own first row to their last: if anyone's rows could stretch it, one
    contributor could push many others over budget and out of the map.
    """
    week = pl.col("slot_number") // slots.SLOTS_PER_WEEK
    spans = rows.group_by("user_id", "start").agg(first=week.min(), last=week.max())
    if series.period == "all" and series.dates_stated and periods:
        first, last = (periods[0][end] // slots.SLOTS_PER_WEEK for end in (0, -1))
        spans = spans.with_columns(first=first, last=last)
    if (spans["last"] - spans["first"]).sum() > MAX_CHARGES:
        raise PgentError("The period spans too many weeks to charge everyone for each. Narrow --from and --to.")

    turns = spans.select("user_id", "start", week=pl.int_ranges("first", pl.col("last") + 1)).explode("week")
    turns = turns.with_columns(
        week=slots.ORIGIN + pl.col("week") * (slots.SLOT * slots.SLOTS_PER_WEEK),
        slot="start",
        cost=pl.lit(micros(series.epsilon), pl.Int64),
    )
    paid, person = budget.affordable(turns, spending, settings).drop("slot"), ["user_id", "start"]
    refused = turns.join(paid, on=[*person, "week"], how="anti").select(person).unique()
    return Bill(paid.join(refused, on=person, how="anti"), refused)
