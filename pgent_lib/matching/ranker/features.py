"""What the network is told about a post and about each of its candidates."""

from typing import NamedTuple

import numpy as np

from pgent_lib.core.slots import SLOTS_PER_DAY
from pgent_lib.matching.ranker import candidates as cd
from pgent_lib.matching.ranker import crowds as cr
from pgent_lib.matching.ranker import voters as vt
from pgent_lib.matching.ranker.archive import LONE_VOTE, Archive, trust_in_rare
from pgent_lib.matching.ranker.clues import MAX_TERMS, Queries
from pgent_lib.matching.ranker.kernels import ONE, ZERO, kernel, nearness, padded, part
from pgent_lib.matching.ranker.terms import FORMS, PHRASE, ROLES
from pgent_lib.matching.ranker.voters import PULL, X, Y

TALLIES = vt.WEIGHTS + 2  # for each ballot
CROWD = 3 * TALLIES  # the first feature after the ballots'
IS_COVER, IS_FIRST = CROWD + 4, CROWD + 5
FEATURES = CROWD + 6
CONTEXT = 20
_CLOCK = np.array([(np.sin(angle), np.cos(angle)) for angle in np.arange(SLOTS_PER_DAY) * 2 * np.pi / SLOTS_PER_DAY])
_TIGHT, _WIDE = np.float32(1 / 200**2), np.float32(1 / 2500**2)


class Shortlists(NamedTuple):
    """The candidates of some posts. The post is the last axis. Spare candidates repeat the first one."""

    rows: np.ndarray
    sizes: np.ndarray
    places: np.ndarray  # X and Y, candidate, post
    features: np.ndarray  # feature, candidate, post
    context: np.ndarray  # feature, post


class Scratch(NamedTuple):
    """Room to work on one post. Afterwards it holds the ballots of the last one."""

    ballots: np.ndarray
    voters: np.ndarray  # how many each ballot holds
    overlap: np.ndarray
    grid: np.ndarray
    cells: np.ndarray
    near: np.ndarray
    places: np.ndarray


def blank_shortlists(posts: int) -> Shortlists:
    shapes = (2, cd.CANDIDATES, posts), (FEATURES, cd.CANDIDATES, posts), (CONTEXT, posts)
    return Shortlists(*np.empty((2, posts), np.int32), *(np.empty(shape, np.float32) for shape in shapes))


def describe(
    archive: Archive, queries: Queries, bounds: np.ndarray, matches: np.ndarray, sites: np.ndarray, rows: np.ndarray
) -> tuple[Shortlists, Scratch]:
    """Shortlists for posts of the archive's current slot. A post's matches are found in `bounds` by its `row`."""
    lists = blank_shortlists(len(rows))
    scratch = Scratch(
        ballots=np.zeros((3, PULL + vt.WEIGHTS, vt.MAX_VOTERS), np.float32),
        voters=np.zeros(3, np.int64),
        overlap=np.zeros(vt.OVERLAP_SIZE, np.float32),
        grid=np.zeros(cd.GRID_SIZE, np.int16),
        cells=np.zeros((5, 3 * vt.MAX_VOTERS), np.float32),
        near=np.zeros((3, 3 * vt.MAX_VOTERS), np.float32),
        places=np.zeros((2, cd.CANDIDATES), np.float32),
    )
    _describe(archive, queries, rows, bounds, matches, sites, lists, scratch)
    np.sqrt(lists.features, out=lists.features)
    return lists, scratch


