"""All that the ranker knows from geotags, updated one geotag at a time.

A slot is answered when its last geotag has been added and before the next one is, so no later post can reach it.
Before a geotag is added it serves as a test: the archive notes whether each of its terms pointed to the right place.
"""

from typing import NamedTuple

import numpy as np

from pgent_lib.core.kernels import prefetch, record
from pgent_lib.core.slots import SLOTS_PER_DAY
from pgent_lib.matching.ranker import crowds as cr
from pgent_lib.matching.ranker.kernels import ONE, ZERO, kernel, nearness, part
from pgent_lib.matching.ranker.terms import FORMS, HANDLE, ROLES

MAX_PLACES = 16  # remembered for a term, which bounds the work for a post
SAME_PLACE_M = 150
LONE_VOTE = 4  # the case of a term that one other person has used, at one place


# `begin:end` are the post's terms, and `row` its place among the posts whose terms were found together.
# `author` is 0 for someone without geotags.
POST = record(f8="hour", u8="writer", i8="begin end", f4="x y weight", i4="slot author row", b1="linked quotes")
# A vote is one author at one place. (x, y) is the peak: the place with the most votes within 500 m.
TERM = record(f4="x y votes peak_votes peak_crowd posts", i4="begin size peak_author last_author owner")
PLACE = record(f4="x y votes posts", u4="voters", i4="author geotag slot length")
# (x, y) is the usual place, and `usual` its share of the visits.
AUTHOR = record(f4="x y usual", i4="begin size")
# Consecutive geotags of one author, place and slot.
VISIT = record(f8="hour", f4="x y", i4="slot", b1="linked")


class Archive(NamedTuple):
    geotags: np.ndarray
    numbers: np.ndarray  # of the geotags' terms
    roles: np.ndarray
    terms: np.ndarray
    places: np.ndarray
    authors: np.ndarray
    visits: np.ndarray
    crowds: cr.Crowds
    track_record: np.ndarray  # by role (last: all) and case of a term: hits beyond chance, and the hits expected
    progress: np.ndarray  # how many geotags are in, and how many of them are over a day old


def empty_archive(geotags: np.ndarray, numbers: np.ndarray, roles: np.ndarray) -> Archive:
    """Room for these geotags, none of them added yet."""
    terms, places = _lists(np.bincount(numbers, minlength=1).clip(max=MAX_PLACES), TERM, PLACE)
    authors, visits = _lists(np.bincount(geotags["author"], minlength=1), AUTHOR, VISIT)
    track_record, progress = np.zeros((ROLES + 1, 2 * 5 * 5, 2)), np.zeros(2, np.int64)
    return Archive(geotags, numbers, roles, terms, places, authors, visits, cr.no_crowds(), track_record, progress)


