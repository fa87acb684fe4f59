"""`pgent counts` and `pgent release counts`, on the synthetic city and on a town made for an audit."""

import datetime as dt
import json
import shutil
import stat

import geopandas
import polars as pl
import pytest
import shapely

from pgent_assets.home.opening import open_store
from pgent_assets.home.paths import Home
from pgent_assets.orchestration.launch import materialize
from pgent_lib import synthetic
from pgent_lib.core.errors import PgentError
from pgent_lib.counts.change import STANDS_OUT
from pgent_lib.privacy import noise
from pgent_lib.privacy.audit import loss_lower_bound

WEEKS = dt.datetime(2017, 4, 10, 2), dt.datetime(2017, 4, 17, 2)


@pytest.fixture(scope="module")
def districts(tmp_path_factory):
    return synthetic.write_districts(tmp_path_factory.mktemp("areas") / "districts.geojson")


@pytest.fixture
def release(pgent, fresh, districts):
    return lambda *options: pgent("release", "counts", "--by", districts, "--epsilon=2", *options, "--home", fresh)


@pytest.fixture
def charges(query, fresh):
    return lambda: query(fresh / "ledger.duckdb", "SELECT user_id, week, weeks, cost FROM charges ORDER BY ALL")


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


def test_a_series_releases_and_charges_each_period_once(release, pgent, fresh, districts, charges, query, tmp_path):
    public = fresh / "public.duckdb"
    assert "a week is released whole" in release("--from=2017-04-12", "--to=2017-04-13")
    first = query(public, "FROM area_counts")
    posters = f"SELECT DISTINCT user_id FROM posts WHERE slot >= '{WEEKS[0]}' AND slot < '{WEEKS[1]}' ORDER BY ALL"
    expected = [(who, WEEKS[0], 1, 2_000_000) for who in query(fresh / "warehouse.duckdb", posters)["user_id"]]
    assert charges().rows() == expected
    assert (set(first["name"]), set(first["start"])) == ({"districts by week"}, {WEEKS[0]})
    assert first["area"].to_list() == [*sorted(geopandas.read_file(districts)["name"]), None]

    geopandas.read_file(districts).assign(name=lambda rows: rows.name + "!").to_file(tmp_path / "renamed.gpkg")
    again = "--by", tmp_path / "renamed.gpkg", "--name=other", "--epsilon=1"
    assert "Nothing new" in release(*again, "--to=2017-04-16", "--from=2017-04-10")
    assert charges().rows() == expected
    release(*again, "--from=2017-04-10")
    both = query(public, "FROM area_counts")
    assert both.filter(start=WEEKS[0]).equals(first)
    assert both.filter(start=WEEKS[1])["name", "area"].equals(first["name", "area"])
    assert both.filter(start=WEEKS[1])["baseline"].null_count() == 0

    assert set(query(fresh / "warehouse.duckdb", "FROM areas")["area_set"]) == {"districts", "renamed"}
    with pytest.raises(PgentError, match="Choose another --name"):
        release("--name=districts by week", "--topic=coffee")
    pgent("release", "sheet", "--out", tmp_path / "sheet.html", "--home", fresh)
    assert (tmp_path / "sheet.html").read_text().count("districts by week") == 2  # once for each epsilon


def test_all_is_known_by_its_dates(release, charges):
    release("--period=all")
    before = charges()
    assert "Nothing new" in release("--period=all", "--name=again")
    assert charges().equals(before)
    assert "as 'districts from 2017-04-12 to 2017-04-14'" in release(
        "--period=all", "--from=2017-04-12", "--to=2017-04-14"
    )


def test_the_preview_advises_on_fine_periods_and_refuses_mistakes(release, fresh, tmp_path):
    printed = release("--period=slot", "--epsilon=1", "--dry-run")
    assert "For a usable error take --period" in printed
    geopandas.GeoDataFrame(geometry=[shapely.box(144.76, -37.99, 144.761, -37.989)], crs=4326).to_file(
        tmp_path / "sea.gpkg"
    )
    for options, cause in (
        (["--topic=xylophone"], "Nobody mentions the topic"),
        (["--by", tmp_path / "sea.gpkg"], "Nobody is in any of the areas"),
        (["--epsilon=16"], "Nobody can pay"),
        (["--epsilon=0"], "Bad epsilon"),
        (["--from=2019-01-01"], "covers"),
    ):
        with pytest.raises(PgentError, match=cause):
            release(*options)
    assert not (fresh / "ledger.duckdb").exists()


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
SLOTS, MONDAY = 360, dt.datetime(2024, 1, 1, 3, tzinfo=dt.UTC)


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
        city = "--bbox=10,0,10.2,0.1", "--timezone=UTC", "--set=privacy.weekly_budget=100"
        pgent("run", folder / "posts.parquet", "--places", folder / "halls.csv", *city, "--home", folder / name)
        return "--by", folder / "wards.geojson", "--home", folder / name

    return run


def test_an_audit_through_the_commands_bounds_the_loss_and_catches_half_the_noise(town, pgent, query, monkeypatch):
    """Each author and slot is one trial, since an author's two districts are nobody else's."""
    homes = [
        town(
            f"side {side}",
            [(f"a{n}", slot, f"Tonight at {HALLS['name'][2 * n + side]}") for n in range(5) for slot in range(SLOTS)],
        )
        for side in (0, 1)
    ]

    def loss(copy):
        seen = []
        for *areas, home in homes:
            home = shutil.copytree(home, home.with_name(f"{home.name} {copy}"))
            pgent("release", "counts", *areas, home, "--period=slot", "--epsilon=1", "--yes")
            rows = query(
                home / "public.duckdb", "SELECT measured FROM area_counts WHERE area NOT NULL ORDER BY start, area"
            )
            first, second = rows["measured"].to_numpy().reshape(-1, 2).T
            seen.append(((first > 0.9) & (second < 0.1)).sum())
        return loss_lower_bound(*([count, 5 * SLOTS - count] for count in seen), error_rate=1e-4)

    assert 0 < loss("as built") <= 1
    real = noise._discrete_laplace
    monkeypatch.setattr(noise, "_discrete_laplace", lambda scale: real(scale / 2))
    assert loss("leaky") > 1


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
