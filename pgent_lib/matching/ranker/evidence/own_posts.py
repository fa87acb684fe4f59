"""Where the author's other posts without a geotag point: by their words, and by the people whom they mention."""

from typing import Any, ClassVar

import numpy as np
import polars as pl

from pgent_lib.matching.ranker.clues import OWN_POST_SLOTS
from pgent_lib.matching.ranker.evidence.kind import SURROUNDINGS, Asked, Ballot, Evidence, cast
from pgent_lib.matching.ranker.kernels import kernel
from pgent_lib.matching.settings import HAUNT_POSTS

MIN_STRENGTH = 0.02


class OwnPosts(Evidence):
    name = "author"
    most_voters = 2 * 2 * HAUNT_POSTS
    pool = SURROUNDINGS
    weights = "words", "words_close_in_time", "friends"
    facts: ClassVar = {"other_posts": pl.Int32()}
    sentence = "other posts whose words point here: {other_posts}"

    def vote(self, asked: Asked, reading: None) -> Ballot:
        ballot, queries = self.blank_ballot(len(asked.rows)), asked.queries
        _vote(asked.archive.authors, queries.posts, queries.clues, asked.positions, ballot.voters, ballot.spans)
        return ballot

    def explain(self, post: pl.DataFrame, voters: np.ndarray, measures: dict[str, float]) -> dict[str, Any]:
        return {"other_posts": np.count_nonzero(voters["words"])}


@kernel
def _vote(
    authors: np.ndarray,
    posts: np.ndarray,
    clues: np.ndarray,
    positions: np.ndarray,
    voters: np.ndarray,
    spans: np.ndarray,
) -> None:
    count = 0
    for i, position in enumerate(positions):
        post, spans[i, 0] = posts[position], count
        for step in (-1, 1):
            for distance in range(1, HAUNT_POSTS + 1):
                other = position + step * distance
                if not 0 <= other < len(posts):
                    break
                sibling, hint = posts[other], clues[other]
                if sibling["writer"] != post["writer"] or not 0 <= post["slot"] - sibling["slot"] <= OWN_POST_SLOTS:
                    break
                if hint["strength"] > MIN_STRENGTH:
                    voter, close = voters[count], hint["strength"] / (1 + abs(post["hour"] - sibling["hour"]))
                    cast(voter, hint["x"], hint["y"], 0.3 * close + 0.1 * hint["strength"], 0)
                    voter["words"], voter["words_close_in_time"], voter["friends"] = hint["strength"], close, 0
                    count += 1
                if hint["friend"]:
                    voter, friend = voters[count], authors[hint["friend"]]
                    cast(voter, friend["x"], friend["y"], 0.02 * friend["usual"], 0)
                    voter["words"], voter["words_close_in_time"], voter["friends"] = 0, 0, friend["usual"]
                    count += 1
        spans[i, 1] = count
