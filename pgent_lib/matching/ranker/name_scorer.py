"""A second small network: the chance that a post was written at a spot which one of its words may name."""

from typing import NamedTuple

import numpy as np

from pgent_lib.core.errors import PgentError
from pgent_lib.matching.ranker import network

_PIECE = 2000  # spots whose traits fit in a core's cache


class NameScorer(NamedTuple):
    """It knows how names are written and how they lie, and no name. Each spot is a shortlist of one."""

    traits: list[str]
    arrays: dict[str, np.ndarray]

    def chances(self, traits: dict[str, np.ndarray]) -> np.ndarray:
        if unknown := sorted({*self.traits} - {*traits}):
            raise PgentError(
                f"The weights are for traits of names that this ranker lacks: {', '.join(unknown)}. "
                "Unset matching.weights_file, or write the file again with `pgent train`."
            )
        columns = [traits[name] for name in self.traits]
        chances = np.empty(len(columns[0]), np.float32)
        for first in range(0, len(chances), _PIECE):
            piece = np.array([column[first : first + _PIECE] for column in columns], np.float32)
            hidden = network.hidden_units(self.arrays, piece[:, None], np.zeros((0, piece.shape[1]), np.float32))
            chances[first : first + _PIECE] = network.probability(network.logits(self.arrays["output"], hidden))[0]
        return chances
