"""Burst keywords: the terms of a cluster that are rare in its past and in the slot's other clusters (Eq. 11-12)."""

from typing import NamedTuple

import numpy as np
import polars as pl

from pgent_lib.catalog.events import BURST_KEYWORDS
from pgent_lib.core.kernels import first_from, lean_kernel
from pgent_lib.core.posts import slot_number
from pgent_lib.core.slots import SLOTS_PER_DAY
from pgent_lib.events.archive import clip, with_metres
from pgent_lib.events.phrases import find_phrases
from pgent_lib.events.terms import Mentions, find_mentions, positions
from pgent_lib.settings import Settings
from pgent_lib.text.tokens import tokenize

SCHEMA = BURST_KEYWORDS.schema()
_MIN_RANKED = 4  # a slot with fewer co-occurring terms ranks all of its terms
_CELL_M = 400  # of the index of past posts; results do not depend on it
_COLUMN_KEY, _ROW_KEY = 2**46, 2**30  # a past post's key is made of its column, row and slot number


class _Past(NamedTuple):
    """The geotags in order of key."""

    keys: np.ndarray
    points: np.ndarray
    mentions: Mentions


def smoothed_idf(total: np.ndarray | int, having: np.ndarray) -> np.ndarray:
    return np.log((1 + total) / (1 + having))


def find_burst_keywords(geotags: pl.DataFrame, clusters: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """The terms that pass both IDF cuts. A cluster with none is not an event."""
    if clusters.is_empty():
        return pl.DataFrame(schema=SCHEMA)
    options = settings.keywords
    clusters = with_metres(clusters.sort("slot", "cluster_id").with_columns(slot_number()), settings)
    archive = clip(geotags, clusters["slot_number"].to_numpy(), options.history_days, settings)
    members = (
        clusters.select(cluster=pl.int_range(pl.len()), post_id="post_ids")
        .explode("post_id")
        .join(archive.select("post_id", "text"), on="post_id", maintain_order="left")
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
    terms = terms.with_columns(past_slots_with=_count_past_slots(terms, clusters, archive, settings))
    kept = _cut(terms, options.keep_share)
    return (
        kept.with_columns(
            keyword=phrases.spell(kept["entry"].to_numpy()),
            temporal_idf=smoothed_idf(options.history_days * SLOTS_PER_DAY, kept["past_slots_with"].to_numpy()),
            spatial_idf=smoothed_idf(kept["clusters"].to_numpy(), kept["clusters_with"].to_numpy()),
        )
        .sort("cluster", "entry")
        .select(SCHEMA.names())
        .cast(SCHEMA)
    )


def _cut(terms: pl.DataFrame, share: float) -> pl.DataFrame:
    """Each cut keeps the rarest `share` of the slot's co-occurring terms, and any term as rare as the last of them.

    Terms said once are left out of the ranking: they are the great majority, so any share would end among them.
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
    terms: pl.DataFrame, clusters: pl.DataFrame, archive: pl.DataFrame, settings: Settings
) -> np.ndarray:
    """In how many past slots each term was mentioned inside its cluster's circle."""
    # A geotag may be off by d_mer, and a circle round posts at one coordinate has no area.
    radius = np.maximum(clusters["radius_m"].to_numpy(), max(settings.clusters.merge_m, 1)) + 0.001
    circles = np.column_stack([clusters["x"], clusters["y"], radius])
    numbers, past = clusters["slot_number"].to_numpy(writable=True), archive.select("x", "y").to_numpy()
    column, row = (past.T // _CELL_M).astype(np.int64)
    keys = column * _COLUMN_KEY + row * _ROW_KEY + archive["slot_number"].to_numpy()
    order = np.argsort(keys)

    vocabulary = terms["hash"].unique().to_numpy(writable=True)
    mentions = find_mentions(tokenize(archive["text"]), order, vocabulary)
    starts = np.searchsorted(terms["cluster"].to_numpy(), np.arange(len(clusters) + 1))
    wanted = Mentions(starts, positions(terms["hash"].to_numpy(writable=True), vocabulary))
    window = settings.keywords.history_days * SLOTS_PER_DAY
    squares = np.column_stack([(circles[:, axis] + side * radius) // _CELL_M for axis in (0, 1) for side in (-1, 1)])
    counts, line_of = np.zeros(len(terms), np.int64), np.zeros(len(terms), np.int32)
    seen = np.zeros((np.diff(starts).max() + 1, window), np.uint8)
    index = _Past(keys[order], past.take(order, axis=0), mentions)
    _scan_circles(circles, squares.astype(np.int64), numbers, wanted, index, line_of, seen, counts)
    return counts


@lean_kernel
def _scan_circles(
    circles: np.ndarray,
    squares: np.ndarray,
    numbers: np.ndarray,
    wanted: Mentions,
    past: _Past,
    line_of: np.ndarray,
    seen: np.ndarray,
    counts: np.ndarray,
) -> None:
    """`seen` has a line of past slots for each wanted term, and `line_of` points to it. Line 0 takes the rest."""
    keys, points, (starts, terms) = past
    window = seen.shape[1]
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
                        for mention in range(np.uint64(starts[post]), np.uint64(starts[post + 1])):
                            seen[np.uint32(line_of[np.uint32(terms[mention])]), age] = 1
                    post += 1
        for entry in range(first, last):
            line_of[wanted.terms[entry]] = slots = 0
            for past_slot in range(window):
                slots += seen[entry - first + 1, past_slot]
                seen[entry - first + 1, past_slot] = 0
            counts[entry] = slots
