"""Walks through time: each slot's geotags join the archive, then the slot's posts get their shortlists."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

import numpy as np
import polars as pl

from pgent_lib.events.detection import Events
from pgent_lib.geometry import Plane
from pgent_lib.matching.paper import match_events
from pgent_lib.matching.ranker import clues
from pgent_lib.matching.ranker.archive import POST, Archive, advance, empty_archive
from pgent_lib.matching.ranker.features import Scratch, Shortlists, describe
from pgent_lib.matching.ranker.landmarks import Landmarks
from pgent_lib.matching.ranker.terms import Terms, Vocabulary, find_terms
from pgent_lib.matching.ranker.voters import MATCH
from pgent_lib.posts import inside, slot_number
from pgent_lib.settings import Settings
from pgent_lib.text.tokens import Tokens, tokenize

Result = TypeVar("Result")
_PIECE = 500  # posts whose features fit in a core's cache; a power of two would make rows compete for it


def replay(
    posts: pl.DataFrame,
    geotags: pl.DataFrame,
    events: Events,
    settings: Settings,
    use: Callable[[int, Shortlists, Scratch], Result],
) -> list[Result]:
    """Call `use(slot number, shortlists, scratch)` for the posts whose column `wanted` is true, in pieces and threads.

    The other posts only lend hints to their own author's. All of `geotags` up to a slot's end is evidence for it.
    """
    plane, near = Plane.around(settings.city.area), geotags.filter(inside(settings.city.area))
    authors = near.select("user_id").unique(maintain_order=True).with_row_index("author", offset=1)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        indexing = pool.submit(_index, near, authors, plane)
        tokens = tokenize(posts["text"])
        matching = pool.submit(_match, posts, tokens, geotags, events, settings, plane)
        terms = find_terms(posts, tokens)
        order = posts.select(pl.arg_sort_by(pl.col("user_id").hash(), "created_at", "post_id")).to_series()
        records = _records(posts, terms, authors)
        records["wanted"] = posts["wanted"].to_numpy()
        archive, vocabulary = indexing.result()
        queries = clues.unread(records[order.to_numpy()], vocabulary.look_up(terms.hashes), terms.roles)
        del tokens, terms, records, vocabulary
        bounds, matches = matching.result()
        landmarks = Landmarks(events.seeds, events.clusters, plane)

        def answer(slot: int, sites: np.ndarray, rows: np.ndarray) -> Result:
            return use(slot, *describe(archive, queries, rows, bounds, matches, sites))

        results: list[Result] = []
        added = expired = 0
        by_slot = np.argsort(queries.posts["slot"], kind="stable")
        numbers, firsts = np.unique(queries.posts["slot"][by_slot], return_index=True)
        for slot, rows in zip(numbers.tolist(), np.split(by_slot, firsts)[1:], strict=True):
            added, expired = advance(archive, added, expired, slot)
            if not added:
                continue
            _in_pieces(pool, partial(clues.read, archive, queries), rows, 4 * _PIECE)
            sites = landmarks.of(slot, archive.crowds, archive.geotags[:added])
            results += _in_pieces(pool, partial(answer, slot, sites), rows[queries.posts["wanted"][rows]], _PIECE)
    return results


def _in_pieces(
    pool: ThreadPoolExecutor, work: Callable[[np.ndarray], Result], rows: np.ndarray, size: int
) -> list[Result]:
    pieces = [rows[first : first + size] for first in range(0, len(rows), size)]
    return list(pool.map(work, pieces) if len(pieces) > 1 else map(work, pieces))


def _records(posts: pl.DataFrame, terms: Terms, authors: pl.DataFrame) -> np.ndarray:
    columns = posts.join(authors, on="user_id", how="left", maintain_order="left").select(
        pl.col("author").fill_null(0),
        writer=pl.col("user_id").hash(),
        hour=pl.col("created_at").dt.epoch("s") / 3600,
        slot=slot_number(),
        row=pl.int_range(pl.len()),
    )
    records = np.zeros(len(posts), POST)
    for column in columns:
        records[column.name] = column.to_numpy()
    records["begin"], records["end"], records["linked"] = terms.starts[:-1], terms.starts[1:], terms.linked
    return records


def _index(geotags: pl.DataFrame, authors: pl.DataFrame, plane: Plane) -> tuple[Archive, Vocabulary]:
    terms = find_terms(geotags, tokenize(geotags["text"]))
    records, vocabulary = _records(geotags, terms, authors), Vocabulary(terms.hashes)
    records["x"], records["y"] = plane.to_metres(geotags["lat"], geotags["lon"])
    return empty_archive(records, vocabulary.numbers, terms.roles), vocabulary


def _match(
    posts: pl.DataFrame, tokens: Tokens, geotags: pl.DataFrame, events: Events, settings: Settings, plane: Plane
) -> tuple[np.ndarray, np.ndarray]:
    """The paper's matches, likeliest first for each post, and where each post's begin."""
    found = match_events(posts, geotags, events.clusters, events.vectors, settings, tokens).drop("post_id", "slot")
    found = found.sort("row", "probability", "cluster_id", descending=[False, True, False])
    matches = np.zeros(len(found), MATCH)
    matches["x"], matches["y"] = plane.to_metres(found["lat"], found["lon"])
    for name in ("s1", "s2", "similarity", "cluster_id"):
        matches[name] = found[name].to_numpy()
    return np.searchsorted(found["row"].to_numpy(), np.arange(len(posts) + 1)), matches
