"""How good a set of guesses is. Precision is hits over answers, and recall is hits over all posts."""

import numpy as np
import polars as pl

from pgent_lib.core.geometry import HIT_M, distance_m
from pgent_lib.evaluation import schemas

RESAMPLES = 200
CURVE_POINTS = 100
BINS = 10
_GROUPS = {"all": pl.lit(True), "strangers": pl.col("stranger"), "returning": ~pl.col("stranger")}
_BIN = (pl.col("confidence") * BINS).floor().clip(0, BINS - 1).cast(pl.Int32).alias("bin")


def mark(questions: pl.DataFrame, guesses: pl.DataFrame) -> pl.DataFrame:
    """Each question with its guess's columns, `error_m` (null without an answer) and `hit`."""
    truth = questions.select("post_id", "user_id", "stranger", "true_lat", "true_lon")
    return (
        truth.join(guesses, on="post_id", how="left", maintain_order="left")
        .with_columns(error_m=distance_m(*map(pl.col, ["true_lat", "true_lon", "lat", "lon"])))
        .with_columns(hit=(pl.col("error_m") <= HIT_M).fill_null(False))
    )


def precision_and_recall(marked: pl.DataFrame) -> dict[str, float | None]:
    hits, answers = int(marked["hit"].sum()), marked["error_m"].count()
    return {
        "precision": hits / answers if answers else None,
        "recall": hits / len(marked),
        "f1": 2 * hits / (answers + len(marked)),
    }


def score(method: str, marked: pl.DataFrame) -> pl.DataFrame:
    """Every metric for each group of authors, with a 95% interval from resampling whole authors."""
    rows = []
    for group, belongs in _GROUPS.items():
        posts = marked.filter(belongs)
        if posts.is_empty():
            continue
        authors, author = np.unique(posts["user_id"].rank("dense").to_numpy(), return_inverse=True)
        draws = np.random.default_rng(0).multinomial(len(authors), np.full(len(authors), 1 / len(authors)), RESAMPLES)
        weights = np.vstack([np.ones(len(authors)), draws])[:, author]
        for metric, values in _measure(posts, weights).items():
            resampled = values[1:][~np.isnan(values[1:])]
            low, high = np.quantile(resampled, [0.025, 0.975]) if len(resampled) else (np.nan, np.nan)
            rows.append((method, group, metric, values[0], low, high, len(posts)))
    return pl.DataFrame(rows, schemas.SCORES, orient="row").fill_nan(None)


@np.errstate(invalid="ignore", divide="ignore")
def _measure(posts: pl.DataFrame, weights: np.ndarray) -> dict[str, np.ndarray]:
    """Each metric for each row of weights on the posts. NaN where it needs an answer and there is none."""
    total = weights.sum(axis=1)
    answers = posts.with_row_index().drop_nulls("error_m").sort("confidence", descending=True, maintain_order=True)
    weights = weights[:, answers["index"].to_numpy()]
    hit, error, confidence = (answers[name].to_numpy() for name in ("hit", "error_m", "confidence"))
    hits, answered = weights @ hit, weights.sum(axis=1)

    ends = np.flatnonzero(np.diff(confidence, append=-np.inf))  # a threshold cannot part equal confidences
    hits_above, answers_above = (np.cumsum(part, axis=1)[:, ends] for part in (weights * hit, weights))
    closest_first = np.argsort(error)
    below_median = (np.cumsum(weights[:, closest_first], axis=1) < answered[:, None] / 2).sum(axis=1)
    in_bin = answers.select(_BIN).to_numpy() == np.arange(BINS)

    def recall_at(precision: float) -> np.ndarray:
        return hits_above.max(axis=1, where=hits_above >= precision * answers_above, initial=0) / total

    return {
        "hit_500m": hits / total,
        "hit_1km": weights @ (error <= 1000) / total,
        "answered": answered / total,
        "precision": hits / answered,
        "f1": 2 * hits / (answered + total),
        "median_error_m": np.where(answered > 0, np.append(error[closest_first], np.nan)[below_median], np.nan),
        "recall_at_73": recall_at(0.73),
        "recall_at_92": recall_at(0.92),
        "calibration_error": np.abs((weights * (hit - confidence)) @ in_bin).sum(axis=1) / answered,
    }


def curve(method: str, marked: pl.DataFrame) -> pl.DataFrame:
    """Precision and recall as the threshold on confidence falls."""
    hits, answers = pl.col("hits").cum_sum(), pl.col("answers").cum_sum()
    return (
        marked.drop_nulls("error_m")
        .group_by("confidence")
        .agg(hits=pl.col("hit").sum(), answers=pl.len())
        .sort("confidence", descending=True)
        .with_columns(method=pl.lit(method), precision=hits / answers, recall=hits / len(marked))
        .filter((answers * CURVE_POINTS / pl.col("answers").sum()).ceil().is_last_distinct())
        .select(schemas.CURVES.names())
        .cast(schemas.CURVES)
    )


def calibration(method: str, marked: pl.DataFrame) -> pl.DataFrame:
    """The hit rate beside the mean confidence, in tenths of confidence."""
    answers = marked.drop_nulls("error_m").with_columns(_BIN).sort("bin", maintain_order=True)
    rows = [
        (method, tenth, part["confidence"].to_numpy().mean(), part["hit"].mean(), len(part))
        for (tenth,), part in answers.partition_by("bin", as_dict=True).items()
    ]
    return pl.DataFrame(rows, schemas.CALIBRATION, orient="row")
