"""The assets from posts to geocodes: one for each stage in `planning/stages.py`, and `not_places` and `events`."""

from collections.abc import Callable
from typing import Any

import dagster as dg
import numpy as np
from pydantic import Field

from pgent_assets.assets import spending
from pgent_assets.assets.common import check_rows, check_spec, described, guarded, require_posts
from pgent_assets.assets.picture import bars
from pgent_assets.home.intake import city_of_posts, city_places
from pgent_assets.home.store import Store
from pgent_assets.orchestration import pipeline
from pgent_assets.orchestration.graph import Partitioning, numbers_in
from pgent_assets.orchestration.internals import (
    CODE_VERSION,
    RECORDED_IN_BULK,
    RESUMING,
    SLOT_ROWS,
    TOTAL_ROWS,
    event_log,
)
from pgent_assets.orchestration.mirror import slot_records
from pgent_assets.orchestration.resources import PreparedParam, PreviewsParam, StoreParam
from pgent_assets.planning import products, stages
from pgent_assets.planning.batches import Batch, Task, compute_slots
from pgent_assets.planning.freshness import Freshness
from pgent_assets.planning.not_places import refresh
from pgent_assets.planning.stages import Stage, ancestors, lineage
from pgent_assets.release import posts
from pgent_assets.release.proposal import Proposal
from pgent_lib.catalog.events import BY_BOT, EVENTS, IS_PLACE, NOT_PLACES, on_town_tag
from pgent_lib.catalog.posts import LAT, LON
from pgent_lib.events.clusters import find_clusters
from pgent_lib.events.happenings import find_happenings
from pgent_lib.events.keywords import find_burst_keywords
from pgent_lib.events.seeds import find_seeds
from pgent_lib.events.vectors import weigh_keywords
from pgent_lib.matching.geocoding import geocode
from pgent_lib.matching.models import fit_models
from pgent_lib.privacy.alpha_set import draw_from_alpha_sets

Define = Callable[[Partitioning], dg.AssetsDefinition]


_POST = "hash(post_id) AS post, hash(user_id) AS author, created_at, posts.slot"
_PLACED_POSTS = f"""
    SELECT {_POST}, {LAT} AS lat, {LON} AS lon, true AS is_geotag FROM posts WHERE {IS_PLACE}
    UNION ALL
    SELECT {_POST}, guess.lat, guess.lon, false FROM posts JOIN confident_geocodes guess USING (post_id)
    WHERE NOT {BY_BOT} AND NOT {on_town_tag("guess.lat", "guess.lon")}
"""
_TEXTS = "SELECT hash(post_id) AS post, text, tag_kind, tag_name FROM posts WHERE post IN (FROM wanted)"


class SlotConfig(dg.Config):
    only_outdated: bool = Field(False, description="Leave the slots that are up to date as they are.")


class ReleaseConfig(SlotConfig, spending.SpendConfig):
    release_again: bool = Field(False, description="Draw anew for released slots, and charge their authors again.")


def computed(stage: Stage) -> Callable[[Callable[[Batch], Task]], Define]:
    """Make a stage's asset from a function that gives each batch's library call."""

    def decorate(task_for: Callable[[Batch], Task]) -> Define:
        @guarded
        def compute(context: dg.AssetExecutionContext, config: SlotConfig, store: StoreParam) -> dg.MaterializeResult:
            slots = numbers_in(context.partition_key_range)
            freshness = _prepare(store, stage, slots)
            keeps_finished = config.only_outdated or RESUMING in context.run.tags
            compute_slots(freshness, stage, freshness.outdated(stage, slots) if keeps_finished else slots, task_for)
            return _result(context, freshness, stage, slots)

        return lambda partitioning: dg.asset(
            **described(stage.table, stage.group),
            deps=lineage(stage),
            partitions_def=partitioning.partitions,
            backfill_policy=dg.BackfillPolicy.single_run(),
            code_version=None if partitioning.versions is None else partitioning.versions[stage],
            check_specs=[check_spec(stage.table)],
        )(compute)

    return decorate


@dg.asset(**described(NOT_PLACES, "events"), deps=lineage(products.NOT_PLACES), check_specs=[check_spec(NOT_PLACES)])
@guarded
def not_places(store: StoreParam) -> dg.MaterializeResult:
    require_posts(store, by=NOT_PLACES.name)
    refresh(store)
    ((towns, bots, geotags),) = store.rows(f"SELECT count(point), count(user_id), sum(posts) FROM {NOT_PLACES}")
    metadata = {"dagster/row_count": towns + bots, "town tags": towns, "bots": bots, "their geotags": geotags or 0}
    return dg.MaterializeResult(metadata=metadata, check_results=[check_rows(store, NOT_PLACES)])


@computed(stages.SEEDS)
def seeds(batch: Batch) -> Task:
    return Task(find_seeds, batch.geotags(), batch.weeks, batch.settings)


@computed(stages.CLUSTERS)
def clusters(batch: Batch) -> Task:
    return Task(find_clusters, batch.geotags(), batch.read(stages.SEEDS), batch.slots, batch.settings)


@computed(stages.BURST_KEYWORDS)
def burst_keywords(batch: Batch) -> Task:
    return Task(find_burst_keywords, batch.geotags(), batch.read(stages.CLUSTERS), batch.settings)


