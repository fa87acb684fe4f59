"""Fits a week's model: hide some earlier geotags, guess them, and adapt the output layer to the result."""

import datetime as dt
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from pgent_lib.core.geometry import HIT_M, Plane
from pgent_lib.core.posts import inside
from pgent_lib.events.detection import detect_events
from pgent_lib.matching.hiding import hide_geotags
from pgent_lib.matching.ranker import network
from pgent_lib.matching.ranker.evidence.kind import Known
from pgent_lib.matching.ranker.replay import Replay
from pgent_lib.matching.ranker.shortlists import blank_shortlists
from pgent_lib.matching.ranker.weights import Weights, load_weights
from pgent_lib.settings import Settings

POSTS_PER_AUTHOR = 30  # so that no bot or regular sets the model
PRIOR, BIAS_PRIOR = 30, 10  # the pull towards the built-in output layer


class Trials(NamedTuple):
    """Shortlists whose answers are known. The post is the last axis."""

    rows: np.ndarray
    features: np.ndarray
    context: np.ndarray
    hits: np.ndarray
    real: np.ndarray  # false for spare candidates


def rehearse(
    geotags: pl.DataFrame, weeks: Sequence[dt.datetime], settings: Settings, places: pl.DataFrame | None
) -> list[tuple[dict, int]]:
    """The model of each week, and the number of posts behind it. All of `geotags` before a week is its history."""
    weights = load_weights(settings.matching.weights_file)
    kept, hidden = hide_geotags(geotags.filter(pl.col("slot") < weeks[-1], inside(settings.city.area)), "rehearsal")
    samples = [_sample(hidden, week, settings.matching.rehearsal_posts) for week in weeks]
    hidden = hidden.with_columns(wanted=np.isin(np.arange(len(hidden)), np.concatenate(samples)))
    trials = make_trials(hidden, kept, places, settings, weights)
    activations = network.hidden_units(weights.arrays, trials.features, trials.context)
    author_of = hidden["user_id"].rank("dense").to_numpy()
    models, fingerprint = [], weights.fingerprint
    with threadpool_limits(1):  # the matrices are too small for threads to pay
        for sample in samples:
            chosen = np.flatnonzero(np.isin(trials.rows, sample))
            chosen = chosen[np.argsort(trials.rows[chosen])]
            real = trials.real[:, chosen]
            # An author's posts are right or wrong together, so each author counts once.
            authors = author_of[trials.rows[chosen]]
            counts = np.broadcast_to(1 / np.bincount(authors)[authors], real.shape)[real]
            inputs, hits = activations[..., chosen][:, real], trials.hits[:, chosen][real]
            output = adapt(weights.arrays["output"], inputs, hits, counts)
            models.append(({"weights": fingerprint, "output": output.tolist()}, len(chosen)))
    return models


def make_trials(
    hidden: pl.DataFrame, kept: pl.DataFrame, places: pl.DataFrame | None, settings: Settings, weights: Weights
) -> Trials:
    """Put the hidden posts whose column `wanted` is true through the real stages. Those with no candidate drop out."""
    pieces = [blank_shortlists(weights.layout, np.zeros(0, int))]
    if hidden["wanted"].any():
        events = detect_events(kept, hidden.filter("wanted")["slot"].unique().sort().to_list(), settings)
        pieces += Replay(Known(kept, events, places, settings), weights).run(hidden, lambda _, lists, __: lists)
    rows, sizes, points, features, context = (np.concatenate(parts, -1) for parts in zip(*pieces, strict=True))
    x, y = Plane.around(settings.city.area).to_metres(hidden["true_lat"], hidden["true_lon"])
    hits = np.hypot(points[0] - x[rows], points[1] - y[rows]) <= HIT_M
    real = np.arange(len(hits))[:, None] < sizes
    return Trials(*(array.compress(sizes > 0, axis=-1) for array in (rows, features, context, hits, real)))


def adapt(prior: np.ndarray, activations: np.ndarray, hits: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Logistic regression, by Newton's method, with a Gaussian prior around the built-in output layer."""
    inputs = np.vstack([activations, np.ones(len(hits))])
    output, pull = prior.astype(float), np.diag([PRIOR] * len(activations) + [BIAS_PRIOR])

    def loss(layer: np.ndarray) -> float:
        logits = layer @ inputs
        softplus = np.log1p(np.exp(-abs(logits))) + logits.clip(0)  # several times as fast as np.logaddexp
        return (softplus - hits * logits) @ counts + (layer - prior) @ pull @ (layer - prior) / 2

    before = loss(output)
    for _ in range(4):
        chance = network.probability(output @ inputs)
        gradient = inputs @ (counts * (chance - hits)) + pull @ (output - prior)
        step = np.linalg.solve(inputs * (counts * chance * (1 - chance)) @ inputs.T + pull, gradient)
        while (after := loss(output - step)) > before + 1e-6:
            step /= 2
        output, before = output - step, after
    return output.astype(np.float32)


def _sample(hidden: pl.DataFrame, week: dt.datetime, size: int) -> np.ndarray:
    """The rows of the latest posts before the week."""
    earlier = hidden.select("user_id", "slot").with_row_index().filter(pl.col("slot") < week)
    latest = earlier.filter(pl.col("index").cum_count(reverse=True).over("user_id") <= POSTS_PER_AUTHOR)
    return latest["index"].tail(size).to_numpy()
