"""A post's terms: its tokens, pairs of tokens, whole phrases, and its author's handle, profile and app.

Each use of a term has a *role*, made of its form and its setting. The archive learns how far to trust each role, which
is how the ranker adapts to a language and to the habits of a city.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from pgent_lib.matching.ranker.kernels import kernel
from pgent_lib.text import tokens as tk
from pgent_lib.text.hashes import hash_span, hash_terms
from pgent_lib.text.plain import plain_tokens

WORD, NAME, HASHTAG, MENTION, CHARACTER, PAIR, NAME_PAIR, TRIPLE, PHRASE, HANDLE, PROFILE, APP = range(12)
FORMS = 12
_FORM_OF_KIND = np.array([WORD, HASHTAG, MENTION, CHARACTER, CHARACTER])
PLAIN, LINKED, QUOTED, BEFORE_LINK, AFTER_AT = range(5)
ROLES = 5 * FORMS
MAX_TOKENS = 150  # of a post
_PERSON = np.uint64(0x5851F42D4C957F2D)  # keeps @rose apart from the word
_LABELS = {HANDLE: "(mentions of the author)", PROFILE: "(the profile's location)", APP: "(the app)"}
_SEEN_BITS = 12


class Terms(NamedTuple):
    """The terms of post i are `starts[i]:starts[i + 1]` in the other arrays, each once."""

    starts: np.ndarray
    hashes: np.ndarray
    roles: np.ndarray
    spans: np.ndarray  # first and last token, counted within the post
    linked: np.ndarray  # for each post
    quotes: np.ndarray  # for each post: a quoted check-in says where someone else was


def find_terms(posts: pl.DataFrame, tokens: tk.Tokens) -> Terms:
    """`tokens` are the texts' plain ones."""
    labels = np.zeros((len(_LABELS), len(posts)), np.uint64)
    handles = "@" + posts["user_name"].fill_null(posts["user_id"])
    for number, texts in enumerate((handles, posts["profile_location"], posts["app"])):
        if texts.count():
            hashes = hash_terms(texts, accents=False)
            labels[number] = (hashes ^ _PERSON + np.uint64(number)) * (hashes > 0)
    size = 4 * len(tokens.hashes) + labels.size
    terms = Terms(
        np.zeros(len(posts) + 1, np.int64),
        np.empty(size, np.uint64),
        np.empty(size, np.uint8),
        np.empty((size, 2), np.uint8),
        posts["text"].str.contains("://", literal=True).to_numpy(writable=True),
        posts["text"].str.contains(tk.QUOTATION).to_numpy(writable=True),
    )
    _extract(tokens, labels, terms, np.full(1 << _SEEN_BITS, -1))
    return terms._replace(hashes=terms.hashes[: terms.starts[-1]])


def spell_terms(post: pl.DataFrame) -> list[str]:
    """The terms of one post as text, in the order of `find_terms`."""
    tokens = plain_tokens(post["text"])
    signs = {tk.HASHTAG: "#", tk.MENTION: "@"}
    words = [
        f"{signs.get(kind, '')}{text}{'' if kind == tk.UNSPACED else ' '}"
        for kind, text in zip(tokens.kinds, tokens.texts(np.arange(len(tokens.kinds))), strict=True)
    ]
    terms = find_terms(post, tokens)
    return [
        _LABELS.get(role % FORMS) or "".join(words[first : last + 1]).strip()
        for role, (first, last) in zip(terms.roles[: len(terms.hashes)], terms.spans, strict=False)
    ]


@kernel
def _extract(tokens: tk.Tokens, labels: np.ndarray, terms: Terms, seen: np.ndarray) -> None:
    starts, hashes, roles, spans, linked, quotes = terms

    def put(post: int, value: np.uint64, role: int, first: int, last: int) -> None:
        """A repeated term takes the later role, since posts tend to name their place last."""
        bucket = value >> np.uint64(64 - _SEEN_BITS)
        at = seen[bucket]
        if at < starts[post] or hashes[at] != value:
            at = seen[bucket] = starts[post + 1]
            starts[post + 1] += 1
        hashes[at], roles[at], spans[at, 0], spans[at, 1] = value, role, first, last

    for post in range(len(linked)):
        starts[post + 1] = starts[post]
        begin = phrase = tokens.starts[post]
        end = min(tokens.starts[post + 1], begin + MAX_TOKENS)
        setting, was_name = QUOTED if quotes[post] else LINKED if linked[post] else PLAIN, False
        for label in range(len(labels)):
            if labels[label, post] or not label:
                put(post, labels[label, post], setting * FORMS + HANDLE + label, 0, 0)
        for i in range(begin, end):
            kind, letter, last = tokens.kinds[i], tokens.utf8[tokens.offsets[i]], i - begin
            if letter == ord("@") and setting != QUOTED:
                setting = AFTER_AT
            elif setting == LINKED and end - i <= (8 if kind == tk.UNSPACED else 4):
                setting = BEFORE_LINK
            role, is_name = setting * FORMS, (kind == tk.WORD) & tokens.capitals[i]
            value = tokens.hashes[i] ^ _PERSON if kind == tk.MENTION else tokens.hashes[i]
            put(post, value, role + _FORM_OF_KIND[kind] + is_name, last, last)
            if i > begin:
                value = hash_span(tokens.hashes, tokens.sizes, i - 1, i + 1)
                put(post, value, role + PAIR + (is_name & was_name), last - 1, last)
            phrase = i + 1 if kind == tk.SYMBOL else i if tokens.breaks[i] else phrase
            if i - phrase >= 2 and kind == tk.UNSPACED:
                put(post, hash_span(tokens.hashes, tokens.sizes, i - 2, i + 1), role + TRIPLE, last - 2, last)
            if (i + 1 == end or tokens.breaks[i + 1]) and i - phrase >= 2:
                put(post, hash_span(tokens.hashes, tokens.sizes, phrase, i + 1), role + PHRASE, phrase - begin, last)
            was_name = is_name
