"""Keyword candidates of a post: its hashtags and handles, its short noun phrases, and the words in them.

With a spaCy pipeline a phrase is a run of nouns. Without one it is a run of words between stop words. In scripts
written without spaces, each pair of adjacent characters counts as a word.
"""

import re
import runpy
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from pgent_lib.core.errors import PgentError
from pgent_lib.core.kernels import kernel
from pgent_lib.text.tokens import HANDLE, HASHTAG, UNSPACED, WORD, Tokens, tokenize
from pgent_lib.text.vocabulary import MAX_WORDS, hash_spans, hash_terms, positions_in

_NOUNS = {"NOUN", "PROPN"}
_TAG_OR_LINK = re.compile(r"[#@＃＠]\w+|(?:https?://|www\.)\S+")
_TAGGING = Lock()  # two stages can run at once, and they share one pipeline
_FIRST_NON_LATIN_BYTE = 0xCD  # in UTF-8

# Earlier languages win ties.
LANGUAGES = (  # noqa: SIM905
    "en es pt fr de it ca nl id tl tr pl ro cs sk hr hu sv nb da fi ru uk bg sr el ar fa ur he hi bn mr ta te th vi "
    "zh ja ko"
).split()
# spaCy lists "do" and "n't" apart, but the tokenizer here reads "dont".
_MORE_ENGLISH = (  # noqa: SIM905
    "aint arent cant couldnt didnt doesnt dont hasnt havent isnt shouldnt wasnt werent wont wouldnt "
    "im ive youre youve youll hes shes theyre weve thats theres whats lets rt"
).split()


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
    words = np.flatnonzero(content | (kinds == HASHTAG) | (kinds == HANDLE))

    in_run = content & (kinds == WORD)
    follows = in_run & np.roll(in_run, 1) & ~tokens.breaks
    runs = np.flatnonzero(in_run & ~follows)
    run_length = np.flatnonzero(in_run & ~np.roll(follows, -1)) + 1 - runs
    short = (run_length > 1) & (run_length <= MAX_WORDS)

    first, length = np.append(words, runs[short]), np.append(word_length[words], run_length[short])
    row = np.arange(len(texts)).repeat(np.diff(tokens.starts))[first]
    return Phrases(row, hash_spans(tokens.hashes, tokens.sizes, first, length), first, length, tokens)


def _keep_nouns(texts: pl.Series, model: str) -> pl.Series:
    """Rewrite each text as its nouns, hashtags and handles, with a comma in place of every other word."""
    plain = (_TAG_OR_LINK.sub(",", text) for text in texts)  # the tagger splits hashtags and calls links nouns
    nouns = (
        "".join(token.text_with_ws if token.pos_ in _NOUNS or token.text == "-" else "," for token in doc)
        for doc in _load_pipeline(model).pipe(plain)
    )
    with _TAGGING:
        rewritten = [", ".join([kept, *_TAG_OR_LINK.findall(text)]) for kept, text in zip(nouns, texts, strict=True)]
    return pl.Series(rewritten, dtype=pl.String)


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


def is_stop_word(hashes: np.ndarray, starts: np.ndarray, latin: np.ndarray) -> np.ndarray:
    """Mark the stop words of each text's own language, since "fire" is a stop word in Danish and "sea" in Spanish.

    The language is the one with most distinct stop words in the text. English starts one word ahead, so one word in
    Latin letters never makes a text foreign.
    """
    vocabulary, languages = _stop_words()
    return _mark_stop_words(positions_in(hashes, vocabulary), starts, latin, languages, len(LANGUAGES))


@cache
def _stop_words() -> tuple[np.ndarray, np.ndarray]:
    """Return the hashes of spaCy's stop words, each with a bit for every language that lists it."""
    spec = find_spec("spacy")  # finds the package without the two seconds that importing it takes
    assert spec and spec.origin
    folder = Path(spec.origin).parent / "lang"
    lists = [list(runpy.run_path(str(folder / code / "stop_words.py"))["STOP_WORDS"]) for code in LANGUAGES]
    lists[0] += _MORE_ENGLISH
    hashes = hash_terms(pl.Series([word for words in lists for word in words]))
    vocabulary, word = np.unique(hashes, return_inverse=True)
    languages = np.zeros(len(vocabulary), np.int64)
    np.bitwise_or.at(languages, word, (1 << np.arange(len(lists))).repeat([len(words) for words in lists]))
    return vocabulary, languages


@kernel
def _mark_stop_words(
    words: np.ndarray, starts: np.ndarray, latin: np.ndarray, languages: np.ndarray, count: int
) -> np.ndarray:
    seen_in, votes, marked = np.full(len(languages), -1), np.zeros(count, np.int64), np.empty_like(latin)
    for text in range(len(starts) - 1):
        for token in range(starts[text], starts[text + 1]):
            if words[token] >= 0 and seen_in[words[token]] != text:
                seen_in[words[token]] = text
                bits, weight = languages[words[token]], 2 - latin[token]
                for language in range(len(votes)):
                    votes[language] += (bits >> language & 1) * weight
        chosen, most = 0, votes[0] + 1
        for language in range(len(votes)):
            if votes[language] > most:
                chosen, most = language, votes[language]
            votes[language] = 0
        for token in range(starts[text], starts[text + 1]):
            marked[token] = words[token] >= 0 and languages[words[token]] >> chosen & 1 == 1
    return marked
