import datetime as dt

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from pgent_lib import synthetic
from pgent_lib.catalog.events import NOT_PLACES
from pgent_lib.catalog.places import PLACES
from pgent_lib.core.geometry import distance_m
from pgent_lib.core.slots import week_of
from pgent_lib.events.slot_events import find_slot_events
from pgent_lib.filters.geotag_filter import is_listed, split_by_validity, valid_in
from pgent_lib.filters.not_place_detection import filter_geotags, find_not_places
from pgent_lib.matching.geocoding import fit_models, geocode
from pgent_lib.privacy.menu import choose_menus
from pgent_lib.settings import Settings
from tests.lib.scenes import Scene

CITY = {"timezone": synthetic.ZONE, "bbox": synthetic.BOX}
SETTINGS = Settings(city=CITY)
TAG, VENUE, OTHER = (-37.9012, 145.1034), (-37.7011, 144.9022), (-37.65, 145.15)
LINK = " https://example.org/a"
FORECAST = "Current weather at the station: {} degrees and light clouds, wind {} km/h from the north, no rain today"


def points(geotags, places=None, settings=SETTINGS):
    return set(find_not_places(geotags, places, settings).filter(kind="town").select("lat", "lon").rows())


def bots(geotags, settings=SETTINGS):
    return set(find_not_places(geotags, None, settings)["user_id"].drop_nulls())


def gazetteer(*rows):
    frame = pl.DataFrame(rows, ["name", "kind", "lat", "lon"], orient="row")
    return frame.match_to_schema(PLACES.schema(), missing_columns="insert")


def add_feed(scene, author, posts=40):
    for number in range(posts):
        scene.add(author, scene.hour(), FORECAST.format(number, 2 * number), *OTHER)
    return scene


@pytest.mark.parametrize(
    ("ending", "is_tag"),
    [
        (" @ Melbourne, Victoria, Australia", True),
        (" en Melbourne, Victoria", True),
        (" @ Мельбурн, Австралия", True),
        (" @ メルボルン、オーストラリア", True),
        (" @ Melbourne Zoo", False),
        (" @ Melbourne Zoo, Victoria", False),
        (" @ Richmond, Melbourne", False),
        (" at Zoo Cafe - @zoo in Melbourne, VIC", False),
    ],
)
def test_a_label_that_names_a_town_gives_its_tag_away(ending, is_tag):
    assert points(Scene().daily_life(200).pile(TAG, 8, "{}" + ending + LINK).geotags()) == ({TAG} if is_tag else set())


def test_a_venue_tag_is_read_as_a_label():
    geotags = Scene().pile(TAG, 3, "{}").geotags()
    for name, found in (("Melbourne, Australia", {TAG}), ("Melbourne Zoo", set())):
        assert points(geotags.with_columns(tag_kind=pl.lit("venue"), tag_name=pl.lit(name))) == found


def test_the_gazetteer_adds_towns_and_spares_venues():
    city = Scene().pile(TAG, 4, "{} @ Melbourne, Victoria", days=1).pile(OTHER, 4, "{} @ Quoll Flat, Victoria", days=1)
    for author in range(3):
        city.add(author, 50, "@ Wombat Gully, Victoria", *VENUE)
    geotags, town = city.geotags(), ("Quoll Flat", "town", *OTHER)
    assert points(geotags) == {TAG}
    assert points(geotags, gazetteer(town)) == {TAG, OTHER, VENUE}  # labelled like the two towns
    assert points(geotags, gazetteer(town, ("Wombat Gully", "park", *VENUE))) == {TAG, OTHER}


@pytest.mark.parametrize(("script", "name"), [("latin", " gaudi basilica"), ("han", "圣家堂")])
def test_a_pile_that_reads_like_the_city_goes_and_a_larger_venue_stays(script, name):
    city = Scene().daily_life(script=script).pile(TAG, 400, "{}", script=script)
    city.pile(VENUE, 350, "{}" + name, script=script).pile(VENUE, 250, "{}", script=script)
    assert points(city.geotags()) == {TAG}


