"""A post's terms: its tokens, pairs of tokens, whole phrases, and its author's handle.

Each use of a term has a *role*, made of its form and its setting. The archive learns how far to trust each role, which
is how the ranker adapts to a language and to the habits of a city.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from pgent_lib.matching.ranker.kernels import kernel
from pgent_lib.text import tokens as tk

WORD, NAME, HASHTAG, MENTION, CHARACTER, PAIR, NAME_PAIR, TRIPLE, PHRASE, HANDLE = range(10)
FORMS = 10
PLAIN, LINKED, BEFORE_LINK, AFTER_AT = range(4)
ROLES = 4 * FORMS
MAX_TOKENS = 150  # of a post
_PERSON = np.uint64(0x5851F42D4C957F2D)  # keeps @rose apart from the word
_SEEN_BITS = 12


class Terms(NamedTuple):
    """The terms of post i are `starts[i]:starts[i + 1]` in the other arrays, each once."""

    starts: np.ndarray
    hashes: np.ndarray
    roles: np.ndarray
    spans: np.ndarray  # first and last token, counted within the post
    linked: np.ndarray  # for each post


def find_terms(posts: pl.DataFrame, tokens: tk.Tokens) -> Terms:
    handles = tk.tokenize(posts.select("@" + pl.coalesce("user_name", "user_id")).to_series())
    size = 4 * len(tokens.hashes) + len(posts)
    terms = Terms(
        np.zeros(len(posts) + 1, np.int64),
        np.empty(size, np.uint64),
        np.empty(size, np.uint8),
        np.empty((size, 2), np.uint8),
        posts["text"].str.contains("://", literal=True).to_numpy(writable=True),
    )
    _extract(tokens, handles, terms, np.full(1 << _SEEN_BITS, -1))
    return terms._replace(hashes=terms.hashes[: terms.starts[-1]])


class Vocabulary:
    """Numbers the distinct terms of the geotags."""

    def __init__(self, hashes: np.ndarray) -> None:
        self._bits = max(len(hashes) * 5 // 4, 2).bit_length()
        self._table = np.zeros(1 << self._bits, np.int32)
        self._keys = np.zeros(len(hashes) + 1, np.uint64)
        self.numbers = self._number(hashes, grow=True)

    def look_up(self, hashes: np.ndarray) -> np.ndarray:
        """Each term's number, or 0 for one that no geotag has."""
        return self._number(hashes, grow=False)

    def _number(self, hashes: np.ndarray, *, grow: bool) -> np.ndarray:
        numbers = np.empty(len(hashes), np.int32)
        _probe(hashes, self._table, self._keys, np.uint64(64 - self._bits), grow, numbers)
        return numbers


@kernel
def _probe(
    hashes: np.ndarray, table: np.ndarray, keys: np.ndarray, shift: np.uint64, grow: bool, numbers: np.ndarray
) -> None:
    count = 0
    for i in range(len(hashes)):
        at = np.int64(hashes[i] >> shift)
        while table[at] and keys[table[at]] != hashes[i]:
            at = (at + 1) & (len(table) - 1)
        if grow and not table[at]:
            count += 1
            table[at], keys[count] = count, hashes[i]
        numbers[i] = table[at]


@kernel
def _put(terms: Terms, seen: np.ndarray, post: int, value: np.uint64, role: int, first: int, last: int) -> None:
    """Append a term. A repeat takes the later role, since posts tend to name their place last."""
    bucket = value >> np.uint64(64 - _SEEN_BITS)
    at = seen[bucket]
    if at < terms.starts[post] or terms.hashes[at] != value:
        at = seen[bucket] = terms.starts[post + 1]
        terms.starts[post + 1] += 1
    terms.hashes[at], terms.roles[at], terms.spans[at, 0], terms.spans[at, 1] = value, role, first, last


@kernel
def _joined(tokens: tk.Tokens, begin: int, end: int) -> np.uint64:
    """The hash of tokens written as one, so that `town hall` meets `#townhall`."""
    value = np.uint64(0)
    for i in range(begin, end):
        value = value * tk.SHIFTS[tokens.sizes[i]] + tokens.hashes[i]
    return value


@kernel
def _extract(tokens: tk.Tokens, handles: tk.Tokens, terms: Terms, seen: np.ndarray) -> None:
    for post in range(len(terms.linked)):
        terms.starts[post + 1] = terms.starts[post]
        begin = phrase = tokens.starts[post]
        end = min(tokens.starts[post + 1], begin + MAX_TOKENS)
        setting, was_name = LINKED if terms.linked[post] else PLAIN, False
        handle = _joined(handles, handles.starts[post], handles.starts[post + 1]) ^ _PERSON
        _put(terms, seen, post, handle, setting * FORMS + HANDLE, 0, 0)
        for i in range(begin, end):
            kind, letter, last = tokens.kinds[i], tokens.utf8[tokens.offsets[i]], i - begin
            if letter == ord("@"):
                setting = AFTER_AT
            elif setting == LINKED and end - i <= (8 if kind == tk.UNSPACED else 4):
                setting = BEFORE_LINK
            role, is_name = setting * FORMS, ord("A") <= letter <= ord("Z")
            if kind == tk.MENTION:
                _put(terms, seen, post, tokens.hashes[i] ^ _PERSON, role + MENTION, last, last)
            else:
                form = HASHTAG if kind == tk.HASHTAG else CHARACTER if kind != tk.WORD else NAME if is_name else WORD
                _put(terms, seen, post, tokens.hashes[i], role + form, last, last)
            if i > begin:
                form = NAME_PAIR if is_name and was_name else PAIR
                _put(terms, seen, post, _joined(tokens, i - 1, i + 1), role + form, last - 1, last)
            if tokens.breaks[i]:
                phrase = i
            if kind == tk.UNSPACED and i - phrase >= 2:
                _put(terms, seen, post, _joined(tokens, i - 2, i + 1), role + TRIPLE, last - 2, last)
            if kind == tk.SYMBOL:
                phrase = i + 1
            if i - phrase >= 2 and (i + 1 == end or tokens.breaks[i + 1]):
                _put(terms, seen, post, _joined(tokens, phrase, i + 1), role + PHRASE, phrase - begin, last)
            was_name = is_name
