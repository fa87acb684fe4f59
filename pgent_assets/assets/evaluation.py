"""Accuracy on the home's own data. It reads the posts and the gazetteer, and releases nothing."""

import dagster as dg
import polars as pl
from pydantic import Field

from pgent_assets.assets.common import Results, materialized, table_assets
from pgent_assets.home.input_state import city_of_posts, city_places, require_city, require_evidence
from pgent_assets.home.store import Store
from pgent_assets.orchestration.resources import StoreParam
from pgent_assets.planning import products
from pgent_assets.planning.stages import lineage
from pgent_assets.planning.timeline import Timeline
from pgent_lib.catalog.evaluation import SCORES, TABLES, WARNING
from pgent_lib.catalog.posts import IS_GEOTAG, IS_TO_PLACE, SEEN
from pgent_lib.evaluation.evaluate import evaluate
from pgent_lib.evaluation.holdout import TooFewGeotagsError
from pgent_lib.evaluation.metrics import Evaluation, hit_rates, sample, stranger_share, warning_about


class EvaluationConfig(dg.Config):
    sweeps: bool = Field(False, description="Also run the slow sweeps over keywords and clustering.")


@table_assets(TABLES, "evaluation", lineage(products.EVALUATION))
def evaluation(config: EvaluationConfig, store: StoreParam) -> Results:
    store.on_progress(SCORES.name, 0, 1)
    try:
        frames = _evaluate(store, config.sweeps)
        warning = warning_about(frames.scores, store.settings.matching.method)
    except TooFewGeotagsError as too_few:  # the usual archive, not a failure
        frames, warning = Evaluation(*(table.schema().to_frame() for table in TABLES)), str(too_few)
    products.save(store, products.EVALUATION, dict(zip(TABLES, frames, strict=True)), **{WARNING: warning or ""})
    store.on_progress(SCORES.name, 1, 1)
    headline = _headline(frames.scores) | ({"warning": warning} if warning else {})
    for table in TABLES:
        yield materialized(store, table, headline if table is SCORES else None)


def _headline(scores: pl.DataFrame) -> dict:
    rates = scores.filter(author_group="all", metric="hit_500m").select("method", "value").rows()
    if not rates:
        return {}
    return {f"hit rate: {method}": round(rate, 3) for method, rate in rates} | {
        "sample: ranker": sample(hit_rates(scores, "ranker")["all"]),
        "posts by authors with no geotag": round(stranger_share(scores), 3),
    }


def _evaluate(store: Store, sweeps: bool) -> Evaluation:
    require_evidence(store)
    require_city(store, by="The evaluation")
    timeline = Timeline(store)
    last = timeline.name(timeline.periods()[-1][-1])
    settings = store.settings.model_copy(update={"city": city_of_posts(store)})
    # Only authors who geotag can be tested. Of everyone else's posts, the number is enough.
    testable = f"user_id IN (SELECT user_id FROM posts WHERE {IS_GEOTAG})"
    posts = store.frame(
        f"SELECT {SEEN} FROM posts WHERE slot <= $last AND ({IS_GEOTAG} OR {IS_TO_PLACE} AND {testable})", last=last
    )
    others = store.value(
        f"SELECT count(*) FROM posts WHERE slot <= $last AND {IS_TO_PLACE} AND NOT {testable}", last=last
    )
    places = city_places(store)
    return evaluate(posts, settings, places, more_strangers=others, sweeps=sweeps)
