import polars as pl
import pytest

from pgent_lib.catalog.events import point_of
from pgent_lib.counts.contributions import HABIT_WEEKS, contributions_of
from pgent_lib.reading.labels import Labels

A, B, C, D, OUTSIDE = 0.1, 0.3, 0.6, 0.9, 5.0
WEEK = 42


@pytest.fixture
def located(evidence_of, strips):
    """One group's sums in the first week, for the four strips and for none of them."""

    def located(*rows, group=0, **options):
        evidence = evidence_of([{"user_id": "x"} | row for row in rows], **options)
        contributions = contributions_of(evidence, strips, [range(WEEK)])
        assert contributions.sum(contributions.located) == pytest.approx(contributions.sum_located())
        return pytest.approx(contributions.sum_located()[0, group].tolist(), abs=1e-3)

    return located


def test_an_author_is_spread_evenly_over_their_posts(located):
    rows = {"lon": A}, {"lon": A}, {"lon": C}, {"lon": OUTSIDE}, {"user_id": "y", "lon": C}
    assert located(*rows) == [0.5, 0, 1.25, 0, 0.25]


def test_every_likely_candidate_counts_and_a_faint_one_does_not(located):
    one = located({"guesses": [[A, 0.5], [C, 0.5], [D, 0.04]]})
    assert one == [0.5, 0, 0.5, 0, 0]
    assert located({"guesses": [[A, 0.9], [C, 0.6]]}) == [0.6, 0, 0.4, 0, 0]
    assert located({"guesses": [[A, 0.04]]}) == [0] * 5
    assert located({"guesses": [[A, 1.0]], "above_threshold": False}) == [0] * 5


def test_posts_without_evidence_partly_follow_their_author_s_other_weeks(located):
    assert located({}, {"slot": WEEK, "lon": B}, {"user_id": "y"}) == [0, 1 / (1 + HABIT_WEEKS), 0, 0, 0]


def test_a_district_s_tag_places_a_post_and_another_city_s_removes_it(located):
    tag = {"tag_kind": "district", "tag_west": 0.5, "tag_south": 0.2, "tag_east": 0.7, "tag_north": 0.4}
    assert located(tag) == [0, 0, 1, 0, 0]
    assert located(tag | {"tag_kind": "town"}) == [0] * 5
    assert located(tag | {"tag_kind": "town", "tag_west": 8.0, "tag_east": 9.0}) == [0, 0, 0, 0, 1]


def test_bots_and_town_tags_are_in_no_area(located):
    town = pl.DataFrame({"lat": 0.5, "lon": B}).select(pl.sql_expr(point_of("lat", "lon"))).item()
    listed = [{"kind": "bot", "user_id": "bot"}, {"kind": "town", "point": town}]
    assert located({"user_id": "bot", "lon": A}, {"user_id": "bot"}, {"lon": B}, not_places=listed) == [0, 0, 0, 0, 2]
    assert located({"lon": B}, {"lon": C}, not_places=listed) == [0, 0, 0.5, 0, 0.5]


def test_those_who_mention_a_topic_count_where_they_did_and_the_others_are_the_rest(located):
    rows = {"lon": A, "text": "#Flood"}, {"lon": B, "text": "tea"}, {"user_id": "y", "lon": C, "text": "floodlight"}
    assert located(*rows, topic=["flood"]) == [1, 0, 0, 0, 0]
    assert located(*rows, topic=["flood"], group=1) == [0, 0, 1, 0, 0]


def test_a_post_s_part_goes_to_its_label(located):
    rows = [{"lon": lon, "text": text} for lon, text in ((A, "flood"), (B, "flood"), (C, "flood"), (D, "tea"))]
    table = pl.DataFrame({"post_id": ["0", "1", "3"], "label": ["help", "Damage", "HELP"]})
    labels = Labels("label", "post_id", table, 0)
    assert [located(*rows, labels=labels, group=group) for group in range(3)] == [
        [0, 0.25, 0, 0, 0],
        [0.25, 0, 0, 0.25, 0],
        [0, 0, 0.25, 0, 0],
    ]
    assert located(*rows, labels=labels, topic=["flood"], group=1) == [1 / 3, 0, 0, 0, 0]
