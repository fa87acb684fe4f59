"""Choose the matches in a text that may mention a city's places, and candidate locations for each."""

import numpy as np

from pgent_lib.core.kernels import fast_kernel, helper, lean_kernel, record
from pgent_lib.geoparsing.city.name_index import MAX_LOCATIONS, NameIndex
from pgent_lib.geoparsing.matcher import normalisation as norm
from pgent_lib.geoparsing.matcher.inflection import base_forms
from pgent_lib.geoparsing.matcher.matches import find_matches
from pgent_lib.geoparsing.matcher.ngrams import WHOLE_NAME
from pgent_lib.text.tokens import Tokens

MAX_MENTIONS = 8  # of a post
CANDIDATES_PER_MENTION = 3  # of a mention
_MIN_SCORE = 3.0
_MIN_LETTERS = 5  # of an n-gram inside a hashtag
_LARGE_PART = 0.5  # of a name: a smaller one counts only as a word by itself, and as it is written
_APART_M, _TIGHT_M, _NEAR_M, _WIDE_M = 400, 150, 700, 4000
_CROSSING_GAP = 2  # words between two names that may mean a corner

# A mention takes the words `first:end`, and the share `letters` of their letters: less than 1 for a part of a hashtag.
# It is `inner` if a longer mention contains it. `plausibility` is a rough chance that it means a place.
MENTION = record(i4="row first end ngram", f4="plausibility letters", u1="capitals", b1="inner broken inflected")
# Support for a candidate from the post's other mentions: within 150 m, 700 m and 4 km, and from an adjacent mention, as
# at a street corner. The last two measure how far away another mention, or an area's name, lies.
SUPPORTS = "tight", "near", "wide", "beside", "against", "area_against"
CANDIDATE = record(i4="mention location rank", f4=" ".join((*SUPPORTS, "lead")))


def find_mentions(index: NameIndex, tokens: Tokens, words: norm.Words) -> np.ndarray:
    matches = find_matches(index.keys, tokens, words, base_forms(tokens, words))
    mentions = np.empty(len(matches), MENTION)
    return mentions[: _choose_mentions(index.ngrams, words.flags, matches, mentions)]


def find_candidates(index: NameIndex, prior: np.ndarray, mentions: np.ndarray) -> np.ndarray:
    """Choose each mention's likeliest locations. `prior` has a value for each location of the index."""
    candidates = np.empty(CANDIDATES_PER_MENTION * len(mentions), CANDIDATE)
    scratch = np.empty(MAX_LOCATIONS, CANDIDATE)
    bounds = np.append(np.flatnonzero(np.diff(mentions["row"], prepend=-1)), len(mentions))
    return candidates[: _choose_candidates(index, prior, mentions, bounds, scratch, candidates)]


@lean_kernel
def _choose_mentions(ngrams: np.ndarray, flags: np.ndarray, matches: np.ndarray, mentions: np.ndarray) -> int:
    """At each word, take the longest n-gram and the longest whole name. Inside a mention only whole names count."""
    count, opening, covered, at = 0, 0, -9, 0
    while at < len(matches):
        row, first, longest, whole, best = matches[at]["row"], matches[at]["first"], -1, -1, 0.0
        if at and row != matches[at - 1]["row"]:
            opening, covered = count, -9
        while at < len(matches) and matches[at]["first"] == first:
            match, ngram = matches[at], ngrams[matches[at]["ngram"]]
            if match["letters"] < 1:  # of a hashtag that is no n-gram itself, the rarest part counts
                size = match["stop"] - match["start"]
                if (best or longest < 0) and size >= _MIN_LETTERS and ngram["coverage"] > _LARGE_PART:
                    longest = at if ngram["rarity"] + size / 4 > best else longest
                    best = max(best, ngram["rarity"] + size / 4)
            elif not match["inflected"] or ngram["coverage"] > _LARGE_PART:
                longest = at if longest < 0 or match["end"] > matches[longest]["end"] else longest
                if ngram["coverage"] > WHOLE_NAME and (whole < 0 or match["end"] > matches[whole]["end"]):
                    whole = at
            at += 1
        for turn in range(1 + (whole != longest)):
            chosen = whole if turn else longest
            match = matches[chosen]
            if chosen >= 0 and (match["end"] > covered or chosen == whole) and count - opening < MAX_MENTIONS:
                mention = mentions[count]
                mention["row"], mention["first"], mention["end"] = row, first, match["end"]
                mention["ngram"], mention["letters"] = match["ngram"], match["letters"]
                mention["inner"], mention["inflected"] = match["end"] <= covered, match["inflected"]
                if _is_plausible(mention, ngrams[match["ngram"]], flags, first == covered):
                    count, covered = count + 1, max(covered, match["end"])
    return count


