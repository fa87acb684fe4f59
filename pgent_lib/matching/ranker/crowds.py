"""How busy each point of the city is: running sums over 500 m, on a raster of 100 m cells.

The raster wraps around every 102 km, so its size does not depend on the city's. Its sums are integers, so they do not
depend on the order of additions and removals.
"""

from typing import NamedTuple

import numpy as np

from pgent_lib.core.slots import SLOTS_PER_DAY
from pgent_lib.matching.ranker.kernels import nearness, part

# Layers 0 to 5 are the slots of the day. The four from MANNER on are the manners of posts: see `manner`.
EVER, LATELY, MANNER = range(SLOTS_PER_DAY, SLOTS_PER_DAY + 3)
LAYERS = MANNER + 4
CELL_M = 100
_SIDE = 1024
_WRAP = _SIDE - 1
_UNIT = 64  # a weight of 1


class Crowds(NamedTuple):
    sums: np.ndarray
    totals: np.ndarray


def no_crowds() -> Crowds:
    return Crowds(np.zeros((_SIDE, _SIDE, LAYERS), np.int32), np.zeros(LAYERS, np.int64))


@part
def _cell(metres: float) -> int:
    return int(np.floor(metres / CELL_M + 0.5))


@part
def manner(linked: bool, strength: float) -> int:
    """The layer of posts alike in having a link and in having telling words: chatter and check-ins crowd elsewhere."""
    return MANNER + 2 * linked + (strength > 0.4)


@part
def stamp(crowds: Crowds, x: float, y: float, weight: float, layers: int) -> None:
    """Count a geotag in the layers whose bits are set. The opposite weight takes it out again."""
    column, row, full = _cell(x), _cell(y), int(_UNIT * weight)
    if not full:
        return
    for j in range(row - 5, row + 6):
        for i in range(column - 5, column + 6):
            amount = int(full * nearness(np.float32(i * CELL_M - x), np.float32(j * CELL_M - y)))
            for layer in range(LAYERS):
                crowds.sums[j & _WRAP, i & _WRAP, layer] += amount * (layers >> layer & 1)
    for layer in range(LAYERS):
        crowds.totals[layer] += full * (layers >> layer & 1)


@part
def share(crowds: Crowds, x: float, y: float, layer: int) -> float:
    """The share of a layer's geotags that lie within 500 m."""
    row, column = _cell(y), _cell(x)
    return crowds.sums[row & _WRAP, column & _WRAP, layer] / (crowds.totals[layer] + 10 * _UNIT)


def shares(crowds: Crowds, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """`share` of all geotags, for arrays."""
    row, column = (np.floor(metres / CELL_M + 0.5).astype(int) & _WRAP for metres in (y, x))
    return crowds.sums[row, column, EVER] / (crowds.totals[EVER] + 10 * _UNIT)


def size(crowds: Crowds) -> float:
    """The number of geotags, with each return of an author counting for less."""
    return crowds.totals[EVER] / _UNIT


@part
def busyness(crowds: Crowds, x: float, y: float, slot: int) -> float:
    return 0.5 * (share(crowds, x, y, EVER) + share(crowds, x, y, slot % SLOTS_PER_DAY))


@part
def climb(crowds: Crowds, x: float, y: float, slot: int) -> tuple[float, float]:
    """The top of the hill of busyness on which a point lies."""
    top, moved = busyness(crowds, x, y, slot), True
    while moved:
        from_x, from_y, moved = x, y, False
        for j in range(-2, 3):
            for i in range(-2, 3):
                to_x, to_y = from_x + i * CELL_M, from_y + j * CELL_M
                height = busyness(crowds, to_x, to_y, slot)
                if height > top * 1.001:
                    top, x, y, moved = height, to_x, to_y, True
    return x, y
