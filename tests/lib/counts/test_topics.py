import polars as pl
import pytest

from pgent_lib.core.errors import PgentError
from pgent_lib.counts.evidence import select_posts
from pgent_lib.counts.topics import match_topic, parse_topic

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


def matching(texts, topic):
    posts = pl.DataFrame({"text": texts})
    return select_posts(posts, parse_topic(topic)).on_topic.nonzero()[0].tolist()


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
    assert matching(TEXTS, topic) == found
    assert matching(TEXTS[:0], topic) == []


def test_a_topic_is_the_same_however_it_is_listed():
    assert parse_topic(["Flood*, #rain", ' "heavy  rain"，洪水,']) == ["flood*", "heavy rain", "rain", "洪水"]


STORM = pl.Series(["power is out", "power to the people", "out and about", "Powerball flood", "a flood", "AT&T or not"])


@pytest.mark.parametrize(
    ("topic", "found"),
    [
        ("power & out*", [0]),
        ("power&out*, flood*, -powerball", [0, 4]),
        ("flood, −powerball", [4]),
        ("power, -power & people", [0]),
        ('"AT&T"', [5]),
        ('"or NOT" & at', [5]),
        ("out and about", [2]),
    ],
)
def test_and_and_not(topic, found):
    assert matching(STORM, topic) == found
    assert parse_topic(parse_topic(topic)) == parse_topic(topic), "a job is given the parsed topic"


def test_an_entry_that_rules_out_counts_only_what_it_takes_away():
    found = match_topic(STORM, parse_topic("flood, -power*"))
    assert {entry: own.nonzero()[0].tolist() for entry, own in found.items()} == {"flood": [4], "-power*": [3]}


@pytest.mark.parametrize(
    "topic",
    [
        *("flood OR rain", "flood AND rain", "NOT rain", "flood|rain", "(flood), rain", "flood -rain", "flood & -rain"),
        *("+flood", "flood+rain", "!rain, flood", "flood && rain", "flood &", "flood lang:en", "flood/rain", "flood~2"),
        *("flo?d", "^flood$", "flood.*", '"flash flood" warning', "flood NEAR/3 rain", "--rain, flood"),
    ],
)
def test_any_other_operator_gets_a_message(topic):
    with pytest.raises(PgentError, match="operator"):
        parse_topic(topic)


@pytest.mark.parametrize("topic", ["covid-19", "9/11", "$aapl", "help!", "5:30", "st. kilda", "rock 'n' roll"])
def test_punctuation_within_words_is_no_operator(topic):
    assert parse_topic(topic) == [topic]


@pytest.mark.parametrize("topic", ["", " , ", "...", "*", "fl*d", "-flood"])
def test_a_topic_that_could_match_nothing_is_refused(topic):
    with pytest.raises(PgentError, match=r"no word|can only end"):
        matching(TEXTS, topic)
