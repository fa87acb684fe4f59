"""Homes that are about a region, and the table of mentions in any home."""

import shutil

import dagster as dg
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from pgent_assets import open_home
from pgent_assets.definitions import build_definitions
from pgent_assets.home import input_state, limits, region
from pgent_assets.home.opening import open_store
from pgent_assets.home.paths import Home
from pgent_assets.ingestion.input_files import ingest
from pgent_assets.orchestration import status
from pgent_assets.orchestration.graph import slot_partitions
from pgent_assets.orchestration.internals import RANGE
from pgent_assets.planning import products, stages
from pgent_assets.planning.freshness import Freshness
from pgent_lib import synthetic
from pgent_lib.core.errors import PgentError
from pgent_lib.geoparsing.gazetteer_index import own_index
from pgent_lib.geoparsing.geoparser import Geoparser
from pgent_lib.places.regions import state_of, zone_of_region
from pgent_lib.synthetic_storm import make_storm
from tests.assets.test_jobs import launch

ORDER = "post_id", "field", "start"
MELBOURNE, ELSEWHERE = (-37.81, 144.96), [(51.5, -0.1), (40.7, -74.0), (-1.3, 36.8), (35.7, 139.7)]


@pytest.fixture(scope="module")
def storm():
    return make_storm(authors=300)


@pytest.fixture(scope="module")
def first_run(pgent, storm, tmp_path_factory):
    """The home after a run with no option, and what that printed. Only read it."""
    folder = tmp_path_factory.mktemp("storm")
    storm.write_csv(folder / "storm.csv")
    return folder / "home", pgent("run", folder / "storm.csv", "--home", folder / "home")


@pytest.fixture
def regional(first_run, tmp_path):
    return shutil.copytree(first_run[0], tmp_path / "regional")


def mentions_of(home):
    return open_home(home).table("mentions").sort(ORDER)


def outdated(home, changes):
    with open_store(Home(home)) as store:
        store.saves_settings = False
        limits.set_settings(store, changes)
        freshness = Freshness(store)
        return len(freshness.outdated(stages.MENTIONS, freshness.timeline.closed_slots()))


def test_a_collection_runs_with_no_option_and_says_what_it_chose(pgent, first_run, storm):
    home, said = first_run
    settings = open_home(home).settings
    assert settings.is_regional and settings.mentions.region[0] == "Queensland"
    assert settings.city.timezone == "Australia/Brisbane"
    assert "Region: Queensland" in said and "Time zone: Australia/Brisbane" in said and "Mackay" in said
    assert open_home(home).table("posts")["lat"].count() == storm["lat"].count() > 0
    assert "Nothing to do" in pgent("run", "--home", home)
    report = pgent("status", "--home", home)
    assert "  mentions " in report and "seeds" not in report and "geocodes" not in report


def test_the_table_is_the_geoparsers_answer_for_all_but_reposts_in_any_order_of_runs(pgent, first_run, storm, tmp_path):
    view = open_home(first_run[0])
    labels, posts = view.settings.mentions.region, view.table("posts")
    assert posts["is_repost"].any()
    expected = Geoparser(labels, None, None).mentions(posts.remove("is_repost"))
    assert_frame_equal(mentions_of(first_run[0]), expected.sort(ORDER), check_dtypes=False, check_column_order=False)

    # Without half of the authors, the later days first, and in small batches.
    half = storm.filter(pl.col("user_id").str.contains("[02468]$"))
    half.write_csv(tmp_path / "half.csv")
    options = "--home", tmp_path / "home", "--set=compute.batch_posts=150", *(f"--region={name}" for name in labels)
    pgent("run", tmp_path / "half.csv", "--from", "2019-02-08", *options)
    pgent("run", *options)
    assert_frame_equal(mentions_of(tmp_path / "home"), mentions_of(first_run[0]).join(half, "post_id", "semi"))


def test_the_summary_lists_the_village_that_no_gazetteer_holds(first_run):
    assert "Wattlebird Creek" in first_run[1].partition("Names that no gazetteer holds")[2]


