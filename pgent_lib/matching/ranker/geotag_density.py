"""The density of geotags: running sums within 500 m of each cell, on a raster of 100 m cells.

Only the tiles near a geotag are stored, so a wide box costs no more than a small one. The sums are integers, so they do
not depend on the order of additions and removals.
"""

from typing import NamedTuple

import numpy as np

from pgent_lib.core.kernels import fast_helper
from pgent_lib.core.slots import SLOTS_PER_DAY

ZERO, ONE = np.float32(0), np.float32(1)
_OUTER, _SLOPE = np.float32(580**2), np.float32(1 / (580**2 - 420**2))

# Layers 0 to 5 are the slots of the day. The four from POST_TYPE on are those of `post_type_layer`.
EVER, LATELY, POST_TYPE = range(SLOTS_PER_DAY, SLOTS_PER_DAY + 3)
LAYERS = POST_TYPE + 4
CELL_M = 100
_TILE_BITS = 4
_IN_TILE = 2**_TILE_BITS - 1
_UNIT = 64  # a weight of 1


@fast_helper
def nearness(dx: np.float32, dy: np.float32) -> np.float32:
    """Whether two points are within 500 m, with a soft edge: 1 up to 420 m, 0 from 580 m."""
    return min(max((_OUTER - dx * dx - dy * dy) * _SLOPE, ZERO), ONE)


class GeotagDensity(NamedTuple):
    sums: np.ndarray  # by tile, row, column and layer. Tile 0 stays empty
    totals: np.ndarray
    tiles: np.ndarray  # the number of the tile at each place, with 0 all round the edge
    corner: np.ndarray  # the row and column, in tiles, of the first of those


def empty_density(x: np.ndarray, y: np.ndarray) -> GeotagDensity:
    """Make room for geotags at these points."""
    rows, columns = ((_cells(metres) + np.array([[-6], [6]])) >> _TILE_BITS for metres in (y, x))
    corner = np.array([rows.min(initial=0), columns.min(initial=0)]) - 1
    rows, columns = rows[:, None] - corner[0], columns[None] - corner[1]
    tiles = np.zeros((rows.max(initial=0) + 2, columns.max(initial=0) + 2), np.int32)
    tiles[rows, columns] = 1
    used = np.flatnonzero(tiles)
    tiles.flat[used] = np.arange(len(used)) + 1
    sums = np.zeros((len(used) + 1, _IN_TILE + 1, _IN_TILE + 1, LAYERS), np.int32)
    return GeotagDensity(sums, np.zeros(LAYERS, np.int64), tiles, corner)


def _cells(metres: np.ndarray) -> np.ndarray:
    return np.floor(metres / CELL_M + 0.5).astype(int)


@fast_helper
def _cell(metres: float) -> int:
    return int(np.floor(metres / CELL_M + 0.5))


@fast_helper
def _tile(density: GeotagDensity, row: int, column: int) -> int:
    rows, columns = density.tiles.shape
    down, across = (row >> _TILE_BITS) - density.corner[0], (column >> _TILE_BITS) - density.corner[1]
    return density.tiles[min(max(down, 0), rows - 1), min(max(across, 0), columns - 1)]


@fast_helper
def post_type_layer(linked: bool, strength: float) -> int:
    """The layer for posts with or without a link, and a strong term: chatter and check-ins have different places."""
    return POST_TYPE + 2 * linked + (strength > 0.4)


@fast_helper
def add_geotag(density: GeotagDensity, x: float, y: float, weight: float, layers: int) -> None:
    """Count a geotag in the layers whose bits are set. The opposite weight removes it again."""
    column, row, full = _cell(x), _cell(y), int(_UNIT * weight)
    if not full:
        return
    for j in range(row - 5, row + 6):
        for i in range(column - 5, column + 6):
            amount = int(full * nearness(np.float32(i * CELL_M - x), np.float32(j * CELL_M - y)))
            tile = _tile(density, j, i)
            for layer in range(LAYERS):
                density.sums[tile, j & _IN_TILE, i & _IN_TILE, layer] += amount * (layers >> layer & 1)
    for layer in range(LAYERS):
        density.totals[layer] += full * (layers >> layer & 1)


@fast_helper
def share_near(density: GeotagDensity, x: float, y: float, layer: int) -> float:
    """The share of a layer's geotags that lie within 500 m."""
    row, column = _cell(y), _cell(x)
    near = density.sums[_tile(density, row, column), row & _IN_TILE, column & _IN_TILE, layer]
    return near / (density.totals[layer] + 10 * _UNIT)


def shares_near(density: GeotagDensity, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """`share_near` in the layer of all geotags, for arrays."""
    row, column = _cells(y), _cells(x)
    place = (row >> _TILE_BITS) - density.corner[0], (column >> _TILE_BITS) - density.corner[1]
    tile = density.tiles.take(np.ravel_multi_index(place, density.tiles.shape, mode="clip"))
    return density.sums[tile, row & _IN_TILE, column & _IN_TILE, EVER] / (density.totals[EVER] + 10 * _UNIT)


def total_weight(density: GeotagDensity) -> float:
    """The number of geotags, with each return of an author counting for less."""
    return density.totals[EVER] / _UNIT


@fast_helper
def popularity(density: GeotagDensity, x: float, y: float, slot: int) -> float:
    return 0.5 * (share_near(density, x, y, EVER) + share_near(density, x, y, slot % SLOTS_PER_DAY))


@fast_helper
def climb_to_peak(density: GeotagDensity, x: float, y: float, slot: int) -> tuple[float, float]:
    """Hill-climb from a point to a local maximum of popularity."""
    top, moved = popularity(density, x, y, slot), True
    while moved:
        from_x, from_y, moved = x, y, False
        for j in range(-2, 3):
            for i in range(-2, 3):
                to_x, to_y = from_x + i * CELL_M, from_y + j * CELL_M
                height = popularity(density, to_x, to_y, slot)
                if height > top * 1.001:
                    top, x, y, moved = height, to_x, to_y, True
    return x, y
