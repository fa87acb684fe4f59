"""Fit the geoparser's weights on labelled collections and on made-up posts. Needs the extra `train`."""

from collections.abc import Callable, Sequence

import numpy as np

from pgent_lib.core.errors import PgentError
from pgent_lib.geoparsing.training.examples import Collection, Lesson, lesson, made_up_collections, versions
from pgent_lib.geoparsing.weights import Weights
from pgent_lib.learning.fitting import Hyperparameters, fit_network, one_of_them
from pgent_lib.learning.network import Examples, Scorer

RECOGNISER = Hyperparameters(units=(32, 12), batch=512, decay=0.5, epochs=6)
RESOLVER = Hyperparameters(units=(16, 8), batch=256, decay=0.2, epochs=10, loss=one_of_them)
REPEATS = {"people": 2, "model": 1, "generator": 1}  # of each labeller's examples
# Labellers overlook about one name in ten. Of the unlabelled spans that a first fit finds likely, half are left out.
OVERLOOKED, LEFT_OUT = 0.3, 0.5
_EVIDENT = 0.9


def fit_geoparser(collections: Sequence[Collection], made_up: int, report: Callable[[str], None]) -> Weights:
    """`made_up` is the number of posts in each made-up collection."""
    report(f"Finding the names in {sum(len(each.texts) for each in collections):,} posts, and in made-up ones.")
    lessons = [lesson(version) for collection in collections for version in versions(collection)]
    lessons += map(lesson, made_up_collections(made_up) if made_up else ())
    report(f"Learning from {sum(len(lesson.spans.hits) for lesson in lessons):,} possible names.")
    return learn(lessons)


def learn(lessons: Sequence[Lesson]) -> Weights:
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
    recogniser = first._replace(arrays=fit_network(spans, RECOGNISER))
    # Those may not all have been overlooked, so no confidence goes beyond what people's labels bear out.
    chances = recogniser.probabilities(features)
    evident = (labeller == "people") & (chances > _EVIDENT) & (features["part_of_hashtag"] == 0)
    ceiling = min((is_labelled[evident].sum() + 1) / (chances[evident].sum() + 1), 1)
    return Weights(recogniser, Scorer(candidate_features[0], fit_network(candidates, RESOLVER)), float(ceiling))
