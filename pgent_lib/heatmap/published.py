"""The two published frames, and the way between them and `Nodes`. They are all that a recipient sees."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from pgent_lib.heatmap.nodes import Nodes

KEY = {"name": pl.String(), "period": pl.String(), "slot": pl.Datetime("us")}
EDGES = ["west", "south", "east", "north"]
MAPS = pl.Schema(
    KEY
    | {"until": pl.Datetime("us"), "dates_stated": pl.Boolean()}
    | dict.fromkeys(["kind", "topic", "method"], pl.String())
    | dict.fromkeys([*EDGES, "low", "high", "epsilon"], pl.Float64())
)
CELLS = pl.Schema(
    KEY
    | {"level": pl.Int32(), "is_leaf": pl.Boolean()}
    | dict.fromkeys([*EDGES, "people", "people_se", "value_sum", "excess_se"], pl.Float64())
)
Map = Mapping[str, Any]  # a row of MAPS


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


def _extent(map_: Map) -> tuple[np.ndarray, np.ndarray]:
    west, south, east, north = (map_[edge] for edge in EDGES)
    return np.tile([west, south], 2), np.tile([east - west, north - south], 2)
