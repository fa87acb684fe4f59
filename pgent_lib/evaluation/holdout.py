"""Split an archive into folds, each with test posts whose geotags are hidden from every stage."""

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
MAX_TEST_POSTS = 5_000  # of a fold
MAX_TEST_POSTS_PER_AUTHOR = 30  # so that no regular decides the scores
# A small archive gets more weeks and more folds, until it has this much to score.
ENOUGH_TEST_POSTS, ENOUGH_STRANGERS = 1_500, 100
MAX_GEOTAGS_IN_FOLDS = 200_000
MIN_TEST_POSTS, MIN_AUTHORS = 30, 5


class TooFewGeotagsError(PgentError):
    """The archive has too few geotags for a test."""


class Holdout(NamedTuple):
    """One fold. Each test post has its true position, `stranger`, and that group's `share` of the posts to place."""

    geotags: pl.DataFrame  # all that the stages may know
    test_posts: pl.DataFrame
    posts: pl.DataFrame  # what the matchers see: the test posts, and their authors' other posts without a geotag
    slots: list[dt.datetime]

    @property
    def weeks(self) -> list[dt.datetime]:
        return sorted({week_of(slot) for slot in self.slots})


def make_holdouts(
    posts: pl.DataFrame, settings: Settings, places: pl.DataFrame | None = None, more_strangers: int = 0
) -> list[Holdout]:
    """Make the folds. `more_strangers` counts the posts left out of `posts` because their authors never geotag."""
    geotags = geotagged(posts)
    not_places = find_not_places(geotags, places, settings)
    real = geotags.remove(is_listed(not_places))
    local, to_place = real.filter(inside(settings.city.area)), untagged(posts).remove(is_listed(not_places))
    folds = _folds(local, settings, most=min(MAX_GEOTAGS_IN_FOLDS // (len(geotags) + 1) + 1, FOLDS))
    test_posts = pl.concat(folds)
    if test_posts["post_id"].n_unique() < MIN_TEST_POSTS or test_posts["user_id"].n_unique() < MIN_AUTHORS:
        raise TooFewGeotagsError(
            f"Too few geotags to tell how accurate the geocodes are. The city has {len(local):,} from "
            f"{local['user_id'].n_unique():,} authors, town tags and bots aside, and a test needs {MIN_TEST_POSTS} "
            f"recent ones from {MIN_AUTHORS}. Ingest more geotagged posts, or check city.bbox."
        )

    strangers, total = _strangers(to_place, local, settings).sum() + more_strangers, len(to_place) + more_strangers
    share = strangers / total if total else test_posts["stranger"].sum() / len(test_posts)
    weighed = pl.when("stranger").then(share).otherwise(1 - share).alias("share")

    def holdout(fold_number: int, test_posts: pl.DataFrame) -> Holdout:
        first, last = test_posts.select(first=slot_number().min(), last=slot_number().max()).row(0)
        days = max(settings.matching.history_days, settings.seeds.history_days, settings.keywords.history_days)
        known_from = first - SLOTS_PER_WEEK - max(days, settings.clusters.volume_days) * SLOTS_PER_DAY
        evidence = filter_geotags(_hide(geotags.filter(slot_number() <= last), fold_number)[0], places, settings)

        theirs = pl.col("user_id").is_in(test_posts["user_id"].unique().implode())
        wanted = theirs & slot_number().is_between(first - LOOKBACK_SLOTS, last)
        unplaced = _hide(real.filter(wanted), fold_number)[1], to_place.filter(wanted)
        seen = pl.concat(frame.select(SCHEMA.names()) for frame in unplaced).sort("created_at", "post_id")
        slots = test_posts["slot"].unique().sort().to_list()
        return Holdout(evidence.filter(slot_number() >= known_from), test_posts, seen, slots)

    return [holdout(number, fold.with_columns(weighed)) for number, fold in enumerate(folds) if len(fold)]


def _hide(geotags: pl.DataFrame, fold_number: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    return hold_out(geotags, SALT, authors=1 / FOLDS, author_days=1 / FOLDS, fold=fold_number)


def _folds(local: pl.DataFrame, settings: Settings, most: int) -> list[pl.DataFrame]:
    """Choose the test posts of each fold."""
    recent = local.tail(min(int(len(local) * RECENT_SHARE), MAX_RECENT))
    age = (slot_number() // SLOTS_PER_WEEK).rank("dense", descending=True)
    is_latest = pl.int_range(pl.len()).reverse() < ENOUGH_TEST_POSTS
    recent = recent.filter(age <= MAX_WEEKS, (age <= USUAL_WEEKS) | is_latest)
    folds: list[pl.DataFrame] = []
    for fold_number in range(most):
        test_posts = _sample(_hide(recent, fold_number)[1])
        folds.append(test_posts.with_columns(_strangers(test_posts, _hide(local, fold_number)[0], settings)))
        so_far = pl.concat(folds)
        if len(so_far) >= ENOUGH_TEST_POSTS and so_far.filter("stranger")["user_id"].n_unique() >= ENOUGH_STRANGERS:
            break
    return folds


def _sample(hidden: pl.DataFrame) -> pl.DataFrame:
    """Sample whole authors, with a limit on each one's posts and on the total."""
    if hidden.is_empty():
        return hidden
    order = {name: hash_uniform(hidden[name], f"{SALT} sample") for name in ("user_id", "post_id")}
    return (
        hidden.sort(pl.Series(order["user_id"]), pl.Series(order["post_id"]))
        .filter(pl.int_range(pl.len()).over("user_id") < MAX_TEST_POSTS_PER_AUTHOR)
        .head(MAX_TEST_POSTS)
        .sort("created_at", "post_id")
    )


def _strangers(posts: pl.DataFrame, geotags: pl.DataFrame, settings: Settings) -> pl.Series:
    """Whether each post's author has no geotag in the history, as of the end of the post's slot."""
    asked = posts.select("user_id", slot_number()).with_row_index().sort("slot_number")
    known = geotags.select("user_id", slot_number(), known=True)
    history = settings.matching.history_days * SLOTS_PER_DAY
    found = asked.join_asof(known, on="slot_number", by="user_id", tolerance=history, check_sortedness=False)
    return found.sort("index")["known"].is_null().alias("stranger")
