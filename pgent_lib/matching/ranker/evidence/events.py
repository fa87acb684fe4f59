"""The events of the post's slot that share a keyword with it, as the paper's matcher scores them."""

from typing import Any, ClassVar

import numpy as np
import polars as pl

from pgent_lib.matching.paper import match_events
from pgent_lib.matching.ranker.evidence.kind import SURROUNDINGS, Ballot, Evidence, Known
from pgent_lib.matching.ranker.evidence.words import WORDS_SHOWN
from pgent_lib.text.tokens import Tokens


class MatchedEvents(Evidence):
    """A voter is an event, likeliest first, and its source is the cluster's id."""

    name = "event"
    most_voters = 4
    pool = SURROUNDINGS
    weights = "s1", "s2"
    facts: ClassVar = {
        "event_keywords": pl.List(pl.String),
        "cluster_id": pl.Int32(),
        "s1": pl.Float64(),
        "s2": pl.Float64(),
    }
    sentence = "cluster {cluster_id}: {event_keywords} (S1 {s1:.2f}, S2 {s2:.2f})"

    def __init__(self, known: Known) -> None:
        super().__init__(known)
        self._slots = known.events.vectors["slot"].unique().implode()

    def read(self, posts: pl.DataFrame, tokens: Tokens) -> Ballot:
        geotags, events, settings = self.known.geotags, self.known.events, self.known.settings
        if not posts["slot"].is_in(self._slots).any():
            return self.empty_ballot(len(posts))
        own = geotags.join(posts, on="user_id", how="semi")  # for the authors' proximity, which is all that it reads
        matches = match_events(posts, own, events.clusters, events.vectors, settings, tokens).drop("post_id", "slot")
        matches = matches.sort("row", "probability", "cluster_id", descending=[False, True, False])
        x, y = self.known.plane.to_metres(matches["lat"], matches["lon"])
        votes = matches.with_columns(x=x, y=y, pull=0.3 * pl.col("similarity"), source="cluster_id")
        return self.ballot_from(votes.to_dict(), len(posts))

    def explain(self, post: pl.DataFrame, voters: np.ndarray, measures: dict[str, float]) -> dict[str, Any]:
        if not len(voters):
            return {"event_keywords": []}
        cluster, s1, s2 = voters[["source", "s1", "s2"]][0].item()
        keywords = top_keywords(self.known.events.vectors, post, int(cluster))
        return {"event_keywords": keywords, "cluster_id": int(cluster), "s1": s1, "s2": s2}


def top_keywords(vectors: pl.DataFrame, post: pl.DataFrame, cluster_id: int) -> list[str]:
    """Those of an event in the post's slot."""
    vector = vectors.filter(slot=post["slot"][0], cluster_id=cluster_id)
    return vector.sort("weight", "keyword", descending=[True, False])["keyword"].head(WORDS_SHOWN).to_list()
