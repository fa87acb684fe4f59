"""Where texts mention terms, which are known by their hashes."""

from typing import NamedTuple

import numpy as np

from pgent_lib.core.kernels import lean_kernel
from pgent_lib.text.hashes import extended
from pgent_lib.text.tokens import Tokens
from pgent_lib.text.vocabulary import Vocabulary, number_of

MAX_WORDS = 3


class Mentions(NamedTuple):
    """The i-th text that was searched mentions `terms[starts[i]:starts[i + 1]]`, repeats included."""

    starts: np.ndarray
    terms: np.ndarray  # positions in the vocabulary


def find_mentions(
    tokens: Tokens, rows: np.ndarray, vocabulary: np.ndarray, bounds: np.ndarray | None = None, *, most: int = MAX_WORDS
) -> Mentions:
    """Search the texts `rows` for distinct term hashes, of `most` tokens or fewer.

    With `bounds`, two rows of offsets into `rows` and `vocabulary`, each group of texts has its own vocabulary.
    """
    if bounds is None:
        bounds = np.array([[0, len(rows)], [0, len(vocabulary)]])
    starts = np.zeros(len(rows) + 1, np.int64)
    terms = np.empty(most * len(tokens.hashes), np.int32)  # pages that stay unused cost no memory
    for (first, low), (last, high) in zip(bounds.T[:-1], bounds.T[1:], strict=True):
        own = Vocabulary.of(vocabulary[low:high])
        _search(tokens, np.array(rows[first:last], np.int64), own, most, low, starts[first : last + 1], terms)
    return Mentions(starts, terms[: starts[-1]])


def positions(hashes: np.ndarray, vocabulary: np.ndarray) -> np.ndarray:
    """The position of each hash among distinct ones, or -1."""
    return Vocabulary.of(vocabulary).look_up(hashes) - 1


@lean_kernel
def _search(
    tokens: Tokens,
    rows: np.ndarray,
    vocabulary: Vocabulary,
    most: int,
    offset: int,
    starts: np.ndarray,
    terms: np.ndarray,
) -> None:
    bounds, hashes, sizes, breaks = tokens.starts, tokens.hashes, tokens.sizes, tokens.breaks
    count = starts[0]
    for text in range(len(rows)):
        end = bounds[rows[text] + 1]
        for first in range(bounds[rows[text]], end if len(vocabulary.hashes) > 1 else 0):
            value = np.uint64(0)
            for token in range(first, min(first + most, end)):
                if token > first and breaks[token]:
                    break
                value = extended(value, hashes[token], sizes[token])
                term = number_of(vocabulary, value) - 1
                if term >= 0:
                    terms[count] = term + offset
                    count += 1
        starts[text + 1] = count