def test_no_name_reaches_dagsters_records(first_run, files_with):
    assert {"Mackay", "Rockhampton"} <= set(mentions_of(first_run[0])["name"])
    for name in ("Mackay", "Rockhampton", "Wattlebird"):
        assert not files_with(first_run[0] / "dagster", name)


def test_forgetting_and_notices_leave_no_name_and_keep_everybody_elses(pgent, regional, files_with, tmp_path):
    before = mentions_of(regional)
    text = "Evacuations are under way in {} Creek, near Mackay"
    names = {"leaver": "Zorvath", "deleter": "Quillomar", "scrubber": "Brindlewick"}
    rows = [(str(n), who, "2019-02-06T03:00:00Z", text.format(name)) for n, (who, name) in enumerate(names.items(), 7)]
    pl.DataFrame(rows, ["post_id", "user_id", "created_at", "text"], orient="row").write_csv(tmp_path / "late.csv")
    pgent("run", tmp_path / "late.csv", "--home", regional)
    pgent("export", "--table", "mentions", "--out", regional / "mentions.csv", "--home", regional)
    assert {"7", "8", "9"} <= set(mentions_of(regional)["post_id"])
    assert "mentions.csv" in files_with(regional, "Zorvath")

    pgent("forget", "leaver", "--home", regional)
    (tmp_path / "notices.jsonl").write_text(
        '{"delete": {"status": {"id_str": "8", "user_id_str": "deleter"}}}\n'
        '{"scrub_geo": {"user_id_str": "scrubber", "up_to_status_id_str": "9"}}\n'
    )
    pgent("run", tmp_path / "notices.jsonl", "--home", regional)
    assert not files_with(regional, "Zorvath") and not files_with(regional, "Quillomar")
    assert_frame_equal(mentions_of(regional), before)


def test_mentions_go_stale_with_the_region_and_the_built_in_files(regional, tmp_path, monkeypatch):
    assert not outdated(regional, {"matching.history_days": 3, "mentions.keep_fresh": False})
    everything = outdated(regional, {"mentions.region": "Australia"})
    assert everything > 30
    (other := tmp_path / "other").write_text("other")
    assert outdated(regional, {"mentions.weights_file": str(other)}) == everything
    for file in ("WORLD_FILE", "LEXICON_FILE", "GEOPARSER_WEIGHTS"):
        assert getattr(stages, file).is_file()
        with monkeypatch.context() as patch:
            patch.setattr(stages, file, other)
            assert outdated(regional, {}) == everything


def test_the_home_knows_what_was_found_and_the_zone_follows_the_region(pgent, regional):
    def state():
        with open_store(Home(regional), read_only=True) as store:
            return region.in_force(store), store.settings.city.zone, region.is_found(store), region.is_zone_found(store)

    assert state()[2:] == (True, True)
    with pytest.raises(PgentError, match="Did you mean 'Kerala'"):
        pgent("run", "--region", "Keralla", "--home", regional)
    pgent("run", "--region", "us-tx", "--region", "Queensland", "--home", regional)
    assert state() == (("Texas", "Queensland"), "America/Chicago", False, False)
    pgent("run", "--set", "mentions.region=", "--timezone", "Asia/Tokyo", "--home", regional)
    assert state()[0][0] == "Queensland" and state()[1:] == ("Asia/Tokyo", True, False)


@pytest.mark.parametrize(
    "command",
    [
        "evaluate",
        "explain 1000001",
        "not-places",
        "places fetch",
        "release posts --yes",
        "heatmap crowd --yes",
        "export --table geocodes --out never.csv",
    ],
)
def test_what_needs_a_city_says_so_in_one_line(pgent, first_run, command):
    with pytest.raises(PgentError, match=r"^[^\n]* needs a city, [^\n]*--city NAME[^\n]*$"):
        pgent(*command.split(), "--home", first_run[0])


