"""Vectors for common English words, which tell how a word is used and what kind of name it is if it has a capital.

`benchmarks/make_lexicon.py` derives them from a pretrained model. They come from no post.
"""

from functools import cache

import numpy as np
import polars as pl

from pgent_lib.settings import LEXICON_FILE
from pgent_lib.text.vocabulary import Vocabulary, hash_terms

# Groups of components. The first holds the chances that the word names a place, a person, an organisation or something
# else, and its frequency without a capital and with one. The others describe it as a name, and as a word.
KINDS, AS_NAME, AS_WORD = [*range(6)], [*range(6, 10)], [*range(10, 26)]


def vectors_of(hashes: np.ndarray, components: list[int], name: str) -> dict[str, np.ndarray]:
    """Return some components of each word's vector, as features. An unlisted word's are 0."""
    vocabulary, vectors = _lexicon()
    values = vectors[components].take(vocabulary.look_up(hashes), axis=1) * np.float32(1 / 32)
    return {f"{name}_{number}": column for number, column in zip(components, values, strict=True)}


@cache
def _lexicon() -> tuple[Vocabulary, np.ndarray]:
    table = pl.read_parquet(LEXICON_FILE, glob=False)
    vectors = np.pad(table["vector"].to_numpy(), ((1, 0), (0, 0)))
    return Vocabulary.of(hash_terms(table["word"], accents=False)), np.ascontiguousarray(vectors.T)
