"""*Mentions*: the runs of a post's words that are keys, and for each the few spots that it most likely means."""

import numpy as np

from pgent_lib.core.kernels import helper, kernel, kernel_with, record
from pgent_lib.places.names import words as wd
from pgent_lib.places.names.index import INNER_WORDS, MAX_SPOTS, MAX_WORDS, WHOLE, NameIndex
from pgent_lib.text import tokens as tk
from pgent_lib.text.characters import character_tables
from pgent_lib.text.hashes import extended
from pgent_lib.text.vocabulary import number_of

MAX_MENTIONS = 8  # of a post
SPOTS_TRIED = 3  # of a mention
_MIN_PROMISE = 3.0
_MIN_LETTERS = 5  # of a key inside a hashtag
_APART_M, _TIGHT_M, _NEAR_M, _WIDE_M = 400, 150, 700, 4000
_CROSSING_GAP = 2  # words between two names that may mean a corner

# `first:end` are its words, and `letters` the share of them that it takes: less than 1 for a part of a hashtag.
# It is `inner` if a longer mention holds it. `trust` is a rough chance that it means a place.
MENTION = record(i4="row first end key", f4="trust letters", u1="capitals", b1="inner broken")
# How near the post's other mentions come to the spot: to the same door, block or district, and those next to it in the
# text, as at a corner. The last two are how firmly another mention, or an area's name, lies outside its district.
SUPPORTS = "tight", "near", "wide", "beside", "against", "area_against"
CHOICE = record(i4="mention spot rank", f4=" ".join((*SUPPORTS, "lead")))


def find_mentions(index: NameIndex, tokens: tk.Tokens, words: wd.Words) -> np.ndarray:
    mentions = np.empty(MAX_MENTIONS * (len(words.starts) - 1), MENTION)
    return mentions[
        : _find(index, words, tokens, character_tables(False), np.empty(tk.MAX_SIZE + 1, np.uint64), mentions)
    ]


def choose_spots(index: NameIndex, appeal: np.ndarray, mentions: np.ndarray) -> np.ndarray:
    """`appeal` says for each spot of the index how much people go there, other things being equal."""
    choices, scratch = np.empty(SPOTS_TRIED * len(mentions), CHOICE), np.empty(MAX_SPOTS, CHOICE)
    bounds = np.append(np.flatnonzero(np.diff(mentions["row"], prepend=-1)), len(mentions))
    return choices[: _choose(index.keys, index.spots, appeal, mentions, bounds, scratch, choices)]


@kernel
def _find(
    index: NameIndex, words: wd.Words, tokens: tk.Tokens, tables: tuple, prefixes: np.ndarray, mentions: np.ndarray
) -> int:
    """At each word, the longest key and the longest whole name. Within a longer mention only a whole name counts."""
    count = 0
    for row in range(len(words.starts) - 1):
        opening, covered, stop = count, -9, words.starts[row + 1]
        for first in range(words.starts[row], stop):
            phrase, longest, longest_end, whole, whole_end, letters = np.uint64(0), 0, first + 1, 0, 0, 1.0
            for end in range(first + 1, min(first + MAX_WORDS, stop) + 1):
                phrase = extended(phrase, words.hashes[end - 1], words.sizes[end - 1])
                key = number_of(index.vocabulary, phrase)
                if key:
                    longest, longest_end = key, end
                    if index.keys[key]["cover"] > WHOLE:
                        whole, whole_end = key, end
                elif end - first > INNER_WORDS and not longest and not words.marks[first] & wd.UNSPACED:
                    break
            if not longest and words.marks[first] & wd.SIGNED:
                tk.hash_prefixes(tokens, words.tokens[first], tables, prefixes)
                longest, letters = _in_hashtag(index, prefixes, tokens.sizes[words.tokens[first]])
            for turn in range(1 + (whole != longest)):
                key, end = whole if turn else longest, whole_end if turn else longest_end
                if key and (end > covered or key == whole) and count - opening < MAX_MENTIONS:
                    mention = mentions[count]
                    mention["row"], mention["first"], mention["end"], mention["key"] = row, first, end, key
                    mention["inner"], mention["letters"] = end <= covered, letters
                    if _is_promising(mention, index.keys[key], words.marks, first == covered):
                        count, covered = count + 1, max(covered, end)
    return count


@helper
def _in_hashtag(index: NameIndex, prefixes: np.ndarray, size: int) -> tuple[int, float]:
    """The rarest key that opens or closes a hashtag, as in #lovesoho, and its share of the letters."""
    best, letters, rarity = 0, 1.0, 0.0
    for length in range(_MIN_LETTERS, size):
        for part in (prefixes[length], prefixes[size] - prefixes[size - length] * tk.SHIFTS[length]):
            number = number_of(index.vocabulary, part)
            if number and index.keys[number]["cover"] > 0.5 and index.keys[number]["rarity"] + length / 4 > rarity:
                best, letters, rarity = number, length / size, index.keys[number]["rarity"] + length / 4
    return best, letters


