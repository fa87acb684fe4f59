import datetime as dt
import shutil

import geopandas
import numpy as np
import polars as pl
import pytest
import shapely

from pgent_assets.home.opening import open_store
from pgent_assets.home.paths import Home
from pgent_assets.ingestion.input_files import load_readings
from pgent_assets.orchestration.launch import materialize
from pgent_lib.core.errors import PgentError

MONDAY = dt.datetime(2024, 1, 1, 3, tzinfo=dt.UTC)
SLOT, WEEK = dt.timedelta(hours=4), dt.timedelta(weeks=1)


def readings(*rows):
    """Rows of contributor and time, and optionally a longitude."""
    filled = [(who, time, *(lon or [10.05]), 0.05, 50.0) for who, time, *lon in rows]
    return pl.DataFrame(filled, ["contributor", "time", "lon", "lat", "value"], orient="row")


@pytest.fixture
def release(pgent, tmp_path):
    def release(frame, *options, epsilon=1):
        frame.write_csv(tmp_path / "readings.csv")
        stated = "--bbox", "10,0,10.2,0.2", "--range", "-20,100", "--epsilon", epsilon, "--timezone", "UTC"
        return pgent("heatmap", "release", tmp_path / "readings.csv", *stated, *options, "--home", tmp_path / "home")

    return release


@pytest.fixture
def people(query, tmp_path):
    """The head count of each map in a series."""
    sql = "SELECT round(sum(people)) AS n FROM heatmap_cells WHERE name = '{}' GROUP BY slot ORDER BY slot"
    return lambda name="sensor": query(tmp_path / "home/public.duckdb", sql.format(name))["n"].to_list()


@pytest.fixture
def spent(query, tmp_path):
    sql = (
        "SELECT user_id, list(spent ORDER BY week) FROM (SELECT user_id, week, sum(cost) / 1e6 AS spent {}) GROUP BY 1"
    )
    charges = """FROM (
        SELECT user_id, cost, week + to_weeks(unnest(range(weeks))::INT) AS week
        FROM charges WHERE purpose LIKE 'heatmap%'
    ) GROUP BY ALL"""
    return lambda: dict(query(tmp_path / "home/ledger.duckdb", sql.format(charges)).rows())


def test_a_recipient_finds_the_hot_corner_from_the_public_file_alone(release, pgent, tmp_path):
    lon, lat = np.random.default_rng(0).random((2, 5000)) * 0.2
    frame = pl.DataFrame({"lon": 10 + lon, "lat": lat, "value": np.where((lon > 0.1) & (lat > 0.1), 1e6, 0)})
    secret = pl.format("planted{}", pl.int_range(pl.len()))
    printed = release(frame.with_columns(time=MONDAY, contributor=secret), epsilon=3)
    public = shutil.copy(tmp_path / "home/public.duckdb", tmp_path / "handed_out.duckdb")
    logs = [file for file in (tmp_path / "home/dagster").rglob("*") if file.is_file()]
    assert not any(b"planted" in data for data in (printed.encode(), *(file.read_bytes() for file in (public, *logs))))

    shutil.rmtree(tmp_path / "home")
    draw = "heatmap", "draw", public, "--threshold", 50, "--grid", 2, "--out", tmp_path / "cells.csv"
    pgent(*draw, "--from", "2024-01-01", "--to", "2024-01-01")
    cells = pl.read_csv(tmp_path / "cells.csv", try_parse_dates=True)
    assert cells["verdict"].to_list() == ["below"] * 3 + ["above"]
    assert cells.select("slot", "lat", "lon").row(3) == (dt.datetime(2024, 1, 1, 2), 0.15, 10.15)
    with pytest.raises(PgentError, match="'sensor' by slot"):
        pgent(*draw, "--from", "2024-01-02")


def test_running_again_publishes_only_new_periods(release, spent, query, tmp_path):
    public = tmp_path / "home/public.duckdb"
    release(readings(("a", MONDAY)), "--method", "tree", "--tree", "depth=2")
    before, cells = public.read_bytes(), query(public, "FROM heatmap_cells")
    (tmp_path / "home/warehouse.duckdb").unlink()
    assert "nothing new" in release(readings(("a", MONDAY), ("b", MONDAY)), epsilon=2)
    assert public.read_bytes() == before

    release(readings(("a", MONDAY), ("b", MONDAY + 2 * SLOT)), epsilon=2)
    assert query(public, "FROM heatmap_cells WHERE hour(slot) = 2").equals(cells)
    assert query(public, "SELECT epsilon, method FROM heatmaps").rows() == [(1, "tree"), (2, "grid"), (2, "grid")]
    assert spent() == {"a": [1], "b": [2]}


