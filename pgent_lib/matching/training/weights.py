"""From cities to weights: first the scorer of names, then the ranker that weighs its chances with the rest."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from pgent_lib.matching.ranker.layout import Layout
from pgent_lib.matching.ranker.name_scorer import NameScorer
from pgent_lib.matching.ranker.weights import Weights, load_weights
from pgent_lib.matching.training.cities import City
from pgent_lib.matching.training.examples import Examples, city_examples, join, town_examples
from pgent_lib.matching.training.fitting import Plan, fit_network
from pgent_lib.matching.training.names import name_examples

RANKER = Plan(units=(32, 16), batch=256, decay=0.2, epochs=12)
SCORER = Plan(units=(40, 12), batch=1024, decay=1, epochs=16)
LEAST_SPOTS = 20_000  # with fewer, the built-in scorer of names stays


def fit_weights(cities: Sequence[City], rounds: int, towns: int, epochs: int, report: Callable[[str], None]) -> Weights:
    weights = Weights(Layout(), {}, fit_scorer([pl.concat(spots) for city in cities if (spots := name_examples(city))]))
    parts = []
    for number, city in enumerate(cities, 1):
        report(f"Hiding and guessing the geotags of city {number} of {len(cities)}.")
        parts += city_examples(city, weights, rounds)
    examples = join(parts + town_examples(weights, towns))
    report(f"Learning from {len(examples.hits):,} hidden geotags.")
    return weights._replace(arrays=fit_network(examples, RANKER._replace(epochs=epochs)))


def fit_scorer(cities: list[pl.DataFrame]) -> NameScorer | None:
    """Each city counts the same, however large its archive."""
    if (size := sum(map(len, cities))) < LEAST_SPOTS:
        return load_weights(None).scorer
    each = size // len(cities)
    spots = pl.concat(
        city[np.resize(np.random.default_rng(0).permutation(len(city)), each)] for city in cities if len(city)
    )
    traits, hits = spots.drop("hit"), spots["hit"].to_numpy()[:, None]
    features, context = traits.to_numpy(order="c")[..., None], np.zeros((len(spots), 0), np.float32)
    examples = Examples(features, context, hits, np.ones_like(hits))
    return NameScorer(traits.columns, fit_network(examples, SCORER))
