"""A best guess for each post without a geotag, by the configured matcher."""

import datetime as dt
from collections.abc import Iterator, Sequence

import polars as pl

from pgent_lib.catalog import geocodes as catalog
from pgent_lib.core.posts import slot_number, week_start
from pgent_lib.core.slots import number_of, week_of
from pgent_lib.events.detection import Events
from pgent_lib.matching.history import windows
from pgent_lib.matching.models import model_of
from pgent_lib.matching.paper import best_events, match_events
from pgent_lib.matching.ranker.answers import Judge, rank
from pgent_lib.matching.ranker.clues import HAUNT_SLOTS
from pgent_lib.matching.ranker.evidence.kind import Known
from pgent_lib.matching.ranker.replay import Replay
from pgent_lib.matching.whereabouts import is_away, with_claims
from pgent_lib.places.names.atlas import atlas_of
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
    """The geocodes of the slots, ordered by slot. `posts` are the untagged ones from `HAUNT_DAYS` before them on."""
    frames = [pl.DataFrame(schema=GEOCODES)]
    for weeks, questions, history in cases(posts, geotags, slots, settings):
        if settings.matching.method == "paper":
            matches = match_events(questions.filter("wanted"), history, events.clusters, events.vectors, settings)
            for week in weeks:
                thresholds = model_of(models, week, settings)["thresholds"]
                best = best_events(matches.filter(week_start() == week), thresholds)
                namer = atlas_of(places, settings.city.area).namer
                frames.append(best.with_columns(namer.names(best["lat"].to_numpy(), best["lon"].to_numpy())))
        else:
            judge = judge_of(models, weeks, settings)
            replay = Replay(Known(history, events, places, settings), judge.weights)
            frames.append(rank(questions, replay, judge))
    return pl.concat(frame.select(GEOCODES.names()).cast(GEOCODES) for frame in frames if frame.width)


def judge_of(models: pl.DataFrame, weeks: Sequence[dt.datetime], settings: Settings) -> Judge:
    return Judge({number_of(week): model_of(models, week, settings) for week in weeks}, settings)


def cases(
    posts: pl.DataFrame, geotags: pl.DataFrame, slots: Sequence[dt.datetime], settings: Settings
) -> Iterator[tuple[list[dt.datetime], pl.DataFrame, pl.DataFrame]]:
    """Runs of slots, each as its weeks, its posts and its geotags. The posts to place are marked `wanted`."""
    posts = with_claims(posts, settings)
    for run, history in windows(geotags, sorted(slots), settings):
        weeks, numbers = sorted(set(map(week_of, run))), list(map(number_of, run))
        history = history.filter(slot_number() <= numbers[-1])
        recent = posts.filter(slot_number().is_between(numbers[0] - HAUNT_SLOTS, numbers[-1]))
        questions = without_absent(recent.with_columns(wanted=slot_number().is_in(numbers)), history, settings)
        if questions["wanted"].any():
            yield weeks, questions, history


def without_absent(posts: pl.DataFrame, geotags: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """A post from another city is not wanted and says nothing. It stays, to count among its author's latest posts."""
    away = is_away(posts, geotags, settings)
    if not away.any():
        return posts
    return posts.with_columns(
        pl.when(~away).then(pl.col("^tag_(kind|name)$")),
        pl.col("wanted") & ~away,
        text=pl.when(~away).then("text").otherwise(pl.lit("")),
    )
