"""All the assets of a home."""

import importlib
import warnings
from collections.abc import Iterable
from typing import NamedTuple

import dagster as dg

from pgent_assets.home.paths import Home
from pgent_assets.orchestration.partitions import slot_partitions
from pgent_assets.planning.versions import Versions
from pgent_lib.catalog import GROUPS
from pgent_lib.settings import Settings

warnings.filterwarnings("ignore", "Parameter `(backfill_policy|owners)`", dg.BetaWarning)

# The module of `assets` that defines each. A command imports only those that it runs, which saves it a second.
MODULES = {table.name: group for group, tables in GROUPS.items() for table in tables} | {"report": "report"}
SPENDING = {
    table.name for tables in GROUPS.values() for table in tables if table.database not in ("warehouse", "ledger")
}


class Shape(NamedTuple):
    """What a stage's definition takes from its home."""

    partitions: dg.PartitionsDefinition
    versions: Versions | None  # None while the settings cannot be read


def build_assets(home: Home, settings: Settings | None, names: Iterable[str] = MODULES) -> list[dg.AssetsDefinition]:
    shape = Shape(slot_partitions(home), Versions(settings) if settings else None)
    found = (getattr(importlib.import_module(f"pgent_assets.assets.{MODULES[name]}"), name, None) for name in names)
    return [asset if isinstance(asset, dg.AssetsDefinition) else asset(shape) for asset in found if callable(asset)]
