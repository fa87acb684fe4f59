import datetime as dt
import math
import os
import sys

import numpy as np
import polars as pl
import pytest

from pgent_lib.core.errors import PgentError
from pgent_lib.core.posts import geotagged, prepare_posts
from pgent_lib.events.keywords import find_burst_keywords
from pgent_lib.events.slot_events import find_slot_events
from pgent_lib.settings import Settings
from pgent_lib.text import phrases
from pgent_lib.text.phrases import find_phrases
from pgent_lib.text.vocabulary import find_occurrences, hash_terms

SLOT = dt.datetime(2017, 4, 24, 10)
SPACY_MODEL = os.environ.get("PGENT_TEST_SPACY_MODEL")
needs_model = pytest.mark.skipif(not SPACY_MODEL, reason="set PGENT_TEST_SPACY_MODEL to an English spaCy pipeline")


def settings_with(**keywords):
    return Settings(city={"timezone": "UTC", "bbox": (144, -38.5, 146, -37)}, keywords=keywords)


def geotags_of(*posts):
    """From (days before SLOT, place, text). Each post has its own author, and places lie 2 km apart."""
    rows = [
        (str(n), str(n), SLOT.replace(tzinfo=dt.UTC) - dt.timedelta(days, -n), text, -37.8 + place / 50, 145.0)
        for n, (days, place, text) in enumerate(posts)
    ]
    frame = pl.DataFrame(rows, ["post_id", "user_id", "created_at", "text", "lat", "lon"], orient="row")
    return geotagged(prepare_posts(frame, "UTC"))


def keywords_of(geotags, settings):
    return find_burst_keywords(geotags, find_slot_events(geotags, [SLOT], settings).clusters, settings)


def terms_of(text, model=None):
    phrases = find_phrases(pl.Series([text]), model)
    return set(phrases.spell(np.arange(len(phrases.term))))


FIGURE_3 = geotags_of(
    *[(0, 0, "There is a fire!"), (0, 0, "A fire, and no coffee")],
    *[(0, 1, "Coffee at the MCG"), (0, 1, "At the MCG for the coffee")],
    *[(0, 2, "Here for the tennis"), (0, 2, "The tennis and a coffee")],
    *[(days, 1, "At the MCG") for days in range(1, 8)],
)


@pytest.mark.parametrize("model", [None, pytest.param(SPACY_MODEL, marks=needs_model, id="tagger")])
def test_figure_3_keeps_fire_and_tennis_and_drops_mcg_and_coffee(model):
    keywords = keywords_of(FIGURE_3, settings_with(spacy_model=model))
    assert keywords.select("cluster_id", "keyword", "occurrences").rows() == [(0, "fire", 2), (2, "tennis", 2)]


def test_both_idfs_follow_the_smoothed_equations():
    elsewhere_or_too_old = [(3, 5, "mcg"), (22, 1, "mcg"), (-1, 1, "mcg")]
    extra = geotags_of(*elsewhere_or_too_old).with_columns(pl.col("post_id") + "x")
    geotags = pl.concat([FIGURE_3, extra])
    keywords = keywords_of(geotags, settings_with(keep_share=1)).filter(cluster_id=1)
    assert {keyword: idfs for keyword, *idfs in keywords.select("keyword", "temporal_idf", "spatial_idf").rows()} == {
        "mcg": pytest.approx([math.log(127 / 8), math.log(4 / 2)]),
        "coffee": pytest.approx([math.log(127), 0]),
    }


def test_a_lone_cluster_keeps_its_terms_and_weighs_them_by_tf_idf():
    geotags = geotags_of((0, 0, "fire, smoke"), (0, 0, "fire, fire, sirens"), (2, 4, "smoke"), (2, 6, "tea"))
    fire, sirens, smoke = (1 + math.log(5 / (1 + posts)) for posts in (2, 1, 2))
    vectors = find_slot_events(geotags, [SLOT], settings_with()).vectors
    assert vectors["keyword"].to_list() == ["fire", "sirens", "smoke"]
    assert vectors["weight"].to_list() == pytest.approx([3 / 5 * fire, sirens / 5, smoke / 5])
    assert find_slot_events(geotags, [SLOT], settings_with(top_share=0.5)).vectors.equals(vectors.head(2))


@pytest.mark.parametrize("text", ["", "the and of", "https://example.org/a", "🔥 12"])
def test_a_cluster_without_terms_is_no_event(text):
    events = find_slot_events(geotags_of((0, 0, text), (0, 0, text)), [SLOT], settings_with())
    assert (len(events.clusters), len(events.vectors)) == (1, 0)


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("Fire at Flinders Street, don't go https://example.org", {"fire", "flinders", "street", "flinders street"}),
        ("#TheBig @Venue 7pm", {"thebig", "venue"}),
        ("Fire fire", {"fire", "fire fire"}),
        ("Jeg har fire katte og en hund", {"katte", "hund"}),
        ("The sea and the war", {"sea", "war"}),
        ("Que sea un incendio en la plaza", {"incendio", "plaza"}),
        ("Пожар на вокзале", {"пожар", "вокзале"}),
        ("حريق في السوق", {"حريق", "السوق"}),
        ("बाज़ार में आग", {"बाज़ार", "आग"}),
        ("上海大火", {"上海", "海大", "大火"}),
        ("시장 화재", {"시장", "화재", "시장 화재"}),
    ],
)
def test_terms_are_runs_between_the_stop_words_of_the_posts_language(text, terms):
    assert terms_of(text) == terms


@pytest.mark.parametrize("text", ["Food truck rally!", "#北京马拉松 今天下雨", "ไฟไหม้ตลาด", "ＦＩＲＥ at Café Ｘ9"])
def test_a_spelled_term_has_the_hash_that_it_was_found_with(text):
    phrases = find_phrases(pl.Series([text]))
    assert len(phrases.term) > 1
    assert hash_terms(phrases.spell(np.arange(len(phrases.term)))).tolist() == phrases.term.tolist()


def test_a_phrase_is_found_in_a_hashtag_but_not_across_punctuation():
    tokens = find_phrases(pl.Series(["a food truck", "#FoodTruck", "food, truck"])).tokens
    occurrences = find_occurrences(tokens, np.arange(3), hash_terms(pl.Series(["food truck"])))
    assert occurrences.starts.tolist() == [0, 1, 2, 2]


@needs_model
def test_the_tagger_keeps_nouns_hashtags_and_handles():
    text = "We quickly watched the beautiful tennis match with @friend #OpenDay https://example.org/page"
    assert terms_of(text, SPACY_MODEL) == {"tennis", "match", "tennis match", "friend", "openday"}


def test_a_missing_pipeline_names_the_setting():
    with pytest.raises(PgentError, match=r"keywords\.spacy_model"):
        terms_of("fire", "no_such_pipeline")


def test_the_default_mode_does_not_import_spacy(monkeypatch):
    monkeypatch.delitem(sys.modules, "spacy", raising=False)
    phrases._stop_words.cache_clear()
    assert len(find_phrases(pl.Series(["a fire"])).term) == 1
    assert "spacy" not in sys.modules and not hasattr(phrases, "spacy")
