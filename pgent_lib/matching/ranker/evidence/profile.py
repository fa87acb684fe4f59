"""The gazetteer's places that the author's profile names."""

from typing import Any, ClassVar

import numpy as np
import polars as pl

from pgent_lib.matching.ranker.evidence.kind import Ballot, Evidence
from pgent_lib.matching.ranker.evidence.place_names import likely_spots, names_of
from pgent_lib.text.tokens import Tokens


class Profile(Evidence):
    """It counts as one of the author's haunts, as if they had once posted that they were there."""

    name = "profile"
    most_voters = 2
    pool = "haunts"
    facts: ClassVar = {"profile_names": pl.List(pl.String)}
    sentence = "the author's profile names {profile_names}"

    def read(self, posts: pl.DataFrame, tokens: Tokens) -> Ballot:
        if not posts["profile_location"].count():
            return self.empty_ballot(len(posts))
        profiles = posts["profile_location"].fill_null("")
        distinct = profiles.unique().sort()
        spots = likely_spots(self.known, "@ " + distinct)
        voters, spans, context = self.ballot_from(spots | {"pull": 0.3 * spots["chance"]}, len(distinct))
        which = distinct.search_sorted(profiles).to_numpy()
        return Ballot(voters, spans[which], context[which])

    def explain(self, post: pl.DataFrame, voters: np.ndarray, measures: dict[str, float]) -> dict[str, Any]:
        return {"profile_names": names_of(self.known, voters) if len(voters) else []}
