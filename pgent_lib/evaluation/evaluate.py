"""Hide some geotags, run the real stages without them, and score the matchers, their rivals and the mechanisms."""

from typing import NamedTuple

import polars as pl

from pgent_lib.evaluation import metrics, schemas
from pgent_lib.evaluation.experiments import changed, vary_privacy, vary_threshold
from pgent_lib.evaluation.rivals import guess_with_rivals
from pgent_lib.evaluation.trial import set_trial
from pgent_lib.events.detection import detect_events
from pgent_lib.matching.geocoding import geocode
from pgent_lib.matching.models import fit_models
from pgent_lib.settings import Settings


class Evaluation(NamedTuple):
    """The frames declared in `schemas`. They hold no text, author or position."""

    scores: pl.DataFrame
    curves: pl.DataFrame
    calibration: pl.DataFrame
    experiments: pl.DataFrame


def evaluate(posts: pl.DataFrame, settings: Settings, *, sweeps: bool = False) -> Evaluation:
    """Evaluate on the latest weeks of the posts. Nothing is released. `sweeps` adds the slow, timed experiments."""
    trial = set_trial(posts, settings)
    events = detect_events(trial.geotags, trial.slots, settings)
    guesses = {}
    for method in ("ranker", "paper"):
        own = changed(settings, "matching", method=method)
        models = fit_models(trial.geotags, trial.weeks, own)
        guesses[method] = geocode(trial.posts, trial.geotags, events, models, trial.slots, own)
    guesses |= guess_with_rivals(trial, settings)

    rows = [
        *vary_threshold(trial, events, settings),
        *vary_privacy(trial, events, guesses[settings.matching.method], settings),
    ]
    if sweeps:
        from pgent_lib.evaluation.sweeps import (
            vary_clustering,
            vary_keyword_share,  # imports scikit-learn
        )

        rows += [*vary_keyword_share(trial, events, settings), *vary_clustering(trial, settings)]

    answer = ["post_id", "lat", "lon", pl.col("confidence").cast(pl.Float64)]
    marked = {method: metrics.mark(trial.questions, own.select(answer)) for method, own in guesses.items()}
    scores, curves, calibration = (
        pl.concat(summarise(method, own) for method, own in marked.items())
        for summarise in (metrics.score, metrics.curve, metrics.calibration)
    )
    return Evaluation(scores, curves, calibration, pl.DataFrame(rows, schemas.EXPERIMENTS, orient="row"))
