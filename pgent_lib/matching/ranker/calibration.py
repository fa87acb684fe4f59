"""Calibrate the ranker for each week: hold out earlier geotags, geocode them, and refit the output layer."""

import datetime as dt
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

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
    samples = _samples(held_out, weeks, settings.matching.rehearsal_posts)
    held_out = held_out.with_columns(wanted=np.isin(np.arange(len(held_out)), np.concatenate(samples)))
    labelled = label_shortlists(held_out, kept, places, settings, weights)
    activations = network.hidden_units(weights.arrays, labelled.features, labelled.context)
    activations = np.ascontiguousarray(activations.transpose(1, 2, 0))  # so that a candidate's units lie together
    position = np.full(len(held_out), -1)
    position[labelled.rows] = np.arange(len(labelled.rows))
    author_of = held_out["user_id"].rank("dense").to_numpy()
    models, fingerprint = [], weights.fingerprint
    for sample in samples:
        chosen = position[sample][position[sample] >= 0]
        candidate, post = np.nonzero(labelled.real[:, chosen])
        # An author's posts are right or wrong together, so each author counts once.
        authors = author_of[labelled.rows[chosen]]
        counts = 1 / np.bincount(authors)[authors[post]]
        inputs, hits = activations[candidate, chosen[post]].T, labelled.hits[candidate, chosen[post]]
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
    inputs = np.ones((len(activations) + 1, len(hits)))
    inputs[:-1] = activations
    output, precision = prior.astype(float), np.diag([PRIOR] * len(activations) + [BIAS_PRIOR])

    def loss(layer: np.ndarray) -> float:
        logits = layer @ inputs
        softplus = np.log1p(np.exp(-abs(logits))) + logits.clip(0)  # several times as fast as np.logaddexp
        return (softplus - hits * logits) @ counts + (layer - prior) @ precision @ (layer - prior) / 2

    before = loss(output)
    for _ in range(4):
        chance = network.probability(output @ inputs)
        gradient = inputs @ (counts * (chance - hits)) + precision @ (output - prior)
        scaled = inputs * np.sqrt(counts * chance * (1 - chance))  # a matrix times itself takes half the work
        step = np.linalg.solve(scaled @ scaled.T + precision, gradient)
        while (after := loss(output - step)) > before + 1e-6:
            step /= 2
        output, before = output - step, after
    return output.astype(np.float32)


def _samples(held_out: pl.DataFrame, weeks: Sequence[dt.datetime], size: int) -> list[np.ndarray]:
    """For each week, the rows of the latest posts before it. The posts are in time order."""
    later = pl.col("index").shift(-POSTS_PER_AUTHOR).over("user_id").fill_null(len(held_out))
    outdated_by = held_out.with_row_index().select(later).to_series().to_numpy()
    stops = held_out["slot"].search_sorted(pl.Series(weeks), "left")
    return [rows[max(len(rows) - size, 0) :] for rows in (np.flatnonzero(outdated_by[:stop] >= stop) for stop in stops)]
