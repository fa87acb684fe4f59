"""The public file's guarantee, checked through real homes: what goes in, what comes out, and what its terms say."""

import datetime as dt
import html
import shutil
from dataclasses import replace

import geopandas
import numpy as np
import polars as pl
import pytest
import shapely

from pgent_assets.counts import inputs
from pgent_assets.home import clips, input_state, limits
from pgent_assets.home.opening import open_store
from pgent_assets.home.paths import Home
from pgent_assets.ingestion.gazetteer_files import load_places
from pgent_assets.ingestion.input_files import ingest
from pgent_assets.planning import not_places
from pgent_assets.release import count_release, counts, defaults, sensor_maps
from pgent_lib import synthetic
from pgent_lib.catalog import tables_in
from pgent_lib.catalog.release import GUARANTEES
from pgent_lib.core.errors import PgentError
from pgent_lib.counts import denoising, evidence
from pgent_lib.counts.areas import for_city, hexagons
from pgent_lib.counts.prior import Prior
from pgent_lib.counts.query import ReleaseQuery, Scope
from pgent_lib.heatmap.series import Series
from pgent_lib.privacy import noise
from tests.audit import loss_lower_bound

NOON = dt.datetime(2024, 1, 3, 12, tzinfo=dt.UTC)
DAYS = "--from=2017-04-11", "--to=2017-04-18"


def posts_file(file, rows):
    """Rows of author, days after `NOON`, text, and a latitude and longitude or None."""
    posts = pl.DataFrame(rows, ["user_id", "days", "text", "lat", "lon"], orient="row", infer_schema_length=None)
    time = NOON + pl.duration(minutes=(1440 * pl.col("days")).cast(pl.Int64))
    posts.with_row_index("post_id").with_columns(created_at=time).drop("days").write_parquet(file)
    return file


def test_every_public_table_follows_from_the_noisy_statistics_and_the_public_inputs(
    pgent, query, fresh, city_options, tmp_path, monkeypatch
):
    """Another archive altogether, given the same noisy answers, yields the same file and the same sheet."""
    other = synthetic.make_city(days=12, authors=90, seed=5, geotaggers=1).drop("true_lat", "true_lon")
    other.write_parquet(tmp_path / "other.parquet")
    pgent("ingest", tmp_path / "other.parquet", *city_options, "--home", tmp_path / "other")
    pgent("forget", "synthetic_3", "--home", tmp_path / "other")
    (tmp_path / "labels.csv").write_text("user_id,label\nsynthetic_1,a\nsynthetic_2,b\nsynthetic_150,c\n")
    places = synthetic.write_gazetteer(tmp_path / "places.geojson")

    def published(home):
        rng = np.random.default_rng(0)
        monkeypatch.setattr(noise, "_discrete_laplace", lambda _: lambda sums: rng.exponential(3e6, len(sums)))
        pgent("places", "add", places, "--home", home)
        labels = "--labels", tmp_path / "labels.csv", "--label-values=a,b"
        for release in (
            ("release", "counts", "--by=h3:6", "--period=day", "--topic=coffee", *labels, "--epsilon=1"),
            ("release", "counts", "--by=h3:9", "--period=all", "--epsilon=1"),
            ("heatmap", "crowd", "--topic=coffee"),
        ):
            pgent(*release, *DAYS, "--yes", "--home", home)
        pgent("release", "sheet", "--home", home)
        tables = {
            table.name: query(home / "public.duckdb", f"FROM {table.name}").rows() for table in tables_in("public")
        }
        tables["meta"] = {key: value for key, value in tables["meta"] if key != "ledger_id"}
        return tables, (home / "release_sheet.html").read_text()

    one = published(fresh)
    assert all(one[0].values())
    assert one == published(tmp_path / "other")


SIDE, NAMERS = 24, 4