@computed(stages.EVENT_VECTORS)
def event_vectors(batch: Batch) -> Task:
    clusters, keywords = batch.read(stages.CLUSTERS), batch.read(stages.BURST_KEYWORDS)
    return Task(weigh_keywords, batch.geotags(), clusters, keywords, batch.settings)


@computed(stages.MATCHER_MODELS)
def matcher_models(batch: Batch) -> Task:
    return Task(fit_models, batch.geotags(), batch.weeks, batch.settings, batch.places())


@computed(stages.GEOCODES)
def geocodes(batch: Batch) -> Task:
    return Task(geocode, *batch.matcher_inputs(), batch.slots, batch.settings, batch.places())


@computed(stages.ALPHA_SET_GEOCODES)
def alpha_set_geocodes(batch: Batch) -> Task:
    return Task(draw_from_alpha_sets, batch.read(stages.GEOCODES), batch.settings.paper, np.random.default_rng())


@dg.asset(**described(EVENTS, "findings"), deps=lineage(products.EVENTS), check_specs=[check_spec(EVENTS)])
@guarded
def events(store: StoreParam) -> dg.MaterializeResult:
    settings = store.settings.model_copy(update={"city": city_of_posts(store)})
    places = city_places(store)
    refresh(store)
    rows = find_happenings(
        store.frame(_PLACED_POSTS), lambda posts: store.frame(_TEXTS, wanted=posts.to_frame()), places, settings
    )
    with store.transaction():
        store.execute(f"DELETE FROM {EVENTS}")
        store.insert(EVENTS, rows)
        products.record(store, products.EVENTS)
    metadata = {"dagster/row_count": len(rows), "highest score": max(rows["score"], default=0.0)}
    return dg.MaterializeResult(metadata=metadata, check_results=[check_rows(store, EVENTS)])


def sanitized_geocodes(partitioning: Partitioning) -> dg.AssetsDefinition:
    stage = stages.SANITIZED_GEOCODES

    @dg.multi_asset(
        name=stage.name,
        specs=[
            spending.released_spec(
                stage.table, stage.group, deps=lineage(stage), partitions_def=partitioning.partitions
            )
        ],
        backfill_policy=dg.BackfillPolicy.single_run(),
        check_specs=[check_spec(stage.table)],
    )
    @guarded
    def compute(
        context: dg.AssetExecutionContext,
        config: ReleaseConfig,
        store: StoreParam,
        prepared: PreparedParam,
        previews: PreviewsParam,
    ) -> spending.Results:
        slots = numbers_in(context.partition_key_range)

        def propose() -> Proposal:
            freshness = _prepare(store, stage, slots)
            todo = freshness.outdated(stage, slots) if config.only_outdated else slots
            return posts.propose(freshness, todo, again=config.release_again)

        if spending.release(store, config, propose, prepared, previews):
            freshness = Freshness(store)
            with store.ledger_transaction(revise=False):
                freshness.record(stage, slots)
            yield _result(context, freshness, stage, slots)
        else:
            yield _check_slots(Freshness(store), stage, slots)

    return compute


def _prepare(store: Store, stage: Stage, slots: list[int]) -> Freshness:
    """Bring the same slots of the stages upstream up to date."""
    require_posts(store, by=stage.name)
    freshness = Freshness(store)
    if not stage.is_release:  # a release computes all that it needs, as its command does
        for upstream in stage.upstream:
            freshness.require(upstream, freshness.tally(upstream, slots).missing, by=stage.name)
    pipeline.catch_up(freshness, ancestors(stage), slots)
    store.on_progress(stage.name, 0, 1)
    return freshness


def _check_slots(freshness: Freshness, stage: Stage, slots: list[int]) -> dg.AssetCheckResult:
    store = freshness.store
    bounds = Batch(store, freshness.timeline, stage, slots).bounds
    with store.reading(stage.table.database):
        return check_rows(store, stage.table, "slot BETWEEN $first AND $last", **bounds)


def _result(
    context: dg.AssetExecutionContext, freshness: Freshness, stage: Stage, slots: list[int]
) -> dg.MaterializeResult:
    """Check the slots that were just written, and describe them to Dagster."""
    freshness.store.on_progress(stage.name, 1, 1)
    check = _check_slots(freshness, stage, slots)
    if not check.passed and not stage.is_release:
        freshness.invalidate(stage, slots)  # or the next run would build on them
    return dg.MaterializeResult(**_record(context, freshness, stage, slots), check_results=[check])


def _record(context: dg.AssetExecutionContext, freshness: Freshness, stage: Stage, slots: list[int]) -> dict[str, Any]:
    """Record all slots but the last in bulk. Returns the last one's fields, for Dagster to record."""
    records, log = slot_records(freshness, stage, slots, context.run), event_log(context.instance)
    last = records.pop() if records and records[-1].partition == context.partition_key_range.end else None
    tags = {CODE_VERSION: freshness.versions[stage]}  # the first run settles the city after Dagster has loaded
    if log:
        log.store_slots(records)
        tags[RECORDED_IN_BULK] = "true"
    if not last:
        return {"tags": tags}
    metadata: dict[str, Any] = {TOTAL_ROWS: last.total_rows}
    if log or not records:  # otherwise Dagster would repeat it for every slot
        metadata[SLOT_ROWS] = last.rows
    if log and records:
        counts = [record.rows for record in (*records, last)]
        metadata["rows in this run"] = bars(counts, "Rows a slot", records[0].partition, last.partition)
    return {"tags": tags, "metadata": metadata, "data_version": dg.DataVersion(last.data_version)}
