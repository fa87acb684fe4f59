"""The spans of a text that may be place names, each with a shortlist of places that its neighbours support."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from pgent_lib.core.kernels import helper, lean_kernel, record
from pgent_lib.geoparsing.gazetteer_index import ABBREVIATION, COUNTRY, GazetteerIndex
from pgent_lib.geoparsing.matcher import normalisation as norm
from pgent_lib.geoparsing.matcher.inflection import base_forms
from pgent_lib.geoparsing.matcher.matches import MATCH, Keys, find_matches
from pgent_lib.geoparsing.matcher.word_rarity import usage_of
from pgent_lib.text import tokens as tk
from pgent_lib.text.vocabulary import hash_spans

SHORTLIST = 5
LEAST_PLAUSIBILITY = -3.0
_LEAST_COVERAGE = 0.5
_UNKNOWN_PRIOR, _UNKNOWN_RARITY, _UNKNOWN_LETTERS, _UNKNOWN_WORDS = 3, 3.3, 4, 5
_FIRST_CASELESS_BYTE = 0xD6  # in UTF-8: Hebrew, Arabic and the scripts of Asia
_NEIGHBOURS, _RIVALS = 6, 3  # spans on each side that give support, and the places of each that do
_NEAR_M, _LEAST_WEIGHT = 100_000, 0.15
_MOST_BONUS = 3.7  # that the region and an exact spelling add to a prior

# A span has the fields of its first match, and its matches are the look-ups `begin:begin + size`. `plausibility` is the
# rough log-odds that it is a name. `outer` and `inner` are those of the best known spans around it and inside it.
SPAN = record(
    u8="written before after",
    i8="start stop",
    i4="row first end begin size namesakes",
    f4="letters rarity plausibility outer inner",
    b1="caseless",
)
_LOOKUP = record(u8="written", i4="begin size", b1="inflected")
_RIVAL = record(i4="place", f4="weight follows precedes")
# Support from other spans: the next is its parent, the one before lies in it, and either of those anywhere in the text;
# they share a region or a country; they lie close together.
SUPPORTS = "parent_next", "child_before", "parent", "child", "same_region", "same_country", "near"
CANDIDATE = record(i4="entry place", f4=" ".join(("score", "share", *SUPPORTS)), b1="exact inflected yields")


class Gazetteer(NamedTuple):
    """Several indexes as one. `regional` adds to each place's prior, and `best` is each n-gram's highest sum."""

    keys: Sequence[Keys]
    firsts: Sequence[int]  # of each index's n-grams
    ngrams: np.ndarray
    entries: np.ndarray
    places: np.ndarray
    regional: np.ndarray
    best: np.ndarray

    @classmethod
    def of(cls, indexes: Sequence[GazetteerIndex], regional: np.ndarray) -> "Gazetteer":
        _, ngrams, entries, places = indexes[0]
        firsts = [0]
        for index in indexes[1:]:
            firsts.append(len(ngrams))
            ngrams, entries = np.concatenate([ngrams, index.ngrams]), np.concatenate([entries, index.entries])
            ngrams["begin"][firsts[-1] :] += len(entries) - len(index.entries)
            entries["place"][len(entries) - len(index.entries) :] += len(places)
            places = np.concatenate([places, index.places])
        best = np.empty(len(ngrams), np.float32)
        _best_priors(ngrams, entries, regional, best)
        return cls([index.keys for index in indexes], firsts, ngrams, entries, places, regional, best)


class Spans(NamedTuple):
    tokens: tk.Tokens
    words: norm.Words
    usage: np.ndarray  # of each word
    spans: np.ndarray  # in the order of the texts
    shortlists: np.ndarray  # by span, best first. The `entry` is -1 for the last, a spare one and one that yields


def find_spans(gazetteer: Gazetteer, texts: pl.Series) -> Spans:
    tokens = tk.tokenize(texts, accents=False)
    words = norm.normalise(tokens, links=True)
    usage = usage_of(tokens.hashes)[words.tokens]
    forms = base_forms(tokens, words)
    found = [find_matches(keys, tokens, words, forms) for keys in gazetteer.keys]
    for matches, first in zip(found, gazetteer.firsts, strict=True):
        matches["ngram"] += first
    matches = np.concatenate([*found, _unknown_names(tokens, words, usage["rarity"])])
    order = np.argsort(matches["start"] << 12 | (matches["stop"] - matches["start"]).clip(max=4095), stable=True)
    spans, lookups = np.zeros(len(matches), SPAN), np.empty(len(matches), _LOOKUP)
    rarities = np.ascontiguousarray(usage["rarity"])
    spans = spans[: _merge(gazetteer.ngrams, gazetteer.best, tokens, words, rarities, matches, order, spans, lookups)]
    shortlists, rivals = np.zeros((len(spans), SHORTLIST + 1), CANDIDATE), np.empty(2 * _NEIGHBOURS * _RIVALS, _RIVAL)
    _shortlist(gazetteer.entries, gazetteer.places, gazetteer.regional, spans, lookups, rivals, shortlists)
    shortlists["yields"][:, SHORTLIST] = True
    shortlists["entry"][shortlists["yields"]] = -1
    return Spans(tokens, words, usage, spans, shortlists)


def _unknown_names(tokens: tk.Tokens, words: norm.Words, rarity: np.ndarray) -> np.ndarray:
    """Return matches with no n-gram: short runs of words with capitals, and rare words with a capital or a cue."""
    flags = words.flags
    in_run = flags & (norm.CAPITAL | norm.SIGNED) == norm.CAPITAL
    follows = in_run & np.roll(in_run, 1) & (flags & norm.AFTER_BREAK == 0)
    firsts, ends = np.flatnonzero(in_run & ~follows), np.flatnonzero(in_run & ~np.roll(follows, -1)) + 1
    short = (ends - firsts > 1) & (ends - firsts <= _UNKNOWN_WORDS)
    is_marked = (flags & (norm.CAPITAL | norm.AFTER_CUE) > 0) & (flags & norm.NUMBER == 0)
    rare = np.flatnonzero(is_marked & (rarity >= _UNKNOWN_RARITY) & (words.sizes >= _UNKNOWN_LETTERS))
    first, end = np.append(firsts[short], rare), np.append(ends[short], rare + 1)
    opening, closing, matches = words.tokens[first], words.tokens[end - 1], np.zeros(len(first), MATCH)
    matches["row"], matches["first"], matches["end"] = np.searchsorted(words.starts, first, "right") - 1, first, end
    matches["start"], matches["stop"] = tokens.offsets[opening], tokens.offsets[closing] + tokens.lengths[closing]
    matches["written"], matches["letters"] = hash_spans(tokens.hashes, tokens.sizes, opening, end - first), 1
    return matches


@lean_kernel
def _best_priors(ngrams: np.ndarray, entries: np.ndarray, regional: np.ndarray, best: np.ndarray) -> None:
    for number in range(len(ngrams)):
        best[number] = -99 if number else _UNKNOWN_PRIOR
        for entry in entries[ngrams[number]["begin"] : ngrams[number]["begin"] + ngrams[number]["size"]]:
            if entry["coverage"] >= _LEAST_COVERAGE:
                best[number] = max(best[number], entry["prior"] + regional[entry["place"]])


@lean_kernel
def _merge(
    ngrams: np.ndarray,
    best: np.ndarray,
    tokens: tk.Tokens,
    words: norm.Words,
    rarities: np.ndarray,
    matches: np.ndarray,
    order: np.ndarray,
    spans: np.ndarray,
    lookups: np.ndarray,
) -> int:
    """Drop the implausible matches, which most are, and make one span of those that take the same bytes."""
    count = kept = 0
    for at in order:
        match = matches[at]
        first, end, ngram = match["first"], match["end"], ngrams[match["ngram"]]
        flags, token = words.flags[first], words.tokens[first]
        rarity, is_whole = ngram["rarity"] if match["ngram"] else np.float32(0), match["letters"] == 1
        for word in range(first, end):
            rarity += rarities[word] * (match["ngram"] == 0)
            is_whole &= word == first or _joins(words, word)
        if is_whole and end - first == 1:
            rarity = min(rarity, rarities[first])
        caseless = tokens.utf8[match["start"]] >= _FIRST_CASELESS_BYTE
        capital = flags & norm.CAPITAL > 0 if match["letters"] == 1 else tokens.utf8[match["start"]] < ord("a")
        plausibility = best[match["ngram"]] + 1.3 * min(rarity, 4.5) - 11 - match["inflected"] - (not is_whole)
        plausibility += 1.5 * (caseless + (flags & norm.AFTER_CUE > 0)) + capital * (
            3.5 - 2 * (flags & norm.AFTER_BREAK > 0)
        )
        plausibility += 2.5 * tokens.shouts[token] * (tokens.sizes[token] <= 3)
        if (
            plausibility < LEAST_PLAUSIBILITY
            or tokens.kinds[token] == tk.HANDLE
            or (flags & norm.NUMBER and end - first == 1)
        ):
            continue
        if not count or spans[count - 1]["start"] != match["start"] or spans[count - 1]["stop"] != match["stop"]:
            span, count = spans[count], count + 1
            span["row"], span["first"], span["end"], span["letters"] = match["row"], first, end, match["letters"]
            span["start"], span["stop"], span["written"] = match["start"], match["stop"], match["written"]
            span["before"], span["after"], span["caseless"] = match["before"], match["after"], caseless
            span["begin"], span["rarity"], span["plausibility"] = kept, rarity, plausibility
        span, lookup = spans[count - 1], lookups[kept]
        span["plausibility"], span["size"] = max(span["plausibility"], plausibility), span["size"] + 1
        span["namesakes"] += ngram["size"]
        lookup["begin"], lookup["size"] = ngram["begin"], ngram["size"]
        lookup["written"], lookup["inflected"], kept = match["written"], match["inflected"], kept + 1
    return count


@helper
def _joins(words: norm.Words, word: int) -> bool:
    """Test whether no punctuation parts a word from the one before."""
    return words.flags[word] & (norm.AFTER_BREAK | norm.SIGNED) == 0


@lean_kernel
def _shortlist(
    entries: np.ndarray,
    places: np.ndarray,
    regional: np.ndarray,
    spans: np.ndarray,
    lookups: np.ndarray,
    rivals: np.ndarray,
    shortlists: np.ndarray,
) -> None:
    """Rank each span's places by their priors, and again with support from the other spans' places."""
    for turn in range(2):
        for at in range(len(spans)):
            span, listed, size = spans[at], shortlists[at], 0
            count = _gather_rivals(spans, shortlists, at, rivals) if turn else 0
            if turn and not count:
                continue
            for lookup in lookups[span["begin"] : span["begin"] + span["size"]]:
                for number in range(lookup["begin"], lookup["begin"] + lookup["size"]):
                    entry, candidate = entries[number], listed[SHORTLIST]
                    exact = entry["written"] == lookup["written"]
                    if not turn and size == SHORTLIST and entry["prior"] + _MOST_BONUS < listed[size - 1]["score"]:
                        break
                    if entry["coverage"] < _LEAST_COVERAGE or (entry["role"] == ABBREVIATION and not exact):
                        continue
                    candidate["entry"], candidate["place"] = number, entry["place"]
                    candidate["exact"], candidate["inflected"] = exact, lookup["inflected"]
                    support = _set_supports(candidate, places, rivals[:count]) if turn else 0.0
                    candidate["yields"] = entry["yields"] and not (turn and candidate["child_before"])
                    support -= _MOST_BONUS * candidate["yields"]
                    candidate["score"] = entry["prior"] + regional[entry["place"]] + support + exact
                    size = _insert(listed, size)
            total = 0.0
            for rank in range(SHORTLIST):
                listed[rank]["entry"] = listed[rank]["entry"] if rank < size else -1
                listed[rank]["share"] = np.exp(2 * (listed[rank]["score"] - listed[0]["score"])) if rank < size else 0
                total += listed[rank]["share"]
            for rank in range(size):
                listed[rank]["share"] /= total


@helper
def _gather_rivals(spans: np.ndarray, shortlists: np.ndarray, at: int, rivals: np.ndarray) -> int:
    """List the likely places of the plausible spans around one, and note those that it is nested with."""
    span, count = spans[at], 0
    for number in range(max(at - _NEIGHBOURS, 0), min(at + 1 + _NEIGHBOURS, len(spans))):
        other = spans[number]
        if other["start"] < span["stop"] and span["start"] < other["stop"]:
            _note_nesting(span, other)
        elif other["row"] == span["row"] and other["written"] != span["written"]:
            trust = min((other["plausibility"] - LEAST_PLAUSIBILITY + 1) / 7, 1)
            follows, precedes = other["first"] == span["end"], other["end"] == span["first"]
            for listed in shortlists[number, :_RIVALS]:
                weight = trust * trust * np.sqrt(listed["share"])
                if listed["entry"] >= 0 and (weight >= _LEAST_WEIGHT or follows or precedes):
                    rival, count = rivals[count], count + 1
                    rival["place"], rival["weight"] = listed["place"], weight
                    rival["follows"], rival["precedes"] = trust * follows, trust * precedes
    return count


@helper
def _note_nesting(span: np.void, other: np.void) -> None:
    if other["namesakes"] and other["stop"] - other["start"] != span["stop"] - span["start"]:
        if other["start"] <= span["start"] and span["stop"] <= other["stop"]:
            span["outer"] = max(span["outer"], other["plausibility"] - LEAST_PLAUSIBILITY)
        elif span["start"] <= other["start"] and other["stop"] <= span["stop"]:
            span["inner"] = max(span["inner"], other["plausibility"] - LEAST_PLAUSIBILITY)


@helper
def _insert(listed: np.ndarray, size: int) -> int:
    """Sort the last candidate into the first `size`, unless they hold its place with a higher score."""
    new, at = listed[SHORTLIST], size
    for rank in range(size):
        at = rank if listed[rank]["place"] == new["place"] else at
    if at == size and size < SHORTLIST:
        size += 1
    else:
        at = min(at, SHORTLIST - 1)
        if listed[at]["score"] >= new["score"]:
            return size
    while at > 0 and listed[at - 1]["score"] < new["score"]:
        listed[at] = listed[at - 1]
        at -= 1
    listed[at] = new
    return size


@helper
def _set_supports(candidate: np.void, places: np.ndarray, rivals: np.ndarray) -> float:
    """Fill in a candidate's support from the other spans' places, and return its rough worth."""
    place = places[candidate["place"]]
    parent_next = child_before = parent = child = same_region = same_country = near = 0.0
    for rival in rivals:
        its, weight = places[rival["place"]], rival["weight"] * (rival["place"] != candidate["place"])
        if its["country"] == place["country"] and its["country"] >= 0 and rival["place"] != candidate["place"]:
            same_country = max(same_country, weight)
            same_region = max(same_region, weight * (its["region"] == place["region"] >= 0))
            if _holds(rival["place"], place):
                parent = max(parent, weight * (1 - 0.5 * (its["group"] == COUNTRY)))
                parent_next = max(parent_next, rival["follows"])
            elif _holds(candidate["place"], its):
                child, child_before = max(child, weight), max(child_before, rival["precedes"])
        squared = (its["x"] - place["x"]) ** 2 + (its["y"] - place["y"]) ** 2 + (its["z"] - place["z"]) ** 2
        near = max(near, weight / (1 + squared * (1 / _NEAR_M**2)))
    candidate["parent_next"], candidate["child_before"] = parent_next, child_before
    candidate["parent"], candidate["child"], candidate["near"] = parent, child, near
    candidate["same_region"], candidate["same_country"] = same_region, same_country
    return 4 * max(parent_next, child_before) + 1.5 * max(parent, child, same_region) + same_country + near


@helper
def _holds(row: int, place: np.void) -> bool:
    return row == place["town"] or row == place["county"] or row == place["region"] or row == place["country"]
