"""Where a gazetteer's places crowd together: the prior for where people are when no geotag says."""

import numpy as np
import polars as pl

from pgent_lib.core.geometry import HIT_M, Plane
from pgent_lib.places.names import sites as st

CELL_M = 200
_SIDE = 512  # the raster wraps around every 102 km, so its size does not depend on the city's
LAYERS = "venues", "stops", "venues_around", "centrality"
PEAKS = 5
_AROUND_M, _CENTRAL_M = 1200, 5000


class Density:
    """Each layer runs from 0 to 1, at its highest point."""

    def __init__(self, places: pl.DataFrame, plane: Plane) -> None:
        x, y = plane.to_metres(places["lat"], places["lon"])
        cells, kinds = _cells(x, y), places.select(st.group_of_kind()).to_series().to_numpy()

        def counts(*groups: int) -> np.ndarray:
            # The root tempers a building or a survey that lists every door.
            return np.sqrt(np.bincount(cells[np.isin(kinds, groups)], minlength=_SIDE**2).reshape(_SIDE, _SIDE))

        steps = np.minimum(np.arange(_SIDE), _SIDE - np.arange(_SIDE)) * CELL_M
        metres = np.hypot(steps, steps[:, None])
        venues = counts(st.VENUE)
        layers = (
            _blurred(venues, metres <= HIT_M),
            _blurred(counts(st.STOP), metres <= HIT_M),
            _blurred(venues, np.exp(-metres / _AROUND_M)),
            _blurred(counts(*range(len(st.GROUPS))), np.exp(-metres / _CENTRAL_M)),
        )
        self._layers = np.stack(layers).reshape(len(LAYERS), -1)
        _, examples = np.unique(cells[(order := np.lexsort((x, y)))], return_index=True)
        self.peaks = self._peaks(x[order][examples], y[order][examples])

    def at(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The layers at some points, as the first axis."""
        return self._layers.take(_cells(x, y), axis=1)

    def appeal(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """One figure for how likely a post is to be written at each point."""
        venues, stops, around, centrality = self.at(x, y)
        return (venues + stops / 2 + 0.02) * (around + 0.05) * (centrality + 0.05)

    def _peaks(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """x, y and relative height of the most appealing of some points that lie apart."""
        heights = self.appeal(x, y)
        peaks: list[tuple] = []
        heights /= heights.max()
        while len(peaks) < PEAKS and heights.any():
            best = heights.argmax()
            peaks.append((x[best], y[best], heights[best]))
            heights[np.hypot(x - x[best], y - y[best]) < 1.6 * HIT_M] = 0
        return np.transpose(peaks)


def _cells(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    row, column = (np.floor(axis * (1 / CELL_M)).astype(np.int32) & _SIDE - 1 for axis in (y, x))
    return row * _SIDE + column


def _blurred(counts: np.ndarray, reach: np.ndarray) -> np.ndarray:
    sums = np.fft.irfft2(np.fft.rfft2(counts) * np.fft.rfft2(reach), counts.shape).clip(0)
    return (sums / max(sums.max(), 1)).round(5).astype(np.float32)
