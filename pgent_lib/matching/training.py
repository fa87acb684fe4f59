"""Fit the weights of the name scorer and then of the ranker. Needs the extra `train`."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from pgent_lib.core.errors import PgentError
from pgent_lib.learning.fitting import Hyperparameters, fit_network
from pgent_lib.learning.network import Examples, Scorer
from pgent_lib.matching import training_data as data
from pgent_lib.matching.ranker.candidates import Layout
from pgent_lib.matching.ranker.weights import Weights, load_weights

LEAST_NAME_EXAMPLES = 20_000  # with fewer, the built-in scorer of names stays

RANKER = Hyperparameters(units=(32, 16), batch=256, decay=0.2, epochs=12)
SCORER = Hyperparameters(units=(40, 12), batch=1024, decay=1, epochs=16)


def fit_weights(
    cities: Sequence[data.City], rounds: int, towns: int, epochs: int, report: Callable[[str], None]
) -> Weights:
    cities = [data.with_foreign_texts(city, [other for other in cities if other is not city]) for city in cities]
    scorer = fit_scorer([pl.concat(frames) for city in cities if (frames := data.name_examples(city))])
    weights = Weights(Layout(), {}, scorer)
    parts = []
    for number, city in enumerate(cities, 1):
        report(f"Hiding and guessing the geotags of city {number} of {len(cities)}.")
        parts += data.city_examples(city, weights, rounds)
    examples = data.concat_examples(parts + data.town_examples(weights, towns))
    if len(examples.hits) < RANKER.batch:
        raise PgentError(f"Only {len(examples.hits)} hidden geotags are there to learn from. Give larger cities.")
    report(f"Learning from {len(examples.hits):,} hidden geotags.")
    return weights._replace(arrays=fit_network(examples, RANKER._replace(epochs=epochs)))


def fit_scorer(cities: list[pl.DataFrame]) -> Scorer | None:
    """Fit the name scorer. Each city is resampled to the same number of examples."""
    if (size := sum(map(len, cities))) < LEAST_NAME_EXAMPLES:
        return load_weights(None).scorer
    each = size // len(cities)
    candidates = pl.concat(
        city[np.resize(np.random.default_rng(0).permutation(len(city)), each)] for city in cities if len(city)
    )
    features, hits = candidates.drop("hit"), candidates["hit"].to_numpy()[:, None]
    values, context = features.to_numpy(order="c")[..., None], np.zeros((len(candidates), 0), np.float32)
    examples = Examples(values, context, hits, np.ones_like(hits))
    return Scorer(features.columns, fit_network(examples, SCORER))
