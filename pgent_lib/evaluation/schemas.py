"""The frames of an evaluation."""

import polars as pl

SCORES = pl.Schema(
    {
        "method": pl.String(),
        "author_group": pl.String(),
        "metric": pl.String(),
        "value": pl.Float64(),
        "low": pl.Float64(),
        "high": pl.Float64(),
        "posts": pl.Int32(),
    }
)
CURVES = pl.Schema(
    {"method": pl.String(), "confidence": pl.Float64(), "precision": pl.Float64(), "recall": pl.Float64()}
)
CALIBRATION = pl.Schema(
    {
        "method": pl.String(),
        "bin": pl.Int32(),
        "confidence": pl.Float64(),
        "hit_rate": pl.Float64(),
        "posts": pl.Int32(),
    }
)
EXPERIMENTS = pl.Schema(
    {
        "experiment": pl.String(),
        "method": pl.String(),
        "setting": pl.Float64(),
        "metric": pl.String(),
        "value": pl.Float64(),
    }
)
