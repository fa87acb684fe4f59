"""The ticks of the sensors and the schedule, and the runs that they ask for."""

import datetime as dt
import os
import time
from types import SimpleNamespace

import dagster as dg
import polars as pl
import pytest
from dagster._utils.schedules import schedule_execution_time_iterator

from pgent_assets.definitions import build_definitions
from pgent_assets.home import limits
from pgent_assets.home.opening import open_store
from pgent_assets.home.paths import Home
from pgent_assets.orchestration import automation
from pgent_assets.orchestration.instance import open_instance
from pgent_assets.planning import timeline
from pgent_lib import synthetic
from pgent_lib.core import slots


def tick(home, sensor, cursor=None):
    with open_instance(Home(home)) as instance:
        context = dg.build_sensor_context(instance=instance, cursor=cursor)
        return build_definitions(Home(home)).resolve_sensor_def(sensor).evaluate_tick(context)


def launch(home, request):
    with open_instance(Home(home)) as instance:
        job = build_definitions(Home(home)).resolve_job_def("catch_up")
        return job.execute_in_process(request.run_config, instance, tags=request.tags, raise_on_error=False)


def check(home, name):
    with open_instance(Home(home)) as instance:
        return instance.get_latest_asset_check_evaluation_record(
            dg.AssetCheckKey(dg.AssetKey("posts"), name)
        ).evaluation


def drop(home, name, text):
    (home / "inbox" / name).write_text(text)
    os.utime(home / "inbox" / name, (0, 0))


def late_posts(city, number):
    """Copies of one slot's posts, under new ids and authors."""
    posts = city.filter(pl.col("created_at").dt.truncate("4h") == dt.datetime(2017, 4, 18, 4 * number, tzinfo=dt.UTC))
    return posts.with_columns(pl.col("post_id", "user_id") + f"-{number}").drop("user_name", strict=False).write_csv()


def test_the_sensors_and_the_schedule_are_on_from_the_start(unreleased):
    definitions = build_definitions(Home(unreleased))
    assert [one.default_status.name for one in (*definitions.sensors, *definitions.schedules)] == ["RUNNING"] * 3


def test_the_inbox_sensor_spends_only_if_told_to_and_only_on_new_posts(fresh, city, query):
    assert tick(fresh, "inbox").skip_message == "No new files."
    (fresh / "inbox/first.csv").write_text("")
    assert "still being written" in tick(fresh, "inbox").skip_message
    drop(fresh, "first.csv", late_posts(city, 1))
    first = tick(fresh, "inbox")
    assert launch(fresh, *first.run_requests).success
    assert len(query(fresh / "warehouse.duckdb", "FROM geocodes WHERE post_id LIKE '%-1'"))
    assert not (fresh / "restricted.duckdb").exists()
    assert not tick(fresh, "inbox", first.cursor).run_requests

    with open_store(Home(fresh)) as store:
        limits.set_settings(store, {"privacy.release": True})
    drop(fresh, "second.csv", late_posts(city, 2))
    assert launch(fresh, *tick(fresh, "inbox", first.cursor).run_requests).success
    released = query(fresh / "restricted.duckdb", "SELECT DISTINCT slot FROM sanitized_geocodes")
    assert released.rows() == [(dt.datetime(2017, 4, 18, 18),)]
    with open_instance(Home(fresh)) as instance:
        runs = instance.get_runs(dg.RunsFilter(tags={"dagster/sensor_name": "inbox"}), limit=4)
    assert [run.job_name for run in runs] == ["release_posts_spends_budget", "backfill", "ingest", "catch_up"]


def test_a_refused_file_fails_its_run_and_a_check_without_quoting_it(fresh, files_with, city, query):
    drop(fresh, "headless.csv", "17,ann,2017-04-18T03:00:00Z,my secret diary\n18,bob,2017-04-18T04:00:00Z,more\n")
    city.filter(pl.col("lat").is_null()).tail(1).with_columns(post_id=pl.lit("good")).write_parquet(
        fresh / "inbox/good.parquet"
    )
    os.utime(fresh / "inbox/good.parquet", (0, 0))
    first = tick(fresh, "inbox")
    (failure,) = launch(fresh, *first.run_requests).get_step_failure_events()
    assert len(query(fresh / "warehouse.duckdb", "FROM geocodes WHERE post_id = 'good'"))
    assert "headless.csv" in failure.step_failure_data.user_failure_data.description
    assert not check(fresh, "inbox_files_read").passed
    assert "headless.csv" in check(fresh, "inbox_files_read").description
    assert "--" not in check(fresh, "inbox_files_read").description.replace(str(fresh), "")
    assert not tick(fresh, "inbox", first.cursor).run_requests
    assert not files_with(fresh / "dagster", "secret diary")
    (fresh / "inbox/headless.csv").unlink()
    tick(fresh, "mirror")
    assert check(fresh, "inbox_files_read").passed


