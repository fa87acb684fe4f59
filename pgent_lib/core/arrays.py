"""Ragged data in flat arrays."""

import numpy as np


def ranges(firsts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every pair of an index i and a number in `range(firsts[i], stops[i])`."""
    sizes = stops - firsts
    index = np.arange(len(sizes), dtype=np.int32).repeat(sizes)
    return index, np.arange(len(index)) + (stops - np.cumsum(sizes))[index]
