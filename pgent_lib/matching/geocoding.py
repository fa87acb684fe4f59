"""A best guess for each post without a geotag, by the configured matcher."""

import datetime as dt
from collections.abc import Iterator, Sequence

import polars as pl

from pgent_lib.catalog import geocodes as catalog
from pgent_lib.core.posts import slot_number, week_start
from pgent_lib.core.slots import number_of, week_of
from pgent_lib.events.detection import Events
from pgent_lib.matching.history import windows, without_absent
from pgent_lib.matching.models import model_of
from pgent_lib.matching.paper import best_events, match_events
from pgent_lib.matching.ranker.answers import Judge, rank
from pgent_lib.matching.ranker.clues import OWN_POST_SLOTS
from pgent_lib.matching.ranker.evidence.kind import Known
from pgent_lib.matching.ranker.replay import Replay
from pgent_lib.settings import Settings

GEOCODES = catalog.GEOCODES.schema()


def geocode(
    posts: pl.DataFrame,
    geotags: pl.DataFrame,
    events: Events,
    models: pl.DataFrame,
    slots: Sequence[dt.datetime],
    settings: Settings,
    places: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """The geocodes of the slots, ordered by slot. `posts` are the untagged ones of the slots and of the 6 before."""
    frames = [pl.DataFrame(schema=GEOCODES)]
    for weeks, questions, history in cases(posts, geotags, slots, settings):
        if settings.matching.method == "paper":
            matches = match_events(questions.filter("wanted"), history, events.clusters, events.vectors, settings)
            for week in weeks:
                thresholds = model_of(models, week, settings)["thresholds"]
                frames.append(best_events(matches.filter(week_start() == week), thresholds))
        else:
            judge = judge_of(models, weeks, settings)
            replay = Replay(Known(history, events, places, settings), judge.weights.layout)
            frames.append(rank(questions, replay, judge))
    return pl.concat(frame.cast(GEOCODES) for frame in frames if frame.width)


def judge_of(models: pl.DataFrame, weeks: Sequence[dt.datetime], settings: Settings) -> Judge:
    return Judge({number_of(week): model_of(models, week, settings) for week in weeks}, settings)


def cases(
    posts: pl.DataFrame, geotags: pl.DataFrame, slots: Sequence[dt.datetime], settings: Settings
) -> Iterator[tuple[list[dt.datetime], pl.DataFrame, pl.DataFrame]]:
    """Runs of slots, each as its weeks, its posts and its geotags. The posts to place are marked `wanted`."""
    for run, history in windows(geotags, sorted(slots), settings):
        weeks, numbers = sorted(set(map(week_of, run))), list(map(number_of, run))
        history = history.filter(slot_number() <= numbers[-1])
        recent = posts.filter(slot_number().is_between(numbers[0] - OWN_POST_SLOTS, numbers[-1]))
        questions = without_absent(recent, history, settings).with_columns(wanted=slot_number().is_in(numbers))
        if questions["wanted"].any():
            yield weeks, questions, history
