"""The assets from posts to geocodes: one for each stage in `planning/stages.py`, and `not_places` and `events`."""

import dagster as dg
import numpy as np
import polars as pl
from pydantic import Field

from pgent_assets.assets import spending
from pgent_assets.assets.common import Results, check_rows, materialized, require_posts, table_assets
from pgent_assets.home import region
from pgent_assets.home.input_state import city_of_posts, city_places, mention_places, require_city
from pgent_assets.home.store import Store
from pgent_assets.orchestration import pipeline
from pgent_assets.orchestration.graph import numbers_in
from pgent_assets.orchestration.internals import RESUMING
from pgent_assets.orchestration.mirror import record_slots
from pgent_assets.orchestration.resources import PreparedParam, PreviewsParam, StoreParam
from pgent_assets.planning import products, stages
from pgent_assets.planning.batches import Batch, Task, begin_early, compute_slots
from pgent_assets.planning.freshness import Freshness
from pgent_assets.planning.not_places import refresh
from pgent_assets.planning.stages import Stage, Versions, ancestors, lineage
from pgent_assets.planning.timeline import Timeline
from pgent_assets.release import posts
from pgent_assets.release.proposal import Proposal
from pgent_lib.catalog.events import EVENTS, IS_PLACE, NOT_PLACES, is_not_place
from pgent_lib.catalog.posts import LAT, LON
from pgent_lib.events.clusters import find_clusters
from pgent_lib.events.event_detection import detect_events
from pgent_lib.events.keywords import find_burst_keywords, weigh_keywords
from pgent_lib.events.seeds import find_seeds
from pgent_lib.matching.geocoding import fit_models, geocode
from pgent_lib.privacy.alpha_set import draw_from_alpha_sets

_POST = "hash(post_id) AS post, hash(user_id) AS author, created_at, posts.slot"
_PLACED_POSTS = f"""
    SELECT {_POST}, {LAT} AS lat, {LON} AS lon, true AS is_geotag FROM posts WHERE {IS_PLACE}
    UNION ALL
    SELECT {_POST}, guess.lat, guess.lon, false FROM posts JOIN confident_geocodes guess USING (post_id)
    WHERE NOT {is_not_place("guess.lat", "guess.lon")}
"""
_TEXTS = "SELECT hash(post_id) AS post, text, tag_kind, tag_name FROM posts WHERE post IN (FROM wanted)"
# It needs nothing from the four stages of events, so it is computed beside them and written after them.
_BESIDE = stages.MATCHER_MODELS


class SlotConfig(dg.Config):
    only_outdated: bool = Field(False, description="Leave the slots that are up to date as they are.")


class ReleaseConfig(SlotConfig, spending.SpendConfig):
    release_again: bool = Field(False, description="Draw anew for released slots, and charge their authors again.")


def task_for(batch: Batch) -> Task:
    """The library call that computes a batch of a private stage."""
    settings, read = batch.settings, batch.read
    match batch.stage:
        case stages.MENTIONS:
            labels, places = region.in_force(batch.store), mention_places(batch.store)
            return Task(_find_mentions, batch.texts(), labels, places, settings.mentions.weights_file)
        case stages.SEEDS:
            return Task(find_seeds, batch.geotags(), batch.weeks, settings)
        case stages.CLUSTERS:
            return Task(find_clusters, batch.geotags(), read(stages.SEEDS), batch.slots, settings)
        case stages.BURST_KEYWORDS:
            return Task(find_burst_keywords, batch.geotags(), read(stages.CLUSTERS), settings)
        case stages.EVENT_VECTORS:
            return Task(weigh_keywords, batch.geotags(), read(stages.CLUSTERS), read(stages.BURST_KEYWORDS), settings)
        case stages.MATCHER_MODELS:
            return Task(fit_models, batch.geotags(), batch.weeks, settings, batch.places())
        case stages.GEOCODES:
            return Task(geocode, *batch.matcher_inputs(), batch.slots, settings, batch.places())
        case stages.ALPHA_SET_GEOCODES:
            return Task(draw_from_alpha_sets, read(stages.GEOCODES), settings.paper, np.random.default_rng())
    raise NotImplementedError(batch.stage.name)


def _find_mentions(
    posts: pl.DataFrame, labels: tuple[str, ...], places: pl.DataFrame | None, weights_file: str | None
) -> pl.DataFrame:
    from pgent_lib.geoparsing.geoparser import Geoparser  # a city's run may never need it

    return Geoparser(labels, places, weights_file).mentions(posts)


