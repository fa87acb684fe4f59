"""Match texts against a gazetteer, and compute the features that tell a real mention from a chance match.

Weights files store the features' names, so those must not change.
"""

from functools import cached_property
from threading import Lock

import numpy as np
import polars as pl

from pgent_lib.catalog.places import PLACES
from pgent_lib.core.boxes import Edges
from pgent_lib.core.geometry import Plane
from pgent_lib.core.posts import inside
from pgent_lib.geoparsing.city.mentions import SUPPORTS, find_candidates, find_mentions
from pgent_lib.geoparsing.city.name_index import GROUPS, Sites, index_names, sites_of
from pgent_lib.geoparsing.city.place_density import LAYERS, GazetteerDensity
from pgent_lib.geoparsing.lexicon import KINDS, vectors_of
from pgent_lib.geoparsing.matcher import normalisation as norm
from pgent_lib.geoparsing.matcher.ngrams import WHOLE_NAME
from pgent_lib.geoparsing.matcher.word_rarity import rarity_of
from pgent_lib.places.reverse_geocoding import ReverseGeocoder
from pgent_lib.text.tokens import QUOTATION, Tokens, plain_tokens
from pgent_lib.text.vocabulary import hash_spans

_READ = PLACES.schema(without=("source", "file"))
_MANY_NAMES = 4000
Features = dict[str, np.ndarray]


class NameMatcher:
    """A gazetteer that is indexed for look-ups. It is false if empty, and then only `reverse_geocoder` works."""

    def __init__(self, places: pl.DataFrame, box: Edges) -> None:
        self._places, self._box, plane = places, box, Plane.around(box)
        if self:
            self.sites, self.density = sites_of(places, plane), GazetteerDensity(places, plane)
            self._index = index_names(self.sites)
            self._prior = self.density.prior(self._index.locations["x"], self._index.locations["y"]) ** np.float32(0.25)

    def __bool__(self) -> bool:
        return not self._places.is_empty()

    @cached_property
    def reverse_geocoder(self) -> ReverseGeocoder:
        return ReverseGeocoder(self._places, self._box)

    def names_of(self, sites: np.ndarray) -> pl.Series:
        """Return the name of each site's place, or null for -1."""
        names = self.sites.own_names if self else pl.Series(dtype=pl.String)
        return names.gather(pl.Series(sites).replace(-1, None))

    def match(self, texts: pl.Series, tokens: Tokens | None = None) -> tuple[dict[str, np.ndarray], Features]:
        """Return the texts' candidate locations (`row`, `ngram`, `site`, `x`, `y`), and their features by name."""
        tokens = tokens or plain_tokens(texts)
        words = norm.normalise(tokens)
        mentions = find_mentions(self._index, tokens, words)
        candidates = find_candidates(self._index, self._prior, mentions)
        of, locations = candidates["mention"].astype(np.intp), self._index.locations.take(candidates["location"])
        ngrams = self._index.ngrams.take(mentions["ngram"])
        features = _mention_features(mentions, ngrams, tokens, words, texts)
        features = {name: values[of] for name, values in features.items()}
        features |= _location_features(candidates, locations, ngrams.take(of), self.sites, self.density)
        found = {name: mentions[name][of] for name in ("row", "ngram")}
        return found | {name: locations[name] for name in ("site", "x", "y")}, features


_latest: dict[tuple, NameMatcher] = {}
_INDEXING = Lock()  # so that threads share one


def name_matcher_for(places: pl.DataFrame | None, box: Edges) -> NameMatcher:
    """Return the matcher of the places in the box. The latest is cached, since every batch of a run needs it."""
    places = pl.DataFrame(schema=_READ) if places is None else places
    places = places.match_to_schema(_READ, missing_columns="insert", extra_columns="ignore")
    places = places.filter(inside(box))
    key = box, int(places.hash_rows().to_numpy().sum())
    with _INDEXING:
        if (matcher := _latest.get(key)) is None:
            _latest.clear()
            matcher = _latest[key] = NameMatcher(places, box)
    return matcher


def _location_features(
    candidates: np.ndarray, locations: np.ndarray, ngrams: np.ndarray, sites: Sites, density: GazetteerDensity
) -> Features:
    """Describe how well each candidate fits its name and the post's other names, and its kind of place."""
    kinds, is_whole = sites.kinds[locations["site"]], locations["coverage"] > WHOLE_NAME
    return {
        "cover": locations["coverage"],
        "whole": is_whole,
        "share": locations["mass_near"] / ngrams["mass"],
        "echoes": np.log(locations["frequency_near"]),  # "echoes" is the stored word for name frequency
        "echoes_near": locations["frequency_near"] / ngrams["frequency"],
        "echoes_snug": locations["frequency_near"] / locations["frequency_around"],
        "mass": np.log(locations["mass_near"]),
        "lead": candidates["lead"],
        "rank": candidates["rank"],
        # A small gazetteer lacks the other places of a name, so a partial match proves less.
        "few_names": ~is_whole * np.log(_MANY_NAMES / np.clip(len(sites.names), 100, _MANY_NAMES)),
        **{f"support_{name}": candidates[name] for name in SUPPORTS},
        **{f"is_{group}": kinds == number for number, group in enumerate(GROUPS)},
        **dict(zip(LAYERS, np.sqrt(density.at(locations["x"], locations["y"])), strict=True)),
    }


