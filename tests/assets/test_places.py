"""The gazetteer and the city in a home, with the commands from end to end."""

import re
import shlex
from types import SimpleNamespace

import polars as pl
import pytest

from pgent_assets.home import input_state, limits
from pgent_assets.home.opening import open_store
from pgent_assets.home.paths import Home
from pgent_assets.ingestion.gazetteer_files import has_unread_places, load_places
from pgent_assets.ingestion.input_files import ingest
from pgent_assets.orchestration import pipeline
from pgent_assets.views import advice, summary
from pgent_lib import synthetic
from pgent_lib.core.boxes import wrapped
from pgent_lib.core.errors import PgentError
from pgent_lib.core.geometry import HIT_M, distance_m

TWO_TOWNS = "name,lat,lon\nHill Cafe,-1.29,36.82\nSea Cafe,-4.05,39.67\n"  # in Nairobi and in Mombasa


@pytest.fixture(scope="module")
def small():
    """Three days, with every post's true position."""
    return synthetic.make_city(days=3, authors=80)


@pytest.fixture
def save(tmp_path):
    def saved(name, content):
        if isinstance(content, str):
            (tmp_path / name).write_text(content)
        else:
            content.drop("true_lat", "true_lon", strict=False).write_parquet(tmp_path / name)
        return tmp_path / name

    return saved


@pytest.fixture
def run(pgent, tmp_path):
    return lambda *arguments: pgent(*arguments, "--home", tmp_path / "home")


@pytest.fixture
def table(query, tmp_path):
    return lambda sql: query(tmp_path / "home/warehouse.duckdb", sql)


@pytest.fixture
def names(table):
    return lambda: sorted(table("SELECT name FROM places")["name"])


@pytest.fixture
def store(tmp_path):
    with open_store(Home(tmp_path / "home")) as store:
        yield store


def read_inputs(store, posts=(), places=(), **city):
    """What a run does before its stages. Returns the summary."""
    limits.set_settings(store, {f"city.{key}": value for key, value in city.items()})
    input_state.move_city(store, None, list(city))
    ingest(store, list(posts), any_city=False)
    load_places(store, list(places))
    if not input_state.posts_are_current(store):
        ingest(store, [], any_city=False)
    input_state.require_evidence(store)
    input_state.settle_city(store)
    return "\n".join(summary.about_input(store))


def moved(posts, north, east):
    return posts.with_columns(pl.col("lat", "true_lat") + north, wrapped(pl.col("lon", "true_lon") + east))


def hit_rate(geocodes, truth):
    error = distance_m(*map(pl.col, ("lat", "lon", "true_lat", "true_lon")))
    found = truth.drop("lat", "lon").join(geocodes, on="post_id", how="left")
    return found.select((error <= HIT_M).fill_null(False).mean()).item()


def test_files_are_kept_whole_without_a_city_and_follow_its_box(store, save):
    def names_after(file, **city):
        limits.set_settings(store, {f"city.{key}": value for key, value in city.items()})
        input_state.move_city(store, store.settings.city.bbox, list(city))
        load_places(store, [file])
        return sorted(store.frame("FROM places")["name"])

    assert names_after(save("kenya.csv", TWO_TOWNS)) == ["Hill Cafe", "Sea Cafe"]
    assert "no city yet" in "".join(summary.about_gazetteer(store))
    changed = save("kenya.csv", TWO_TOWNS.replace("Cafe", "Inn"))
    assert names_after(changed, name="Nairobi") == ["Hill Inn"]
    assert "1 place in the city" in "".join(summary.about_gazetteer(store))
    assert names_after(changed, name="Mombasa") == ["Sea Inn"]


def test_a_copy_adds_nothing_a_refused_file_costs_only_itself_and_one_can_be_removed(run, save, names):
    files = [save(name, TWO_TOWNS) for name in ("kenya.csv", "copy.csv")]
    with pytest.raises(PgentError, match=r"far\.csv adds no places.*near Madrid"):
        run("places", "add", save("far.csv", "name,lat,lon\nFar Inn,40.4,-3.7\n"), *files, "--city", "Nairobi")
    assert names() == ["Hill Cafe"]
    assert f"{files[0]}: 1 place" in run("places", "list")
    assert "Gazetteer: none" in run("places", "remove", files[0])
    with pytest.raises(PgentError, match="is not in the gazetteer"):
        run("places", "remove", files[0])


def test_an_archive_without_geotags_says_what_it_lacks_and_then_runs(run, save, small, table, tmp_path):
    posts = save("bare.parquet", small.with_columns(lat=None, lon=None))
    assert re.search("--city NAME, and its gazetteer with --places FILE", run("run", posts))
    printed = run("run", "--places", synthetic.write_gazetteer(tmp_path / "sketch.geojson"))
    assert "City: Melbourne, Australia; time zone Australia/Melbourne" in printed
    assert "pgent evaluate" not in printed
    at_the_zoo = small.filter(pl.col("text").str.contains("at Melbourne Zoo"))
    geocodes = table("FROM geocodes").join(at_the_zoo, on="post_id", how="semi")
    assert hit_rate(geocodes, at_the_zoo) > 0.9
    assert geocodes["place_name"].mode().item() == "Melbourne Zoo"

    assert "Nothing to do" in run("run", "--places", tmp_path / "sketch.geojson")
    run("places", "add", save("more.csv", "name,lat,lon\nNew Cafe,-37.8,145\n"))
    assert re.search(r"geocodes +0 done +[1-9]\d* stale", run("status"))


