"""Terms as hashes, and where texts mention them.

A term's hash is that of its tokens written together, so "food truck" and #FoodTruck are one term.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from pgent_lib.core.kernels import helper, kernel
from pgent_lib.text.tokens import SHIFTS, Tokens, tokenize

MAX_WORDS = 3


class Mentions(NamedTuple):
    """The i-th text that was searched mentions `terms[starts[i]:starts[i + 1]]`, repeats included."""

    starts: np.ndarray
    terms: np.ndarray  # positions in the vocabulary


def hash_terms(terms: pl.Series) -> np.ndarray:
    tokens = tokenize(terms)
    return hash_spans(tokens.hashes, tokens.sizes, tokens.starts[:-1], np.diff(tokens.starts))


def find_mentions(
    tokens: Tokens, rows: np.ndarray, vocabulary: np.ndarray, bounds: np.ndarray | None = None
) -> Mentions:
    """Search the texts `rows` for distinct term hashes.

    With `bounds`, two rows of offsets into `rows` and `vocabulary`, each group of texts has its own vocabulary.
    """
    if bounds is None:
        bounds = np.array([[0, len(rows)], [0, len(vocabulary)]])
    starts = np.zeros(len(rows) + 1, np.int64)
    terms = np.empty(MAX_WORDS * len(tokens.hashes), np.int32)  # pages that stay unused cost no memory
    for (first, low), (last, high) in zip(bounds.T[:-1], bounds.T[1:], strict=True):
        own = np.array(vocabulary[low:high], np.uint64)
        _search(tokens, np.array(rows[first:last], np.int64), own, low, starts[first : last + 1], terms)
    return Mentions(starts, terms[: starts[-1]])


@kernel
def hash_spans(hashes: np.ndarray, sizes: np.ndarray, firsts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The hash of each run of tokens."""
    result = np.zeros(len(firsts), np.uint64)
    for span in range(len(firsts)):
        for token in range(firsts[span], firsts[span] + lengths[span]):
            result[span] = result[span] * SHIFTS[sizes[token]] + hashes[token]
    return result


@kernel
def positions(hashes: np.ndarray, vocabulary: np.ndarray) -> np.ndarray:
    """The position of each hash in the vocabulary, or -1."""
    table, shift = _build_table(vocabulary)
    result = np.empty(len(hashes), np.int32)
    for index in range(len(hashes)):
        result[index] = table[_probe(table, shift, vocabulary, hashes[index])]
    return result


@kernel
def _build_table(vocabulary: np.ndarray) -> tuple[np.ndarray, np.uint64]:
    bits = 10
    while 1 << bits < len(vocabulary) * (16 if bits < 16 else 4):  # roomy while it fits the cache: most probes miss
        bits += 1
    table, shift = np.full(1 << bits, -1, np.int32), np.uint64(64 - bits)
    for term in range(len(vocabulary)):
        table[_probe(table, shift, vocabulary, vocabulary[term])] = term
    return table, shift


@helper
def _probe(table: np.ndarray, shift: np.uint64, vocabulary: np.ndarray, value: np.uint64) -> int:
    """The entry that holds a hash, or the free one where it belongs."""
    entry = np.int64(value >> shift)
    while table[entry] >= 0 and vocabulary[table[entry]] != value:
        entry = (entry + 1) & (len(table) - 1)
    return entry  # type: ignore[return-value]


@kernel
def _search(
    tokens: Tokens, rows: np.ndarray, vocabulary: np.ndarray, offset: int, starts: np.ndarray, terms: np.ndarray
) -> None:
    table, shift = _build_table(vocabulary)
    bounds, hashes, sizes, breaks = tokens.starts, tokens.hashes, tokens.sizes, tokens.breaks
    count = starts[0]
    for text in range(len(rows)):
        end = bounds[rows[text] + 1]
        for first in range(bounds[rows[text]], end if len(vocabulary) else 0):
            value = np.uint64(0)
            for token in range(first, min(first + MAX_WORDS, end)):
                if token > first and breaks[token]:
                    break
                value = value * SHIFTS[sizes[token]] + hashes[token]
                term = table[_probe(table, shift, vocabulary, value)]
                if term >= 0:
                    terms[count] = term + offset
                    count += 1
        starts[text + 1] = count
