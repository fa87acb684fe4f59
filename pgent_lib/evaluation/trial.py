"""The split behind an evaluation: evidence, and recent posts whose geotags are hidden from every stage."""

import datetime as dt
from typing import NamedTuple

import polars as pl

from pgent_lib.core.errors import PgentError
from pgent_lib.core.posts import SCHEMA, geotagged, inside, slot_number, untagged
from pgent_lib.core.slots import SLOTS_PER_DAY, SLOTS_PER_WEEK, week_of
from pgent_lib.matching.hiding import hide_geotags, lots
from pgent_lib.settings import Settings

SALT = "evaluation"
RECENT_SHARE = 0.4  # earlier geotags are only history
MAX_RECENT = 50_000
MAX_WEEKS = 6
MAX_QUESTIONS = 5_000
MAX_QUESTIONS_PER_AUTHOR = 30  # so that bots do not decide the scores
MIN_QUESTIONS = 30
MIN_AUTHORS = 5


class Trial(NamedTuple):
    geotags: pl.DataFrame  # all that the stages may know
    questions: pl.DataFrame  # the posts that are scored, with true_lat, true_lon and stranger
    posts: pl.DataFrame  # what the matchers see: those, and their authors' other posts without a geotag
    slots: list[dt.datetime]

    @property
    def weeks(self) -> list[dt.datetime]:
        return sorted({week_of(slot) for slot in self.slots})


def set_trial(posts: pl.DataFrame, settings: Settings) -> Trial:
    geotags = geotagged(posts)
    local = geotags.filter(inside(settings.city.area))
    week = slot_number() // SLOTS_PER_WEEK
    recent = local.tail(min(int(len(local) * RECENT_SHARE), MAX_RECENT))
    recent = recent.filter(week.rank("dense", descending=True) <= MAX_WEEKS)
    questions = _sample(hide_geotags(recent, SALT)[1]) if len(recent) else recent
    if len(questions) < MIN_QUESTIONS or questions["user_id"].n_unique() < MIN_AUTHORS:
        raise PgentError(
            f"Too few geotags to evaluate: the city's {len(local):,} leave {len(questions)} posts to score, and "
            f"{MIN_QUESTIONS} from {MIN_AUTHORS} authors are needed. Ingest more geotagged posts, or check city.bbox."
        )
    first, last = questions.select(first=slot_number().min(), last=slot_number().max()).row(0)
    days = max(settings.matching.history_days, settings.seeds.history_days, settings.keywords.history_days)
    known_from = first - SLOTS_PER_WEEK - max(days, settings.clusters.volume_days) * SLOTS_PER_DAY
    evidence, hidden = hide_geotags(geotags.filter(slot_number().is_between(known_from, last)), SALT)

    theirs = pl.col("user_id").is_in(questions["user_id"].unique().implode())
    wanted = theirs & slot_number().is_between(first - SLOTS_PER_DAY, last)
    unplaced = pl.concat(frame.filter(wanted).select(SCHEMA.names()) for frame in (hidden, untagged(posts)))
    slots = questions["slot"].unique().sort().to_list()
    return Trial(evidence, questions, unplaced.sort("created_at", "post_id"), slots)


def _sample(hidden: pl.DataFrame) -> pl.DataFrame:
    """Some posts of each author, author by author, up to the cap."""
    if hidden.is_empty():
        return hidden
    order = {name: lots(hidden[name], f"{SALT} sample") for name in ("user_id", "post_id")}
    return (
        hidden.sort(pl.Series(order["user_id"]), pl.Series(order["post_id"]))
        .filter(pl.int_range(pl.len()).over("user_id") < MAX_QUESTIONS_PER_AUTHOR)
        .head(MAX_QUESTIONS)
        .sort("created_at", "post_id")
    )
