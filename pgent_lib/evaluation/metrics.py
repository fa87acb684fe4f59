"""How good a set of guesses is. Precision is hits over answers, and recall is hits over all posts.

Strangers and returning authors weigh as they do among the posts to place, not as they do among the questions.
"""

import numpy as np
import polars as pl

from pgent_lib.catalog.evaluation import CALIBRATION, CURVES, SCORES
from pgent_lib.core.geometry import HIT_M, distance_m

RESAMPLES = 200
CURVE_POINTS = 100
BINS = 10
_ROUNDING = 1e-9  # of sums of weights
_GROUPS = {"all": pl.lit(True), "strangers": pl.col("stranger"), "returning": ~pl.col("stranger")}
_BIN = (pl.col("confidence") * BINS).floor().clip(0, BINS - 1).cast(pl.Int32).alias("bin")


def mark(questions: pl.DataFrame, guesses: pl.DataFrame) -> pl.DataFrame:
    """Each question with its guess's columns, `error_m` (null without an answer) and `hit`."""
    truth = questions.select("post_id", "user_id", "stranger", "share", "true_lat", "true_lon")
    return (
        truth.join(guesses, on="post_id", how="left", maintain_order="left")
        .with_columns(error_m=distance_m(*map(pl.col, ["true_lat", "true_lon", "lat", "lon"])))
        .with_columns(hit=(pl.col("error_m") <= HIT_M).fill_null(False))
    )


def weigh(marked: pl.DataFrame, counts: np.ndarray | None = None) -> np.ndarray:
    """Each post's weight, given how often it counts. The weights of a group of authors add up to its share."""
    stranger, share = marked["stranger"].to_numpy(), marked["share"].to_numpy().clip(min=1e-6)
    counts = np.ones(len(marked)) if counts is None else counts
    strangers, others = ((counts @ group)[..., None] for group in (stranger, ~stranger))
    weights = counts * share / np.where(stranger, strangers, others).clip(min=1)
    return weights / weights.sum(axis=-1, keepdims=True)


def precision_and_recall(marked: pl.DataFrame) -> dict[str, float | None]:
    weights = weigh(marked)
    hits, answers = weights @ marked["hit"].to_numpy(), weights @ marked["error_m"].is_not_null().to_numpy()
    return {"precision": hits / answers if answers else None, "recall": hits, "f1": 2 * hits / (answers + 1)}


def score(method: str, marked: pl.DataFrame) -> pl.DataFrame:
    """Every metric for each group of authors, with a 95% interval from resampling whole authors."""
    rows = []
    for group, belongs in _GROUPS.items():
        posts = marked.filter(belongs)
        if posts.is_empty():
            continue
        authors, author = np.unique(posts["user_id"].rank("dense").to_numpy(), return_inverse=True)
        draws = np.random.default_rng(0).multinomial(len(authors), np.full(len(authors), 1 / len(authors)), RESAMPLES)
        weights = weigh(posts, np.vstack([np.ones(len(authors)), draws])[:, author])
        share = 1.0 if group == "all" else posts["share"][0]
        for metric, values in _measure(posts, weights).items():
            resampled = values[1:][~np.isnan(values[1:])]
            low, high = np.quantile(resampled, [0.025, 0.975]) if len(resampled) else (np.nan, np.nan)
            rows.append((method, group, metric, values[0], low, high, len(posts), len(authors), share))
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


def curve(method: str, marked: pl.DataFrame) -> pl.DataFrame:
    """Precision and recall as the threshold on confidence falls."""
    answers = _answers(marked).sort("confidence", descending=True, maintain_order=True)
    weight, count = pl.col("weight"), pl.col("answers")
    return (
        answers.with_columns(recall=(weight * pl.col("hit")).cum_sum(), coverage=weight.cum_sum())
        .with_row_index("answers", offset=1)
        .filter(pl.col("confidence").is_last_distinct())
        .filter((count * CURVE_POINTS / count.max()).ceil().is_last_distinct())
        .with_columns(method=pl.lit(method), precision=pl.col("recall") / pl.col("coverage"))
        .with_columns(pl.col("precision", "recall", "coverage").clip(0, 1))
        .select(CURVES.names)
        .cast(CURVES.schema())
    )


def calibration(method: str, marked: pl.DataFrame) -> pl.DataFrame:
    """The hit rate beside the mean confidence, in tenths of confidence."""
    answers = _answers(marked).with_columns(_BIN).sort("bin", maintain_order=True)
    rows = [
        (method, tenth, *np.average(part["confidence", "hit"], 0, part["weight"].to_numpy()).clip(0, 1), len(part))
        for (tenth,), part in answers.partition_by("bin", as_dict=True).items()
    ]
    return pl.DataFrame(rows, CALIBRATION.schema(), orient="row")


def _answers(marked: pl.DataFrame) -> pl.DataFrame:
    return marked.with_columns(weight=weigh(marked)).drop_nulls("error_m")