@pytest.fixture(scope="module")
def halls(pgent, tmp_path_factory):
    """A lattice of halls, each in an area of its own and named by a few people. Every second one has a visitor."""
    folder, rng, rows = tmp_path_factory.mktemp("halls"), np.random.default_rng(0), []
    lat, lon = np.indices((SIDE, SIDE)).reshape(2, -1) * 0.012 + [[0.01], [10.01]]
    for hall, point in enumerate(zip(lat, lon, strict=True)):
        text = f"@ {''.join(rng.choice(list('bdfgklmnprstvz'), 9)).title()} Hall"
        rows += [(f"visitor {hall}", day, text, *point) for day in range(3) if hall % 2]
        rows += [(f"namer {hall} {n}", 3, text, None, None) for n in range(NAMERS)]
    shapes = shapely.box(lon - 0.005, lat - 0.005, lon + 0.005, lat + 0.005)
    areas = geopandas.GeoDataFrame({"name": [f"{hall:04}" for hall in range(SIDE**2)]}, geometry=shapes, crs=4326)
    areas.to_file(folder / "halls.gpkg")
    city = "--bbox=10,0,10.3,0.3", "--timezone=UTC", "--home", folder / "home"
    pgent("run", posts_file(folder / "posts.parquet", rows), *city)
    return folder


def old_prior(store, monkeypatch):
    def by_exact_geotags(totals, plan, level, ground):
        visited = np.append(np.arange(SIDE**2) % 2, 0)
        return Prior(visited / visited.sum(), 100), 0

    monkeypatch.setattr(denoising, "_prior", by_exact_geotags)


def shared_geotags(store, monkeypatch):
    geocodes, listed = store.frame("FROM geocodes"), not_places.listed(store)

    def by_geocodes(posts, people, selection, places, settings):
        return evidence.from_geocodes(posts, selection, geocodes, listed, settings.city.area)

    monkeypatch.setattr(count_release, "from_own_posts", by_geocodes)


def a_quarter_of_the_noise(store, monkeypatch):
    real = noise._discrete_laplace
    monkeypatch.setattr(noise, "_discrete_laplace", lambda scale: real(scale / 4))


