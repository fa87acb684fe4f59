"""From examples to weights, by automatic differentiation of the network that ranks."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from pgent_lib.core.errors import PgentError
from pgent_lib.matching.ranker import network
from pgent_lib.matching.ranker.weights import shapes
from pgent_lib.matching.training.examples import Examples

try:
    import autograd.numpy as anp
    from autograd import grad
except ImportError:
    raise PgentError("Training needs P-GENT's `train` extra. Add it with `pip install autograd`.") from None

Arrays = dict[str, np.ndarray]
RATE, WARM_UP_STEPS = 0.008, 100
_LEAST_SPREAD = 0.03  # keeps an input that hardly varies from being blown up


class Plan(NamedTuple):
    units: tuple[int, int]
    batch: int  # examples
    decay: float  # of the weights: it keeps them from fitting the quirks of the given cities
    epochs: int


def fit_network(examples: Examples, plan: Plan) -> Arrays:
    """The network learns from standardised inputs, and the standardisation is then folded into its first layer."""
    if len(examples.hits) < plan.batch:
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
        for name, shape in shapes(len(scale), len(mean), *plan.units).items()
    }
    # Started any higher, the first steps would silence for good the units that speak for a hit.
    arrays["output"][-1] = np.log(examples.hits.mean() + 1e-4) - 1
    with threadpool_limits(1):  # the matrices are too small for threads to pay
        minimise(loss, arrays, len(examples.hits), plan, rng)
    arrays["first"] /= scale
    arrays["first_shared"] /= spread
    arrays["first_bias"] -= arrays["first_shared"] @ mean
    return arrays


def minimise(
    loss: Callable[[Arrays, np.ndarray], float], arrays: Arrays, size: int, plan: Plan, rng: np.random.Generator
) -> None:
    """AdamW, in place, on `loss(arrays, rows)` for batches of `size` rows. Only matrices decay."""
    momentum, power = ({name: np.zeros_like(array) for name, array in arrays.items()} for _ in range(2))
    batches = np.concatenate([rng.permutation(size)[size % plan.batch :] for _ in range(plan.epochs)])
    batches = batches.reshape(-1, plan.batch)
    for step, rows in enumerate(batches, 1):
        rate = RATE * min(step / WARM_UP_STEPS, 1 - step / len(batches))
        for name, gradient in grad(loss)(arrays, rows).items():
            momentum[name] += 0.1 * (gradient - momentum[name])
            power[name] += max(0.01, 1 / step) * (gradient**2 - power[name])
            shrinkage = plan.decay * arrays[name] * (gradient.ndim - 1)
            arrays[name] -= rate * (momentum[name] / (np.sqrt(power[name]) + 1e-8) + shrinkage)
            for array in (arrays[name], momentum[name], power[name]):
                array[abs(array) < 1e-20] = 0  # denormal numbers are slow


_DIFFERENTIABLE = network.Algebra(anp.dot, lambda units: units * (units > 0), lambda units: anp.max(units, axis=1))
