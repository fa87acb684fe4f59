"""Word rarity, from the frequency lists of the `wordfreq` package for about forty languages.

A word's rarity is that in the language that uses it most. The archive's own posts without a geotag may not be counted,
because they must not affect another author's result.
"""

from contextlib import suppress
from functools import cache
from importlib.metadata import version

import numpy as np
import polars as pl

from pgent_lib.core.cache_folder import cache_folder, keep
from pgent_lib.core.hashing import fingerprint_of
from pgent_lib.text.vocabulary import hash_terms

# Rarity is -log10 of a word's share of all words, less 2: about 0 for "and", 2 for "beach" and 4 for "basilica".
UNKNOWN_RARITY = 4.7  # of a word that is in no list; they end at 4
_FORMAT = 1
_PROBE = "Güell Łódź 北京"  # its hash changes with the tokenizer, and the kept table must too
_RARITY_BITS = np.uint64(0x1FF)  # of an entry; the others are those of the word's hash


def rarity_of(hashes: np.ndarray) -> np.ndarray:
    """The rarity of words, by their hashes without accents."""
    table, wanted = _table(), hashes & ~_RARITY_BITS
    order = np.argsort(wanted)  # a search in order stays in the processor's cache
    entries = np.empty_like(wanted)
    entries[order] = table[np.searchsorted(table[:-1], wanted[order])]
    is_listed = entries & ~_RARITY_BITS == wanted
    return np.where(is_listed, (entries & _RARITY_BITS) / 100, UNKNOWN_RARITY).astype(np.float32)


@cache
def _table() -> np.ndarray:
    """Return the sorted table of hash and rarity. Reading the lists takes seconds, so it is cached on disk."""
    stamp = fingerprint_of(version("wordfreq"), hash_terms(pl.Series([_PROBE]), accents=False).item())
    path = cache_folder() / f"rarity-{_FORMAT}-{stamp}.npy"
    with suppress(OSError, ValueError, EOFError):
        return np.load(path)
    table = _read_lists()
    keep(path, lambda draft: np.save(draft, table))
    return table


def _read_lists() -> np.ndarray:
    import wordfreq

    entries = []
    for path in wordfreq.available_languages("small").values():
        bands = wordfreq.read_cBpack(path)  # band i holds the words whose share is 10 ** (-i / 100)
        hashes = hash_terms(pl.Series([word for band in bands for word in band]), accents=False)
        rarities = np.repeat(np.arange(len(bands)) - 200, list(map(len, bands))).clip(0).astype(np.uint64)
        entries.append(hashes & ~_RARITY_BITS | rarities)
    return np.sort(np.concatenate(entries))
