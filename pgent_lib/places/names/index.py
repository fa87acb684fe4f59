"""A gazetteer by its *keys*: the runs of words in its names, hashed without spaces.

A key has *spots*: the cells of 200 m in which something of that name lies. A venue has one, a chain or a street many.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from pgent_lib.core.arrays import ranges
from pgent_lib.core.kernels import kernel_with, record
from pgent_lib.places.names import words as wd
from pgent_lib.places.names.rarity import UNKNOWN, rarity_of
from pgent_lib.places.names.sites import NEIGHBOURHOOD, TOWN, Sites
from pgent_lib.text.hashes import hash_spans
from pgent_lib.text.tokens import Tokens, tokenize
from pgent_lib.text.vocabulary import Vocabulary, numbered

MAX_WORDS = 12  # of a key; a character is a word in scripts without spaces
INNER_WORDS = 3  # longer runs are keys only if they open or close the name
MAX_SPOTS = 256
WHOLE = 0.99  # a cover above this is a whole name
_MIN_COVER = 0.15
_MIN_RARITY = 1.5  # of a part of a name
_NUMBER_RARITY, _CHARACTER_RARITY = 2.0, 1.8  # at most
_CHUNK = 100_000  # names, or keys, that are worked on at once
_CELL_M, _NEAR_M, _AROUND_M = 200, 500, 3000

# `cover` is the share of a name that a key spells, with each word weighed by its rarity among the gazetteer's names.
KEY = record(f4="rarity cover mass echoes", i4="begin", i2="size", u1="words", b1="is_town is_neighbourhood")
# `near` is the mass of the key's spots within 500 m. Its `echoes` are all the places that hold the key in their names:
# those of a landmark stand around it, and those of a large area lie all over it.
SPOT = record(f4="x y cover mass near echoes echoes_near echoes_around", i4="site")
_RUN = np.dtype([("hash", "u8"), ("name", "i4"), ("cover", "f4"), ("rarity", "f4"), ("words", "u1")])


class NameIndex(NamedTuple):
    vocabulary: Vocabulary  # numbers the keys
    keys: np.ndarray
    spots: np.ndarray


def index_names(sites: Sites) -> NameIndex:
    runs = _all_runs(sites.names)
    vocabulary, numbers = numbered(runs["hash"])
    keys = np.zeros(numbers.max(initial=0) + 1, KEY)
    keys["rarity"], keys["words"][numbers] = np.inf, runs["words"]
    np.minimum.at(keys["rarity"], numbers, runs["rarity"])
    spots = []
    for first in range(0, len(keys), _CHUNK):
        own = np.flatnonzero((numbers >= first) & (numbers < first + _CHUNK))
        some = keys[first : first + _CHUNK]
        spots.append(_spots(some, numbers[own] - first, runs[own], sites))
    del runs, numbers
    keys["begin"] = np.cumsum(keys["size"]) - keys["size"]
    return NameIndex(vocabulary, keys, np.concatenate(spots))


def _all_runs(all_names: pl.Series) -> np.ndarray:
    tokens = tokenize(all_names, accents=False)
    words = wd.words_of(tokens)
    numbers = numbered(words.hashes)[1]
    weights = np.log1p((len(all_names) + 100) / np.bincount(numbers).clip(1))[numbers]
    limits = np.select(
        [words.marks & wd.NUMBER > 0, words.marks & wd.UNSPACED > 0], [_NUMBER_RARITY, _CHARACTER_RARITY], 9
    )
    sums = [np.append(0, np.cumsum(values)) for values in (weights, np.minimum(rarity_of(words.hashes), limits))]
    chunks = np.array_split(np.arange(len(all_names)), len(all_names) // _CHUNK + 1)
    return np.concatenate([_runs(names, tokens, words, *sums) for names in chunks])


def _runs(names: np.ndarray, tokens: Tokens, words: wd.Words, weights: np.ndarray, rarities: np.ndarray) -> np.ndarray:
    """The telling runs of some names. `weights` and `rarities` are running sums over all words."""
    begins, ends = words.starts[names], words.starts[names + 1]
    owner, word = ranges(begins, ends)
    begin, end, unspaced = begins[owner, None], ends[owner, None], words.marks[word, None] & wd.UNSPACED > 0
    length = np.arange(1, MAX_WORDS + 1)
    opens, closes = word[:, None] == begin, word[:, None] + length == end
    inner = (length <= INNER_WORDS) & ~unspaced
    at, size = np.nonzero((word[:, None] + length <= end) & (inner | (opens | closes) & (length > 1)))
    first, size, owner = word[at], size + 1, owner[at]

    runs = np.zeros(len(first), _RUN)
    runs["hash"], runs["name"], runs["words"] = hash_spans(words.hashes, words.sizes, first, size), names[owner], size
    runs["cover"] = (weights[first + size] - weights[first]) / (weights[ends[owner]] - weights[begins[owner]])
    as_one_word = rarity_of(runs["hash"])
    runs["rarity"] = np.minimum(
        rarities[first + size] - rarities[first], np.where(as_one_word < UNKNOWN, as_one_word, 99)
    )
    kept = (runs["cover"] >= _MIN_COVER) & ((runs["rarity"] >= _MIN_RARITY) | (runs["cover"] > WHOLE))

    # A hashtag cannot be standardised, so the larger runs are also kept as written: with their links, and without.
    large = kept & (runs["cover"] > 0.4)
    first, size, owner = first[large], size[large], owner[large]
    start = np.where(first == begins[owner], tokens.starts[names[owner]], words.tokens[first])
    with_links, without = runs[large], runs[large]
    with_links["hash"] = hash_spans(tokens.hashes, tokens.sizes, start, words.tokens[first + size - 1] + 1 - start)
    written = words.tokens[word]
    without["hash"] = hash_spans(tokens.hashes[written], tokens.sizes[written], at[large], size)
    standard = runs["hash"][large]
    differs = (without["hash"] != standard) & (without["hash"] != with_links["hash"])
    return np.concatenate([runs[kept], with_links[with_links["hash"] != standard], without[differs]])


def _spots(keys: np.ndarray, numbers: np.ndarray, runs: np.ndarray, sites: Sites) -> np.ndarray:
    """The spots of some keys, and with them those keys' other fields."""
    run, site = ranges(sites.starts[runs["name"]], sites.starts[runs["name"] + 1])
    key, cover = numbers[run], runs["cover"][run]
    for field, kind in (("is_town", TOWN), ("is_neighbourhood", NEIGHBOURHOOD)):
        keys[field][key[(cover > WHOLE) & (sites.kinds[site] == kind)]] = True
    np.maximum.at(keys["cover"], key, cover)
    cells = (sites.x // _CELL_M).astype(np.int64) % 4096 << 12 | (sites.y // _CELL_M).astype(np.int64) % 4096
    order = np.argsort(
        key.astype(np.int64) << 32 | cells[site] << 8 | (255 - 255 * cover).astype(np.uint8), stable=True
    )
    key, cover, site = key[order], cover[order], site[order]
    firsts = np.flatnonzero(np.diff(key, prepend=-1) | np.diff(cells[site], prepend=0))
    # A whole name outweighs many that merely hold the key, and a repeat in one cell adds little.
    key, mass = key[firsts], np.sqrt(np.add.reduceat(cover**6, firsts)) if len(firsts) else cover
    echoes = np.diff(firsts, append=len(site)) ** 0.75
    keys["mass"], keys["echoes"] = np.bincount(key, mass, len(keys)), np.bincount(key, echoes, len(keys))

    order = np.argsort(key.astype(np.int64) << 32 | ~mass.view(np.uint32), stable=True)
    sizes = np.bincount(key, minlength=len(keys))
    begins = np.cumsum(sizes) - sizes
    order = order[ranges(begins, begins + sizes.clip(max=MAX_SPOTS))[1]]
    spots, best = np.zeros(len(order), SPOT), site[firsts[order]]
    spots["x"], spots["y"], spots["site"] = sites.x[best], sites.y[best], best
    spots["cover"], spots["mass"], spots["echoes"] = cover[firsts[order]], mass[order], echoes[order]
    kept = spots["mass"] > 0.03 * keys["cover"][key[order]] ** 3  # the first of each key's
    keys["size"] = np.bincount(key[order[kept]], minlength=len(keys))
    _sum_near(spots, np.append(0, np.cumsum(sizes.clip(max=MAX_SPOTS))), keys)
    return spots[kept]


@kernel_with(fastmath=True, _nrt=False)
def _sum_near(spots: np.ndarray, bounds: np.ndarray, keys: np.ndarray) -> None:
    for key in range(len(keys)):
        for one in range(bounds[key], bounds[key] + keys[key]["size"]):
            spot = spots[one]
            for other in range(bounds[key], bounds[key + 1]):
                squared = (spot["x"] - spots[other]["x"]) ** 2 + (spot["y"] - spots[other]["y"]) ** 2
                spot["near"] += spots[other]["mass"] * (squared < _NEAR_M**2)
                spot["echoes_near"] += spots[other]["echoes"] * (squared < _NEAR_M**2)
                spot["echoes_around"] += spots[other]["echoes"] * (squared < _AROUND_M**2)