@table_assets([NOT_PLACES], "events", lineage(products.NOT_PLACES))
def not_places(store: StoreParam) -> Results:
    require_posts(store, by=NOT_PLACES.name)
    require_city(store, by=NOT_PLACES.name, with_evidence=False)
    refresh(store)
    ((towns, bots, geotags),) = store.rows(f"SELECT count(point), count(user_id), sum(posts) FROM {NOT_PLACES}")
    yield materialized(store, NOT_PLACES, {"town tags": towns, "bots": bots, "their geotags": geotags or 0})


@table_assets([EVENTS], "findings", lineage(products.EVENTS))
def events(store: StoreParam) -> Results:
    require_city(store, by=EVENTS.name, with_evidence=False)
    settings = store.settings.model_copy(update={"city": city_of_posts(store)})
    places = city_places(store)
    refresh(store)
    rows = detect_events(
        store.frame(_PLACED_POSTS), lambda posts: store.frame(_TEXTS, wanted=posts.to_frame()), places, settings
    )
    products.save(store, products.EVENTS, {EVENTS: rows})
    yield materialized(store, EVENTS, {"highest score": max(rows["score"], default=0.0)})


def stage_asset(stage: Stage, partitions: dg.PartitionsDefinition, versions: Versions | None) -> dg.AssetsDefinition:
    """`versions` is None while the home's settings cannot be read. A release has none, so that it is never stale."""

    def compute(context: dg.AssetExecutionContext, config: SlotConfig, store: StoreParam) -> Results:
        slots = numbers_in(context.partition_key_range)
        before = Timeline(store).closed_slots()
        freshness = _prepare(store, stage, slots)
        if set(before).issubset(slots):  # the time zone of a region that was just found can add a slot at either end
            pipeline.catch_up(freshness, [stage], sorted(set(freshness.timeline.closed_slots()).difference(slots)))
        if stage is stages.SEEDS and dg.AssetKey(_BESIDE.name) in context.job_def.asset_layer.executable_asset_keys:
            begin_early(freshness, _BESIDE, slots, task_for)
        keeps_finished = config.only_outdated or RESUMING in context.run.tags
        compute_slots(freshness, stage, freshness.outdated(stage, slots) if keeps_finished else slots, task_for)
        yield _result(context, freshness, stage, slots)

    return table_assets(
        [stage.table],
        stage.group,
        lineage(stage),
        partitions_def=partitions,
        backfill_policy=dg.BackfillPolicy.single_run(),
        op_tags={"dagster/priority": "-1"} if stage is _BESIDE else None,
        code_version=None if versions is None or stage.is_release else versions[stage],
    )(_release_slots if stage.is_release else compute)


def _release_slots(
    config: ReleaseConfig, store: StoreParam, prepared: PreparedParam, previews: PreviewsParam
) -> Results:
    stage, context = stages.SANITIZED_GEOCODES, dg.AssetExecutionContext.get()
    slots = numbers_in(context.partition_key_range)

    def propose() -> Proposal:
        freshness = _prepare(store, stage, slots)
        todo = freshness.outdated(stage, slots) if config.only_outdated else slots
        return posts.propose(freshness, todo, again=config.release_again)

    if not spending.release(store, config, propose, prepared, previews):
        yield check_rows(store, stage.table)
        return
    freshness = Freshness(store)
    with store.ledger_transaction(revise=False):
        freshness.record(stage, slots)
    yield _result(context, freshness, stage, slots)


def _prepare(store: Store, stage: Stage, slots: list[int]) -> Freshness:
    """Bring the same slots of the stages upstream up to date."""
    if stage is stages.MENTIONS:
        pipeline.want_mentions(store)
    require_posts(store, by=stage.name)
    if stage.needs_city:
        require_city(store, by=stage.name, with_evidence=stage.is_release)
    freshness = Freshness(store)
    if not stage.is_release:  # a release computes all that it needs, as its command does
        for upstream in stage.upstream:
            freshness.require(upstream, freshness.tally(upstream, slots).missing, by=stage.name)
    pipeline.catch_up(freshness, ancestors(stage), slots)
    store.on_progress(stage.name, 0, 1)
    return freshness


def _result(
    context: dg.AssetExecutionContext, freshness: Freshness, stage: Stage, slots: list[int]
) -> dg.MaterializeResult:
    """Check the slots that were just written, and describe them to Dagster."""
    store = freshness.store
    store.on_progress(stage.name, 1, 1)
    bounds = Batch(store, freshness.timeline, stage, slots).bounds
    check = check_rows(store, stage.table, "slot BETWEEN $first AND $last", **bounds)
    if not check.passed and not stage.is_release:
        freshness.invalidate(stage, slots)  # or the next run would build on them
    return dg.MaterializeResult(**record_slots(context, freshness, stage, slots), check_results=[check])
