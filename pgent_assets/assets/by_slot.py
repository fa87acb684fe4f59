"""From a stage to its slot-partitioned asset."""

from collections.abc import Callable
from typing import Any

import dagster as dg
from pydantic import Field

from pgent_assets.assets.common import check_rows, check_spec, described, guarded, require_posts
from pgent_assets.assets.picture import bars
from pgent_assets.home.store import Store
from pgent_assets.orchestration import pipeline
from pgent_assets.orchestration.graph import Shape
from pgent_assets.orchestration.internals import (
    CODE_VERSION,
    RECORDED_IN_BULK,
    RESUMING,
    SLOT_ROWS,
    TOTAL_ROWS,
    event_log,
)
from pgent_assets.orchestration.mirror import slot_records
from pgent_assets.orchestration.partitions import numbers_in
from pgent_assets.orchestration.resources import StoreParam
from pgent_assets.planning.batches import Batch
from pgent_assets.planning.computing import compute_slots
from pgent_assets.planning.freshness import Freshness
from pgent_assets.planning.stage import Stage, ancestors, lineage
from pgent_assets.planning.workers import Task

Define = Callable[[Shape], dg.AssetsDefinition]


class SlotConfig(dg.Config):
    only_outdated: bool = Field(False, description="Leave the slots that are up to date as they are.")


def computed(stage: Stage) -> Callable[[Callable[[Batch], Task]], Define]:
    """For a stage that is one library call for each batch."""

    def decorate(task_for: Callable[[Batch], Task]) -> Define:
        @guarded
        def compute(context: dg.AssetExecutionContext, config: SlotConfig, store: StoreParam) -> dg.MaterializeResult:
            slots = numbers_in(context.partition_key_range)
            freshness = prepare(store, stage, slots)
            keeps_finished = config.only_outdated or RESUMING in context.run.tags
            compute_slots(
                store, freshness, stage, freshness.outdated(stage, slots) if keeps_finished else slots, task_for
            )
            return result(context, freshness, stage, slots)

        return lambda shape: dg.asset(
            **described(stage.table, stage.group),
            deps=lineage(stage),
            partitions_def=shape.partitions,
            backfill_policy=dg.BackfillPolicy.single_run(),
            code_version=None if shape.versions is None else shape.versions[stage],
            check_specs=[check_spec(stage.table)],
        )(compute)

    return decorate


def prepare(store: Store, stage: Stage, slots: list[int]) -> Freshness:
    """Bring the same slots of the stages upstream up to date."""
    require_posts(store, by=stage.name)
    freshness = Freshness(store)
    if stage.recorded_in == "warehouse":  # a release computes all that it needs, as its command does
        for upstream in stage.upstream:
            freshness.require(upstream, freshness.tally(upstream, slots).missing, by=stage.name)
    pipeline.catch_up(freshness, ancestors(stage), slots)
    store.on_progress(stage.name, 0, 1)
    return freshness


def check_slots(freshness: Freshness, stage: Stage, slots: list[int]) -> dg.AssetCheckResult:
    store = freshness.store
    bounds = Batch(store, freshness.timeline, stage, slots).bounds
    with store.reading(stage.table.database):
        return check_rows(store, stage.table, "slot BETWEEN $first AND $last", **bounds)


def result(
    context: dg.AssetExecutionContext, freshness: Freshness, stage: Stage, slots: list[int]
) -> dg.MaterializeResult:
    """Check the slots that were just written, and describe them to Dagster."""
    freshness.store.on_progress(stage.name, 1, 1)
    check = check_slots(freshness, stage, slots)
    if not check.passed and stage.recorded_in == "warehouse":
        freshness.invalidate(stage, slots)  # or the next run would build on them
    return dg.MaterializeResult(**_record(context, freshness, stage, slots), check_results=[check])


def _record(context: dg.AssetExecutionContext, freshness: Freshness, stage: Stage, slots: list[int]) -> dict[str, Any]:
    """Records all slots but the last, and describes that one for Dagster to record."""
    records, log = slot_records(freshness, stage, slots, context.run), event_log(context.instance)
    last = records.pop() if records and records[-1].partition == context.partition_key_range.end else None
    tags = {CODE_VERSION: freshness.versions[stage]}  # the first run settles the city after Dagster has loaded
    if log:
        log.store_slots(records)
        tags[RECORDED_IN_BULK] = "true"
    if not last:
        return {"tags": tags}
    metadata: dict[str, Any] = {TOTAL_ROWS: last.total_rows}
    if log or not records:  # otherwise Dagster would repeat it for every slot
        metadata[SLOT_ROWS] = last.rows
    if log and records:
        counts = [record.rows for record in (*records, last)]
        metadata["rows in this run"] = bars(counts, "Rows a slot", records[0].partition, last.partition)
    return {"tags": tags, "metadata": metadata, "data_version": dg.DataVersion(last.data_version)}
