"""The ticks of the sensors and the schedule, and the runs that they ask for."""

import datetime as dt
import os

import dagster as dg
import polars as pl

from pgent_assets.definitions import build_definitions
from pgent_assets.home import limits
from pgent_assets.home.opening import open_store
from pgent_assets.home.paths import Home
from pgent_assets.orchestration.instance import open_instance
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
    (failure,) = launch(fresh, *tick(fresh, "inbox").run_requests).get_step_failure_events()
    assert len(query(fresh / "warehouse.duckdb", "FROM geocodes WHERE post_id = 'good'"))
    assert "headless.csv" in failure.step_failure_data.user_failure_data.description
    assert not check(fresh, "inbox_files_read").passed
    assert "headless.csv" in check(fresh, "inbox_files_read").description
    assert not files_with(fresh / "dagster", "secret diary")
    (fresh / "inbox/headless.csv").unlink()
    tick(fresh, "mirror")
    assert check(fresh, "inbox_files_read").passed


def test_a_typo_in_the_settings_fails_a_check_and_each_run_with_its_cause_first(fresh):
    text = (fresh / "pgent.toml").read_text()
    (fresh / "pgent.toml").write_text(text.replace("min_confidence =", "min_confidense ="))
    assert tick(fresh, "mirror").skip_message.startswith("Unknown setting matching.min_confidense")
    assert check(fresh, "home_opens").description.endswith("Did you mean matching.min_confidence?")
    (failure,) = launch(fresh, dg.RunRequest()).get_step_failure_events()
    assert failure.step_failure_data.user_failure_data.description.startswith("Unknown setting")
    (fresh / "pgent.toml").write_text(text)
    tick(fresh, "mirror")
    assert check(fresh, "home_opens").passed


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
