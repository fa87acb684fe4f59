"""What the network is told about a post and about each of its candidates."""

from typing import NamedTuple

import numpy as np

from pgent_lib.matching.ranker import candidates as cd
from pgent_lib.matching.ranker import crowds as cr
from pgent_lib.matching.ranker import voters as vt
from pgent_lib.matching.ranker.archive import Archive
from pgent_lib.matching.ranker.clues import Queries
from pgent_lib.matching.ranker.kernels import ONE, ZERO, kernel, nearness
from pgent_lib.matching.ranker.voters import PULL, X, Y
from pgent_lib.slots import SLOTS_PER_DAY

TALLIES = vt.WEIGHTS + 5  # for each ballot
CROWD = 3 * TALLIES  # the first feature after the ballots'
FEATURES = CROWD + 5
CONTEXT = 20
_TIGHT, _WIDE = np.float32(1 / 200**2), np.float32(1 / 2500**2)


class Shortlists(NamedTuple):
    """The candidates of some posts. The post is the last axis. Spare candidates repeat the first one."""

    rows: np.ndarray
    sizes: np.ndarray
    places: np.ndarray  # X and Y, candidate, post
    features: np.ndarray  # feature, candidate, post
    context: np.ndarray  # feature, post
    ballots: np.ndarray  # of the last post
    voters: np.ndarray  # how many each of those ballots holds


def describe(
    archive: Archive, queries: Queries, rows: np.ndarray, bounds: np.ndarray, matches: np.ndarray, sites: np.ndarray
) -> Shortlists:
    """Shortlists for posts of the archive's current slot. A post's matches are `bounds[row]:bounds[row + 1]`."""
    lists = Shortlists(
        queries.posts["row"][rows],
        np.empty(len(rows), np.int32),
        np.empty((2, cd.CANDIDATES, len(rows)), np.float32),
        np.empty((FEATURES, cd.CANDIDATES, len(rows)), np.float32),
        np.empty((CONTEXT, len(rows)), np.float32),
        np.zeros((3, PULL + vt.WEIGHTS, vt.MAX_VOTERS), np.float32),
        np.zeros(3, np.int64),
    )
    overlap, grid = np.zeros(vt.OVERLAP_SIZE, np.float32), np.zeros(cd.GRID_SIZE, np.int16)
    cells, places = np.empty((5, 3 * vt.MAX_VOTERS), np.float32), np.empty((2, cd.CANDIDATES), np.float32)
    _describe(archive, queries, rows, bounds, matches, sites, lists, overlap, grid, cells, places)
    np.sqrt(lists.features, out=lists.features)
    return lists


@kernel
def _describe(
    archive: Archive,
    queries: Queries,
    rows: np.ndarray,
    bounds: np.ndarray,
    matches: np.ndarray,
    sites: np.ndarray,
    lists: Shortlists,
    overlap: np.ndarray,
    grid: np.ndarray,
    cells: np.ndarray,
    places: np.ndarray,
) -> None:
    ballots, voters, crowds = lists.ballots, lists.voters, archive.crowds
    for i, row in enumerate(rows):
        post = queries.posts[row]
        matched = matches[bounds[post["row"]] : bounds[post["row"] + 1]]
        voters[0] = vt.word_voters(archive, queries, row, overlap, ballots[vt.WORDS])
        voters[1] = vt.history_voters(archive, post, ballots[vt.HISTORY])
        voters[2] = vt.surrounding_voters(archive, queries, row, matched, sites, ballots[vt.SURROUNDINGS])
        peaks, size = cd.propose(cells, cd.merge(ballots, voters, grid, cells), crowds, post["slot"], places)
        lists.sizes[i] = size
        _context(archive, post, queries.clues[row], ballots, voters, lists.context[:, i])
        for candidate in range(size):
            x, y, features = places[X, candidate], places[Y, candidate], lists.features[:, candidate, i]
            lists.places[X, candidate, i], lists.places[Y, candidate, i] = x, y
            for group in range(3):
                tally(ballots[group], voters[group], x, y, features[group * TALLIES :])
            features[CROWD] = cr.share(crowds, x, y, cr.EVER)
            features[CROWD + 1] = cr.share(crowds, x, y, post["slot"] % SLOTS_PER_DAY)
            features[CROWD + 2] = cr.share(crowds, x, y, cr.LATELY)
            features[CROWD + 3] = features[CROWD] / (features[CROWD] + 0.002)
            features[CROWD + 4] = candidate >= peaks
        for spare in range(size, cd.CANDIDATES):
            lists.places[X, spare, i], lists.places[Y, spare, i] = places[X, 0], places[Y, 0]
            for feature in range(FEATURES):
                lists.features[feature, spare, i] = lists.features[feature, 0, i]


