"""The city, divided into spots that are centred on its busy places."""

import itertools

import numpy as np
import polars as pl

_ROW = 2**32
_AROUND = [row * _ROW + column for row, column in itertools.product((-1, 0, 1), repeat=2)]


def number_spots(posts: pl.DataFrame, width_m: float) -> pl.Series:
    """Each post's `spot`. From the busiest down, a square that is still free takes the free ones of its eight."""
    row, column = ((pl.col(axis) * 3 // width_m).cast(pl.Int64) for axis in ("y", "x"))
    posts = posts.select("author", square=row * _ROW + column)
    busiest = posts.group_by("square").agg(pl.col("author").n_unique()).sort(-pl.col("author").cast(int), "square")
    spot_of: dict[int, int] = {}
    for spot, square in enumerate(busiest["square"].to_list()):
        if square not in spot_of:
            for step in _AROUND:
                spot_of.setdefault(square + step, spot)
    squares, spots = (np.fromiter(numbers, np.int64) for numbers in (spot_of, spot_of.values()))
    return posts["square"].replace_strict(squares, spots, return_dtype=pl.Int64).alias("spot")
