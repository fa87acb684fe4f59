"""The density of a gazetteer's places: a prior for where people are, which needs no geotags."""

import math

import numpy as np
import polars as pl

from pgent_lib.core.geometry import HIT_M, Plane
from pgent_lib.geoparsing.city.name_index import GROUPS, STOP, VENUE, group_of_kind

CELL_M = 200
_MOST_CELLS = 2048  # along a side. A gazetteer that is wider than 330 km gets larger cells
LAYERS = "venues", "stops", "venues_around", "centrality"
PEAKS = 5
_AROUND_M, _CENTRAL_M = 1200, 5000
_REACH_M = 40_000  # no place counts further away. The raster's margin is as wide, since a Fourier transform wraps


class GazetteerDensity:
    """Rasters of place density, one for each of `LAYERS`. Each is scaled to a maximum of 1."""

    def __init__(self, places: pl.DataFrame, plane: Plane) -> None:
        x, y = plane.to_metres(places["lat"], places["lon"])
        self._cell_m = CELL_M * math.ceil((max(np.ptp(x), np.ptp(y)) + 2 * _REACH_M) / (_MOST_CELLS * CELL_M))
        self._corner = [int((axis.min() - _REACH_M) // self._cell_m) - 1 for axis in (y, x)]
        # Sides that are multiples of 64 transform quickly.
        sides = ((np.ptp(axis) + 2 * _REACH_M) / self._cell_m + 4 for axis in (y, x))
        self._shape = shape = [64 * math.ceil(side / 64) for side in sides]
        cells, kinds = self._cells(x, y), places.select(group_of_kind()).to_series().to_numpy()

        def counts(*groups: int) -> np.ndarray:
            # The root tempers a building or a survey that lists every door.
            return np.sqrt(np.bincount(cells[np.isin(kinds, groups)], minlength=math.prod(shape)).reshape(shape))

        down, across = (np.minimum(np.arange(side), side - np.arange(side)) * self._cell_m for side in shape)
        metres = np.hypot(across, down[:, None])
        metres[metres > _REACH_M] = np.inf
        venues = counts(VENUE)
        layers = (
            _blurred(venues, metres <= HIT_M),
            _blurred(counts(STOP), metres <= HIT_M),
            _blurred(venues, np.exp(-metres / _AROUND_M)),
            _blurred(counts(*range(len(GROUPS))), np.exp(-metres / _CENTRAL_M)),
        )
        self._layers = np.stack(layers).reshape(len(LAYERS), -1)
        _, examples = np.unique(cells[(order := np.lexsort((x, y)))], return_index=True)
        self.peaks = self._peaks(x[order][examples], y[order][examples])

    def at(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return the layers' values at some points. The layer is the first axis."""
        return self._layers.take(self._cells(x, y), axis=1)

    def prior(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Combine the layers into a relative chance that a post is written at each point."""
        venues, stops, around, centrality = self.at(x, y)
        return (venues + stops / 2 + 0.02) * (around + 0.05) * (centrality + 0.05)

    def _peaks(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return x, y and relative prior of the best of some points, at least 800 m apart."""
        heights = self.prior(x, y)
        peaks: list[tuple] = []
        heights /= heights.max()
        while len(peaks) < PEAKS and heights.any():
            best = heights.argmax()
            peaks.append((x[best], y[best], heights[best]))
            heights[np.hypot(x - x[best], y - y[best]) < 1.6 * HIT_M] = 0
        return np.transpose(peaks)

    def _cells(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """A point off the raster gets a cell on its edge, where every layer is 0."""
        row, column = (np.floor(axis / self._cell_m).astype(int) for axis in (y, x))
        return np.ravel_multi_index((row - self._corner[0], column - self._corner[1]), self._shape, mode="clip")


def _blurred(counts: np.ndarray, reach: np.ndarray) -> np.ndarray:
    sums = np.fft.irfft2(np.fft.rfft2(counts) * np.fft.rfft2(reach), counts.shape).clip(0)
    return (sums / max(sums.max(), 1)).round(5).astype(np.float32)
