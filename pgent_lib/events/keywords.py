"""Burst keywords and event vectors (the paper's Equations 11 to 13).

A cluster's burst keywords are its terms that are rare in its past and in the slot's other clusters. Its vector gives
them TF-IDF weights.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from pgent_lib.catalog.events import BURST_KEYWORDS, EVENT_VECTORS
from pgent_lib.core.geometry import with_metres
from pgent_lib.core.kernels import first_from, kernel
from pgent_lib.core.posts import geotag_window, slot_number
from pgent_lib.core.slots import SLOTS_PER_DAY
from pgent_lib.settings import Settings
from pgent_lib.text.phrases import find_phrases
from pgent_lib.text.tokens import tokenize
from pgent_lib.text.vocabulary import Occurrences, find_occurrences, hash_terms, positions_in

KEYWORD_SCHEMA = BURST_KEYWORDS.schema()
_MIN_RANKED = 4  # a slot with fewer co-occurring terms ranks all of its terms
_CELL_M = 400  # of the index of past posts; results do not depend on it
_COLUMN_KEY, _ROW_KEY = 2**46, 2**30  # a past post's key is made of its column, row and slot number

VECTOR_SCHEMA = EVENT_VECTORS.schema()


class _Past(NamedTuple):
    """The geotags in order of key."""

    keys: np.ndarray
    points: np.ndarray
    occurrences: Occurrences


def smoothed_idf(total: np.ndarray | int, having: np.ndarray) -> np.ndarray:
    return np.log((1 + total) / (1 + having))


def find_burst_keywords(geotags: pl.DataFrame, clusters: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """The terms that pass both IDF cuts. A cluster with none is not an event."""
    if clusters.is_empty():
        return pl.DataFrame(schema=KEYWORD_SCHEMA)
    options = settings.keywords
    clusters = with_metres(clusters.sort("slot", "cluster_id").with_columns(slot_number()), settings.city.area)
    window_posts = geotag_window(geotags, clusters["slot_number"].to_numpy(), options.history_days, settings.city.area)
    members = (
        clusters.select(cluster=pl.int_range(pl.len()), post_id="post_ids")
        .explode("post_id")
        .join(window_posts.select("post_id", "text"), on="post_id", maintain_order="left")
    )
    phrases = find_phrases(members["text"], options.spacy_model)
    cluster = members["cluster"].to_numpy()[phrases.row]
    terms = (
        pl.DataFrame({"cluster": cluster, "hash": phrases.term, "entry": np.arange(len(cluster))})
        .group_by("cluster", "hash")
        .agg(pl.col("entry").min(), occurrences=pl.len())
        .sort("cluster")
    )
    places = clusters.select("slot", "cluster_id", clusters=pl.len().over("slot"))[terms["cluster"]]
    terms = terms.hstack(places).with_columns(clusters_with=pl.len().over("slot", "hash"))
    terms = terms.with_columns(past_slots_with=_count_past_slots(terms, clusters, window_posts, settings))
    kept = _cut(terms, options.keep_share)
    return (
        kept.with_columns(
            keyword=phrases.spell(kept["entry"].to_numpy()),
            temporal_idf=smoothed_idf(options.history_days * SLOTS_PER_DAY, kept["past_slots_with"].to_numpy()),
            spatial_idf=smoothed_idf(kept["clusters"].to_numpy(), kept["clusters_with"].to_numpy()),
        )
        .sort("cluster", "entry")
        .select(KEYWORD_SCHEMA.names())
        .cast(KEYWORD_SCHEMA)
    )


def _cut(terms: pl.DataFrame, share: float) -> pl.DataFrame:
    """Apply both IDF cuts. Each keeps the rarest `share` of the slot's repeated terms, and any term as rare.

    Terms used once are left out of the ranking: they are the great majority, so any share would end among them.
    """
    if share == 1:
        return terms
    counts, repeated = pl.col("past_slots_with", "clusters_with"), pl.col("occurrences") > 1
    last = (pl.len() * share + 1e-9).floor().cast(pl.Int64).clip(lower_bound=1) - 1
    limits = (
        terms.group_by("slot", "hash")
        .agg(counts.max(), pl.col("occurrences").max())
        .filter(repeated | (repeated.sum().over("slot") < _MIN_RANKED))
        .group_by("slot")
        .agg(counts.sort().get(last))
    )
    return terms.join(limits, on="slot", suffix="_limit").filter(
        pl.col("past_slots_with") <= pl.col("past_slots_with_limit"),
        pl.col("clusters_with") <= pl.col("clusters_with_limit"),
    )


def _count_past_slots(
    terms: pl.DataFrame, clusters: pl.DataFrame, window_posts: pl.DataFrame, settings: Settings
) -> np.ndarray:
    """Count the past slots in which each term was used inside its cluster's circle."""
    # A geotag may be off by d_mer, and a circle round posts at one coordinate has no area.
    radius = np.maximum(clusters["radius_m"].to_numpy(), max(settings.clusters.merge_m, 1)) + 0.001
    circles = np.column_stack([clusters["x"], clusters["y"], radius])
    numbers, past = clusters["slot_number"].to_numpy(writable=True), window_posts.select("x", "y").to_numpy()
    column, row = (past.T // _CELL_M).astype(np.int64)
    keys = column * _COLUMN_KEY + row * _ROW_KEY + window_posts["slot_number"].to_numpy()
    order = np.argsort(keys)

    vocabulary = terms["hash"].unique().to_numpy(writable=True)
    occurrences = find_occurrences(tokenize(window_posts["text"]), order, vocabulary)
    starts = np.searchsorted(terms["cluster"].to_numpy(), np.arange(len(clusters) + 1))
    wanted = Occurrences(starts, positions_in(terms["hash"].to_numpy(writable=True), vocabulary))
    window = settings.keywords.history_days * SLOTS_PER_DAY
    squares = np.column_stack([(circles[:, axis] + side * radius) // _CELL_M for axis in (0, 1) for side in (-1, 1)])
    seen = np.zeros((np.diff(starts).max() + 1, window), np.uint8)
    index = _Past(keys[order], past.take(order, axis=0), occurrences)
    return _scan_circles(circles, squares.astype(np.int64), numbers, wanted, index, seen)


@kernel
def _scan_circles(
    circles: np.ndarray, squares: np.ndarray, numbers: np.ndarray, wanted: Occurrences, past: _Past, seen: np.ndarray
) -> np.ndarray:
    """Count each wanted term's past slots. They are marked in line `line_of[term]` of `seen`, or in the spare 0."""
    keys, points, (starts, terms) = past
    window = seen.shape[1]
    counts, line_of = np.zeros(len(wanted.terms), np.int64), np.zeros(len(wanted.terms), np.int32)
    for cluster in range(len(circles)):
        first, last = wanted.starts[cluster], wanted.starts[cluster + 1]
        for entry in range(first, last):
            line_of[wanted.terms[entry]] = entry - first + 1
        for column in range(squares[cluster, 0], squares[cluster, 1] + 1):
            for row in range(squares[cluster, 2], squares[cluster, 3] + 1):
                end = column * _COLUMN_KEY + row * _ROW_KEY + numbers[cluster]
                post = first_from(keys, 0, len(keys), end - window)
                while post < len(keys) and keys[post] < end:
                    x, y = points[post, 0] - circles[cluster, 0], points[post, 1] - circles[cluster, 1]
                    if x * x + y * y <= circles[cluster, 2] * circles[cluster, 2]:
                        age = np.uint64(end - keys[post] - 1)
                        for occurrence in range(np.uint64(starts[post]), np.uint64(starts[post + 1])):
                            seen[np.uint32(line_of[np.uint32(terms[occurrence])]), age] = 1
                    post += 1
        for entry in range(first, last):
            line_of[wanted.terms[entry]] = slots = 0
            for past_slot in range(window):
                slots += seen[entry - first + 1, past_slot]
                seen[entry - first + 1, past_slot] = 0
            counts[entry] = slots
    return counts


def weigh_keywords(
    geotags: pl.DataFrame, clusters: pl.DataFrame, keywords: pl.DataFrame, settings: Settings
) -> pl.DataFrame:
    """Each event's top keywords, heaviest first. IDF counts the city's geotagged posts of the slot and its history."""
    event = ["slot", "cluster_id"]
    keywords = keywords.join(clusters.select(event), on=event, how="semi").sort("slot")
    if keywords.is_empty():
        return pl.DataFrame(schema=VECTOR_SCHEMA)
    options = settings.keywords
    numbers = keywords.select(slot_number()).to_series().to_numpy()
    window_posts = geotag_window(geotags, numbers, options.history_days, settings.city.area)
    vocabulary, term = np.unique(hash_terms(keywords["keyword"]), return_inverse=True)
    occurrences = find_occurrences(tokenize(window_posts["text"]), np.arange(len(window_posts)), vocabulary)
    window = [numbers - options.history_days * SLOTS_PER_DAY, numbers + 1]
    first, last = np.searchsorted(window_posts["slot_number"].to_numpy(), window)
    idf = 1 + smoothed_idf(last - first, _count_posts(occurrences, term, first, last))

    total = keywords.select(pl.col("occurrences").sum().over(event)).to_series().to_numpy()
    return (
        keywords.with_columns(idf=idf, weight=keywords["occurrences"].to_numpy() / total * idf)
        .sort(*event, -pl.col("weight"), "keyword")
        .filter((pl.int_range(pl.len()) < pl.len() * options.top_share - 1e-9).over(event))
        .select(VECTOR_SCHEMA.names())
        .cast(VECTOR_SCHEMA)
    )


def _count_posts(occurrences: Occurrences, term: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """Count the posts in first[i]:last[i] that use term[i]."""
    stride = np.int64(len(occurrences.starts))
    uses = np.sort(occurrences.terms * stride + np.arange(stride - 1).repeat(np.diff(occurrences.starts)))
    uses = uses[np.diff(uses, prepend=-1) > 0]
    return np.searchsorted(uses, term * stride + last) - np.searchsorted(uses, term * stride + first)
