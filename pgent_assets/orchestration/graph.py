"""A home's asset graph: its assets, and its slots as their partitions."""

import datetime as dt
import functools
import importlib
import warnings
from collections.abc import Iterable
from zoneinfo import ZoneInfo

import dagster as dg

from pgent_assets.home.paths import Home
from pgent_assets.planning.stages import STAGES, Versions
from pgent_lib.catalog import GROUPS
from pgent_lib.core import slots
from pgent_lib.settings import Settings

warnings.filterwarnings("ignore", "Parameter `(backfill_policy|owners)`", dg.BetaWarning)

KEY_FORMAT = "%Y-%m-%d-%H:%M"
LIVE_SLOTS = slots.SLOTS_PER_WEEK  # an archive that ends this close to now is still growing
# The module of `assets` that defines each. A command imports only those that it runs, which saves it a second.
_SHARED = {"posts": "inputs", "places": "inputs"} | dict.fromkeys(
    ("mentions", "events", "geocodes", "release"), "stages"
)
MODULES = {table.name: _SHARED.get(group, group) for group in GROUPS for table in GROUPS[group]} | {"report": "report"}
SPENDING = {
    table.name for tables in GROUPS.values() for table in tables if table.database not in ("warehouse", "ledger")
}


def build_assets(home: Home, settings: Settings | None, names: Iterable[str] = MODULES) -> list[dg.AssetsDefinition]:
    partitions, versions = slot_partitions(home), Versions(settings) if settings else None
    stages, assets = {stage.name: stage for stage in STAGES}, []
    for name in names:
        module = importlib.import_module(f"pgent_assets.assets.{MODULES[name]}")
        if name in stages:
            assets.append(module.stage_asset(stages[name], partitions, versions))
        elif hasattr(module, name):  # the other tables are written by an asset of another name
            assets.append(getattr(module, name))
    return assets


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
