"""The matcher of names: find every run of words, and every part of a hashtag, that spells an n-gram of a gazetteer."""

from typing import NamedTuple

import numpy as np

from pgent_lib.core.kernels import helper, lean_kernel, record
from pgent_lib.geoparsing.matcher import normalisation as norm
from pgent_lib.geoparsing.matcher.inflection import BaseForms
from pgent_lib.geoparsing.matcher.ngrams import INNER_WORDS, MAX_WORDS, STEM_MARK
from pgent_lib.text import tokens as tk
from pgent_lib.text.vocabulary import Vocabulary, extend_hash, number_of

_MIN_LETTERS = 4  # of a part of a hashtag that no capital marks
_FINER = np.uint64(2)  # the filter has 2 ** this many bits for each entry of the table
_UNDERSCORE = ord("_")

# A match takes the words `first:end`, which are the bytes `start:stop` of the tokens' text. `written` is their hash
# before they were normalised. A part of a hashtag has less than 1 of its `letters`, and the hashes of the pieces
# `before` and `after` it.
MATCH = record(u8="written before after", i8="start stop", i4="row first end ngram", f4="letters", b1="inflected")


class Keys(NamedTuple):
    """The hashes of a gazetteer's n-grams. Most look-ups miss, and a bit for each hash spares them the large table."""

    table: np.ndarray  # the fields of a `Vocabulary`
    hashes: np.ndarray
    shift: np.uint64
    bits: np.ndarray

    @classmethod
    def of(cls, vocabulary: Vocabulary) -> "Keys":
        is_set = np.zeros(len(vocabulary.table) << _FINER, np.bool_)
        is_set[vocabulary.hashes >> vocabulary.shift - _FINER] = True
        return cls(*vocabulary, np.packbits(is_set, bitorder="little"))


def find_matches(ngrams: Keys, tokens: tk.Tokens, words: norm.Words, forms: BaseForms) -> np.ndarray:
    """Return the matches in order of their first word. Runs come before parts, and shorter runs before longer ones."""
    tables, letters = (*tk.character_tables(False), tk.capital_table()), np.empty(tk.MAX_SIZE + 1, tk.LETTER_RECORD)
    needed = len(words.hashes)
    while True:
        matches = np.empty(needed + 1, MATCH)  # the last takes whatever does not fit
        needed = _find_matches(ngrams, tokens, words, forms, tables, letters, matches)
        if needed < len(matches):
            return matches[:needed]


@lean_kernel
def _find_matches(
    ngrams: Keys,
    tokens: tk.Tokens,
    words: norm.Words,
    forms: BaseForms,
    tables: tuple,
    letters: np.ndarray,
    matches: np.ndarray,
) -> int:
    count, room, zero = 0, len(matches) - 1, np.uint64(0)
    for row in range(len(words.starts) - 1):
        stop = words.starts[row + 1]
        for first in range(words.starts[row], stop):
            # The words so far: before and after normalising, with the first one's stem, and with all stems.
            written, standard, opened, stemmed, opening = zero, zero, zero, zero, count
            for word in range(first, min(first + MAX_WORDS, stop)):
                token, spelling = words.tokens[word], forms.spellings[word]
                own, size = words.hashes[word], words.sizes[word]
                low, high, inflected = forms.starts[spelling], forms.starts[spelling + 1], 0
                if opened != standard:
                    inflected = _look_up(ngrams, extend_hash(opened, own, size))
                if stemmed != opened and not inflected:
                    inflected = _look_up(ngrams, extend_hash(stemmed, own, size))
                for form in range(low, high):
                    if not inflected:
                        inflected = _look_up(ngrams, extend_hash(standard, forms.hashes[form], forms.sizes[form]))
                    if stemmed != standard and not inflected:
                        inflected = _look_up(ngrams, extend_hash(stemmed, forms.hashes[form], forms.sizes[form]))
                stem, stem_size = (forms.hashes[low], forms.sizes[low]) if high > low else (own, size)
                stemmed, standard = extend_hash(stemmed, stem, stem_size), extend_hash(standard, own, size)
                opened = stemmed if word == first else extend_hash(opened, own, size)
                written = extend_hash(written, tokens.hashes[token], tokens.sizes[token])
                exact = _number_of(ngrams, standard)
                for turn in range(2):
                    ngram = inflected if turn else exact
                    if (
                        ngram
                        and not (turn and inflected == exact)
                        and not _is_newspaper(words.flags, first, word, stop)
                    ):
                        match = matches[min(count, room)]
                        _place(match, row, first, word + 1, ngram, written, turn > 0)
                        match["start"] = tokens.offsets[words.tokens[first]]
                        match["stop"] = tokens.offsets[token] + tokens.lengths[token]
                        count += 1
                if word - first >= INNER_WORDS and count == opening and not words.flags[first] & norm.UNSPACED:
                    break
            if words.flags[first] & norm.SIGNED:
                tk.read_letters(tokens, words.tokens[first], tables, letters)
                count = _in_hashtag(ngrams, letters, tokens.sizes[words.tokens[first]], row, first, matches, count)
    return count


