"""The paper's alpha-set exponential mechanism (Definition 2, Eq. 21-22).

It is not differentially private, because each post has its own candidates: an output outside a post's set rules that
post out at any epsilon. It is here for comparison, and its output is never published.
"""

import numpy as np
import polars as pl

from pgent_lib.catalog.geocodes import ALPHA_SET_GEOCODES
from pgent_lib.settings import PaperSettings

SCHEMA = ALPHA_SET_GEOCODES.schema()


def draw_from_alpha_sets(geocodes: pl.DataFrame, settings: PaperSettings, rng: np.random.Generator) -> pl.DataFrame:
    """One candidate for each geocode that has at least `min_candidates` of them."""
    geocodes = geocodes.filter(pl.col("candidate_probabilities").list.len() >= settings.min_candidates)
    if geocodes.is_empty():
        return pl.DataFrame(schema=SCHEMA)
    counts = geocodes["candidate_probabilities"].list.len().to_numpy().astype(np.int64)
    starts = np.cumsum(counts) - counts
    scores = geocodes["candidate_probabilities"].explode().to_numpy().astype(np.float64)
    # The ranker's candidates overlap, so their probabilities need not add up to 1.
    scores /= np.maximum(np.add.reduceat(scores, starts), 1e-30).repeat(counts)

    # The set is the shortest prefix that reaches 1 - alpha, allowing for 32-bit probabilities.
    before = np.cumsum(scores) - scores
    in_set = before - before[starts].repeat(counts) < 1 - settings.alpha - 1e-6
    in_set[starts] = True
    exponent = settings.epsilon * (scores - scores[starts].repeat(counts)) / (2 * settings.sensitivity)
    weights = np.exp(exponent) * in_set
    set_size = np.add.reduceat(in_set, starts, dtype=np.int64)

    cumulative = np.cumsum(weights)
    target = (cumulative - weights)[starts] + rng.random(len(starts)) * np.add.reduceat(weights, starts)
    chosen = np.searchsorted(cumulative, target, side="right").clip(starts, starts + set_size - 1)
    return geocodes.select(
        "post_id",
        "slot",
        lat=geocodes["candidate_lats"].explode().gather(chosen),
        lon=geocodes["candidate_lons"].explode().gather(chosen),
        set_size=set_size,
    ).cast(SCHEMA)