@helper
def _is_promising(mention: np.void, key: np.void, marks: np.ndarray, follows_another: bool) -> bool:
    """Fill in the rest of a mention, and say whether it is worth scoring. Most keys that match are everyday words."""
    first, end, capitals, broken = mention["first"], mention["end"], 0, False
    for word in range(first, end):
        capitals += marks[word] & (wd.CAPITAL | wd.NUMBER) > 0
        broken |= (word > first) & (marks[word] & wd.AFTER_BREAK > 0)
    cued = (marks[first] & (wd.AFTER_CUE | wd.IN_AT_PHRASE) > 0) | follows_another & (marks[first] & wd.NUMBER > 0)
    promise = key["rarity"] * (1 + key["cover"]) / 2 * np.sqrt(mention["letters"])
    promise += 0.7 * (capitals == end - first) * min(key["words"], 2) + 1.3 * cued - broken
    mention["capitals"], mention["broken"] = capitals, broken
    mention["trust"] = min(promise / 7, 1) ** 2
    return promise >= _MIN_PROMISE and key["size"] > 0


@kernel_with(fastmath=True, _nrt=False)
def _choose(
    keys: np.ndarray,
    spots: np.ndarray,
    appeal: np.ndarray,
    mentions: np.ndarray,
    bounds: np.ndarray,
    options: np.ndarray,
    choices: np.ndarray,
) -> int:
    """An option's `lead` is first its merit, and then the share of all merit that lies around it."""
    count = 0
    for post in range(len(bounds) - 1):
        for at in range(bounds[post], bounds[post + 1]):
            key, total = keys[mentions[at]["key"]], 0.0
            for i in range(key["size"]):
                option, spot = options[i], spots[key["begin"] + i]
                option["mention"], option["spot"] = at, key["begin"] + i
                _set_supports(option, mentions[at], mentions[bounds[post] : bounds[post + 1]], keys, spots)
                support = 1 + 8 * (option["tight"] + option["near"] + option["beside"] + option["wide"])
                option["lead"] = np.sqrt(spot["near"] * spot["mass"]) * appeal[key["begin"] + i] * support
                total += option["lead"]
            for rank in range(SPOTS_TRIED):
                best = 0
                for i in range(key["size"]):
                    best = i if options[i]["lead"] > options[best]["lead"] else best
                if options[best]["lead"] <= 0:
                    break
                choices[count], around = options[best], 0.0
                for i in range(key["size"]):
                    if _metres(spots[key["begin"] + i], spots[key["begin"] + best]) < _APART_M:
                        around, options[i]["lead"] = around + options[i]["lead"], 0
                choices[count]["rank"], choices[count]["lead"] = rank, around / total
                count += 1
    return count


@helper
def _set_supports(option: np.void, mention: np.void, others: np.ndarray, keys: np.ndarray, spots: np.ndarray) -> None:
    tight = near = wide = beside = against = area_against = 0.0
    for other in others:
        gap, key = max(other["first"] - mention["end"], mention["first"] - other["end"]), keys[other["key"]]
        if gap >= 0 and other["key"] != mention["key"]:
            door, block, district, nearest = _closeness(spots[option["spot"]], key, spots)
            trust = other["trust"] * (0.3 if key["is_town"] else 1)
            tight, near = max(tight, door * trust), max(near, block * trust)
            wide, beside = max(wide, district * np.sqrt(trust)), max(beside, block * (gap <= _CROSSING_GAP))
            against = max(against, trust * key["cover"] * min(nearest / _NEAR_M, 1))
            if (key["is_town"] or key["is_neighbourhood"]) and not other["inner"]:
                area_against = max(area_against, min(nearest / _WIDE_M, 1))
    option["tight"], option["near"], option["wide"], option["beside"] = tight, near, wide, beside
    option["against"], option["area_against"] = against, area_against


@helper
def _closeness(spot: np.void, key: np.void, spots: np.ndarray) -> tuple[np.float32, ...]:
    """How close a key comes to a spot: at its door, on its block, as a share in its district, and in metres."""
    door = block = district = np.float32(0)
    nearest = np.float32(1e6)
    for other in spots[key["begin"] : key["begin"] + key["size"]]:
        metres = _metres(spot, other)
        door = max(door, other["cover"] * np.float32(1 - metres * (1 / _TIGHT_M)))
        block = max(block, other["cover"] * np.float32(1 - metres * (1 / _NEAR_M)))
        district += other["mass"] * np.float32(max(1 - metres * (1 / _WIDE_M), 0))
        nearest = min(nearest, metres)
    return door, block, district / key["mass"], nearest


@helper
def _metres(spot: np.void, other: np.void) -> np.float32:
    dx, dy = other["x"] - spot["x"], other["y"] - spot["y"]
    return np.sqrt(dx * dx + dy * dy)
