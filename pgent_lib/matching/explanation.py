"""Explain a post's geocode: list its candidates, with each kind's evidence within 500 m of each."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from pgent_lib.core.errors import PgentError
from pgent_lib.core.geometry import HIT_M
from pgent_lib.events.slot_events import SlotEvents
from pgent_lib.matching.geocoding import make_ranker, query_runs
from pgent_lib.matching.paper import MAX_CANDIDATES, match_events
from pgent_lib.matching.ranker.candidates import Shortlists
from pgent_lib.matching.ranker.evidence import KINDS
from pgent_lib.matching.ranker.evidence.base import Points, RankerInputs
from pgent_lib.matching.ranker.evidence.words import top_keywords
from pgent_lib.matching.ranker.ranking import Ranker
from pgent_lib.settings import Settings

EXPLANATION = pl.Schema(
    {"rank": pl.Int32(), "lat": pl.Float64(), "lon": pl.Float64(), "probability": pl.Float64()}
    | {"place_name": pl.String()}
    | {name: column for kind in KINDS for name, column in kind.explanation_columns.items()}
)


def explain(
    post_id: str,
    posts: pl.DataFrame,
    geotags: pl.DataFrame,
    events: SlotEvents,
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
    for weeks, queries, history in query_runs(own, geotags, [post["slot"][0]], settings):
        if queries.filter("wanted", post_id=post_id).is_empty():
            break
        if settings.matching.method == "paper":
            matches = match_events(post, history, events.clusters, events.vectors, settings)
            rows = matches.sort("probability", "cluster_id", descending=[True, False])[:MAX_CANDIDATES].to_dicts()
            return _ranked(
                [row | {"event_keywords": top_keywords(events.vectors, post, row["cluster_id"])} for row in rows]
            )
        ranker = make_ranker(RankerInputs(history, events, places, settings), models, weeks)
        return explain_ranking(queries.with_columns(wanted=pl.col("post_id") == post_id), ranker)
    return _ranked([])


def explain_ranking(posts: pl.DataFrame, ranker: Ranker) -> pl.DataFrame:
    """The ranker's candidates for the one post whose column `wanted` is true."""
    post, generator = posts.filter("wanted"), ranker.generator

    def describe(slot: int, lists: Shortlists, found_by_kind: list[Points]) -> list[dict]:
        rows = []
        xs, ys, chances = ranker.best_candidates(slot, lists)[:, 0]
        chances *= ranker.chance_of_being_here(
            post["text"], ranker.named_sites(found_by_kind, xs[:1], ys[:1]), chances[:1]
        )
        for x, y, probability in zip(xs, ys, chances, strict=True):
            if np.isnan(probability):
                break
            lat, lon = map(np.float32, ranker.inputs.plane.to_degrees(x, y))
            row = {"lat": lat, "lon": lon, "probability": probability}
            sites = ranker.named_sites(found_by_kind, x[None], y[None])
            row["place_name"] = ranker.place_names(sites, [lat], [lon], [probability]).item()
            roots = lists.features[:, np.hypot(lists.places[0] - x, lists.places[1] - y).argmin(), 0]
            values = roots * abs(roots)
            for kind, found in zip(generator.evidence, found_by_kind, strict=True):
                points = found.points[slice(*found.spans[0])]
                own = values[generator.layout.features_of[type(kind)]]
                near = points[np.hypot(points["x"] - x, points["y"] - y) <= HIT_M]
                row |= kind.explain(post, near, dict(zip(kind.candidate_features, own, strict=True)))
            rows.append(row)
        return rows

    return _ranked(generator.run(posts, describe)[0])


def in_words(candidate: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield the name and sentence of each kind of evidence that supports one row of an explanation."""
    values = {name: ", ".join(fact) if isinstance(fact, list) else fact for name, fact in candidate.items()}
    for kind in KINDS:
        if kind.explanation_columns and values[next(iter(kind.explanation_columns))]:
            yield kind.name, kind.sentence.format_map(values)


def _ranked(rows: list[dict]) -> pl.DataFrame:
    return pl.DataFrame([row | {"rank": rank} for rank, row in enumerate(rows, 1)], EXPLANATION)
