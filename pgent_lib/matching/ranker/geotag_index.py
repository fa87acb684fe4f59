"""An incremental index of geotags: where each term was used and each author has been. Posts are looked up in it.

Geotags are added in time order, and a slot is geocoded before any later geotag is added. Each geotag first tests the
index, which records whether its terms pointed to the right place. A post's look-up gives its *summary*: its strongest
terms and its likeliest place.
"""

from typing import Any, NamedTuple

import numpy as np

from pgent_lib.core.kernels import fast_helper, fast_kernel, prefetch, record
from pgent_lib.core.slots import SLOTS_PER_DAY
from pgent_lib.matching.ranker import geotag_density as gd
from pgent_lib.matching.ranker.terms import AFTER_AT, BEFORE_LINK, FORMS, HANDLE, NAME, OWN_HANDLE, ROLES, Terms
from pgent_lib.settings import LOOKBACK_DAYS

MAX_PLACES = 16  # remembered for a term, which bounds the work for a post
SAME_PLACE_M = 150
SINGLE_VOTE_BIN = 4  # the bin of a term that one other author has used, at one place
# `begin:end` are the post's terms, and `row` is its row in the chunk that they were extracted from. `author` numbers
# the authors who have geotags, and is 0 for the others.
POST = record(f8="hour", u8="author_hash", i8="begin end", f4="x y weight", i4="slot author row", b1="linked quotes")
# A vote is one author at one place. (x, y) is the peak: the place with the most votes within 500 m.
TERM = record(f4="x y votes peak_votes peak_share posts", i4="begin size peak_author last_author owner")
PLACE = record(f4="x y votes posts", u4="author_bits", i4="author geotag slot length")
# (x, y) is the usual place, and `usual` its share of the visits.
AUTHOR = record(f4="x y usual", i4="begin size")
# Consecutive geotags of one author, place and slot.
VISIT = record(f8="hour", f4="x y", i4="slot", b1="linked")

MAX_TERMS = 12
LOOKBACK_SLOTS = LOOKBACK_DAYS * SLOTS_PER_DAY
LEAST_CHANCE = 0.04
MIN_STRENGTH = 0.003  # for each place of a term: a weak term is worth a look only if that is quick
# (x, y) is the peak of the strongest term. The `closing` terms stand where a venue would: after an @ or before a link.
# Closing terms and names that are new to the index suggest an unknown place. `best_chance` is the chance of the post's
# likeliest place, by its names, tag or terms. The addressees are the last two known authors whose handles it holds.
SUMMARY = record(
    f4="x y strength best_chance best_x best_y",
    i4="addressee other_addressee",
    i2="size known closing new_closing new_names",
    b1="has_at",
)


class GeotagIndex(NamedTuple):
    geotags: np.ndarray
    numbers: np.ndarray  # of the geotags' terms
    roles: np.ndarray
    terms: np.ndarray
    places: np.ndarray
    authors: np.ndarray
    visits: np.ndarray
    density: gd.GeotagDensity
    hit_stats: np.ndarray  # by role (last: all roles) and bin: hits beyond chance, and hits expected
    progress: np.ndarray  # how many geotags are indexed, and how many of those are over a day old


def empty_index(geotags: np.ndarray, numbers: np.ndarray, roles: np.ndarray) -> GeotagIndex:
    """Allocate an index for these geotags, with none of them added yet."""
    terms, places = _lists(np.bincount(numbers, minlength=1).clip(max=MAX_PLACES), TERM, PLACE)
    authors, visits = _lists(np.bincount(geotags["author"], minlength=1), AUTHOR, VISIT)
    hit_stats, progress = np.zeros((ROLES + 1, 2 * 5 * 5, 2)), np.zeros(2, np.int64)
    density = gd.empty_density(geotags["x"], geotags["y"])
    return GeotagIndex(geotags, numbers, roles, terms, places, authors, visits, density, hit_stats, progress)


