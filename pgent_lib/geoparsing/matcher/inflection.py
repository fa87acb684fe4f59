"""Spellings and inflections: the base forms that a text's word may stand for, and the other forms of a name's word.

Snowball's stemmers were made for common words, and cut too much off names: *Taksim'de* gives *taks*. So a stem only
says how long an ending may be, and every prefix from the stem on is a base form.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from Stemmer import Stemmer

from pgent_lib.core.kernels import helper, lean_kernel, record
from pgent_lib.geoparsing.matcher.normalisation import Words, hash_standard
from pgent_lib.geoparsing.matcher.word_rarity import LANGUAGES, usage_of
from pgent_lib.text.tokens import HASHTAG, SHIFTS, Tokens
from pgent_lib.text.vocabulary import numbered

# Each table holds patterns for a word in lower case, and their replacements.
_SPELLINGS = {
    r"^(?:l|d|dell|all|nell|sull)['’]": "",
    r"^(.{3,}?)['’].*": "$1",  # an English possessive, or a Turkish ending
    "ß": "ss",
    r"^(\pL{3,})(strasse|str|platz|brücke|kirche|schule|turm)$": "$1 $2",
    "_": "",
}
_AFFIXES = {  # which only a text's words can have
    r"^(\pL{3,})[sς]$": "$1",  # a possessive with no apostrophe
    r"^[وف]?لل": "ال",  # Arabic "and", "in" and "to"
    r"^[وف]?[بل](\pL{3,})|^[وف](\pL{3,})": "$1$2",
    r"^(\p{Hangul}{2,}?)(?:(?:에서|에|으로|까지|부터)[는도]?|[은는이가을를의로])$": "$1",
}
# Any word beyond ASCII passes, so the rest needs no classes of Unicode, which are slow to compile.
_ANY_CHANGE = "|".join([r"[^\x00-\x7f]", *_SPELLINGS, *_AFFIXES]).replace(r"\pL", "[a-z]")
_UMLAUTS = {"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"}
# A Finnish stem changes before most endings, which the stemmer does not undo: Helsinki, Helsingissä.
_WEAK_GRADES = {
    r"nk([aeiouyäö]?)$": "ng$1",
    r"([lnr])t([aeiouyäö]?)$": "$1$1$2",
    r"([haeiouyäö])t([aeiouyäö]?)$": "${1}d$2",
    r"([lraeiouyäö])k$": "${1}e",
    r"([lraeiouyäö])k([aouyäö])$": "$1$2",
    r"s$": "ks",
    r"in$": "is",
    r"([^aeiouyäö])i$": "${1}e",
}
_MAY_BE_FINNISH, _CYRILLIC = r"^[adeghijklmnoprstuvyäö]{3,}[aeiouyäöns]$", r"^\p{Cyrillic}+$"
# A text's words in Latin letters are stemmed if a quarter of its known words are most used in one of these languages.
_STEMMERS = {"tr": "turkish", "fi": "finnish", "hu": "hungarian"}
_STEMMED = np.array([*map(LANGUAGES.index, _STEMMERS)])
_LEAST_SHARE, _SHORTEST_FORM = 0.25, 3
# The tables change a word in plain letters only if it ends in one of these bytes, and has at least so many letters.
_LEAST_SIZE = np.full(256, 255, np.uint8)
_LEAST_SIZE[list(b"sS")], _LEAST_SIZE[list(b"rRmM")], _LEAST_SIZE[list(b"zZeE")] = 4, 6, 8
# `spelled` is a hash of the word's bytes and its `stemmers`.
_CHOSEN = record(u8="spelled", i4="word", u1="stemmers")


class BaseForms(NamedTuple):
    """Word i may stand for the forms `starts[n]:starts[n + 1]`, where n is `spellings[i]`. The first is its stem."""

    spellings: np.ndarray
    starts: np.ndarray
    hashes: np.ndarray
    sizes: np.ndarray


def base_forms(tokens: Tokens, words: Words) -> BaseForms:
    chosen = np.empty(len(words.hashes), _CHOSEN)
    chosen = chosen[: _choose_words(tokens, words, usage_of(tokens.hashes)["language"], chosen)]
    numbers, spellings = numbered(chosen["spelled"])[1], np.zeros(len(words.hashes), np.int32)
    spellings[chosen["word"]] = numbers
    distinct = chosen[np.diff(np.maximum.accumulate(numbers), prepend=0) > 0]
    written = pl.DataFrame({"word": tokens.written(words.tokens[distinct["word"]]), "language": distinct["stemmers"]})
    forms = _forms(written.with_row_index("spelling", 1).with_columns(_folded(pl.col("word"))))
    starts = np.searchsorted(forms["spelling"].to_numpy(), np.arange(len(distinct) + 2))
    return BaseForms(spellings, starts, *hash_standard(forms["form"]))


@lean_kernel
def _choose_words(tokens: Tokens, words: Words, languages: np.ndarray, chosen: np.ndarray) -> int:
    """List the words that may have other forms. `languages` has each token's."""
    count = 0
    for text in range(len(words.starts) - 1):
        stemmers = _stemmers_for(languages[tokens.starts[text] : tokens.starts[text + 1]])
        for word in range(words.starts[text], words.starts[text + 1]):
            token = words.tokens[word]
            written = tokens.utf8[tokens.offsets[token] : tokens.offsets[token] + tokens.lengths[token]]
            may_change = len(written) != tokens.sizes[token] or len(written) >= _LEAST_SIZE[written[-1]]
            if stemmers or may_change or tokens.kinds[token] == HASHTAG:
                spelled = np.uint64(stemmers + 1) * SHIFTS[1]
                for byte in written:
                    spelled = (spelled + np.uint64(byte)) * SHIFTS[1]
                chosen[count]["word"], chosen[count]["spelled"], chosen[count]["stemmers"] = word, spelled, stemmers
                count += 1
    return count


