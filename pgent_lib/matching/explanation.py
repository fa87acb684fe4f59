"""Why a post got its geocode: the candidates, and what each kind of evidence has within 500 m of each."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from pgent_lib.core.errors import PgentError
from pgent_lib.core.geometry import HIT_M
from pgent_lib.events.detection import Events
from pgent_lib.matching.geocoding import cases, judge_of
from pgent_lib.matching.paper import MAX_CANDIDATES, match_events
from pgent_lib.matching.ranker.answers import Judge, name_places, sites_named
from pgent_lib.matching.ranker.evidence import KINDS
from pgent_lib.matching.ranker.evidence.events import top_keywords
from pgent_lib.matching.ranker.evidence.kind import Ballot, Known
from pgent_lib.matching.ranker.replay import Replay
from pgent_lib.matching.ranker.shortlists import Shortlists
from pgent_lib.settings import Settings

EXPLANATION = pl.Schema(
    {"rank": pl.Int32(), "lat": pl.Float64(), "lon": pl.Float64(), "probability": pl.Float64()}
    | {"place_name": pl.String()}
    | {name: column for kind in KINDS for name, column in kind.facts.items()}
)


def explain(
    post_id: str,
    posts: pl.DataFrame,
    geotags: pl.DataFrame,
    events: Events,
    models: pl.DataFrame,
    settings: Settings,
    places: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """The candidates that `geocode` gives this post, best first, from the same inputs. No rows if it has no geocode.

    The paper's matcher fills only the columns about events.
    """
    post = posts.filter(pl.col("post_id") == post_id)
    if post.is_empty():
        raise PgentError(f"No post without a geotag has the id {post_id}. Take a post_id from the geocodes table.")
    own = posts.join(post, on="user_id", how="semi")
    for weeks, questions, history in cases(own, geotags, [post["slot"][0]], settings):
        if questions.filter("wanted", post_id=post_id).is_empty():
            break
        if settings.matching.method == "paper":
            matches = match_events(post, history, events.clusters, events.vectors, settings)
            rows = matches.sort("probability", "cluster_id", descending=[True, False])[:MAX_CANDIDATES].to_dicts()
            return _ranked(
                [row | {"event_keywords": top_keywords(events.vectors, post, row["cluster_id"])} for row in rows]
            )
        judge = judge_of(models, weeks, settings)
        replay = Replay(Known(history, events, places, settings), judge.weights)
        return explain_ranking(questions.with_columns(wanted=pl.col("post_id") == post_id), replay, judge)
    return _ranked([])


def explain_ranking(posts: pl.DataFrame, replay: Replay, judge: Judge) -> pl.DataFrame:
    """The ranker's candidates for the one post whose column `wanted` is true."""
    post = posts.filter("wanted")

    def describe(slot: int, lists: Shortlists, ballots: list[Ballot]) -> list[dict]:
        rows = []
        for x, y, probability in judge.answer(slot, lists)[:, 0].T:
            if np.isnan(probability):
                break
            lat, lon = map(np.float32, replay.known.plane.to_degrees(x, y))
            row = {"lat": lat, "lon": lon, "probability": probability}
            sites = sites_named(replay, ballots, x[None], y[None])
            row["place_name"] = name_places(replay, sites, [lat], [lon], [probability]).item()
            roots = lists.features[:, np.hypot(lists.places[0] - x, lists.places[1] - y).argmin(), 0]
            for kind, ballot in zip(replay.evidence, ballots, strict=True):
                voters = ballot.voters[slice(*ballot.spans[0])]
                measures = dict(
                    zip(kind.measures, (roots * abs(roots))[replay.layout.measures_of[type(kind)]], strict=True)
                )
                row |= kind.explain(post, voters[np.hypot(voters["x"] - x, voters["y"] - y) <= HIT_M], measures)
            rows.append(row)
        return rows

    return _ranked(replay.run(posts, describe)[0])


def in_words(candidate: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """The name and sentence of each kind of evidence that has something to say of one row of an explanation."""
    facts = {name: ", ".join(fact) if isinstance(fact, list) else fact for name, fact in candidate.items()}
    for kind in KINDS:
        if kind.facts and facts[next(iter(kind.facts))]:
            yield kind.name, kind.sentence.format_map(facts)


def _ranked(rows: list[dict]) -> pl.DataFrame:
    return pl.DataFrame([row | {"rank": rank} for rank, row in enumerate(rows, 1)], EXPLANATION)
