"""The places where geotagged posts used the post's most telling terms."""

from typing import Any, ClassVar

import numpy as np
import polars as pl

from pgent_lib.core.kernels import prefetch
from pgent_lib.matching.ranker.archive import LONE_VOTE, MAX_PLACES, Archive, trust_in_rare
from pgent_lib.matching.ranker.clues import MAX_TERMS, Queries
from pgent_lib.matching.ranker.evidence.kind import Asked, Ballot, Evidence, cast
from pgent_lib.matching.ranker.kernels import ONE, kernel, part
from pgent_lib.matching.ranker.terms import FORMS, PHRASE, ROLES, spell_terms

WORDS_SHOWN = 5
_LEAST_OF_PEAK = np.float32(12)  # a place votes if the term's peak has at most this many times its votes
_OVERLAP_SIZE = 1 << 14


class Words(Evidence):
    """A voter is one place of one term, and its source is the term's position among the post's."""

    name = "words"
    most_voters = MAX_TERMS * MAX_PLACES
    weights = (
        "similarity",  # to the last geotag that used the term here
        "shared_terms",  # with that geotag
        "other_votes",  # this and the next three are shares of the term's
        "recent_votes",
        "own_posts",
        "posts",
        "pull_squared",
    )
    context = (
        *("log_terms", "known_terms", "telling_terms", "strongest", "new_closing", "new_names", "linked", "has_at"),
        *("quotes", "trust_in_rare", "trust_in_rare_phrase", "trust_untested"),
    )
    facts: ClassVar = {"words": pl.List(pl.String)}  # strongest first
    sentence = "{words}"

    def vote(self, asked: Asked, reading: None) -> Ballot:
        ballot = self.blank_ballot(len(asked.rows))
        _vote(asked.archive, asked.queries, asked.positions, np.zeros(_OVERLAP_SIZE, np.float32), *ballot)
        return ballot

    def explain(self, post: pl.DataFrame, voters: np.ndarray, measures: dict[str, float]) -> dict[str, Any]:
        terms, pulls = spell_terms(post), np.bincount(voters["source"].astype(int), voters["pull"])
        return {"words": [terms[term] for term in np.argsort(-pulls, kind="stable")[:WORDS_SHOWN] if pulls[term]]}


@kernel
def _vote(
    archive: Archive,
    queries: Queries,
    positions: np.ndarray,
    overlap: np.ndarray,
    voters: np.ndarray,
    spans: np.ndarray,
    context: np.ndarray,
) -> None:
    count = 0
    for i, position in enumerate(positions):
        spans[i, 0] = count
        count += _places_of_terms(archive, queries, position, overlap, voters[count:])
        spans[i, 1] = count
        _describe(queries.posts[position], queries.clues[position], archive.track_record, context[i])


@part
def _places_of_terms(archive: Archive, queries: Queries, position: int, overlap: np.ndarray, voters: np.ndarray) -> int:
    """`overlap` is scratch, left zero, that sums the terms which each geotag shares with the post."""
    post, count = queries.posts[position], 0
    telling = queries.telling[post["row"], : queries.clues[position]["size"]]
    for at in telling:
        term = archive.terms[queries.numbers[at]]
        for index in range(term["begin"], term["begin"] + term["size"], 2):
            prefetch(archive.places, index)
    for rank, at in enumerate(telling):
        term = archive.terms[queries.numbers[at]]
        votes, least = term["votes"], term["peak_votes"] / _LEAST_OF_PEAK
        rarity, pull_of_vote = ONE / np.sqrt(np.sqrt(votes)), queries.strengths[post["row"], rank] / term["peak_votes"]
        of_votes, of_others, of_posts = ONE / (votes + ONE), ONE / (votes + ONE + ONE), ONE / (term["posts"] + ONE)
        for place in archive.places[term["begin"] : term["begin"] + term["size"]]:
            if place["votes"] < least:
                continue
            voter, pull = voters[count], pull_of_vote * place["votes"]
            age = np.float32((post["slot"] - place["slot"]) / 2)
            cast(voter, place["x"], place["y"], pull, at - post["begin"])
            voter["pull_squared"] = pull * pull
            voter["other_votes"] = (place["votes"] - ONE) * of_others
            voter["recent_votes"] = place["votes"] * of_votes / (ONE + age * age)
            voter["own_posts"] = place["posts"] * of_posts * (place["author"] == post["author"])
            voter["posts"] = place["posts"] * of_posts
            geotag = place["geotag"] & (_OVERLAP_SIZE - 1)
            voter["similarity"], voter["shared_terms"] = geotag, place["length"]  # parked until the loop below
            overlap[geotag] += rarity
            count += 1
    for voter in voters[:count]:
        geotag, length = int(voter["similarity"]), voter["shared_terms"]
        shared, overlap[geotag] = overlap[geotag], 0  # each geotag votes once
        similarity = shared / np.sqrt(np.float32(post["end"] - post["begin"]) * length)
        voter["similarity"], voter["shared_terms"] = similarity, shared * shared / MAX_TERMS
        voter["pull"] += similarity * similarity
    return count


@part
def _describe(post: np.void, clue: np.void, track_record: np.ndarray, context: np.void) -> None:
    terms = post["end"] - post["begin"]
    context["log_terms"] = np.log(min(terms, 60))
    context["known_terms"] = clue["known"] / terms
    context["telling_terms"] = clue["size"] / MAX_TERMS
    context["strongest"] = np.sqrt(clue["strength"])
    context["new_closing"] = clue["new_closing"] / (clue["closing"] + 1)
    context["new_names"] = np.sqrt(min(clue["new_names"], 9))
    context["linked"], context["has_at"], context["quotes"] = post["linked"], clue["has_at"], post["quotes"]
    context["trust_in_rare"] = np.sqrt(trust_in_rare(track_record, ROLES))
    context["trust_in_rare_phrase"] = np.sqrt(trust_in_rare(track_record, post["linked"] * FORMS + PHRASE))
    context["trust_untested"] = 1 / (1 + track_record[ROLES, LONE_VOTE, 1] / 10)
