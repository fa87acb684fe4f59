"""How busy each point of the city is: running sums over 500 m, on a raster of 100 m cells.

The raster wraps around every 102 km, so its size does not depend on the city's. Its sums are integers, so they do not
depend on the order of additions and removals.
"""

from typing import NamedTuple

import numpy as np

from pgent_lib.matching.ranker.kernels import kernel, nearness
from pgent_lib.slots import SLOTS_PER_DAY

# Layers 0 to 5 are the slots of the day.
EVER, LATELY = SLOTS_PER_DAY, SLOTS_PER_DAY + 1
CELL_M = 100
_SIDE = 1024
_WRAP = _SIDE - 1
_UNIT = 64  # a weight of 1


class Crowds(NamedTuple):
    sums: np.ndarray
    totals: np.ndarray


def no_crowds() -> Crowds:
    return Crowds(np.zeros((_SIDE, _SIDE, LATELY + 1), np.int32), np.zeros(LATELY + 1))


@kernel
def _cell(metres: float) -> int:
    return int(np.floor(metres / CELL_M + 0.5))


@kernel
def stamp(crowds: Crowds, x: float, y: float, weight: float, slot: int, expired: bool) -> None:
    """Count a geotag, or take an expired one out of the LATELY layer."""
    column, row, layer = _cell(x), _cell(y), slot % SLOTS_PER_DAY
    for j in range(row - 5, row + 6):
        for i in range(column - 5, column + 6):
            amount = int(_UNIT * weight * nearness(np.float32(i * CELL_M - x), np.float32(j * CELL_M - y)))
            _add(crowds.sums[j & _WRAP, i & _WRAP], amount, layer, expired)
    _add(crowds.totals, int(_UNIT * weight), layer, expired)


@kernel
def _add(layers: np.ndarray, amount: int, layer: int, expired: bool) -> None:
    if expired:
        layers[LATELY] -= amount
    else:
        layers[LATELY] += amount
        layers[EVER] += amount
        layers[layer] += amount


@kernel
def share(crowds: Crowds, x: float, y: float, layer: int) -> float:
    """The share of a layer's geotags that lie within 500 m."""
    row, column = _cell(y), _cell(x)
    return crowds.sums[row & _WRAP, column & _WRAP, layer] / (crowds.totals[layer] + 10 * _UNIT)


@kernel
def busyness(crowds: Crowds, x: float, y: float, slot: int) -> float:
    return 0.5 * (share(crowds, x, y, EVER) + share(crowds, x, y, slot % SLOTS_PER_DAY))


@kernel
def climb(crowds: Crowds, x: float, y: float, slot: int) -> tuple[float, float]:
    """The top of the hill of busyness on which a point lies."""
    top, moved = busyness(crowds, x, y, slot), True
    while moved:
        from_x, from_y, moved = x, y, False
        for j in range(-2, 3):
            for i in range(-2, 3):
                height = busyness(crowds, from_x + i * CELL_M, from_y + j * CELL_M, slot)
                if height > top * 1.001:
                    top, x, y, moved = height, from_x + i * CELL_M, from_y + j * CELL_M, True
    return x, y
