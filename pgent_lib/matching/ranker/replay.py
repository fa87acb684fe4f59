"""Walks through time: each slot's geotags join the archive, then the slot's posts get their shortlists."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TypeVar

import numpy as np
import polars as pl

from pgent_lib.core.geometry import Plane
from pgent_lib.core.posts import inside, slot_number
from pgent_lib.matching.ranker import clues
from pgent_lib.matching.ranker.archive import POST, Archive, advance, empty_archive
from pgent_lib.matching.ranker.evidence.kind import Asked, Ballot, Known
from pgent_lib.matching.ranker.shortlists import Shortlists, shortlist
from pgent_lib.matching.ranker.terms import Terms, find_terms
from pgent_lib.matching.ranker.weights import Weights
from pgent_lib.matching.settings import HAUNT_POSTS
from pgent_lib.text.plain import plain_tokens
from pgent_lib.text.vocabulary import Vocabulary, numbered

Result = TypeVar("Result")
_STRETCH, _AHEAD = 40_000, 2  # posts whose text is read at once, and how many such stretches are read ahead
_PIECE = 500  # posts whose features fit in a core's cache; a power of two would make rows compete for it


class Replay:
    """The evidence, and an archive that only moves forward in time."""

    def __init__(self, known: Known, weights: Weights) -> None:
        self.known, self.layout = replace(known, scorer=weights.scorer), weights.layout
        self.evidence = [kind(self.known) for kind in self.layout.kinds]
        self._near = known.geotags.filter(inside(known.settings.city.area))
        self._authors = Vocabulary.of(self._near["user_id"].hash().to_numpy())
        self._index: tuple[Archive, Vocabulary] | None = None

    def run(self, posts: pl.DataFrame, use: Callable[[int, Shortlists, list[Ballot]], Result]) -> list[Result]:
        """Call `use(slot number, shortlists, ballots)` for the posts whose `wanted` is true, in pieces and threads.

        At least one is wanted. The other posts only lend hints to their own author's. All geotags up to a slot's end
        are evidence for it.
        """
        results: list[Result] = []
        with ThreadPoolExecutor(min(pl.thread_pool_size(), 8)) as pool:
            indexing = pool.submit(self.advance_to, -1)
            order = _by_writer(posts)
            records = _records(posts["user_id", "created_at", "slot"][order], self._authors)
            is_wanted, found = posts["wanted"].to_numpy()[order], np.zeros(len(order), clues.CLUE)

            def prepare(stretch: np.ndarray) -> tuple[clues.Queries, list]:
                frame = posts[order[stretch]]
                tokens = plain_tokens(frame["text"])
                terms, readings = find_terms(frame, tokens), [kind.read(frame, tokens) for kind in self.evidence]
                _attach(records, stretch, terms)
                for kind, reading in zip(self.evidence, readings, strict=True):
                    if lent := kind.lend(reading):
                        clues.note_haunts(found, stretch[lent[0]], lent[1])
                return clues.unread(records, found, indexing.result()[1].look_up(terms.hashes), terms), readings

            def answer(slot: int, queries: clues.Queries, readings: list, positions: np.ndarray) -> Result:
                asked = Asked(slot, archive, queries, positions, records["row"][positions])
                lists, ballots = shortlist(self.layout, self.evidence, readings, asked)
                return use(slot, lists._replace(rows=order[positions]), ballots)

            stretches = _stretches(records["slot"], min(self.known.settings.compute.batch_posts, _STRETCH))
            preparing = (pool.submit(prepare, stretch) for stretch in stretches)
            upcoming = deque(islice(preparing, _AHEAD))
            archive = indexing.result()[0]
            for stretch in stretches:
                queries, readings = upcoming.popleft().result()
                upcoming.extend(islice(preparing, 1))
                numbers, firsts = np.unique(records["slot"][stretch], return_index=True)
                for slot, rows in zip(numbers.tolist(), np.split(stretch, firsts[1:]), strict=True):
                    advance(archive, slot)
                    _in_pieces(pool, partial(clues.read, archive, queries), rows, 4 * _PIECE)
                    results += _in_pieces(pool, partial(answer, slot, queries, readings), rows[is_wanted[rows]], _PIECE)
        return results

    def advance_to(self, slot: int) -> tuple[Archive, Vocabulary]:
        """Take in the geotags up to the end of a slot."""
        if self._index is None:
            self._index = _index(self._near, self._authors, self.known.plane)
        advance(self._index[0], slot)
        return self._index


def _by_writer(posts: pl.DataFrame) -> np.ndarray:
    """The rows that bear on a wanted post, with each writer's together and in order of time."""
    rows = (
        posts.select("post_id", "created_at", "wanted", slot_number(), writer=pl.col("user_id").hash())
        .with_row_index()
        .sort("writer", "created_at", "post_id")
    )
    index, writer, slot = (rows[name].to_numpy() for name in ("index", "writer", "slot_number"))
    wanted, position = np.flatnonzero(rows["wanted"].to_numpy()), np.arange(len(rows))
    following = np.searchsorted(wanted, position)
    after, before = wanted[following.clip(max=len(wanted) - 1)], wanted[(following - 1).clip(0)]
    lends_ahead = (after >= position) & (after - position <= HAUNT_POSTS) & (slot[after] - slot <= clues.HAUNT_SLOTS)
    return index[lends_ahead & (writer[after] == writer) | (slot[before] == slot) & (writer[before] == writer)]


def _stretches(slots: np.ndarray, size: int) -> list[np.ndarray]:
    """The rows in order of slot, cut between slots into runs of about `size`."""
    rows = np.argsort(slots, kind="stable")
    return np.split(rows, np.unique(np.searchsorted(slots[rows], slots[rows[::size]]))[1:])


def _in_pieces(
    pool: ThreadPoolExecutor, work: Callable[[np.ndarray], Result], rows: np.ndarray, size: int
) -> list[Result]:
    pieces = [rows[first : first + size] for first in range(0, len(rows), size)]
    return list(pool.map(work, pieces) if len(pieces) > 1 else map(work, pieces))


def _records(posts: pl.DataFrame, authors: Vocabulary) -> np.ndarray:
    records = np.zeros(len(posts), POST)
    records["writer"] = posts["user_id"].hash().to_numpy()
    records["author"] = authors.look_up(records["writer"])
    records["hour"] = posts["created_at"].dt.epoch("s").to_numpy() / 3600
    records["slot"] = posts.select(slot_number()).to_series().to_numpy()
    return records


def _attach(records: np.ndarray, rows: np.ndarray, terms: Terms) -> None:
    """Point some records to their terms."""
    records["begin"][rows], records["end"][rows] = terms.starts[:-1], terms.starts[1:]
    records["linked"][rows], records["quotes"][rows] = terms.linked, terms.quotes
    records["row"][rows] = np.arange(len(rows))


def _index(geotags: pl.DataFrame, authors: Vocabulary, plane: Plane) -> tuple[Archive, Vocabulary]:
    terms = find_terms(geotags, plain_tokens(geotags["text"]))
    records, (vocabulary, numbers) = _records(geotags, authors), numbered(terms.hashes)
    _attach(records, np.arange(len(records)), terms)
    records["x"], records["y"] = plane.to_metres(geotags["lat"], geotags["lon"])
    return empty_archive(records, numbers, terms.roles), vocabulary
