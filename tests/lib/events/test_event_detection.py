import datetime as dt

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

from pgent_lib import synthetic
from pgent_lib.catalog.events import EVENTS
from pgent_lib.catalog.places import PLACES
from pgent_lib.core.boxes import wrapped
from pgent_lib.events import event_detection
from pgent_lib.events.event_detection import DISPERSION, detect_events, surprise, usual_authors
from pgent_lib.settings import Settings
from tests.lib.scenes import Scene

SETTINGS = Settings(city={"timezone": synthetic.ZONE, "bbox": synthetic.BOX})
NO_PLACES = PLACES.schema().to_frame()
PARK, LANDMARK, CHURCH = (-37.7011, 144.9022), (-37.9012, 145.1034), (-37.65, 145.15)
DAYS = 35


def events_in(posts, places=NO_PLACES, settings=SETTINGS, is_geotag=True):
    posts = posts.with_columns(post=pl.col("post_id").hash(), author=pl.col("user_id").hash(), is_geotag=is_geotag)
    words = "text", "tag_kind", "tag_name"
    return detect_events(
        posts.drop(words), lambda wanted: wanted.to_frame().join(posts["post", *words], on="post"), places, settings
    )


def events_of(city, places=NO_PLACES):
    return events_in(city.geotags(), places)


def crowd(city, point, day, authors, text, hours=(19, 23)):
    for author in range(authors):
        where = city.rng.normal(point, 0.0005)
        city.add(f"{day}-{author}", 24 * day + city.rng.uniform(*hours), f"{city.chatter()}, {text}", *where)
    return city


def ordinary(seed=0):
    """A landmark that is busy every day, and a church that is full every Sunday morning."""
    city = Scene(seed).daily_life(2500, DAYS).pile(LANDMARK, 1400, "{}, basilica", DAYS, authors=9000)
    for sunday in range(6, DAYS, 7):
        crowd(city, CHURCH, sunday, 15, "amen", (10, 12))
    return city


@pytest.fixture(scope="module")
def festival():
    city = ordinary()
    for day in (11, 12, 13):
        crowd(city, PARK, day, 12, "#quollfest, lyrebird gardens", (19, 25))
    return city


@pytest.mark.parametrize("seed", range(2))
def test_habits_of_a_place_a_weekday_and_an_hour_are_no_events(seed):
    events = events_of(ordinary(seed))
    for lat, lon in LANDMARK, CHURCH:
        assert events.filter((pl.col("lat") - lat).abs() + (pl.col("lon") - lon).abs() < 0.005).is_empty()
    assert (events["score"] < 6).all()  # of some 100,000 spots and slots, a few are crowded by chance


def test_a_festival_of_three_nights_is_one_row(festival):
    events = events_of(festival)
    best, posts = events.row(0, named=True), festival.geotags().filter(pl.col("text").str.contains("quollfest"))
    local = posts["created_at"].dt.convert_time_zone(synthetic.ZONE).dt.replace_time_zone(None)
    assert (best["event_id"], best["start"], best["end"]) == (1, local.min(), local.max())
    assert (best["authors"], best["geotag_authors"], best["posts"]) == (36, 36, 36)
    assert (best["lat"], best["lon"]) == pytest.approx(PARK, abs=0.0004)
    assert set(best["keywords"][:2]) == {"quollfest", "lyrebird gardens"}
    assert best["score"] > 10
    assert events.tail(-1).filter((pl.col("lat") - PARK[0]).abs() < 0.005).is_empty()


def test_two_shows_on_successive_nights_at_one_venue_are_two_rows():
    city = ordinary().pile(PARK, 80, "{}, arena", DAYS)
    events = events_of(crowd(crowd(city, PARK, 15, 20, "arena, #tenor"), PARK, 16, 25, "arena, #drummer")).head(2)
    assert [(start.day, words[0]) for start, words in events["start", "keywords"].rows()] == [
        (26, "drummer"),
        (25, "tenor"),
    ]


def test_the_sunday_crowd_is_an_event_on_a_wednesday_night():
    best = events_of(crowd(ordinary(), CHURCH, 16, 15, "amen")).row(0, named=True)
    assert (best["start"].date(), best["authors"]) == (dt.date(2017, 4, 26), 15)
    assert best["score"] > 6