@kernel
def tally(ballot: np.ndarray, count: int, x: np.float32, y: np.float32, out: np.ndarray) -> None:
    """Each weight's sum within 500 m, the first three's maximum there, and the pull within 200 m and 2.5 km."""
    # Separate variables, so that the loop runs in vector registers.
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = m0 = m1 = m2 = tight = wide = ZERO
    for voter in range(count):
        dx, dy, pull = ballot[X, voter] - x, ballot[Y, voter] - y, ballot[PULL, voter]
        near, squared = nearness(dx, dy), dx * dx + dy * dy
        w0, w1, w2 = near * pull, near * ballot[PULL + 1, voter], near * ballot[PULL + 2, voter]
        s0, s1, s2 = s0 + w0, s1 + w1, s2 + w2
        m0, m1, m2 = _larger(m0, w0), _larger(m1, w1), _larger(m2, w2)
        s3 += near * ballot[PULL + 3, voter]
        s4 += near * ballot[PULL + 4, voter]
        s5 += near * ballot[PULL + 5, voter]
        s6 += near * ballot[PULL + 6, voter]
        s7 += near * ballot[PULL + 7, voter]
        tight += pull * _larger(ONE - squared * _TIGHT, ZERO)
        wide += pull * _larger(ONE - squared * _WIDE, ZERO)
    for at, value in enumerate((s0, s1, s2, s3, s4, s5, s6, s7, m0, m1, m2, tight, wide)):
        out[at] = value


@kernel
def _larger(a: np.float32, b: np.float32) -> np.float32:
    return a if a > b else b


@kernel
def _context(
    archive: Archive, post: np.void, clue: np.void, ballots: np.ndarray, voters: np.ndarray, out: np.ndarray
) -> None:
    length, visits = post["end"] - post["begin"], voters[vt.HISTORY]
    author, city = archive.authors[post["author"]], archive.authors[0]
    out[0], out[1], out[2] = np.log(min(length, 60)), clue["known"] / length, post["linked"]
    out[3], out[4] = np.sqrt(clue["strength"]), clue["routine"] / np.sqrt(length)
    out[5], out[6], out[7] = clue["told"] / length, clue["most_told"], clue["friend"] > 0
    out[8], out[9] = np.log(1 + visits), visits > 0
    out[10] = np.log(1 + min(ballots[vt.HISTORY, vt.SOURCE, 0], 2000)) if visits else 0
    out[11] = author["routine"] / (author["size"] + 1) if visits else 0
    out[12] = author["told"] / (author["posts"] + 2) if visits else 0
    out[13], out[14] = city["told"] / (city["posts"] + 20), city["routine"] / (city["size"] + 20)
    angle = post["slot"] % SLOTS_PER_DAY * 2 * np.pi / SLOTS_PER_DAY
    out[15], out[16] = np.sin(angle), np.cos(angle)
    out[17] = post["slot"] // SLOTS_PER_DAY % 7 > 4
    for at, group in ((18, vt.WORDS), (19, vt.SURROUNDINGS)):
        pull = 0.0
        for voter in range(voters[group]):
            pull += ballots[group, PULL, voter]
        out[at] = np.sqrt(pull)
