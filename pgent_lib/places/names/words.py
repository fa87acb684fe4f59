"""Tokens as the matcher of names reads them: in one standard spelling, without linking words, and marked."""

from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from pgent_lib.core.kernels import kernel
from pgent_lib.places.names.spellings import CUES, LINKS, STANDARD
from pgent_lib.text import tokens as tk
from pgent_lib.text.vocabulary import Vocabulary, number_of, numbered

# Marks. A word is SIGNED if it is a hashtag or a mention, and AFTER_BREAK if punctuation or a symbol comes before it.
CAPITAL, NUMBER, SIGNED, UNSPACED, AFTER_BREAK, AFTER_CUE, AFTER_AT, IN_AT_PHRASE = (1 << bit for bit in range(8))


class Words(NamedTuple):
    """The words of text i are `starts[i]:starts[i + 1]` in the other arrays."""

    starts: np.ndarray
    hashes: np.ndarray
    sizes: np.ndarray
    marks: np.ndarray
    tokens: np.ndarray  # the token that each word was


class _Spellings(NamedTuple):
    """By a token's number in `known`: its standard form, which is empty for a link, and whether it is a cue."""

    known: Vocabulary
    hashes: np.ndarray
    sizes: np.ndarray
    cues: np.ndarray


def words_of(tokens: tk.Tokens) -> Words:
    """The words of tokens that were made without accents."""
    columns = [np.empty(len(tokens.hashes), kind) for kind in (np.uint64, np.uint8, np.uint8, np.int32)]
    starts = np.zeros(len(tokens.starts), np.int64)
    _standardise(tokens, _spellings(), Words(starts, *columns))
    return Words(starts, *(column[: starts[-1]] for column in columns))


@cache
def _spellings() -> _Spellings:
    forms = {cue: cue for cue in CUES} | STANDARD | {link: link for link in LINKS}
    written, standard = (tk.tokenize(pl.Series(list(side)), accents=False) for side in (forms, forms.values()))
    known, numbers = numbered(written.hashes)
    spellings = _Spellings(known, *(np.zeros(len(forms) + 1, kind) for kind in (np.uint64, np.uint8, np.bool_)))
    spellings.hashes[numbers] = standard.hashes
    spellings.sizes[numbers] = standard.sizes * ~np.isin(list(forms), LINKS)
    spellings.cues[numbers] = np.isin(list(forms), CUES)
    return spellings


@kernel
def _standardise(tokens: tk.Tokens, spellings: _Spellings, words: Words) -> None:
    count = 0
    for text in range(len(tokens.starts) - 1):
        setting = AFTER_BREAK  # the marks that the next word inherits
        for token in range(tokens.starts[text], tokens.starts[text + 1]):
            kind, letter = tokens.kinds[token], tokens.utf8[tokens.offsets[token]]
            setting |= AFTER_BREAK * tokens.breaks[token]
            if kind == tk.SYMBOL:
                setting = AFTER_BREAK | (AFTER_AT | IN_AT_PHRASE) * (letter == ord("@"))
                continue
            number = number_of(spellings.known, tokens.hashes[token])
            if number and not spellings.sizes[number]:
                continue
            words.hashes[count] = spellings.hashes[number] if number else tokens.hashes[token]
            words.sizes[count] = spellings.sizes[number] if number else tokens.sizes[token]
            form = SIGNED * ((kind == tk.HASHTAG) | (kind == tk.MENTION)) | UNSPACED * (kind == tk.UNSPACED)
            form |= CAPITAL * tokens.capitals[token] | NUMBER * ((letter >= ord("0")) & (letter <= ord("9")))
            words.marks[count], words.tokens[count] = setting | form, token
            count, setting = count + 1, setting & IN_AT_PHRASE | AFTER_CUE * spellings.cues[number]
        words.starts[text + 1] = count
