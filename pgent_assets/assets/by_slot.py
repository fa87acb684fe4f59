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
Write = Callable[[Store, Freshness, list[int], Any], None]


class SlotConfig(dg.Config):
    only_outdated: bool = Field(False, description="Leave the slots that are up to date as they are.")


def computed(stage: Stage) -> Callable[[Callable[[Batch], Task]], Define]:
    """For a stage that is one library call for each batch."""

    def decorate(task_for: Callable[[Batch], Task]) -> Define:
        return written(stage)(
            lambda store, freshness, slots, _: compute_slots(store, freshness, stage, slots, task_for)
        )

    return decorate


def written(stage: Stage, config_type: type[SlotConfig] = SlotConfig) -> Callable[[Write], Define]:
    """For a stage that does its own writing."""

    def decorate(write: Write) -> Define:
        @guarded
        def compute(context: dg.AssetExecutionContext, config: config_type, store: StoreParam) -> dg.MaterializeResult:  # type: ignore[valid-type]
            return _materialize(context, store, stage, write, config)

        return lambda shape: dg.asset(
            **described(stage.table, stage.group),
            deps=lineage(stage),
            partitions_def=shape.partitions,
            backfill_policy=dg.BackfillPolicy.single_run(),
            code_version=None if shape.versions is None else shape.versions[stage],
            check_specs=[check_spec(stage.table)],
        )(compute)

    return decorate


def _materialize(
    context: dg.AssetExecutionContext, store: Store, stage: Stage, write: Write, config: SlotConfig
) -> dg.MaterializeResult:
    if apply := getattr(config, "apply", None):  # a release's config can change settings
        apply(store)
    require_posts(store, by=stage.name)
    freshness = Freshness(store)
    slots = numbers_in(context.partition_key_range)
    if stage.recorded_in == "warehouse":  # a release computes all that it needs, as its command does
        for upstream in stage.upstream:
            freshness.require(upstream, freshness.tally(upstream, slots).missing, by=stage.name)
    pipeline.catch_up(freshness, ancestors(stage), slots)
    store.on_progress(stage.name, 0, 1)
    keeps_finished = config.only_outdated or RESUMING in context.run.tags
    write(store, freshness, freshness.outdated(stage, slots) if keeps_finished else slots, config)
    store.on_progress(stage.name, 1, 1)

    bounds = Batch(store, freshness.timeline, stage, slots).bounds
    with store.reading(stage.table.database):
        check = check_rows(store, stage.table, "slot BETWEEN $first AND $last", **bounds)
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
