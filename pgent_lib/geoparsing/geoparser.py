"""The geoparser: the places that texts name, anywhere on Earth.

One network judges whether a span is a place's name, and another which of its shortlisted places it means. A text's
mentions depend on that text, the region, the gazetteers and the weights alone.
"""

from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import polars as pl

from pgent_lib.catalog.mentions import MENTIONS
from pgent_lib.core.kernels import in_threads, lean_kernel
from pgent_lib.geoparsing.features import Features, candidate_features, span_features
from pgent_lib.geoparsing.gazetteer_index import COUNTRY, NEIGHBOURHOOD, REGION, own_index, world_index, world_places
from pgent_lib.geoparsing.matcher.ngrams import WHOLE_NAME
from pgent_lib.geoparsing.spans import SHORTLIST, Gazetteer, Spans, find_spans
from pgent_lib.geoparsing.weights import Weights, load_weights
from pgent_lib.places.world import region_ids

LEAST_CONFIDENCE = 0.1
FIELDS = {"text": "text", "profile": "profile_location"}  # and the column of posts that holds each
_BATCH_BYTES = 1_500_000  # of text
_SAME_PLACE_M, _CITY_PEOPLE = 50_000, 200_000
_LEANING = 0.2  # of overlapping spans, one that has a place gains this much, and more if it holds the other
_AFTER_APOSTROPHE = r"(\pL{3})['’]\pL*$"
_FOUND = pl.Schema(
    {
        "row": pl.UInt32,
        "start": pl.Int32,
        "words": pl.String,
        "place": pl.Int32,
        "confidence": pl.Float64,
        "end": pl.Int32,
    }
)
# The resolver reads these features of the span too.
_OF_SPAN = (
    *("namesakes", "rarity", "unlisted", "one_word", "short", "shouts", "capital", "capital_before", "capital_after"),
    *("long_word_after", "wide_word_after", "long_word_last", "wide_word_last", "outer", "profile"),
    *("has_region", "english", "first_0", "first_1"),
)


class Geoparser:
    """`region` lists countries or states that the texts are about, and `places` is a user's gazetteer."""

    def __init__(
        self, region: Sequence[str] = (), places: pl.DataFrame | None = None, weights_file: str | Path | None = None
    ) -> None:
        self._weights_file, indexes, self.places = weights_file, [world_index()], world_places()
        if places is not None and len(places):
            index, own = own_index(places)
            indexes, self.places = [*indexes, index], pl.concat([self.places, own], how="vertical_relaxed")
        self._region = self.places["place_id"].is_in(region_ids(region)).arg_true().to_numpy()
        self._nearness = _nearness(np.concatenate([index.places for index in indexes]), self._region)
        inside, compatriot, close = self._nearness.values()
        self.gazetteer = Gazetteer.of(indexes, (1.2 * inside + 0.8 * compatriot + 0.7 * close).astype(np.float32))

    @cached_property
    def weights(self) -> Weights:
        return load_weights(self._weights_file)

    def mentions(self, posts: pl.DataFrame, *carried: str) -> pl.DataFrame:
        """Return the rows of `mentions`, and any `carried` columns of the posts.

        The posts have a `post_id` and a `text`, and may have a `slot` and a `profile_location`.
        """
        fields = (
            self.find(posts[column], profiles=field == "profile").with_columns(field=pl.lit(field))
            for field, column in FIELDS.items()
            if column in posts
        )
        found = pl.concat(fields).sort("row", maintain_order=True)
        found = found.with_columns(posts.select("^(post_id|slot)$", *carried)[found["row"]])
        schema = MENTIONS.schema(without=() if "slot" in posts else ("slot",))
        return found.select(*schema, *carried).cast(schema)

    def find(self, texts: pl.Series, *, profiles: bool = False) -> pl.DataFrame:
        """Return the mentions in some texts, each with the `row` of its text."""
        rows = texts.cast(pl.String).alias("text").to_frame().with_row_index("row").drop_nulls()
        rows = rows.with_columns(first=pl.col("row").first().over("text"))  # reposts and profiles repeat
        distinct = rows.filter(pl.col("row") == pl.col("first"))
        sizes = distinct["text"].str.len_bytes().cast(pl.Int64).cum_sum() // _BATCH_BYTES
        batches = distinct.with_columns(batch=sizes).partition_by("batch")
        found = pl.concat([_FOUND.to_frame(), *in_threads(partial(self._find, profiles=profiles), batches)])
        found = rows.select("row", "first").join(found, left_on="first", right_on="row", maintain_order="left_right")
        return self._described(found.drop("first"))

    def describe_spans(self, texts: pl.Series, profiles: bool) -> tuple[Spans, Features]:
        """Find the spans, and the features that the recogniser reads."""
        found = find_spans(self.gazetteer, texts)
        facts = {"profile": profiles, "has_region": len(self._region) > 0, "model_labelled": False}
        features = span_features(found) | {name: np.full(len(found.spans), fact) for name, fact in facts.items()}
        return found, features | candidate_features(self.gazetteer, self._nearness, found.shortlists[:, 0])

    def describe_candidates(self, found: Spans, features: Features, chosen: np.ndarray) -> Features:
        """Return what the resolver reads, by candidate and span. The last candidate is "none of these"."""
        candidates = found.shortlists.take(chosen, axis=0).T
        of_span = {name: features[name][chosen] for name in _OF_SPAN}
        return candidate_features(self.gazetteer, self._nearness, np.ascontiguousarray(candidates)) | of_span

    def _find(self, batch: pl.DataFrame, profiles: bool) -> pl.DataFrame:
        found, features = self.describe_spans(batch["text"], profiles)
        is_name = self.weights.recogniser.probabilities(features)
        chosen = np.flatnonzero(is_name >= LEAST_CONFIDENCE)
        spans, shortlists = found.spans[chosen], found.shortlists[chosen]
        logits = self.weights.resolver.logits(self.describe_candidates(found, features, chosen), SHORTLIST + 1)
        rank, chance = _choose(logits.T, shortlists, self.gazetteer)
        best, placed = shortlists[np.arange(len(chosen)), rank], rank < SHORTLIST
        confidence = np.interp(is_name[chosen] * np.where(placed, chance, 1), *self.weights.calibration).round(4)

        is_longer = (spans["inner"] > 0) & best["exact"]
        priority = confidence + _LEANING * placed * (1 + 2 * is_longer) + 0.002 * (spans["stop"] - spans["start"])
        kept = confidence >= LEAST_CONFIDENCE
        _drop_overlaps(spans, np.argsort(-priority, stable=True), np.zeros(len(found.tokens.utf8), np.bool_), kept)
        spans, best, placed = spans[kept], best[kept], placed[kept]
        columns = {
            "row": batch["row"].gather(spans["row"]),
            "start": found.tokens.code_points(spans["row"], spans["start"]),
            "words": found.tokens.between(spans["start"], spans["stop"]),
            "place": pl.Series(np.where(placed, best["place"], -1)).replace(-1, None),
            "confidence": confidence[kept],
        }
        words, is_as_named = pl.col("words"), pl.Series(placed & ~best["inflected"])
        words = pl.when(is_as_named).then(words).otherwise(words.str.replace(_AFTER_APOSTROPHE, "$1"))
        return pl.DataFrame(columns).with_columns(words=words, end=pl.col("start") + words.str.len_chars()).cast(_FOUND)

    def _described(self, found: pl.DataFrame) -> pl.DataFrame:
        """Replace each `place`, a row of the gazetteer, with its name, position and parents."""
        rows = found["place"].drop_nulls().unique()
        records, places = self.gazetteer.places.take(rows.to_numpy()), self.places[rows].with_columns(place=rows)
        for parent in ("town", "county", "region"):
            above = pl.Series(np.ascontiguousarray(records[parent])).replace(-1, None)
            ids, names = (self.places[column].gather(above) for column in ("place_id", "name"))
            places = places.with_columns(ids.alias(f"{parent}_id"), names.alias(parent))
        places = places.with_columns(pl.col("lat", "lon").cast(pl.Float64).round(5)).drop("town")
        described = found.join(places, on="place", how="left", maintain_order="left")
        return described.with_columns(name=pl.coalesce("name", "words")).drop("place", "words")


