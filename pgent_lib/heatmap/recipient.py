"""Estimate each cell of a recipient's grid from the published frames, by smoothing or votes. It costs no privacy."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl
import shapely
from scipy.special import ndtr
from threadpoolctl import ThreadpoolController

from pgent_lib.catalog.table import EDGES
from pgent_lib.core.boxes import Edges, wrapped
from pgent_lib.core.errors import PgentError
from pgent_lib.export import Layer, Shapes
from pgent_lib.heatmap.published import KEY, Map, Nodes, box_of, even_shares, in_degrees, lattice, shares, to_nodes
from pgent_lib.heatmap.smoothing import inhabited, smooth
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
    """Mark the cells whose count stands out from the noise. On a sensor map, busy neighbours lower the bar."""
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
    centres = (((at + 0.5) * side / size).astype(int) for at, size in zip(known.nonzero(), known.shape, strict=True))
    reached[tuple(centres)] = True
    return reached


def vote(nodes: Nodes, threshold: float, side: int, rule: str) -> tuple[np.ndarray, np.ndarray]:
    """The paper's recipient: whether each cell is above the threshold, and whether any node voted on it.

    A node's vote counts for the share of the cell that it covers, so a level casts one vote however many of its nodes
    meet there. A node that seems to hold less than one person abstains.
    """
    voters = Nodes(*(column[nodes.people >= 1] for column in nodes))
    area = np.prod(voters.boxes[:, 2:] - voters.boxes[:, :2], axis=1) * side**2  # in cells
    positive = voters.total / voters.people >= threshold
    weight = area * confidence(voters, threshold) if rule == "weighted" else area
    ayes, cast = (prorate(voters.boxes, votes, side) for votes in (weight * positive, weight))
    # "one" and "two" round a count of votes to the nearest whole. A tie is no majority, however its shares round.
    return ayes > {"one": 0.5, "two": 1.5}.get(rule, cast * 0.500001), cast > 0


def confidence(nodes: Nodes, threshold: float) -> np.ndarray:
    """Cantelli's lower bound on the chance that a node's vote is right."""
    mean, variance = ratio_moments(nodes.people, nodes.people_variance, nodes.total, nodes.total_variance)
    return (mean - threshold) ** 2 / (variance + (mean - threshold) ** 2)


def ratio_moments(
    people: np.ndarray, people_variance: np.ndarray, total: np.ndarray, total_variance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of total / people, to second order in independent noise."""
    ratio = total / people
    return ratio * (1 + people_variance / people**2), (total_variance + ratio**2 * people_variance) / people**2


def prorate(boxes: np.ndarray, amounts: np.ndarray, side: int, power: int = 1) -> np.ndarray:
    """Spread each box's amount evenly over its area, and add up by cell. Variances take power 2."""
    across, up = (shares(boxes[:, axis], boxes[:, axis + 2], side) ** power for axis in (0, 1))
    return up.T @ (amounts[:, None] * across)


def to_frame(drawing: Drawing) -> pl.DataFrame:
    """A row for each cell, with its centre."""
    west, south, east, north = _edges(box_of(drawing.map_), len(drawing.verdict))
    numbers = (
        pl.Series(name, getattr(drawing, name).ravel(), nan_to_null=True).round_sig_figs(6)
        for name in ("estimate", "standard_error", "probability_above", "people")
    )
    name, period, slot = (pl.lit(drawing.map_[part], dtype).alias(part) for part, dtype in KEY.items())
    return pl.select(
        slot,
        pl.Series("lat", (south + north) / 2).round(7),
        pl.Series("lon", wrapped((west + east) / 2)).round(7),
        pl.Series("verdict", VERDICTS).gather(drawing.verdict.ravel()),
        *numbers,
        name,
        period,
    ).with_columns(pl.col("probability_above").round(4))


def to_layers(drawings: Iterable[Drawing]) -> Iterator[Layer]:
    for drawing in drawings:
        rows = to_frame(drawing)
        yield Layer(rows, _cells(box_of(drawing.map_), len(drawing.verdict)), pl.int_range(len(rows), eager=True))


@lru_cache(maxsize=1)  # the maps of a series share them
def _cells(box: Edges, side: int) -> Shapes:
    return Shapes("Polygon", lambda: shapely.box(*_edges(box, side)))


def _edges(box: Edges, side: int) -> list[np.ndarray]:
    return list(in_degrees(lattice(side, side), dict(zip(EDGES, box, strict=True))).values())
