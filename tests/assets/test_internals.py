"""Each use of Dagster's internals, beside what Dagster itself does."""

import datetime as dt
import itertools
import logging
import queue
import shutil
import sys
from pathlib import Path

import dagster as dg
import pytest
import yaml
from dagster._core.definitions.data_version import CachingStaleStatusResolver
from dagster._core.definitions.partitions.definition.time_window import cron_string_iterator
from dagster._core.execution import job_backfill
from dagster._core.execution.backfill import BulkActionStatus, PartitionBackfill
from dagster._core.loader import LoadingContextForTest
from dagster._core.remote_origin import InProcessCodeLocationOrigin
from dagster._core.test_utils import InProcessTestWorkspaceLoadTarget, create_run_for_test
from dagster._core.types.loadable_target_origin import LoadableTargetOrigin
from dagster._core.workspace.context import WorkspaceProcessContext

from pgent_assets.definitions import build_definitions
from pgent_assets.home.paths import Home
from pgent_assets.orchestration import internals
from pgent_assets.orchestration.instance import open_instance
from pgent_assets.orchestration.internals import RANGE, SlotRecord, event_log
from pgent_lib.core import slots

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def instance(tmp_path_factory):
    """The checkout's, which `dagster dev` would use."""
    folder = shutil.copytree(CHECKOUT / "dagster_home", tmp_path_factory.mktemp("instance"), dirs_exist_ok=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DAGSTER_HOME", str(folder))
        with dg.DagsterInstance.from_config(str(folder)) as instance:
            assert event_log(instance) and instance.run_launcher
            yield instance


def test_the_checkout_has_the_installed_configuration_and_loads_on_an_empty_home(tmp_path):
    config = (CHECKOUT / "dagster_home/dagster.yaml").read_text()
    assert config == (CHECKOUT / "pgent_assets/orchestration/dagster.yaml").read_text()
    assert internals.DEFINITIONS in str(yaml.safe_load((CHECKOUT / "workspace.yaml").read_text()))
    dg.Definitions.validate_loadable(build_definitions(Home(tmp_path / "empty")))


def test_short_records_read_as_dagsters_own(instance):
    def record(asset, rows):
        return SlotRecord("", "", asset, "code", 70, f"2017-04-{10 + rows}-02:00", f"version{rows}", rows)

    def read(name):
        key = dg.AssetKey(name)
        found = [record.asset_materialization for record in instance.fetch_materializations(key, 9).records]
        described = [(one.partition, one.metadata, one.tags) for one in found]
        return described, instance.get_materialized_partitions(key), event_log(instance).data_versions(key)

    event_log(instance).store_slots([record("short", rows) for rows in range(3)])
    for asset, rows in [("short", 3), *(("stock", rows) for rows in range(4))]:
        instance.report_runless_asset_event(record(asset, rows).materialization())
    assert read("short") == read("stock")
    assert [len(part) for part in read("short")] == [4, 4, 4]


def test_an_open_page_hears_of_a_runs_new_events(instance):
    run, heard = create_run_for_test(instance), queue.Queue()
    instance.watch_event_logs(run.run_id, None, lambda entry, cursor: heard.put(entry.message))
    instance.report_engine_event("news", run)
    assert heard.get(timeout=30) == "news"


def test_monitoring_sees_whether_a_runs_process_holds_its_lock(instance):
    @dg.asset
    def health(context: dg.AssetExecutionContext) -> str:
        return instance.run_launcher.check_run_worker_health(context.run).status.name

    assert dg.materialize_to_memory([health], instance=instance).output_for_node("health") == "RUNNING"
    killed = create_run_for_test(instance, status=dg.DagsterRunStatus.STARTED)
    assert instance.run_launcher.check_run_worker_health(killed).status.name == "FAILED"


def test_a_users_own_assets_behave_as_on_a_stock_instance(instance, tmp_path):
    days = dg.DailyPartitionsDefinition("2017-04-10", end_date="2017-04-16")

    @dg.asset(partitions_def=days, backfill_policy=dg.BackfillPolicy.single_run())
    def source() -> None: ...

    @dg.asset(partitions_def=days, deps=[source], backfill_policy=dg.BackfillPolicy.single_run())
    def derived(context: dg.AssetExecutionContext) -> None:
        assert context.partition_keys != ["2017-04-14"]

    def shown(instance):
        dg.materialize(
            [source, derived], instance=instance, tags=dict(zip(RANGE, ["2017-04-10", "2017-04-12"], strict=True))
        )
        dg.materialize([source], instance=instance, partition_key="2017-04-11")
        dg.materialize([derived], instance=instance, partition_key="2017-04-14", raise_on_error=False)
        graph, keys = dg.Definitions([source, derived]).resolve_asset_graph(), days.get_partition_keys()
        resolver = CachingStaleStatusResolver(instance, graph, LoadingContextForTest(instance))
        states = instance.get_status_by_partition(derived.key, keys, days)
        return [(states[key] and states[key].name, resolver.get_status(derived.key, key).name) for key in keys]

    with dg.DagsterInstance.local_temp(str(tmp_path)) as stock:
        expected = shown(stock)
    assert shown(instance) == expected
    assert {("MATERIALIZED", "FRESH"), ("MATERIALIZED", "STALE"), ("FAILED", "MISSING")} <= set(expected)


def test_a_cancelled_backfill_is_retried_from_failure_with_its_configuration(fresh, monkeypatch):
    monkeypatch.setattr(sys.modules[internals.DEFINITIONS], "defs", build_definitions(Home(fresh)))
    origin = InProcessCodeLocationOrigin(LoadableTargetOrigin(module_name=internals.DEFINITIONS))
    config = {"ops": {"geocodes": {"config": {"only_outdated": False}}}}
    with (
        open_instance(Home(fresh)) as instance,
        WorkspaceProcessContext(instance, InProcessTestWorkspaceLoadTarget(origin)) as workspace,
    ):
        repository = workspace.create_request_context().code_locations[0].get_repository("__repository__")
        partitions = repository.get_partition_set("backfill_partition_set").get_remote_origin()

        def launch(name, from_failure, **fields):
            keys = ["2017-04-18-02:00", "2017-04-18-06:00"]
            fields |= {"partition_set_origin": partitions, "partition_names": keys, "backfill_timestamp": 0.0}
            backfill = PartitionBackfill(name, BulkActionStatus.REQUESTED, from_failure, **fields)
            instance.add_backfill(backfill)
            job_backfill.execute_job_backfill_iteration(backfill, logging.getLogger(), workspace, None, instance)
            return instance.get_runs(dg.RunsFilter(tags={"dagster/backfill": name}))

        (first,) = launch("first", False, tags={}, run_config=config)
        instance.report_run_canceled(first)
        parent = {"dagster/parent_backfill_id": "first", "dagster/root_backfill_id": "first"}
        with pytest.raises(Exception, match=r"partition_name.* is not a str"):  # once Dagster mends it, drop ours
            launch("stock", True, tags=parent)
        monkeypatch.setattr(job_backfill, "create_backfill_run", job_backfill.create_backfill_run)
        internals._replace(job_backfill, "create_backfill_run", internals._retry_range)
        (retry,) = launch("ours", True, tags=parent)
    assert retry.run_config == config and [retry.tags[key] for key in RANGE] == [first.tags[key] for key in RANGE]
    assert internals.RESUMING in retry.tags and internals.is_retry(retry) and not internals.is_retry(first)
    assert internals.is_retry(first._replace(parent_run_id=retry.run_id))


@pytest.mark.parametrize("zone", ["Australia/Melbourne", "Europe/Berlin", "America/Santiago", "Asia/Kathmandu"])
@pytest.mark.parametrize("offset_s", [0, 5000])
def test_slot_starts_are_those_of_dagsters_cron(zone, offset_s):
    start = slots.start_of(slots.number_of(dt.datetime(2017, 1, 1, 6)), zone).timestamp() + offset_s

    def year(moments):
        return [moment.timestamp() for moment in itertools.islice(moments, 365 * slots.SLOTS_PER_DAY)]

    stock = cron_string_iterator(start, slots.CRON, zone)
    assert year(internals._slot_starts(None, start, slots.CRON, zone)) == year(stock)


def test_a_range_run_stores_little_for_each_slot(finished, query):
    with open_instance(Home(finished)) as instance, event_log(instance).index_connection() as log:
        checks = log.exec_driver_sql("SELECT count(*) FROM asset_check_executions").scalar_one()
        sizes = "SELECT length(event) FROM event_logs WHERE partition IS NOT NULL ORDER BY 1"
        sizes = log.exec_driver_sql(sizes).scalars().all()
    assert checks < query(finished / "ledger.duckdb", "SELECT count(*) FROM progress").item()
    assert sizes[len(sizes) * 9 // 10] < 250