def test_an_apps_stock_phrase_does_not_make_half_the_city_a_venue():
    city = (
        Scene().daily_life(script="han").pile(TAG, 700, "{}", script="han").pile(TAG, 200, "{}分享图片", script="han")
    )
    assert points(city.geotags()) == {TAG}


def test_a_campus_a_wordless_pile_and_rounded_positions_stay():
    campus = Scene().daily_life()
    for _ in range(600):
        student = f"s{campus.rng.integers(100)}"
        campus.add(student, campus.hour(), campus.chatter(), *TAG)
        campus.add(student, campus.hour(), campus.chatter(), *campus.rng.normal(TAG, 0.002))
    assert points(campus.geotags()) == set()
    assert points(Scene().daily_life().pile(TAG, 400, LINK).geotags()) == set()
    rounded = Scene().daily_life(6000).geotags().with_columns(pl.col("lat", "lon").round(2))
    assert rounded["lat", "lon"].to_struct().unique_counts().max() > 100
    assert points(rounded) == set()


def test_feeds_are_bots_and_repetitive_people_are_not():
    city = add_feed(Scene().daily_life(), "weather")
    for number in range(60):
        city.add(
            "traffic",
            city.hour(),
            f"路况播报第{number}号道路目前车流缓慢请各位司机朋友提前绕行注意安全",
            *city.anywhere(),
        )
        city.add("clock", number / 2, f"{number}", *OTHER)
        city.add("fan", city.hour(), "Please follow me back because I love you so much and it is my birthday", *OTHER)
        city.add("walker", city.hour(), f"Just posted a photo @ Park {number}{LINK}", *city.anywhere())
        city.add("talker", city.hour(), city.chatter(), *OTHER)
    assert bots(city.geotags()) == {"weather", "traffic", "clock"}


def test_nobody_is_a_bot_for_keeping_the_same_beat_as_everyone():
    city = Scene()
    for number in range(600):
        city.add(number % 10, number / 10, city.chatter(), *city.anywhere())
    assert bots(city.geotags()) == set()


@pytest.fixture(scope="module")
def mixed():
    city = Scene().daily_life(1500, 16).pile(TAG, 900, "{}", 16).pile(VENUE, 300, "{} gaudi basilica", 16)
    return add_feed(city.pile((-37.75, 145.1), 9, "{} @ Melbourne, Victoria", 16), "weather").geotags()


def test_the_user_has_the_last_word(mixed):
    rulings = {"venues": [TAG], "town_tags": [VENUE], "people": ["weather"], "bots": ["7"]}
    settings = Settings(city=CITY, not_places=rulings)
    assert (points(mixed, None, settings), bots(mixed, settings)) == ({VENUE, (-37.75, 145.1)}, {"7"})
    assert points(mixed, None, Settings(city=CITY, not_places=rulings | {"detect": False})) == {VENUE}


def test_a_detection_rests_on_no_later_post_and_no_row_order(mixed):
    detection = "kind", "user_id", "point", "name", "reason", "since", "void_from"
    whole = find_not_places(mixed, None, SETTINGS)
    assert len(whole) == 3
    for last in {*whole["since"], *(whole["since"] - dt.timedelta(hours=4))}:
        known = mixed.filter(pl.col("slot") <= last).sample(fraction=1, shuffle=True, seed=0)
        expected = whole.filter(pl.col("since") <= last).select(detection)
        assert_frame_equal(find_not_places(known, None, SETTINGS).select(detection), expected, check_row_order=False)


