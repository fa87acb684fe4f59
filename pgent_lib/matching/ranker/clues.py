"""A first reading of each post: its most telling terms, and hints for the other posts of its author."""

from typing import Any, NamedTuple

import numpy as np

from pgent_lib.core.kernels import prefetch, record
from pgent_lib.core.slots import SLOTS_PER_DAY
from pgent_lib.matching.ranker.archive import Archive, judge_term
from pgent_lib.matching.ranker.kernels import kernel
from pgent_lib.matching.ranker.terms import AFTER_AT, BEFORE_LINK, FORMS, HANDLE, MENTION, NAME, Terms
from pgent_lib.matching.settings import HAUNT_DAYS

MAX_TERMS = 12
OWN_POST_SLOTS = 6  # for how long a post lends the hints of its words and mentions
LATER_POSTS = 16  # of the same slot, that may lend a post their haunts
HAUNT_SLOTS = HAUNT_DAYS * SLOTS_PER_DAY
LEAST_HAUNT = 0.04
MIN_STRENGTH = 0.003  # for each place of a term: a weak term is worth a look only if that is quick
# (x, y) is the peak of the strongest term. The `closing` terms stand where a venue would: after an @ or before a link.
# Closing terms and names that the archive has never seen suggest a place that it cannot know.
# `haunt` is the chance of the post's likeliest place, by its names, its tag or its terms.
CLUE = record(
    f4="x y strength haunt haunt_x haunt_y",
    i4="friend other_friend",
    i2="size known closing new_closing new_names",
    b1="has_at",
)


class Queries(NamedTuple):
    """The posts to place, ordered by writer and time, and what has been read from them."""

    posts: np.ndarray
    clues: np.ndarray
    numbers: np.ndarray  # this and the rest cover only a stretch of slots
    roles: np.ndarray
    telling: np.ndarray  # for each `row`, the positions in `numbers` of its strongest terms
    strengths: np.ndarray


def unread(posts: np.ndarray, clues: np.ndarray, numbers: np.ndarray, terms: Terms) -> Queries:
    shape = len(terms.linked), MAX_TERMS
    return Queries(posts, clues, numbers, terms.roles, np.zeros(shape, np.int32), np.zeros(shape, np.float32))


def note_haunts(clues: np.ndarray, positions: np.ndarray, places: Any) -> None:
    """Keep those of the places (`x`, `y`, `pull`) that are likelier than what their posts had."""
    likelier = places["pull"] > clues["haunt"][positions].clip(LEAST_HAUNT)
    for field, column in (("haunt_x", "x"), ("haunt_y", "y"), ("haunt", "pull")):
        clues[field][positions[likelier]] = places[column][likelier]


@kernel
def read(archive: Archive, queries: Queries, rows: np.ndarray) -> None:
    for i, row in enumerate(rows):
        prefetch(queries.posts, rows[min(i + 3, len(rows) - 1)])
        prefetch(queries.numbers, queries.posts[rows[min(i + 2, len(rows) - 1)]]["begin"])
        following = queries.posts[rows[min(i + 1, len(rows) - 1)]]
        for number in queries.numbers[following["begin"] : following["end"]]:
            prefetch(archive.terms, number)
        post, clue = queries.posts[row], queries.clues[row]
        telling, strengths = queries.telling[post["row"]], queries.strengths[post["row"]]
        for at in range(post["begin"], post["end"]):
            term, role = archive.terms[queries.numbers[at]], queries.roles[at]
            new, closing = term["size"] == 0, role >= BEFORE_LINK * FORMS
            clue["closing"] += closing
            clue["new_closing"] += new & closing
            clue["new_names"] += new & (role % FORMS == NAME)
            clue["has_at"] |= role >= AFTER_AT * FORMS
            if new or (role % FORMS == HANDLE and term["owner"]):  # the author's history says it better
                continue
            clue["known"] += 1
            if role % FORMS == MENTION and term["owner"]:
                clue["friend"], clue["other_friend"] = term["owner"], clue["friend"]
            chance, rank = judge_term(archive.track_record, term, role, post["author"])[0], clue["size"]
            if chance < MIN_STRENGTH * (term["size"] - 1):
                continue
            while rank and strengths[rank - 1] < chance:
                if rank < MAX_TERMS:
                    strengths[rank], telling[rank] = strengths[rank - 1], telling[rank - 1]
                rank -= 1
            if rank < MAX_TERMS:
                strengths[rank], telling[rank], clue["size"] = chance, at, min(clue["size"] + 1, MAX_TERMS)
            if not rank:
                clue["x"], clue["y"], clue["strength"] = term["x"], term["y"], chance
        if clue["strength"] > max(clue["haunt"], 2 * LEAST_HAUNT):
            clue["haunt_x"], clue["haunt_y"], clue["haunt"] = clue["x"], clue["y"], clue["strength"]
