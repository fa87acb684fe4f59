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
from pgent_assets.orchestration.graph import SPENDING, slot_partitions
from pgent_assets.orchestration.instance import open_instance
from pgent_assets.orchestration.launch import materialize
from pgent_assets.orchestration.status import mirroring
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
                done, stale, missing = map(int, counts)
                if name in SPENDING:  # a release is final
                    done, stale = done + stale, 0
                assert Counter(shown[name].values()) == Counter(done=done, stale=stale, missing=missing)
                if counts[0] != "0" or counts[1] != "0":
                    check = instance.get_latest_asset_check_evaluation_record(dg.AssetCheckKey(asset, "up_to_date"))
                    assert check.evaluation.description.startswith("{} done, {} stale, {} missing".format(*counts))
                    assert check.evaluation.passed == (not stale and (not missing or name in SPENDING))
            for name, state in re.findall(r"(\w+) (done|stale|missing)", re.search("Across slots:.*", status)[0]):
                shown[name] = WORDS[resolver.get_status(dg.AssetKey(name)).name]
                assert shown[name] == state, name
            for name in ("area_counts", "area_shapes"):
                shown[name] = WORDS[resolver.get_status(dg.AssetKey(name)).name]
            assert all(run.is_finished for run in instance.get_runs())
        return shown

    return compare


def test_late_posts_and_settings_show_as_stale_but_invite_no_other_release(pgent, home, agreed):
    pgent("release", "counts", "--by=h3:6", "--epsilon=1", "--home", home)
    late = {"post_id": "x", "user_id": "x", "created_at": "2017-04-17T03:00Z", "text": "hi", "lat": -37.8, "lon": 145.0}
    pl.DataFrame(late).write_csv(home / "late.csv")
    pgent("ingest", home / "late.csv", "--set=matching.history_days=5", "--home", home)
    shown = agreed(home)
    assert min(key for key, state in shown["clusters"].items() if state == "stale") == "2017-04-17-10:00"
    assert {*shown["matcher_models"].values(), *shown["geocodes"].values(), shown["events"]} == {"stale"}
    assert {*shown["sanitized_geocodes"].values(), shown["area_counts"], shown["area_shapes"]} == {"done"}

    with open_store(Home(home)) as store, mirroring(store):
        materialize(store, {"geocodes": {}}, [slots.number_of(dt.datetime(2017, 4, 18, 10))])
    assert [key for key, state in agreed(home)["geocodes"].items() if state == "done"] == ["2017-04-18-10:00"]


def test_what_a_killed_run_wrote_shows_after_a_run_of_other_dates(pgent, fresh, cut_short, agreed):
    options = "--set=matching.history_days=5", "--set=compute.batch_posts=600", "--home", fresh
    assert cut_short("INSERT INTO warehouse.geocodes", 3, "run", *options)
    pgent("run", "--from=2017-04-19", "--home", fresh)
    geocodes = list(agreed(fresh)["geocodes"].values())
    assert (geocodes[0], geocodes[-12], geocodes[-1]) == ("done", "stale", "done")


def test_a_lost_dagster_folder_is_made_good_without_computing(pgent, home, agreed):
    shutil.rmtree(home / "dagster")
    assert "Nothing to do" in pgent("run", "--home", home)
    shown = agreed(home)
    assert {*shown["geocodes"].values(), *shown["sanitized_geocodes"].values(), shown["events"]} == {"done"}


def test_an_archive_that_ends_as_the_clocks_go_back_has_its_last_slot(with_posts, city):
    last = dt.datetime(2017, 4, 1, 15, 30, tzinfo=dt.UTC)  # the first 02:30 of that night in Melbourne
    home = with_posts(city.head(300).with_columns(pl.col("created_at") + (last - pl.col("created_at").max())))
    partitions = slot_partitions(Home(home))
    assert partitions.get_partition_keys()[-1] == "2017-04-01-22:00"
    assert dg.deserialize_value(dg.serialize_value(partitions)).get_last_partition_key() == "2017-04-01-22:00"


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
