"""Vectors for common English words, which tell how a word is used and what kind of name it is if it has a capital.

`benchmarks/make_lexicon.py` derives them from a pretrained model. They come from no post.
"""

from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from pgent_lib.text.vocabulary import Vocabulary, hash_terms

PATH = Path(__file__).with_name("lexicon.parquet")
KINDS = 6  # the first components: place, person, organisation and other name; frequency without a capital and with one


def vectors_of(hashes: np.ndarray, components: slice | np.ndarray) -> np.ndarray:
    """Return some components of each word's vector, as component and word. An unlisted word's are 0."""
    vocabulary, vectors = _lexicon()
    return vectors[components].take(vocabulary.look_up(hashes), axis=1) * np.float32(1 / 32)


@cache
def _lexicon() -> tuple[Vocabulary, np.ndarray]:
    table = pl.read_parquet(PATH, glob=False)
    vectors = np.pad(table["vector"].to_numpy(), ((1, 0), (0, 0)))
    return Vocabulary.of(hash_terms(table["word"], accents=False)), np.ascontiguousarray(vectors.T)
