"""Calibrate the ranker for each week: hold out earlier geotags, geocode them, and refit the output layer."""

import datetime as dt
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from pgent_lib.core.geometry import HIT_M, Plane
from pgent_lib.core.posts import inside
from pgent_lib.events.slot_events import find_slot_events
from pgent_lib.learning import network
from pgent_lib.matching.holdout import hold_out
from pgent_lib.matching.ranker.candidates import blank_shortlists
from pgent_lib.matching.ranker.evidence.base import RankerInputs
from pgent_lib.matching.ranker.ranking import CandidateGenerator
from pgent_lib.matching.ranker.weights import Weights, load_weights
from pgent_lib.settings import Settings

POSTS_PER_AUTHOR = 30  # so that no bot or regular sets the model
PRIOR, BIAS_PRIOR = 30, 10  # the strength of the prior around the built-in output layer


class LabelledShortlists(NamedTuple):
    """Shortlists with each candidate labelled as a hit or a miss. The post is the last axis."""

    rows: np.ndarray
    features: np.ndarray
    context: np.ndarray
    hits: np.ndarray
    real: np.ndarray  # false for spare candidates


def calibrate(
    geotags: pl.DataFrame, weeks: Sequence[dt.datetime], settings: Settings, places: pl.DataFrame | None
) -> list[tuple[dict, int]]:
    """Return each week's model, and the number of posts behind it. A week uses all of `geotags` before it."""
    weights = load_weights(settings.matching.weights_file)
    kept, held_out = hold_out(geotags.filter(pl.col("slot") < weeks[-1], inside(settings.city.area)), salt="rehearsal")
    samples = [_sample(held_out, week, settings.matching.rehearsal_posts) for week in weeks]
    held_out = held_out.with_columns(wanted=np.isin(np.arange(len(held_out)), np.concatenate(samples)))
    labelled = label_shortlists(held_out, kept, places, settings, weights)
    activations = network.hidden_units(weights.arrays, labelled.features, labelled.context)
    author_of = held_out["user_id"].rank("dense").to_numpy()
    models, fingerprint = [], weights.fingerprint
    with threadpool_limits(1):  # the matrices are too small for threads to pay
        for sample in samples:
            chosen = np.flatnonzero(np.isin(labelled.rows, sample))
            chosen = chosen[np.argsort(labelled.rows[chosen])]
            real = labelled.real[:, chosen]
            # An author's posts are right or wrong together, so each author counts once.
            authors = author_of[labelled.rows[chosen]]
            counts = np.broadcast_to(1 / np.bincount(authors)[authors], real.shape)[real]
            inputs, hits = activations[..., chosen][:, real], labelled.hits[:, chosen][real]
            output = refit_output_layer(weights.arrays["output"], inputs, hits, counts)
            models.append(({"weights": fingerprint, "output": output.tolist()}, len(chosen)))
    return models


def label_shortlists(
    held_out: pl.DataFrame, kept: pl.DataFrame, places: pl.DataFrame | None, settings: Settings, weights: Weights
) -> LabelledShortlists:
    """Put the `wanted` held-out posts through the real stages. Those with no candidate are dropped."""
    pieces = [blank_shortlists(weights.layout, np.zeros(0, int))]
    if held_out["wanted"].any():
        events = find_slot_events(kept, held_out.filter("wanted")["slot"].unique().sort().to_list(), settings)
        generator = CandidateGenerator(RankerInputs(kept, events, places, settings), weights)
        pieces += generator.run(held_out, lambda _, lists, __: lists)
    rows, sizes, points, features, context = (np.concatenate(parts, -1) for parts in zip(*pieces, strict=True))
    x, y = Plane.around(settings.city.area).to_metres(held_out["true_lat"], held_out["true_lon"])
    hits = np.hypot(points[0] - x[rows], points[1] - y[rows]) <= HIT_M
    real = np.arange(len(hits))[:, None] < sizes
    return LabelledShortlists(*(array.compress(sizes > 0, axis=-1) for array in (rows, features, context, hits, real)))


def refit_output_layer(prior: np.ndarray, activations: np.ndarray, hits: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Logistic regression, by Newton's method, with a Gaussian prior around the built-in output layer."""
    inputs = np.vstack([activations, np.ones(len(hits))])
    output, precision = prior.astype(float), np.diag([PRIOR] * len(activations) + [BIAS_PRIOR])

    def loss(layer: np.ndarray) -> float:
        logits = layer @ inputs
        softplus = np.log1p(np.exp(-abs(logits))) + logits.clip(0)  # several times as fast as np.logaddexp
        return (softplus - hits * logits) @ counts + (layer - prior) @ precision @ (layer - prior) / 2

    before = loss(output)
    for _ in range(4):
        chance = network.probability(output @ inputs)
        gradient = inputs @ (counts * (chance - hits)) + precision @ (output - prior)
        step = np.linalg.solve(inputs * (counts * chance * (1 - chance)) @ inputs.T + precision, gradient)
        while (after := loss(output - step)) > before + 1e-6:
            step /= 2
        output, before = output - step, after
    return output.astype(np.float32)


def _sample(held_out: pl.DataFrame, week: dt.datetime, size: int) -> np.ndarray:
    """The rows of the latest posts before the week."""
    earlier = held_out.select("user_id", "slot").with_row_index().filter(pl.col("slot") < week)
    latest = earlier.filter(pl.col("index").cum_count(reverse=True).over("user_id") <= POSTS_PER_AUTHOR)
    return latest["index"].tail(size).to_numpy()
