"""Why a post got its geocode: the candidates, and the evidence within 500 m of each."""

import numpy as np
import polars as pl

from pgent_lib.core.errors import PgentError
from pgent_lib.core.geometry import HIT_M, Plane
from pgent_lib.events.detection import Events
from pgent_lib.matching.geocoding import cases, judge_of
from pgent_lib.matching.paper import MAX_CANDIDATES, match_events
from pgent_lib.matching.ranker import voters as vt
from pgent_lib.matching.ranker.answers import Judge
from pgent_lib.matching.ranker.features import CROWD, Scratch, Shortlists
from pgent_lib.matching.ranker.replay import replay
from pgent_lib.matching.ranker.terms import spell_terms
from pgent_lib.settings import Settings

EXPLANATION = pl.Schema(
    {
        "rank": pl.Int32(),
        "lat": pl.Float64(),
        "lon": pl.Float64(),
        "probability": pl.Float64(),
        "words": pl.List(pl.String),  # of the post, that geotags here also used; strongest first
        "cluster_id": pl.Int32(),  # an event here that shares a keyword with the post
        "event_keywords": pl.List(pl.String),
        "s1": pl.Float64(),
        "s2": pl.Float64(),
        "author_visits": pl.Int32(),
        "hours_from_visit": pl.Float64(),
        "other_posts": pl.Int32(),  # of the author, without a geotag, whose words point here
        "mentioned_visits": pl.Int32(),  # of people whom the post mentions
        "crowd_share": pl.Float64(),
    }
)
_WORDS_SHOWN = 5


def explain(
    post_id: str, posts: pl.DataFrame, geotags: pl.DataFrame, events: Events, models: pl.DataFrame, settings: Settings
) -> pl.DataFrame:
    """The candidates that `geocode` gives this post, best first, from the same inputs. No rows if it has no geocode.

    The paper's matcher fills only the columns about events.
    """
    post = posts.filter(pl.col("post_id") == post_id)
    if post.is_empty():
        raise PgentError(f"No post without a geotag has the id {post_id}. Take a post_id from the geocodes table.")
    slot, own = post["slot"][0], posts.join(post, on="user_id", how="semi")
    rows: list[dict] = []
    for weeks, questions, history in cases(own, geotags, [slot], settings):
        if settings.matching.method == "paper":
            matches = match_events(post, history, events.clusters, events.vectors, settings)
            rows = matches.sort("probability", "cluster_id", descending=[True, False])[:MAX_CANDIDATES].to_dicts()
        else:
            questions = questions.with_columns(wanted=pl.col("post_id") == post_id)
            rows = _by_ranker(questions, history, events, judge_of(models, weeks, settings), settings)
    vectors = events.vectors.filter(pl.col("slot") == slot).sort("weight", "keyword", descending=[True, False])
    for rank, row in enumerate(rows, 1):
        keywords = vectors["keyword"].filter(vectors["cluster_id"].eq_missing(row.get("cluster_id")))
        row |= {"rank": rank, "event_keywords": keywords.head(_WORDS_SHOWN).to_list()}
    return pl.DataFrame(rows, EXPLANATION)


def _by_ranker(
    posts: pl.DataFrame, geotags: pl.DataFrame, events: Events, judge: Judge, settings: Settings
) -> list[dict]:
    plane, terms = Plane.around(settings.city.area), spell_terms(posts.filter("wanted"))

    def describe(slot: int, lists: Shortlists, scratch: Scratch) -> list[dict]:
        rows = []
        for x, y, probability in judge.answer(slot, lists)[:, 0].T:
            if not np.isnan(probability):
                lat, lon = map(np.float32, plane.to_degrees(x, y))
                candidate = np.hypot(lists.places[0] - x, lists.places[1] - y).argmin()
                crowd = lists.features[CROWD, candidate, 0] ** 2
                place = {"lat": lat, "lon": lon, "probability": probability, "crowd_share": crowd}
                rows.append(place | _evidence(x, y, scratch, terms))
        return rows

    return next(iter(replay(posts, geotags, events, settings, describe)), [])


def _evidence(x: float, y: float, scratch: Scratch, terms: list[str]) -> dict:
    ballots = (ballot[:, :count] for ballot, count in zip(scratch.ballots, scratch.voters, strict=True))
    words, visits, others = (ballot[:, np.hypot(ballot[vt.X] - x, ballot[vt.Y] - y) <= HIT_M] for ballot in ballots)
    pulls = np.bincount(words[vt.SOURCE].astype(int), words[vt.PULL])
    strongest = np.argsort(-pulls, kind="stable")[:_WORDS_SHOWN]
    evidence = {
        "words": [terms[term] for term in strongest if pulls[term]],
        "author_visits": visits.shape[1],
        "hours_from_visit": min(visits[vt.SOURCE], default=None),
        "other_posts": np.count_nonzero(others[vt.OWN_POST]),
        "mentioned_visits": np.count_nonzero(others[vt.FRIEND]),
    }
    for event in others[:, others[vt.S2] > 0].T[:1]:
        evidence |= {"cluster_id": int(event[vt.SOURCE]), "s1": event[vt.S1], "s2": event[vt.S2]}
    return evidence
