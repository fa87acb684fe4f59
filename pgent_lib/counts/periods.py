"""Periods: runs of whole slots, known by the number of the first. Days start at 02:00, and weeks on Monday."""

import datetime as dt
from collections.abc import Sequence
from typing import Literal

import numpy as np

from pgent_lib.core import slots

Period = Literal["slot", "day", "week", "all"]
SLOTS = {"slot": 1, "day": slots.SLOTS_PER_DAY, "week": slots.SLOTS_PER_WEEK}


def slots_of_days(first_day: dt.date | None, last_day: dt.date | None, archive: Sequence[int]) -> range:
    """The slots of the dates, both included. A missing date is that of the archive's first or last slot."""
    day = slots.SLOTS_PER_DAY
    first = first_slot(first_day) if first_day else archive[0] // day * day
    return range(first, (first_slot(last_day) if last_day else archive[-1] // day * day) + day)


def periods_over(period: Period, span: range, archive: Sequence[int]) -> list[range]:
    """The periods that hold a slot of the archive within the span. `all` is the span itself."""
    inside = [slot for slot in archive if slot in span]
    if period == "all":
        return [span] if inside else []
    size = SLOTS[period]
    return [range(start, start + size) for start in sorted({slot // size * size for slot in inside})]


def period_of(slot_numbers: np.ndarray, periods: Sequence[range]) -> np.ndarray:
    """The index of each slot's period, or -1. The periods are in order."""
    index = np.searchsorted([period.start for period in periods], slot_numbers, "right") - 1
    return np.where(slot_numbers < np.array([*(period.stop for period in periods), 0])[index], index, -1)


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
