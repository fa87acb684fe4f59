"""Periods: runs of whole slots, known by the number of the first. Days start at 02:00, and weeks on Monday."""

import datetime as dt
from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from pgent_lib.core import slots
from pgent_lib.core.errors import PgentError

Period = Literal["slot", "day", "week", "all"]
PERIODS: tuple[Period, ...] = get_args(Period)
SLOTS = {"slot": 1, "day": slots.SLOTS_PER_DAY, "week": slots.SLOTS_PER_WEEK}


def asked_periods(
    period: Period, first_day: dt.date | None, last_day: dt.date | None, archive: Sequence[int]
) -> list[range]:
    """The archive's periods that overlap the dates. A missing date is that of its first or last slot."""
    if not archive:
        raise PgentError("No slot of the archive has ended yet. Try again once one has.")
    span = span_of(first_day or day_of(archive[0]), last_day or day_of(archive[-1]))
    if not (inside := [slot for slot in archive if slot in span]):
        covered = dates(*(slots.ORIGIN + number * slots.SLOT for number in (archive[0], archive[-1] + 1)))
        raise PgentError(f"The archive has nothing on those dates. It covers {covered}.")
    if period == "all":
        return [span]
    size = SLOTS[period]
    return [range(start, start + size) for start in sorted({slot // size * size for slot in inside})]


def periods_between(period: Period, first_day: dt.date, last_day: dt.date) -> list[range]:
    """Every period that overlaps the dates, whether or not anyone posted in it."""
    span = span_of(first_day, last_day)
    if period == "all":
        return [span]
    size = SLOTS[period]
    return [range(start, start + size) for start in range(span.start // size * size, span.stop, size)]


def span_of(first_day: dt.date, last_day: dt.date) -> range:
    """The slots of those days."""
    return range(first_slot(first_day), first_slot(last_day) + slots.SLOTS_PER_DAY)


def are_partial(periods: Sequence[range], span: range) -> np.ndarray:
    """Which periods reach beyond the span."""
    return np.array([period.start < span.start or period.stop > span.stop for period in periods], bool)


def with_neighbours(asked: Sequence[range], archive: Sequence[int], most: int) -> list[range]:
    """The periods, and the nearest others of the archive. A run of days has the same days of other weeks."""
    first, size = asked[0].start, len(asked[0])
    step = size if size in SLOTS.values() else -(-size // slots.SLOTS_PER_WEEK) * slots.SLOTS_PER_WEEK
    starts = {slot - (slot - first) % step for slot in archive if (slot - first) % step < size}
    others = sorted(starts - {period.start for period in asked}, key=lambda at: max(first - at, at - asked[-1].start))
    neighbours = (range(start, start + size) for start in others[: most - len(asked)])
    return sorted([*asked, *neighbours], key=lambda period: period.start)


def period_of(slot_numbers: ArrayLike, periods: Sequence[range]) -> np.ndarray:
    """The index of each slot's period, or -1. The periods are in order."""
    numbers = np.asarray(slot_numbers, np.int64)
    index = np.searchsorted([period.start for period in periods], numbers, "right") - 1
    return np.where(numbers < np.array([*(period.stop for period in periods), 0])[index], index, -1)


def bounds_of(periods: Sequence[range], zone: str) -> pl.DataFrame:
    """Each period's `start` and `until` in local time."""
    ends = [(slots.name_of(period.start, zone), slots.name_of(period.stop, zone)) for period in periods]
    return pl.DataFrame(ends, dict.fromkeys(("start", "until"), pl.Datetime("us")), orient="row")


def periods_in(bounds: pl.DataFrame) -> list[range]:
    """The inverse of `bounds_of`."""
    return [range(slots.number_of(start), slots.number_of(until)) for start, until in bounds["start", "until"].rows()]


def day_of(slot: int) -> dt.date:
    return (slots.ORIGIN + slot * slots.SLOT).date()


def first_slot(day: dt.date) -> int:
    return slots.number_of(dt.datetime.combine(day, slots.ORIGIN.time()))


def describe(period: str, start: dt.datetime, until: dt.datetime) -> str:
    """One period, in words."""
    if period == "all":
        return dates(start, until) if start.year > 1970 else "All time"
    day = f"{start.day} {start:%b %Y}"
    return {"slot": f"{start:%a} {day}, {start:%H:%M}", "day": f"{start:%a} {day}", "week": f"Week of {day}"}[period]


def dates(start: dt.datetime, until: dt.datetime) -> str:
    """The days from one slot's start to another's, which is excluded."""
    days = dict.fromkeys(f"{day.day} {day:%b %Y}" for day in (start, until - slots.SLOT))
    return " to ".join(days)
