"""The network's weights, and their file. The file names each input, so their order in the code is free."""

from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np

from pgent_lib.core.errors import PgentError
from pgent_lib.core.hashing import fingerprint_of
from pgent_lib.learning.network import Scorer, checked
from pgent_lib.matching.ranker.candidates import Layout
from pgent_lib.matching.ranker.evidence import KINDS
from pgent_lib.settings import BUILT_IN_WEIGHTS

FORMAT_VERSION = 2
_OF_NAMES = "names_"  # opens the names of the scorer's arrays
_REMEDY = "Unset matching.weights_file, or write the file again with `pgent train`."
# A file of format 1 names nothing.
_FORMAT_1 = {
    "features": """
        words.pull words.similarity words.other_votes words.shared_terms words.recent_votes words.own_posts words.posts
        words.pull_squared words.pull_200m words.pull_2500m history.pull history.close_in_time history.close_in_order
        history.visits history.last_days history.same_hour history.same_hour_and_day history.same_manner
        history.pull_200m history.pull_2500m surroundings.pull author.words_close_in_time mentions.visits author.words
        author.friends event.s1 event.s2 landmarks.authors surroundings.pull_200m surroundings.pull_2500m crowd.ever
        crowd.same_hour crowd.lately crowd.same_manner shortlist.is_cover shortlist.is_first
    """,
    "context": """
        words.log_terms words.known_terms words.linked words.strongest history.log_visits history.any history.log_hours
        crowd.clock_sine crowd.clock_cosine crowd.weekend words.new_closing words.new_names words.has_at mentions.any
        words.total_pull surroundings.total_pull words.trust_in_rare words.trust_in_rare_phrase words.trust_untested
        words.telling_terms
    """,
}


class Weights(NamedTuple):
    layout: Layout
    arrays: dict[str, np.ndarray]
    scorer: Scorer | None = None  # gives the chance that a post was written at a place that it may name

    @property
    def fingerprint(self) -> str:
        """A hash of all weights, which ties a week's output layer to the layers that it was fitted on."""
        return fingerprint_of(*(np.asarray(part).tobytes() for _, part in sorted(self._parts().items())))

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez(file, allow_pickle=False, format_version=FORMAT_VERSION, **self._parts())

    def _parts(self) -> dict[str, Any]:
        parts = {"features": self.layout.features, "context": self.layout.context, **self.arrays}
        if self.scorer:
            parts["traits"] = self.scorer.features
            parts |= {_OF_NAMES + name: array for name, array in self.scorer.arrays.items()}
        return parts


def load_weights(path: str | Path | None) -> Weights:
    """Load the weights in a file, or the built-in ones.

    Older weights rank as they did: the kinds of evidence and the inputs that they were not trained on are left out.
    """
    path = path or BUILT_IN_WEIGHTS
    features, context, arrays, scorer = _read(path)
    trained = {name.partition(".")[0] for name in features + context}
    # A kind with no input of its own contributes only through its pool.
    trained |= {
        kind.name
        for kind in KINDS
        if kind.pool in trained and not kind.point_features + kind.candidate_features + kind.context
    }
    layout = Layout([kind for kind in KINDS if kind.name in trained])
    if unknown := sorted({*features} - {*layout.features} | {*context} - {*layout.context}):
        raise PgentError(f"{path} has weights for inputs that this ranker lacks: {', '.join(unknown)}. {_REMEDY}")
    for array, stored, wanted in (("first", features, layout.features), ("first_shared", context, layout.context)):
        arranged = np.zeros((len(arrays[array]), len(wanted)), np.float32)
        arranged[:, [wanted.index(name) for name in stored]] = arrays[array]
        arrays[array] = arranged
    return Weights(layout, arrays, scorer)


def _read(path: str | Path) -> tuple[list[str], list[str], dict[str, np.ndarray], Scorer | None]:
    try:
        with np.load(path) as file:
            stored = dict(file)
        if stored.pop("format_version", 1) > FORMAT_VERSION:
            raise PgentError(f"{path} was written by a newer P-GENT. Upgrade, or unset matching.weights_file.")
        features, context = (list(map(str, stored.pop(key, names.split()))) for key, names in _FORMAT_1.items())
        name_features = list(map(str, stored.pop("traits", ())))
        of_names = {
            name.removeprefix(_OF_NAMES): stored.pop(name) for name in list(stored) if name.startswith(_OF_NAMES)
        }
        scorer = Scorer(name_features, checked(of_names, len(name_features), 0)) if name_features else None
        return features, context, checked(stored, len(features), len(context)), scorer
    except (OSError, EOFError, ValueError, KeyError, TypeError, BadZipFile):
        raise PgentError(f"{path} does not hold weights for the ranker. {_REMEDY}") from None
