"""Event vectors: TF-IDF weights for the burst keywords (Eq. 13)."""

import numpy as np
import polars as pl

from pgent_lib.catalog.events import EVENT_VECTORS
from pgent_lib.core.kernels import lean_kernel
from pgent_lib.core.posts import slot_number
from pgent_lib.core.slots import SLOTS_PER_DAY
from pgent_lib.events.archive import clip
from pgent_lib.events.keywords import smoothed_idf
from pgent_lib.events.terms import Mentions, find_mentions
from pgent_lib.settings import Settings
from pgent_lib.text.hashes import hash_terms
from pgent_lib.text.tokens import tokenize

SCHEMA = EVENT_VECTORS.schema()


def weigh_keywords(
    geotags: pl.DataFrame, clusters: pl.DataFrame, keywords: pl.DataFrame, settings: Settings
) -> pl.DataFrame:
    """Each event's top keywords, heaviest first. IDF counts the city's geotagged posts of the slot and its history."""
    event = ["slot", "cluster_id"]
    keywords = keywords.join(clusters.select(event), on=event, how="semi").sort("slot")
    if keywords.is_empty():
        return pl.DataFrame(schema=SCHEMA)
    options = settings.keywords
    numbers = keywords.select(slot_number()).to_series().to_numpy()
    archive = clip(geotags, numbers, options.history_days, settings)
    vocabulary, term = np.unique(hash_terms(keywords["keyword"]), return_inverse=True)
    mentions = find_mentions(tokenize(archive["text"]), np.arange(len(archive)), vocabulary)
    window = [numbers - options.history_days * SLOTS_PER_DAY, numbers + 1]
    first, last = np.searchsorted(archive["slot_number"].to_numpy(), window)
    idf = 1 + smoothed_idf(last - first, _count_posts(mentions, term, first, last))

    total = keywords.select(pl.col("occurrences").sum().over(event)).to_series().to_numpy()
    return (
        keywords.with_columns(idf=idf, weight=keywords["occurrences"].to_numpy() / total * idf)
        .sort(*event, -pl.col("weight"), "keyword")
        .filter((pl.int_range(pl.len()) < pl.len() * options.top_share - 1e-9).over(event))
        .select(SCHEMA.names())
        .cast(SCHEMA)
    )


def _count_posts(mentions: Mentions, term: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """How many of the posts first[i]:last[i] mention term[i], for windows that only move forward."""
    result, counts, counted_in = np.zeros((3, len(term)), np.int64)
    _slide(mentions, term, first, last, counts, counted_in, result)
    return result


@lean_kernel
def _slide(
    mentions: Mentions,
    term: np.ndarray,
    first: np.ndarray,
    last: np.ndarray,
    counts: np.ndarray,
    counted_in: np.ndarray,
    result: np.ndarray,
) -> None:
    entered = left = stamp = 0
    for query in range(len(term)):
        while entered < last[query] or left < first[query]:
            post, change = (entered, 1) if entered < last[query] else (left, -1)
            entered, left, stamp = entered + (change > 0), left + (change < 0), stamp + 1
            for mention in range(mentions.starts[post], mentions.starts[post + 1]):
                mentioned = mentions.terms[mention]
                counts[mentioned] += change * (counted_in[mentioned] != stamp)
                counted_in[mentioned] = stamp
        result[query] = counts[term[query]]
