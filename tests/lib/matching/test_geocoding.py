import datetime as dt
import json
import random
from functools import cache

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from pgent_lib.core.errors import PgentError
from pgent_lib.core.geometry import HIT_M
from pgent_lib.core.posts import geotagged, prepare_posts, untagged
from pgent_lib.core.slots import SLOT, week_of
from pgent_lib.matching.explanation import explain
from pgent_lib.matching.geocoding import GEOCODES, geocode
from pgent_lib.matching.ranker.weights import load_weights
from pgent_lib.settings import ComputeSettings
from pgent_lib.synthetic import ZONE
from tests.lib.matching.archives import (
    ABROAD,
    BEACH,
    HOME,
    ZOO,
    answer,
    city_with_bot,
    configured,
    crowd,
    inputs,
    is_at,
    run,
    scored,
    table,
)


@pytest.fixture(scope="module")
def city():
    return city_with_bot(days=17, authors=200)


@pytest.fixture(scope="module")
def posts(city):
    return prepare_posts(city, ZONE)


@pytest.fixture(scope="module")
def whole(posts):
    """The geocodes of all slots, by the settings of `matching`."""
    return cache(lambda **matching: run(posts, **matching))


# With 5 days or 300 posts, each week has a window of its own. By default the weeks share one.
@pytest.mark.parametrize("matching", [{}, {"history_days": 5}, {"max_history_posts": 300}, {"method": "paper"}])
def test_later_posts_row_order_and_the_split_of_the_range_change_nothing(posts, whole, matching):
    expected = whole(**matching)
    slots = posts["slot"].unique().sort().to_list()
    random.Random(0).shuffle(slots)
    monday = week_of(max(slots))
    for part in ([monday + 2 * SLOT], sorted(slots[:12])):
        known = posts.filter(pl.col("slot") <= part[-1]).sample(fraction=1, shuffle=True, seed=1)
        assert_frame_equal(run(known, part, **matching), expected.filter(pl.col("slot").is_in(part)), check_exact=True)
    assert len(expected.filter(pl.col("slot").is_in(part))) > 20


@pytest.mark.parametrize("matching", [{}, {"method": "paper"}])
def test_other_authors_untagged_posts_change_nothing(posts, whole, matching):
    expected = whole(**matching)
    others = pl.col("lat").is_null() & pl.col("user_id").str.contains("[0-5]$")
    changed = posts.filter(~(others & pl.col("post_id").str.contains("[0-4]$"))).with_columns(
        text=pl.when(others).then(pl.lit("giraffes at the MCG @synthetic_7")).otherwise("text")
    )
    mine = posts.filter(~others).select("post_id")
    got, expected = (
        frame.join(mine, on="post_id", how="semi").sort("post_id") for frame in (run(changed, **matching), expected)
    )
    assert len(got) > 100
    assert_frame_equal(got, expected, check_exact=True)


def test_a_slot_that_is_split_among_threads_gives_each_author_what_they_get_alone(posts):
    slot = posts["slot"].max()
    crammed = pl.concat([geotagged(posts), untagged(posts).with_columns(slot=slot)])
    alone = crammed.filter(pl.col("lat").is_not_null() | pl.col("user_id").str.ends_with("7"))
    together, apart = run(crammed, [slot]), run(alone, [slot])
    assert len(together) > 2000 and len(apart) > 100
    assert_frame_equal(together.filter(pl.col("post_id").is_in(apart["post_id"].implode())), apart, check_exact=True)


def test_the_batch_size_changes_nothing(posts, whole):
    slots = posts["slot"].unique().sort().to_list()[-12:]
    small = configured().model_copy(update={"compute": ComputeSettings(batch_posts=150)})
    geocodes = geocode(*inputs(posts, slots, small), slots, small).sort("post_id")
    assert_frame_equal(geocodes, whole().filter(pl.col("slot").is_in(slots)), check_exact=True)


def in_han(text):
    return "".join(
        chr(0x4E00 + (sum(map(ord, word)) * 31 + i * len(word)) % 900) for word in text.split() for i in (1, 2)
    )


