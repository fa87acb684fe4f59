"""The private results that a report shows."""

from pgent_assets.home.store import Store
from pgent_assets.planning import products, stages
from pgent_assets.planning.freshness import Freshness
from pgent_assets.release.summary import spending_bands
from pgent_lib.catalog import evaluation
from pgent_lib.catalog.events import IS_PLACE
from pgent_lib.catalog.posts import IS_GEOTAG, IS_TO_PLACE, LAT, LON
from pgent_lib.core.boxes import Edges
from pgent_lib.core.session import in_box
from pgent_lib.report.content import Evaluation, Findings

REASONS = 20
_TOTALS = f"""SELECT count(*) AS posts, count(DISTINCT user_id) AS authors,
    count(*) FILTER ({IS_GEOTAG}) AS geotags, count(*) FILTER ({IS_TO_PLACE}) AS to_place,
    (SELECT count(*) FROM confident_geocodes) AS confident FROM posts"""


def read(store: Store, box: Edges | None) -> Findings:
    states = {own.name: products.state(store, own) for own in (products.EVENTS, products.COUNTS, products.EVALUATION)}
    tables = evaluation.SCORES, evaluation.CURVES, evaluation.CALIBRATION, evaluation.EXPERIMENTS
    scores, curves, calibration, experiments = (store.frame(f"FROM {table}") for table in tables)
    return Findings(
        totals=store.frame(_TOTALS).row(0, named=True),
        states=states | {stage.name: _state(store, stage) for stage in (stages.GEOCODES, stages.SEEDS)},
        method=store.settings.matching.method,
        min_confidence=_least_confidence(store),
        timeline=store.frame("SELECT slot, posts FROM slot_inputs"),
        geotags=store.frame(
            f"SELECT slot, {LAT} AS lat, {LON} AS lon FROM posts WHERE {IS_PLACE} AND {in_box()}",
            box=list(box or (0, 0, 0, 0)),
        ),
        geocodes=store.frame("SELECT slot, lat, lon, confidence FROM geocodes"),
        events=store.frame("FROM events ORDER BY event_id"),
        seeds=store.frame("SELECT DISTINCT week, lat, lon FROM seeds ORDER BY ALL"),
        evaluation=Evaluation(scores, curves, calibration, experiments, store.meta("warehouse", evaluation.WARNING)),
        spending=spending_bands(store),
        released_slots=store.value("SELECT count(DISTINCT slot) FROM ledger.releases"),
        released_posts=store.value("SELECT count(*) FROM ledger.released_posts"),
        rejected=store.rows(
            f"SELECT reason, count(*) FROM rejected_rows GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {REASONS}"
        ),
    )


def _least_confidence(store: Store) -> float:
    """The paper's matcher has a threshold for each slot, so the lowest score that passed one stands in."""
    passed = store.value("SELECT floor(100 * min(confidence)) / 100 FROM geocodes WHERE above_threshold")
    return store.settings.matching.min_confidence if passed is None else passed


def _state(store: Store, stage: stages.Stage) -> products.State:
    """Stale if any slot is stale, or if only some have run."""
    freshness = Freshness(store)
    if not freshness.recorded(stage):
        return "missing"
    return "stale" if freshness.outdated(stage, freshness.timeline.closed_slots()) else "done"