def test_the_earliest_periods_get_the_budget_wherever_the_readings_lie(release, people, spent, no_noise):
    rows = [("a", MONDAY + n * SLOT) for n in range(3)] * 2
    rows += [("away", MONDAY, 50.0), ("away", MONDAY + SLOT, 50.0), ("away", MONDAY + 2 * SLOT)]
    assert "71% of their periods are paid for" in release(readings(*rows, ("b", MONDAY + 2 * SLOT)), epsilon=7)
    assert people() == [1, 1, 1]
    assert spent() == {"a": [14], "away": [14], "b": [7]}
    with pytest.raises(PgentError, match="budget of 15"):
        release(readings(*rows), "--name=other", epsilon=16)


def test_a_long_period_is_charged_to_every_week_or_not_at_all(release, people, spent, no_noise):
    release(readings(("poor", MONDAY + WEEK)), epsilon=14)
    rows = readings(("a", MONDAY), ("a", MONDAY + 2 * WEEK), ("poor", MONDAY))
    release(rows, "--period", "all", "--from", "2024-01-01", "--to", "2024-01-22", "--name", "dated", epsilon=2)
    assert (people("dated"), spent()) == ([1], {"a": [2] * 4, "poor": [14]})
    # Without dates, the other contributor's readings must not stretch the period into the week that is used up.
    release(rows, "--period", "all", "--name", "undated", epsilon=2)
    assert (people("undated"), spent()) == ([2], {"a": [4, 4, 4, 2], "poor": [2, 14]})


def test_an_open_period_waits(release, tmp_path):
    soon = dt.datetime.now(dt.UTC) + dt.timedelta(minutes=5)
    assert "closed" in release(readings(("a", soon)), "--period", "week")
    assert not (tmp_path / "home/public.duckdb").exists()


def test_forgotten_contributors_leave_and_stay_out(release, pgent, people, tmp_path, no_noise):
    rows = readings(("gone-for-good", MONDAY), ("b", MONDAY))
    release(rows)
    pgent("forget", "gone-for-good", "--home", tmp_path / "home")
    release(rows, "--name", "later")
    assert people("later") == [1]
    assert b"gone-for-good" not in (tmp_path / "home/warehouse.duckdb").read_bytes()


def test_rows_are_people_only_when_the_user_says_so(release, people, spent, no_noise):
    rows = readings(("", MONDAY), ("", MONDAY), ("", MONDAY, 10.15)).drop("contributor")
    with pytest.raises(PgentError, match="contributor"):
        release(rows)
    release(rows, "--row-is-person")
    release(rows.reverse(), "--row-is-person", "--name", "again")
    assert people() == [3]
    assert list(spent().values()) == [[2]] * 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--bbox=-10.2,0,-10,0.2"], "Nobody is in the box"),
        (["--range=0,1"], "Most values lie outside --range"),
        (["--timezone=Asia/Tokyo"], "hours from the area's"),
        (["--set=privacy.weekly_budget=0.5"], "Nobody can pay"),
    ],
)
def test_an_evident_mistake_is_refused_unless_the_user_insists(release, people, tmp_path, options, cause):
    rows = readings(("a", MONDAY), ("b", MONDAY))
    with pytest.raises(PgentError, match=cause):
        release(rows, *options)
    assert cause in release(rows, *options, "--dry-run")
    assert not (tmp_path / "home/public.duckdb").exists()
    release(rows, *options, "--yes")
    assert len(people()) == 1


def test_a_refused_box_locks_no_time_zone_and_a_wrong_year_needs_dates(pgent, release, query, tmp_path):
    rows = readings(("a", MONDAY), ("b", MONDAY - 52 * WEEK))
    with pytest.raises(PgentError, match=r"2,185 maps\. State --from and --to"):
        release(rows)
    stated = "heatmap", "release", tmp_path / "readings.csv", "--range=0,99", "--epsilon=1", "--home", tmp_path / "new"
    with pytest.raises(PgentError, match="Nobody is in the box"):
        pgent(*stated, "--bbox=100,30,101,31", "--period=all")
    pgent(*stated, "--bbox=10,0,10.2,0.2", "--period=all")
    assert ("timezone", "Africa/Libreville") in query(tmp_path / "new/public.duckdb", "FROM meta").rows()


