"""The evidence for a post, as weighted points.

A *ballot* is an array with a column for each voter and the rows X, Y, SOURCE and eight weights. The first weight, the
pull, is a rough probability that proposes the candidates. The network sees all eight.
"""

import numpy as np

from pgent_lib.core.kernels import prefetch
from pgent_lib.core.slots import SLOTS_PER_DAY
from pgent_lib.matching.ranker.archive import MAX_PLACES, Archive, record
from pgent_lib.matching.ranker.clues import MAX_TERMS, Queries
from pgent_lib.matching.ranker.kernels import ONE, part

WORDS, HISTORY, SURROUNDINGS = range(3)  # the ballots
X, Y, SOURCE, PULL = range(4)
WEIGHTS = 8
MAX_VOTERS = MAX_TERMS * MAX_PLACES + 8  # room to pad a ballot
MAX_VISITS = 128
MAX_MATCHES = 4
OWN_POST_SLOTS = 6  # how far back the author's other untagged posts count
OVERLAP_SIZE = 1 << 14
# The weights of SURROUNDINGS.
OWN_POST_NOW, FRIEND, OWN_POST, CIRCLE, S1, S2, LANDMARK = np.arange(PULL + 1, PULL + WEIGHTS)
# An event that shares a keyword with a post, and a place that is a candidate for every post of a slot.
MATCH = record(f4="x y s1 s2 similarity", i4="cluster_id")
SITE = record(f4="x y weight pull")


@part
def word_voters(archive: Archive, queries: Queries, row: int, overlap: np.ndarray, ballot: np.ndarray) -> int:
    """The places of the post's telling terms. `overlap` is scratch, left zero, that sums the terms of each geotag.

    Weights: pull, similarity of the geotag last seen there, share of the other votes, terms shared with that geotag,
    share of recent votes, share of the author's own posts, share of all posts, pull squared.
    """
    post, count = queries.posts[row], 0
    length = np.float32(post["end"] - post["begin"])
    for at in queries.telling[post["row"], : queries.clues[row]["size"]]:
        term = archive.terms[queries.numbers[at]]
        for index in range(term["begin"], term["begin"] + term["size"], 2):
            prefetch(archive.places, index)
    for rank in range(queries.clues[row]["size"]):
        at = queries.telling[post["row"], rank]
        term = archive.terms[queries.numbers[at]]
        votes, least = term["votes"], term["peak_votes"] / np.float32(12)
        rarity, pull_of_vote = ONE / np.sqrt(np.sqrt(votes)), queries.strengths[post["row"], rank] / term["peak_votes"]
        of_votes, of_others, of_posts = ONE / (votes + ONE), ONE / (votes + ONE + ONE), ONE / (term["posts"] + ONE)
        for place in archive.places[term["begin"] : term["begin"] + term["size"]]:
            if place["votes"] < least:
                continue
            pull, age = pull_of_vote * place["votes"], np.float32((post["slot"] - place["slot"]) / 2)
            ballot[X, count], ballot[Y, count], ballot[SOURCE, count] = place["x"], place["y"], at - post["begin"]
            ballot[PULL, count], ballot[PULL + 7, count] = pull, pull * pull
            ballot[PULL + 2, count] = (place["votes"] - ONE) * of_others
            ballot[PULL + 4, count] = place["votes"] * of_votes / (ONE + age * age)
            ballot[PULL + 5, count] = place["posts"] * of_posts * (place["author"] == post["author"])
            ballot[PULL + 6, count] = place["posts"] * of_posts
            geotag = place["geotag"] & (OVERLAP_SIZE - 1)
            ballot[PULL + 1, count], ballot[PULL + 3, count] = geotag, place["length"]  # for the loop below
            overlap[geotag] += rarity
            count += 1
    for voter in range(count):
        geotag = int(ballot[PULL + 1, voter])
        shared, overlap[geotag] = overlap[geotag], 0  # each geotag votes once
        similarity = shared / np.sqrt(length * ballot[PULL + 3, voter])
        ballot[PULL + 1, voter], ballot[PULL + 3, voter] = similarity, shared * shared / MAX_TERMS
        ballot[PULL, voter] += similarity * similarity
    return count


