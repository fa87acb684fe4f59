import numpy as np
import polars as pl
import pytest
from pgent_lib.counts.weights import HABIT_WEEKS, weigh

from pgent_lib.catalog.events import point_of
from pgent_lib.counts.mechanism import measure_sums, whole_steps
from pgent_lib.privacy.noise import STEPS

A, B, C, D, OUTSIDE = 0.1, 0.3, 0.6, 0.9, 5.0
WEEK = 42


@pytest.fixture
def located(gathered, strips):
    """The first week's sums for the four strips and for none of them."""

    def located(*rows, **options):
        weights = weigh(gathered([{"user_id": "x"} | row for row in rows], **options), strips, [range(WEEK)])
        return pytest.approx(weights.exact_sums()[0][0].tolist(), abs=1e-3)

    return located


def test_an_author_is_spread_evenly_over_their_posts(located):
    assert located({"lon": A}, {"lon": A}, {"lon": C}, {"lon": OUTSIDE}, {"user_id": "y", "lon": C}) == [
        0.5,
        0,
        1.25,
        0,
        0.25,
    ]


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


def test_bots_and_town_tags_are_in_no_area_and_reposts_count_for_nothing(located):
    town = pl.DataFrame({"lat": 0.5, "lon": B}).select(pl.sql_expr(point_of("lat", "lon"))).item()
    listed = [{"kind": "bot", "user_id": "bot"}, {"kind": "town", "point": town}]
    assert located({"user_id": "bot", "lon": A}, {"user_id": "bot"}, {"lon": B}, not_places=listed) == [0, 0, 0, 0, 2]
    assert located({"lon": B}, {"lon": C}, not_places=listed) == [0, 0, 1, 0, 0]
    assert located({"lon": A, "is_repost": True}) == [0] * 5


def test_those_who_mention_a_topic_count_where_they_did(located):
    rows = {"lon": A, "text": "#Flood"}, {"lon": B, "text": "tea"}, {"user_id": "y", "lon": C, "text": "floodlight"}
    assert located(*rows, {"user_id": "y", "text": "flood", "is_repost": True}, topic=["flood"]) == [1, 0, 0, 0, 0]


def random_posts(rng, authors):
    def post(author):
        guesses = np.column_stack([rng.random(4) * 1.2, rng.random(4) ** 2]).tolist()
        evidence = [{}, {"lon": rng.random()}, {"guesses": guesses}][rng.integers(3)]
        words = {"text": rng.choice(["flood", "tea"]), "is_repost": rng.random() < 0.1}
        return {"user_id": author, "slot": rng.integers(3 * WEEK), **evidence, **words}

    return [post(author) for author in authors for _ in range(rng.integers(1, 12))]


@pytest.mark.parametrize("seed", range(10))
def test_whatever_one_author_writes_moves_a_period_s_sums_by_at_most_two(gathered, strips, no_noise, seed):
    rng, weeks = np.random.default_rng(seed), [range(at, at + WEEK) for at in range(0, 3 * WEEK, WEEK)]
    others, sums = random_posts(rng, "abcdef"), []
    for own in ([], random_posts(rng, "x"), random_posts(rng, "x")):
        weights = weigh(gathered(others + own, topic=["flood"]), strips, weeks)
        steps = whole_steps(weights.located).toarray()
        assert weights.totals(weights.located, weights.on_topic) == pytest.approx(weights.exact_sums()[0])
        assert steps.min() >= 0
        assert set(steps.sum(axis=1)) == {STEPS}
        sums.append(np.hstack(measure_sums(weights, 1, both_sides=True)[:2]))
    without, one, other = sums
    assert (one - without).min() > -1e-9, "it took from somebody else's weights"
    assert (one - without).sum(axis=1).max() < 1 + 1e-9
    assert np.abs(one - other).sum(axis=1).max() < 2 + 1e-9
