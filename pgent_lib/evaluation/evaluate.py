"""Hide some geotags, run the real stages without them, and score the matchers, their rivals and the mechanisms."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from pgent_lib.catalog.evaluation import EXPERIMENTS
from pgent_lib.evaluation import experiments, metrics
from pgent_lib.evaluation.experiments import Outcome, changed
from pgent_lib.evaluation.rivals import guess_with_rivals
from pgent_lib.evaluation.sweeps import vary_clustering, vary_keyword_share
from pgent_lib.evaluation.trial import MAX_QUESTIONS, Trial, set_trials
from pgent_lib.events.slot_events import find_slot_events
from pgent_lib.matching.geocoding import fit_models, geocode
from pgent_lib.settings import Settings

MAX_DRAWS = 3  # of each mechanism, pooled where there are few questions
_METHODS = "methods"  # the experiment that varies nothing


class Evaluation(NamedTuple):
    """The rows of the evaluation tables. They hold no text, author or position."""

    scores: pl.DataFrame
    curves: pl.DataFrame
    calibration: pl.DataFrame
    experiments: pl.DataFrame


def evaluate(
    posts: pl.DataFrame,
    settings: Settings,
    places: pl.DataFrame | None = None,
    *,
    more_strangers: int = 0,
    sweeps: bool = False,
) -> Evaluation:
    """Evaluate on the latest weeks of the posts. Nothing is released. `sweeps` adds the slow, timed experiments."""
    trials = set_trials(posts, settings, places, more_strangers)
    draws = max(min(MAX_QUESTIONS // len(trials[0].questions), MAX_DRAWS) // len(trials), 1)
    pooled = defaultdict(list)
    for trial in trials:
        for key, marked in _outcomes(trial, places, settings, draws):
            pooled[key].append(marked)

    methods, rows = {}, []
    for (experiment, method, setting), parts in pooled.items():
        if experiment == _METHODS:
            methods[method] = pl.concat(parts)
        else:
            rows += experiments.rows_of(experiment, method, setting, experiments.utility(pl.concat(parts)))
    if sweeps:
        rows += [*vary_keyword_share(trials[0], settings), *vary_clustering(trials[0], settings)]
    scores, curves, calibration = (
        pl.concat(summarise(method, marked) for method, marked in methods.items())
        for summarise in (metrics.score, metrics.curve, metrics.calibration)
    )
    return Evaluation(scores, curves, calibration, pl.DataFrame(rows, EXPERIMENTS.schema(), orient="row"))


def _outcomes(trial: Trial, places: pl.DataFrame | None, settings: Settings, draws: int) -> Iterator[Outcome]:
    events, guesses, models = find_slot_events(trial.geotags, trial.slots, settings), {}, {}
    for method in ("ranker", "paper"):
        own = changed(changed(settings, "matching", method=method), "paper", threshold_percent=0)
        models[method] = fit_models(trial.geotags, trial.weeks, own, places)
        guesses[method] = geocode(trial.posts, trial.geotags, events, models[method], trial.slots, own, places)
    for method, answers in (guesses | guess_with_rivals(trial, settings)).items():
        answers = answers.select("post_id", "lat", "lon", pl.col("confidence").cast(pl.Float64))
        yield (_METHODS, method, None), metrics.mark(trial.questions, answers)
    yield from experiments.vary_threshold(trial, events, models["paper"], settings)
    yield from experiments.vary_privacy(trial, events, guesses[settings.matching.method], settings, draws)
