"""The terms of a post: its hashtags and mentions, its short noun phrases, and the words in them.

With a spaCy pipeline a phrase is a run of nouns. Without one it is a run of words between stop words. In scripts
written without spaces, each pair of adjacent characters counts as a word.
"""

import re
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from pgent_lib.core.errors import PgentError
from pgent_lib.events.stop_words import is_stop_word
from pgent_lib.events.terms import MAX_WORDS
from pgent_lib.text.hashes import hash_spans
from pgent_lib.text.tokens import HASHTAG, MENTION, UNSPACED, WORD, Tokens, tokenize

_NOUNS = {"NOUN", "PROPN"}
_TAG_OR_LINK = re.compile(r"[#@＃＠]\w+|(?:https?://|www\.)\S+")
_FIRST_NON_LATIN_BYTE = 0xCD  # in UTF-8


class Phrases(NamedTuple):
    """One entry for each occurrence of a term: the tokens `first:first + length` of the text `row`."""

    row: np.ndarray
    term: np.ndarray  # its hash
    first: np.ndarray
    length: np.ndarray
    tokens: Tokens

    def spell(self, entries: np.ndarray) -> pl.Series:
        first, length = self.first[entries], self.length[entries]
        spelled = self.tokens.texts(first)
        for word in range(1, MAX_WORDS):
            longer = np.flatnonzero(length > word)
            gap = pl.Series([" ", ""]).gather((self.tokens.kinds[first[longer]] == UNSPACED).astype(np.uint32))
            spelled.scatter(longer, spelled.gather(longer) + gap + self.tokens.texts(first[longer] + word))
        return spelled


def find_phrases(texts: pl.Series, spacy_model: str | None = None) -> Phrases:
    tokens = tokenize(_keep_nouns(texts, spacy_model) if spacy_model else texts)
    kinds, lead = tokens.kinds, tokens.utf8[tokens.offsets]
    unspaced = kinds == UNSPACED
    continues = unspaced & np.roll(unspaced, 1) & ~tokens.breaks
    opens_pair = np.roll(continues, -1)
    word_length = 1 + opens_pair.astype(np.int64)
    hashes = hash_spans(tokens.hashes, tokens.sizes, np.arange(len(kinds)), word_length)

    trivial = (lead <= ord("9")) | ((lead < 0x80) & (tokens.sizes == 1))  # a number, or one letter
    content = ((kinds == WORD) & ~trivial) | opens_pair | (unspaced & ~continues)
    if not spacy_model:
        content &= ~is_stop_word(hashes, tokens.starts, lead < _FIRST_NON_LATIN_BYTE)
    words = np.flatnonzero(content | (kinds == HASHTAG) | (kinds == MENTION))

    in_run = content & (kinds == WORD)
    follows = in_run & np.roll(in_run, 1) & ~tokens.breaks
    runs = np.flatnonzero(in_run & ~follows)
    run_length = np.flatnonzero(in_run & ~np.roll(follows, -1)) + 1 - runs
    short = (run_length > 1) & (run_length <= MAX_WORDS)

    first, length = np.append(words, runs[short]), np.append(word_length[words], run_length[short])
    row = np.arange(len(texts)).repeat(np.diff(tokens.starts))[first]
    return Phrases(row, hash_spans(tokens.hashes, tokens.sizes, first, length), first, length, tokens)


def _keep_nouns(texts: pl.Series, model: str) -> pl.Series:
    """Rewrite each text as its nouns, hashtags and mentions, with a comma in place of every other word."""
    plain = (_TAG_OR_LINK.sub(",", text) for text in texts)  # the tagger splits hashtags and calls links nouns
    nouns = (
        "".join(token.text_with_ws if token.pos_ in _NOUNS or token.text == "-" else "," for token in doc)
        for doc in _load_pipeline(model).pipe(plain)
    )
    return pl.Series(
        [", ".join([kept, *_TAG_OR_LINK.findall(text)]) for kept, text in zip(nouns, texts, strict=True)],
        dtype=pl.String,
    )


@cache
def _load_pipeline(model: str) -> Any:
    import spacy

    try:
        pipeline = spacy.load(model, exclude=["parser", "ner", "lemmatizer", "senter"])
    except OSError:
        raise PgentError(
            f"keywords.spacy_model: spaCy cannot load {model!r}. Install a pipeline with "
            "`python -m spacy download en_core_web_sm`, or remove the setting."
        ) from None
    if not pipeline("city").has_annotation("POS"):
        raise PgentError(f"keywords.spacy_model: {model!r} tags no parts of speech. Choose a pipeline that does.")
    return pipeline
