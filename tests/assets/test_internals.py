"""Each reach into Dagster's internals, beside what Dagster itself does."""

import datetime as dt
import itertools

import dagster as dg
import pytest
from dagster._core.definitions.partitions.definition import time_window

from pgent_assets.home.paths import Home
from pgent_assets.orchestration.instance import open_instance
from pgent_assets.orchestration.internals import SlotRecord, event_log
from pgent_lib.core import slots


def test_short_records_read_as_dagsters_own(tmp_path):
    def record(asset, rows):
        return SlotRecord("", "", asset, "code", 70, f"2017-04-{10 + rows}-02:00", f"version{rows}", rows)

    with open_instance(Home(tmp_path)) as instance:
        event_log(instance).store_slots([record("short", rows) for rows in range(3)])
        for asset, rows in [("short", 3), *(("stock", rows) for rows in range(4))]:
            instance.report_runless_asset_event(record(asset, rows).materialization())

        def read(name):
            key = dg.AssetKey(name)
            found = [record.asset_materialization for record in instance.fetch_materializations(key, 9).records]
            described = [(one.partition, one.metadata, one.tags) for one in found]
            return described, instance.get_materialized_partitions(key), event_log(instance).data_versions(key)

        assert read("short") == read("stock")
        assert [len(part) for part in read("short")] == [4, 4, 4]


@pytest.mark.parametrize("zone", ["Australia/Melbourne", "Europe/Berlin", "America/Santiago", "Asia/Kathmandu"])
def test_slot_starts_are_those_of_dagsters_cron(zone):
    start = slots.start_of(slots.number_of(dt.datetime(2017, 1, 1, 6)), zone).timestamp()

    def year(iterate):
        later = (moment.timestamp() for moment in iterate(start, slots.CRON, zone) if moment.timestamp() >= start)
        return list(itertools.islice(later, 365 * slots.SLOTS_PER_DAY))

    assert year(time_window.cron_string_iterator) == year(time_window.cron_string_iterator.__wrapped__)


def test_a_range_run_stores_little_for_each_slot(finished, query):
    with open_instance(Home(finished)) as instance, event_log(instance).index_connection() as log:
        checks = log.exec_driver_sql("SELECT count(*) FROM asset_check_executions").scalar_one()
        sizes = "SELECT length(event) FROM event_logs WHERE partition IS NOT NULL ORDER BY 1"
        sizes = log.exec_driver_sql(sizes).scalars().all()
    assert checks < query(finished / "ledger.duckdb", "SELECT count(*) FROM progress").item()
    assert sizes[len(sizes) * 9 // 10] < 250