@kernel
def _describe(
    archive: Archive,
    queries: Queries,
    rows: np.ndarray,
    bounds: np.ndarray,
    matches: np.ndarray,
    sites: np.ndarray,
    lists: Shortlists,
    scratch: Scratch,
) -> None:
    (ballots, voters, overlap, grid, cells, near, places), crowds = scratch, archive.crowds
    for i, row in enumerate(rows):
        post = queries.posts[row]
        matched = matches[bounds[post["row"]] : bounds[post["row"] + 1]]
        voters[0] = vt.word_voters(archive, queries, row, overlap, ballots[vt.WORDS])
        voters[1] = vt.history_voters(archive, post, ballots[vt.HISTORY])
        voters[2] = vt.surrounding_voters(archive, queries, row, matched, sites, ballots[vt.SURROUNDINGS])
        peaks, size = cd.propose(cells, cd.merge(ballots, voters, grid, cells), crowds, near, places)
        lists.rows[i], lists.sizes[i] = row, size
        _context(post, queries.clues[row], ballots, voters, archive.track_record, lists.context[:, i])
        for group in range(3):
            count = padded(ballots[group], voters[group])
            for candidate in range(size):
                out = lists.features[group * TALLIES :, candidate, i]
                tally(ballots[group], count, places[X, candidate], places[Y, candidate], out)
        for candidate in range(size):
            x, y, features = places[X, candidate], places[Y, candidate], lists.features[:, candidate, i]
            lists.places[X, candidate, i], lists.places[Y, candidate, i] = x, y
            features[CROWD] = cr.share(crowds, x, y, cr.EVER)
            features[CROWD + 1] = cr.share(crowds, x, y, post["slot"] % SLOTS_PER_DAY)
            features[CROWD + 2] = cr.share(crowds, x, y, cr.LATELY)
            features[CROWD + 3] = cr.share(crowds, x, y, cr.manner(post["linked"], queries.clues[row]["strength"]))
            features[IS_COVER], features[IS_FIRST] = candidate >= peaks, candidate == 0
        for spare in range(size, cd.CANDIDATES):
            lists.places[X, spare, i], lists.places[Y, spare, i] = places[X, 0], places[Y, 0]
            for feature in range(FEATURES):
                lists.features[feature, spare, i] = lists.features[feature, 0, i]


@part
def tally(ballot: np.ndarray, count: int, x: np.float32, y: np.float32, out: np.ndarray) -> None:
    """Each weight's sum within 500 m of a point, then the pull within 200 m and within 2.5 km."""
    # Separate variables, so that the loop runs in vector registers.
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = tight = wide = ZERO
    for voter in range(count):
        dx, dy, pull = ballot[X, voter] - x, ballot[Y, voter] - y, ballot[PULL, voter]
        near, squared = nearness(dx, dy), dx * dx + dy * dy
        s0 += near * pull
        s1 += near * ballot[PULL + 1, voter]
        s2 += near * ballot[PULL + 2, voter]
        s3 += near * ballot[PULL + 3, voter]
        s4 += near * ballot[PULL + 4, voter]
        s5 += near * ballot[PULL + 5, voter]
        s6 += near * ballot[PULL + 6, voter]
        s7 += near * ballot[PULL + 7, voter]
        tight += pull * max(ONE - squared * _TIGHT, ZERO)
        wide += pull * max(ONE - squared * _WIDE, ZERO)
    out[0], out[1], out[2], out[3], out[4], out[5], out[6], out[7] = s0, s1, s2, s3, s4, s5, s6, s7
    out[8], out[9] = tight, wide


@part
def _context(
    post: np.void, clue: np.void, ballots: np.ndarray, voters: np.ndarray, track_record: np.ndarray, out: np.ndarray
) -> None:
    """What holds for all of a post's candidates: its text, its author, its time, and the archive's track record."""
    length, visits = post["end"] - post["begin"], voters[vt.HISTORY]
    out[0], out[1], out[2] = np.log(min(length, 60)), clue["known"] / length, post["linked"]
    out[3], out[4], out[5] = np.sqrt(clue["strength"]), np.log(1 + visits), visits > 0
    out[6] = np.log(1 + min(ballots[vt.HISTORY, vt.SOURCE, 0], 2000)) if visits else 0
    out[7], out[8] = _CLOCK[post["slot"] % SLOTS_PER_DAY]
    out[9] = post["slot"] // SLOTS_PER_DAY % 7 > 4
    out[10], out[11] = clue["new_closing"] / (clue["closing"] + 1), np.sqrt(min(clue["new_names"], 9))
    out[12], out[13] = clue["has_at"], clue["friend"] > 0
    out[16] = np.sqrt(trust_in_rare(track_record, ROLES))
    out[17] = np.sqrt(trust_in_rare(track_record, post["linked"] * FORMS + PHRASE))
    out[18] = 1 / (1 + track_record[ROLES, LONE_VOTE, 1] / 10)  # how little those two rest on
    out[19] = clue["size"] / MAX_TERMS
    for at, group in ((14, vt.WORDS), (15, vt.SURROUNDINGS)):
        pull = ZERO
        for voter in range(voters[group]):
            pull += ballots[group, PULL, voter]
        out[at] = np.sqrt(pull)
