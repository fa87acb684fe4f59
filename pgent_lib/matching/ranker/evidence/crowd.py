"""How much of the city's geotagging lies within 500 m of a candidate. It proposes no place of its own."""

from typing import Any, ClassVar

import numpy as np
import polars as pl

from pgent_lib.core.slots import SLOTS_PER_DAY
from pgent_lib.matching.ranker import crowds as cr
from pgent_lib.matching.ranker.evidence.kind import Asked, Ballot, Evidence
from pgent_lib.matching.ranker.kernels import kernel


class Crowd(Evidence):
    name = "crowd"
    measures = "ever", "same_hour", "lately", "same_manner"
    context = "clock_sine", "clock_cosine", "weekend", "log_geotags"
    facts: ClassVar = {"crowd_share": pl.Float64()}
    sentence = "{crowd_share:.1%} of the city's geotagging is here"

    def vote(self, asked: Asked, reading: None) -> Ballot:
        ballot, (day, of_day) = self.blank_ballot(len(asked.rows)), divmod(asked.slot, SLOTS_PER_DAY)
        angle = 2 * np.pi * of_day / SLOTS_PER_DAY
        ballot.context[:] = np.sin(angle), np.cos(angle), day % 7 > 4, np.log1p(cr.size(asked.archive.crowds))
        return ballot

    def measure(self, asked: Asked, reading: None, places: np.ndarray) -> np.ndarray:
        shares, queries = np.empty((len(self.measures), *places.shape[1:]), np.float32), asked.queries
        _measure(asked.archive.crowds, queries.posts, queries.clues, asked.positions, places, shares)
        return shares

    def explain(self, post: pl.DataFrame, voters: np.ndarray, measures: dict[str, float]) -> dict[str, Any]:
        return {"crowd_share": measures["ever"]}


@kernel
def _measure(
    crowds: cr.Crowds,
    posts: np.ndarray,
    clues: np.ndarray,
    positions: np.ndarray,
    places: np.ndarray,
    shares: np.ndarray,
) -> None:
    xs, ys = places[0], places[1]
    for i, position in enumerate(positions):
        post = posts[position]
        manner = cr.manner(post["linked"], clues[position]["strength"])
        for candidate in range(len(xs)):
            for measure, layer in enumerate((cr.EVER, post["slot"] % SLOTS_PER_DAY, cr.LATELY, manner)):
                shares[measure, candidate, i] = cr.share(crowds, xs[candidate, i], ys[candidate, i], layer)