def test_filtering_equals_its_definition(mixed):
    listed, filtered = find_not_places(mixed, None, SETTINGS), filter_geotags(mixed, None, SETTINGS)
    slots = mixed["slot"].unique().sort().to_list()
    runs = list(split_by_validity(filtered, slots))
    assert [slot for run, _ in runs for slot in run] == slots
    for run, evidence in runs:
        for slot in run[0], run[-1]:
            expected = mixed
            for entry in listed.iter_rows(named=True):
                its = pl.col("user_id") == entry["user_id"] if entry["user_id"] else pl.col("lat") == entry["lat"]
                expected = expected.remove(its & ((pl.col("slot") >= entry["since"]) | (slot >= entry["void_from"])))
            assert evidence["post_id"].equals(expected["post_id"])
            assert valid_in(filtered, slot).equals(evidence)
    assert runs[-1][1]["post_id"].equals(mixed.remove(is_listed(listed))["post_id"])


@pytest.mark.parametrize("detect", [True, False])
def test_a_town_tag_reaches_no_seed_cluster_menu_or_geocode(mixed, detect):
    """Without detection it reaches each of them."""
    settings = Settings(city=CITY, not_places={"detect": detect}, matching={"rehearsal_posts": 0})
    regular = pl.when((pl.col("lat") == TAG[0]) & (pl.int_range(pl.len()) % 9 == 0)).then(pl.lit("regular"))
    geotags = filter_geotags(mixed.with_columns(user_id=regular.otherwise("user_id")), None, settings)
    slots = mixed["slot"].unique().sort().tail(10).to_list()
    untagged = mixed.filter(pl.col("slot").is_in(slots)).with_columns(
        pl.col("post_id") + "?", pl.lit(None, pl.Float64).alias("lat"), pl.lit(None, pl.Float64).alias("lon")
    )
    untagged = untagged.with_columns(user_id=pl.lit("regular"))
    events = find_slot_events(geotags, slots, settings)
    models = fit_models(geotags, sorted(set(map(week_of, slots))), settings)
    guesses = geocode(untagged, geotags, events, models, slots, settings)
    away = distance_m(pl.col("lat"), pl.col("lon"), *map(pl.lit, TAG))
    for table in events.seeds, events.clusters, choose_menus(geotags, events.clusters, slots, settings), guesses:
        assert table.filter(away < 300).is_empty() == detect


def test_slots_around_a_detection_are_placed_alone_as_in_a_backfill(mixed):
    settings = Settings(city=CITY, matching={"rehearsal_posts": 0})
    void_from = find_not_places(mixed, None, settings).filter(lat=TAG[0])["void_from"].item()
    slots = [void_from + dt.timedelta(hours=hours) for hours in (-8, 8)]
    nowhere = pl.lit(None, pl.Float64)
    untagged = mixed.filter(pl.col("slot").is_in(slots)).with_columns(pl.col("post_id") + "?", lat=nowhere, lon=nowhere)

    def placed(slots):
        geotags = filter_geotags(mixed.filter(pl.col("slot") <= slots[-1]), None, settings)
        models = fit_models(geotags, sorted(set(map(week_of, slots))), settings)
        return geocode(untagged, geotags, find_slot_events(geotags, slots, settings), models, slots, settings)

    together = placed(slots)
    assert together["slot"].n_unique() == 2
    assert_frame_equal(pl.concat(placed([slot]) for slot in slots), together, check_row_order=False)


@pytest.mark.parametrize("rows", [0, 1])
def test_next_to_nothing_gives_an_empty_list(mixed, rows):
    listed = find_not_places(mixed.head(rows), None, SETTINGS)
    assert (len(listed), listed.schema) == (0, NOT_PLACES.schema())


@pytest.mark.parametrize("seed", range(2))
def test_odd_texts_and_labels_break_nothing(seed):
    city = Scene(seed)
    parts = ["@ ", " @ ", ",", "，", "…", "\n", LINK, "Melbourne", " en ", "Victoria", "墨尔本", "#", "🔥", " ", ""]
    for _ in range(600):
        text = "".join(city.rng.choice(parts, city.rng.integers(6)))
        city.add(city.rng.integers(40), city.hour(), text, *np.round(city.anywhere(), 1))
    listed = find_not_places(city.geotags(), None, SETTINGS)
    assert (listed["since"] < listed["void_from"]).all()
    assert not listed["point", "user_id"].is_duplicated().any()
