"""However a range is cut up and ordered, the tables are the same."""

import datetime as dt
import random

import polars as pl
import pytest

from pgent_assets.home.opening import open_store
from pgent_assets.home.paths import Home
from pgent_assets.orchestration import pipeline
from pgent_assets.orchestration.graph import key_of, slot_partitions
from pgent_assets.orchestration.launch import materialize
from pgent_assets.planning import stages
from pgent_lib import synthetic
from pgent_lib.core import slots
from pgent_lib.core.errors import PgentError

TUESDAY = slots.number_of(dt.datetime(2017, 4, 18, 2))


@pytest.fixture
def ingested(pgent, city_file, tmp_path):
    box = ",".join(map(str, synthetic.BOX))
    pgent("ingest", city_file, "--timezone", synthetic.ZONE, "--set", f"city.bbox={box}", "--home", tmp_path)
    return tmp_path


def released(rows):
    return {row[:2] for row in rows}


def test_a_run_fills_every_table(finished, stage_tables, released_rows, query, city):
    assert all(stage_tables(finished).values())
    assert len(query(finished / "warehouse.duckdb", "FROM geocodes")) == city["lat"].null_count()
    assert any(lat for _, _, lat, *_ in released_rows(finished))


def test_a_shuffled_backfill_equals_one_range_run(pgent, ingested, finished, stage_tables, released_rows):
    ranges = [(10, 10), (11, 13), (14, 17), (18, 18), (19, 19)]
    random.Random(3).shuffle(ranges)
    for first, last in ranges:
        pgent("run", "--from", f"2017-04-{first}", "--to", f"2017-04-{last}", "--home", ingested)
    assert stage_tables(ingested) == stage_tables(finished)
    pgent("release", "posts", "--home", ingested)
    assert released(released_rows(ingested)) == released(released_rows(finished))


def test_slot_by_slot_runs_in_mid_archive_equal_one_range_run(ingested, finished, stage_tables):
    with open_store(Home(ingested)) as store:
        for number in (TUESDAY + 4, TUESDAY + 2, TUESDAY + 3):
            materialize(store, {stage.name: {} for stage in stages.wanted(store.settings)}, [number])
    assert stage_tables(ingested) == stage_tables(finished, "slot BETWEEN '2017-04-18 10:00' AND '2017-04-18 18:00'")


@pytest.mark.parametrize("method", ["ranker", "paper"])
def test_a_week_alone_in_small_batches_equals_that_week_of_a_full_run(pgent, stage_tables, query, tmp_path, method):
    synthetic.make_city(days=22, authors=120).write_parquet(tmp_path / "city.parquet")
    short = [f"--set={section}.history_days=9" for section in ("seeds", "keywords", "matching")]
    run = "run", tmp_path / "city.parquet", *short, f"--set=matching.method={method}", "--home"
    pgent(*run, tmp_path / "full")
    pgent(*run, tmp_path / "week", "--from=2017-04-24", "--to=2017-04-30", "--set=compute.batch_posts=150")
    week = stage_tables(tmp_path / "week")
    assert all(week.values())
    assert week == stage_tables(tmp_path / "full", "slot >= '2017-04-24' AND slot < '2017-05-01'")
    assert query(tmp_path / "week/warehouse.duckdb", "FROM alpha_set_geocodes").is_empty() == (method == "ranker")


def test_data_that_arrives_in_parts_gives_the_same_tables(pgent, city, city_options, finished, stage_tables, tmp_path):
    late = (pl.col("post_id").cast(pl.Int64) % 7 == 0) & (pl.col("created_at").dt.day() == 13)
    for name, part in (("early", city.filter(~late)), ("late", city.filter(late))):
        part.write_parquet(tmp_path / f"{name}.parquet")
        pgent("run", tmp_path / f"{name}.parquet", *city_options, "--home", tmp_path / "home")
    assert stage_tables(tmp_path / "home") == stage_tables(finished)


def test_a_stage_names_the_upstream_slots_that_are_missing(ingested, query):
    with open_store(Home(ingested)) as store:
        materialize(store, {"seeds": {}}, [TUESDAY])
        with pytest.raises(PgentError, match=r"clusters needs seeds.* 2017-04-18 06:00 to 2017-04-18 10:00"):
            materialize(store, {"clusters": {}}, range(TUESDAY, TUESDAY + 3))
    assert query(ingested / "warehouse.duckdb", "FROM progress WHERE asset = 'clusters'").is_empty()


@pytest.mark.parametrize("zone", ["Australia/Melbourne", "America/New_York", "Europe/London", "America/Santiago"])
def test_posts_lie_in_dagsters_windows_all_year(zone, tmp_path):
    start = dt.datetime(2017, 1, 1, tzinfo=dt.UTC)
    times = pl.datetime_range(start, start + dt.timedelta(days=365), "30m", eager=True)
    posts = pl.DataFrame({"created_at": times, "user_id": "a", "text": ""}).with_row_index("post_id")
    posts.write_parquet(tmp_path / "year.parquet")
    (tmp_path / "pgent.toml").write_text(f'city.timezone = "{zone}"')
    with open_store(Home(tmp_path)) as store:
        pipeline.ingest(store, [tmp_path / "year.parquet"])
        spans = store.frame("SELECT slot, min(created_at), max(created_at) FROM posts GROUP BY slot ORDER BY slot")
    partitions = slot_partitions(Home(tmp_path))
    keys = partitions.get_partition_keys()
    assert keys == [key_of(slots.number_of(slot), zone) for slot in spans["slot"]]
    for window, (_, first, last) in zip(
        partitions.time_windows_for_partition_keys(frozenset(keys)), spans.rows(), strict=True
    ):
        assert window.start.timestamp() <= first.timestamp() <= last.timestamp() < window.end.timestamp()


@pytest.mark.parametrize(
    ("start", "odd_slot"), [("2017-03-31", "2017-04-02 02:00"), ("2017-09-29", "2017-10-01 03:00")]
)
def test_a_run_crosses_a_daylight_saving_change(pgent, query, city, city_options, tmp_path, start, odd_slot):
    shift = dt.datetime.fromisoformat(start) - dt.datetime(2017, 4, 10, 9)
    posts = city.head(700).with_columns(pl.col("created_at") + shift)
    posts.write_parquet(tmp_path / "city.parquet")
    pgent("run", tmp_path / "city.parquet", *city_options, "--home", tmp_path)
    assert len(query(tmp_path / "warehouse.duckdb", f"FROM geocodes WHERE slot = '{odd_slot}'"))
    assert len(query(tmp_path / "warehouse.duckdb", "FROM geocodes")) == posts["lat"].null_count()
