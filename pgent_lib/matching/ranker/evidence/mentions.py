"""The latest geotags of the people whom the post mentions."""

from typing import Any, ClassVar

import numpy as np
import polars as pl

from pgent_lib.matching.ranker.evidence.kind import SURROUNDINGS, Asked, Ballot, Evidence, cast
from pgent_lib.matching.ranker.kernels import kernel

VISITS_PER_FRIEND = 8


class Mentions(Evidence):
    name = "mentions"
    most_voters = 2 * VISITS_PER_FRIEND
    pool = SURROUNDINGS
    weights = ("visits",)
    context = ("any",)
    facts: ClassVar = {"mentioned_visits": pl.Int32()}
    sentence = "geotags here by people whom it mentions: {mentioned_visits}"

    def vote(self, asked: Asked, reading: None) -> Ballot:
        ballot, archive, queries = self.blank_ballot(len(asked.rows)), asked.archive, asked.queries
        _vote(archive.authors, archive.visits, queries.posts, queries.clues, asked.positions, *ballot)
        return ballot

    def explain(self, post: pl.DataFrame, voters: np.ndarray, measures: dict[str, float]) -> dict[str, Any]:
        return {"mentioned_visits": len(voters)}


@kernel
def _vote(
    authors: np.ndarray,
    visits: np.ndarray,
    posts: np.ndarray,
    clues: np.ndarray,
    positions: np.ndarray,
    voters: np.ndarray,
    spans: np.ndarray,
    context: np.ndarray,
) -> None:
    count = 0
    for i, position in enumerate(positions):
        clue, spans[i, 0] = clues[position], count
        for friend in (clue["friend"], clue["other_friend"]):
            author = authors[friend]
            end, size = author["begin"] + author["size"], min(author["size"], VISITS_PER_FRIEND)
            for visit in visits[end - size : end]:
                weight = 1 / (size + 1) + 1 / (1 + abs(posts[position]["hour"] - visit["hour"]))
                cast(voters[count], visit["x"], visit["y"], 0.05 * weight, 0)
                voters[count]["visits"] = weight
                count += 1
        spans[i, 1], context[i]["any"] = count, clue["friend"] > 0
