"""Evidence from a post's words: where geotagged posts used them, and the slot's events that have them as keywords."""

from typing import Any, ClassVar

import numpy as np
import polars as pl

from pgent_lib.core.kernels import fast_helper, fast_kernel, prefetch
from pgent_lib.matching.paper import match_events
from pgent_lib.matching.ranker import geotag_index as gi
from pgent_lib.matching.ranker.evidence.base import SURROUNDINGS, Evidence, Points, QueryBatch, RankerInputs, set_point
from pgent_lib.matching.ranker.geotag_density import ONE
from pgent_lib.matching.ranker.terms import FORMS, PHRASE, ROLES, spell_terms
from pgent_lib.text.tokens import Tokens

WORDS_SHOWN = 5
_LEAST_OF_PEAK = np.float32(12)  # a place counts if the term's peak has at most this many times its votes
_OVERLAP_SIZE = 1 << 14


class Words(Evidence):
    """The places of the post's strongest terms. A point's source is the term's position among the post's."""

    name = "words"
    max_points = gi.MAX_TERMS * gi.MAX_PLACES
    point_features = (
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
    explanation_columns: ClassVar = {"words": pl.List(pl.String)}  # strongest first
    sentence = "{words}"

    def find_points(self, batch: QueryBatch, prepared: None) -> Points:
        return self.points_from_kernel(_term_points, batch, np.zeros(_OVERLAP_SIZE, np.float32))

    def explain(self, post: pl.DataFrame, points: np.ndarray, features: dict[str, float]) -> dict[str, Any]:
        terms, pulls = spell_terms(post), np.bincount(points["source"].astype(int), points["pull"])
        return {"words": [terms[term] for term in np.argsort(-pulls, kind="stable")[:WORDS_SHOWN] if pulls[term]]}


@fast_kernel
def _term_points(batch: QueryBatch, found: Points, overlap: np.ndarray) -> None:
    index, queries = batch.geotag_index, batch.queries
    points, spans, context = found
    count = 0
    for i, position in enumerate(batch.positions):
        spans[i, 0] = count
        count += _places_of_terms(index, queries, position, overlap, points[count:])
        spans[i, 1] = count
        _describe_post(queries.posts[position], queries.summaries[position], index.hit_stats, context[i])


@fast_helper
def _places_of_terms(
    index: gi.GeotagIndex, queries: gi.Queries, position: int, overlap: np.ndarray, points: np.ndarray
) -> int:
    """Write one post's points. `overlap` is a zeroed scratch array that sums the terms shared with each geotag."""
    post, count = queries.posts[position], 0
    top_terms = queries.top_terms[post["row"], : queries.summaries[position]["size"]]
    for at in top_terms:
        term = index.terms[queries.numbers[at]]
        for place_number in range(term["begin"], term["begin"] + term["size"], 2):
            prefetch(index.places, place_number)
    for rank, at in enumerate(top_terms):
        term = index.terms[queries.numbers[at]]
        votes, least = term["votes"], term["peak_votes"] / _LEAST_OF_PEAK
        rarity, pull_of_vote = ONE / np.sqrt(np.sqrt(votes)), queries.strengths[post["row"], rank] / term["peak_votes"]
        of_votes, of_others, of_posts = ONE / (votes + ONE), ONE / (votes + ONE + ONE), ONE / (term["posts"] + ONE)
        for place in index.places[term["begin"] : term["begin"] + term["size"]]:
            if place["votes"] < least:
                continue
            point, pull = points[count], pull_of_vote * place["votes"]
            age = np.float32((post["slot"] - place["slot"]) / 2)
            set_point(point, place["x"], place["y"], pull, at - post["begin"])
            point["pull_squared"] = pull * pull
            point["other_votes"] = (place["votes"] - ONE) * of_others
            point["recent_votes"] = place["votes"] * of_votes / (ONE + age * age)
            point["own_posts"] = place["posts"] * of_posts * (place["author"] == post["author"])
            point["posts"] = place["posts"] * of_posts
            geotag = place["geotag"] & (_OVERLAP_SIZE - 1)
            point["similarity"], point["shared_terms"] = geotag, place["length"]  # parked until the loop below
            overlap[geotag] += rarity
            count += 1
    for point in points[:count]:
        geotag, length = int(point["similarity"]), point["shared_terms"]
        shared, overlap[geotag] = overlap[geotag], 0  # each geotag counts once
        similarity = shared / np.sqrt(np.float32(post["end"] - post["begin"]) * length)
        point["similarity"], point["shared_terms"] = similarity, shared * shared / gi.MAX_TERMS
        point["pull"] += similarity * similarity
    return count


@fast_helper
def _describe_post(post: np.void, summary: np.void, hit_stats: np.ndarray, context: np.void) -> None:
    terms = post["end"] - post["begin"]
    context["log_terms"] = np.log(min(terms, 60))
    context["known_terms"] = summary["known"] / terms
    context["telling_terms"] = summary["size"] / gi.MAX_TERMS
    context["strongest"] = np.sqrt(summary["strength"])
    context["new_closing"] = summary["new_closing"] / (summary["closing"] + 1)
    context["new_names"] = np.sqrt(min(summary["new_names"], 9))
    context["linked"], context["has_at"], context["quotes"] = post["linked"], summary["has_at"], post["quotes"]
    context["trust_in_rare"] = np.sqrt(gi.rare_term_reliability(hit_stats, ROLES))
    context["trust_in_rare_phrase"] = np.sqrt(gi.rare_term_reliability(hit_stats, post["linked"] * FORMS + PHRASE))
    context["trust_untested"] = 1 / (1 + hit_stats[ROLES, gi.SINGLE_VOTE_BIN, 1] / 10)


class MatchedEvents(Evidence):
    """The slot's events that share a keyword, as the paper's matcher scores them. A source is a cluster's id."""

    name = "event"
    max_points = 4
    pool = SURROUNDINGS
    point_features = "s1", "s2"
    explanation_columns: ClassVar = {
        "event_keywords": pl.List(pl.String),
        "cluster_id": pl.Int32(),
        "s1": pl.Float64(),
        "s2": pl.Float64(),
    }
    sentence = "cluster {cluster_id}: {event_keywords} (S1 {s1:.2f}, S2 {s2:.2f})"

    def __init__(self, inputs: RankerInputs) -> None:
        super().__init__(inputs)
        self._slots = inputs.events.vectors["slot"].unique().implode()

    def prepare(self, posts: pl.DataFrame, tokens: Tokens) -> Points:
        geotags, events, settings = self.inputs.geotags, self.inputs.events, self.inputs.settings
        if not posts["slot"].is_in(self._slots).any():
            return self.no_points(len(posts))
        own = geotags.join(posts, on="user_id", how="semi")  # for the authors' proximity, which is all that it reads
        matches = match_events(posts, own, events.clusters, events.vectors, settings, tokens).drop("post_id", "slot")
        matches = matches.sort("row", "probability", "cluster_id", descending=[False, True, False])
        x, y = self.inputs.plane.to_metres(matches["lat"], matches["lon"])
        columns = matches.with_columns(x=x, y=y, pull=0.3 * pl.col("similarity"), source="cluster_id")
        return self.points_from(columns.to_dict(), len(posts))

    def explain(self, post: pl.DataFrame, points: np.ndarray, features: dict[str, float]) -> dict[str, Any]:
        if not len(points):
            return {"event_keywords": []}
        cluster, s1, s2 = points[["source", "s1", "s2"]][0].item()
        keywords = top_keywords(self.inputs.events.vectors, post, int(cluster))
        return {"event_keywords": keywords, "cluster_id": int(cluster), "s1": s1, "s2": s2}


def top_keywords(vectors: pl.DataFrame, post: pl.DataFrame, cluster_id: int) -> list[str]:
    """Return the heaviest keywords of an event in the post's slot."""
    vector = vectors.filter(slot=post["slot"][0], cluster_id=cluster_id)
    return vector.sort("weight", "keyword", descending=[True, False])["keyword"].head(WORDS_SHOWN).to_list()
