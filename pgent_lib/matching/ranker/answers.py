"""From scored shortlists to geocodes."""

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import ArrayLike

from pgent_lib.core.errors import PgentError
from pgent_lib.core.geometry import HIT_M
from pgent_lib.core.slots import first_of_week
from pgent_lib.matching.ranker import network
from pgent_lib.matching.ranker.evidence.kind import Ballot
from pgent_lib.matching.ranker.evidence.place_names import PlaceNames, named_sites
from pgent_lib.matching.ranker.kernels import kernel
from pgent_lib.matching.ranker.layout import IS_COVER
from pgent_lib.matching.ranker.replay import Replay
from pgent_lib.matching.ranker.shortlists import Shortlists
from pgent_lib.matching.ranker.weights import load_weights
from pgent_lib.settings import Settings

MAX_ANSWERS = 6
COVER_DISCOUNT = 0.04  # a cover must be this much likelier than a peak, so that a sure guess stays on its venue
_UNSURE, _LATTICE_DEGREES = 0.5, 0.0005


class Judge:
    """The network, with the output layer of each week. `models` is keyed by the number of the week's first slot."""

    def __init__(self, models: dict[int, dict], settings: Settings) -> None:
        self.weights = load_weights(settings.matching.weights_file)
        if {model["weights"] for model in models.values()} - {self.weights.fingerprint}:
            raise PgentError("The weekly models were fitted with other ranker weights. Fit the models again.")
        self._outputs = {week: np.array(model["output"], np.float32) for week, model in models.items()}

    def answer(self, slot: int, lists: Shortlists) -> np.ndarray:
        """x, y and probability, by post and rank, of the best candidates that lie apart. NaN fills the rest."""
        hidden = network.hidden_units(self.weights.arrays, lists.features, lists.context)
        chances = network.probability(network.logits(self._outputs[first_of_week(slot)], hidden))
        answers = np.full((3, len(lists.rows), MAX_ANSWERS), np.nan, np.float32)
        _pick(lists.sizes, lists.places, chances, chances * (1 - COVER_DISCOUNT * lists.features[IS_COVER]), answers)
        return answers


def rank(posts: pl.DataFrame, replay: Replay, judge: Judge) -> pl.DataFrame:
    """The geocodes of the posts whose column `wanted` is true, if they have a candidate."""

    def answer(slot: int, lists: Shortlists, ballots: list[Ballot]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        answers = judge.answer(slot, lists)
        return lists.rows, answers.swapaxes(0, 1), sites_named(replay, ballots, *answers[:2, :, 0])

    pieces = replay.run(posts, answer)
    if not pieces:
        return pl.DataFrame()
    rows, answers, sites = map(np.concatenate, zip(*pieces, strict=True))
    x, y, chances = answers.swapaxes(0, 1)
    real = ~np.isnan(chances)
    placed, columns = real[:, 0], (*replay.known.plane.to_degrees(x[real], y[real]), chances[real])
    lats, lons, chances = (_as_lists(column.astype(np.float32), real[placed].sum(axis=1)) for column in columns)
    lat, lon = lats.list.first(), lons.list.first()
    return posts["post_id", "slot"][rows[placed]].with_columns(
        lat=lat,
        lon=lon,
        confidence=chances.list.first(),
        place_name=name_places(replay, sites[placed], lat, lon, chances.list.first()),
        above_threshold=None,
        candidate_lats=lats,
        candidate_lons=lons,
        candidate_probabilities=chances,
    )


def sites_named(replay: Replay, ballots: list[Ballot], x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """For each post, the gazetteer's site that it names at its answer, or -1."""
    kinds = replay.layout.kinds
    return named_sites(ballots[kinds.index(PlaceNames)], x, y) if PlaceNames in kinds else np.full(len(x), -1)


def name_places(replay: Replay, sites: np.ndarray, lat: ArrayLike, lon: ArrayLike, chance: ArrayLike) -> pl.Series:
    atlas, named = replay.known.atlas, sites >= 0
    points = np.array([np.asarray(lat), np.asarray(lon)], float)
    # Unsure guesses are many and gather in few spots. On a lattice, each spot is looked up once.
    points = np.where(np.asarray(chance) < _UNSURE, np.round(points / _LATTICE_DEGREES) * _LATTICE_DEGREES, points)
    names = atlas.namer.names(*points)
    return names.scatter(np.flatnonzero(named), atlas.sites.own_names.gather(sites[named])) if named.any() else names


def _as_lists(values: np.ndarray, sizes: np.ndarray) -> pl.Series:
    return pl.Series(pa.LargeListArray.from_arrays(np.append(0, np.cumsum(sizes)), values))


@kernel
def _pick(sizes: np.ndarray, places: np.ndarray, chances: np.ndarray, merits: np.ndarray, answers: np.ndarray) -> None:
    for post in range(merits.shape[1]):
        ceiling = 1.0
        for position in range(min(sizes[post], MAX_ANSWERS)):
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
