"""Fit the weights of the name scorer and then of the ranker, by automatic differentiation. Needs the extra `train`."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from pgent_lib.core.errors import PgentError
from pgent_lib.matching import training_data as data
from pgent_lib.matching.ranker import network
from pgent_lib.matching.ranker.candidates import Layout
from pgent_lib.matching.ranker.network import NameScorer
from pgent_lib.matching.ranker.weights import Weights, load_weights, shapes

try:
    import autograd.numpy as anp
    from autograd import grad
except ImportError:
    raise PgentError("Training needs P-GENT's `train` extra. Add it with `pip install autograd`.") from None

LEAST_NAME_EXAMPLES = 20_000  # with fewer, the built-in scorer of names stays

Arrays = dict[str, np.ndarray]
RATE, WARM_UP_STEPS = 0.008, 100
_LEAST_SPREAD = 0.03  # keeps an input that hardly varies from being blown up
_DIFFERENTIABLE = network.Operations(anp.dot, lambda units: units * (units > 0), lambda units: anp.max(units, axis=1))


class Hyperparameters(NamedTuple):
    units: tuple[int, int]
    batch: int  # examples
    decay: float  # of the weights: it keeps them from fitting the quirks of the given cities
    epochs: int


RANKER = Hyperparameters(units=(32, 16), batch=256, decay=0.2, epochs=12)
SCORER = Hyperparameters(units=(40, 12), batch=1024, decay=1, epochs=16)


def fit_weights(
    cities: Sequence[data.City], rounds: int, towns: int, epochs: int, report: Callable[[str], None]
) -> Weights:
    scorer = fit_scorer([pl.concat(frames) for city in cities if (frames := data.name_examples(city))])
    weights = Weights(Layout(), {}, scorer)
    parts = []
    for number, city in enumerate(cities, 1):
        report(f"Hiding and guessing the geotags of city {number} of {len(cities)}.")
        parts += data.city_examples(city, weights, rounds)
    examples = data.concat_examples(parts + data.town_examples(weights, towns))
    report(f"Learning from {len(examples.hits):,} hidden geotags.")
    return weights._replace(arrays=fit_network(examples, RANKER._replace(epochs=epochs)))


def fit_scorer(cities: list[pl.DataFrame]) -> NameScorer | None:
    """Fit the name scorer. Each city is resampled to the same number of examples."""
    if (size := sum(map(len, cities))) < LEAST_NAME_EXAMPLES:
        return load_weights(None).scorer
    each = size // len(cities)
    candidates = pl.concat(
        city[np.resize(np.random.default_rng(0).permutation(len(city)), each)] for city in cities if len(city)
    )
    features, hits = candidates.drop("hit"), candidates["hit"].to_numpy()[:, None]
    values, context = features.to_numpy(order="c")[..., None], np.zeros((len(candidates), 0), np.float32)
    examples = data.Examples(values, context, hits, np.ones_like(hits))
    return NameScorer(features.columns, fit_network(examples, SCORER))


def fit_network(examples: data.Examples, options: Hyperparameters) -> Arrays:
    """Fit a network on standardised inputs, then fold the standardisation into its first layer."""
    if len(examples.hits) < options.batch:
        raise PgentError(f"Only {len(examples.hits)} hidden geotags are there to learn from. Give larger cities.")
    rng = np.random.default_rng(0)
    scale = examples.features[:: len(examples.hits) // 10_000 + 1].std(axis=(0, 2)) + _LEAST_SPREAD
    mean, spread = examples.context.mean(axis=0), examples.context.std(axis=0) + _LEAST_SPREAD

    def loss(arrays: Arrays, rows: np.ndarray) -> float:
        features, context, hits, real = (np.moveaxis(array[rows], 0, -1) for array in examples)
        features, context = np.divide(features, scale[:, None, None], order="C"), ((context.T - mean) / spread).T
        hidden = network.hidden_units(arrays, features, context, _DIFFERENTIABLE)
        logits = network.logits(arrays["output"], hidden, _DIFFERENTIABLE)
        return anp.sum((anp.logaddexp(np.float32(0), logits) - hits * logits) * real) / np.float32(len(rows))

    arrays = {
        name: rng.normal(0, (len(shape) - 1) * 0.7 / np.sqrt(max(shape[-1], 1)) + 0.01, shape).astype(np.float32)
        for name, shape in shapes(len(scale), len(mean), *options.units).items()
    }
    # With a higher initial bias, the first steps would kill the ReLU units that predict a hit.
    arrays["output"][-1] = np.log(examples.hits.mean() + 1e-4) - 1
    with threadpool_limits(1):  # the matrices are too small for threads to pay
        minimise(loss, arrays, len(examples.hits), options, rng)
    arrays["first"] /= scale
    arrays["first_shared"] /= spread
    arrays["first_bias"] -= arrays["first_shared"] @ mean
    return arrays


def minimise(loss: Callable, arrays: Arrays, size: int, options: Hyperparameters, rng: np.random.Generator) -> None:
    """AdamW, in place, on `loss(arrays, rows)` for batches of `size` rows. Only matrices decay."""
    momentum, power = ({name: np.zeros_like(array) for name, array in arrays.items()} for _ in range(2))
    batches = np.concatenate([rng.permutation(size)[size % options.batch :] for _ in range(options.epochs)])
    batches = batches.reshape(-1, options.batch)
    for step, rows in enumerate(batches, 1):
        rate = RATE * min(step / WARM_UP_STEPS, 1 - step / len(batches))
        for name, gradient in grad(loss)(arrays, rows).items():
            momentum[name] += 0.1 * (gradient - momentum[name])
            power[name] += max(0.01, 1 / step) * (gradient**2 - power[name])
            shrinkage = options.decay * arrays[name] * (gradient.ndim - 1)
            arrays[name] -= rate * (momentum[name] / (np.sqrt(power[name]) + 1e-8) + shrinkage)
            for array in (arrays[name], momentum[name], power[name]):
                array[abs(array) < 1e-20] = 0  # denormal numbers are slow
