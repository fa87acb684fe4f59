"""The home's slots as Dagster partitions."""

import datetime as dt
from typing import Any

import dagster as dg
from dagster._core.execution.context.metadata_logging import AssetMetadataHandle

from pgent_assets.home.paths import Home
from pgent_lib.core import slots

KEY_FORMAT = "%Y-%m-%d-%H:%M"
LIVE_SLOTS = slots.SLOTS_PER_WEEK  # an archive that ends this close to now is still growing


def slot_partitions(home: Home) -> dg.TimeWindowPartitionsDefinition:
    """From the archive's first slot to its last. A home without data shows the last day."""
    span = home.read_span()
    zone = span.get("zone", "UTC")
    now = slots.number_at(dt.datetime.now(dt.UTC), zone)
    start, stop = span.get("start", now - slots.SLOTS_PER_DAY), span.get("stop", now)
    return dg.TimeWindowPartitionsDefinition(
        cron_schedule=slots.CRON,
        timezone=zone,
        fmt=KEY_FORMAT,
        start=key_of(start, zone),
        end=None if stop > now - LIVE_SLOTS else key_of(stop, zone),
    )


def key_of(number: int, zone: str) -> str:
    return slots.name_of(number, zone).strftime(KEY_FORMAT)


def numbers_in(keys: dg.PartitionKeyRange) -> list[int]:
    first, last = (slots.number_of(dt.datetime.strptime(key, KEY_FORMAT)) for key in (keys.start, keys.end))
    return list(range(first, last + 1))


def describe_partitions(context: dg.AssetExecutionContext, metadata: dict[str, dict[str, Any]]) -> None:
    """`context.add_asset_metadata` for many partitions. Each call of that lists and copies the whole range."""
    accumulated = context.get_step_execution_context()._metadata_accumulator.per_output_metadata
    for key, entries in metadata.items():
        accumulated[AssetMetadataHandle(asset_key=context.asset_key, partition_key=key)] = entries  # type: ignore[index]
