"""The paper's experiments on the threshold and on the privacy mechanisms (its section IV)."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from pgent_lib.core.geometry import HIT_M, distance_m
from pgent_lib.core.posts import week_start
from pgent_lib.evaluation.metrics import mark, precision_and_recall, weigh
from pgent_lib.evaluation.trial import Trial
from pgent_lib.events.slot_events import SlotEvents
from pgent_lib.matching.geocoding import model_of
from pgent_lib.matching.paper import best_events, match_events
from pgent_lib.privacy.alpha_set import draw_from_alpha_sets
from pgent_lib.privacy.labels import simulate_release
from pgent_lib.privacy.menu import choose_menus, menu_size
from pgent_lib.settings import Settings

EPSILONS = (0.01, 0.1, 0.5, 1, 5, 10)
ALPHAS = (0.01, 0.05, 0.1, 0.2, 0.3, 0.5)
THRESHOLD_PERCENTS = (-20, -10, 0, 10, 20)

Row = tuple[str, str, float | None, str, float | None]  # of evaluation_experiments
Outcome = tuple[tuple[str, str, float | None], pl.DataFrame]  # experiment, method and setting, and marked questions


def rows_of(experiment: str, method: str, setting: float | None, results: Mapping[str, float | None]) -> list[Row]:
    return [(experiment, method, setting, metric, value) for metric, value in results.items()]


def changed(settings: Settings, section: str, **values: Any) -> Settings:
    return settings.model_copy(update={section: getattr(settings, section).model_copy(update=values)})


def vary_threshold(trial: Trial, events: SlotEvents, models: pl.DataFrame, settings: Settings) -> Iterator[Outcome]:
    """The paper's matcher with no threshold, and with that of its `models` raised or lowered (its Fig. 7)."""
    paper = changed(settings, "matching", method="paper")
    matches = match_events(trial.questions, trial.geotags, events.clusters, events.vectors, paper)
    weeks = [
        (matches.filter(week_start() == week), np.array(model_of(models, week, paper)["thresholds"]))
        for week in trial.weeks
    ]
    for percent in (None, *THRESHOLD_PERCENTS):
        factor = 0 if percent is None else 1 + percent / 100
        guesses = pl.concat(best_events(own, list(thresholds * factor)) for own, thresholds in weeks)
        yield ("threshold_percent", "paper", percent), mark(trial.questions, guesses.filter("above_threshold"))


def vary_privacy(
    trial: Trial, events: SlotEvents, geocodes: pl.DataFrame, settings: Settings, draws: int
) -> Iterator[Outcome]:
    """What the release and the paper's alpha-set mechanism leave of the same geocodes (its Fig. 4 and 5)."""
    rng, scored = np.random.default_rng(0), geocodes.join(trial.questions, on="post_id", how="semi").sort("post_id")

    def marked(drawn: pl.DataFrame) -> pl.DataFrame:
        paired = drawn.select("post_id", "lat", "lon").join(scored["post_id", "lat", "lon"], on="post_id", how="left")
        moved = distance_m(*map(pl.col, ["lat", "lon", "lat_right", "lon_right"]))
        return mark(trial.questions, paired.select("post_id", "lat", "lon", drawn=True, moved_m=moved))

    for experiment, values in (("epsilon", EPSILONS), ("alpha", ALPHAS)):
        for value in values:
            paper = changed(settings, "paper", **{experiment: value}).paper
            for _ in range(draws):
                yield (experiment, "alpha_set", value), marked(draw_from_alpha_sets(scored, paper, rng))
    posts = trial.posts.filter(pl.col("slot").is_in(trial.slots))
    weakest = changed(settings, "privacy", epsilon=max(EPSILONS))
    longest = choose_menus(trial.geotags, events.clusters, trial.slots, weakest)
    for epsilon in EPSILONS:
        private = changed(settings, "privacy", epsilon=epsilon)
        menus = longest.filter(pl.col("place") <= menu_size(private.privacy))  # places are chosen greedily
        for _ in range(draws):
            yield ("epsilon", "release", epsilon), marked(simulate_release(posts, geocodes, menus, private, rng))


def utility(marked: pl.DataFrame) -> dict[str, float | None]:
    """Precision and recall. For a mechanism, also the share that it drew, and how far it moved their guesses."""
    results = precision_and_recall(marked)
    if "drawn" not in marked:
        return results
    weights, moved = weigh(marked), marked["moved_m"].to_numpy()
    results["drawn"] = weights @ marked["drawn"].is_not_null().to_numpy()
    weights, moved = weights[~np.isnan(moved)], moved[~np.isnan(moved)]
    names = "agreement_500m", "distance_at_70_m", "average_distance_error_m"
    if not len(moved):
        return results | dict.fromkeys(names)
    agreement, average = (np.average(values, weights=weights) for values in (moved <= HIT_M, moved))
    at_70 = np.quantile(moved, 0.7, weights=weights, method="inverted_cdf")
    return results | dict(zip(names, map(float, (agreement, at_70, average)), strict=True))