def test_all_is_charged_once_against_a_lifetime(release, people, no_noise):
    rows = readings(("a", MONDAY), ("a", MONDAY + 30 * WEEK))
    release(rows, "--period=all", "--set=privacy.lifetime_budget=2", epsilon=2)
    assert people() == [1]


def test_a_job_refuses_the_same_mistakes_and_an_empty_config(release, people, tmp_path):
    release(readings(("a", MONDAY)), "--dry-run")
    series = {"kind": "sensor", "bbox": [10, 0, 10.2, 0.2], "range": [0, 1], "epsilon": 1, "spend": True}
    with open_store(Home(tmp_path / "home")) as store:
        for config, cause in (({"kind": "sensor", "spend": True}, "a value is missing"), (series, "outside --range")):
            with pytest.raises(PgentError, match=cause):
                materialize(store, {"heatmaps": config})
        assert not (tmp_path / "home/ledger.duckdb").exists()
        materialize(store, {"heatmaps": series | {"ignore_mistakes": True, "settings": {"privacy.weekly_budget": 20}}})
        assert "20" in store.meta("ledger", "privacy_settings")
    assert len(people()) == 1


def test_a_topic_map_is_the_counts_on_its_grid(pgent, fresh, query, no_noise, tmp_path):
    public, topic = (
        fresh / "public.duckdb",
        ("--topic=Coffee,laun*", "--topic=the dog", "--period=day", "--home", fresh),
    )
    assert "laun*: " in pgent("heatmap", "crowd", *topic, "--cells", 3, "--to=2017-04-11")
    cells = query(public, "FROM heatmap_cells")
    assert set(cells["name"]) == {"topic coffee, laun*, the dog"}
    assert query(public, "SELECT DISTINCT kind, epsilon, sensitivity FROM heatmaps").rows() == [("topic", 1, 2)]
    assert query(public, "FROM area_counts").is_empty()

    edges = cells.select("west", "south", "east", "north").unique(maintain_order=True)
    geopandas.GeoDataFrame(geometry=shapely.box(*edges.to_numpy().T), crs=4326).to_file(tmp_path / "cells.gpkg")
    pgent("release", "counts", "--by", tmp_path / "cells.gpkg", *topic, "--epsilon=1", "--to=2017-04-11")
    counts = query(public, "FROM area_counts WHERE area IS NOT NULL ORDER BY start, area")
    assert cells["people"].sum() > counts["measured"].sum() > 5
    assert cells["value_sum"].to_numpy() == pytest.approx(counts["measured"].to_numpy())

    pgent("heatmap", "crowd", *topic)
    later = query(public, "FROM heatmap_cells")
    assert later["slot"].n_unique() == 10
    assert later.head(len(cells)).equals(cells)
    assert later.select(edges.columns).unique(maintain_order=True).equals(edges)


def test_a_job_names_its_maps_and_takes_its_defaults_as_the_command_does(fresh, query):
    with open_store(Home(fresh)) as store:
        for topic in ([], ["coffee"]):
            materialize(store, {"heatmaps": {"kind": "crowd", "topic": topic, "spend": True}})
        with pytest.raises(PgentError, match="Nobody mentions the topic"):
            materialize(store, {"heatmaps": {"kind": "crowd", "topic": ["xylophone"], "spend": True}})
    maps = query(fresh / "public.duckdb", "SELECT DISTINCT name, kind, period, epsilon FROM heatmaps ORDER BY ALL")
    assert maps.rows() == [("crowd", "crowd", "week", 1), ("topic coffee", "topic", "week", 1)]


def test_the_notes_on_sensor_files_reach_the_user(tmp_path):
    told, file = [], tmp_path / "readings.csv"
    file.write_text("contributor,time,lat,lon,value\na,1586787241,39.9,116.4,1\n")
    with open_store(Home(tmp_path / "home")) as store:
        store.tell = told.append
        load_readings(store, [file], row_is_person=False)
    assert len(told) == 1 and "mainland China" in told[0]
