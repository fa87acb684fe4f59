"""However a range is cut up and ordered, the tables are the same. All but the last tests run below Dagster."""

import datetime as dt
import re
import shutil

import polars as pl
import pytest

from pgent_assets.assets.stages import task_for
from pgent_assets.home import input_state, limits
from pgent_assets.home.opening import open_store
from pgent_assets.home.paths import Home
from pgent_assets.ingestion.input_files import ingest
from pgent_assets.orchestration.graph import key_of, slot_partitions
from pgent_assets.orchestration.launch import materialize
from pgent_assets.planning import stages
from pgent_assets.planning.batches import Batch, compute_slots
from pgent_assets.planning.freshness import Freshness
from pgent_assets.planning.timeline import Timeline
from pgent_lib import synthetic
from pgent_lib.core import slots
from pgent_lib.core.errors import PgentError

TUESDAY = slots.number_of(dt.datetime(2017, 4, 18, 2))


def days(first, last):
    return list(range(TUESDAY + 6 * (first - 18), TUESDAY + 6 * (last - 17)))


@pytest.fixture
def ingested(ingested_home, tmp_path):
    return shutil.copytree(ingested_home, tmp_path / "home")


def test_a_run_fills_every_table(finished, stage_tables, released_rows, query, city):
    assert all(stage_tables(finished).values())
    assert len(query(finished / "warehouse.duckdb", "FROM geocodes")) == city["lat"].null_count()
    assert any(lat for _, _, lat, *_ in released_rows(finished))


def test_a_shuffled_backfill_equals_one_range_run(ingested, unreleased, compute, stage_tables):
    with open_store(Home(ingested)) as store:
        for number in (TUESDAY + 4, TUESDAY + 2, TUESDAY + 3):
            compute(store, [number])
    assert stage_tables(ingested) == stage_tables(unreleased, "slot BETWEEN '2017-04-18 10:00' AND '2017-04-18 18:00'")
    with open_store(Home(ingested)) as store:
        for first, last in [(14, 17), (19, 19), (10, 10), (18, 18), (11, 13)]:
            compute(store, days(first, last))
    assert stage_tables(ingested) == stage_tables(unreleased)


@pytest.mark.parametrize("method", ["ranker", "paper"])
def test_a_week_alone_in_small_batches_equals_that_week_of_a_full_run(
    with_posts, compute, stage_tables, query, tmp_path, method
):
    short = {f"{section}.history_days": 9 for section in ("seeds", "keywords", "matching")}
    full = with_posts(synthetic.make_city(days=22, authors=120), short | {"matching.method": method})
    week = shutil.copytree(full, tmp_path / "week")
    with open_store(Home(full)) as store:
        compute(store)
    with open_store(Home(week)) as store:
        limits.set_settings(store, {"compute.batch_posts": 150})
        compute(store, days(24, 30))
    assert all(stage_tables(week).values())
    assert stage_tables(week) == stage_tables(full, "slot >= '2017-04-24' AND slot < '2017-05-01'")
    assert query(week / "warehouse.duckdb", "FROM alpha_set_geocodes").is_empty() == (method == "ranker")


def test_the_earlier_posts_of_very_many_authors_are_read_in_little_memory(with_posts):
    authors, row = 1_000_000, pl.int_range(2_000_010)
    is_later = row < authors
    posts = pl.select(
        post_id=row,
        user_id=pl.when(row < 2 * authors).then(row % authors).otherwise(0),  # the first author has 11 earlier posts
        created_at=pl.datetime(2017, 4, 18 + is_later, 3, time_zone="UTC") + pl.duration(milliseconds=row),
        text=pl.lit("rain"),
    )
    with open_store(Home(with_posts(posts, {"compute.duckdb_memory_mb": 200}))) as store:
        read = Batch(store, Timeline(store), stages.GEOCODES, days(19, 19)).matcher_inputs()[0]
    assert set(read["post_id"].cast(int)) == set(range(2_000_010)) - {1_000_000, 2_000_000, 2_000_001}