@helper
def _number_of(ngrams: Keys, phrase: np.uint64) -> int:
    bit = np.int64(phrase >> ngrams.shift - _FINER)
    if not ngrams.bits[bit >> 3] >> (bit & 7) & 1:
        return 0
    return number_of(Vocabulary(ngrams.table, ngrams.hashes, ngrams.shift), phrase)


@helper
def _look_up(ngrams: Keys, phrase: np.uint64) -> int:
    """Look up base forms, among the names and then among their stems."""
    return _number_of(ngrams, phrase) or _number_of(ngrams, phrase ^ STEM_MARK)


@helper
def _is_newspaper(flags: np.ndarray, first: int, last: int, stop: int) -> bool:
    """Test whether some words are part of "the Wall Street Journal" or the like, and nobody says to be at it."""
    masthead, opening = norm.MASTHEAD | norm.CAPITAL, first
    following = last + 1 < stop and flags[last + 1] & (masthead | norm.AFTER_BREAK | norm.SIGNED) == masthead
    if not (following or (last > first and flags[last] & masthead == masthead)):
        return False
    while opening > first - INNER_WORDS and flags[opening] & (norm.AFTER_BREAK | norm.AFTER_CUE) == 0:
        opening -= 1
    return flags[opening] & (norm.IN_AT_PHRASE | norm.AFTER_WORD_AT) == 0


@helper
def _place(match: np.void, row: int, first: int, end: int, ngram: int, written: np.uint64, inflected: bool) -> None:
    match["row"], match["first"], match["end"], match["ngram"] = row, first, end, ngram
    match["written"], match["inflected"], match["letters"], match["before"], match["after"] = (
        written,
        inflected,
        1,
        0,
        0,
    )


@helper
def _in_hashtag(
    ngrams: Keys, letters: np.ndarray, size: int, row: int, word: int, matches: np.ndarray, count: int
) -> int:
    """Add the parts between the cuts of #PrayForKerala, or those that open or close #lovesoho, which has no cut."""
    cuts = 0
    for at in range(size + 1):
        letters[at]["cut"] = at % size == 0 or _is_cut(letters[at - 1], letters[at], letters[at + 1])
        cuts += letters[at]["cut"]
    for low in range(size):
        for high in range(low + 2 if letters[low]["cut"] else size, size + 1 - (low == 0)):
            fits = letters[low]["cut"] & letters[high]["cut"] if cuts > 2 else high - low >= _MIN_LETTERS
            ngram = _number_of(ngrams, tk.hash_letters(letters, low, high)) if fits else 0
            if ngram:
                match, before, after = matches[min(count, len(matches) - 1)], max(low - 1, 0), min(high + 1, size)
                while not letters[before]["cut"]:
                    before -= 1
                while not letters[after]["cut"]:
                    after += 1
                _place(match, row, word, word + 1, ngram, tk.hash_letters(letters, low, high), False)
                match["start"], match["stop"] = letters[low]["offset"], letters[high]["offset"]
                match["before"], match["after"] = (
                    tk.hash_letters(letters, before, low),
                    tk.hash_letters(letters, high, after),
                )
                match["letters"], count = (high - low) / size, count + 1
    return count


@helper
def _is_cut(before: np.void, letter: np.void, following: np.void) -> bool:
    """Test whether a word of a hashtag starts at a letter: #Pray|For|USA, #NYC|Floods, #Sri|_|Lanka."""
    opens = letter["capital"] and (
        not before["capital"] or (following["code"] >= ord("a") and not following["capital"])
    )
    return opens or _UNDERSCORE in (before["code"], letter["code"])
