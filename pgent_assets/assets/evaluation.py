"""Accuracy on the home's own data. It reads `posts` alone, and writes neither the ledger nor the public file."""

import datetime as dt

import dagster as dg
from dagster import MaterializeResult as Result
from pydantic import Field

from pgent_assets.assets.common import check_rows, check_spec, described, guarded
from pgent_assets.home.intake import city_of_posts, require_evidence
from pgent_assets.home.store import Store
from pgent_assets.orchestration.resources import StoreParam
from pgent_assets.planning.freshness import evaluation_fingerprint
from pgent_assets.planning.timeline import Timeline
from pgent_lib.catalog.evaluation import CALIBRATION, CURVES, EXPERIMENTS, SCORES, TABLES
from pgent_lib.catalog.posts import IS_GEOTAG, IS_TO_PLACE, SEEN
from pgent_lib.evaluation.evaluate import Evaluation, evaluate
from pgent_lib.evaluation.trial import MAX_WEEKS


class EvaluationConfig(dg.Config):
    sweeps: bool = Field(False, description="Also run the slow sweeps over keywords and clustering.")


@dg.multi_asset(
    specs=[dg.AssetSpec(**described(table, "evaluation"), deps=["posts"]) for table in TABLES],
    check_specs=[check_spec(SCORES)],
)
@guarded
def evaluation(config: EvaluationConfig, store: StoreParam) -> tuple[Result, Result, Result, Result]:
    store.on_progress(SCORES.name, 0, 1)
    frames = _evaluate(store, config.sweeps)
    with store.transaction():
        for table, frame in zip(TABLES, frames, strict=True):
            store.execute(f"DELETE FROM {table}")
            store.insert(table, frame)
        store.set_meta("warehouse", "evaluation_fingerprint", evaluation_fingerprint(store))
    store.on_progress(SCORES.name, 1, 1)
    hit_rates = frames.scores.filter(author_group="all", metric="hit_500m").select("method", "value")
    headline = {f"hit rate: {method}": rate for method, rate in hit_rates.rows()}
    return (
        Result(asset_key=SCORES.name, metadata=headline, check_results=[check_rows(store, SCORES)]),
        Result(asset_key=CURVES.name),
        Result(asset_key=CALIBRATION.name),
        Result(asset_key=EXPERIMENTS.name),
    )


def _evaluate(store: Store, sweeps: bool) -> Evaluation:
    require_evidence(store)
    timeline = Timeline(store)
    last = timeline.name(timeline.periods()[-1][-1])
    posts = store.frame(
        f"SELECT {SEEN} FROM posts WHERE slot <= $last AND ({IS_GEOTAG} OR {IS_TO_PLACE} AND slot >= $recent)",
        last=last,
        recent=last - dt.timedelta(weeks=MAX_WEEKS + 1),
    )
    return evaluate(posts, store.settings.model_copy(update={"city": city_of_posts(store)}), sweeps=sweeps)