def test_the_ui_shows_nothing_that_needs_a_city(first_run):
    definitions = build_definitions(home := Home(first_run[0]))
    dg.Definitions.validate_loadable(definitions)
    shown = {key.to_user_string() for key in definitions.resolve_asset_graph().get_all_asset_keys()}
    assert {"posts", "mentions", "counts", "area_counts", "report"} <= shown
    assert not shown & {"not_places", "seeds", "geocodes", "events", "evaluation_scores", "sanitized_geocodes"}
    jobs = {job.name for job in definitions.jobs}
    assert "find_mentions" in jobs and not jobs & {"backfill", "evaluate", "release_posts_spends_budget"}
    with open_store(home, read_only=True) as store:
        assert all(verdict.passed for verdict in status.verdicts(store))


@pytest.mark.parametrize("job", ["find_mentions", "release_counts_spends_budget"])
def test_a_job_straight_after_an_ingest_finds_the_region_itself(first_run, tmp_path, job):
    home = tmp_path / "home"
    assert launch(home, "ingest", posts={"files": [str(first_run[0].parent / "storm.csv")]}).startswith("ok")
    if job == "find_mentions":
        keys = slot_partitions(Home(home)).get_partition_keys()
        assert launch(home, job, dict(zip(RANGE, (keys[0], keys[-1]), strict=True))).startswith("ok")
        assert_frame_equal(mentions_of(home), mentions_of(first_run[0]))
        assert not outdated(home, {})
    else:
        assert "About to release" in launch(home, job, area_counts={"by": "region", "epsilon": 1})
    assert open_home(home).settings.city.timezone == "Australia/Brisbane"


def test_counts_go_stale_only_with_what_they_counted(pgent, fresh):
    def state(changes):
        with open_store(Home(fresh)) as store:
            store.saves_settings = False
            limits.set_settings(store, changes)
            return products.state(store, products.COUNTS)

    of_names, of_positions = {"mentions.region": "Australia"}, {"matching.history_days": 3}
    pgent("counts", "--by=h3:6", "--home", fresh)
    pgent("export", "--table", "mentions", "--out", fresh / "mentions.csv", "--home", fresh)
    assert [state({}), state(of_names), state(of_positions)] == ["done", "done", "stale"]
    pgent("counts", "--by=h3:6", "--of=mentioned", "--home", fresh)
    assert [state({}), state(of_names), state(of_positions)] == ["done", "stale", "done"]


def test_all_batches_share_one_index_of_the_users_gazetteer():
    places = pl.DataFrame({"name": ["Bluewater Lagoon"], "kind": "venue", "lat": -21.139, "lon": 149.19})
    places = places.with_columns(other_names=["Blue Pool"])
    index = own_index(places)
    assert own_index(places.clone()) is index
    for change in ({"lat": -21.2}, {"name": pl.lit("Green Lagoon")}, {"other_names": ["Green Pool"]}):
        assert own_index(places) is not own_index(places.with_columns(**change))


def test_a_later_gazetteer_adds_its_city_and_its_names(pgent, regional, tmp_path):
    venues = {"name": ["Harbour Fish Market", "Bluewater Lagoon"], "lat": [-21.14, -21.139], "lon": [149.18, 149.19]}
    pl.DataFrame(venues).write_csv(tmp_path / "venues.csv")
    (tmp_path / "late.csv").write_text(
        "post_id,user_id,created_at,text\n7,a,2019-02-06T03:00:00Z,At Bluewater Lagoon\n"
    )
    said = pgent("run", tmp_path / "late.csv", "--places", tmp_path / "venues.csv", "--home", regional)
    assert "City: Mackay" in said and "Region: Queensland" in said
    assert mentions_of(regional).filter(post_id="7")["name", "lat"].rows() == [
        ("Bluewater Lagoon", pytest.approx(-21.139))
    ]
    assert "7" in open_home(regional).table("geocodes")["post_id"]
    (tmp_path / "far.csv").write_text("user_id,created_at,text,lat,lon\nb,2019-02-06T03:00:00Z,hello,51.5,-0.1\n")
    assert "City: Mackay" in pgent("run", tmp_path / "far.csv", "--home", regional)


def test_a_later_city_without_a_gazetteer_does_not_hold_up_the_mentions(pgent, regional):
    before = mentions_of(regional)
    said = pgent("run", "--city", "Mackay, Australia", "--home", regional)
    assert "City: Mackay" in said and "pgent places fetch" in said
    assert_frame_equal(mentions_of(regional), before)


