import random
import re

import numpy as np
import polars as pl
import pytest

from pgent_lib.text.tokens import HANDLE, HASHTAG, MAX_SIZE, SHIFTS, SYMBOL, UNSPACED, WORD, tokenize


def spelled(*texts):
    tokens = tokenize(pl.Series(texts, dtype=pl.String))
    return tokens.texts(np.arange(len(tokens.hashes))).to_list()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Joe's CAFÉ, HTTPS://t.co/Ab1 www.example.org open", ["joes", "café", "open"]),
        ("我在http://t.cn/x1北京ＡＢＣ𠮷", ["我", "在", "北", "京", "abc", "𠮷"]),
        ("東京タワー", ["東", "京", "タ", "ワ", "ー"]),
        ("ที่นี่", ["ที่", "นี่"]),
        ("दिल्ली में", ["दिल्ली", "में"]),
        ("القَاهـرة الآن", ["القاهرة", "الآن"]),
        ("ΟΔΟΣ οδος İzmir Москва", ["οδοσ", "οδοσ", "izmir", "москва"]),
        ("go🔥👍🏽❤️", ["go", "🔥", "👍", "❤"]),
        ("x" * 500, ["x" * MAX_SIZE]),
        ("", []),
        (None, []),
    ],
)
def test_any_script_gives_folded_tokens(text, expected):
    assert spelled(text) == expected


def test_kinds_and_breaks():
    tokens = tokenize(pl.Series(["Fire #fire, @FIRE @ 火 a@b #北#京 @bob好"]))
    assert tokens.kinds.tolist() == [
        WORD,
        HASHTAG,
        HANDLE,
        SYMBOL,
        UNSPACED,
        WORD,
        WORD,
        *[UNSPACED] * 2,
        HANDLE,
        UNSPACED,
    ]
    assert np.flatnonzero(tokens.breaks).tolist() == [0, 2, 6, 7, 8]
    assert len(set(tokens.hashes[:3])) == 1


def test_hashes_of_neighbours_join_to_the_hash_of_the_compound():
    tokens = tokenize(pl.Series(["town hall #TownHall"]))
    town, hall, compound = tokens.hashes.tolist()
    assert (town * int(SHIFTS[4]) + hall) % 2**64 == compound


def test_equals_a_regular_expression_on_random_text():
    rng = random.Random(0)
    texts = ["".join(rng.choices("abÉя1_ ,.北京", k=rng.randrange(30))) for _ in range(300)]
    tokens = tokenize(pl.Series(["sliced off", *texts])[1:])
    words = tokens.texts(np.arange(len(tokens.hashes))).to_list()
    for text, start, end in zip(texts, tokens.starts, tokens.starts[1:], strict=False):
        assert words[start:end] == re.findall("[北京]|[abéя1_]+", text.lower())
    assert len(set(zip(words, tokens.hashes, strict=True))) == len(set(words)) == len(set(tokens.hashes))


def test_no_texts():
    assert spelled() == []
