"""All the assets of a home."""

import importlib
import os
import warnings
from collections.abc import Iterable

import dagster as dg

from pgent_assets.home import Home
from pgent_assets.orchestration.partitions import slot_partitions

# Dagster's switch for handing a range's materializations to the event log together.
os.environ.setdefault("DAGSTER_EVENT_BATCH_SIZE", "1000")
warnings.filterwarnings("ignore", "Parameter `backfill_policy`", dg.BetaWarning)

# The module of `assets` that defines each. A command imports only those that it runs, which saves it a second.
MODULES = {
    "posts": "posts",
    **dict.fromkeys(["seeds", "clusters", "burst_keywords", "event_vectors"], "events"),
    **dict.fromkeys(["matcher_models", "geocodes", "alpha_set_geocodes"], "geocodes"),
    "sanitized_geocodes": "release",
    **dict.fromkeys(["readings", "heatmaps"], "heatmaps"),
    "evaluation": "evaluation",
    "report": "report",
}


def build_assets(home: Home, names: Iterable[str] = MODULES) -> list[dg.AssetsDefinition]:
    partitions = slot_partitions(home)
    assets = (getattr(importlib.import_module(f"pgent_assets.assets.{MODULES[name]}"), name) for name in names)
    return [asset if isinstance(asset, dg.AssetsDefinition) else asset(partitions) for asset in assets]
