"""A first reading of each post: its most telling terms, and hints for the other posts of its author."""

from typing import NamedTuple

import numpy as np

from pgent_lib.matching.ranker.archive import Archive, record, strength
from pgent_lib.matching.ranker.kernels import kernel
from pgent_lib.matching.ranker.terms import FORMS, HANDLE, MENTION

MAX_TERMS = 12
CLUE = record(f4="x y strength known routine told most_told", i4="size friend other_friend")


class Queries(NamedTuple):
    """The posts to place, ordered by writer and time, and what has been read from them."""

    posts: np.ndarray
    numbers: np.ndarray
    roles: np.ndarray
    clues: np.ndarray
    telling: np.ndarray  # for each post, the positions in `numbers` of its strongest terms
    strengths: np.ndarray


def unread(posts: np.ndarray, numbers: np.ndarray, roles: np.ndarray) -> Queries:
    shape = len(posts), MAX_TERMS
    return Queries(
        posts, numbers, roles, np.zeros(len(posts), CLUE), np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    )


@kernel
def read(archive: Archive, queries: Queries, rows: np.ndarray) -> None:
    for row in rows:
        post, clue = queries.posts[row], queries.clues[row]
        telling, strengths = queries.telling[row], queries.strengths[row]
        for at in range(post["begin"], post["end"]):
            term, role = archive.terms[queries.numbers[at]], queries.roles[at]
            if not term["size"]:
                continue
            if role % FORMS == HANDLE:
                if term["owner"]:
                    continue  # the author's history says it better
            else:
                told = term["told"] / (term["posts"] + 10)
                clue["known"] += 1
                clue["routine"] += term["routine"] / (term["posts"] + 30)
                clue["told"] += told
                clue["most_told"] = max(clue["most_told"], told)
            if role % FORMS == MENTION and term["owner"]:
                clue["friend"], clue["other_friend"] = term["owner"], clue["friend"]
            chance, rank = strength(archive, term, role, post["author"]), clue["size"]
            while rank and strengths[rank - 1] < chance:
                if rank < MAX_TERMS:
                    strengths[rank], telling[rank] = strengths[rank - 1], telling[rank - 1]
                rank -= 1
            if rank < MAX_TERMS:
                strengths[rank], telling[rank], clue["size"] = chance, at, min(clue["size"] + 1, MAX_TERMS)
            if not rank:
                clue["x"], clue["y"], clue["strength"] = term["x"], term["y"], chance