def _lists(sizes: np.ndarray, head: np.dtype, item: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    heads = np.zeros(len(sizes), head)
    heads["begin"] = np.cumsum(sizes) - sizes
    return heads, np.zeros(sizes.sum(), item)


@fast_helper
def term_strength(hit_stats: np.ndarray, term: np.void, role: int, author: int) -> tuple[float, int, float]:
    """Return a term's strength: the chance, beyond that of any post, that a post with it is at its peak.

    Also return its bin in `hit_stats`, and the strength that its votes alone would give it.
    """
    peak, votes = term["peak_votes"], term["votes"]
    own = (author == term["peak_author"]) | (author == term["last_author"])
    amount = (peak > 1.5) + (peak > 2.5) + (peak > 4.5) + (peak > 11)
    focus = (peak > 0.15 * votes) + (peak > 0.3 * votes) + (peak > 0.55 * votes) + (peak > 0.85 * votes)
    # Terms are binned by whether the author used them, by the votes at their peak, and by the share of votes there.
    bin_number = (own * 5 + amount) * 5 + focus
    share = term["peak_share"]
    expected = max(peak - 0.85 - (votes - 1) * share, 0.02) / ((votes + 1) * (1 - share))
    reliability = _smoothed(hit_stats[role, bin_number], _smoothed(hit_stats[ROLES, bin_number], 0.5))
    return min(expected * reliability, 0.98), bin_number, expected


@fast_helper
def _smoothed(tally: np.ndarray, prior: float) -> float:
    return max(tally[0] + prior, 0.05) / (tally[1] + 1)


@fast_helper
def rare_term_reliability(hit_stats: np.ndarray, role: int) -> float:
    """How often a term that only one other person has used pointed right, relative to what was expected."""
    return _smoothed(hit_stats[role, SINGLE_VOTE_BIN], _smoothed(hit_stats[ROLES, SINGLE_VOTE_BIN], 0.5))


@fast_kernel
def index_up_to(index: GeotagIndex, slot: int) -> None:
    """Add the geotags up to the end of a slot."""
    geotags, added, expired = index.geotags, index.progress[0], index.progress[1]
    while added < len(geotags) and geotags[added]["slot"] <= slot:
        post = geotags[added]
        _add_visit(index.authors[post["author"]], index.visits, post)
        post_type = gd.post_type_layer(post["linked"], _add_terms(index, added))
        layers = 1 << gd.EVER | 1 << gd.LATELY | 1 << post["slot"] % SLOTS_PER_DAY | 1 << post_type
        gd.add_geotag(index.density, post["x"], post["y"], post["weight"], layers)
        added += 1
    while expired < added and geotags[expired]["slot"] <= slot - SLOTS_PER_DAY:
        post = geotags[expired]
        gd.add_geotag(index.density, post["x"], post["y"], -post["weight"], np.intp(1 << gd.LATELY))
        expired += 1
    index.progress[0], index.progress[1] = added, expired


@fast_helper
def _add_visit(author: np.void, visits: np.ndarray, post: np.void) -> None:
    """Extend the author's history. The post's weight falls with each return, so regulars add little density."""
    x, y, end = post["x"], post["y"], author["begin"] + author["size"]
    recent, here, at_usual = min(author["size"], 48), gd.ZERO, gd.ZERO
    for visit in visits[end - recent : end]:
        here += gd.nearness(visit["x"] - x, visit["y"] - y)
        at_usual += gd.nearness(visit["x"] - author["x"], visit["y"] - author["y"])
    if here >= at_usual:
        author["x"], author["y"] = x, y
    author["usual"] = max(here + 1, at_usual) / (recent + 2)
    last = visits[max(end - 1, 0)]
    if recent and last["slot"] == post["slot"] and (last["x"] - x) ** 2 + (last["y"] - y) ** 2 < SAME_PLACE_M**2:
        last["hour"], post["weight"] = post["hour"], 0.1 / (1 + here)
    else:
        visit = visits[end]
        visit["x"], visit["y"], visit["hour"] = x, y, post["hour"]
        visit["slot"], visit["linked"], post["weight"] = post["slot"], post["linked"], 1 / (1 + here)
        author["size"] += 1


@fast_helper
def _add_terms(index: GeotagIndex, geotag: int) -> float:
    """Test the geotag's terms, then add its votes. Return the highest strength that other authors had given them."""
    post, numbers, terms = index.geotags[geotag], index.numbers, index.terms
    share = min(gd.share_near(index.density, post["x"], post["y"], gd.EVER), 0.8)
    strongest = 0.0
    for at in range(post["begin"], post["end"]):
        if at + 16 < len(numbers):
            prefetch(terms, numbers[at + 16])
            prefetch(index.places, terms[numbers[at + 6]]["begin"])
            prefetch(index.places, terms[numbers[at + 6]]["begin"] + 2)
        term, role = terms[numbers[at]], index.roles[at]
        if term["size"]:
            strength, bin_number, expected = term_strength(index.hit_stats, term, role, post["author"])
            strongest = max(strongest, strength if term["peak_author"] != post["author"] else 0)
            hit = gd.nearness(term["x"] - post["x"], term["y"] - post["y"])
            beyond_chance = (hit - term["peak_share"]) / (1 - term["peak_share"])
            for row in (np.int64(role), ROLES):
                index.hit_stats[row, bin_number, 0] += beyond_chance * post["weight"]
                index.hit_stats[row, bin_number, 1] += expected * post["weight"]
        if role % FORMS == OWN_HANDLE:
            term["owner"] = post["author"]
        _add_vote(index.places, term, post, geotag, share)
    return strongest


@fast_helper
def _weakest(places: np.ndarray, slot: int) -> np.int32:
    """Choose the place to evict: one with few votes, and none for a long time."""
    least = np.int32(2**31 - 1)
    for at in range(MAX_PLACES):
        worth = np.float32(places[at]["votes"] / np.float32(200 + slot - places[at]["slot"]))
        least = min(least, np.int32(worth.view(np.int32) & -MAX_PLACES | at))  # positive floats order as their bits do
    return least % MAX_PLACES


@fast_helper
def _add_vote(places: np.ndarray, term: np.void, post: np.void, geotag: int, share: float) -> None:
    x, y = post["x"], post["y"]
    begin, same, here, at_peak = term["begin"], -1, gd.ZERO, gd.ZERO
    peak_x, peak_y = term["x"], term["y"]
    for at in range(begin, begin + term["size"]):
        place = places[at]
        dx, dy = place["x"] - x, place["y"] - y
        here += place["votes"] * gd.nearness(dx, dy)
        at_peak += place["votes"] * gd.nearness(place["x"] - peak_x, place["y"] - peak_y)
        same = at if dx * dx + dy * dy < np.float32(SAME_PLACE_M**2) else same
    if same < 0:
        full = term["size"] == MAX_PLACES
        same = begin + (_weakest(places[begin:], post["slot"]) if full else term["size"])
        term["size"] += not full
        place = places[same]
        place["x"], place["y"], place["votes"], place["posts"], place["author_bits"] = x, y, 0, 0, 0
    # One bit stands for each author who voted here. The bits are cleared before they fill up.
    place, bit = places[same], 1 << post["author"] % 32
    if not place["author_bits"] & bit:
        place["votes"] += 1
        term["votes"] += 1
        here += gd.ONE
        place["author_bits"] = bit | (place["author_bits"] if int(place["votes"]) % 12 else 0)
    place["posts"] += 1
    term["posts"] += 1
    place["author"], place["geotag"], place["slot"] = post["author"], geotag, post["slot"]
    place["length"] = post["end"] - post["begin"]
    term["peak_votes"], term["last_author"] = max(here, at_peak), post["author"]
    if here >= at_peak:
        term["x"], term["y"], term["peak_share"], term["peak_author"] = place["x"], place["y"], share, post["author"]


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
                strengths[position], top_terms[position] = chance, at
                summary["size"] = min(summary["size"] + 1, MAX_TERMS)
            if not position:
                summary["x"], summary["y"], summary["strength"] = term["x"], term["y"], chance
        if summary["strength"] > max(summary["best_chance"], 2 * LEAST_CHANCE):
            summary["best_x"], summary["best_y"] = summary["x"], summary["y"]
            summary["best_chance"] = summary["strength"]
