"""Fit the network by automatic differentiation. Needs the extra `train`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from threadpoolctl import threadpool_limits

from pgent_lib.core.errors import PgentError
from pgent_lib.learning import network
from pgent_lib.learning.network import Examples, shapes

try:
    import autograd.numpy as anp
    from autograd import grad
except ImportError:
    raise PgentError("Training needs P-GENT's `train` extra. Add it with `pip install autograd`.") from None

Arrays = dict[str, np.ndarray]
RATE, WARM_UP_STEPS = 0.008, 100
_LEAST_SPREAD = 0.03  # keeps an input that hardly varies from being blown up
_DIFFERENTIABLE = network.Operations(anp.dot, lambda units: units * (units > 0), lambda units: anp.max(units, axis=1))


def each_by_itself(logits: np.ndarray, hits: np.ndarray, real: np.ndarray) -> float:
    """The logistic loss, where any number of candidates may be right."""
    return anp.sum((anp.logaddexp(np.float32(0), logits) - hits * logits) * real)


def one_of_them(logits: np.ndarray, hits: np.ndarray, real: np.ndarray) -> float:
    """The softmax loss, where one candidate is right, and the labels say only that it is among the hits."""
    odds = anp.exp(logits - anp.max(logits, axis=0)) + np.float32(1e-12)
    return anp.sum(anp.log(anp.sum(odds * real, axis=0) / anp.sum(odds * hits, axis=0)))


class Hyperparameters(NamedTuple):
    units: tuple[int, int]
    batch: int  # examples
    decay: float  # of the weights: it keeps them from fitting the quirks of the given data
    epochs: int
    loss: Callable = each_by_itself


def fit_network(examples: Examples, options: Hyperparameters, seed: int = 0) -> Arrays:
    """Fit a network on standardised inputs, then fold the standardisation into its first layer."""
    rng = np.random.default_rng(seed)
    scale = examples.features[:: len(examples.hits) // 10_000 + 1].std(axis=(0, 2), dtype=np.float32) + _LEAST_SPREAD
    mean, spread = examples.context.mean(axis=0), examples.context.std(axis=0) + _LEAST_SPREAD

    def loss(arrays: Arrays, rows: np.ndarray) -> float:
        features, context, hits, real = (np.moveaxis(array[rows], 0, -1) for array in examples)
        features, context = (
            np.divide(features, scale[:, None, None], order="C", dtype=np.float32),
            ((context.T - mean) / spread).T,
        )
        hidden = network.hidden_units(arrays, features, context, _DIFFERENTIABLE)
        logits = network.logits(arrays["output"], hidden, _DIFFERENTIABLE)
        return options.loss(logits, hits, real) / np.float32(len(rows))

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


def fit_ensemble(examples: Examples, options: Hyperparameters, size: int) -> Arrays:
    """Fit several networks, and lay them side by side as one that averages their logits."""
    members = [fit_network(examples, options, seed) for seed in range(size)]
    arrays = {name: np.concatenate([member[name] for member in members]) for name in members[0]}
    arrays |= {name: block_diag(*(member[name] for member in members)) for name in ("second", "second_shared")}
    outputs = np.array([member["output"] for member in members]) / size
    return arrays | {"output": np.append(outputs[:, :-1], outputs[:, -1].sum())}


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
