"""Accuracy metrics with their intervals, and what a test supports saying about them.

Precision is hits over answers, and recall is hits over all posts.
Strangers and returning authors weigh as they do among the posts to place, not as they do among the test posts.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from pgent_lib.catalog.evaluation import CALIBRATION, CURVES, SCORES
from pgent_lib.core.geometry import HIT_M, distance_m

RESAMPLES = 200
Z_95 = 1.96
BINS = 10
_ROUNDING = 1e-9  # of sums of weights
_GROUPS = {"all": pl.lit(True), "strangers": pl.col("stranger"), "returning": ~pl.col("stranger")}
_SHARES = "hit_500m", "hit_1km", "answered", "precision"
_OF_ANSWERS = "precision", "median_error_m", "calibration_error"
_BIN = (pl.col("confidence") * BINS).floor().clip(0, BINS - 1).cast(pl.Int32).alias("bin")
MIN_AUTHORS = 50  # of a group that matters
MIN_SHARE = 0.2  # of the posts to place, for a group to matter
MAX_INTERVAL = 0.2  # a share with a wider interval is given as that interval alone
_GROUP_NAMES = {"strangers": "authors with no geotag", "returning": "authors who geotag"}


class Evaluation(NamedTuple):
    """The rows of the evaluation tables. They hold no text, author or position."""

    scores: pl.DataFrame
    curves: pl.DataFrame
    calibration: pl.DataFrame
    experiments: pl.DataFrame


def with_errors(test_posts: pl.DataFrame, guesses: pl.DataFrame) -> pl.DataFrame:
    """Join each test post to its guess, and add `error_m` (null without an answer) and `hit`."""
    truth = test_posts.select("post_id", "user_id", "stranger", "share", "true_lat", "true_lon")
    return (
        truth.join(guesses, on="post_id", how="left", maintain_order="left")
        .with_columns(error_m=distance_m(*map(pl.col, ["true_lat", "true_lon", "lat", "lon"])))
        .with_columns(hit=(pl.col("error_m") <= HIT_M).fill_null(False))
    )


def weigh(scored: pl.DataFrame, counts: np.ndarray | None = None) -> np.ndarray:
    """Each post's weight, given how often it counts. The weights of a group of authors add up to its share."""
    stranger, share = scored["stranger"].to_numpy(), scored["share"].to_numpy().clip(min=1e-6)
    counts = np.ones(len(scored)) if counts is None else counts
    strangers, others = ((counts @ group)[..., None] for group in (stranger, ~stranger))
    weights = counts * share / np.where(stranger, strangers, others).clip(min=1)
    return weights / weights.sum(axis=-1, keepdims=True)


def precision_and_recall(scored: pl.DataFrame) -> dict[str, float | None]:
    weights = weigh(scored)
    hits, answers = weights @ scored["hit"].to_numpy(), weights @ scored["error_m"].is_not_null().to_numpy()
    return {"precision": hits / answers if answers else None, "recall": hits, "f1": 2 * hits / (answers + 1)}


def hundredths(confidence: pl.Expr) -> pl.Expr:
    """Rounded down, so that a threshold in hundredths keeps the same posts as it does in SQL."""
    return (confidence * 100 + _ROUNDING).floor()


def interval(share: float, posts: pl.DataFrame, heaviest: float) -> tuple[float, float]:
    """Wilson's 95% interval for a share of weighted posts, taking each author's posts to be right or wrong together.

    Its sample is Kish's effective number of authors. Resampling would give no width where all were right.
    Posts that together weigh less than the test's `heaviest` one could be outvoted by it, so count as under one author.
    """
    weights = np.sort(posts.group_by("user_id").agg(pl.col("weight").sum())["weight"].to_numpy())
    pull = Z_95**2 * max((weights**2).sum(), heaviest**2) / weights.sum() ** 2
    share = min(share, 1)
    margin = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = (share + pull / 2 + np.array([-margin, margin])) / (1 + pull)
    return float(np.clip(low, 0, share)), float(np.clip(high, share, 1))


def score(method: str, scored: pl.DataFrame) -> pl.DataFrame:
    """Every metric for each group of authors, with a 95% interval: Wilson's for a share, else by resampling authors."""
    rows = []
    for group, belongs in _GROUPS.items():
        posts = scored.filter(belongs)
        if posts.is_empty():
            continue
        authors, author = np.unique(posts["user_id"].rank("dense").to_numpy(), return_inverse=True)
        draws = np.random.default_rng(0).multinomial(len(authors), np.full(len(authors), 1 / len(authors)), RESAMPLES)
        weights = weigh(posts, np.vstack([np.ones(len(authors)), draws])[:, author])
        posts = posts.with_columns(weight=weights[0])
        share = 1.0 if group == "all" else posts["share"][0]
        for metric, values in _measure(posts, weights).items():
            sample = posts.drop_nulls("error_m") if metric in _OF_ANSWERS else posts
            if np.isnan(values[0]):
                low = high = np.nan
            elif metric in _SHARES:
                low, high = interval(values[0], sample, weights[0].max())
            else:
                low, high = np.nanquantile(values[1:], [0.025, 0.975])
            rows.append((method, group, metric, values[0], low, high, len(sample), sample["user_id"].n_unique(), share))
    return pl.DataFrame(rows, SCORES.schema(), orient="row").fill_nan(None)


