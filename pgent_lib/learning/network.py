"""A small neural network that scores each candidate of a shortlist.

The first layer reads one candidate and the shortlist's context. The second also sees the maximum of each first-layer
unit over the shortlist, so candidates are compared.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pgent_lib.core.errors import PgentError
from pgent_lib.core.kernels import kernel_with

_PIECE = 2000  # candidates whose features fit in a core's cache


class Examples(NamedTuple):
    """Labelled shortlists, with the shortlist as the first axis. They hold no word, place or id."""

    features: np.ndarray
    context: np.ndarray
    hits: np.ndarray
    real: np.ndarray  # false for spare candidates


class Operations(NamedTuple):
    """The operations of the network. Training swaps in ones that can be differentiated."""

    multiply: Callable
    rectify: Callable
    best_of_shortlist: Callable


@kernel_with(fastmath={"contract"})
def product(weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """`weights @ inputs`. Unlike with BLAS, no column depends on the batch."""
    units, last = len(weights), len(inputs) - 1
    outputs = np.zeros((units + units % 2, inputs.shape[1]), np.float32)
    # Two units and four inputs share a pass. Zeros fill up the last ones.
    block = np.zeros((len(outputs), len(inputs) + 3), np.float32)
    for o in range(units):
        for i in range(len(inputs)):
            block[o, i] = weights[o, i]
    for o in range(0, units, 2):
        first, second = outputs[o], outputs[o + 1]
        for i in range(0, len(inputs), 4):
            a0, a1, a2, a3 = block[o, i], block[o, i + 1], block[o, i + 2], block[o, i + 3]
            b0, b1, b2, b3 = block[o + 1, i], block[o + 1, i + 1], block[o + 1, i + 2], block[o + 1, i + 3]
            x0, x1, x2, x3 = inputs[i], inputs[min(i + 1, last)], inputs[min(i + 2, last)], inputs[min(i + 3, last)]
            for n in range(inputs.shape[1]):
                v0, v1, v2, v3 = x0[n], x1[n], x2[n], x3[n]
                first[n] = first[n] + a0 * v0 + a1 * v1 + a2 * v2 + a3 * v3
                second[n] = second[n] + b0 * v0 + b1 * v1 + b2 * v2 + b3 * v3
    return outputs[:units]


EXACT = Operations(product, lambda units: np.maximum(units, np.float32(0), out=units), lambda units: units.max(axis=1))


def hidden_units(
    arrays: dict[str, np.ndarray], features: np.ndarray, context: np.ndarray, operations: Operations = EXACT
) -> np.ndarray:
    """The second layer's activations, as unit, candidate, post."""

    def layer(name: str, own: np.ndarray, shared: np.ndarray) -> np.ndarray:
        units = _apply(arrays[name], own, operations)
        of_post = operations.multiply(arrays[f"{name}_shared"], shared) + arrays[f"{name}_bias"].reshape(-1, 1)
        units += of_post.reshape(len(units), 1, -1)
        return operations.rectify(units)

    first = layer("first", features, context)
    return layer("second", first, operations.best_of_shortlist(first))


def logits(output: np.ndarray, hidden: np.ndarray, operations: Operations = EXACT) -> np.ndarray:
    """Apply an output layer: a weight for each unit, then the bias."""
    return _apply(output[None, :-1], hidden, operations).reshape(hidden.shape[1:]) + output[-1]


def probability(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


def _apply(weights: np.ndarray, inputs: np.ndarray, operations: Operations) -> np.ndarray:
    return operations.multiply(weights, inputs.reshape(len(inputs), -1)).reshape(len(weights), *inputs.shape[1:])


def shapes(features: int, context: int, first: int, second: int) -> dict[str, tuple[int, ...]]:
    """The arrays of a network with these numbers of inputs and units."""
    return {
        "first": (first, features),
        "first_shared": (first, context),
        "first_bias": (first,),
        "second": (second, first),
        "second_shared": (second, first),
        "second_bias": (second,),
        "output": (second + 1,),
    }


def checked(stored: dict[str, np.ndarray], features: int, context: int) -> dict[str, np.ndarray]:
    """Return a file's arrays if they make a whole network, and raise ValueError if not."""
    arrays = {name: array.astype(np.float32) for name, array in stored.items()}
    expected = shapes(features, context, len(arrays["first"]), len(arrays["second"]))
    if {name: array.shape for name, array in arrays.items() if np.isfinite(array).all()} != expected:
        raise ValueError("not a whole network")
    return arrays


class Scorer(NamedTuple):
    """A network whose inputs are features by name, with no context."""

    features: list[str]
    arrays: dict[str, np.ndarray]

    def logits(self, features: dict[str, np.ndarray], candidates: int = 1) -> np.ndarray:
        """Score by candidate and shortlist. A feature has that shape, or one value for each shortlist."""
        if unknown := sorted({*self.features} - {*features}):
            raise PgentError(
                f"The weights are for features of names that this version lacks: {', '.join(unknown)}. "
                "Unset the setting weights_file, or write the file again with `pgent train`."
            )
        columns, step = [features[name] for name in self.features], _PIECE // candidates
        result = np.empty((candidates, columns[0].shape[-1]), np.float32)
        for first in range(0, result.shape[1], step):
            scores = result[:, first : first + step]
            piece = np.empty((len(columns), *scores.shape), np.float32)
            for values, column in zip(piece, columns, strict=True):
                values[:] = column[..., first : first + step]
            hidden = hidden_units(self.arrays, piece, np.zeros((0, scores.shape[1]), np.float32))
            scores[:] = logits(self.arrays["output"], hidden)
        return result

    def probabilities(self, features: dict[str, np.ndarray]) -> np.ndarray:
        """The probability of each of some single candidates."""
        return probability(self.logits(features)[0])
