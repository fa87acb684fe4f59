"""`pgent counts` and `pgent release counts`, on the synthetic city and on a town without geotags."""

import datetime as dt
import json
import stat

import geopandas
import polars as pl
import pytest
import shapely

from pgent_assets import open_home
from pgent_assets.home.opening import open_store
from pgent_assets.home.paths import Home
from pgent_assets.orchestration.launch import materialize
from pgent_lib import count_by_area, synthetic
from pgent_lib.core.errors import PgentError
from pgent_lib.counts.change import STANDS_OUT

WEEKS = dt.datetime(2017, 4, 10, 2), dt.datetime(2017, 4, 17, 2)


@pytest.fixture(scope="module")
def districts(tmp_path_factory):
    return synthetic.write_districts(tmp_path_factory.mktemp("areas") / "districts.geojson")


@pytest.fixture
def release(pgent, fresh, districts):
    return lambda *options: pgent("release", "counts", "--by", districts, "--epsilon=2", *options, "--home", fresh)


@pytest.fixture
def total(query, fresh):
    return lambda: float(dict(query(fresh / "public.duckdb", "FROM meta").rows())["public_epsilon"])


def test_counts_add_up_to_the_authors_and_spend_nothing(pgent, fresh, districts, query, tmp_path):
    printed = pgent("counts", "--by", districts, "--out", tmp_path / "counts.csv", "--home", fresh)
    rows = pl.read_csv(tmp_path / "counts.csv", try_parse_dates=True)
    posted = "SELECT count(DISTINCT user_id) AS n FROM posts GROUP BY date_trunc('week', slot - INTERVAL 2 HOUR)"
    posted = query(fresh / "warehouse.duckdb", f"{posted} ORDER BY min(slot)")["n"]
    totals = rows.group_by("start").agg(pl.sum("authors")).sort("start")
    assert totals["authors"].to_list() == pytest.approx(posted.to_list(), abs=0.1)
    assert totals["start"].to_list()[-2:] == list(WEEKS)
    assert rows.select((pl.col("located") <= pl.col("authors")).all()).item()
    assert "Private: not for publication" in printed
    assert stat.S_IMODE((tmp_path / "counts.csv").stat().st_mode) == 0o600
    assert not any((fresh / f"{name}.duckdb").exists() for name in ("ledger", "public"))

    printed = pgent(
        "counts", "--by=districts", "--topic=coffee,laun*", "--topic=xylophone", "--period=all", "--home", fresh
    )
    coffee = query(fresh / "warehouse.duckdb", "SELECT DISTINCT user_id FROM posts WHERE text ILIKE '%coffee%'")
    assert f"coffee: {len(coffee)} authors; laun*: " in printed
    assert "xylophone: 0 authors" in printed
    with pytest.raises(PgentError, match="or a stored set: districts"):
        pgent("counts", "--by=wards", "--home", fresh)


def test_a_series_releases_each_period_once(release, fresh, districts, total, query, tmp_path):
    public = fresh / "public.duckdb"
    release("--from=2017-04-12", "--to=2017-04-13")
    first = query(public, "FROM area_counts")
    assert first["name", "start", "sensitivity"].unique().rows() == [("districts by week", WEEKS[0], 1)]
    assert first["area"].to_list() == [*sorted(geopandas.read_file(districts)["name"]), None]

    geopandas.read_file(districts).assign(name=lambda rows: rows.name + "!").to_file(tmp_path / "renamed.gpkg")
    again = "--by", tmp_path / "renamed.gpkg", "--name=other", "--epsilon=1"
    assert "nothing new" in release(*again, "--to=2017-04-16", "--from=2017-04-10")
    assert total() == 2
    assert "Week of 17 Apr 2017 (posts on 3 of its 7 days)" in release(*again, "--from=2017-04-10")
    both = query(public, "FROM area_counts")
    assert both.filter(start=WEEKS[0]).equals(first)
    assert both.filter(start=WEEKS[1])["name", "area"].equals(first["name", "area"])
    assert query(public, "SELECT release, epsilon, partial FROM count_releases").rows() == [(1, 2, True), (2, 1, True)]
    assert total() == 3
    assert query(fresh / "ledger.duckdb", "FROM charges").is_empty()

    assert set(query(fresh / "warehouse.duckdb", "FROM areas")["area_set"]) == {"districts"}
    with pytest.raises(PgentError, match="Choose another --name"):
        release("--name=districts by week", "--topic=coffee")