def _mention_features(
    mentions: np.ndarray, ngrams: np.ndarray, tokens: Tokens, words: norm.Words, texts: pl.Series
) -> Features:
    """Describe how each mention is written, the words around it, and its n-gram in the gazetteer."""
    row, first, end = (np.ascontiguousarray(mentions[name]) for name in ("row", "first", "end"))
    begin, stop = words.starts[row], words.starts[row + 1]
    own, before, after = words.flags[first], words.flags[first - 1], words.flags[end % max(len(words.flags), 1)]
    opens, closes = own & norm.AFTER_BREAK > 0, (end == stop) | (after & norm.AFTER_BREAK > 0)
    capitals, cues = (
        norm.running_count(words.flags & flag > 0) for flag in (norm.CAPITAL, norm.AFTER_CUE | norm.AFTER_AT)
    )
    rows, text = np.unique(row, return_inverse=True)
    linked, cut, reply, quotes = (
        texts.gather(rows).str.contains(pattern).to_numpy()[text] for pattern in ("://", "…", "^@", QUOTATION)
    )
    spelled = hash_spans(
        tokens.hashes, tokens.sizes, words.tokens[first], words.tokens[end - 1] + 1 - words.tokens[first]
    )
    following = words.hashes[end % max(len(words.flags), 1)]
    edges = np.array([words.hashes[first], words.hashes[end - 1], following * ~closes])
    named = norm.CAPITAL | norm.NUMBER
    phrases = np.append(np.flatnonzero(words.flags & (norm.AFTER_BREAK | norm.AFTER_CUE) > 0), len(words.flags))
    opening, closing = phrases[np.searchsorted(phrases, first, "right") - 1], phrases[np.searchsorted(phrases, end)]
    return {
        "one_word": end - first == 1,
        "split": (end - first > ngrams["words"]) & (own & norm.UNSPACED == 0),
        "capitals": mentions["capitals"] / (end - first),
        "capitals_elsewhere": (capitals[stop] - capitals[begin] - capitals[end] + capitals[first])
        / (stop - begin - end + first + 1),
        "number": own & norm.NUMBER > 0,
        "signed": own & norm.SIGNED > 0,
        "unspaced": own & norm.UNSPACED > 0,
        "letters": mentions["letters"],
        "inner": mentions["inner"],
        "broken": mentions["broken"],
        "inflected": mentions["inflected"],
        "respelled": ~ngrams["as_named"],
        **vectors_of(spelled, KINDS, "lexicon"),
        "after_cue": own & norm.AFTER_CUE > 0,
        "after_at": own & norm.AFTER_AT > 0,
        "in_at_phrase": own & norm.IN_AT_PHRASE > 0,
        "at_phrase_later": (words.flags[stop - 1] & norm.IN_AT_PHRASE > 0) & (own & norm.IN_AT_PHRASE == 0),
        "cues_before": np.minimum(cues[first] - cues[begin], 2),
        "cues_after": np.minimum(cues[stop] - cues[end], 2),
        "opens_text": first == begin,
        "opens_phrase": opens,
        "closes_phrase": closes,
        "name_before": ~opens & (before & named > 0),
        "name_after": ~closes & (after & named > 0),
        "cue_before_that": ~opens & (before & (norm.AFTER_CUE | norm.AFTER_AT) > 0),
        "share_of_phrase": (end - first) / (closing.clip(max=stop) - opening.clip(begin)),
        "near_end": 1 / (1 + stop - end),
        "share_of_text": (end - first) / (stop - begin),
        "rivals": np.log(np.bincount(row)[row]),
        "most_trusted": mentions["plausibility"] / _highest(row, mentions["plausibility"]),
        "linked": linked,
        "cut_short": (end == stop) & cut,
        "reply": reply,
        "quotes": quotes,
        "rarity_before": ~opens * rarity_of(words.hashes[first - 1]),
        "rarity_after": ~closes * rarity_of(following),
        **{name: np.isin(edges, generic).any(axis=0) for name, generic in norm.generic_words().items()},
        "rarity": np.log(ngrams["rarity"].clip(1, 15)),
        "rarity_of_word": (ngrams["rarity"] / ngrams["words"]).clip(max=5),
        "spots": np.log(ngrams["size"].astype(np.float32)),
        "best_cover": ngrams["coverage"],
        "names_town": ngrams["is_town"],
        "names_neighbourhood": ngrams["is_neighbourhood"],
    }


def _highest(rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    highest = np.zeros(rows.max(initial=0) + 1, values.dtype)
    np.maximum.at(highest, rows, values)
    return highest[rows]
