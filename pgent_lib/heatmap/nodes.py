"""A noisy index in the unit square, with values scaled to [0, 1]: what a collector makes and a recipient reads."""

import math
from typing import NamedTuple

import numpy as np

from pgent_lib.core.boxes import Edges, middle, unwrapped, wrapped


class Nodes(NamedTuple):
    """One entry for each node. A flat grid is a tree of one level."""

    level: np.ndarray  # from 1
    is_leaf: np.ndarray
    boxes: np.ndarray  # a row of west, south, east and north
    people: np.ndarray
    people_variance: np.ndarray
    total: np.ndarray  # of the values; NaN on a crowd map
    total_variance: np.ndarray


def aspect_of(box: Edges) -> float:
    """Width over height, on the ground."""
    west, south, east, north = unwrapped(box)
    return (east - west) * math.cos(math.radians((south + north) / 2)) / (north - south)


def in_unit_square(lat: np.ndarray, lon: np.ndarray, box: Edges) -> tuple[np.ndarray, np.ndarray]:
    """x and y."""
    west, south, east, north = unwrapped(box)
    return (wrapped(lon, middle(box)[1]) - west) / (east - west), (lat - south) / (north - south)


def lattice(rows: int, columns: int) -> np.ndarray:
    """The boxes of a regular grid on the unit square, row by row from the south-west."""
    row, column = np.divmod(np.arange(rows * columns), columns)
    return np.column_stack([column / columns, row / rows, (column + 1) / columns, (row + 1) / rows])


def cell_of(x: np.ndarray, y: np.ndarray, rows: np.ndarray | int, columns: np.ndarray | int) -> np.ndarray:
    """Each point's place in `lattice`. The outer edges belong to the outermost cells."""
    row, column = (np.clip((at * size).astype(np.int64), 0, size - 1) for at, size in ((y, rows), (x, columns)))
    return row * columns + column


def shares(starts: np.ndarray, ends: np.ndarray, parts: int) -> np.ndarray:
    """The share of each interval (a row) that lies in each of `parts` equal parts of [0, 1] (a column)."""
    edges = np.arange(parts + 1) / parts
    overlap = np.minimum(ends[:, None], edges[1:]) - np.maximum(starts[:, None], edges[:-1])
    return np.where(overlap > 1e-7, overlap, 0) / (ends - starts)[:, None]


def even_shares(intervals: int, parts: int) -> np.ndarray:
    """`shares` of equal intervals. Multiplying by it resamples a row of `parts` means to `intervals` means."""
    edges = np.arange(intervals + 1) / intervals
    return shares(edges[:-1], edges[1:], parts)
