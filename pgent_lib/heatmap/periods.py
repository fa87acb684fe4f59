"""The periods of a series of sensor maps. Who contributed when is private, so they cannot follow the readings."""

import datetime as dt

import polars as pl

from pgent_lib.core import slots
from pgent_lib.core.errors import PgentError
from pgent_lib.counts.periods import SLOTS, first_slot
from pgent_lib.heatmap.series import Series

MAX_PERIODS = 10_000
_EPOCH = dt.date(1970, 1, 1)


def list_periods(series: Series, slot_numbers: pl.Series, open_slot: int) -> list[range]:
    """The slot numbers of each period that closed before `open_slot`, whether or not anyone contributed to it.

    A missing map would tell that nobody was there, so only the two ends can follow the data, where no date is stated.
    `all` never looks at the data: it runs from 1970 to the open slot.
    """
    first = first_slot(series.first_day) if series.first_day else None
    last = first_slot(series.last_day) + slots.SLOTS_PER_DAY - 1 if series.last_day else None
    if series.period == "all":
        period = range(first_slot(_EPOCH) if first is None else first, open_slot if last is None else last + 1)
        return [period] if period and period.stop <= open_slot else []

    known = slot_numbers.filter(slot_numbers < open_slot).unique().to_list()
    first = min(known, default=open_slot) if first is None else first
    last = max(known, default=first - 1) if last is None else last
    size = SLOTS[series.period]
    starts = range(first // size * size, min(last, open_slot - size) + 1, size) if first <= last else range(0)
    if len(starts) > MAX_PERIODS:
        raise PgentError(
            f"That would be {len(starts):,} maps, and the limit is {MAX_PERIODS:,}. "
            "State the dates with --from and --to, or choose a longer --period."
        )
    return [range(start, start + size) for start in starts]


def assign_periods(rows: pl.DataFrame, periods: list[range]) -> pl.DataFrame:
    """The rows whose `slot_number` lies in one of the periods, with that period's first slot number as `start`."""
    bounds = pl.DataFrame(
        [(period.start, period.stop) for period in periods], {"start": int, "stop": int}, orient="row"
    )
    number = pl.col("slot_number")
    found = rows.select(number).unique().sort(number).join_asof(bounds.sort("start"), left_on=number, right_on="start")
    return rows.join(found.filter(number < pl.col("stop")).drop("stop"), on=number)
