"""Word rarity, from the frequency lists of the `wordfreq` package for about forty languages.

A word's rarity is that in the language that uses it most. The archive's own posts without a geotag may not be counted,
because they must not affect another author's result.
"""

from functools import cache
from importlib.metadata import version

import numpy as np
import polars as pl

from pgent_lib.core.cache_folder import cached_arrays
from pgent_lib.core.hashing import fingerprint_of
from pgent_lib.core.kernels import record
from pgent_lib.text.tokens import TOKENIZER_VERSION
from pgent_lib.text.vocabulary import Vocabulary, hash_terms, numbered

# Rarity is -log10 of a word's share of all words, less 2: about 0 for "and", 2 for "beach" and 4 for "basilica".
UNKNOWN_RARITY = 4.7  # of a word that is in no list; they end at 4
# The languages that `language` tells apart. A word that is in no list has the first, and any other the second.
LANGUAGES = "", "other", "en", "tr", "fi", "hu"
USAGE = record(f4="rarity english_rarity", u1="language")
_FORMAT = 2


def usage_of(hashes: np.ndarray) -> np.ndarray:
    """Return a `USAGE` record for each word, by its hash without accents."""
    vocabulary, usage = _table()
    return usage.take(vocabulary.look_up(hashes))


def rarity_of(hashes: np.ndarray) -> np.ndarray:
    return usage_of(hashes)["rarity"]


@cache
def _table() -> tuple[Vocabulary, np.ndarray]:
    """Reading the lists takes seconds, so the table is cached on disk."""
    stamp = fingerprint_of(_FORMAT, version("wordfreq"), TOKENIZER_VERSION, LANGUAGES)
    arrays = cached_arrays(f"rarity-{stamp}", _read_lists)
    return Vocabulary(*(arrays[name] for name in Vocabulary._fields)), arrays["usage"]


def _read_lists() -> dict[str, np.ndarray]:
    import wordfreq

    lists = []
    for code, path in sorted(wordfreq.available_languages("small").items()):
        bands = wordfreq.read_cBpack(path)  # band i holds the words whose share is 10 ** (-i / 100)
        hashes = hash_terms(pl.Series([word for band in bands for word in band]), accents=False)
        rarities = np.repeat(np.arange(len(bands)) - 200, list(map(len, bands))).clip(0) / 100
        language = LANGUAGES.index(code if code in LANGUAGES else "other")
        lists.append(pl.DataFrame({"hash": hashes, "rarity": rarities}).with_columns(language=language))
    in_english = pl.when(pl.col("language") == LANGUAGES.index("en")).then("rarity").otherwise(UNKNOWN_RARITY)
    words = pl.concat(lists).with_columns(english_rarity=in_english.min().over("hash"))
    words = words.sort("rarity", maintain_order=True).unique("hash", keep="first", maintain_order=True)
    usage = np.zeros(len(words) + 1, USAGE)
    usage[0] = UNKNOWN_RARITY, UNKNOWN_RARITY, 0
    for field in USAGE.names or ():
        usage[field][1:] = words[field].to_numpy()
    return numbered(words["hash"].to_numpy())[0]._asdict() | {"usage": usage}
