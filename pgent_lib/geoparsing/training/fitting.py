"""Fit the geoparser's weights on labelled collections and on made-up posts. Needs the extra `train`."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl
from scipy.optimize import isotonic_regression

from pgent_lib.core.errors import PgentError
from pgent_lib.geoparsing.training.examples import Collection, Lesson, judge, lesson, made_up_collections, versions
from pgent_lib.geoparsing.weights import Weights
from pgent_lib.learning.fitting import Hyperparameters, fit_ensemble, fit_network, one_of_them
from pgent_lib.learning.network import Examples, Scorer

RECOGNISER = Hyperparameters(units=(20, 8), batch=512, decay=0.5, epochs=6)
RESOLVER = Hyperparameters(units=(10, 6), batch=256, decay=0.2, epochs=10, loss=one_of_them)
MEMBERS = 3  # of each ensemble: a single fit is erratic about rare kinds of name
REPEATS = {"people": 2, "model": 1, "generator": 1}  # of each labeller's examples
# Labellers overlook about one name in ten. Of the unlabelled spans that a first fit finds likely, half are left out.
OVERLOOKED, LEFT_OUT = 0.3, 0.5
_BINS, _PRIOR_MENTIONS = (0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.98, 0.995), 300
_AS_IT_IS = np.array([[0.0, 1], [0, 1]])


def fit_geoparser(collections: Sequence[Collection], made_up: int, report: Callable[[str], None]) -> Weights:
    """`made_up` is the number of posts in each made-up collection."""
    report(f"Finding the names in {sum(len(each.texts) for each in collections):,} posts, and in made-up ones.")
    lessons = [lesson(version) for collection in collections for version in versions(collection)]
    lessons += map(lesson, made_up_collections(made_up) if made_up else ())
    report(f"Learning from {sum(len(lesson.spans.hits) for lesson in lessons):,} possible names.")
    return learn(lessons, collections)


def learn(lessons: Sequence[Lesson], collections: Sequence[Collection]) -> Weights:
    repeated = [lesson for lesson in lessons for _ in range(REPEATS[lesson.labeller])]
    labellers, span_features, spans, candidate_features, candidates = zip(*repeated, strict=True)
    labeller = np.repeat(labellers, [len(part.hits) for part in spans])
    spans, candidates = (Examples(*map(np.concatenate, zip(*parts, strict=True))) for parts in (spans, candidates))
    if len(candidates.hits) < RECOGNISER.batch:
        raise PgentError(
            f"Only {len(candidates.hits)} names have a known place to learn from. Give larger collections."
        )
    features, is_labelled = dict(zip(span_features[0], spans.features[..., 0].T, strict=True)), spans.hits[:, 0]

    first = Scorer(span_features[0], fit_network(spans, RECOGNISER._replace(epochs=1)))
    is_overlooked = (labeller != "generator") & ~is_labelled & (first.probabilities(features) > OVERLOOKED)
    spans.real[is_overlooked & (np.random.default_rng(0).random(len(labeller)) < LEFT_OUT)] = False
    recogniser = first._replace(arrays=fit_ensemble(spans, RECOGNISER, MEMBERS))
    weights = Weights(recogniser, Scorer(candidate_features[0], fit_ensemble(candidates, RESOLVER, MEMBERS)), _AS_IT_IS)
    return weights._replace(calibration=_calibration(weights, collections))


def _calibration(weights: Weights, collections: Sequence[Collection]) -> np.ndarray:
    """Isotonic regression on people's labels as they are, since not all that were left out had been overlooked."""
    judged = [judge(weights, collection) for collection in collections if collection.labeller == "people"]
    if not sum(map(len, judged)):
        return _AS_IT_IS
    size, weight = sum(map(len, judged)), pl.col("weight")
    # Each collection counts alike, since its labellers' habits run through all its posts.
    rows = pl.concat(own.with_columns(weight=size / len(judged) / max(len(own), 1)) for own in judged)
    groups = rows.group_by(bin=pl.lit(pl.Series(_BINS)).search_sorted(pl.col("confidence")))
    bins = groups.agg(pl.mean("confidence"), right=weight.filter("right").sum(), size=weight.sum())
    chances, right, sizes = bins.sort("confidence")["confidence", "right", "size"].to_numpy().T
    shares = (right + _PRIOR_MENTIONS * chances) / (sizes + _PRIOR_MENTIONS)
    confidences = isotonic_regression(shares, weights=sizes).x
    return np.array([[0, *chances], [0, *confidences]])
