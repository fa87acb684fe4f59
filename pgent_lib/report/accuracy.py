"""An evaluation as the page shows it."""

from typing import Any

import polars as pl

from pgent_lib.report.content import Evaluation
from pgent_lib.report.packing import Packed, pack_columns

METHODS = {"paper": "paper's matcher"}
GROUPS = {"all": "All authors", "strangers": "Authors with no geotag", "returning": "Authors with other geotags"}


def name_of(method: str) -> str:
    return METHODS.get(method, method.replace("_", " "))


def hit_rates(evaluation: Evaluation, method: str) -> dict[str, dict[str, Any]]:
    """The method's share within 500 m, with its interval and sample, for each group of authors."""
    rows = evaluation.scores.filter(method=method, metric="hit_500m").drop_nulls("value")
    return {row["author_group"]: row | {"label": GROUPS.get(row["author_group"])} for row in rows.to_dicts()}


def comparison(evaluation: Evaluation) -> list[dict[str, Any]]:
    """A row for each method, best first: its hit rate with the interval, and its other metrics by name."""
    scores = evaluation.scores.filter(author_group="all")
    rates = scores.filter(metric="hit_500m").select("method", "low", "high")
    rows = scores.pivot("metric", index="method", values="value").join(rates, on="method")
    return sorted(rows.to_dicts(), key=lambda row: -(row["hit_500m"] or 0))


def pack_charts(evaluation: Evaluation, method: str) -> Packed | None:
    curve = evaluation.curves.filter(pl.col("precision") > 0, method=method).sort("confidence", descending=True)
    if curve.is_empty():
        return None
    # The paper's scores are not probabilities, so they promise nothing that calibration could check.
    bins = evaluation.calibration.filter(pl.col("method") != "paper", method=method).sort("bin")
    noise = evaluation.experiments.filter(experiment="epsilon", method="release").drop_nulls().sort("setting")
    return {
        "curve": pack_columns(curve.select("confidence", "precision", coverage=pl.col("recall") / pl.col("precision"))),
        "calibration": pack_columns(bins.select("confidence", "hit_rate")),
        "noise": pack_columns(noise.select("setting", "metric", "value")),
    }
