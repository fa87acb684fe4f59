"""Fits a week's model: hide some of the city's earlier geotags, guess them, and adapt the output layer to the result."""

import datetime as dt
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from pgent_lib.events.detection import detect_events
from pgent_lib.geometry import HIT_M, Plane
from pgent_lib.matching.hiding import hide_geotags
from pgent_lib.matching.ranker import network
from pgent_lib.matching.ranker.candidates import CANDIDATES
from pgent_lib.matching.ranker.features import Shortlists
from pgent_lib.matching.ranker.replay import replay
from pgent_lib.posts import inside
from pgent_lib.settings import Settings

POSTS_PER_AUTHOR = 30  # so that no bot or regular sets the model
MAX_RIGHT_PLACES = 200
_PRIOR = 100  # the pull towards the built-in output layer
_PLACE_M = 250


def rehearse(geotags: pl.DataFrame, weeks: Sequence[dt.datetime], settings: Settings) -> Iterator[tuple[dict, int]]:
    """The model of each week, and the number of posts behind it. All of `geotags` before a week is its history."""
    weights, plane = network.load_weights(settings.matching.weights_file), Plane.around(settings.city.area)
    kept, hidden = hide_geotags(geotags.filter(pl.col("slot") < weeks[-1], inside(settings.city.area)), "rehearsal")
    samples = [_sample(hidden, week, settings.matching.rehearsal_posts) for week in weeks]
    hidden = hidden.with_columns(wanted=np.isin(np.arange(len(hidden)), np.concatenate(samples)))

    units = len(weights["second"])
    answers = np.full(len(hidden), -1)  # where each post is in the arrays below
    activations, places = [np.empty((units, CANDIDATES, 0), np.float32)], [np.empty((2, CANDIDATES, 0), np.float32)]
    sizes = [np.empty(0, np.int32)]

    def keep(_: int, lists: Shortlists) -> tuple[np.ndarray, ...]:
        return lists.rows, lists.sizes, lists.places, network.hidden_layers(weights, lists.features, lists.context)[1]

    if hidden["wanted"].any():
        events = detect_events(kept, hidden.filter("wanted")["slot"].unique().sort().to_list(), settings)
        count = 0
        for rows, *parts in replay(hidden, kept, events, settings, keep):
            answers[rows], count = np.arange(count, count + len(rows)), count + len(rows)
            for whole, part in zip((sizes, places, activations), parts, strict=True):
                whole.append(part)
    all_sizes, all_places, all_activations = (np.concatenate(parts, -1) for parts in (sizes, places, activations))

    for sample in samples:
        rows = sample[answers[sample] >= 0]
        at, posts = answers[rows], hidden[rows]
        hits, real = are_hits(all_places[..., at], posts, plane), np.arange(CANDIDATES)[:, None] < all_sizes[at]
        output = adapt(weights["output"], all_activations[..., at][:, real], hits[real])
        probabilities = network.probabilities(output, all_activations[..., at])
        best = probabilities.argmax(axis=0), np.arange(len(at))
        x, y = all_places[:, best[0], at]
        guesses = posts.select("user_id", "slot", x=x, y=y, confidence=probabilities[best], hit=hits[best])
        model = {"weights": network.fingerprint(weights), "output": output.tolist()}
        yield model | {"right_places": _right_places(guesses, plane)}, len(rows)


def are_hits(places: np.ndarray, posts: pl.DataFrame, plane: Plane) -> np.ndarray:
    """Whether each candidate of each hidden post is right."""
    x, y = plane.to_metres(posts["true_lat"], posts["true_lon"])
    return np.hypot(places[0] - x, places[1] - y) <= HIT_M


def adapt(prior: np.ndarray, activations: np.ndarray, hits: np.ndarray) -> np.ndarray:
    """Logistic regression, by Newton's method, with a Gaussian prior around the built-in output layer."""
    inputs = np.vstack([activations, np.ones(len(hits))])
    output, pull = prior.astype(float), _PRIOR * np.eye(len(prior))

    def loss(layer: np.ndarray) -> float:
        logits = layer @ inputs
        return (np.logaddexp(0, logits) - hits * logits).sum() + _PRIOR / 2 * ((layer - prior) ** 2).sum()

    for _ in range(4):
        chance = 0.5 + 0.5 * np.tanh(0.5 * output @ inputs)
        gradient = inputs @ (chance - hits) + pull @ (output - prior)
        step, before = np.linalg.solve(inputs * (chance * (1 - chance)) @ inputs.T + pull, gradient), loss(output)
        while loss(output - step) > before + 1e-6:
            step /= 2
        output -= step
    return output.astype(np.float32)


def _sample(hidden: pl.DataFrame, week: dt.datetime, size: int) -> np.ndarray:
    """The rows of the latest posts before the week."""
    earlier = hidden.select("user_id", "slot").with_row_index().filter(pl.col("slot") < week)
    latest = earlier.filter(pl.col("index").cum_count(reverse=True).over("user_id") <= POSTS_PER_AUTHOR)
    return latest["index"].tail(size).to_numpy()


def _right_places(guesses: pl.DataFrame, plane: Plane) -> list[list[float]]:
    """Where the surest guess of each author and slot fell, and how often it was right there."""
    surest = guesses.sort("confidence", descending=True, maintain_order=True).unique(["user_id", "slot"], keep="first")
    cells = (
        surest.with_columns(pl.col("x", "y").cast(pl.Int64))
        .group_by(column=pl.col("x") // _PLACE_M, row=pl.col("y") // _PLACE_M)
        .agg(pl.col("x", "y").median(), guessed=pl.len(), right=pl.col("hit").sum())
        .filter(pl.col("right") > 0)
        .sort("right", "column", "row", descending=True)
        .head(MAX_RIGHT_PLACES)
    )
    lat, lon = plane.to_degrees(cells["x"], cells["y"])
    return [
        list(row) for row in cells.select(lat=lat.round(5), lon=lon.round(5)).hstack(cells["guessed", "right"]).rows()
    ]
