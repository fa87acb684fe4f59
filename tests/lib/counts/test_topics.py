import polars as pl
import pytest

from pgent_lib.core.errors import PgentError
from pgent_lib.counts.topics import mentions, parse_topic

TEXTS = pl.Series(
    [
        *("a Flash flood!", "#flashflood", "flood flash", "FLOODING again", "@floodwatch hi", "a lifeblood", ""),
        *(
            "今天洪水很大",
            "洪 大水",
            "Наводнение в городе",
            "فيضان كبير",
            "see https://x.example/flood",
            "น้ำท่วมหนัก",
            "🌊🌊",
        ),
    ]
)


@pytest.mark.parametrize(
    ("topic", "found"),
    [
        ("flood", [0, 2]),
        ("flood*", [0, 2, 3]),
        ("#Flooding", [3]),
        ("flash flood", [0, 1]),
        ("flash fl*", [0, 1]),
        ("@floodwatch", [4]),
        ("洪水", [7]),
        ("наводн*", [9]),
        ("فيضان", [10]),
        ("น้ำท่วม", [12]),
        ("🌊", [13]),
    ],
)
def test_words_phrases_hashtags_and_prefixes_in_any_script(topic, found):
    assert mentions(TEXTS, parse_topic(topic)).to_series().arg_true().to_list() == found
    assert mentions(TEXTS[:0], parse_topic(topic)).is_empty()


def test_a_topic_is_the_same_however_it_is_listed():
    assert parse_topic(["Flood*, #rain", ' "heavy  rain"，洪水,']) == ["flood*", "heavy rain", "rain", "洪水"]


def test_an_entry_may_look_like_a_pattern_of_column_names():
    assert mentions(TEXTS, parse_topic("^flash$")).sum().item() == 2


@pytest.mark.parametrize("topic", ["", " , ", "...", "*", "fl*d"])
def test_a_topic_that_could_match_nothing_is_refused(topic):
    with pytest.raises(PgentError, match=r"no word|can only end"):
        mentions(TEXTS, parse_topic(topic))