@pytest.mark.parametrize("respell", [None, in_han])
def test_guesses_are_good_and_calibrated_in_either_script(city, posts, whole, respell):
    geocodes = whole() if respell is None else run(posts.with_columns(text=pl.Series(map(respell, posts["text"]))))
    assert len(geocodes) > 0.99 * len(untagged(posts))
    hit_rate, calibration_error = scored(geocodes, city)
    assert hit_rate > 0.5 and calibration_error < 0.065


def test_candidates_lie_apart_and_come_best_first(posts, whole):
    geocodes = whole().filter(slot=posts["slot"].max())
    assert geocodes["candidate_lats"].list.len().mean() > 3
    for row in geocodes.iter_rows(named=True):
        lats, lons, chances = (np.array(row[f"candidate_{name}"]) for name in ("lats", "lons", "probabilities"))
        assert (row["lat"], row["lon"], row["confidence"]) == (lats[0], lons[0], chances[0])
        assert (np.diff(chances) <= 0).all() and chances.min() >= 0 and chances.max() <= 1
        points = 111_200 * (lats + 1j * lons * np.cos(np.radians(lats[0])))
        assert (abs(points - points[:, None])[np.triu_indices(len(points), 1)] > HIT_M - 5).all()


@pytest.mark.parametrize("hours", [0, 24])
@pytest.mark.parametrize(("here", "there"), [("giraffes", "penguins"), ("我在动物园看长颈鹿", "我在海边看企鹅")])
def test_a_small_clean_archive_gives_sure_answers_from_its_first_slot(hours, here, there):
    asked = [("sure", 0, here[-8:], None), ("blank", 0, "", None)]
    geocodes = run(table(*crowd(here, ZOO, hours), *crowd(there, BEACH, hours), *asked))
    assert is_at(answer(geocodes, "sure"), ZOO)
    assert answer(geocodes, "sure")["confidence"] > 0.85 > 0.6 > answer(geocodes, "blank")["confidence"]


def test_own_geotags_own_other_posts_and_addressed_users_are_evidence():
    posts = table(
        *crowd("giraffes", ZOO, size=10),
        *crowd("penguins", BEACH, size=14),
        *[("regular", 24 * day + 1, "", HOME) for day in range(1, 6)],
        ("regular", 0, "hello", None),
        ("visitor", 0.1, "giraffes", None),
        ("visitor", 0, "hello", None),
        ("friend", 0, "hello @RIVER", None),
        ("nobody", 0, "hello river", None),
    ).with_columns(user_name=pl.col("user_id").replace("regular", "River"))
    geocodes = run(posts)
    assert is_at(answer(geocodes, "regular"), HOME)
    assert is_at(answer(geocodes, "visitor"), ZOO)
    assert answer(geocodes, "visitor")["confidence"] > answer(geocodes, "nobody")["confidence"]
    settings = configured()
    given = inputs(posts, [posts["slot"].max()], settings)
    friend, nobody = (explain(answer(geocodes, who)["post_id"], *given, settings) for who in ("friend", "nobody"))
    assert friend["mentioned_visits"].sum() == 5
    assert nobody["mentioned_visits"].sum() == 0


@pytest.mark.parametrize("method", ["ranker", "paper"])
def test_authors_who_are_evidently_elsewhere_are_left_out(method):
    trips = {
        "away": [(5, ABROAD)],
        "back": [(9, ABROAD), (5, ZOO)],
        "once": [(300, ZOO), (200, ABROAD)],
        "never": [(200, ABROAD)],
        "later": [(-9, ABROAD)],
    }
    rows = [(author, hours, "", place) for author, trip in trips.items() for hours, place in trip]
    asked = [(author, 0, "giraffes", None) for author in trips]
    geocodes = run(table(*crowd("giraffes", ZOO, 0), *rows, *asked), method=method)
    assert geocodes["post_id"].str.extract("([a-z]+)").to_list() == ["back", "later", "once"]


