import numpy as np
import polars as pl
import pytest

from pgent_lib.text.vocabulary import hash_terms, numbered


@pytest.mark.parametrize("size", [0, 1, 300])
def test_the_vocabulary_equals_a_dictionary(size):
    rng = np.random.default_rng(size)
    # Equal top bits, so that all of them compete for the table's last entry.
    known, asked = (np.uint64(2**64 - 1) - rng.integers(400, size=n).astype(np.uint64) for n in (size, 300))
    expected = {value: n for n, value in enumerate(dict.fromkeys(known), 1)}
    vocabulary, numbers = numbered(known)
    assert numbers.tolist() == [expected[value] for value in known]
    assert vocabulary.look_up(asked).tolist() == [expected.get(value, 0) for value in asked]


def test_a_phrase_has_the_hash_of_its_hashtag():
    phrase, hashtag, turned, empty = hash_terms(pl.Series(["town hall", "#TownHall", "hall town", ""]))
    assert phrase == hashtag != turned != empty == 0
