"""All the assets of a home."""

import importlib
import os
import warnings
from collections.abc import Iterable

import dagster as dg

from pgent_assets.home.paths import Home
from pgent_assets.orchestration.partitions import slot_partitions
from pgent_lib.catalog import GROUPS

# Dagster's switch for handing a range's materializations to the event log together.
os.environ.setdefault("DAGSTER_EVENT_BATCH_SIZE", "1000")
warnings.filterwarnings("ignore", "Parameter `backfill_policy`", dg.BetaWarning)

# The module of `assets` that defines each. A command imports only those that it runs, which saves it a second.
MODULES = {table.name: group for group, tables in GROUPS.items() for table in tables} | {"report": "report"}


def build_assets(home: Home, names: Iterable[str] = MODULES) -> list[dg.AssetsDefinition]:
    partitions = slot_partitions(home)
    assets = (getattr(importlib.import_module(f"pgent_assets.assets.{MODULES[name]}"), name, None) for name in names)
    return [asset if isinstance(asset, dg.AssetsDefinition) else asset(partitions) for asset in assets if asset]
