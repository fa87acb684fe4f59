"""From a stage to its slot-partitioned asset."""

from collections.abc import Callable
from typing import Any

import dagster as dg
from pydantic import Field

from pgent_assets.assets.common import check_rows, check_spec, described, guarded
from pgent_assets.assets.picture import bars
from pgent_assets.home import intake
from pgent_assets.home.intake import require_evidence
from pgent_assets.home.store import Store
from pgent_assets.orchestration.event_log import FINGERPRINT
from pgent_assets.orchestration.partitions import describe_partitions, key_of, numbers_in
from pgent_assets.orchestration.resources import StoreParam
from pgent_assets.planning.batches import Batch
from pgent_assets.planning.computing import compute_slots
from pgent_assets.planning.freshness import Freshness
from pgent_assets.planning.stage import Stage, lineage
from pgent_assets.planning.workers import Task
from pgent_lib.core.errors import PgentError
from pgent_lib.core.slots import number_of

Define = Callable[[dg.PartitionsDefinition], dg.AssetsDefinition]  # partitions differ from home to home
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

        return lambda partitions: dg.asset(
            **described(stage.table, stage.group),
            deps=lineage(stage),
            partitions_def=partitions,
            backfill_policy=dg.BackfillPolicy.single_run(),
            code_version=stage.code_version,
            check_specs=[check_spec(stage.table)],
        )(compute)

    return decorate


def _materialize(
    context: dg.AssetExecutionContext, store: Store, stage: Stage, write: Write, config: SlotConfig
) -> dg.MaterializeResult:
    if hasattr(config, "apply"):
        config.apply(store)
    if not intake.posts_are_current(store):
        raise PgentError(
            f"{stage.name} needs posts, which is missing or stale. Materialize it first, or use `pgent run`."
        )
    if not (store.settings.city.bbox and store.settings.city.timezone):
        require_evidence(store)
        intake.settle_city(store)
    freshness = Freshness(store)
    slots = numbers_in(context.partition_key_range)
    for upstream in stage.upstream:
        freshness.require(upstream, slots, by=stage.name)
    store.on_progress(stage.name, 0, 1)
    write(store, freshness, freshness.outdated(stage, slots) if config.only_outdated else slots, config)
    store.on_progress(stage.name, 1, 1)

    in_range, bounds = "slot BETWEEN $first AND $last", Batch(store, freshness.timeline, stage, slots).bounds
    is_public = stage.table.database != "warehouse"
    with store.reading(stage.table.database):
        check = check_rows(store, stage.table, in_range, **bounds)
        counts = store.rows(f"SELECT slot, count(*) FROM {stage.table} WHERE {in_range} GROUP BY slot", **bounds)
    if not check.passed and not is_public:
        freshness.invalidate(stage, slots)  # or the next run would build on them
    _describe_slots(context, freshness, stage, slots, {number_of(slot): count for slot, count in counts})
    return dg.MaterializeResult(
        check_results=[check], data_version=dg.DataVersion(freshness.fingerprint(stage, slots[-1]))
    )


def _describe_slots(
    context: dg.AssetExecutionContext, freshness: Freshness, stage: Stage, slots: list[int], rows: dict[int, int]
) -> None:
    keys = [key_of(slot, freshness.timeline.zone) for slot in slots]
    counts = [rows.get(slot, 0) for slot in slots]
    metadata: dict[str, dict[str, Any]] = {
        key: {"dagster/partition_row_count": count, FINGERPRINT: freshness.fingerprint(stage, slot)}
        for slot, key, count in zip(slots, keys, counts, strict=True)
    }
    if len(slots) > 1:
        metadata[keys[-1]]["rows in this run"] = bars(counts, "Rows a slot", keys[0], keys[-1])
    describe_partitions(context, metadata)
