"""The hash of a phrase: that of its tokens written together, so "food truck" and #FoodTruck share one."""

import numpy as np
import polars as pl

from pgent_lib.core.kernels import helper, kernel
from pgent_lib.text.tokens import SHIFTS, tokenize


def hash_terms(terms: pl.Series, *, accents: bool = True) -> np.ndarray:
    """The hash of each whole text."""
    tokens = tokenize(terms, accents=accents)
    return hash_spans(tokens.hashes, tokens.sizes, tokens.starts[:-1], np.diff(tokens.starts))


@helper
def extended(phrase: np.uint64, token: np.uint64, size: int) -> np.uint64:
    """The hash of a phrase followed by a token of `size` characters. That of the empty phrase is 0."""
    return phrase * SHIFTS[size] + token


@helper
def hash_span(hashes: np.ndarray, sizes: np.ndarray, begin: int, end: int) -> np.uint64:
    phrase = np.uint64(0)
    for token in range(begin, end):
        phrase = extended(phrase, hashes[token], sizes[token])
    return phrase


@kernel
def hash_spans(hashes: np.ndarray, sizes: np.ndarray, firsts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The hash of each run of tokens."""
    result = np.empty(len(firsts), np.uint64)
    for span in range(len(firsts)):
        result[span] = hash_span(hashes, sizes, firsts[span], firsts[span] + lengths[span])
    return result