@part
def history_voters(archive: Archive, post: np.void, ballot: np.ndarray) -> int:
    """The author's visits, latest first. SOURCE holds the hours between visit and post.

    Weights: pull, closeness in time, closeness in order, then the shares of all visits, of the last days, of this time
    of day, of this time on such a day, and of posts that are alike in having a link.
    """
    if not post["author"]:
        return 0
    author = archive.authors[post["author"]]
    count, day = min(author["size"], MAX_VISITS), post["slot"] // SLOTS_PER_DAY % 7
    for voter in range(count):
        visit = archive.visits[author["begin"] + author["size"] - 1 - voter]
        hours, visit_day = abs(post["hour"] - visit["hour"]), visit["slot"] // SLOTS_PER_DAY % 7
        clock = hours - 24 * np.floor(hours / 24 + 0.5)
        same_time, fresh = 1 / (1 + clock * clock / 3), 1 / (1 + hours / 240)
        alike = 1.0 if visit["linked"] == post["linked"] else 0.2
        ballot[X, voter], ballot[Y, voter], ballot[SOURCE, voter] = visit["x"], visit["y"], hours
        ballot[PULL, voter] = (same_time + 0.2) * fresh * alike + 4 / (1 + hours * hours)
        ballot[PULL + 1, voter] = 1 / (1 + hours)
        ballot[PULL + 2, voter] = 1 / (1 + voter) ** 2
        ballot[PULL + 3, voter] = 1
        ballot[PULL + 4, voter] = 1 / (1 + (hours / 48) ** 2)
        ballot[PULL + 5, voter] = same_time * same_time
        ballot[PULL + 6, voter] = same_time * (((day > 4) == (visit_day > 4)) + (day == visit_day))
        ballot[PULL + 7, voter] = alike * alike * fresh
    for weight in (PULL, PULL + 3, PULL + 4, PULL + 5, PULL + 6, PULL + 7):
        total = 0.5
        for voter in range(count):
            total += ballot[weight, voter]
        for voter in range(count):
            ballot[weight, voter] /= total
    return count


@part
def _vote(
    ballot: np.ndarray, count: int, x: float, y: float, pull: float, kind: int | np.integer, weight: float
) -> int:
    for other in range(PULL + 1, PULL + WEIGHTS):
        ballot[other, count] = 0
    ballot[X, count], ballot[Y, count], ballot[PULL, count], ballot[kind, count] = x, y, pull, weight
    return count + 1


@part
def surrounding_voters(
    archive: Archive, queries: Queries, row: int, matches: np.ndarray, sites: np.ndarray, ballot: np.ndarray
) -> int:
    """Matched events, the slot's landmarks, the people mentioned, and the author's other untagged posts."""
    post, clue, count = queries.posts[row], queries.clues[row], 0
    for match in matches[:MAX_MATCHES]:
        ballot[SOURCE, count] = match["cluster_id"]
        count = _vote(ballot, count, match["x"], match["y"], 0.3 * match["similarity"], S2, match["s2"])
        ballot[S1, count - 1] = match["s1"]
    for site in sites:
        count = _vote(ballot, count, site["x"], site["y"], site["pull"], LANDMARK, site["weight"])
    for friend in (clue["friend"], clue["other_friend"]):
        author = archive.authors[friend]
        end, size = author["begin"] + author["size"], min(author["size"], 8) if friend else 0
        for visit in archive.visits[end - size : end]:
            weight = 1 / (size + 1) + 1 / (1 + abs(post["hour"] - visit["hour"]))
            count = _vote(ballot, count, visit["x"], visit["y"], 0.05 * weight, FRIEND, weight)
    for step in (-1, 1):
        for distance in range(1, 17):
            other = row + step * distance
            if not 0 <= other < len(queries.posts):
                break
            sibling, hint = queries.posts[other], queries.clues[other]
            if sibling["writer"] != post["writer"] or not 0 <= post["slot"] - sibling["slot"] <= OWN_POST_SLOTS:
                break
            if hint["strength"] > 0.02:
                weight = hint["strength"] / (1 + abs(post["hour"] - sibling["hour"]))
                count = _vote(ballot, count, hint["x"], hint["y"], 0.3 * weight, OWN_POST_NOW, weight)
                ballot[OWN_POST, count - 1] = hint["strength"]
                ballot[PULL, count - 1] += 0.1 * hint["strength"]
            if hint["friend"]:
                author = archive.authors[hint["friend"]]
                count = _vote(ballot, count, author["x"], author["y"], 0.02 * author["usual"], CIRCLE, author["usual"])
    return count
