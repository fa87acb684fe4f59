"""An evaluation as the page shows it."""

from typing import Any, NamedTuple

import polars as pl

from pgent_lib.evaluation import verdict
from pgent_lib.report.content import Evaluation, Findings
from pgent_lib.report.packing import Packed, pack_columns

PRECISIONS = range(30, 100)  # in percent
METHODS = {
    "ranker": "weighs place names, words and the author's past",
    "paper": "compares a post's words with those of the slot's events",
    "neighbour_vote": "the most similar geotagged posts vote",
    "grid": "the map square whose words are most like the post's",
    "usual_place": "where the author geotagged most",
    "busiest_place": "always the same, busiest square",
    "random_cell": "any square that has a geotag",
}


class Accuracy(NamedTuple):
    rates: dict[str, dict[str, Any]]  # the share within 500 m for each group of authors, with its interval and sample
    confident: dict[str, Any] | None  # the curve's row for the guesses that are as sure as the placed posts
    methods: list[dict[str, Any]]  # best first


def summarise(findings: Findings) -> Accuracy | None:
    scores, method = findings.evaluation.scores.drop_nulls("value"), findings.method
    if "all" not in (rates := verdict.hit_rates(scores, method)):
        return None
    # The paper's matcher has its own threshold, which is not one on confidence.
    least = findings.min_confidence if method == "ranker" else 0
    scores = findings.evaluation.scores.filter(author_group="all")
    intervals = scores.filter(metric="hit_500m").select("method", "low", "high")
    methods = scores.pivot("metric", index="method", values="value").join(intervals, on="method")
    return Accuracy(
        rates,
        verdict.precision_at(findings.evaluation.curves, method, least),
        methods.sort("hit_500m", "method", descending=True, nulls_last=True).to_dicts(),
    )


def pack_charts(evaluation: Evaluation, method: str) -> Packed | None:
    curve = _curve(evaluation, method)
    if curve.is_empty():
        return None
    picks = {percent: verdict.confidence_for(curve, method, percent / 100) for percent in PRECISIONS}
    # The paper's scores are not probabilities, so they promise nothing that calibration could check.
    bins = evaluation.calibration.filter(pl.col("method") != "paper", method=method).sort("bin")
    noise = evaluation.experiments.filter(experiment="epsilon", method="release").drop_nulls().sort("setting")
    return {
        "picks": {
            percent: row | {"tested": f"{verdict.quoted(row)} ({verdict.sample(row)})"}
            for percent, row in picks.items()
            if row
        },
        "curve": pack_columns(curve.select("confidence", "precision", "low", "coverage")),
        "calibration": pack_columns(bins.select("confidence", "hit_rate", "posts")),
        "noise": pack_columns(noise.select("setting", "metric", "value")),
    }


def _curve(evaluation: Evaluation, method: str) -> pl.DataFrame:
    """From sure to unsure. Earlier versions stored no interval, and without one a curve promises nothing."""
    return evaluation.curves.filter(method=method).drop_nulls("low").sort("confidence", descending=True)
