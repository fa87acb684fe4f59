"""The places where the post's author has geotagged."""

from typing import Any, ClassVar

import numpy as np
import polars as pl

from pgent_lib.core.slots import SLOTS_PER_DAY
from pgent_lib.matching.ranker.evidence.kind import Asked, Ballot, Evidence, cast
from pgent_lib.matching.ranker.kernels import kernel, part

MAX_VISITS = 128


class AuthorHistory(Evidence):
    """A voter is a visit, latest first, and its source is the hours between visit and post."""

    name = "history"
    most_voters = MAX_VISITS
    weights = (
        "close_in_time",
        "close_in_order",
        "visits",  # this and the rest are shares of the author's
        "last_days",
        "same_hour",
        "same_hour_and_day",
        "same_manner",  # alike in having a link
    )
    context = "any", "log_visits", "log_hours"
    facts: ClassVar = {"author_visits": pl.Int32(), "hours_from_visit": pl.Float64()}
    sentence = "the author's geotags here: {author_visits}, one {hours_from_visit:.0f} h apart"

    def vote(self, asked: Asked, reading: None) -> Ballot:
        ballot = self.blank_ballot(len(asked.rows))
        _vote(asked.archive.authors, asked.archive.visits, asked.queries.posts, asked.positions, *ballot)
        return ballot

    def explain(self, post: pl.DataFrame, voters: np.ndarray, measures: dict[str, float]) -> dict[str, Any]:
        return {"author_visits": len(voters), "hours_from_visit": min(voters["source"], default=None)}


@kernel
def _vote(
    authors: np.ndarray,
    visits: np.ndarray,
    posts: np.ndarray,
    positions: np.ndarray,
    voters: np.ndarray,
    spans: np.ndarray,
    context: np.ndarray,
) -> None:
    count = 0
    for i, position in enumerate(positions):
        post = posts[position]
        author = authors[post["author"]]
        size = min(author["size"], MAX_VISITS)
        own = voters[count : count + size]
        if size:
            for back, voter in enumerate(own):
                _weigh(post, visits[author["begin"] + author["size"] - 1 - back], back, voter)
            _make_shares(own)
            context[i]["any"], context[i]["log_visits"] = 1, np.log(1 + size)
            context[i]["log_hours"] = np.log(1 + min(own[0]["source"], 2000))
        spans[i, 0], spans[i, 1] = count, count + size
        count += size


@part
def _weigh(post: np.void, visit: np.void, back: int, voter: np.void) -> None:
    day, visit_day = post["slot"] // SLOTS_PER_DAY % 7, visit["slot"] // SLOTS_PER_DAY % 7
    hours = abs(post["hour"] - visit["hour"])
    clock = hours - 24 * np.floor(hours / 24 + 0.5)
    same_hour, fresh = 1 / (1 + clock * clock / 3), 1 / (1 + hours / 240)
    alike = 1.0 if visit["linked"] == post["linked"] else 0.2
    cast(voter, visit["x"], visit["y"], (same_hour + 0.2) * fresh * alike + 4 / (1 + hours * hours), hours)
    voter["close_in_time"] = 1 / (1 + hours)
    voter["close_in_order"] = 1 / (1 + back) ** 2
    voter["last_days"] = 1 / (1 + (hours / 48) ** 2)
    voter["same_hour"] = same_hour * same_hour
    voter["same_hour_and_day"] = same_hour * (((day > 4) == (visit_day > 4)) + (day == visit_day))
    voter["same_manner"] = alike * alike * fresh


@part
def _make_shares(voters: np.ndarray) -> None:
    """Each total has half a visit to spare, for a place where the author has not been yet."""
    pull = last_days = same_hour = same_hour_and_day = same_manner = 0.5
    for voter in voters:
        pull += voter["pull"]
        last_days += voter["last_days"]
        same_hour += voter["same_hour"]
        same_hour_and_day += voter["same_hour_and_day"]
        same_manner += voter["same_manner"]
    for voter in voters:
        voter["visits"] = 1 / (len(voters) + 0.5)
        voter["pull"] /= pull
        voter["last_days"] /= last_days
        voter["same_hour"] /= same_hour
        voter["same_hour_and_day"] /= same_hour_and_day
        voter["same_manner"] /= same_manner
