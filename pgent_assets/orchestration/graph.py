"""All the assets of a home."""

import os
import warnings

import dagster as dg

from pgent_assets.assets import evaluation, events, geocodes, heatmaps, posts, release, report
from pgent_assets.home import Home
from pgent_assets.orchestration.partitions import slot_partitions

# Dagster's switch for handing a range's materializations to the event log together.
os.environ.setdefault("DAGSTER_EVENT_BATCH_SIZE", "1000")
warnings.filterwarnings("ignore", "Parameter `backfill_policy`", dg.BetaWarning)


def build_assets(home: Home) -> list[dg.AssetsDefinition]:
    partitions = slot_partitions(home)
    by_slot = (
        events.seeds,
        events.clusters,
        events.burst_keywords,
        events.event_vectors,
        geocodes.matcher_models,
        geocodes.geocodes,
        geocodes.alpha_set_geocodes,
        release.sanitized_geocodes,
    )
    whole = posts.posts, evaluation.evaluation, heatmaps.readings, heatmaps.heatmaps, report.report
    return [*whole, *(define(partitions) for define in by_slot)]
