"""Making Dagster's records agree with the home's files, which hold the truth.

They drift apart whenever a post or setting changes, a run is cut short or `dagster/` is lost.
"""

from collections.abc import Sequence
from typing import Any

import dagster as dg

from pgent_assets.assets.chart import bars
from pgent_assets.home import input_state, settings_file
from pgent_assets.home.database import LockedError
from pgent_assets.home.opening import open_store
from pgent_assets.home.paths import Home
from pgent_assets.home.store import Store
from pgent_assets.orchestration import internals, status
from pgent_assets.orchestration.graph import SPENDING, build_assets, key_of
from pgent_assets.orchestration.internals import CODE_VERSION, TOTAL_ROWS, EventLog, SlotRecord, event_log
from pgent_assets.planning import products, stages
from pgent_assets.planning.freshness import Freshness
from pgent_assets.planning.stages import Stage
from pgent_lib.catalog import GROUPS
from pgent_lib.catalog.places import PLACES
from pgent_lib.catalog.posts import POSTS, REJECTED_ROWS
from pgent_lib.catalog.table import Table
from pgent_lib.core.errors import PgentError
from pgent_lib.core.session import slot_number


def mirror(store: Store, instance: dg.DagsterInstance, ending_run: str | None = None) -> None:
    if not (log := event_log(instance)):
        return
    _fail_killed_runs(instance, log)
    freshness = Freshness(store)
    freshness.timeline.save_span(store.home)
    stale: dict[str, Sequence[str | None]] = {"posts": [] if input_state.posts_are_current(store) else [None]}
    active = [dg.DagsterRunStatus[name] for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED")]
    running = set(instance.get_run_ids(dg.RunsFilter(statuses=active))) - {ending_run}
    for stage in stages.STAGES:
        stale[stage.name] = _mirror_slots(freshness, instance, log, stage, running)
    for product in products.PRODUCTS:
        stale |= dict.fromkeys((product.name, *product.also), [None] * (products.state(store, product) == "stale"))
    _mirror_products(store, instance)
    _restore_tables(store, instance)
    _mirror_inputs(store, instance)
    log.save_stale(stale | dict.fromkeys(SPENDING, ()))  # a release is final, and "Unsynced" would invite another
    _report_checks(instance, status.verdicts(store))
    status.mark_mirrored(store, log.folder)


def mirror_if_free(home: Home, instance: dg.DagsterInstance) -> None:
    """Mirror a home that nobody has open. A busy one raises `LockedError`: the run that holds it mirrors it."""
    try:
        settings_file.load(home)
        if home.file("warehouse").exists() or home.file("ledger").exists():
            with open_store(home, read_only=True, wait=None) as store:
                mirror(store, instance)
    except PgentError as refusal:
        if not isinstance(refusal, LockedError):
            _report_checks(instance, status.verdicts_if_closed(home, refusal))
        raise


def record_slots(
    context: dg.AssetExecutionContext, freshness: Freshness, stage: Stage, slots: list[int]
) -> dict[str, Any]:
    """Record all slots but the last in bulk. Returns the last one's fields, for Dagster to record."""
    records, log = _slot_records(freshness, stage, slots, context.run), event_log(context.instance)
    last = records.pop() if records and records[-1].partition == context.partition_key_range.end else None
    tags = {CODE_VERSION: freshness.versions[stage]}  # the first run settles the city after Dagster has loaded
    if log:
        log.store_slots(records)
        tags[internals.RECORDED_IN_BULK] = "true"
    if not last:
        return {"tags": tags}
    metadata: dict[str, Any] = {TOTAL_ROWS: last.total_rows}
    if log or not records:  # otherwise Dagster would repeat it for every slot
        metadata[internals.SLOT_ROWS] = last.rows
    if log and records:
        counts = [record.rows for record in (*records, last)]
        metadata["rows in this run"] = bars(counts, "Rows a slot", records[0].partition, last.partition)
    return {"tags": tags, "metadata": metadata, "data_version": dg.DataVersion(last.data_version)}


def _slot_records(
    freshness: Freshness, stage: Stage, slots: Sequence[int], run: dg.DagsterRun | None
) -> list[SlotRecord]:
    """The materialization of each slot that is done. Without a run, its code version is unknown."""
    store, zone, recorded = freshness.store, freshness.timeline.zone, freshness.recorded(stage)
    with store.reading(stage.table.database):
        counted = store.rows(f"SELECT {slot_number('slot')}, count(*) FROM {stage.table} GROUP BY 1")
    rows = dict(counted)
    origin = (run.run_id, run.job_name, stage.name, freshness.versions[stage]) if run else ("", "", stage.name, "")
    total = sum(rows.values())
    return [
        SlotRecord(*origin, total, key_of(slot, zone), recorded[slot], rows.get(slot, 0))
        for slot in slots
        if slot in recorded
    ]


def _fail_killed_runs(instance: dg.DagsterInstance, log: EventLog) -> None:
    """Without the daemon's monitoring, a killed run would look active for ever and fill Dagster's queue."""
    for run in instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING])):
        if not log.is_alive(run.run_id) and instance.get_run_by_id(run.run_id) == run:
            instance.report_run_failed(run, "The process ended before the run did. The next run finishes its work.")