def test_a_typo_in_the_settings_shows_first_and_the_inbox_is_read_once_it_is_mended(fresh, city, query):
    text = (fresh / "pgent.toml").read_text()
    (fresh / "pgent.toml").write_text(text.replace("min_confidence =", "min_confidense ="))
    drop(fresh, "[a](b) late.csv", late_posts(city, 1) + "odd,ann,the day before,my secret diary,,\n")
    assert tick(fresh, "mirror").skip_message.startswith("Unknown setting matching.min_confidense")
    assert check(fresh, "home_opens").description.endswith("Did you mean matching.min_confidence?")
    assert r"\[a](b) late.csv" in check(fresh, "no_files_waiting").description
    first = tick(fresh, "inbox")
    (failure,) = launch(fresh, *first.run_requests).get_step_failure_events()
    assert failure.step_failure_data.user_failure_data.description.startswith("Unknown setting")
    assert tick(fresh, "inbox", first.cursor).skip_message.startswith("Unknown setting")

    (fresh / "pgent.toml").write_text(text)
    tick(fresh, "mirror")
    assert check(fresh, "home_opens").passed and not check(fresh, "no_files_waiting").passed
    second = tick(fresh, "inbox", first.cursor)
    assert launch(fresh, *second.run_requests).success
    assert len(query(fresh / "warehouse.duckdb", "FROM geocodes WHERE post_id LIKE '%-1'"))
    rejected = check(fresh, "no_rows_rejected")
    assert check(fresh, "no_files_waiting").passed and not rejected.passed
    assert "late.csv: 1 rejected, first at line" in rejected.description and "diary" not in rejected.description

    done = tick(fresh, "inbox", second.cursor)
    assert not done.run_requests
    with open_store(Home(fresh)) as store:
        limits.set_settings(store, {"reading.encoding": "utf-8"})
    assert tick(fresh, "inbox", done.cursor).run_requests


def test_a_run_that_fails_after_reading_is_tried_again_after_a_pause(fresh, city, query, monkeypatch):
    def full_disk(*_):
        raise OSError("No space left on device")

    drop(fresh, "late.csv", late_posts(city, 1))
    cursor = None
    with monkeypatch.context() as patch:
        patch.setattr("pgent_assets.orchestration.pipeline.catch_up", full_disk)
        for _ in range(2):
            asked = tick(fresh, "inbox", cursor)
            cursor = asked.cursor
            assert not launch(fresh, *asked.run_requests).success
    assert "Trying again in" in tick(fresh, "inbox", cursor).skip_message
    monkeypatch.setattr(automation, "time", SimpleNamespace(time=lambda: time.time() + 61))
    assert launch(fresh, *tick(fresh, "inbox", cursor).run_requests).success
    assert len(query(fresh / "warehouse.duckdb", "FROM geocodes WHERE post_id LIKE '%-1'"))
    assert not tick(fresh, "inbox", cursor).run_requests


@pytest.mark.parametrize(
    "boundary",
    [
        dt.datetime(2017, 4, 1, 16, tzinfo=dt.UTC),  # the second 02:00 of the night that the clocks go back
        dt.datetime(2017, 9, 30, 16, tzinfo=dt.UTC),  # they jump from 02:00 to 03:00
    ],
)
def test_the_schedule_fires_as_a_slot_ends_and_places_just_its_posts(with_posts, city, query, monkeypatch, boundary):
    second = dt.timedelta(seconds=1)
    earlier = city.head(100).with_columns(pl.col("created_at") + (boundary - second - pl.col("created_at").max()))
    late = earlier.filter(pl.col("lat").is_null()).tail(2)
    late = late.with_columns(post_id=pl.Series(["before", "at"]), created_at=pl.Series([boundary - second, boundary]))
    home, clock = with_posts(pl.concat([earlier, late], how="vertical_relaxed")), [boundary - second]
    stopped = SimpleNamespace(**vars(dt) | {"datetime": SimpleNamespace(now=lambda zone: clock[0])})
    monkeypatch.setattr(timeline, "dt", stopped)

    def placed():
        return query(home / "warehouse.duckdb", "FROM geocodes WHERE post_id IN ('before', 'at')")["post_id"].to_list()

    assert launch(home, dg.RunRequest()).success and placed() == []
    schedule = build_definitions(Home(home)).resolve_schedule_def("closed_slot")
    hours_before = boundary.timestamp() - 2 * 3600
    ticks = schedule_execution_time_iterator(hours_before, schedule.cron_schedule, schedule.execution_timezone)
    clock[0] = next(ticks)
    assert clock[0].timestamp() == boundary.timestamp()

    def requests(time):
        return schedule.evaluate_tick(dg.build_schedule_context(scheduled_execution_time=time)).run_requests

    assert launch(home, *requests(clock[0])).success and placed() == ["before"]
    assert not requests(clock[0] + dt.timedelta(days=8))


def test_the_schedule_processes_recent_slots_and_releases_at_most_the_last(with_posts, city, unreleased, query):
    number = slots.number_at(dt.datetime.now(dt.UTC), synthetic.ZONE)
    now = slots.start_of(number, synthetic.ZONE)
    archive = city.filter(pl.col("created_at") < dt.datetime(2017, 4, 12, 8, tzinfo=dt.UTC))
    live = archive.with_columns(pl.col("created_at") + (now - dt.timedelta(seconds=1) - pl.col("created_at").max()))
    home = with_posts(live, {"privacy.release": True})

    def requests(home):
        schedule = build_definitions(Home(home)).resolve_schedule_def("closed_slot")
        return schedule.evaluate_tick(dg.build_schedule_context(scheduled_execution_time=now)).run_requests

    assert not requests(unreleased)
    assert launch(home, *requests(home)).success
    assert len(query(home / "warehouse.duckdb", "FROM geocodes")) == live["lat"].null_count()
    released = query(home / "restricted.duckdb", "SELECT DISTINCT slot FROM sanitized_geocodes")
    assert released.rows() == [(slots.name_of(number - 1, synthetic.ZONE),)]
