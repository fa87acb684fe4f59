"""The author's haunts: the places that their other posts without a geotag have named, tagged or pointed to."""

from typing import Any, ClassVar

import numpy as np
import polars as pl

from pgent_lib.matching.ranker.clues import HAUNT_SLOTS, LATER_POSTS
from pgent_lib.matching.ranker.evidence.kind import Asked, Ballot, Evidence, cast
from pgent_lib.matching.ranker.kernels import ONE, kernel, part
from pgent_lib.matching.settings import HAUNT_POSTS

MAX_HAUNTS = 12


class Haunts(Evidence):
    """A voter is a place, and its source is the number of posts behind it."""

    name = "haunts"
    most_voters = MAX_HAUNTS
    weights = "surest", "share", "close_in_time", "last_days", "same_hour", "same_manner", "returns", "repeated"
    context = "log_posts", "log_places"
    facts: ClassVar = {"haunt_posts": pl.Int32()}
    sentence = "other posts of the author's that name or suggest this place: {haunt_posts}"

    def vote(self, asked: Asked, reading: None) -> Ballot:
        ballot = self.blank_ballot(len(asked.rows))
        _vote(asked.queries.posts, asked.queries.clues, asked.positions, *ballot)
        return ballot

    def explain(self, post: pl.DataFrame, voters: np.ndarray, measures: dict[str, float]) -> dict[str, Any]:
        return {"haunt_posts": int(voters["source"].sum())}


@kernel
def _vote(
    posts: np.ndarray,
    clues: np.ndarray,
    positions: np.ndarray,
    voters: np.ndarray,
    spans: np.ndarray,
    context: np.ndarray,
) -> None:
    count = 0
    for i, position in enumerate(positions):
        post, last, first, total = posts[position], position, count, np.float32(0.5)
        while last < min(position + LATER_POSTS, len(posts) - 1) and _may_lend(posts[last + 1], post):
            last += 1
        other, own = last, clues[position]
        while other >= max(position - HAUNT_POSTS, 0) and _may_lend(posts[other], post):
            hint = clues[other]
            if hint["haunt"] and other != position:
                at = first
                while at < count and (voters[at]["x"] != hint["haunt_x"] or voters[at]["y"] != hint["haunt_y"]):
                    at += 1
                if at < first + MAX_HAUNTS:
                    total += _add(voters[at], at == count, post, posts[other], hint)
                    count += at == count
            other -= 1
        for voter in voters[first:count]:
            voter["share"] /= total
            # A name that is wrong is wrong each time, so a repeat of the post's own place adds little.
            voter["repeated"] = voter["share"] * ((voter["x"] == own["haunt_x"]) & (voter["y"] == own["haunt_y"]))
            voter["pull"] = 0.3 * (voter["share"] * np.sqrt(voter["surest"]) + min(voter["close_in_time"], ONE))
        spans[i, 0], spans[i, 1] = first, count
        context[i]["log_posts"], context[i]["log_places"] = np.log(last - other), np.log(1 + count - first)


@part
def _may_lend(other: np.void, post: np.void) -> bool:
    return other["writer"] == post["writer"] and 0 <= post["slot"] - other["slot"] <= HAUNT_SLOTS


@part
def _add(voter: np.void, is_new: bool, post: np.void, other: np.void, hint: np.void) -> np.float32:
    """Count another post for a haunt. Each repeat adds less, since a catchphrase can look like a name."""
    if is_new:
        cast(voter, hint["haunt_x"], hint["haunt_y"], 0, 0)
        voter["surest"] = voter["share"] = voter["close_in_time"] = voter["last_days"] = 0
        voter["same_hour"] = voter["same_manner"] = voter["returns"] = 0
    voter["source"] += ONE
    chance, hours = hint["haunt"], np.float32(abs(post["hour"] - other["hour"]))
    clock, added = hours - np.float32(24) * np.rint(hours / np.float32(24)), chance / np.sqrt(voter["source"])
    voter["surest"] = max(voter["surest"], chance * chance)
    voter["share"] += added
    voter["close_in_time"] = max(voter["close_in_time"], chance / (ONE + hours))
    voter["last_days"] += added / (ONE + hours * hours / np.float32(48**2))
    voter["same_hour"] += added / (ONE + clock * clock / np.float32(3))
    voter["same_manner"] += added * (other["linked"] == post["linked"])
    voter["returns"] += added * (not is_new)
    return added
