"""Summarise each post to geocode: its strongest terms, and its likeliest place for its author's other posts to use."""

from typing import Any, NamedTuple

import numpy as np

from pgent_lib.core.kernels import fast_kernel, prefetch, record
from pgent_lib.core.slots import SLOTS_PER_DAY
from pgent_lib.matching.ranker.geotag_index import GeotagIndex, term_strength
from pgent_lib.matching.ranker.terms import AFTER_AT, BEFORE_LINK, FORMS, HANDLE, NAME, OWN_HANDLE, Terms
from pgent_lib.settings import LOOKBACK_DAYS

MAX_TERMS = 12
LOOKBACK_SLOTS = LOOKBACK_DAYS * SLOTS_PER_DAY
LEAST_CHANCE = 0.04
MIN_STRENGTH = 0.003  # for each place of a term: a weak term is worth a look only if that is quick
# (x, y) is the peak of the strongest term. The `closing` terms stand where a venue would: after an @ or before a link.
# Closing terms and names that are new to the index suggest an unknown place. `best_chance` is the chance of the post's
# likeliest place, by its names, tag or terms. The addressees are the last two geotagging authors whose handles it
# holds.
SUMMARY = record(
    f4="x y strength best_chance best_x best_y",
    i4="addressee other_addressee",
    i2="size known closing new_closing new_names",
    b1="has_at",
)


class Queries(NamedTuple):
    """The posts to geocode, ordered by author and time, with their summaries and terms."""

    posts: np.ndarray
    summaries: np.ndarray
    numbers: np.ndarray  # this and the rest cover only one chunk of slots
    roles: np.ndarray
    top_terms: np.ndarray  # for each `row`, the positions in `numbers` of its strongest terms
    strengths: np.ndarray


def new_queries(posts: np.ndarray, summaries: np.ndarray, numbers: np.ndarray, terms: Terms) -> Queries:
    shape = len(terms.linked), MAX_TERMS
    return Queries(posts, summaries, numbers, terms.roles, np.zeros(shape, np.int32), np.zeros(shape, np.float32))


def update_best_places(summaries: np.ndarray, positions: np.ndarray, places: Any) -> None:
    """Replace each post's best place by the given one (`x`, `y`, `pull`) if that is likelier."""
    likelier = places["pull"] > summaries["best_chance"][positions].clip(LEAST_CHANCE)
    for field, column in (("best_x", "x"), ("best_y", "y"), ("best_chance", "pull")):
        summaries[field][positions[likelier]] = places[column][likelier]


@fast_kernel
def summarise(index: GeotagIndex, queries: Queries, rows: np.ndarray) -> None:
    """Look up the terms of some posts in the index, and fill in their summaries and top terms."""
    for i, row in enumerate(rows):
        prefetch(queries.posts, rows[min(i + 3, len(rows) - 1)])
        prefetch(queries.numbers, queries.posts[rows[min(i + 2, len(rows) - 1)]]["begin"])
        following = queries.posts[rows[min(i + 1, len(rows) - 1)]]
        for number in queries.numbers[following["begin"] : following["end"]]:
            prefetch(index.terms, number)
        post, summary = queries.posts[row], queries.summaries[row]
        top_terms, strengths = queries.top_terms[post["row"]], queries.strengths[post["row"]]
        for at in range(post["begin"], post["end"]):
            term, role = index.terms[queries.numbers[at]], queries.roles[at]
            new, closing = term["size"] == 0, role >= BEFORE_LINK * FORMS
            summary["closing"] += closing
            summary["new_closing"] += new & closing
            summary["new_names"] += new & (role % FORMS == NAME)
            summary["has_at"] |= role >= AFTER_AT * FORMS
            if new or (role % FORMS == OWN_HANDLE and term["owner"]):  # the author's history says it better
                continue
            summary["known"] += 1
            if role % FORMS == HANDLE and term["owner"]:
                summary["addressee"], summary["other_addressee"] = term["owner"], summary["addressee"]
            chance, position = term_strength(index.hit_stats, term, role, post["author"])[0], summary["size"]
            if chance < MIN_STRENGTH * (term["size"] - 1):
                continue
            while position and strengths[position - 1] < chance:
                if position < MAX_TERMS:
                    strengths[position], top_terms[position] = strengths[position - 1], top_terms[position - 1]
                position -= 1
            if position < MAX_TERMS:
                strengths[position], top_terms[position], summary["size"] = (
                    chance,
                    at,
                    min(summary["size"] + 1, MAX_TERMS),
                )
            if not position:
                summary["x"], summary["y"], summary["strength"] = term["x"], term["y"], chance
        if summary["strength"] > max(summary["best_chance"], 2 * LEAST_CHANCE):
            summary["best_x"], summary["best_y"], summary["best_chance"] = (
                summary["x"],
                summary["y"],
                summary["strength"],
            )
