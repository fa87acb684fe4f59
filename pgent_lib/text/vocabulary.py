"""Terms as hashes: hashing them, numbering them in a hash table, and finding them in texts.

A phrase's hash is that of its tokens written together, so "food truck" and #FoodTruck are one term.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from pgent_lib.core.kernels import helper, kernel, lean_kernel, prefetch
from pgent_lib.text.tokens import SHIFTS, Tokens, tokenize

_CACHED_ENTRIES = 1 << 15  # a table is roomy while it fits the processor's cache, because most look-ups miss
MAX_WORDS = 3


def hash_terms(terms: pl.Series, *, accents: bool = True) -> np.ndarray:
    """Hash each whole text as one term."""
    tokens = tokenize(terms, accents=accents)
    return hash_spans(tokens.hashes, tokens.sizes, tokens.starts[:-1], np.diff(tokens.starts))


@helper
def extend_hash(phrase: np.uint64, token: np.uint64, size: int) -> np.uint64:
    """Return the hash of a phrase followed by a token of `size` characters. The empty phrase's hash is 0."""
    return phrase * SHIFTS[size] + token


@helper
def hash_span(hashes: np.ndarray, sizes: np.ndarray, begin: int, end: int) -> np.uint64:
    phrase = np.uint64(0)
    for token in range(begin, end):
        phrase = extend_hash(phrase, hashes[token], sizes[token])
    return phrase


@kernel
def hash_spans(hashes: np.ndarray, sizes: np.ndarray, firsts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The hash of each run of tokens."""
    result = np.empty(len(firsts), np.uint64)
    for span in range(len(firsts)):
        result[span] = hash_span(hashes, sizes, firsts[span], firsts[span] + lengths[span])
    return result


class Vocabulary(NamedTuple):
    """A hash table that numbers distinct hashes from 1, in the order in which they first occur."""

    table: np.ndarray  # numbers, with 0 in a free entry
    hashes: np.ndarray  # by number
    shift: np.uint64  # takes a hash to its first entry

    @classmethod
    def of(cls, hashes: np.ndarray) -> "Vocabulary":
        return numbered(hashes)[0]

    def look_up(self, hashes: np.ndarray) -> np.ndarray:
        """Each hash's number, or 0 for an unknown one."""
        return _number(self, np.require(hashes, np.uint64, ["C", "W"]), False)


def numbered(hashes: np.ndarray) -> tuple[Vocabulary, np.ndarray]:
    """Build the vocabulary of some hashes. Return it with the number of each hash."""
    bits = max(len(hashes) * 3 // 2, min(16 * len(hashes), _CACHED_ENTRIES), 2).bit_length()
    vocabulary = Vocabulary(np.zeros(1 << bits, np.int32), np.zeros(len(hashes) + 1, np.uint64), np.uint64(64 - bits))
    return vocabulary, _number(vocabulary, np.require(hashes, np.uint64, ["C", "W"]), True)


@helper
def number_of(vocabulary: Vocabulary, value: np.uint64) -> int:
    """`look_up` for one hash, inside a kernel."""
    return vocabulary.table[_entry(vocabulary, value)]


@helper
def _entry(vocabulary: Vocabulary, value: np.uint64) -> np.int64:
    """The entry that holds a hash, or the free one where it belongs."""
    table, hashes, shift = vocabulary
    entry = np.int64(value >> shift)
    while table[entry] and hashes[table[entry]] != value:
        entry = (entry + 1) & (len(table) - 1)
    return entry


@kernel
def _number(vocabulary: Vocabulary, values: np.ndarray, grow: bool) -> np.ndarray:
    table, hashes, shift = vocabulary
    numbers, count = np.empty(len(values), np.int32), 0
    for i in range(len(values)):
        if i + 32 < len(values):
            prefetch(table, np.int64(values[i + 32] >> shift))
            prefetch(hashes, table[values[i + 16] >> shift])
        entry = _entry(vocabulary, values[i])
        if grow and not table[entry]:
            count += 1
            table[entry], hashes[count] = count, values[i]
        numbers[i] = table[entry]
    return numbers


class Occurrences(NamedTuple):
    """The i-th text that was searched holds `terms[starts[i]:starts[i + 1]]`, repeats included."""

    starts: np.ndarray
    terms: np.ndarray  # positions in the vocabulary


def find_occurrences(
    tokens: Tokens, rows: np.ndarray, vocabulary: np.ndarray, bounds: np.ndarray | None = None, *, most: int = MAX_WORDS
) -> Occurrences:
    """Search the texts `rows` for distinct term hashes, of `most` tokens or fewer.

    With `bounds`, two rows of offsets into `rows` and `vocabulary`, each group of texts has its own vocabulary.
    """
    if bounds is None:
        bounds = np.array([[0, len(rows)], [0, len(vocabulary)]])
    starts = np.zeros(len(rows) + 1, np.int64)
    terms = np.empty(most * len(tokens.hashes), np.int32)  # pages that stay unused cost no memory
    for (first, low), (last, high) in zip(bounds.T[:-1], bounds.T[1:], strict=True):
        group_vocabulary = Vocabulary.of(vocabulary[low:high])
        found = Occurrences(starts[first : last + 1], terms)
        _search(tokens, np.array(rows[first:last], np.int64), group_vocabulary, most, low, found)
    return Occurrences(starts, terms[: starts[-1]])


def positions_in(hashes: np.ndarray, vocabulary: np.ndarray) -> np.ndarray:
    """Return the position of each hash in an array of distinct hashes, or -1."""
    return Vocabulary.of(vocabulary).look_up(hashes) - 1


@lean_kernel
def _search(tokens: Tokens, rows: np.ndarray, vocabulary: Vocabulary, most: int, offset: int, out: Occurrences) -> None:
    starts, terms = out
    bounds, hashes, sizes, breaks = tokens.starts, tokens.hashes, tokens.sizes, tokens.breaks
    count = starts[0]
    for text in range(len(rows)):
        end = bounds[rows[text] + 1]
        for first in range(bounds[rows[text]], end if len(vocabulary.hashes) > 1 else 0):
            value = np.uint64(0)
            for token in range(first, min(first + most, end)):
                if token > first and breaks[token]:
                    break
                value = extend_hash(value, hashes[token], sizes[token])
                term = number_of(vocabulary, value) - 1
                if term >= 0:
                    terms[count] = term + offset
                    count += 1
        starts[text + 1] = count
