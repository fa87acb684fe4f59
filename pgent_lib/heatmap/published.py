"""A noisy grid or tree: as `Nodes` in the unit square with values in [0, 1], and as the two published tables."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from pgent_lib.catalog.heatmaps import HEATMAP_CELLS, HEATMAPS
from pgent_lib.catalog.table import EDGES
from pgent_lib.core import slots
from pgent_lib.core.boxes import Edges, middle, unwrapped, wrapped
from pgent_lib.heatmap.series import Series

MAPS, CELLS = HEATMAPS.schema(), HEATMAP_CELLS.schema()
KEY = {name: MAPS[name] for name in HEATMAPS.key}
Map = Mapping[str, Any]  # a row of MAPS


class Nodes(NamedTuple):
    """One entry for each node. A flat grid is a tree of one level."""

    level: np.ndarray  # from 1
    is_leaf: np.ndarray
    boxes: np.ndarray  # a row of west, south, east and north
    people: np.ndarray
    people_variance: np.ndarray
    total: np.ndarray  # of the values; NaN on a crowd map
    total_variance: np.ndarray


def in_unit_square(lat: np.ndarray, lon: np.ndarray, box: Edges) -> tuple[np.ndarray, np.ndarray]:
    """The points' x and y, where the box runs from 0 to 1."""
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


class Release(NamedTuple):
    maps: pl.DataFrame
    cells: pl.DataFrame


def to_release(nodes: list[Nodes], periods: list[range], series: Series, zone: str) -> Release:
    stated = series.model_dump() | dict(zip([*EDGES, "low", "high"], series.bbox + series.range, strict=True))
    stated |= {"dates_stated": series.dates_stated, "kind": "sensor"}
    stated |= dict.fromkeys(("topic", "sensitivity", "partial"))
    maps = [stated | {"slot": slots.name_of(p.start, zone), "until": slots.name_of(p.stop, zone)} for p in periods]
    described = pl.DataFrame([[map_[column] for column in MAPS] for map_ in maps], MAPS, orient="row")
    if not maps:
        return Release(described, CELLS.to_frame())
    cells = [to_cells(own, stated) for own in nodes]
    keys = described.select(list(KEY))[np.repeat(np.arange(len(maps)), [len(own.level) for own in nodes])]
    columns = {name: np.concatenate([part[name] for part in cells]) for name in cells[0]}
    return Release(described, keys.hstack(pl.DataFrame(columns, nan_to_null=True)).cast(CELLS))


def to_cells(nodes: Nodes, map_: Map) -> dict[str, np.ndarray]:
    """The columns of CELLS after the key: degrees and the user's units, so that a mean is value_sum / people."""
    low, width = map_["low"], map_["high"] - map_["low"]
    return {
        "level": nodes.level,
        "is_leaf": nodes.is_leaf,
        **in_degrees(nodes.boxes, map_),
        "people": nodes.people,
        "people_se": np.sqrt(nodes.people_variance),
        "value_sum": low * nodes.people + width * nodes.total,
        "excess_se": width * np.sqrt(nodes.total_variance),
    }


def to_nodes(cells: pl.DataFrame, map_: Map) -> Nodes:
    corner, size = _extent(map_)
    low, width = map_["low"], map_["high"] - map_["low"]
    cells = cells.sort("level", "south", "west")
    people, people_se, value_sum, excess_se = cells.select("people", "people_se", "value_sum", "excess_se").to_numpy().T
    return Nodes(
        level=cells["level"].to_numpy(),
        is_leaf=cells["is_leaf"].to_numpy(),
        boxes=(cells.select(EDGES).to_numpy() - corner) / size,
        people=people,
        people_variance=people_se**2,
        total=(value_sum - low * people) / width,
        total_variance=(excess_se / width) ** 2,
    )


def in_degrees(boxes: np.ndarray, map_: Map) -> dict[str, np.ndarray]:
    corner, size = _extent(map_)
    return dict(zip(EDGES, (corner + size * boxes).T, strict=True))


def box_of(map_: Map) -> Edges:
    """The map's box. Across the antimeridian its east runs past 180, as the cells' longitudes do."""
    return unwrapped((map_["west"], map_["south"], map_["east"], map_["north"]))


def _extent(map_: Map) -> tuple[np.ndarray, np.ndarray]:
    west, south, east, north = box_of(map_)
    return np.tile([west, south], 2), np.tile([east - west, north - south], 2)