@helper
def _is_plausible(mention: np.void, ngram: np.void, flags: np.ndarray, follows_another: bool) -> bool:
    """Fill in the rest of a mention, and test whether it is worth scoring. Most matches are everyday words."""
    first, end, capitals, broken = mention["first"], mention["end"], 0, False
    for word in range(first, end):
        capitals += flags[word] & (norm.CAPITAL | norm.NUMBER) > 0
        broken |= (word > first) & (flags[word] & norm.AFTER_BREAK > 0)
    cued = flags[first] & (norm.AFTER_CUE | norm.IN_AT_PHRASE) > 0
    cued |= follows_another & (flags[first] & norm.NUMBER > 0)
    score = ngram["rarity"] * (1 + ngram["coverage"]) / 2 * np.sqrt(mention["letters"])
    score += 0.7 * (capitals == end - first) * min(ngram["words"], 2) + 1.3 * cued - broken
    mention["capitals"], mention["broken"] = capitals, broken
    mention["plausibility"] = min(score / 7, 1) ** 2
    return score >= _MIN_SCORE and ngram["size"] > 0


@fast_kernel
def _choose_candidates(
    index: NameIndex, prior: np.ndarray, mentions: np.ndarray, bounds: np.ndarray, options: np.ndarray, out: np.ndarray
) -> int:
    """Rank each mention's locations. `lead` holds a location's score, and in the result the share of it nearby."""
    count, ngrams, locations = 0, index.ngrams, index.locations
    for post in range(len(bounds) - 1):
        for at in range(bounds[post], bounds[post + 1]):
            ngram, total = ngrams[mentions[at]["ngram"]], 0.0
            for i in range(ngram["size"]):
                option, location = options[i], locations[ngram["begin"] + i]
                option["mention"], option["location"] = at, ngram["begin"] + i
                _set_supports(option, mentions[at], mentions[bounds[post] : bounds[post + 1]], ngrams, locations)
                support = 1 + 8 * (option["tight"] + option["near"] + option["beside"] + option["wide"])
                option["lead"] = np.sqrt(location["mass_near"] * location["mass"]) * prior[ngram["begin"] + i] * support
                total += option["lead"]
            for rank in range(CANDIDATES_PER_MENTION):
                best = 0
                for i in range(ngram["size"]):
                    best = i if options[i]["lead"] > options[best]["lead"] else best
                if options[best]["lead"] <= 0:
                    break
                out[count], around = options[best], 0.0
                for i in range(ngram["size"]):
                    if _metres(locations[ngram["begin"] + i], locations[ngram["begin"] + best]) < _APART_M:
                        around, options[i]["lead"] = around + options[i]["lead"], 0
                out[count]["rank"], out[count]["lead"] = rank, around / total
                count += 1
    return count


@helper
def _set_supports(
    option: np.void, mention: np.void, others: np.ndarray, ngrams: np.ndarray, locations: np.ndarray
) -> None:
    tight = near = wide = beside = against = area_against = 0.0
    for other in others:
        gap, ngram = max(other["first"] - mention["end"], mention["first"] - other["end"]), ngrams[other["ngram"]]
        if gap >= 0 and other["ngram"] != mention["ngram"]:
            door, block, district, nearest = _closeness(locations[option["location"]], ngram, locations)
            plausibility = other["plausibility"] * (0.3 if ngram["is_town"] else 1)
            tight, near = max(tight, door * plausibility), max(near, block * plausibility)
            wide, beside = max(wide, district * np.sqrt(plausibility)), max(beside, block * (gap <= _CROSSING_GAP))
            against = max(against, plausibility * ngram["coverage"] * min(nearest / _NEAR_M, 1))
            if (ngram["is_town"] or ngram["is_neighbourhood"]) and not other["inner"]:
                area_against = max(area_against, min(nearest / _WIDE_M, 1))
    option["tight"], option["near"], option["wide"], option["beside"] = tight, near, wide, beside
    option["against"], option["area_against"] = against, area_against


@helper
def _closeness(location: np.void, ngram: np.void, locations: np.ndarray) -> tuple[np.float32, ...]:
    """Measure how close an n-gram's locations come to one location: within 150 m, 700 m and 4 km, and in metres."""
    door = block = district = np.float32(0)
    nearest = np.float32(1e6)
    for other in locations[ngram["begin"] : ngram["begin"] + ngram["size"]]:
        metres = _metres(location, other)
        door = max(door, other["coverage"] * np.float32(1 - metres * (1 / _TIGHT_M)))
        block = max(block, other["coverage"] * np.float32(1 - metres * (1 / _NEAR_M)))
        district += other["mass"] * np.float32(max(1 - metres * (1 / _WIDE_M), 0))
        nearest = min(nearest, metres)
    return door, block, district / ngram["mass"], nearest


@helper
def _metres(location: np.void, other: np.void) -> np.float32:
    dx, dy = other["x"] - location["x"], other["y"] - location["y"]
    return np.sqrt(dx * dx + dy * dy)