def _mirror_slots(
    freshness: Freshness, instance: dg.DagsterInstance, log: EventLog, stage: Stage, running: set[str]
) -> list[str]:
    """Wipe the partitions that are gone, and record those that Dagster lacks or shows as failed. Returns the stale."""
    asset, recorded = dg.AssetKey(stage.name), freshness.recorded(stage)
    reported, stale = log.data_versions(asset), set(freshness.outdated(stage, recorded))
    keys = {slot: key_of(slot, freshness.timeline.zone) for slot in sorted(recorded)}
    if gone := reported.keys() - keys.values():
        log.wipe_asset_partitions(asset, sorted(gone))
    failed = {key for key, run_id in log.unfinished_slots(asset).items() if run_id not in running}
    unreported = [
        slot
        for slot, key in keys.items()
        if reported.get(key) != recorded[slot] or (key in failed and slot not in stale)
    ]
    if unreported:
        *earlier, last = _slot_records(freshness, stage, unreported, None)
        log.store_slots(earlier)
        instance.report_runless_asset_event(last.materialization())
    return [keys[slot] for slot in sorted(stale)]


def _mirror_products(store: Store, instance: dg.DagsterInstance) -> None:
    made = {
        dg.AssetKey(name): products.recorded(store, product)
        for product in products.PRODUCTS
        for name in (product.name, *product.also)
    }
    reported = instance.get_latest_materialization_events(made)
    for key in made:
        if made[key] and not reported.get(key):
            instance.report_runless_asset_event(dg.AssetMaterialization(key))
        elif reported.get(key) and not made[key]:
            instance.wipe_assets([key])


def _restore_tables(store: Store, instance: dg.DagsterInstance) -> None:
    """If Dagster has lost its history, the other assets count as made once they have rows."""
    if instance.get_latest_materialization_event(dg.AssetKey(POSTS.name)) or not _count(store, POSTS):
        return
    tables = {dg.AssetKey(table.name): table for group in GROUPS.values() for table in group}
    for asset in build_assets(store.home, store.settings):
        if not asset.partitions_def:
            rows = {key: _count(store, tables[key]) for key in asset.keys if key in tables}
            for key in rows if any(rows.values()) else ():
                instance.report_runless_asset_event(dg.AssetMaterialization(key, metadata={TOTAL_ROWS: rows[key]}))


def _mirror_inputs(store: Store, instance: dg.DagsterInstance) -> None:
    """Update the row counts. An empty gazetteer counts as materialized, or Dagster would warn at each backfill."""
    rows = {dg.AssetKey(table.name): _count(store, table) for table in (POSTS, REJECTED_ROWS, PLACES)}
    reported = instance.get_latest_materialization_events(rows)
    for key, count in rows.items():
        event = reported.get(key)
        said = event and event.asset_materialization and event.asset_materialization.metadata.get(TOTAL_ROWS)
        if said != dg.MetadataValue.int(count) and (event or rows[dg.AssetKey(POSTS.name)]):
            instance.report_runless_asset_event(dg.AssetMaterialization(key, metadata={TOTAL_ROWS: count}))


def _count(store: Store, table: Table) -> int:
    with store.reading(table.database):
        return store.value(f"SELECT count(*) FROM {table}")


def _report_checks(instance: dg.DagsterInstance, verdicts: list[status.Verdict]) -> None:
    """Report the results that have changed or that predate a materialization, which Dagster would hide."""
    keys = [dg.AssetCheckKey(dg.AssetKey(verdict.asset), verdict.check) for verdict in verdicts]
    checked = instance.event_log_storage.get_latest_asset_check_execution_by_key(keys)
    made = instance.get_latest_materialization_events({key.asset_key for key in keys})
    for key, verdict in zip(keys, verdicts, strict=True):
        check, materialization = checked.get(key), made.get(key.asset_key)
        if not (check or materialization or not (verdict.passed or verdict.check == status.UP_TO_DATE)):
            continue
        said = check and getattr(check.evaluation, "description", None)  # one that is only planned has none
        if said != verdict.words or (check and materialization and check.create_timestamp < materialization.timestamp):
            instance.report_runless_asset_event(
                dg.AssetCheckEvaluation(
                    key.asset_key, key.name, verdict.passed, severity=severity_of(key.name), description=verdict.words
                )
            )


def severity_of(check: str) -> dg.AssetCheckSeverity:
    return (
        dg.AssetCheckSeverity.ERROR if check in (status.HOME_OPENS, status.INBOX_READ) else dg.AssetCheckSeverity.WARN
    )
