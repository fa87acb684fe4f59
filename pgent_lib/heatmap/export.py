"""Drawings as rows with shapes."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

import numpy as np
import polars as pl
import shapely

from pgent_lib.catalog.table import EDGES
from pgent_lib.core.boxes import Edges, wrapped
from pgent_lib.export.layers import Layer, Shapes
from pgent_lib.heatmap.nodes import lattice
from pgent_lib.heatmap.published import KEY, box_of, in_degrees
from pgent_lib.heatmap.recipient import VERDICTS, Drawing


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
