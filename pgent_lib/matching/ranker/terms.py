"""Extract a post's terms: its tokens, bigrams and whole phrases, and its author's handle, profile and app.

Each use of a term has a *role*, which combines its form (word, hashtag...) and its context (after an @, before a
link...). The geotag index learns how reliable each role is, and so adapts to a language and a city.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from pgent_lib.core.kernels import fast_kernel
from pgent_lib.text import tokens as tk
from pgent_lib.text.tokens import plain_tokens
from pgent_lib.text.vocabulary import hash_span, hash_terms

WORD, NAME, HASHTAG, HANDLE, CHARACTER, PAIR, NAME_PAIR, TRIPLE, PHRASE, OWN_HANDLE, PROFILE, APP = range(12)
FORMS = 12
_FORM_OF_KIND = np.array([WORD, HASHTAG, HANDLE, CHARACTER, CHARACTER])
PLAIN, LINKED, QUOTED, BEFORE_LINK, AFTER_AT = range(5)
ROLES = 5 * FORMS
MAX_TOKENS = 150  # of a post
_PERSON = np.uint64(0x5851F42D4C957F2D)  # keeps @rose apart from the word
_FIELD_TERMS = {OWN_HANDLE: "(mentions of the author)", PROFILE: "(the profile's location)", APP: "(the app)"}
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
    """Extract the terms of some posts. `tokens` are the `plain_tokens` of their texts."""
    fields = np.zeros((len(_FIELD_TERMS), len(posts)), np.uint64)
    handles = "@" + posts["user_name"].fill_null(posts["user_id"])
    for number, texts in enumerate((handles, posts["profile_location"], posts["app"])):
        if texts.count():
            hashes = hash_terms(texts, accents=False)
            fields[number] = (hashes ^ _PERSON + np.uint64(number)) * (hashes > 0)
    size = 4 * len(tokens.hashes) + fields.size
    terms = Terms(
        np.zeros(len(posts) + 1, np.int64),
        np.empty(size, np.uint64),
        np.empty(size, np.uint8),
        np.empty((size, 2), np.uint8),
        posts["text"].str.contains("://", literal=True).to_numpy(writable=True),
        posts["text"].str.contains(tk.QUOTATION).to_numpy(writable=True),
    )
    _extract(tokens, fields, terms, np.full(1 << _SEEN_BITS, -1))
    return terms._replace(hashes=terms.hashes[: terms.starts[-1]])


def spell_terms(post: pl.DataFrame) -> list[str]:
    """The terms of one post as text, in the order of `find_terms`."""
    tokens = plain_tokens(post["text"])
    signs = {tk.HASHTAG: "#", tk.HANDLE: "@"}
    words = [
        f"{signs.get(kind, '')}{text}{'' if kind == tk.UNSPACED else ' '}"
        for kind, text in zip(tokens.kinds, tokens.texts(np.arange(len(tokens.kinds))), strict=True)
    ]
    terms = find_terms(post, tokens)
    return [
        _FIELD_TERMS.get(role % FORMS) or "".join(words[first : last + 1]).strip()
        for role, (first, last) in zip(terms.roles[: len(terms.hashes)], terms.spans, strict=False)
    ]


@fast_kernel
def _extract(tokens: tk.Tokens, fields: np.ndarray, terms: Terms, seen: np.ndarray) -> None:
    starts, hashes, roles, spans, linked, quotes = terms

    def put(post: int, value: np.uint64, role: int, first: int, last: int) -> None:
        """Add a term to a post. A repeated term takes the later role, since posts tend to name their place last."""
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
        context, was_name = QUOTED if quotes[post] else LINKED if linked[post] else PLAIN, False
        for field in range(len(fields)):
            if fields[field, post] or not field:
                put(post, fields[field, post], context * FORMS + OWN_HANDLE + field, 0, 0)
        for i in range(begin, end):
            kind, letter, last = tokens.kinds[i], tokens.utf8[tokens.offsets[i]], i - begin
            if letter == ord("@") and context != QUOTED:
                context = AFTER_AT
            elif context == LINKED and end - i <= (8 if kind == tk.UNSPACED else 4):
                context = BEFORE_LINK
            role, is_name = context * FORMS, (kind == tk.WORD) & tokens.capitals[i]
            value = tokens.hashes[i] ^ _PERSON if kind == tk.HANDLE else tokens.hashes[i]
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
