"""The home's slots as Dagster partitions."""

import datetime as dt
import functools
from zoneinfo import ZoneInfo

import dagster as dg

from pgent_assets.home.paths import Home
from pgent_lib.core import slots

KEY_FORMAT = "%Y-%m-%d-%H:%M"
LIVE_SLOTS = slots.SLOTS_PER_WEEK  # an archive that ends this close to now is still growing


def slot_partitions(home: Home) -> dg.TimeWindowPartitionsDefinition:
    """From the archive's first slot to its last. A home without data shows the last day."""
    span = home.read_span()
    zone = span.get("zone", "UTC")
    now = slots.number_at(dt.datetime.now(dt.UTC), zone)
    edges = span.get("start", now - slots.SLOTS_PER_DAY), span.get("stop", now)
    # Not as keys, which cannot say which of two 02:00s is meant on the night that the clocks go back.
    start, end = (slots.start_of(edge, zone).astimezone(ZoneInfo(zone)) for edge in edges)
    return dg.TimeWindowPartitionsDefinition(
        cron_schedule=slots.CRON,
        timezone=zone,
        fmt=KEY_FORMAT,
        start=start,
        end=None if edges[1] > now - LIVE_SLOTS else end,
    )


@functools.cache
def key_of(number: int, zone: str) -> str:
    return slots.name_of(number, zone).strftime(KEY_FORMAT)


def numbers_in(keys: dg.PartitionKeyRange) -> list[int]:
    first, last = (slots.number_of(dt.datetime.strptime(key, KEY_FORMAT)) for key in (keys.start, keys.end))
    return list(range(first, last + 1))
