"""The splits behind an evaluation: evidence, and recent posts whose geotags are hidden from every stage."""

import datetime as dt
from typing import NamedTuple

import polars as pl

from pgent_lib.core.errors import PgentError
from pgent_lib.core.posts import SCHEMA, geotagged, inside, slot_number, untagged
from pgent_lib.core.slots import SLOTS_PER_DAY, SLOTS_PER_WEEK, week_of
from pgent_lib.filters.geotag_filter import is_listed
from pgent_lib.filters.not_place_detection import filter_geotags, find_not_places
from pgent_lib.matching.holdout import hash_uniform, hold_out
from pgent_lib.matching.ranker.geotag_index import LOOKBACK_SLOTS
from pgent_lib.settings import Settings

SALT = "evaluation"
FOLDS = 7  # a fold hides one author in this many, and as many of the others' days
RECENT_SHARE = 0.4  # earlier geotags are only history
MAX_RECENT = 50_000
USUAL_WEEKS, MAX_WEEKS = 6, 26
MAX_QUESTIONS = 5_000  # of a fold
MAX_QUESTIONS_PER_AUTHOR = 30  # so that no regular decides the scores
# A small archive gets more weeks and more folds, until it has this much to score.
ENOUGH_QUESTIONS, ENOUGH_STRANGERS = 1_500, 100
MAX_GEOTAGS_IN_FOLDS = 200_000
MIN_QUESTIONS, MIN_AUTHORS = 30, 5


class TooFewGeotagsError(PgentError):
    """Nothing can be measured."""


class Trial(NamedTuple):
    """Questions are the posts that are scored. Beside the truth, each has `stranger` and that group's real `share`."""

    geotags: pl.DataFrame  # all that the stages may know
    questions: pl.DataFrame
    posts: pl.DataFrame  # what the matchers see: the questions, and their authors' other posts without a geotag
    slots: list[dt.datetime]

    @property
    def weeks(self) -> list[dt.datetime]:
        return sorted({week_of(slot) for slot in self.slots})


def set_trials(
    posts: pl.DataFrame, settings: Settings, places: pl.DataFrame | None = None, more_strangers: int = 0
) -> list[Trial]:
    """`more_strangers` counts further posts to place, by authors with no geotag at all, that `posts` leaves out."""
    geotags = geotagged(posts)
    not_places = find_not_places(geotags, places, settings)
    real = geotags.remove(is_listed(not_places))
    local, to_place = real.filter(inside(settings.city.area)), untagged(posts).remove(is_listed(not_places))
    folds = _folds(local, settings, most=min(MAX_GEOTAGS_IN_FOLDS // (len(geotags) + 1) + 1, FOLDS))
    questions = pl.concat(folds)
    if questions["post_id"].n_unique() < MIN_QUESTIONS or questions["user_id"].n_unique() < MIN_AUTHORS:
        raise TooFewGeotagsError(
            f"Too few geotags to tell how accurate the geocodes are. The city has {len(local):,} from "
            f"{local['user_id'].n_unique():,} authors, town tags and bots aside, and a test needs {MIN_QUESTIONS} "
            f"recent ones from {MIN_AUTHORS}. Ingest more geotagged posts, or check city.bbox."
        )

    strangers, total = _strangers(to_place, local, settings).sum() + more_strangers, len(to_place) + more_strangers
    share = strangers / total if total else questions["stranger"].sum() / len(questions)
    weighed = pl.when("stranger").then(share).otherwise(1 - share).alias("share")
    return [
        _trial(turn, fold.with_columns(weighed), geotags, real, to_place, places, settings)
        for turn, fold in enumerate(folds)
        if len(fold)
    ]


def _hide(geotags: pl.DataFrame, turn: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    return hold_out(geotags, SALT, authors=1 / FOLDS, author_days=1 / FOLDS, fold=turn)


def _folds(local: pl.DataFrame, settings: Settings, most: int) -> list[pl.DataFrame]:
    """The questions of each fold."""
    recent = local.tail(min(int(len(local) * RECENT_SHARE), MAX_RECENT))
    age = (slot_number() // SLOTS_PER_WEEK).rank("dense", descending=True)
    is_latest = pl.int_range(pl.len()).reverse() < ENOUGH_QUESTIONS
    recent = recent.filter(age <= MAX_WEEKS, (age <= USUAL_WEEKS) | is_latest)
    folds: list[pl.DataFrame] = []
    for turn in range(most):
        questions = _sample(_hide(recent, turn)[1])
        folds.append(questions.with_columns(_strangers(questions, _hide(local, turn)[0], settings)))
        so_far = pl.concat(folds)
        if len(so_far) >= ENOUGH_QUESTIONS and so_far.filter("stranger")["user_id"].n_unique() >= ENOUGH_STRANGERS:
            break
    return folds


def _sample(hidden: pl.DataFrame) -> pl.DataFrame:
    """Some posts of each author, author by author, up to the cap."""
    if hidden.is_empty():
        return hidden
    order = {name: hash_uniform(hidden[name], f"{SALT} sample") for name in ("user_id", "post_id")}
    return (
        hidden.sort(pl.Series(order["user_id"]), pl.Series(order["post_id"]))
        .filter(pl.int_range(pl.len()).over("user_id") < MAX_QUESTIONS_PER_AUTHOR)
        .head(MAX_QUESTIONS)
        .sort("created_at", "post_id")
    )


def _strangers(posts: pl.DataFrame, geotags: pl.DataFrame, settings: Settings) -> pl.Series:
    """Whether each post's author has no geotag in the history, as of the end of the post's slot."""
    asked = posts.select("user_id", slot_number()).with_row_index().sort("slot_number")
    known = geotags.select("user_id", slot_number(), known=True)
    history = settings.matching.history_days * SLOTS_PER_DAY
    found = asked.join_asof(known, on="slot_number", by="user_id", tolerance=history, check_sortedness=False)
    return found.sort("index")["known"].is_null().alias("stranger")


def _trial(
    turn: int,
    questions: pl.DataFrame,
    geotags: pl.DataFrame,
    real: pl.DataFrame,
    to_place: pl.DataFrame,
    places: pl.DataFrame | None,
    settings: Settings,
) -> Trial:
    first, last = questions.select(first=slot_number().min(), last=slot_number().max()).row(0)
    days = max(settings.matching.history_days, settings.seeds.history_days, settings.keywords.history_days)
    known_from = first - SLOTS_PER_WEEK - max(days, settings.clusters.volume_days) * SLOTS_PER_DAY
    evidence = filter_geotags(_hide(geotags.filter(slot_number() <= last), turn)[0], places, settings)

    theirs = pl.col("user_id").is_in(questions["user_id"].unique().implode())
    wanted = theirs & slot_number().is_between(first - LOOKBACK_SLOTS, last)
    unplaced = _hide(real.filter(wanted), turn)[1], to_place.filter(wanted)
    posts = pl.concat(frame.select(SCHEMA.names()) for frame in unplaced).sort("created_at", "post_id")
    slots = questions["slot"].unique().sort().to_list()
    return Trial(evidence.filter(slot_number() >= known_from), questions, posts, slots)
