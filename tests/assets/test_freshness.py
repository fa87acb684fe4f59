"""What is stale, and what Dagster is told."""

import datetime as dt

import dagster as dg
import polars as pl
import pytest

from pgent_assets.assets import stages as assets
from pgent_assets.home import limits, settings_file
from pgent_assets.home.opening import open_store
from pgent_assets.home.paths import Home
from pgent_assets.ingestion.input_files import ingest
from pgent_assets.orchestration.instance import open_instance
from pgent_assets.planning import stages
from pgent_assets.planning.freshness import Freshness
from pgent_assets.planning.stages import Versions
from pgent_assets.release import posts
from pgent_lib.core.errors import PgentError
from pgent_lib.settings import Settings

ALL = {stage.name for stage in stages.STAGES} - {"mentions", "alpha_set_geocodes"}


def stale(home, changes=None):
    """The first outdated slot of each stage that has one, if these settings were changed."""
    with open_store(Home(home), read_only=True) as store:
        store.settings = settings_file.changed(store.settings, changes or {})
        freshness = Freshness(store)
        slots = freshness.timeline.closed_slots()
        outdated = {stage.name: freshness.outdated(stage, slots) for stage in stages.STAGES if stage.name in ALL}
        return {name: str(freshness.timeline.name(own[0])) for name, own in outdated.items() if own}


def runs(home):
    with open_instance(Home(home)) as instance:
        return instance.get_runs()


def test_a_second_run_does_nothing(pgent, home, city_file):
    before = len(runs(home)), (home / "public.duckdb").read_bytes()
    assert "Nothing to do" in pgent("run", city_file, "--home", home)
    assert (len(runs(home)), (home / "public.duckdb").read_bytes()) == before


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("matching.min_confidence=0.9", set()),
        ("compute.batch_posts=100", set()),
        ("privacy.epsilon=1", {"sanitized_geocodes"}),
        ("matching.history_days=5", {"matcher_models", "geocodes", "sanitized_geocodes"}),
        ("keywords.top_share=0.5", ALL - {"seeds", "clusters", "burst_keywords"}),
        ("clusters.eps_m=300", ALL),
    ],
)
def test_a_setting_makes_only_its_own_stages_stale(finished, setting, expected):
    assert stale(finished, dict([setting.split("=")])).keys() == expected


def test_new_code_for_clusters_reaches_the_models_that_rerun_it(monkeypatch):
    before = Versions(Settings())[stages.MATCHER_MODELS]
    monkeypatch.setitem(vars(stages.CLUSTERS), "code_version", "next")
    assert Versions(Settings())[stages.MATCHER_MODELS] != before


def test_changing_the_matcher_does_not_recompute_clusters(pgent, home):
    pgent("run", "--set", "matching.method=paper", "--home", home)
    with open_instance(Home(home)) as instance:
        selected = {step.step_key for step in instance.get_run_step_stats(instance.get_runs()[0].run_id)}
    assert selected == {"matcher_models", "geocodes", "alpha_set_geocodes", "events"}
    assert stale(home).keys() == {"sanitized_geocodes"}


def test_late_posts_make_their_slot_and_the_later_ones_stale(pgent, home, tmp_path):
    def add(name, lat):
        late = {"post_id": name, "user_id": "late", "created_at": "2017-04-13T03:00:00Z", "text": "hello"}
        pl.DataFrame(late | {"lat": lat, "lon": lat and 145.0}).write_csv(tmp_path / f"{name}.csv")
        with open_store(Home(home)) as store:
            ingest(store, [tmp_path / f"{name}.csv"], any_city=False)

    own_slot, next_week = "2017-04-13 10:00:00", "2017-04-17 02:00:00"
    add("plain", None)
    assert stale(home) == {"geocodes": own_slot, "sanitized_geocodes": own_slot}
    add("tagged", -37.8)
    assert stale(home) == dict.fromkeys(ALL, own_slot) | {"seeds": next_week, "matcher_models": next_week}
    assert "Released but now stale" in pgent("status", "--home", home)


def test_dagster_has_every_slot_with_its_fingerprint_and_row_count(finished, query):
    home = finished
    progress = query(
        home / "warehouse.duckdb",
        """SELECT strftime(slot, '%Y-%m-%d-%H:%M'), fingerprint, (SELECT count(*) FROM geocodes g WHERE g.slot = p.slot)
        FROM progress p WHERE asset = 'geocodes'""",
    )
    assert 0 in progress[:, 2]  # an empty slot is a slot like any other
    with open_instance(Home(home)) as instance:
        told = [r.asset_materialization for r in instance.fetch_materializations(dg.AssetKey("geocodes"), 999).records]
    assert {
        (m.partition, m.tags["dagster/data_version"], m.metadata["dagster/partition_row_count"].value) for m in told
    } == set(progress.rows())


def test_a_failed_check_blocks_the_stages_after_it(pgent, home, monkeypatch):
    find_seeds = assets.find_seeds
    monkeypatch.setattr(assets, "find_seeds", lambda *arguments: find_seeds(*arguments).with_columns(lat=95.0))
    with pytest.raises(PgentError, match="seeds"):
        pgent("run", "--set", "seeds.history_days=5", "--home", home)
    assert stale(home).keys() >= ALL - {"matcher_models"}


def test_the_confident_view_follows_its_setting(home, query):
    with open_store(Home(home)) as store:
        limits.set_settings(store, {"matching.min_confidence": 0.9})
    confident = query(home / "warehouse.duckdb", "FROM confident_geocodes")
    assert 0 < len(confident) == len(query(home / "warehouse.duckdb", "FROM geocodes WHERE confidence >= 0.9"))


def test_an_open_slot_is_neither_run_nor_released(with_posts, city):
    now = dt.datetime.now(dt.UTC)
    live = city.head(600).with_columns(pl.col("created_at") + (now - pl.col("created_at").max()))
    with open_store(Home(with_posts(live))) as store:
        freshness = Freshness(store)
        open_slot = freshness.timeline.periods()[-1][-1]
        assert freshness.timeline.closed_slots()[-1] == open_slot - 1
        with pytest.raises(PgentError, match="is still open"):
            posts.propose(freshness, [open_slot])