@pytest.mark.parametrize("method", ["ranker", "paper"])
def test_no_evidence_and_no_posts_give_an_empty_table(posts, method):
    for geocodes in (
        run(table(("early", 9, "giraffes", None), ("far", 9, "giraffes", ABROAD), ("late", 0, "", ZOO)), method=method),
        run(posts, [], method=method),
        run(posts, [dt.datetime(2030, 1, 7, 2)], method=method),
    ):
        assert geocodes.is_empty() and geocodes.schema == GEOCODES


def test_calibration_mends_overconfident_weights(posts, whole, tmp_path):
    weights, path = load_weights(None), str(tmp_path / "bold.npz")
    weights.arrays["output"][-1] += 2
    weights.save(tmp_path / "bold.npz")
    slots = [week_of(posts["slot"].max()) + SLOT * n for n in range(12)]
    sound = whole().filter(pl.col("slot").is_in(slots))["confidence"].mean()
    bold, mended = (
        run(posts, slots, **matching)["confidence"].mean()
        for matching in ({"weights_file": path, "rehearsal_posts": 0}, {"weights_file": path})
    )
    assert abs(mended - sound) < 0.05 < 0.1 < bold - sound


def test_a_missing_or_foreign_model_is_refused(posts, tmp_path):
    slots, settings = [posts["slot"].max()], configured()
    *given, models = inputs(posts, slots, settings)
    assert json.loads(models["model"][0])["method"] == "ranker" and models["rehearsed_posts"][0] > 100
    with pytest.raises(PgentError, match="has no model"):
        geocode(*given, models.clear(), slots, settings)
    with pytest.raises(PgentError, match="has no model"):
        geocode(*given, models, slots, configured(method="paper"))
    foreign = models.with_columns(pl.col("model").str.replace('"weights": "', '"weights": "0'))
    with pytest.raises(PgentError, match="other ranker weights"):
        geocode(*given, foreign, slots, settings)
    (tmp_path / "text.npz").write_text("weights")
    np.savez(tmp_path / "shapes.npz", first=np.zeros((4, 4)), second=np.zeros((4, 4)))
    for name in ("text.npz", "shapes.npz", "absent.npz"):
        with pytest.raises(PgentError, match=r"matching\.weights_file"):
            geocode(*given, models, slots, configured(weights_file=str(tmp_path / name)))


@pytest.mark.parametrize("matching", [{}, {"max_history_posts": 300}, {"method": "paper"}])
def test_explanations_list_the_geocodes_own_candidates(posts, whole, matching):
    geocodes = whole(**matching)
    settings, sample = configured(**matching), geocodes.sample(2, seed=0)
    given = inputs(posts, sample["slot"].unique().sort().to_list(), settings)
    for row in sample.iter_rows(named=True):
        explained = explain(row["post_id"], *given, settings).cast({"lat": pl.Float32, "probability": pl.Float32})
        assert explained["lat"].to_list() == row["candidate_lats"]
        assert explained["probability"].to_list() == row["candidate_probabilities"]
    with pytest.raises(PgentError, match="No post"):
        explain("unknown", *given, settings)


def test_an_explanation_names_the_words_the_event_and_the_history():
    history = [("me", 48, "", HOME), ("me", 24, "", HOME), ("me", 0, "Tall #giraffes, no waves", None)]
    posts, settings = table(*crowd("giraffes", ZOO, 0), *crowd("waves", BEACH), *history), configured()
    explained = explain(posts["post_id"][-1], *inputs(posts, [posts["slot"].max()], settings), settings).to_dicts()
    zoo, beach, home = (next(row for row in explained if is_at(row, place)) for place in (ZOO, BEACH, HOME))
    assert (zoo["words"], zoo["event_keywords"], zoo["s2"], zoo["author_visits"]) == (["#giraffes"], ["giraffes"], 1, 0)
    assert (beach["words"], beach["cluster_id"], beach["event_keywords"]) == (["waves"], None, [])
    assert (home["words"], home["author_visits"], home["hours_from_visit"]) == ([], 2, 24)
