"""The traits that tell a real mention of a place from a chance one. The ranker's scorer of names weighs them."""

from functools import cache

import numpy as np
import polars as pl

from pgent_lib.places.names import words as wd
from pgent_lib.places.names.density import LAYERS, Density
from pgent_lib.places.names.index import WHOLE
from pgent_lib.places.names.mentions import SUPPORTS
from pgent_lib.places.names.rarity import rarity_of
from pgent_lib.places.names.sites import GROUPS, Sites
from pgent_lib.places.names.spellings import LONG, WIDE
from pgent_lib.text.hashes import hash_terms
from pgent_lib.text.tokens import QUOTATION

Traits = dict[str, np.ndarray]
_MANY_NAMES = 4000


def traits_of_mentions(mentions: np.ndarray, keys: np.ndarray, words: wd.Words, texts: pl.Series) -> Traits:
    return _of_mention(mentions, keys, words, texts) | _of_key(keys)


def traits_of_spots(choices: np.ndarray, spots: np.ndarray, keys: np.ndarray, sites: Sites, density: Density) -> Traits:
    """How well a spot fits its name and the post's other names, and what kind of place it is."""
    kinds = sites.kinds[spots["site"]]
    return {
        "cover": spots["cover"],
        "whole": spots["cover"] > WHOLE,
        "share": spots["near"] / keys["mass"],
        "echoes": np.log(spots["echoes_near"]),
        "echoes_near": spots["echoes_near"] / keys["echoes"],
        "echoes_snug": spots["echoes_near"] / spots["echoes_around"],
        "mass": np.log(spots["near"]),
        "lead": choices["lead"],
        "rank": choices["rank"],
        # A small gazetteer lacks a name's rivals, so there a match of a part of one proves less.
        "few_names": (spots["cover"] <= WHOLE) * np.log(_MANY_NAMES / np.clip(len(sites.names), 100, _MANY_NAMES)),
        **{f"support_{name}": choices[name] for name in SUPPORTS},
        **{f"is_{group}": kinds == number for number, group in enumerate(GROUPS)},
        **dict(zip(LAYERS, np.sqrt(density.at(spots["x"], spots["y"])), strict=True)),
    }


def _of_key(keys: np.ndarray) -> Traits:
    return {
        "rarity": np.log(keys["rarity"].clip(1, 15)),
        "rarity_of_word": (keys["rarity"] / keys["words"]).clip(max=5),
        "spots": np.log(keys["size"].astype(np.float32)),
        "best_cover": keys["cover"],
        "names_town": keys["is_town"],
        "names_neighbourhood": keys["is_neighbourhood"],
    }


def _of_mention(mentions: np.ndarray, keys: np.ndarray, words: wd.Words, texts: pl.Series) -> Traits:
    """How a mention is written, and what stands around it."""
    row, first, end = (np.ascontiguousarray(mentions[name]) for name in ("row", "first", "end"))
    begin, stop = words.starts[row], words.starts[row + 1]
    own, before, after = words.marks[first], words.marks[first - 1], words.marks[end % max(len(words.marks), 1)]
    opens, closes = own & wd.AFTER_BREAK > 0, (end == stop) | (after & wd.AFTER_BREAK > 0)
    capitals, cues = (_running_count(words.marks & mark > 0) for mark in (wd.CAPITAL, wd.AFTER_CUE | wd.AFTER_AT))
    asked, text = np.unique(row, return_inverse=True)
    linked, cut, reply, quotes = (
        texts.gather(asked).str.contains(pattern).to_numpy()[text] for pattern in ("://", "…", "^@", QUOTATION)
    )
    following = words.hashes[end % max(len(words.marks), 1)]
    edges = np.array([words.hashes[first], words.hashes[end - 1], following * ~closes])
    named = wd.CAPITAL | wd.NUMBER
    phrases = np.append(np.flatnonzero(words.marks & (wd.AFTER_BREAK | wd.AFTER_CUE) > 0), len(words.marks))
    opening, closing = phrases[np.searchsorted(phrases, first, "right") - 1], phrases[np.searchsorted(phrases, end)]
    return {
        "one_word": end - first == 1,
        "split": (end - first > keys["words"]) & (own & wd.UNSPACED == 0),
        "capitals": mentions["capitals"] / (end - first),
        "capitals_elsewhere": (capitals[stop] - capitals[begin] - capitals[end] + capitals[first])
        / (stop - begin - end + first + 1),
        "number": own & wd.NUMBER > 0,
        "signed": own & wd.SIGNED > 0,
        "unspaced": own & wd.UNSPACED > 0,
        "letters": mentions["letters"],
        "inner": mentions["inner"],
        "broken": mentions["broken"],
        "after_cue": own & wd.AFTER_CUE > 0,
        "after_at": own & wd.AFTER_AT > 0,
        "in_at_phrase": own & wd.IN_AT_PHRASE > 0,
        "at_phrase_later": (words.marks[stop - 1] & wd.IN_AT_PHRASE > 0) & (own & wd.IN_AT_PHRASE == 0),
        "cues_before": np.minimum(cues[first] - cues[begin], 2),
        "cues_after": np.minimum(cues[stop] - cues[end], 2),
        "opens_text": first == begin,
        "opens_phrase": opens,
        "closes_phrase": closes,
        "name_before": ~opens & (before & named > 0),
        "name_after": ~closes & (after & named > 0),
        "cue_before_that": ~opens & (before & (wd.AFTER_CUE | wd.AFTER_AT) > 0),
        "share_of_phrase": (end - first) / (closing.clip(max=stop) - opening.clip(begin)),
        "near_end": 1 / (1 + stop - end),
        "share_of_text": (end - first) / (stop - begin),
        "rivals": np.log(np.bincount(row)[row]),
        "most_trusted": mentions["trust"] / _highest(row, mentions["trust"]),
        "linked": linked,
        "cut_short": (end == stop) & cut,
        "reply": reply,
        "quotes": quotes,
        "rarity_before": ~opens * rarity_of(words.hashes[first - 1]),
        "rarity_after": ~closes * rarity_of(following),
        **{name: np.isin(edges, generic).any(axis=0) for name, generic in _generic_words().items()},
    }


@cache
def _generic_words() -> dict[str, np.ndarray]:
    return {
        "long_word": hash_terms(pl.Series(LONG), accents=False),
        "wide_word": hash_terms(pl.Series(WIDE), accents=False),
    }


def _running_count(marked: np.ndarray) -> np.ndarray:
    counts = np.zeros(len(marked) + 1, np.int32)
    np.cumsum(marked.view(np.uint8), out=counts[1:])
    return counts


def _highest(rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    highest = np.zeros(rows.max(initial=0) + 1, values.dtype)
    np.maximum.at(highest, rows, values)
    return highest[rows]
