"""Whatever has happened, Dagster shows what `pgent status` says."""

import datetime as dt
import re
import shutil
from collections import Counter

import dagster as dg
import polars as pl
import pytest
from dagster._core.definitions.data_version import CachingStaleStatusResolver
from dagster._core.loader import LoadingContextForTest

from pgent_assets.definitions import build_definitions
from pgent_assets.home.opening import open_store
from pgent_assets.home.paths import Home
from pgent_assets.orchestration.graph import SPENDING
from pgent_assets.orchestration.instance import open_instance
from pgent_assets.orchestration.launch import materialize
from pgent_lib.core import slots

WORDS = {"FRESH": "done", "STALE": "stale", "MISSING": "missing"}


@pytest.fixture
def agreed(pgent):
    """The state of each stage's slots in Dagster, once it is seen to equal the status command's."""

    def compare(home):
        status = pgent("status", "--home", home)
        graph, shown = build_definitions(Home(home)).resolve_asset_graph(), {}
        with open_instance(Home(home)) as instance:
            resolver = CachingStaleStatusResolver(instance, graph, LoadingContextForTest(instance))
            for name, *counts in re.findall(r"^  (\w+) +(\d+) done +(\d+) stale +(\d+) missing", status, re.MULTILINE):
                asset = dg.AssetKey(name)
                keys = graph.get(asset).partitions_def.get_partition_keys()
                shown[name] = {key: WORDS[resolver.get_status(asset, key).name] for key in keys}
                assert Counter(shown[name].values()) == Counter(
                    dict(zip(WORDS.values(), map(int, counts), strict=True))
                )
                if counts[0] != "0" or counts[1] != "0":
                    check = instance.get_latest_asset_check_evaluation_record(dg.AssetCheckKey(asset, "up_to_date"))
                    assert check.evaluation.description.startswith("{} done, {} stale, {} missing".format(*counts))
            for name, state in re.findall(r"(\w+) (done|stale|missing)", re.search("Across slots:.*", status)[0]):
                shown[name] = WORDS[resolver.get_status(dg.AssetKey(name)).name]
                assert shown[name] == state, name
            assert all(run.is_finished for run in instance.get_runs())
        return shown

    return compare


def test_a_changed_setting_shows_and_geocodes_can_then_be_materialized_alone(pgent, fresh, city_file, agreed):
    pgent("ingest", city_file, "--set=matching.history_days=5", "--home", fresh)
    shown = agreed(fresh)
    assert set(shown["clusters"].values()) == {"done"}
    assert {*shown["matcher_models"].values(), *shown["geocodes"].values(), shown["events"]} == {"stale"}
    with open_store(Home(fresh)) as store:
        materialize(store, {"geocodes": {}}, [slots.number_of(dt.datetime(2017, 4, 18, 10))])
    pgent("ingest", city_file, "--home", fresh)
    assert [key for key, state in agreed(fresh)["geocodes"].items() if state == "done"] == ["2017-04-18-10:00"]


def test_a_late_post_makes_no_earlier_slot_stale_and_a_run_clears_the_rest(pgent, fresh, agreed):
    late = {"post_id": "x", "user_id": "x", "created_at": "2017-04-17T03:00Z", "text": "hi", "lat": -37.8, "lon": 145.0}
    pl.DataFrame(late).write_csv(fresh / "late.csv")
    pgent("ingest", fresh / "late.csv", "--home", fresh)
    assert min(key for key, state in agreed(fresh)["clusters"].items() if state == "stale") == "2017-04-17-10:00"
    pgent("run", "--home", fresh)
    assert set(agreed(fresh)["geocodes"].values()) == {"done"}


def test_what_a_killed_run_wrote_shows_after_a_run_of_other_dates(pgent, fresh, cut_short, agreed):
    options = "--set=matching.history_days=5", "--set=compute.batch_posts=600", "--home", fresh
    assert cut_short("INSERT INTO warehouse.geocodes", 3, "run", *options)
    pgent("run", "--from=2017-04-19", "--home", fresh)
    geocodes = list(agreed(fresh)["geocodes"].values())
    assert (geocodes[0], geocodes[-12], geocodes[-1]) == ("done", "stale", "done")


def test_new_posts_and_settings_do_not_invite_another_release(pgent, home, city):
    pgent("release", "counts", "--by=h3:6", "--epsilon=1", "--home", home)
    pgent("heatmap", "crowd", "--home", home)
    city.head(50).with_columns(pl.col("post_id") + "b").write_parquet(home / "late.parquet")
    pgent("ingest", home / "late.parquet", "--set=privacy.epsilon=1", "--home", home)
    graph = build_definitions(Home(home)).resolve_asset_graph()
    with open_instance(Home(home)) as instance:
        resolver = CachingStaleStatusResolver(instance, graph, LoadingContextForTest(instance))
        assert resolver.get_status(dg.AssetKey("geocodes"), "2017-04-18-10:00").name == "STALE"
        for key in graph.get_all_asset_keys():
            if key.to_user_string() in SPENDING:
                slot = "2017-04-18-10:00" if graph.get(key).is_partitioned else None
                assert resolver.get_status(key, slot).name == "FRESH", key
        check = dg.AssetCheckKey(dg.AssetKey("sanitized_geocodes"), "up_to_date")
        assert instance.get_latest_asset_check_evaluation_record(check).evaluation.passed


def test_a_lost_dagster_folder_is_made_good_without_computing(pgent, home, agreed):
    before = agreed(home)
    shutil.rmtree(home / "dagster")
    assert "Nothing to do" in pgent("run", "--home", home)
    assert agreed(home) == before
    assert set(before["sanitized_geocodes"].values()) == {"done"}


def test_an_archive_that_ends_as_the_clocks_go_back_runs(pgent, city, city_options, agreed, tmp_path):
    last = dt.datetime(2017, 4, 1, 15, 30, tzinfo=dt.UTC)  # the first 02:30 of that night in Melbourne
    posts = city.head(300).with_columns(pl.col("created_at") + (last - pl.col("created_at").max()))
    posts.write_parquet(tmp_path / "city.parquet")
    pgent("run", tmp_path / "city.parquet", *city_options, "--home", tmp_path)
    assert list(agreed(tmp_path)["geocodes"].items())[-1] == ("2017-04-01-22:00", "done")


def test_dagster_yaml_follows_the_installed_version_and_keeps_the_users_entries(tmp_path):
    own = "# Mine.\nretention:\n  sensor:\n    purge_after_days: 7\n"
    outdated = "event_log_storage:\n  module: pgent_assets.moved_away\n  class: EventLog\n"
    (tmp_path / "dagster").mkdir()
    (tmp_path / "dagster/dagster.yaml").write_text(f"{outdated}{own}concurrency:\n  runs:\n    max_concurrent_runs: 9")
    for _ in range(2):
        with open_instance(Home(tmp_path)) as instance:
            assert instance.get_concurrency_config().run_queue_config.max_concurrent_runs == 9
            assert instance.run_monitoring_enabled
        assert own in (tmp_path / "dagster/dagster.yaml").read_text()