def _nearness(places: np.ndarray, region: np.ndarray) -> Features:
    """Relate each place to the region's units, which are rows of the places. A user's own places count as inside."""
    units = places[region]
    inside = np.isin(places["region"], region) | np.isin(places["country"], region[units["group"] == COUNTRY])
    gap = np.full(len(places), np.inf, np.float32)
    for unit in units:
        np.minimum(gap, np.sqrt(sum((places[axis] - unit[axis]) ** 2 for axis in "xyz")) - unit["radius"], out=gap)
    return {
        "in_region": inside | places["own"],
        "in_country": np.isin(places["country"], units["country"]) | places["own"],
        "near_region": np.maximum(1 / (1 + gap.clip(0) / 500_000), inside | places["own"]),
    }


def _choose(logits: np.ndarray, shortlists: np.ndarray, gazetteer: Gazetteer) -> tuple[np.ndarray, np.ndarray]:
    """Return each span's likeliest candidate, and its chance with those of the namesakes that it lies in or holds."""
    real, listed = shortlists["entry"] >= 0, gazetteer.places.take(shortlists["place"])
    is_whole = real & (gazetteer.entries["coverage"][shortlists["entry"]] > WHOLE_NAME)
    is_own, is_state = is_whole & listed["own"], is_whole & shortlists["exact"] & (listed["group"] <= REGION)
    # A name that the user listed is no unknown one, and nor is one whose likeliest place is a state or a country.
    real[:, SHORTLIST] = ~is_own.any(axis=1) & ~is_state[:, 0]
    odds = np.exp(np.where(real, logits, -np.inf) - logits.max(axis=1, where=real, initial=-np.inf, keepdims=True))
    unknown, odds[:, SHORTLIST] = odds[:, SHORTLIST].copy(), 0
    best = np.take_along_axis(listed, odds.argmax(axis=1, keepdims=True), axis=1)
    apart = np.sqrt(sum((listed[axis] - best[axis]) ** 2 for axis in "xyz"))
    same = odds * (apart <= np.where(best["own"] & listed["own"], listed["radius"] + best["radius"], _SAME_PLACE_M))
    # The user's entry for a place comes before the built-in one, unless it is a shop that is named after its city.
    preferred = same * is_own * ((listed["group"] <= NEIGHBOURHOOD) | (best["people"] < np.log10(_CITY_PEOPLE)))
    rank, known = np.where(preferred.any(axis=1), preferred.argmax(axis=1), odds.argmax(axis=1)), odds.sum(axis=1)
    return np.where(known > unknown, rank, SHORTLIST), same.sum(axis=1) / (known + unknown)


@lean_kernel
def _drop_overlaps(spans: np.ndarray, order: np.ndarray, taken: np.ndarray, kept: np.ndarray) -> None:
    for at in order:
        for byte in range(spans[at]["start"], spans[at]["stop"]):
            kept[at] &= not taken[byte]
        for byte in range(spans[at]["start"], spans[at]["stop"]):
            taken[byte] |= kept[at]