@pytest.mark.parametrize("fault", [None, old_prior, shared_geotags, a_quarter_of_the_noise])
def test_an_audit_of_adding_a_geotagging_author_passes_and_catches_the_old_leaks(
    pgent, query, halls, tmp_path, monkeypatch, fault
):
    """Each area is one trial, with or without its visitor. The observer sees the public file alone."""
    home = shutil.copytree(halls / "home", tmp_path / "home")
    if fault:
        with open_store(Home(home)) as store:
            fault(store, monkeypatch)
    dates = "--from=2024-01-01", "--to=2024-01-07"
    pgent("release", "counts", "--by", halls / "halls.gpkg", *dates, "--epsilon=1", "--home", home)
    rows = query(home / "public.duckdb", "FROM area_counts WHERE area IS NOT NULL ORDER BY area")
    losses = []
    for column in ("measured", "authors", "located", "high"):
        is_high = (rows[column] > rows[column].median()).to_numpy()
        seen = [is_high[side::2].sum() for side in (0, 1)]
        losses.append(loss_lower_bound(*([count, SIDE**2 // 2 - count] for count in seen), error_rate=1e-4))
    assert max(losses) > 1 if fault else max(losses) <= 1


@pytest.fixture(scope="module")
def small(pgent, tmp_path_factory):
    """Thirty people post on three days, and one of them under a handle too. One stranger comes before, and far away."""
    folder = tmp_path_factory.mktemp("small")
    rows = [(f"7{n}", day, "hello", 48.1 + n / 1000, 11.5) for n in range(30) for day in range(3)]
    rows += [("early", -2, "hello", 48.4, 11.9), ("ann", 1, "at the clinic", 48.2, 11.6), ("ann", 5, "hi", None, None)]
    posts = pl.read_parquet(posts_file(folder / "posts.parquet", rows))
    posts.with_columns(user_name=pl.when(user_id="70").then(pl.lit("Ann"))).write_parquet(folder / "posts.parquet")
    pgent("ingest", folder / "posts.parquet", "--home", folder / "home")
    return folder / "home"


@pytest.fixture
def small_home(small, tmp_path):
    return shutil.copytree(small, tmp_path / "home")


def test_no_edge_of_a_default_rests_on_a_few_authors(pgent, small_home, tmp_path):
    with open_store(Home(small_home)) as store:
        assert defaults.public_dates(store, Scope()) == (dt.date(2024, 1, 3), dt.date(2024, 1, 5))
        with pytest.raises(PgentError, match="State --from and --to"):
            defaults.public_dates(store, Scope(first_day="2024-01-06"))
        assert "The archive gave the city's box" in counts.propose(store, ReleaseQuery(by="h3:5", epsilon=1)).inputs

    few = posts_file(tmp_path / "few.parquet", [(f"a{n}", 0, "hi", 48.1, 11.5) for n in range(19)])
    pgent("ingest", few, "--home", tmp_path / "few")
    with open_store(Home(tmp_path / "few")) as store:
        assert defaults.public_city(store, (11.42, 48.03, 11.61, 48.27)).bbox == (11.4, 48, 11.7, 48.3)
        (store.home.path / "halls.csv").write_text("name,lat,lon\nTown Hall,48.1,11.5\n")
        clipped = replace(hexagons(5, (11.42, 48.03, 11.61, 48.27)), clipped_to=(11, 48, 12, 49))
        for outline in (None, clipped):
            with pytest.raises(PgentError, match="Fewer than 20 authors tell which city"):
                defaults.public_city(store, outline)
        load_places(store, [store.home.path / "halls.csv"])
        assert defaults.public_city(store, None) == input_state.city_of_posts(store)
        clips.record(store, "download", "halls.csv", input_state.city_of_posts(store).bbox)
        with pytest.raises(PgentError, match="Fewer than 20 authors tell which city"):
            defaults.public_city(store, None)


@pytest.mark.parametrize(
    ("towns", "visited", "settings"),
    [
        (["Melbourne"], "Geelong", {}),  # its box would clip the gazetteer
        (["Melbourne", "Hobart"], "Hobart", {}),  # the clipped gazetteer would confirm it
        ([], "Hobart", {}),  # its time zone would be published
        ([], "Melbourne, FL", {"city.name": "Melbourne"}),
    ],
)
def test_one_geotag_never_chooses_the_city_of_a_release(tmp_path, towns, visited, settings):
    at = {"Melbourne": (-37.81, 144.96), "Geelong": (-38.15, 144.36), "Hobart": (-42.88, 147.33)}
    rows = [("visitor", 0, "hi", *at.get(visited, (28.08, -80.61)))]
    posts = posts_file(tmp_path / "posts.parquet", rows + [(f"a{n}", 0, "hi", None, None) for n in range(30)])
    halls = [(f"{town} Hall", at[town][0] + step, at[town][1]) for town in towns for step in (0, 0.01)]
    pl.DataFrame(halls, ["name", "lat", "lon"], orient="row").write_csv(tmp_path / "halls.csv")
    home = tmp_path / "home"
    for _ in ("as first run", "and with a new warehouse"):
        with open_store(Home(home)) as store:
            limits.set_settings(store, settings)
            ingest(store, [posts], any_city=False)
            input_state.settle_city(store)
            load_places(store, [tmp_path / "halls.csv"] * bool(towns))
            with pytest.raises(PgentError, match="Fewer than 20 authors tell"):
                defaults.public_city(store, (144.9, -37.9, 145.1, -37.7))
        (home / "warehouse.duckdb").unlink()


def test_nothing_that_was_clipped_to_one_geotags_city_reaches_a_release(pgent, tmp_path):
    home, halls, wards = tmp_path / "home", tmp_path / "halls.csv", tmp_path / "wards.gpkg"
    halls.write_text("name,lat,lon\nBay Hall,-38.15,144.36\nHill Hall,-37.82,145.12\n")
    lon, lat = np.indices((50, 50)).reshape(2, -1) * 0.05 + [[143.4], [-39.3]]
    geopandas.GeoDataFrame(geometry=shapely.box(lon, lat, lon + 0.05, lat + 0.05), crs=4326).to_file(wards)
    pgent(
        "run", posts_file(tmp_path / "p.parquet", [("a", 0, "hi", -38.15, 144.36)]), "--places", halls, "--home", home
    )
    pgent("counts", "--by", wards, "--home", home)
    halls.unlink()
    pgent("run", "--city=Melbourne, Australia", "--home", home)
    with open_store(Home(home)) as store:
        for by, cause in (("wards", "earlier box. Give --by its file"), ("h3:5", "earlier box. Add or fetch it again")):
            with pytest.raises(PgentError, match=cause):
                counts.propose(store, ReleaseQuery(by=by, epsilon=1))
        assert store.rows("SELECT kind, chosen_by FROM clips ORDER BY 1") == [
            ("areas", "archive"),
            ("places", "archive"),
        ]
    pgent("run", "--bbox=144.21,-38.29,144.49,-38.01", "--home", home)
    with open_store(Home(home)) as store:  # inside the earlier box, the stored set gives what its file would
        queries = [ReleaseQuery(by=by, epsilon=1) for by in ("wards", str(wards))]
        box = input_state.city_of_posts(store).area
        stored, read = (for_city(inputs.polygons_of(store, query), box) for query in queries)
        assert len(stored) == 36 and stored.names == read.names


def test_one_geotag_across_a_border_does_not_choose_the_time_zone(tmp_path):
    rows = [(f"a{n}", 0, "hi", 31.701 + n // 9 / 100, -106.49 + n % 9 / 100) for n in range(36)]
    posts = posts_file(tmp_path / "posts.parquet", [*rows, ("visitor", 0, "hi", 31.78, -106.45)])
    with open_store(Home(tmp_path / "home")) as store:
        ingest(store, [posts], any_city=False)
        input_state.settle_city(store)
        assert store.settings.city.zone == "America/Denver"
        with pytest.raises(PgentError, match="Fewer than 20 authors tell"):
            defaults.public_city(store, None)


def test_a_sensor_map_does_not_publish_the_time_zone_of_a_post(small_home):
    with open_store(Home(small_home)) as store, pytest.raises(PgentError, match="comes from its posts"):
        input_state.settle_city(store)
        sensor_maps.propose(store, Series(bbox=(144, -38, 145, -37), range=(0, 1), epsilon=1))


def test_cells_that_exact_counts_stored_are_laid_anew(small_home):
    with open_store(Home(small_home)) as store:
        inputs.store_areas(store, replace(hexagons(7, (11.85, 48.35, 11.95, 48.45)), name="cells"))
        stored, fresh = (counts.propose(store, ReleaseQuery(by=by, epsilon=1)).subject for by in ("cells", "h3:7"))
    assert stored == fresh


def test_a_name_that_many_share_joins_no_authors(pgent, query, tmp_path, no_noise):
    rows = [(user_id, 0, "hi", 48.1, 11.5) for user_id in (*map(str, range(700, 725)), "maria")]
    posts = pl.read_parquet(posts_file(tmp_path / "posts.parquet", rows))
    posts.with_columns(user_name=pl.lit("Maria")).write_parquet(tmp_path / "posts.parquet")
    pgent("ingest", tmp_path / "posts.parquet", "--home", tmp_path / "home")
    pgent("release", "counts", "--by=h3:5", "--epsilon=1", "--period=all", "--yes", "--home", tmp_path / "home")
    assert query(tmp_path / "home/public.duckdb", "SELECT sum(measured) FROM area_counts").item() == pytest.approx(26)
    assert "Erased 1 posts" in pgent("forget", "maria", "--home", tmp_path / "home")


def test_one_person_under_two_ids_is_one_author_and_other_dates_do_not_reach_in(pgent, query, small_home, no_noise):
    for name, first, last in (("all", "2024-01-01", "2024-01-09"), ("later", "2024-01-08", "2024-01-08")):
        options = "--period=all", f"--from={first}", f"--to={last}", f"--name={name}", "--yes"
        pgent("release", "counts", "--by=h3:5", "--epsilon=1", *options, "--home", small_home)
    sums = "SELECT name, round(sum(measured), 2), sum(measured) FILTER (area NOT NULL) > 0 FROM area_counts GROUP BY 1"
    assert sorted(query(small_home / "public.duckdb", sums).rows()) == [("all", 31, True), ("later", 1, False)]


def test_one_total_binds_all_public_releases_and_counts_against_a_lifetime(pgent, query, home):
    def release(epsilon, *options):
        return pgent("heatmap", "crowd", f"--epsilon={epsilon}", f"--name={epsilon}", *options, "--yes", "--home", home)

    charges = query(home / "ledger.duckdb", "FROM charges")
    most = charges.group_by("user_id").agg(pl.sum("cost"))["cost"].max() / 1e6
    pgent("release", "counts", "--by=h3:5", "--epsilon=6", "--home", home)
    assert "epsilon 10 for everybody" in release(4)
    assert "nothing new" in release(4)
    (home / "pgent.toml").write_text(
        (home / "pgent.toml").read_text().replace("public_budget = 10", "public_budget = 99")
    )
    with pytest.raises(PgentError, match=r"past privacy\.public_budget, which is 10"):
        release(0.5)
    with pytest.raises(PgentError, match=r"past privacy\.lifetime_budget"):
        release(2, "--set=privacy.public_budget=20", f"--set=privacy.lifetime_budget={most + 11}")
    release(1)
    pgent("release", "posts", "--set=privacy.weekly_budget=99", "--set=privacy.draws_per_author=99", "--home", home)
    after = query(home / "ledger.duckdb", "FROM charges")
    assert len(after) > len(charges)
    assert after.group_by("user_id").agg(pl.sum("cost"))["cost"].max() / 1e6 == most


def test_the_terms_the_sheet_and_status_agree_and_tell_nothing_of_one_person(pgent, query, small_home, tmp_path):
    def told(home, contributors):
        rows = [(who, NOON + dt.timedelta(days=day), 48.1, 11.5, 1) for who, day in contributors]
        pl.DataFrame(rows, ["contributor", "time", "lat", "lon", "value"], orient="row").write_csv(tmp_path / "r.csv")
        sensor = "--bbox=11,48,12,49", "--range=0,2", "--epsilon=4", "--period=day", "--cells=1"
        pgent("heatmap", "release", tmp_path / "r.csv", *sensor, "--from=2024-01-03", "--to=2024-01-05", "--home", home)
        pgent("release", "counts", "--by=h3:5", "--epsilon=1.5", "--home", home)
        pgent("release", "sheet", "--home", home)
        return html.unescape((home / "release_sheet.html").read_text()), pgent("status", "--home", home)

    alone, _ = told(shutil.copytree(small_home, tmp_path / "copy"), [("z", 0)])
    sheet, status = told(small_home, [("z", 0), ("70", 0), ("ann", 1)])
    assert sheet == alone
    assert "<td>One person, all releases</td><td>13.5</td>" in sheet
    assert "spent by 2 people" in status
    assert "the public total included: 9.5" in status
    statements = query(small_home / "public.duckdb", "FROM guarantee")["statement"][1:-2]
    assert len(statements) == 5
    assert all(statement in sheet and statement in status for statement in statements)

    before = (small_home / "public.duckdb").read_bytes()
    pgent("forget", "70", "--home", small_home)
    pgent("release", "sheet", "--home", small_home)
    assert (small_home / "public.duckdb").read_bytes() == before
    assert html.unescape((small_home / "release_sheet.html").read_text()) == sheet


def test_a_town_tag_is_known_by_its_label_or_the_settings_and_the_preview_names_the_rest(
    pgent, query, no_noise, tmp_path
):
    rows = [(f"a{n}", 0, "hello @ Munich, Germany" if n < 25 else "hello", 48.1372, 11.5756) for n in range(50)]
    city = "--city=Munich", "--home", tmp_path / "home"
    pgent("ingest", posts_file(tmp_path / "posts.parquet", rows), *city)
    release = "release", "counts", "--by=h3:5", "--epsilon=1", "--period=all", "--yes", *city[1:]
    assert "pgent not-places --town-tag 48.1372,11.5756" in pgent(*release, "--name=before")
    pgent("not-places", "--town-tag=48.1372,11.5756", *city[1:])
    pgent(*release, "--name=listed", "--to=2024-01-04")
    placed = "SELECT name, sum(measured) FROM area_counts WHERE area NOT NULL GROUP BY 1 ORDER BY 1"
    assert query(tmp_path / "home/public.duckdb", placed).rows() == [("before", 25), ("listed", 0)]


def test_without_authors_every_release_of_posts_is_a_mistake_and_its_terms_say_so(pgent, query, fresh, city, tmp_path):
    city.head(3).select("created_at", "text").write_parquet(tmp_path / "unsigned.parquet")
    assert "No authors: 3 posts" in pgent("ingest", tmp_path / "unsigned.parquet", "--home", fresh)
    counts = "release", "counts", "--by=h3:7", "--period=all", "--epsilon=1"
    for release in (counts, ("heatmap", "crowd"), ("release", "posts")):
        with pytest.raises(PgentError, match=r"3 posts have no author id.*--yes"):
            pgent(*release, *DAYS, "--home", fresh)
        assert "a post, and not a person" in pgent(*release, *DAYS, "--yes", "--home", fresh)
    pgent("release", "sheet", "--home", fresh)
    told = [str(query(fresh / f"{file}.duckdb", f"FROM {GUARANTEES[file].name}").rows()) for file in GUARANTEES]
    for terms in (*told, pgent("status", "--home", fresh), (fresh / "release_sheet.html").read_text()):
        assert "covers a post and not a person" in terms
        assert "Every author is protected" not in terms
