"""Geocode posts with the configured matcher, and fit the weekly models that it needs."""

import datetime as dt
import itertools
import json
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from pgent_lib.catalog import geocodes as catalog
from pgent_lib.catalog.geocodes import MATCHER_MODELS
from pgent_lib.core.errors import PgentError
from pgent_lib.core.kernels import in_threads
from pgent_lib.core.posts import in_time_order, slot_number, week_start
from pgent_lib.core.slots import SLOTS_PER_DAY, SLOTS_PER_WEEK, first_of_week, number_of, week_of
from pgent_lib.events.slot_events import SlotEvents
from pgent_lib.filters.geotag_filter import split_by_validity
from pgent_lib.filters.out_of_area import with_stated_location, without_away_posts
from pgent_lib.geoparsing.city.name_matcher import name_matcher_for
from pgent_lib.matching.paper import best_events, dynamic_thresholds, match_events
from pgent_lib.matching.ranker.calibration import calibrate
from pgent_lib.matching.ranker.evidence.base import RankerInputs
from pgent_lib.matching.ranker.geotag_index import LOOKBACK_SLOTS
from pgent_lib.matching.ranker.ranking import Ranker
from pgent_lib.settings import MatchingSettings, Settings

GEOCODES = catalog.GEOCODES.schema()

MODELS = MATCHER_MODELS.schema(without=("slot",))


def geocode(
    posts: pl.DataFrame,
    geotags: pl.DataFrame,
    events: SlotEvents,
    models: pl.DataFrame,
    slots: Sequence[dt.datetime],
    settings: Settings,
    places: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """Return the slots' geocodes, in order of slot. `posts` are the untagged ones from `LOOKBACK_DAYS` earlier on."""
    frames = [pl.DataFrame(schema=GEOCODES)]
    for weeks, queries, history in query_runs(posts, geotags, slots, settings):
        if settings.matching.method == "paper":
            matches = match_events(queries.filter("wanted"), history, events.clusters, events.vectors, settings)
            for week in weeks:
                thresholds = model_of(models, week, settings)["thresholds"]
                best = best_events(matches.filter(week_start() == week), thresholds)
                reverse_geocoder = name_matcher_for(places, settings.city.area).reverse_geocoder
                frames.append(best.with_columns(reverse_geocoder.names(best["lat"].to_numpy(), best["lon"].to_numpy())))
        else:
            ranker = make_ranker(RankerInputs(history, events, places, settings), models, weeks)
            frames.append(ranker.geocode(queries))
    return pl.concat(frame.select(GEOCODES.names()).cast(GEOCODES) for frame in frames)


def make_ranker(inputs: RankerInputs, models: pl.DataFrame, weeks: Sequence[dt.datetime]) -> Ranker:
    return Ranker(inputs, {number_of(week): model_of(models, week, inputs.settings) for week in weeks})


def query_runs(
    posts: pl.DataFrame, geotags: pl.DataFrame, slots: Sequence[dt.datetime], settings: Settings
) -> Iterator[tuple[list[dt.datetime], pl.DataFrame, pl.DataFrame]]:
    """Yield runs of slots, each as its weeks, its posts and its geotags. The posts to geocode are `wanted`."""
    posts = with_stated_location(posts, settings)
    for run, history in history_windows(geotags, sorted(slots), settings):
        weeks, numbers = sorted(set(map(week_of, run))), list(map(number_of, run))
        history = history.filter(slot_number() <= numbers[-1])
        recent = posts.filter(slot_number().is_between(numbers[0] - LOOKBACK_SLOTS, numbers[-1]))
        queries = without_away_posts(recent.with_columns(wanted=slot_number().is_in(numbers)), history, settings)
        if queries["wanted"].any():
            yield weeks, queries, history


def fit_models(
    geotags: pl.DataFrame, weeks: Sequence[dt.datetime], settings: Settings, places: pl.DataFrame | None = None
) -> pl.DataFrame:
    """Return one row for each week: what the matcher learns from the geotags before that week, as JSON."""
    method = settings.matching.method

    def fit(window: tuple[list[dt.datetime], pl.DataFrame]) -> list[tuple]:
        run, history = window
        if method == "paper":
            fitted = [({"thresholds": dynamic_thresholds(history, week, settings)}, 0) for week in run]
        else:
            fitted = calibrate(history, run, settings, places)
        return [
            (week, json.dumps({"method": method} | model), posts)
            for week, (model, posts) in zip(run, fitted, strict=True)
        ]

    # The matrices are too small for BLAS's threads to pay, so ours each fit a run of weeks.
    with threadpool_limits(1):
        rows = [row for run in in_threads(fit, list(history_windows(geotags, weeks, settings))) for row in run]
    return pl.DataFrame(rows, MODELS, orient="row")


def model_of(models: pl.DataFrame, week: dt.datetime, settings: Settings) -> dict:
    texts = models["model"].filter(models["week"] == week)
    model = json.loads(texts[0]) if len(texts) else {}
    if model.get("method") != settings.matching.method:
        raise PgentError(
            f"The week of {week:%Y-%m-%d} has no model for matching.method = {settings.matching.method}. Fit it first."
        )
    return model


def history_windows(
    geotags: pl.DataFrame, slots: Sequence[dt.datetime], settings: Settings
) -> Iterator[tuple[list[dt.datetime], pl.DataFrame]]:
    """Split sorted slots into runs that use the same geotags. Yield each run with those, from the oldest on.

    The slots of a run can share one index, and still get the results that each would get alone. A run ends when a new
    week drops old geotags, or when those of a town tag or bot become void.
    """
    for period, evidence in split_by_validity(in_time_order(geotags), slots):
        numbers = evidence.select(slot_number()).to_series().to_numpy()
        for first, run in itertools.groupby(period, partial(_first_row, numbers, settings.matching)):
            yield list(run), evidence[first:]


def _first_row(numbers: np.ndarray, options: MatchingSettings, slot: dt.datetime) -> int:
    start = first_of_week(number_of(slot))
    oldest = start - options.history_days * SLOTS_PER_DAY
    surplus = int(np.searchsorted(numbers, start)) - options.max_history_posts
    if surplus > 0:
        oldest = max(oldest, int(numbers[surplus - 1]))
    # Old geotags are dropped in steps of up to a third of the history, since each drop means indexing anew.
    if weeks := (start - oldest) // SLOTS_PER_WEEK // 3:
        oldest += -oldest % (SLOTS_PER_WEEK << weeks.bit_length() - 1)
    return max(int(np.searchsorted(numbers, oldest)), surplus)