def test_all_is_known_by_its_dates(release, pgent, fresh, city, query, tmp_path):
    release("--period=all", "--name=mine")
    assert "nothing new" in release("--period=all", "--name=again")
    later = city.with_columns(pl.col("post_id") + "0", pl.col("created_at") + dt.timedelta(days=2))
    later.write_parquet(tmp_path / "later.parquet")
    pgent("ingest", tmp_path / "later.parquet", "--home", fresh)
    release("--period=all", "--name=mine")
    series = query(fresh / "public.duckdb", "SELECT name, day(until) FROM count_releases").rows()
    assert series == [("mine", 20), ("mine, 2017-04-10 to 2017-04-21", 22)]


def test_the_preview_advises_on_fine_periods_and_refuses_mistakes(release, fresh, tmp_path):
    printed = release("--period=slot", "--epsilon=1", "--dry-run")
    assert "For a usable error take --period" in printed
    sea = geopandas.GeoDataFrame(geometry=[shapely.box(144.76, -37.99, 144.761, -37.989)], crs=4326)
    sea.to_file(tmp_path / "sea.gpkg")
    (tmp_path / "labels.csv").write_text("post_id,label\nnobody's,a\n")
    for options, cause in (
        (["--topic=xylophone"], "Nobody mentions the topic"),
        (["--by", tmp_path / "sea.gpkg"], "Nobody is in any area"),
        (["--epsilon=11", "--yes"], "past privacy.public_budget, which is 10"),
        (["--epsilon=0"], "Bad epsilon"),
        (["--from=2019-01-01"], "State --from and --to"),
        (["--labels", tmp_path / "labels.csv"], "--label-values"),
        (["--labels", tmp_path / "labels.csv", "--label-values=a"], "has one of the labels"),
        (["--per=residents"], "no column 'residents'"),
    ):
        with pytest.raises(PgentError, match=cause):
            release(*options)
    assert not (fresh / "ledger.duckdb").exists()


def test_labels_shares_and_rates_agree_in_the_command_the_library_and_the_release(
    pgent, fresh, city, districts, query, no_noise, tmp_path
):
    areas = geopandas.read_file(districts).assign(Residents="2,000")
    areas.to_file(tmp_path / "peopled.gpkg")
    labels = city.select("post_id", mood=pl.when(pl.col("text").str.contains("coffee")).then(pl.lit("=awake")))
    pl.concat([labels, pl.DataFrame({"post_id": ["gone"], "mood": ["asleep"]})]).write_csv(tmp_path / "labels.csv")
    options = "--labels", tmp_path / "labels.csv", "--period=all", "--per=residents", "--home", fresh
    printed = pgent("counts", "--by", tmp_path / "peopled.gpkg", *options)
    assert "of which 1 match no post" in printed
    exact = query(fresh / "warehouse.duckdb", "FROM counts")
    assert set(exact["label"]) == {"=awake", "asleep"}
    assert exact.drop_nulls("area")["rate"].to_numpy() == pytest.approx(
        exact.drop_nulls("area")["authors"] / 2, abs=1e-3
    )

    settings, geocodes = open_home(fresh).settings, open_home(fresh).table("geocodes")
    with pytest.warns(UserWarning, match="1 match no post"):
        stated = {
            "labels": pl.read_csv(tmp_path / "labels.csv", infer_schema=False),
            "period": "all",
            "per": "residents",
        }
        in_memory = count_by_area(city, areas, settings, geocodes=geocodes, **stated)
    assert in_memory.equals(exact.select(in_memory.columns))

    pgent("release", "counts", "--by=peopled", *options, "--label-values=Unused,=AWAKE", "--epsilon=5")
    noisy = query(fresh / "public.duckdb", "FROM area_counts")
    assert set(noisy["label"]) == {"=AWAKE", "Unused"}
    assert noisy["measured"].sum() == pytest.approx(exact["authors"].sum(), abs=0.05)
    assert noisy["rate"].count() == noisy["area"].count() <= noisy["share"].count()
    assert "its author's own posts" in " ".join(query(fresh / "public.duckdb", "FROM guarantee")["statement"])