@np.errstate(invalid="ignore", divide="ignore")
def _measure(posts: pl.DataFrame, weights: np.ndarray) -> dict[str, np.ndarray]:
    """Each metric for each row of weights, which add up to 1. NaN where it needs an answer and there is none."""
    answers = posts.with_row_index().drop_nulls("error_m").sort("confidence", descending=True, maintain_order=True)
    weights = weights[:, answers["index"].to_numpy()]
    hit, error, confidence = (answers[name].to_numpy() for name in ("hit", "error_m", "confidence"))
    hits, answered = weights @ hit, weights.sum(axis=1)

    ends = np.flatnonzero(np.diff(confidence, append=-np.inf))  # a threshold cannot part equal confidences
    hits_above, answers_above = (np.cumsum(part, axis=1)[:, ends] for part in (weights * hit, weights))
    closest_first = np.argsort(error)
    below_median = (np.cumsum(weights[:, closest_first], axis=1) < answered[:, None] / 2 - _ROUNDING).sum(axis=1)
    in_bin = answers.select(_BIN).to_numpy() == np.arange(BINS)

    def recall_at(precision: float) -> np.ndarray:
        return hits_above.max(axis=1, where=hits_above >= (precision - _ROUNDING) * answers_above, initial=0)

    return {
        "hit_500m": hits,
        "hit_1km": weights @ (error <= 1000),
        "answered": answered,
        "precision": hits / answered,
        "f1": 2 * hits / (answered + 1),
        "median_error_m": np.where(answered > 0, np.append(error[closest_first], np.nan)[below_median], np.nan),
        "recall_at_73": recall_at(0.73),
        "recall_at_92": recall_at(0.92),
        "calibration_error": np.abs((weights * (hit - confidence)) @ in_bin).sum(axis=1) / answered,
    }


def curve(method: str, scored: pl.DataFrame) -> pl.DataFrame:
    """Precision, with its interval and sample, and recall as the threshold on confidence falls in hundredths."""
    answers, rows = _answers(scored).with_columns((hundredths(pl.col("confidence")) / 100).round(2)), []
    heaviest = weigh(scored).max()
    for threshold in answers["confidence"].unique().sort(descending=True):
        kept = answers.filter(pl.col("confidence") >= threshold)
        recall, coverage = (min(float(part["weight"].sum()), 1) for part in (kept.filter("hit"), kept))
        precision, sample = min(recall / coverage, 1), (len(kept), kept["user_id"].n_unique())
        rows.append((method, threshold, precision, recall, coverage, *sample, *interval(precision, kept, heaviest)))
    return pl.DataFrame(rows, CURVES.schema(), orient="row")


def calibration(method: str, scored: pl.DataFrame) -> pl.DataFrame:
    """The hit rate beside the mean confidence, in tenths of confidence."""
    answers = _answers(scored).with_columns(_BIN).sort("bin", maintain_order=True)
    rows = [
        (method, tenth, *np.average(part["confidence", "hit"], 0, part["weight"].to_numpy()).clip(0, 1), len(part))
        for (tenth,), part in answers.partition_by("bin", as_dict=True).items()
    ]
    return pl.DataFrame(rows, CALIBRATION.schema(), orient="row")


def _answers(scored: pl.DataFrame) -> pl.DataFrame:
    return scored.with_columns(weight=weigh(scored)).drop_nulls("error_m")


def hit_rates(scores: pl.DataFrame, method: str) -> dict[str, dict]:
    """The row of each group of authors."""
    rows = scores.filter(method=method, metric="hit_500m").iter_rows(named=True)
    return {row["author_group"]: row for row in rows}


def stranger_share(scores: pl.DataFrame) -> float:
    """Of the posts to place, the share whose author has no geotag."""
    shares = dict(scores.select("author_group", "share").rows())
    return shares["strangers"] if "strangers" in shares else 1 - shares["returning"]


def warning_about(scores: pl.DataFrame, method: str) -> str | None:
    """A sentence that says why the figures are too rough to rely on, if they are."""
    rates, strangers = hit_rates(scores, method), stranger_share(scores)
    for (group, who), share in zip(_GROUP_NAMES.items(), (strangers, 1 - strangers), strict=True):
        authors = rates[group]["authors"] if group in rates else 0
        if share >= MIN_SHARE and authors < MIN_AUTHORS:
            return (
                f"Too few geotags to tell: {who} wrote {share:.1%} of the posts to place, and only {authors} "
                "authors could stand in for them. The hit rate may be far off."
            )
    return None


def confidence_for(curves: pl.DataFrame, method: str, precision: float) -> dict | None:
    """The row of the lowest threshold whose whole interval reaches this precision, or None if the test has none."""
    return _lowest_threshold(curves.filter(pl.col("low") >= precision, method=method))


def precision_at(curves: pl.DataFrame, method: str, threshold: float) -> dict | None:
    """The row of the guesses with at least this confidence, or None if the test had none."""
    return _lowest_threshold(curves.filter(pl.col("confidence") >= threshold, method=method))


def _lowest_threshold(curve: pl.DataFrame) -> dict | None:
    """The lowest threshold's row, with its precision as `value`. Older rows, with no interval, are skipped."""
    rows = curve.drop_nulls("low").sort("confidence").rename({"precision": "value", "answers": "posts"})
    return rows.row(0, named=True) if len(rows) else None


def percent(share: float | None) -> str:
    return "–" if share is None else "over 99%" if 0.995 <= share < 1 else f"{share:.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def quoted(row: dict) -> str:
    """A share as a percentage, or as a range where the test cannot pin it down."""
    return _range(row) if row["high"] - row["low"] > MAX_INTERVAL else percent(row["value"])


def sample(row: dict) -> str:
    """A share's interval and sample, in words. Version 0.1.0 stored no number of authors."""
    authors = f" by {counted(row['authors'], 'author')}" if row["authors"] else ""
    interval = "a 95% interval" if quoted(row) == _range(row) else f"95% interval {_range(row)}"
    return f"{interval}, from {counted(row['posts'], 'post')}{authors}"


def _range(row: dict) -> str:
    return f"{row['low']:.0%} to {row['high']:.0%}"