def test_data_that_arrives_in_parts_gives_the_same_tables(city, with_posts, compute, unreleased, stage_tables):
    late = (pl.col("post_id").cast(pl.Int64) % 7 == 0) & (pl.col("created_at").dt.day() == 13)
    home = with_posts(city.filter(~late))
    city.filter(late).write_parquet(home / "late.parquet")
    with open_store(Home(home)) as store:
        compute(store)
        ingest(store, [home / "late.parquet"], any_city=False)
        input_state.settle_city(store)
        compute(store)
    assert stage_tables(home) == stage_tables(unreleased)


def test_each_stage_reads_the_stages_that_it_declares(unreleased, monkeypatch):
    with open_store(Home(unreleased), read_only=True) as store:
        frame, read = store.frame, []
        monkeypatch.setattr(store, "frame", lambda sql, **values: read.append(sql) or frame(sql, **values))
        for stage in (stage for stage in stages.STAGES if not stage.is_release):
            read.clear()
            task_for(Batch(store, Timeline(store), stage, [TUESDAY]))
            words = re.findall(r"\w+", " ".join(read))
            assert {other for other in stages.STAGES if other.name in words} == set(stage.upstream), stage.name


@pytest.mark.parametrize("zone", ["Australia/Melbourne", "America/New_York", "Europe/London", "America/Santiago"])
def test_posts_lie_in_dagsters_windows_all_year(zone, with_posts, query):
    start = dt.datetime(2017, 1, 1, tzinfo=dt.UTC)
    times = pl.datetime_range(start, start + dt.timedelta(days=365), "30m", eager=True)
    posts = pl.DataFrame({"created_at": times, "user_id": "a", "text": ""}).with_row_index("post_id")
    home = with_posts(posts, {"city.timezone": zone})
    spans = query(home / "warehouse.duckdb", "SELECT slot, min(created_at), max(created_at) FROM posts GROUP BY 1")
    partitions, spans = slot_partitions(Home(home)), spans.sort("slot")
    keys = partitions.get_partition_keys()
    assert keys == [key_of(slots.number_of(slot), zone) for slot in spans["slot"]]
    for window, (_, first, last) in zip(
        partitions.time_windows_for_partition_keys(frozenset(keys)), spans.rows(), strict=True
    ):
        assert window.start.timestamp() <= first.timestamp() <= last.timestamp() < window.end.timestamp()


@pytest.mark.parametrize(
    ("start", "odd_slot"), [("2017-03-31", "2017-04-02 02:00"), ("2017-09-29", "2017-10-01 03:00")]
)
def test_the_stages_cross_a_daylight_saving_change(with_posts, compute, query, city, start, odd_slot):
    shift = dt.datetime.fromisoformat(start) - dt.datetime(2017, 4, 10, 9)
    posts = city.head(700).with_columns(pl.col("created_at") + shift)
    home = with_posts(posts)
    with open_store(Home(home)) as store:
        compute(store)
    assert len(query(home / "warehouse.duckdb", f"FROM geocodes WHERE slot = '{odd_slot}'"))
    assert len(query(home / "warehouse.duckdb", "FROM geocodes")) == posts["lat"].null_count()


def test_a_stage_names_the_upstream_slots_that_are_missing(ingested, query):
    with open_store(Home(ingested)) as store:
        compute_slots(Freshness(store), stages.SEEDS, [TUESDAY], task_for)
        with pytest.raises(PgentError, match=r"clusters needs seeds.* 2017-04-18 06:00 to 2017-04-18 10:00"):
            materialize(store, {"clusters": {}}, range(TUESDAY, TUESDAY + 3))
    assert query(ingested / "warehouse.duckdb", "FROM progress WHERE asset = 'clusters'").is_empty()


def test_a_run_fills_the_gaps_round_finished_slots(pgent, fresh, finished, stage_tables, released_rows):
    with open_store(Home(fresh)) as store:
        for stage in stages.wanted(store.settings):
            Freshness(store).invalidate(stage, days(12, 13) + days(18, 18))
            store.execute(f"DELETE FROM {stage.table} WHERE day(slot) IN (12, 13, 18)")
    pgent("release", "posts", "--home", fresh)
    assert stage_tables(fresh) == stage_tables(finished)
    assert {row[:2] for row in released_rows(fresh)} == {row[:2] for row in released_rows(finished)}