def test_a_changed_reading_setting_reads_the_gazetteer_again_and_corrects_the_city(store, save, small):
    posts = save("bare.parquet", small.head(20).with_columns(lat=None, lon=None))
    pairs = save("pairs.csv", 'name,coordinates\nHill Cafe,"41.41, 2.15"\nSea Cafe,"41.38, 2.19"\n,"41.4, 2.1"\n')
    with pytest.raises(PgentError, match=r"reading\.point_order"):
        pipeline.read_inputs(store, [posts], [pairs])
    for order, zone, files in (("lon_lat", "Africa/", [pairs]), ("lat_lon", "Europe/Madrid", [])):
        limits.set_settings(store, {"reading.point_order": order})
        pipeline.read_inputs(store, places=files)
        assert store.settings.city.timezone.startswith(zone)
        assert input_state.places_inside(store, store.settings.city) == 2
    assert "Left out of pairs.csv: rows with no name (1)." in summary.about_gazetteer(store)
    limits.set_settings(store, {"reading.text_column": "body"})
    assert not has_unread_places(store, [pairs])


def test_swapped_columns_are_refused_even_if_they_were_added_before_the_city_was_known(store, save, small):
    swapped = save("swapped.csv", "name,lat,lon\nHill Cafe,2.15,41.41\nSea Cafe,2.19,41.38\n")
    load_places(store, [swapped])
    with pytest.raises(PgentError, match=r"look swapped in .*swapped\.csv"):
        read_inputs(store, [save("posts.parquet", moved(small.head(200), 79.2, -142.8))])
    corrected = save("swapped.csv", swapped.read_text().replace("lat,lon", "lon,lat"))
    assert "2 places in the city" in read_inputs(store, places=[corrected])


def test_a_countrys_gazetteer_or_an_ambiguous_name_needs_the_user(store, save, small):
    posts = save("bare.parquet", small.head(20).with_columns(lat=None, lon=None))
    with pytest.raises(PgentError, match=r"covers more than one\. Give --city"):
        read_inputs(store, [posts], [save("kenya.csv", TWO_TOWNS)])
    with pytest.raises(PgentError, match=r'Several towns(.|\n)*--city "Springfield, MO, United States"'):
        read_inputs(store, name="Springfield")
    assert "City: Mombasa, Kenya; time zone Africa/Nairobi" in read_inputs(store, name="Mombasa")


@pytest.mark.parametrize(
    "tag",
    [
        {"tag_name": "Mombasa, Kenya"},
        {"tag_kind": "town", "tag_west": 39.6, "tag_south": -4.1, "tag_east": 39.7, "tag_north": -4.0},
    ],
)
def test_place_tags_tell_the_city_whatever_their_posts_say(store, save, small, tag):
    reposts = small.head(20).with_columns(text=pl.lit("RT @somebody: hello"))
    posts = reposts.with_columns(lat=None, lon=None, **{name: pl.lit(value) for name, value in tag.items()})
    printed = read_inputs(store, [save("tagged.parquet", posts)], [save("kenya.csv", TWO_TOWNS)])
    assert "City: Mombasa, Kenya" in printed


@pytest.fixture(scope="module")
def two_cities(pgent, small, tmp_path_factory):
    """One run of an island's posts, from both sides of the antimeridian, with a few from Sydney among them."""
    folder, island = tmp_path_factory.mktemp("two_cities"), moved(small, 21, 35.03)
    sydney = moved(small.head(150), 3.95, 6.2).with_columns(
        pl.col("post_id", "user_id").str.replace("^", "s"), profile_location=pl.lit("Sydney")
    )
    pl.concat([island, sydney], how="diagonal").drop("true_lat", "true_lon").write_parquet(folder / "two.parquet")
    printed = pgent("run", folder / "two.parquet", "--home", folder / "home")
    return SimpleNamespace(folder=folder, island=island, sydney=sydney, printed=printed)


def test_a_second_city_is_named_with_its_command_and_its_authors_are_not_placed(two_cities, run, query):
    folder, printed = two_cities.folder, two_cities.printed
    assert f": {two_cities.island['lat'].count():,}, this home's city" in printed
    assert query(folder / "home/warehouse.duckdb", "FROM geocodes WHERE post_id LIKE 's%'").is_empty()
    geotags = two_cities.sydney["lat"].count()
    options = re.search(rf"Sydney, Australia: {geotags}\. .* FILE\.\.\. (.*) --home sydney", printed)
    assert f"Sydney, Australia: {geotags}, this home's" in run(
        "ingest", folder / "two.parquet", *shlex.split(options[1])
    )


