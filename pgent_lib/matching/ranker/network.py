"""The small neural network that turns a shortlist into the probability of each candidate being within 500 m.

The first layer reads one candidate and its post. The second also sees the maximum of each first-layer unit over the
shortlist, so a candidate is judged against its rivals. The output layer is the part that a weekly model adapts.
"""

import hashlib
from collections.abc import Callable
from zipfile import BadZipFile

import numpy as np

from pgent_lib.core.errors import PgentError
from pgent_lib.core.kernels import kernel_with
from pgent_lib.matching.ranker.features import CONTEXT, FEATURES
from pgent_lib.matching.settings import BUILT_IN

Weights = dict[str, np.ndarray]


def load_weights(path: str | None) -> Weights:
    """The weights in a file, or the built-in ones."""
    try:
        with np.load(path or BUILT_IN) as stored:
            weights = {name: stored[name].astype(np.float32) for name in stored}
        first, second = len(weights["first"]), len(weights["second"])
        if {name: array.shape for name, array in weights.items()} != shapes(first, second) or first % 4 or second % 4:
            raise ValueError("wrong shapes")
    except (OSError, EOFError, ValueError, KeyError, TypeError, BadZipFile):
        raise PgentError(
            f"{path or BUILT_IN} does not hold weights for this version of the ranker. "
            "Unset matching.weights_file, or write the file again with benchmarks/fit_ranker.py."
        ) from None
    return weights


def shapes(first: int, second: int) -> dict[str, tuple[int, ...]]:
    """The arrays of a network whose layers have these numbers of units."""
    return {
        "first": (first, FEATURES),
        "first_shared": (first, CONTEXT),
        "first_bias": (first,),
        "second": (second, first),
        "second_shared": (second, first),
        "second_bias": (second,),
        "output": (second + 1,),
    }


def fingerprint(weights: Weights) -> str:
    """Ties an adapted output layer to the hidden layers under it."""
    return hashlib.blake2b(weights["second"].tobytes(), digest_size=8).hexdigest()


@kernel_with(fastmath={"contract"})
def product(weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """`weights @ inputs` for sides that are multiples of 4. Unlike with BLAS, no column depends on the batch."""
    outputs = np.zeros((len(weights), inputs.shape[1]), np.float32)
    for o in range(0, len(weights), 2):
        first, second = outputs[o], outputs[o + 1]
        for i in range(0, len(inputs), 4):
            a0, a1, a2, a3 = weights[o, i], weights[o, i + 1], weights[o, i + 2], weights[o, i + 3]
            b0, b1, b2, b3 = weights[o + 1, i], weights[o + 1, i + 1], weights[o + 1, i + 2], weights[o + 1, i + 3]
            for n in range(inputs.shape[1]):
                x0, x1, x2, x3 = inputs[i, n], inputs[i + 1, n], inputs[i + 2, n], inputs[i + 3, n]
                first[n] = first[n] + a0 * x0 + a1 * x1 + a2 * x2 + a3 * x3
                second[n] = second[n] + b0 * x0 + b1 * x1 + b2 * x2 + b3 * x3
    return outputs


def hidden_layers(
    weights: Weights, features: np.ndarray, context: np.ndarray, multiply: Callable = product
) -> tuple[np.ndarray, np.ndarray]:
    """Both layers' activations, as unit, candidate, post."""

    def layer(name: str, own: np.ndarray, shared: np.ndarray) -> np.ndarray:
        units = multiply(weights[name], own.reshape(len(own), -1)).reshape(len(weights[name]), *own.shape[1:])
        units += (multiply(weights[f"{name}_shared"], shared) + weights[f"{name}_bias"][:, None])[:, None]
        return np.maximum(units, np.float32(0), out=units)

    first = layer("first", features, context)
    return first, layer("second", first, first.max(axis=1))


def probabilities(output: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """Apply an output layer: a weight for each unit, then the bias."""
    logits = np.full(hidden.shape[1:], output[-1], np.float32)
    for weight, unit in zip(output, hidden, strict=False):
        logits += weight * unit
    return 0.5 + 0.5 * np.tanh(0.5 * logits)
