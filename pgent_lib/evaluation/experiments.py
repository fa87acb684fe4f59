"""The paper's experiments on the threshold and on the privacy mechanisms (its section IV)."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from pgent_lib.core.geometry import HIT_M, distance_m
from pgent_lib.core.posts import week_start
from pgent_lib.evaluation.metrics import mark, precision_and_recall
from pgent_lib.evaluation.trial import MAX_QUESTIONS, Trial
from pgent_lib.events.detection import Events
from pgent_lib.matching.paper import best_events, dynamic_thresholds, match_events
from pgent_lib.privacy.alpha_set import draw_from_alpha_sets
from pgent_lib.privacy.labels import simulate_release
from pgent_lib.privacy.menu import choose_menus, menu_size
from pgent_lib.settings import Settings

EPSILONS = (0.01, 0.1, 0.5, 1, 5, 10)
ALPHAS = (0.01, 0.05, 0.1, 0.2, 0.3, 0.5)
THRESHOLD_PERCENTS = (-20, -10, 0, 10, 20)
MAX_DRAWS = 3  # of each mechanism, pooled where there are few questions

Row = tuple[str, str, float | None, str, float | None]  # of schemas.EXPERIMENTS


def rows_of(experiment: str, method: str, setting: float | None, results: Mapping[str, float | None]) -> list[Row]:
    return [(experiment, method, setting, metric, value) for metric, value in results.items()]


def changed(settings: Settings, section: str, **values: Any) -> Settings:
    return settings.model_copy(update={section: getattr(settings, section).model_copy(update=values)})


def vary_threshold(trial: Trial, events: Events, settings: Settings) -> Iterator[Row]:
    """The paper's matcher with no threshold, and with the dynamic one raised or lowered (its Fig. 7)."""
    matches = match_events(trial.questions, trial.geotags, events.clusters, events.vectors, settings)
    exact = changed(settings, "paper", threshold_percent=0)
    weeks = [
        (matches.filter(week_start() == week), np.array(dynamic_thresholds(trial.geotags, week, exact)))
        for week in trial.weeks
    ]
    for percent in (None, *THRESHOLD_PERCENTS):
        factor = 0 if percent is None else 1 + percent / 100
        guesses = pl.concat(best_events(own, list(thresholds * factor)) for own, thresholds in weeks)
        marked = mark(trial.questions, guesses.filter("above_threshold"))
        yield from rows_of("threshold_percent", "paper", percent, precision_and_recall(marked))


def vary_privacy(trial: Trial, events: Events, geocodes: pl.DataFrame, settings: Settings) -> Iterator[Row]:
    """What the release and the paper's alpha-set mechanism leave of the same geocodes (its Fig. 4 and 5)."""
    rng, repeats = np.random.default_rng(0), range(min(MAX_QUESTIONS // len(trial.questions), MAX_DRAWS))
    scored = geocodes.join(trial.questions, on="post_id", how="semi").sort("post_id")
    for experiment, values in (("epsilon", EPSILONS), ("alpha", ALPHAS)):
        for value in values:
            paper = changed(settings, "paper", **{experiment: value}).paper
            draws = [draw_from_alpha_sets(scored, paper, rng) for _ in repeats]
            yield from rows_of(experiment, "alpha_set", value, _utility(trial, scored, draws))
    posts = trial.posts.filter(pl.col("slot").is_in(trial.slots))
    weakest = changed(settings, "privacy", epsilon=max(EPSILONS))
    longest = choose_menus(trial.geotags, events.clusters, trial.slots, weakest)
    for epsilon in EPSILONS:
        private = changed(settings, "privacy", epsilon=epsilon)
        menus = longest.filter(pl.col("place") <= menu_size(private.privacy))  # places are chosen greedily
        draws = [simulate_release(posts, geocodes, menus, private, rng) for _ in repeats]
        yield from rows_of("epsilon", "release", epsilon, _utility(trial, scored, draws))


def _utility(trial: Trial, geocodes: pl.DataFrame, draws: list[pl.DataFrame]) -> dict[str, float | None]:
    """Precision and recall against the truth, and how far the drawn places lie from the unperturbed guesses."""
    marked = pl.concat(mark(trial.questions, draw.select("post_id", "lat", "lon")) for draw in draws)
    paired = marked.drop_nulls("lat").join(geocodes.select("post_id", "lat", "lon"), on="post_id")
    moved = paired.select(distance_m(*map(pl.col, ["lat", "lon", "lat_right", "lon_right"]))).to_series().sort()
    distances = moved.to_frame("moved").select(
        agreement_500m=(pl.col("moved") <= HIT_M).mean(),
        distance_at_70_m=pl.col("moved").quantile(0.7, "higher"),
        average_distance_error_m=pl.col("moved").mean(),
    )
    return precision_and_recall(marked) | distances.row(0, named=True)