def test_a_city_across_the_antimeridian_is_placed_on_both_sides(two_cities, query, store, save):
    assert "Pacific/Fiji" in two_cities.printed
    island, geocodes = two_cities.island, query(two_cities.folder / "home/warehouse.duckdb", "FROM confident_geocodes")
    for side in (pl.col("lon").is_between(179, 180), pl.col("lon").is_between(-180, -179)):
        assert hit_rate(geocodes, island.join(geocodes.filter(side), on="post_id", how="semi")) > 0.6
    assert "Far away" not in read_inputs(store, [save("island.parquet", island)], bbox="179.6,-17.1,-179.6,-16.5")


def test_daily_runs_and_one_run_agree_even_after_a_first_day_from_elsewhere(save, small, stage_tables, tmp_path):
    traveller = small.head(1).with_columns(
        pl.col("created_at").dt.offset_by("-1d"), post_id=pl.lit("1"), user_id=pl.lit("a"), lat=-31.95, lon=115.86
    )
    days = [traveller, small.head(150), small.tail(-150)]
    files = [save(f"day_{number}.parquet", day) for number, day in enumerate(days)]
    for home, runs in (("daily", [[file] for file in files]), ("once", [files])):
        with open_store(Home(tmp_path / home)) as store:
            for posts in runs:
                read_inputs(store, posts)
                pipeline.run(store, [])
    assert stage_tables(tmp_path / "daily") == stage_tables(tmp_path / "once")
    assert stage_tables(tmp_path / "once")["geocodes"]


def test_a_run_ends_with_what_it_found_and_what_to_do_next(pgent, query, fresh, city):
    printed = pgent("run", "--home", fresh)
    confident, guesses = (
        len(query(fresh / "warehouse.duckdb", f"FROM {name}")) for name in ("confident_geocodes", "geocodes")
    )
    assert f"Posts: {len(city):,}, of which {city['lat'].count():,} are geotagged." in printed
    assert f"Placed: {confident:,} of the {city['lat'].null_count():,} posts without a geotag" in printed
    assert f"however unsure: {guesses:,}" in printed
    assert "Not taken for places: 1 bot" in printed
    assert "Nothing is released" in printed
    steps = [shlex.split(line, comments=True) for line in printed.partition("Next:\n")[2].splitlines()]
    assert [step[1] for step in steps] == ["places", "evaluate", "report", "counts", "release"]
    assert all(step[-2:] == ["--home", str(fresh)] for step in steps)


@pytest.mark.parametrize(("shift", "cause"), [("7y", "Old geotags: 30 posts"), ("-7y", "Late geotags: 30 posts")])
def test_the_summary_says_why_geotags_from_other_years_did_not_help(store, save, small, shift, cause):
    others = small.filter(pl.col("lat").is_null()).head(30).with_columns(pl.col("created_at").dt.offset_by(shift))
    file = save("years.parquet", pl.concat([small.drop_nulls("lat").head(30), others]))
    limits.set_settings(store, {"matching.history_days": "182"})
    read_inputs(store, [file])
    assert cause in "\n".join(advice.after_run(store))


def test_a_gazetteer_keeps_its_own_encoding_and_datum(run, save, table, tmp_path):
    def places():
        return table("SELECT name, round(lon, 3) FROM places ORDER BY name").rows()

    content, legacy = "name,lat,lon\n{},39.9164,116.4102\n", tmp_path / "amap.csv"
    legacy.write_bytes(content.format("东门").encode("gb18030"))
    assert re.search(
        "own.csv: .*mainland China.*--datum", run("places", "add", save("own.csv", content.format("Café")))
    )
    run("places", "add", legacy, "--datum", "gcj02", "--set", "reading.encoding=gb18030")
    run(
        "places",
        "add",
        legacy,
        save("later.csv", content.format("Thé")),
        "--city",
        "Beijing",
        "--set",
        "reading.quoting=none",
    )
    assert places() == [("Café", 116.41), ("Thé", 116.41), ("东门", 116.404)]
    assert "amap.csv: It has" in run("places", "add", save("amap.csv", content.format("西门"))).replace(
        " and 2 more", ""
    )
    assert places()[-1] == ("西门", 116.41)


def test_many_authors_names_refuse_swapped_columns_but_one_authors_do_not(store, save, small):
    def posts(name, rows, **columns):
        return save(name, rows.with_columns(lat=None, lon=None, text=pl.lit("Lovely evening in Barcelona"), **columns))

    swapped = save("swapped.csv", "name,lat,lon\nHill Cafe,2.15,41.41\nSea Cafe,2.19,41.38\n")
    assert "Africa/" in read_inputs(store, [posts("one.parquet", small.head(30), user_id=pl.lit("a"))], [swapped])
    with pytest.raises(PgentError, match=r"look swapped in .*swapped\.csv: the posts name"):
        read_inputs(store, [posts("many.parquet", small.tail(30))])
    corrected = save("swapped.csv", swapped.read_text().replace("lat,lon", "lon,lat"))
    assert "City: Barcelona, Spain; time zone Europe/Madrid" in read_inputs(store, places=[corrected])
