"""The density of a gazetteer's places: a prior for where people are, which needs no geotags."""

import numpy as np
import polars as pl

from pgent_lib.core.geometry import HIT_M, Plane
from pgent_lib.geoparsing.name_index import GROUPS, STOP, VENUE, group_of_kind

CELL_M = 200
_SIDE = 512  # the raster wraps around every 102 km, so its size does not depend on the city's
LAYERS = "venues", "stops", "venues_around", "centrality"
PEAKS = 5
_AROUND_M, _CENTRAL_M = 1200, 5000


class GazetteerDensity:
    """Rasters of place density, one for each of `LAYERS`. Each is scaled to a maximum of 1."""

    def __init__(self, places: pl.DataFrame, plane: Plane) -> None:
        x, y = plane.to_metres(places["lat"], places["lon"])
        cells, kinds = _cells(x, y), places.select(group_of_kind()).to_series().to_numpy()

        def counts(*groups: int) -> np.ndarray:
            # The root tempers a building or a survey that lists every door.
            return np.sqrt(np.bincount(cells[np.isin(kinds, groups)], minlength=_SIDE**2).reshape(_SIDE, _SIDE))

        steps = np.minimum(np.arange(_SIDE), _SIDE - np.arange(_SIDE)) * CELL_M
        metres = np.hypot(steps, steps[:, None])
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
        return self._layers.take(_cells(x, y), axis=1)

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


def _cells(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    row, column = (np.floor(axis * (1 / CELL_M)).astype(np.int32) & _SIDE - 1 for axis in (y, x))
    return row * _SIDE + column


def _blurred(counts: np.ndarray, reach: np.ndarray) -> np.ndarray:
    sums = np.fft.irfft2(np.fft.rfft2(counts) * np.fft.rfft2(reach), counts.shape).clip(0)
    return (sums / max(sums.max(), 1)).round(5).astype(np.float32)
