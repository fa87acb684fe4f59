"""The one matcher of names, against a plain search and worked examples."""

import random
import re

import numpy as np
import polars as pl
import pytest

from pgent_lib.geoparsing.matcher.inflection import base_forms
from pgent_lib.geoparsing.matcher.matches import Keys, find_matches
from pgent_lib.geoparsing.matcher.ngrams import WHOLE_NAME, ngrams_of
from pgent_lib.geoparsing.matcher.normalisation import normalise
from pgent_lib.text.tokens import tokenize
from pgent_lib.text.vocabulary import numbered


def matches(names, texts):
    """Return (row, start, end, name) for each match of a whole name."""
    occurrences = ngrams_of(pl.Series(names), WHOLE_NAME, links=True)
    vocabulary, numbers = numbered(occurrences["hash"])
    whole = occurrences["coverage"] > WHOLE_NAME
    name_of = dict(zip(numbers[whole], np.array(names)[occurrences["name"][whole]], strict=True))
    tokens = tokenize(pl.Series(texts), accents=False)
    words = normalise(tokens, links=True)
    found = find_matches(Keys.of(vocabulary), tokens, words, base_forms(tokens, words))
    offsets = (tokens.code_points(found["row"], found[edge]) for edge in ("start", "stop"))
    rows = zip(found["row"], *offsets, found["ngram"], strict=True)
    return {(row, start, end, name_of[ngram]) for row, start, end, ngram in rows if ngram in name_of}


@pytest.mark.parametrize("seed", range(3))
def test_it_equals_a_plain_search_with_offsets_in_code_points(seed):
    rng = random.Random(seed)
    words = ["".join(rng.choices("qxžjv", k=7)) + "q" for _ in range(5)]
    names = sorted({" ".join(rng.choices(words, k=rng.randint(1, 6))) for _ in range(60)})
    texts = [" ".join(rng.choices([*words, "good 🌊 day"], k=rng.randrange(40))) for _ in range(60)]
    expected = {
        (row, hit.start(), hit.start() + len(name), name)
        for row, text in enumerate(texts)
        for name in names
        for hit in re.finditer(f"(?={name})", text)
    }
    assert len(expected) > sum(len(text.split()) for text in texts) / 2
    assert matches(names, texts) == expected


def test_more_matches_than_words_all_fit():
    names = [" ".join(["qxq"] * size) for size in (1, 2, 3)]
    assert len(matches(names, ["qxq " * 50])) == 50 + 49 + 48


@pytest.mark.parametrize(
    ("text", "part"),
    [
        ("#PrayForKerala", "Kerala"),
        ("#SaveKeralaNow", "Kerala"),
        ("#keralafloods", "kerala"),
        ("#KERALAFLOODS", "KERALA"),
        ("#help_kerala_now", "kerala"),
        ("#UNKerala", "Kerala"),
        ("#KeralaniteFloods", None),
        ("#savekeralanow", None),
        ("keralafloods", None),
    ],
)
def test_a_hashtag_is_cut_at_capitals_and_underscores_or_else_at_one_end(text, part):
    assert [text[start:end] for _, start, end, _ in matches(["Kerala"], [text])] == [part] * bool(part)


def test_a_stem_is_no_word():
    assert not matches(["Tampere", "Казань"], ["do not tamper with it", "купил казан"])
    assert len(matches(["Tampere", "Казань"], ["olen nyt Tampereella", "живу в Казани"])) == 2


def test_an_english_text_is_not_stemmed_as_finnish():
    assert not matches(["Vanilja", "Meli"], ["we had lunch with Melissa and the others"])


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("prices rise, says the Wall Street Journal", 0),
        ("I read it in The Wall Street Journal", 0),
        ("interview at the Wall Street Journal", 2),
        ("first day! @ Wall Street Journal", 2),
        ("on Wall Street. Times are hard", 1),
    ],
)
def test_a_newspaper_is_a_place_only_for_someone_at_it(text, count):
    assert len(matches(["Wall Street", "Wall Street Journal"], [text])) == count