def test_a_day_that_is_busy_everywhere_and_a_lone_author_are_no_events():
    city = Scene().daily_life(1000, DAYS).pile(LANDMARK, 1000, "{}", DAYS, authors=9000)
    for author in range(300):
        city.add(f"x{author}", 24 * 20 + city.hour(1), "", *(LANDMARK if author % 2 else city.anywhere()))
        city.add("lone", 24 * 9 + 20 + author / 300, "#me", *PARK)
    assert events_of(city).filter(pl.col("score") >= 4).is_empty()


def test_geocodes_count_beside_geotags(festival):
    events = events_in(festival.geotags(), is_geotag=pl.col("user_id").str.ends_with("-0"))
    assert events["authors", "geotag_authors"].row(0) == (36, 3)


def test_the_place_is_the_one_that_its_crowd_names_then_its_label_then_the_nearest(festival):
    rows = [("Corner Green", "park", *PARK), ("The Lyrebird Gardens", "park", PARK[0] + 0.003, PARK[1])]
    rows.append(("Quollfest Office", "building", *PARK))
    places = pl.DataFrame(rows, ["name", "kind", "lat", "lon"], orient="row")
    places = places.match_to_schema(PLACES.schema(), missing_columns="insert")
    assert events_of(festival, places)["place_name"][0] == "The Lyrebird Gardens"
    renamed = places.head(2).with_columns(pl.col("name").str.reverse(), other_names=pl.concat_list("name"))
    assert events_of(festival, renamed)["place_name"][0] == renamed["name"][1]
    for text, name in (("wow @ Night Market", "Night Market"), ("wow", "Corner Green")):
        assert events_of(crowd(Scene().daily_life(), PARK, 3, 40, text), places.head(2))["place_name"][0] == name


def test_a_sample_of_the_citys_texts_gives_the_same_keywords(festival, monkeypatch):
    monkeypatch.setattr(event_detection, "SAMPLE_POSTS", 500)
    assert set(events_of(festival)["keywords"][0][:2]) == {"quollfest", "lyrebird gardens"}


def test_a_handle_is_never_a_keyword():
    events = events_of(crowd(Scene().daily_life(), PARK, 3, 20, "@somebody, #quollfest"))
    assert "quollfest" in events["keywords"][0]
    assert "somebody" not in events["keywords"].explode()


def test_row_order_and_the_antimeridian_change_nothing(festival):
    posts = festival.geotags()
    expected = events_in(posts)
    assert_frame_equal(events_in(posts.sample(fraction=1, shuffle=True, seed=0)), expected)
    across = Settings(city={"timezone": synthetic.ZONE, "bbox": (179.75, -38.0, -179.8, -37.6)})
    moved = events_in(posts.with_columns(wrapped(pl.col("lon") + 35)), NO_PLACES, across)
    assert_frame_equal(moved.with_columns(wrapped(pl.col("lon") - 35)).drop("place_name"), expected.drop("place_name"))


@pytest.mark.parametrize("rows", [0, 1, 10])
def test_next_to_nothing_gives_an_empty_table(festival, rows):
    events = events_in(festival.geotags().head(rows))
    assert (len(events), events.schema) == (0, EVENTS.schema())


@pytest.mark.parametrize(("authors", "usual"), [(3, 0.02), (8, 1), (40, 10), (500, 100)])
def test_the_score_bounds_the_negative_binomials_tail_closely(authors, usual):
    exact = -np.log10(stats.nbinom.sf(authors - 1, DISPERSION, DISPERSION / (DISPERSION + usual)))
    assert exact - 1.5 < pl.select(surprise(pl.lit(authors), pl.lit(usual))).item() <= exact


def test_usual_authors_recover_a_planted_rhythm_and_ignore_the_days_own_crowd():
    slot = np.arange(42 * 20)
    rates = np.array([np.full(len(slot), 300), np.where(slot % 6 == 4, 30, 6), np.where(slot % 42 == 38, 40, 6)])
    seen = np.random.default_rng(0).poisson(rates)
    seen[1, 100] = 200
    counts = pl.DataFrame({"spot": np.arange(3).repeat(len(slot)), "slot_number": np.tile(slot, 3)})
    ratio = usual_authors(counts.with_columns(authors=seen.ravel())).reshape(3, -1) / rates
    assert 0.7 < np.quantile(ratio, 0.01) < np.quantile(ratio, 0.99) < 1.35
    assert ratio[1, 100] < 1.35