def _lists(sizes: np.ndarray, head: np.dtype, item: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    heads = np.zeros(len(sizes), head)
    heads["begin"] = np.cumsum(sizes) - sizes
    return heads, np.zeros(sizes.sum(), item)


@part
def judge_term(track_record: np.ndarray, term: np.void, role: int, author: int) -> tuple[float, int, float]:
    """The term's strength: the chance, beyond that of any post, that a post with it is at its peak.

    Also returns its case in the track record, and the strength that its votes alone would give it.
    """
    peak, votes = term["peak_votes"], term["votes"]
    own = (author == term["peak_author"]) | (author == term["last_author"])
    amount = (peak > 1.5) + (peak > 2.5) + (peak > 4.5) + (peak > 11)
    focus = (peak > 0.15 * votes) + (peak > 0.3 * votes) + (peak > 0.55 * votes) + (peak > 0.85 * votes)
    # Cases part terms by whose they are, by the votes at their peak and by how well all their votes agree.
    case = (own * 5 + amount) * 5 + focus
    crowd = term["peak_crowd"]
    expected = max(peak - 0.85 - (votes - 1) * crowd, 0.02) / ((votes + 1) * (1 - crowd))
    trust = _shrunk(track_record[role, case], _shrunk(track_record[ROLES, case], 0.5))
    return min(expected * trust, 0.98), case, expected


@part
def _shrunk(tally: np.ndarray, prior: float) -> float:
    return max(tally[0] + prior, 0.05) / (tally[1] + 1)


@part
def trust_in_rare(track_record: np.ndarray, role: int) -> float:
    """How often a term that only one other person has used pointed right, relative to what was expected."""
    return _shrunk(track_record[role, LONE_VOTE], _shrunk(track_record[ROLES, LONE_VOTE], 0.5))


@kernel
def advance(archive: Archive, slot: int) -> None:
    """Add the geotags up to the end of a slot."""
    geotags, added, expired = archive.geotags, archive.progress[0], archive.progress[1]
    while added < len(geotags) and geotags[added]["slot"] <= slot:
        post = geotags[added]
        _add_visit(archive.authors[post["author"]], archive.visits, post)
        manner = cr.manner(post["linked"], _add_terms(archive, added))
        layers = 1 << cr.EVER | 1 << cr.LATELY | 1 << post["slot"] % SLOTS_PER_DAY | 1 << manner
        cr.stamp(archive.crowds, post["x"], post["y"], post["weight"], layers)
        added += 1
    while expired < added and geotags[expired]["slot"] <= slot - SLOTS_PER_DAY:
        post = geotags[expired]
        cr.stamp(archive.crowds, post["x"], post["y"], -post["weight"], np.intp(1 << cr.LATELY))
        expired += 1
    archive.progress[0], archive.progress[1] = added, expired


@part
def _add_visit(author: np.void, visits: np.ndarray, post: np.void) -> None:
    """Extend the author's history. The post's weight falls with each return, so a bot or a regular makes no crowd."""
    x, y, end = post["x"], post["y"], author["begin"] + author["size"]
    known, here, at_usual = min(author["size"], 48), ZERO, ZERO
    for visit in visits[end - known : end]:
        here += nearness(visit["x"] - x, visit["y"] - y)
        at_usual += nearness(visit["x"] - author["x"], visit["y"] - author["y"])
    if here >= at_usual:
        author["x"], author["y"] = x, y
    author["usual"] = max(here + 1, at_usual) / (known + 2)
    last = visits[max(end - 1, 0)]
    if known and last["slot"] == post["slot"] and (last["x"] - x) ** 2 + (last["y"] - y) ** 2 < SAME_PLACE_M**2:
        last["hour"], post["weight"] = post["hour"], 0.1 / (1 + here)
    else:
        visit = visits[end]
        visit["x"], visit["y"], visit["hour"] = x, y, post["hour"]
        visit["slot"], visit["linked"], post["weight"] = post["slot"], post["linked"], 1 / (1 + here)
        author["size"] += 1


@part
def _add_terms(archive: Archive, geotag: int) -> float:
    """Test the geotag's terms, then cast its votes. Returns the highest strength that other people had given them."""
    post, numbers, terms = archive.geotags[geotag], archive.numbers, archive.terms
    crowd = min(cr.share(archive.crowds, post["x"], post["y"], cr.EVER), 0.8)
    strongest = 0.0
    for at in range(post["begin"], post["end"]):
        if at + 16 < len(numbers):
            prefetch(terms, numbers[at + 16])
            prefetch(archive.places, terms[numbers[at + 6]]["begin"])
            prefetch(archive.places, terms[numbers[at + 6]]["begin"] + 2)
        term, role = terms[numbers[at]], archive.roles[at]
        if term["size"]:
            strength, case, expected = judge_term(archive.track_record, term, role, post["author"])
            strongest = max(strongest, strength if term["peak_author"] != post["author"] else 0)
            hit = nearness(term["x"] - post["x"], term["y"] - post["y"])
            beyond_chance = (hit - term["peak_crowd"]) / (1 - term["peak_crowd"])
            for row in (np.int64(role), ROLES):
                archive.track_record[row, case, 0] += beyond_chance * post["weight"]
                archive.track_record[row, case, 1] += expected * post["weight"]
        if role % FORMS == HANDLE:
            term["owner"] = post["author"]
        _add_vote(archive.places, term, post, geotag, crowd)
    return strongest


@part
def _weakest(places: np.ndarray, slot: int) -> np.int32:
    """The place to forget: one with few votes, and none for a long time."""
    least = np.int32(2**31 - 1)
    for at in range(MAX_PLACES):
        worth = np.float32(places[at]["votes"] / np.float32(200 + slot - places[at]["slot"]))
        least = min(least, np.int32(worth.view(np.int32) & -MAX_PLACES | at))  # positive floats order as their bits do
    return least % MAX_PLACES


@part
def _add_vote(places: np.ndarray, term: np.void, post: np.void, geotag: int, crowd: float) -> None:
    x, y = post["x"], post["y"]
    begin, same, here, at_peak = term["begin"], -1, ZERO, ZERO
    peak_x, peak_y = term["x"], term["y"]
    for at in range(begin, begin + term["size"]):
        place = places[at]
        dx, dy = place["x"] - x, place["y"] - y
        here += place["votes"] * nearness(dx, dy)
        at_peak += place["votes"] * nearness(place["x"] - peak_x, place["y"] - peak_y)
        same = at if dx * dx + dy * dy < np.float32(SAME_PLACE_M**2) else same
    if same < 0:
        full = term["size"] == MAX_PLACES
        same = begin + (_weakest(places[begin:], post["slot"]) if full else term["size"])
        term["size"] += not full
        place = places[same]
        place["x"], place["y"], place["votes"], place["posts"], place["voters"] = x, y, 0, 0, 0
    # One bit stands for each author who voted here. The bits are cleared before they fill up.
    place, bit = places[same], 1 << post["author"] % 32
    if not place["voters"] & bit:
        place["votes"] += 1
        term["votes"] += 1
        here += ONE
        place["voters"] = bit | (place["voters"] if int(place["votes"]) % 12 else 0)
    place["posts"] += 1
    term["posts"] += 1
    place["author"], place["geotag"], place["slot"] = post["author"], geotag, post["slot"]
    place["length"] = post["end"] - post["begin"]
    term["peak_votes"], term["last_author"] = max(here, at_peak), post["author"]
    if here >= at_peak:
        term["x"], term["y"], term["peak_crowd"], term["peak_author"] = place["x"], place["y"], crowd, post["author"]
