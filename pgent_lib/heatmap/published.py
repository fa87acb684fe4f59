"""The two published frames, and the way between them and `Nodes`. They are all that a recipient sees."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from pgent_lib.catalog.heatmaps import HEATMAP_CELLS, HEATMAPS
from pgent_lib.catalog.table import EDGES
from pgent_lib.core import slots
from pgent_lib.core.boxes import Edges, unwrapped
from pgent_lib.heatmap.nodes import Nodes
from pgent_lib.heatmap.series import Series

MAPS, CELLS = HEATMAPS.schema(), HEATMAP_CELLS.schema()
KEY = {name: MAPS[name] for name in HEATMAPS.key}
Map = Mapping[str, Any]  # a row of MAPS


class Release(NamedTuple):
    maps: pl.DataFrame
    cells: pl.DataFrame


def to_release(nodes: list[Nodes], periods: list[range], series: Series, zone: str) -> Release:
    stated = series.model_dump() | dict(zip([*EDGES, "low", "high"], series.bbox + series.range, strict=True))
    stated |= {"dates_stated": series.dates_stated, "kind": "sensor"} | dict.fromkeys(
        ("topic", "sensitivity", "partial")
    )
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
    """Across the antimeridian its east runs past 180, as the cells' longitudes do."""
    return unwrapped((map_["west"], map_["south"], map_["east"], map_["north"]))


def _extent(map_: Map) -> tuple[np.ndarray, np.ndarray]:
    west, south, east, north = box_of(map_)
    return np.tile([west, south], 2), np.tile([east - west, north - south], 2)