def test_the_jobs_do_what_the_commands_do(fresh, query, files_with):
    release = {"by": "h3:6", "epsilon": 1, "spend": True}
    with open_store(Home(fresh)) as store:
        with pytest.raises(PgentError, match="Nobody mentions the topic"):
            materialize(store, {"area_counts": release | {"topic": ["xylophone"]}})
        for asset, config in (("counts", {"by": "h3:6"}), ("area_counts", release)):
            result = materialize(store, {asset: config})
            assert any("data:image/svg" in str(m.metadata) for m in result.asset_materializations_for_node(asset))
    exact, noisy = query(fresh / "warehouse.duckdb", "FROM counts"), query(fresh / "public.duckdb", "FROM area_counts")
    assert exact["area", "start"].equals(noisy["area", "start"])
    assert "public.duckdb" not in files_with(fresh, "synthetic_1")


# A town with no geotag: ten halls in a row, each in its own district, and five authors who post in every slot.
NAMES = (
    "Alder",
    "Birchwood",
    "Cedarholm",
    "Damson",
    "Elmsleigh",
    "Firbank",
    "Gorsefield",
    "Hazeldene",
    "Ivybridge",
    "Juniper",
)
HALLS = pl.DataFrame({"name": [f"{name} Concert Hall" for name in NAMES], "lon": [10.01 + n / 50 for n in range(10)]})
MONDAY = dt.datetime(2024, 1, 1, 3, tzinfo=dt.UTC)


@pytest.fixture(scope="module")
def town(pgent, tmp_path_factory):
    """Runs posts, given as rows of author, slot number and text, in a new home."""
    folder = tmp_path_factory.mktemp("town")
    HALLS.with_columns(lat=0.05, kind=pl.lit("venue")).write_csv(folder / "halls.csv")
    shapes = [shapely.box(lon - 0.01, 0, lon + 0.01, 0.1).__geo_interface__ for lon in HALLS["lon"]]
    features = [
        {"type": "Feature", "properties": {"name": n}, "geometry": s} for n, s in zip(NAMES, shapes, strict=True)
    ]
    (folder / "wards.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))

    def run(name, rows):
        posts = pl.DataFrame(rows, ["user_id", "slot", "text"], orient="row").with_row_index("post_id")
        posts.with_columns(created_at=MONDAY + pl.duration(hours=4 * pl.col("slot"))).drop("slot").write_parquet(
            folder / "posts.parquet"
        )
        city = "--bbox=10,0,10.2,0.1", "--timezone=UTC"
        pgent("run", folder / "posts.parquet", "--places", folder / "halls.csv", *city, "--home", folder / name)
        return "--by", folder / "wards.geojson", "--home", folder / name

    return run


def test_a_crowd_without_geotags_stands_out_and_quiet_weeks_do_not(town, pgent, query, seeded_noise):
    def text(number, hall):
        return f"Great show at {HALLS['name'][hall]}" if number % 5 == 0 else "what a day"

    usual = [(f"local {n}", week * 42 + n % 40, text(n, n // 5 % 10)) for week in range(6) for n in range(200)]
    *question, home = town("crowd", usual + [(f"visitor {n}", 3 * 42 + 15, text(n, 7)) for n in range(300)])
    pgent("counts", *question, home)
    pgent("release", "counts", *question, home, "--epsilon=2")
    for file, table in (("warehouse", "counts"), ("public", "area_counts")):
        unusual = query(home / f"{file}.duckdb", f"FROM {table} WHERE abs(change_score) >= {STANDS_OUT}")
        assert unusual["area", "start"].rows() == [("Hazeldene", dt.datetime(2024, 1, 22, 2))]
        assert 45 < unusual["change"].item() < 70
