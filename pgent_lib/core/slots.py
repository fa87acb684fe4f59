"""Four-hour slots, named by their local start: 02, 06, 10, 14, 18 and 22 h.

A slot's *number* counts slots on the wall clock, so a day is always 6 and a week 42, whatever daylight saving does.
"""

import datetime as dt
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo

CRON = "0 2,6,10,14,18,22 * * *"
SLOT = dt.timedelta(hours=4)
SLOTS_PER_DAY = 6
SLOTS_PER_WEEK = 42
ORIGIN = dt.datetime(1969, 12, 29, 2)  # a Monday's first slot
_EPOCH, _MICROSECOND = dt.datetime(1970, 1, 1), dt.timedelta(microseconds=1)


def number_of(slot: dt.datetime) -> int:
    return (slot - ORIGIN) // SLOT


def number_from_epoch(microseconds: Any) -> Any:
    """Convert wall-clock microseconds since 1970 to a slot number. Works on Polars and DuckDB expressions."""
    return (microseconds - (ORIGIN - _EPOCH) // _MICROSECOND) // (SLOT // _MICROSECOND)


def first_of_week(number: Any) -> Any:
    """Works on a slot number, or on an array of them."""
    return number - number % SLOTS_PER_WEEK


def week_of(slot: dt.datetime) -> dt.datetime:
    """Monday 02:00 of the slot's week."""
    return ORIGIN + first_of_week(number_of(slot)) * SLOT


@cache
def start_of(number: int, zone: str) -> dt.datetime:
    """The instant, in UTC, at which a slot starts.

    As in Dagster's partitions, a repeated 02:00 means the second one and a skipped 02:00 means the moment of the jump.
    """
    wall = (ORIGIN + number * SLOT).replace(tzinfo=ZoneInfo(zone))
    return max(wall.replace(fold=fold).astimezone(dt.UTC) for fold in (0, 1))


@cache
def name_of(number: int, zone: str) -> dt.datetime:
    """The slot's local start, as stored in every `slot` column."""
    return start_of(number, zone).astimezone(ZoneInfo(zone)).replace(tzinfo=None)


def number_at(instant: dt.datetime, zone: str) -> int:
    """The slot that holds an instant."""
    number = number_of(instant.astimezone(ZoneInfo(zone)).replace(tzinfo=None))
    return number if start_of(number, zone) <= instant else number - 1
