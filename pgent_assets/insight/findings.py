"""The private results that a report shows."""

import polars as pl

from pgent_assets.home.store import Store
from pgent_assets.planning import products, stages
from pgent_assets.planning.freshness import Freshness
from pgent_assets.release.summary import about_budget
from pgent_lib.catalog import evaluation
from pgent_lib.catalog.events import IS_PLACE
from pgent_lib.catalog.posts import IS_GEOTAG, IS_TO_PLACE, LAT, LON, in_box
from pgent_lib.catalog.release import SANITIZED_GEOCODES
from pgent_lib.core.boxes import Edges
from pgent_lib.report.content import Evaluation, Findings

REASONS = 20
_TOTALS = f"""SELECT count(*) AS posts, count(DISTINCT user_id) AS authors,
    count(*) FILTER ({IS_GEOTAG}) AS geotags, count(*) FILTER ({IS_TO_PLACE}) AS to_place,
    (SELECT count(*) FROM confident_geocodes) AS confident FROM posts"""
_CHECK_IN = r"(?:^I'm at|[ (]@) ([^,()…@\n]{3,60}?)(?:[,()\n]| in | w/ | http|$)"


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
        geotags=_named(
            store,
            f"""SELECT user_id, text, NULL::VARCHAR AS place_name, slot, {LAT} AS lat, {LON} AS lon FROM posts
            WHERE {IS_PLACE} AND {in_box()}""",
            box=list(box or (0, 0, 0, 0)),
        ),
        geocodes=_named(
            store,
            """SELECT user_id, text, place_name, slot, lat, lon, confidence
            FROM geocodes JOIN (SELECT post_id, user_id, text FROM posts) USING (post_id)""",
        ),
        events=store.frame("FROM events ORDER BY event_id"),
        seeds=store.frame("SELECT DISTINCT week, lat, lon FROM seeds ORDER BY ALL"),
        evaluation=Evaluation(scores, curves, calibration, experiments, store.meta("warehouse", evaluation.WARNING)),
        budget=about_budget(store),
        released_slots=store.value("SELECT count(DISTINCT slot) FROM ledger.releases"),
        released_posts=store.value("SELECT count(*) FROM ledger.released_posts"),
        noisy_places=store.value(f"SELECT count(lat) FROM ({SANITIZED_GEOCODES.source})"),
        rejected=store.rows(
            f"SELECT reason, count(*) FROM rejected_rows GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {REASONS}"
        ),
    )


def _named(store: Store, posts: str, **parameters: object) -> pl.DataFrame:
    """Replace each post's author, text and place_name with the `name` of the place that its own text names.

    That is its place_name if the text has it, else the venue of its check-in. A venue that only one author names is
    left out, since it may be their own words.
    """
    text, place = (f"replace(lower(strip_accents({column})), ' ', '')" for column in ("text", "place_name"))
    return store.frame(
        f"""WITH own AS (
            SELECT * EXCLUDE (text, place_name), if(contains({text}, {place}), place_name, NULL) AS place,
                nullif(trim(regexp_extract(text, $check_in, 1)), '') AS venue FROM ({posts})
        ), venues AS (SELECT venue, venue AS shared FROM own GROUP BY venue HAVING count(DISTINCT user_id) > 1)
        SELECT * EXCLUDE (user_id, place, venue, shared), coalesce(place, shared) AS name
        FROM own LEFT JOIN venues USING (venue)""",
        check_in=_CHECK_IN,
        **parameters,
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
