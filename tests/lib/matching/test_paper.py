import datetime as dt
import math

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from pgent_lib import synthetic
from pgent_lib.core.posts import geotagged, prepare_posts, untagged
from pgent_lib.core.slots import week_of
from pgent_lib.events.slot_events import find_slot_events
from pgent_lib.matching.paper import MATCHES, best_events, dynamic_thresholds, match_events
from pgent_lib.settings import Settings
from pgent_lib.text.tokens import plain_tokens

SLOT = dt.datetime(2017, 4, 24, 10)
CITY = {"timezone": "UTC", "bbox": synthetic.BOX}
SETTINGS = Settings(city=CITY)
CLUSTERS = pl.DataFrame(
    {"slot": SLOT, "cluster_id": [0, 1], "lat": [-37.8, -37.9], "lon": 145.0, "entropy_bits": [4.0, 2.0]}
)
VECTORS = pl.DataFrame(
    {
        "slot": SLOT,
        "cluster_id": [0, 0, 1, 1],
        "keyword": ["fire", "smoke", "smoke", "food truck"],
        "idf": [2.0, 1.0, 1.0, 3.0],
        "weight": [4.0, 3.0, 5.0, 12.0],
    }
)


def posts_of(*posts):
    """From (author, hours after SLOT, text, latitude)."""
    rows = [
        (str(n), author, SLOT.replace(tzinfo=dt.UTC) + dt.timedelta(hours=hours), text, lat, lat and 145.0)
        for n, (author, hours, text, lat) in enumerate(posts)
    ]
    columns = ["post_id", "user_id", "created_at", "text", "lat", "lon"]
    return prepare_posts(pl.DataFrame(rows, columns, orient="row"), "UTC")


def matches_of(*posts):
    frame = posts_of(*posts)
    return match_events(untagged(frame), geotagged(frame), CLUSTERS, VECTORS, SETTINGS).sort("row", "cluster_id")


def test_scores_follow_equations_14_to_20():
    one_km_from_the_second_event = -37.9 + 1 / 111.195
    matches = matches_of(("a", 1, "Smoke, smoke and #fire", None), ("a", -30, "", one_km_from_the_second_event))
    similarity = [(2 * 4 + 2 * 3) / (math.sqrt(8) * 5), 2 * 5 / (math.sqrt(8) * 13)]
    s1 = [math.e + math.exp(-10.1195), math.exp(0.5) + math.exp(-1)]
    products = [a * b for a, b in zip(similarity, s1, strict=True)]
    assert matches["similarity"].to_list() == pytest.approx(similarity)
    assert matches["s1"].to_list() == pytest.approx(s1, rel=1e-4)
    assert matches["s2"].to_list() == pytest.approx([value / sum(similarity) for value in similarity])
    assert matches["probability"].to_list() == pytest.approx([value / sum(products) for value in products], rel=1e-4)


def test_keywords_that_differ_by_an_accent_score_alike_in_any_row_order():
    posts = untagged(posts_of(("a", 1, "cafe and fire", None)))
    twins = pl.DataFrame({"slot": SLOT, "cluster_id": 0, "keyword": ["cafe", "café"], "idf": [1.0, 3.0], "weight": 2.0})
    vectors = pl.concat([VECTORS, twins], how="vertical_relaxed")
    one, other = (
        match_events(posts, posts.clear(), CLUSTERS, rows, SETTINGS, plain_tokens(posts["text"]))
        for rows in (vectors, vectors.reverse())
    )
    assert len(one) == 1
    assert_frame_equal(one, other, check_exact=True)


def test_only_a_shared_keyword_in_the_same_slot_matches():
    matches = matches_of(
        ("a", -1, "fire", None), ("a", 1, "food", None), ("a", 1, "a food truck", None), ("a", 5, "fire", None)
    )
    assert matches.select("post_id", "row", "cluster_id").rows() == [("2", 2, 1)]
    assert matches_of(("a", 1, "tea", None)).schema == MATCHES


@pytest.mark.parametrize(
    ("author", "hours", "proximity"), [("a", -168, 1), ("a", 3, 1), ("a", -169, 0), ("a", 4, 0), ("b", 0, 0)]
)
def test_proximity_uses_the_authors_geotags_from_a_week_before_to_the_slots_end(author, hours, proximity):
    assert matches_of(("a", 1, "fire", None), (author, hours, "", -37.8))["proximity"].to_list() == [proximity]


def test_best_events_lists_candidates_and_keeps_guesses_below_the_threshold():
    matches = matches_of(("a", 1, "smoke", None), ("b", 1, "food truck", None))
    geocodes = best_events(matches, [0, 0, 0.7, 0, 0, 0])
    assert geocodes.select("post_id", "lat", "above_threshold").rows() == [("0", -37.8, False), ("1", -37.9, True)]
    assert geocodes["candidate_lats"][0].to_list() == pytest.approx([-37.8, -37.9])
    assert geocodes["confidence"][0] < geocodes["confidence"][1]
    assert best_events(matches.clear(), [0] * 6).schema == geocodes.schema


def test_a_geotag_does_not_set_the_threshold_by_matching_itself():
    own_words = geotagged(posts_of(*[(str(n), -48 + n / 100, f"word{n}", -37.8) for n in range(20)]))
    assert dynamic_thresholds(own_words, week_of(SLOT), SETTINGS) == [0] * 6
    same_word = own_words.with_columns(text=pl.lit("fire"))
    raised = Settings(city=CITY, paper={"threshold_percent": 10})
    assert dynamic_thresholds(same_word, week_of(SLOT), raised) == pytest.approx([1.1] * 6)
    assert dynamic_thresholds(same_word, week_of(SLOT), Settings(city=CITY, paper={"threshold_days": 0})) == [0] * 6


def test_results_ignore_later_posts_other_slots_and_other_authors():
    settings = Settings(city=CITY | {"timezone": synthetic.ZONE})
    posts = prepare_posts(synthetic.make_city(days=12), synthetic.ZONE)
    geotags, slots = geotagged(posts), posts["slot"].unique().sort().to_list()
    _, clusters, vectors = find_slot_events(geotags, slots, settings)
    matches = match_events(untagged(posts), geotags, clusters, vectors, settings).drop("row")
    assert len(matches) > 100
    for post_id, slot in matches.select("post_id", "slot").gather_every(len(matches) // 10).rows():
        known = geotags.filter(pl.col("slot") <= slot)
        own = clusters.filter(slot=slot), vectors.filter(slot=slot)
        alone = match_events(posts.filter(post_id=post_id), known, *own, settings).drop("row")
        assert_frame_equal(alone, matches.filter(post_id=post_id), check_exact=True)

    week = week_of(slots[-1])
    thresholds = dynamic_thresholds(geotags, week, settings)
    assert thresholds == dynamic_thresholds(geotags.filter(pl.col("slot") < week).reverse(), week, settings)
    assert len(set(thresholds)) > 1
