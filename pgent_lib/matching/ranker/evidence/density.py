"""Where the gazetteer's places crowd together: the best guess when neither the post nor any geotag says more."""

from typing import Any, ClassVar

import numpy as np
import polars as pl

from pgent_lib.matching.ranker.evidence.kind import SURROUNDINGS, Asked, Ballot, Evidence, Known
from pgent_lib.places.names.density import LAYERS, PEAKS

_PULL = 0.01  # of the highest peak: less than that of any busy point that geotags have shown


class PlaceDensity(Evidence):
    name = "density"
    most_voters = PEAKS
    pool = SURROUNDINGS
    measures = LAYERS
    context = ("has_gazetteer",)
    facts: ClassVar = {"venue_density": pl.Float64()}
    sentence = "venues here are {venue_density:.0%} as dense as at the gazetteer's densest"

    def __init__(self, known: Known) -> None:
        super().__init__(known)
        x, y, height = known.atlas.density.peaks if known.atlas else np.zeros((3, 0))
        self._peaks = self.ballot_from(
            {"row": np.zeros(len(x)), "x": x, "y": y, "pull": _PULL * height, "source": x * 0},
            1,
            {"has_gazetteer": bool(known.atlas)},
        )

    def vote(self, asked: Asked, reading: None) -> Ballot:
        voters, spans, context = self._peaks
        return Ballot(voters, spans.repeat(len(asked.rows), axis=0), context.repeat(len(asked.rows)))

    def measure(self, asked: Asked, reading: None, places: np.ndarray) -> np.ndarray:
        atlas = self.known.atlas
        return atlas.density.at(*places) if atlas else np.zeros((len(LAYERS), 1, 1))

    def explain(self, post: pl.DataFrame, voters: np.ndarray, measures: dict[str, float]) -> dict[str, Any]:
        return {"venue_density": measures["venues"]}
