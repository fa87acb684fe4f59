"""The ranker: go through the slots in time order, generate each post's candidates, and score them."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from typing import TypeVar

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import ArrayLike

from pgent_lib.core.errors import PgentError
from pgent_lib.core.geometry import HIT_M
from pgent_lib.core.kernels import fast_kernel, in_threads, series_of, thread_count
from pgent_lib.core.posts import inside, slot_number
from pgent_lib.core.slots import first_of_week
from pgent_lib.geoparsing.elsewhere import chance_of_being_here
from pgent_lib.learning import network
from pgent_lib.matching.ranker import geotag_index as gi
from pgent_lib.matching.ranker.candidates import IS_COVER, Shortlists, make_shortlists
from pgent_lib.matching.ranker.evidence.base import Points, QueryBatch, RankerInputs
from pgent_lib.matching.ranker.evidence.named_places import PlaceNames, named_sites
from pgent_lib.matching.ranker.terms import Terms, find_terms
from pgent_lib.matching.ranker.weights import Weights, load_weights
from pgent_lib.settings import LOOKBACK_POSTS
from pgent_lib.text.tokens import plain_tokens
from pgent_lib.text.vocabulary import Vocabulary, numbered

MAX_ANSWERS = 6
COVER_DISCOUNT = 0.04  # a cover must be this much likelier than a peak, so that a sure guess stays on its venue
_UNSURE, _LATTICE_DEGREES = 0.5, 0.0005

Result = TypeVar("Result")
_CHUNK, _AHEAD = 40_000, 2  # posts whose text is processed at once, and chunks that are prepared ahead
_PIECE = 500  # posts whose features fit in a core's cache; a power of two would make rows compete for it


class Ranker:
    """Scores each post's candidates with the network, and keeps the best ones."""

    def __init__(self, inputs: RankerInputs, models: dict[int, dict]) -> None:
        """`models` holds each week's output layer, by the number of the week's first slot."""
        self._weights = load_weights(inputs.settings.matching.weights_file)
        if {model["weights"] for model in models.values()} - {self._weights.fingerprint}:
            raise PgentError("The weekly models were fitted with other ranker weights. Fit the models again.")
        self._outputs = {week: np.array(model["output"], np.float32) for week, model in models.items()}
        self.inputs, self.generator = inputs, CandidateGenerator(inputs, self._weights)

    def geocode(self, posts: pl.DataFrame) -> pl.DataFrame:
        """Return the geocodes of the posts whose column `wanted` is true, if they have a candidate."""

        def score(slot: int, lists: Shortlists, found_by_kind: list[Points]) -> tuple[np.ndarray, ...]:
            answers = self.best_candidates(slot, lists)
            return lists.rows, answers.swapaxes(0, 1), self.named_sites(found_by_kind, *answers[:2, :, 0])

        rows, answers, sites = map(np.concatenate, zip(*self.generator.run(posts, score), strict=True))
        answers[:, 2] *= self.chance_of_being_here(posts["text"].gather(rows), sites, answers[:, 2, 0])[:, None]
        count = min(thread_count(), len(rows) // _CHUNK + 1)
        shares = list(zip(*(np.array_split(array, count) for array in (rows, answers, sites)), strict=True))
        return pl.concat(in_threads(lambda share: self._as_geocodes(posts, *share), shares))

    def _as_geocodes(
        self, posts: pl.DataFrame, rows: np.ndarray, answers: np.ndarray, sites: np.ndarray
    ) -> pl.DataFrame:
        x, y, chances = answers.swapaxes(0, 1)
        real = ~np.isnan(chances)
        placed, columns = real[:, 0], (*self.inputs.plane.to_degrees(x[real], y[real]), chances[real])
        offsets = np.append(0, np.cumsum(real[placed].sum(axis=1)))
        arrays = (pa.LargeListArray.from_arrays(offsets, column.astype(np.float32)) for column in columns)
        lats, lons, chances = map(series_of, arrays)
        lat, lon, confidence = lats.list.first(), lons.list.first(), chances.list.first()
        return posts["post_id", "slot"][rows[placed]].with_columns(
            lat=lat,
            lon=lon,
            confidence=confidence,
            place_name=self.place_names(sites[placed], lat, lon, confidence),
            above_threshold=None,
            candidate_lats=lats,
            candidate_lons=lons,
            candidate_probabilities=chances,
        )

    def best_candidates(self, slot: int, lists: Shortlists) -> np.ndarray:
        """Return x, y and probability, by post and rank, of the best candidates 500 m apart. NaN fills the rest."""
        hidden = network.hidden_units(self._weights.arrays, lists.features, lists.context)
        chances = network.probability(network.logits(self._outputs[first_of_week(slot)], hidden))
        answers = np.full((3, len(lists.rows), MAX_ANSWERS), np.nan, np.float32)
        _pick(lists.sizes, lists.places, chances, chances * (1 - COVER_DISCOUNT * lists.features[IS_COVER]), answers)
        return answers

    def chance_of_being_here(self, texts: pl.Series, sites: np.ndarray, chances: np.ndarray) -> np.ndarray:
        """Return a factor for each post's confidences, which is under 1 if it names another city."""
        return chance_of_being_here(
            texts, chances, self.inputs.name_matcher.names_of(sites), self.inputs.settings.city.area
        )

    def named_sites(self, found_by_kind: list[Points], x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return, for each post, the gazetteer's site that it names near its answer, or -1."""
        kinds = self._weights.layout.kinds
        return named_sites(found_by_kind[kinds.index(PlaceNames)], x, y) if PlaceNames in kinds else np.full(len(x), -1)

    def place_names(self, sites: np.ndarray, lat: ArrayLike, lon: ArrayLike, chance: ArrayLike) -> pl.Series:
        """Name each answer after the site that its post names, or else by reverse geocoding."""
        matcher, named = self.inputs.name_matcher, sites >= 0
        points = np.array([np.asarray(lat), np.asarray(lon)], float)
        # Unsure guesses are many and lie close together. Rounded to a lattice, they need few look-ups.
        points = np.where(np.asarray(chance) < _UNSURE, np.round(points / _LATTICE_DEGREES) * _LATTICE_DEGREES, points)
        names = matcher.reverse_geocoder.names(*points)
        if not named.any():
            return names
        return names.scatter(np.flatnonzero(named), matcher.names_of(sites[named]))


class CandidateGenerator:
    """Makes shortlists from all kinds of evidence. Its index of geotags only moves forward in time."""

    def __init__(self, inputs: RankerInputs, weights: Weights) -> None:
        self.inputs, self.layout = replace(inputs, scorer=weights.scorer), weights.layout
        self.evidence = [kind(self.inputs) for kind in self.layout.kinds]
        self._near = inputs.geotags.filter(inside(inputs.settings.city.area))
        self._authors = Vocabulary.of(self._near["user_id"].hash().to_numpy())

    @cached_property
    def _index(self) -> tuple[gi.GeotagIndex, Vocabulary]:
        """The index, which starts empty, and the vocabulary that numbers its terms."""
        terms = find_terms(self._near, plain_tokens(self._near["text"]))
        records, (vocabulary, numbers) = _records(self._near, self._authors), numbered(terms.hashes)
        _attach(records, np.arange(len(records)), terms)
        records["x"], records["y"] = self.inputs.plane.to_metres(self._near["lat"], self._near["lon"])
        return gi.empty_index(records, numbers, terms.roles), vocabulary

    def run(self, posts: pl.DataFrame, use: Callable[[int, Shortlists, list[Points]], Result]) -> list[Result]:
        """Call `use(slot number, shortlists, points by kind)` on batches of the `wanted` posts, in threads.

        At least one post must be wanted. The others are evidence for their own author's posts only. All geotags up to a
        slot's end are evidence for it.
        """
        results: list[Result] = []
        with ThreadPoolExecutor(thread_count()) as pool:
            indexing = pool.submit(lambda: self._index)
            order = _relevant_rows(posts)
            records = _records(posts["user_id", "created_at", "slot"][order], self._authors)
            is_wanted, summaries = posts["wanted"].to_numpy()[order], np.zeros(len(order), gi.SUMMARY)

            def prepare_chunk(chunk: np.ndarray) -> tuple[gi.Queries, dict]:
                frame = posts[order[chunk]]
                tokens = plain_tokens(frame["text"])
                terms = find_terms(frame, tokens)
                kinds = {kind: kind.prepare(frame, tokens) for kind in self.evidence}
                _attach(records, chunk, terms)
                for kind, prepared in kinds.items():
                    if best := kind.best_places(prepared):
                        gi.update_best_places(summaries, chunk[best[0]], best[1])
                return gi.new_queries(records, summaries, indexing.result()[1].look_up(terms.hashes), terms), kinds

            def shortlist(slot: int, queries: gi.Queries, kinds: dict, positions: np.ndarray) -> Result:
                batch = QueryBatch(slot, index, queries, positions, records["row"][positions])
                lists, found_by_kind = make_shortlists(self.layout, kinds, batch)
                return use(slot, lists._replace(rows=order[positions]), found_by_kind)

            chunks = _chunks(records["slot"], min(self.inputs.settings.compute.batch_posts, _CHUNK))
            # A lone chunk stays in this thread, which has its patterns compiled.
            preparing = (
                pool.submit(prepare_chunk, chunk).result if len(chunks) > 1 else partial(prepare_chunk, chunk)
                for chunk in chunks
            )
            upcoming = deque(islice(preparing, _AHEAD))
            for chunk in chunks:
                (queries, kinds), index = upcoming.popleft()(), indexing.result()[0]
                upcoming.extend(islice(preparing, 1))
                numbers, firsts = np.unique(records["slot"][chunk], return_index=True)
                for slot, rows in zip(numbers.tolist(), np.split(chunk, firsts[1:]), strict=True):
                    gi.index_up_to(index, slot)
                    _in_pieces(pool, partial(gi.summarise, index, queries), rows, 4 * _PIECE)
                    results += _in_pieces(pool, partial(shortlist, slot, queries, kinds), rows[is_wanted[rows]], _PIECE)
        return results


@fast_kernel
def _pick(sizes: np.ndarray, places: np.ndarray, chances: np.ndarray, scores: np.ndarray, answers: np.ndarray) -> None:
    """Fill in each post's answers, best first. A chosen candidate suppresses the others within 500 m."""
    for post in range(scores.shape[1]):
        ceiling = 1.0
        for position in range(min(sizes[post], MAX_ANSWERS)):
            best = 0
            for candidate in range(len(scores)):
                best = candidate if scores[candidate, post] > scores[best, post] else best
            if scores[best, post] < 0:
                break
            x, y, ceiling = places[0, best, post], places[1, best, post], min(ceiling, chances[best, post])
            answers[0, post, position], answers[1, post, position], answers[2, post, position] = x, y, ceiling
            for candidate in range(len(scores)):
                if (places[0, candidate, post] - x) ** 2 + (places[1, candidate, post] - y) ** 2 < HIT_M**2:
                    scores[candidate, post] = -1


def _relevant_rows(posts: pl.DataFrame) -> np.ndarray:
    """Return the rows that can affect a wanted post, sorted by author and time."""
    rows = (
        posts.select("post_id", "created_at", "wanted", slot_number(), author=pl.col("user_id").hash())
        .with_row_index()
        .sort("author", "created_at", "post_id")
    )
    row, author, slot = (rows[name].to_numpy() for name in ("index", "author", "slot_number"))
    wanted, position = np.flatnonzero(rows["wanted"].to_numpy()), np.arange(len(rows))
    following = np.searchsorted(wanted, position)
    after, before = wanted[following.clip(max=len(wanted) - 1)], wanted[(following - 1).clip(0)]
    is_earlier = (after >= position) & (after - position <= LOOKBACK_POSTS) & (slot[after] - slot <= gi.LOOKBACK_SLOTS)
    return row[is_earlier & (author[after] == author) | (slot[before] == slot) & (author[before] == author)]


def _chunks(slots: np.ndarray, size: int) -> list[np.ndarray]:
    """Sort the rows by slot, and cut them between slots into chunks of about `size`."""
    rows = np.argsort(slots, kind="stable")
    return np.split(rows, np.unique(np.searchsorted(slots[rows], slots[rows[::size]]))[1:])


def _in_pieces(
    pool: ThreadPoolExecutor, work: Callable[[np.ndarray], Result], rows: np.ndarray, size: int
) -> list[Result]:
    pieces = [rows[first : first + size] for first in range(0, len(rows), size)]
    return list(pool.map(work, pieces) if len(pieces) > 1 else map(work, pieces))


def _records(posts: pl.DataFrame, authors: Vocabulary) -> np.ndarray:
    records = np.zeros(len(posts), gi.POST)
    records["author_hash"] = posts["user_id"].hash().to_numpy()
    records["author"] = authors.look_up(records["author_hash"])
    records["hour"] = posts["created_at"].dt.epoch("s").to_numpy() / 3600
    records["slot"] = posts.select(slot_number()).to_series().to_numpy()
    return records


def _attach(records: np.ndarray, rows: np.ndarray, terms: Terms) -> None:
    """Store in some records where their terms are."""
    records["begin"][rows], records["end"][rows] = terms.starts[:-1], terms.starts[1:]
    records["linked"][rows], records["quotes"][rows] = terms.linked, terms.quotes
    records["row"][rows] = np.arange(len(rows))
