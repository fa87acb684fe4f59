"""Randomised response over a menu of k places and `unknown`.

The true label has the weight `keep_weight(epsilon)` and each of the k other outcomes has `OTHER_WEIGHT`. The total is
the same for every label, so two labels change any outcome's probability by at most keep / other <= e^epsilon.
"""

import os
from collections.abc import Callable
from decimal import Decimal, localcontext
from functools import cache

import numpy as np

UNKNOWN = 0  # places are numbered from 1
OTHER_WEIGHT = 2**30


@cache
def keep_weight(epsilon: float) -> int:
    """e^epsilon times `OTHER_WEIGHT`, rounded down."""
    with localcontext(prec=60):
        return int(Decimal(repr(epsilon)).exp() * OTHER_WEIGHT)


def keep_probability(epsilon: float, places: int) -> float:
    return keep_weight(epsilon) / (keep_weight(epsilon) + places * OTHER_WEIGHT)


def respond(
    labels: np.ndarray, places: int, epsilon: float, random_bytes: Callable[[int], bytes] = os.urandom
) -> np.ndarray:
    """One independent draw for each label. Only simulations pass `random_bytes`."""
    keep = keep_weight(epsilon)
    tickets = _uniform(len(labels), keep + places * OTHER_WEIGHT, random_bytes)
    steps = np.where(tickets < keep, 0, 1 + (tickets - keep) // OTHER_WEIGHT)
    return ((labels + steps) % (places + 1)).astype(np.int32)


def _uniform(size: int, total: int, random_bytes: Callable[[int], bytes]) -> np.ndarray:
    """Exactly uniform integers below `total`, by rejection: a remainder would favour the small ones."""
    tickets = np.full(size, total, np.int64)
    while len(redraw := np.flatnonzero(tickets >= total)):
        tickets[redraw] = np.frombuffer(random_bytes(8 * len(redraw)), np.int64) & (2 ** total.bit_length() - 1)
    return tickets
