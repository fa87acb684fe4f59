"""The word n-grams by which names are found: whole names and their distinctive parts, in each of their spellings."""

import numpy as np
import polars as pl

from pgent_lib.core.kernels import ranges, record
from pgent_lib.geoparsing.matcher.inflection import name_variants
from pgent_lib.geoparsing.matcher.normalisation import NUMBER, UNSPACED, Words, normalise
from pgent_lib.geoparsing.matcher.word_rarity import UNKNOWN_RARITY, rarity_of
from pgent_lib.text.tokens import Tokens, tokenize
from pgent_lib.text.vocabulary import hash_spans, numbered

MAX_WORDS = 12  # of an n-gram; a character is a word in scripts without spaces
INNER_WORDS = 3  # longer n-grams are indexed only if they open or close the name
WHOLE_NAME = 0.99  # an n-gram with a higher coverage is a whole name
STEM_MARK = np.uint64(0x5851F42D4C957F2D)  # keeps the hash of a name's stems from matching a word as it is written
_MIN_RARITY = 1.5  # of a part of a name
_VARIED_COVERAGE = 0.4  # smaller parts are indexed in one spelling only
_NUMBER_RARITY, _CHARACTER_RARITY = 2.0, 1.8  # at most
_CHUNK = 25_000  # names that are processed at once

# `coverage` is the share of a name that an n-gram spells, with each word weighted by its IDF among the names.
# `written` is the hash of its words before they were normalised. It is `respelled` if it is a stem or the like.
OCCURRENCE = record(u8="hash written", i4="name", f4="coverage rarity", u1="words", b1="respelled")


def ngrams_of(names: pl.Series, least_coverage: float | np.ndarray, *, links: bool = False) -> np.ndarray:
    """Return an `OCCURRENCE` for each n-gram of each name that spells enough of it. `links` keeps linking words."""
    tokens = tokenize(names, accents=False)
    words = normalise(tokens, links=links)
    numbers = numbered(words.hashes)[1]
    weights = np.log1p((len(names) + 100) / np.bincount(numbers).clip(1))[numbers]
    limits = np.select([words.flags & NUMBER > 0, words.flags & UNSPACED > 0], [_NUMBER_RARITY, _CHARACTER_RARITY], 9)
    sums = [np.append(0, np.cumsum(values)) for values in (weights, np.minimum(rarity_of(words.hashes), limits))]
    variants = [(tokens.hashes[words.tokens], tokens.sizes[words.tokens], False), *name_variants(tokens, words)]
    least = np.broadcast_to(least_coverage, len(names))
    chunks = np.array_split(np.arange(len(names)), len(names) // _CHUNK + 1)
    return np.concatenate([_ngrams_of(chunk, least[chunk], tokens, words, variants, *sums) for chunk in chunks])


def _ngrams_of(
    names: np.ndarray,
    least: np.ndarray,
    tokens: Tokens,
    words: Words,
    variants: list[tuple[np.ndarray, np.ndarray, bool]],
    weights: np.ndarray,
    rarities: np.ndarray,
) -> np.ndarray:
    """Extract the distinctive n-grams of some names. `weights` and `rarities` are running sums over all words."""
    begins, ends = words.starts[names], words.starts[names + 1]
    owner, word = ranges(begins, ends)
    begin, end, unspaced = begins[owner, None], ends[owner, None], words.flags[word, None] & UNSPACED > 0
    length = np.arange(1, MAX_WORDS + 1)
    opens, closes = word[:, None] == begin, word[:, None] + length == end
    inner = (length <= INNER_WORDS) & ~unspaced
    at, size = np.nonzero((word[:, None] + length <= end) & (inner | (opens | closes) & (length > 1)))
    first, size, owner = word[at], size + 1, owner[at]

    found = np.zeros(len(first), OCCURRENCE)
    found["hash"] = hash_spans(words.hashes, words.sizes, first, size)
    start = np.where(first == begins[owner], tokens.starts[names[owner]], words.tokens[first])
    found["written"] = hash_spans(tokens.hashes, tokens.sizes, start, words.tokens[first + size - 1] + 1 - start)
    found["name"], found["words"] = names[owner], size
    found["coverage"] = (weights[first + size] - weights[first]) / (weights[ends[owner]] - weights[begins[owner]])
    as_one_word = rarity_of(found["hash"])
    found["rarity"] = np.minimum(
        rarities[first + size] - rarities[first], np.where(as_one_word < UNKNOWN_RARITY, as_one_word, 99)
    )
    kept = (found["coverage"] >= least[owner]) & ((found["rarity"] >= _MIN_RARITY) | (found["coverage"] > WHOLE_NAME))
    varied = kept & (found["coverage"] > _VARIED_COVERAGE)
    # A search goes on past so many words only if they are in the index.
    kept |= (first == begins[owner]) & (size == INNER_WORDS + 1) & (words.flags[first] & UNSPACED == 0)

    # A hashtag cannot be normalised, so long n-grams are also indexed as written, with and without linking words.
    large, first, size = found[varied], first[varied], size[varied]
    spellings, pieces = [large["hash"]], [found[kept]]
    others = ((hash_spans(hashes, sizes, first, size), is_stem) for hashes, sizes, is_stem in variants)
    for number, (hashes, is_stem) in enumerate([(large["written"], False), *others]):
        is_new = np.all([hashes != earlier for earlier in spellings], axis=0)
        spellings.append(hashes)
        pieces.append(large[is_new])
        pieces[-1]["respelled"] = number > 1
        pieces[-1]["hash"] = hashes[is_new] ^ STEM_MARK if is_stem else hashes[is_new]
    return np.concatenate(pieces)
