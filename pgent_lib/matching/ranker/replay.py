"""Walks through time: each slot's geotags join the archive, then the slot's posts get their shortlists."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

import numpy as np
import polars as pl

from pgent_lib.core.geometry import Plane
from pgent_lib.core.posts import inside, slot_number
from pgent_lib.events.detection import Events
from pgent_lib.matching.paper import match_events
from pgent_lib.matching.ranker import clues
from pgent_lib.matching.ranker.archive import POST, Archive, advance, empty_archive
from pgent_lib.matching.ranker.features import Scratch, Shortlists, describe
from pgent_lib.matching.ranker.landmarks import Landmarks
from pgent_lib.matching.ranker.terms import Terms, find_terms
from pgent_lib.matching.ranker.voters import MATCH, OWN_POST_SLOTS
from pgent_lib.settings import Settings
from pgent_lib.text.tokens import Tokens, tokenize
from pgent_lib.text.vocabulary import Vocabulary, numbered

Result = TypeVar("Result")
_STRETCH = 100_000  # posts whose terms are in memory at once
_PIECE = 500  # posts whose features fit in a core's cache; a power of two would make rows compete for it


def replay(
    posts: pl.DataFrame,
    geotags: pl.DataFrame,
    events: Events,
    settings: Settings,
    use: Callable[[int, Shortlists, Scratch], Result],
) -> list[Result]:
    """Call `use(slot number, shortlists, scratch)` for the posts whose column `wanted` is true, in pieces and threads.

    At least one is wanted. The other posts only lend hints to their own author's. All of `geotags` up to a slot's
    end is evidence for it.
    """
    plane, near = Plane.around(settings.city.area), geotags.filter(inside(settings.city.area))
    authors = near.select("user_id").unique(maintain_order=True).with_row_index("author", offset=1)
    landmarks = Landmarks(events.seeds, events.clusters, plane)
    results: list[Result] = []
    with ThreadPoolExecutor(min(pl.thread_pool_size(), 8)) as pool:
        first = posts.select(slot_number().filter("wanted").min()).item() - OWN_POST_SLOTS
        indexing = pool.submit(_index, near, authors, plane, first)
        order = _by_writer(posts, first)
        records = _records(posts.select("user_id", "created_at", "slot")[order], authors)
        is_wanted, found = posts["wanted"].to_numpy()[order], np.zeros(len(order), clues.CLUE)

        def prepare(stretch: np.ndarray) -> tuple[clues.Queries, np.ndarray, np.ndarray]:
            frame = posts.select("post_id", "user_id", "user_name", "slot", "text")[order[stretch]]
            tokens = tokenize(frame["text"])
            terms, matched = find_terms(frame, tokens), _match(frame, tokens, geotags, events, settings, plane)
            _attach(records, stretch, terms)
            return clues.unread(records, found, indexing.result()[1].look_up(terms.hashes), terms), *matched

        def answer(slot: int, prepared: tuple, sites: np.ndarray, rows: np.ndarray) -> Result:
            queries, bounds, matches = prepared
            lists, scratch = describe(archive, queries, bounds, matches, sites, rows)
            return use(slot, lists._replace(rows=order[rows]), scratch)

        stretches = _stretches(records["slot"], min(settings.compute.batch_posts, _STRETCH))
        upcoming = pool.submit(prepare, stretches[0])
        archive = indexing.result()[0]
        for following, stretch in enumerate(stretches, 1):
            prepared = upcoming.result()
            if following < len(stretches):
                upcoming = pool.submit(prepare, stretches[following])
            numbers, firsts = np.unique(records["slot"][stretch], return_index=True)
            for slot, rows in zip(numbers.tolist(), np.split(stretch, firsts[1:]), strict=True):
                if added := advance(archive, slot):
                    _in_pieces(pool, partial(clues.read, archive, prepared[0]), rows, 4 * _PIECE)
                    sites = landmarks.of(slot, archive.crowds, archive.geotags[:added])
                    results += _in_pieces(pool, partial(answer, slot, prepared, sites), rows[is_wanted[rows]], _PIECE)
    return results


def _by_writer(posts: pl.DataFrame, first_slot: int) -> np.ndarray:
    """The rows that bear on a wanted post, with each writer's together and in order of time."""
    return (
        posts.select("post_id", "created_at", "slot", "wanted", writer=pl.col("user_id").hash())
        .with_row_index()
        .filter(slot_number() >= first_slot, pl.col("wanted").any().over("writer"))
        .select(pl.col("index").sort_by("writer", "created_at", "post_id"))["index"]
        .to_numpy()
    )


def _stretches(slots: np.ndarray, size: int) -> list[np.ndarray]:
    """The rows in order of slot, cut between slots into runs of about `size`."""
    rows = np.argsort(slots, kind="stable")
    return np.split(rows, np.unique(np.searchsorted(slots[rows], slots[rows[::size]]))[1:])


def _in_pieces(
    pool: ThreadPoolExecutor, work: Callable[[np.ndarray], Result], rows: np.ndarray, size: int
) -> list[Result]:
    pieces = [rows[first : first + size] for first in range(0, len(rows), size)]
    return list(pool.map(work, pieces) if len(pieces) > 1 else map(work, pieces))


def _records(posts: pl.DataFrame, authors: pl.DataFrame) -> np.ndarray:
    columns = posts.join(authors, on="user_id", how="left", maintain_order="left").select(
        pl.col("author").fill_null(0),
        writer=pl.col("user_id").hash(),
        hour=pl.col("created_at").dt.epoch("s") / 3600,
        slot=slot_number(),
    )
    records = np.zeros(len(posts), POST)
    for column in columns:
        records[column.name] = column.to_numpy()
    return records


def _attach(records: np.ndarray, rows: np.ndarray, terms: Terms) -> None:
    """Point some records to their terms."""
    records["begin"][rows], records["end"][rows] = terms.starts[:-1], terms.starts[1:]
    records["row"][rows], records["linked"][rows] = np.arange(len(rows)), terms.linked


def _index(geotags: pl.DataFrame, authors: pl.DataFrame, plane: Plane, slot: int) -> tuple[Archive, Vocabulary]:
    """The archive as of a slot."""
    terms = find_terms(geotags, tokenize(geotags["text"]))
    records, (vocabulary, numbers) = _records(geotags, authors), numbered(terms.hashes)
    _attach(records, np.arange(len(records)), terms)
    records["x"], records["y"] = plane.to_metres(geotags["lat"], geotags["lon"])
    archive = empty_archive(records, numbers, terms.roles)
    advance(archive, slot)
    return archive, vocabulary


def _match(
    posts: pl.DataFrame, tokens: Tokens, geotags: pl.DataFrame, events: Events, settings: Settings, plane: Plane
) -> tuple[np.ndarray, np.ndarray]:
    """The paper's matches, likeliest first for each post, and where each post's begin."""
    own = geotags.join(posts, on="user_id", how="semi")  # for the authors' proximity, which is all that it reads
    found = match_events(posts, own, events.clusters, events.vectors, settings, tokens).drop("post_id", "slot")
    found = found.sort("row", "probability", "cluster_id", descending=[False, True, False])
    matches = np.zeros(len(found), MATCH)
    matches["x"], matches["y"] = plane.to_metres(found["lat"], found["lon"])
    for name in ("s1", "s2", "similarity", "cluster_id"):
        matches[name] = found[name].to_numpy()
    return np.searchsorted(found["row"].to_numpy(), np.arange(len(posts) + 1)), matches