def test_a_city_makes_mentions_when_asked_and_then_keeps_them_fresh(pgent, fresh, tmp_path):
    with pytest.warns(UserWarning, match="makes no mentions yet"):
        assert mentions_of(fresh).is_empty()
    pgent("export", "--table", "mentions", "--out", tmp_path / "mentions.csv", "--home", fresh)
    assert len(pl.read_csv(tmp_path / "mentions.csv")) == len(mentions_of(fresh)) > 0
    (tmp_path / "late.csv").write_text("post_id,user_id,created_at,text\n7,a,2017-04-19T03:00:00Z,Floods in Geelong\n")
    pgent("run", tmp_path / "late.csv", "--home", fresh)
    assert mentions_of(fresh).filter(post_id="7")["name", "region"].rows() == [("Geelong", "Victoria")]
    assert not open_home(fresh).settings.mentions.region


def test_a_first_file_that_tells_nothing_does_not_settle_the_home(pgent, storm, tmp_path):
    home = tmp_path / "home"
    storm.head(5).with_columns(lat=None, lon=None).write_csv(tmp_path / "first.csv")
    assert "Region: world, since none stands out" in pgent("run", tmp_path / "first.csv", "--home", home)
    storm.write_csv(tmp_path / "all.csv")
    assert "Region: Queensland" in pgent("run", tmp_path / "all.csv", "--home", home)


def test_the_demo_finds_where_its_cyclone_struck(pgent, query, tmp_path):
    assert "made up" in pgent("demo", "--regional", "--home", tmp_path)
    released = query(tmp_path / "public.duckdb", "FROM area_counts WHERE area NOT NULL ORDER BY authors DESC LIMIT 2")
    assert [area.partition(",")[0] for area in released["area"]] == ["Mackay", "Rockhampton"]
    assert "Synthetic" in (tmp_path / "report.html").read_text()
    with pytest.raises(PgentError, match="holds other data"):
        pgent("demo", "--home", tmp_path)


@pytest.mark.parametrize(
    ("here", "elsewhere", "silent", "kind", "is_city"),
    [
        (4, 4, 792, "geotag", True),
        (4, 4, 793, "geotag", False),
        (3, 4, 10, "geotag", False),
        (4, 4, 10, "tag", True),
        (3, 4, 10, "tag", False),
        (2, 0, 500, "tag", False),
    ],
)
def test_a_city_must_hold_half_of_the_located_authors_and_those_be_one_in_a_hundred(
    here, elsewhere, silent, kind, is_city, tmp_path
):
    if kind == "geotag":
        columns, rows = ["lat", "lon"], [MELBOURNE] * here + ELSEWHERE[:elsewhere] + [(None, None)] * silent
    else:
        towns = ["Melbourne, Australia"] * here + ["London", "Chicago, IL", "Nairobi, Kenya", "Tokyo"][:elsewhere]
        columns, rows = ["place.full_name"], [(town,) for town in towns + [None] * silent]
    posts = pl.DataFrame(rows, columns, orient="row").with_row_index("user_id", 1)
    posts = posts.with_columns(created_at=synthetic.START, text=pl.lit("rain"))
    posts.write_parquet(tmp_path / "posts.parquet")
    with open_store(Home(tmp_path / "home")) as store:
        ingest(store, [tmp_path / "posts.parquet"], any_city=False)
        assert input_state.needs_region(store) != is_city
        assert input_state.city_of_posts(store).timezone == (synthetic.ZONE if is_city else None)


def test_a_citys_state_and_a_regions_zone():
    assert state_of(synthetic.BOX) == "Victoria"
    assert state_of((-74.8, 40.1, -73.3, 41.3)) == "New York"  # whose middle lies in New Jersey
    assert state_of((179.5, -17.1, -179.6, -16.5)).startswith("Northern")
    assert [zone_of_region(labels) for labels in (["Kerala", "Texas"], ["world"])] == ["Asia/Kolkata", "UTC"]
