"""The recipient: a verdict for each cell of their own grid, from the published frames alone. It costs no privacy."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import ndtr
from threadpoolctl import ThreadpoolController

from pgent_lib.core.errors import PgentError
from pgent_lib.heatmap.nodes import Nodes, even_shares
from pgent_lib.heatmap.published import KEY, Map, to_nodes
from pgent_lib.heatmap.smoothing import inhabited, smooth
from pgent_lib.heatmap.votes import prorate, ratio_moments, vote
from pgent_lib.privacy.noise import noise_threshold

VERDICTS = ("no_data", "below", "above")
MAX_GRID = 1024


class Drawing(NamedTuple):
    """One map as side x side arrays, south row first. Estimates are in the user's units, and NaN without data."""

    map_: Map
    threshold: float
    verdict: np.ndarray  # an index into VERDICTS
    estimate: np.ndarray  # the mean value; on a crowd map, the people in the cell
    standard_error: np.ndarray
    people: np.ndarray
    released: Nodes  # the leaves that it is drawn from

    @property
    def probability_above(self) -> np.ndarray:
        return ndtr((self.estimate - self.threshold) / np.maximum(self.standard_error, 1e-12))

    @property
    def unsure(self) -> np.ndarray:
        """Cells with data whose estimate is within two standard errors of the threshold."""
        return np.abs(self.estimate - self.threshold) < 2 * self.standard_error


def draw_maps(
    maps: pl.DataFrame, cells: pl.DataFrame, *, threshold: float, grid: int, rule: str | None = None
) -> Iterator[Drawing]:
    """Each map on a grid x grid lattice. Grids are smoothed and trees need two votes, unless `rule` is given."""
    if not 1 <= grid <= MAX_GRID or not np.isfinite(threshold):
        raise PgentError(f"The grid must have 1 to {MAX_GRID} cells a side, and the threshold must be a finite number.")
    by_map = cells.partition_by(list(KEY), as_dict=True)
    pools = ThreadpoolController()

    def draw(map_: Map) -> Drawing:
        nodes = to_nodes(by_map[tuple(map_[part] for part in KEY)], map_)
        with pools.limit(limits=1):  # NumPy's and SciPy's BLAS threads fight over matrices this small
            return _draw(nodes, map_, threshold, grid, rule)

    return map(draw, maps.sort(list(KEY)).iter_rows(named=True))


def _draw(nodes: Nodes, map_: Map, threshold: float, side: int, rule: str | None) -> Drawing:
    leaves = Nodes(*(column[nodes.is_leaf] for column in nodes))
    people = prorate(leaves.boxes, leaves.people, side)
    people_variance = prorate(leaves.boxes, leaves.people_variance, side, power=2)
    low, width = map_["low"], map_["high"] - map_["low"]

    if map_["kind"] == "crowd":
        known = _reaches(_inhabited(leaves, map_), side)
        # A published cell's people may lie on either side of an edge that cuts it.
        straddling = np.subtract(*(prorate(leaves.boxes, leaves.people.clip(0), side, power) for power in (1, 2)))
        estimate, error = np.maximum(people, 0), np.sqrt(people_variance + straddling.clip(0))
        above = estimate >= threshold
    elif rule or map_["method"] == "tree":
        above, known = vote(nodes, (threshold - low) / width, side, rule or "two")
        if map_["kind"] == "topic":
            known &= _reaches(_inhabited(leaves, map_), side)
        total = prorate(leaves.boxes, leaves.total, side)
        total_variance = prorate(leaves.boxes, leaves.total_variance, side, power=2)
        count = np.where(people > 0, people, np.nan)
        _, variance = ratio_moments(count, people_variance, total, total_variance)
        estimate, error = low + width * np.clip(total / count, 0, 1), width * np.sqrt(variance)
    else:
        known, mean, sd = _smoothed(leaves, _inhabited(leaves, map_), side)
        estimate, error = low + width * mean, width * sd
        above = estimate >= threshold
    estimate, error = (np.where(known, values, np.nan) for values in (estimate, error))
    return Drawing(map_, threshold, (known * (1 + above)).astype(np.uint8), estimate, error, people, leaves)


def _inhabited(leaves: Nodes, map_: Map) -> np.ndarray:
    """A cell of authors must stand out from the noise by itself. A sensor's field carries over to sparse neighbours."""
    people, noise_sd = _as_grid(leaves, leaves.people), leaves.people_variance[0] ** 0.5
    return (
        inhabited(people, noise_sd) if map_["kind"] == "sensor" else people >= noise_threshold(people.size) * noise_sd
    )


def _smoothed(leaves: Nodes, known: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    people, total = _as_grid(leaves, leaves.people), _as_grid(leaves, leaves.total)
    if not known.any():
        return np.zeros((side, side), bool), np.zeros((side, side)), np.zeros((side, side))
    return _reaches(known, side), *smooth(people, total, leaves.total_variance[0], known, side)


def _as_grid(leaves: Nodes, values: np.ndarray) -> np.ndarray:
    return values.reshape(len(np.unique(leaves.boxes[:, 1])), -1)


def _reaches(known: np.ndarray, side: int) -> np.ndarray:
    """The recipient's cells that lie mostly in inhabited cells, or hold the centre of one."""
    up, across = (even_shares(side, size) for size in known.shape)
    reached = up @ known @ across.T >= 0.5
    reached[
        tuple(((at + 0.5) * side / size).astype(int) for at, size in zip(known.nonzero(), known.shape, strict=True))
    ] = True
    return reached
