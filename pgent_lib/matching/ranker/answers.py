"""From scored shortlists to geocodes."""

import numpy as np
import polars as pl
import pyarrow as pa

from pgent_lib.core.errors import PgentError
from pgent_lib.core.geometry import HIT_M, Plane
from pgent_lib.core.slots import first_of_week
from pgent_lib.events.detection import Events
from pgent_lib.matching.ranker import network
from pgent_lib.matching.ranker.features import IS_COVER, Shortlists
from pgent_lib.matching.ranker.kernels import kernel
from pgent_lib.matching.ranker.replay import replay
from pgent_lib.settings import Settings

MAX_ANSWERS = 6
COVER_DISCOUNT = 0.04  # a cover must be this much likelier than a peak, so that a sure guess stays on its venue


class Judge:
    """The network, with the output layer of each week. `models` is keyed by the number of the week's first slot."""

    def __init__(self, models: dict[int, dict], settings: Settings) -> None:
        self._weights = network.load_weights(settings.matching.weights_file)
        if any(model["weights"] != network.fingerprint(self._weights) for model in models.values()):
            raise PgentError("The weekly models were fitted with other ranker weights. Fit the models again.")
        self._outputs = {week: np.array(model["output"], np.float32) for week, model in models.items()}

    def answer(self, slot: int, lists: Shortlists) -> np.ndarray:
        """x, y and probability, by post and rank, of the best candidates that lie apart. NaN fills the rest."""
        hidden = network.hidden_layers(self._weights, lists.features, lists.context)[1]
        chances = network.probabilities(self._outputs[first_of_week(slot)], hidden)
        answers = np.full((3, len(lists.rows), MAX_ANSWERS), np.nan, np.float32)
        _pick(lists.places, chances, chances * (1 - COVER_DISCOUNT * lists.features[IS_COVER]), answers)
        return answers


def rank(posts: pl.DataFrame, geotags: pl.DataFrame, events: Events, judge: Judge, settings: Settings) -> pl.DataFrame:
    """The geocodes of the posts whose column `wanted` is true."""
    plane = Plane.around(settings.city.area)

    def answer(slot: int, lists: Shortlists, _: object) -> tuple[np.ndarray, ...]:
        x, y, chances = judge.answer(slot, lists)
        real = ~np.isnan(chances)
        lat, lon = plane.to_degrees(x[real], y[real])
        return lists.rows, real.sum(axis=1), lat.astype(np.float32), lon.astype(np.float32), chances[real]

    pieces = replay(posts, geotags, events, settings, answer)
    if not pieces:
        return pl.DataFrame()
    rows, sizes, *columns = map(np.concatenate, zip(*pieces, strict=True))
    lats, lons, chances = (_as_lists(column, sizes) for column in columns)
    return posts.select("post_id", "slot")[rows].with_columns(
        lat=lats.list.first(),
        lon=lons.list.first(),
        confidence=chances.list.first(),
        above_threshold=None,
        candidate_lats=lats,
        candidate_lons=lons,
        candidate_probabilities=chances,
    )


def _as_lists(values: np.ndarray, sizes: np.ndarray) -> pl.Series:
    return pl.Series(pa.LargeListArray.from_arrays(np.append(0, np.cumsum(sizes)), values))


@kernel
def _pick(places: np.ndarray, chances: np.ndarray, merits: np.ndarray, answers: np.ndarray) -> None:
    for post in range(merits.shape[1]):
        ceiling = 1.0
        for position in range(MAX_ANSWERS):
            best = 0
            for candidate in range(len(merits)):
                best = candidate if merits[candidate, post] > merits[best, post] else best
            if merits[best, post] < 0:
                break
            x, y, ceiling = places[0, best, post], places[1, best, post], min(ceiling, chances[best, post])
            answers[0, post, position], answers[1, post, position], answers[2, post, position] = x, y, ceiling
            for candidate in range(len(merits)):
                if (places[0, candidate, post] - x) ** 2 + (places[1, candidate, post] - y) ** 2 < HIT_M**2:
                    merits[candidate, post] = -1