@helper
def _stemmers_for(languages: np.ndarray) -> int:
    """Return a bit for each of `_STEMMERS` that a text may need, by its tokens' languages."""
    stemmers = 0
    for bit in range(len(_STEMMED)):
        known = votes = 0
        for language in languages:
            known, votes = known + (language > 0), votes + (language == _STEMMED[bit])
        stemmers |= (votes >= _LEAST_SHARE * known) << bit
    return stemmers


def _forms(words: pl.DataFrame) -> pl.DataFrame:
    """List each `spelling`'s forms: a stem, then the respelled word and shorter and shorter prefixes."""
    word, form = pl.col("word"), pl.col("form")
    groups = {"russian": word.str.contains(_CYRILLIC)}
    groups |= {name: pl.col("language") & (1 << bit) > 0 for bit, name in enumerate(_STEMMERS.values())}
    stems = pl.concat(_stems(words.filter(wanted), name) for name, wanted in groups.items())
    stems = stems.filter(form != word, form.str.len_chars() > 1)
    sizes = pl.int_ranges(word.str.len_chars() - 1, form.str.len_chars().clip(_SHORTEST_FORM - 1), -1)
    prefixes = stems.with_columns(size=sizes).explode("size").select(words.columns, form=word.str.head(pl.col("size")))
    respelled = words.filter(word.str.contains(_ANY_CHANGE)).with_columns(form=_respelled(word))
    bare = respelled.with_columns(form=_replaced(form, _AFFIXES))
    forms = pl.concat([stems, respelled, bare, prefixes]).filter(form != word, form != "")
    return forms.select("spelling", "form").unique(maintain_order=True).sort("spelling", maintain_order=True)


def _stems(words: pl.DataFrame, language: str) -> pl.DataFrame:
    return words.with_columns(form=pl.Series(Stemmer(language, 0).stemWords(words["word"].to_list()), dtype=pl.String))


def name_variants(tokens: Tokens, words: Words) -> Iterator[tuple[np.ndarray, np.ndarray, bool]]:
    """Yield names' words in other forms: their hashes, their sizes, and whether they are stems, which are no words."""
    written = tokens.written(words.tokens).alias("word").to_frame()
    distinct = written.unique().with_row_index()
    of_word = written.join(distinct, on="word", how="left", maintain_order="left")["index"].to_numpy()
    distinct, word = distinct.with_columns(_folded(pl.col("word"))), pl.col("word")

    def variant(changed: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        changed = changed.filter(pl.col("form") != word)
        position = np.full(len(distinct), -1)
        position[changed["index"].to_numpy()] = np.arange(len(changed))
        chosen, result = np.flatnonzero(position[of_word] >= 0), (words.hashes.copy(), words.sizes.copy())
        for column, values in zip(result, hash_standard(changed["form"]), strict=True):
            column[chosen] = values[position[of_word[chosen]]]
        return result

    yield *variant(distinct.with_columns(form=_respelled(word))), False
    yield *variant(distinct.with_columns(form=_respelled(word).str.replace_many(_UMLAUTS))), False
    russian = _stems(distinct.filter(word.str.contains(_CYRILLIC)), "russian")
    finnish = _stems(distinct.filter(word.str.contains(_MAY_BE_FINNISH)), "finnish")
    yield *variant(pl.concat([russian, finnish])), True
    yield *variant(finnish.with_columns(_replaced(pl.col("form"), _WEAK_GRADES))), True


def _folded(word: pl.Expr) -> pl.Expr:
    return word.str.normalize("NFC").str.replace_all("İ", "i", literal=True).str.to_lowercase()


def _respelled(word: pl.Expr) -> pl.Expr:
    return _replaced(word.str.normalize("NFKC"), _SPELLINGS)


def _replaced(word: pl.Expr, table: dict[str, str]) -> pl.Expr:
    for pattern, replacement in table.items():
        word = word.str.replace_all(pattern, replacement)
    return word
