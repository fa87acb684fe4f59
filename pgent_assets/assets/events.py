"""From geotagged posts to local events."""

import dagster as dg

from pgent_assets.assets.by_slot import computed
from pgent_assets.assets.common import check_rows, check_spec, described, guarded, require_posts
from pgent_assets.home.intake import city_of_posts, city_places
from pgent_assets.orchestration.resources import StoreParam
from pgent_assets.planning import products, stages
from pgent_assets.planning.batches import Batch
from pgent_assets.planning.not_places import refresh
from pgent_assets.planning.stage import lineage
from pgent_assets.planning.workers import Task
from pgent_lib.catalog.events import EVENTS, IS_PLACE, NOT_PLACES, is_not_place
from pgent_lib.catalog.posts import LAT, LON
from pgent_lib.events.clusters import find_clusters
from pgent_lib.events.event_detection import detect_events
from pgent_lib.events.keywords import find_burst_keywords, weigh_keywords
from pgent_lib.events.seeds import find_seeds

_POST = "hash(post_id) AS post, hash(user_id) AS author, created_at, posts.slot"
_PLACED_POSTS = f"""
    SELECT {_POST}, {LAT} AS lat, {LON} AS lon, true AS is_geotag FROM posts WHERE {IS_PLACE}
    UNION ALL
    SELECT {_POST}, guess.lat, guess.lon, false FROM posts JOIN confident_geocodes guess USING (post_id)
    WHERE NOT {is_not_place("guess.lat", "guess.lon")}
"""
_TEXTS = "SELECT hash(post_id) AS post, text, tag_kind, tag_name FROM posts WHERE post IN (FROM wanted)"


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


@dg.asset(**described(EVENTS, "findings"), deps=lineage(products.EVENTS), check_specs=[check_spec(EVENTS)])
@guarded
def events(store: StoreParam) -> dg.MaterializeResult:
    settings = store.settings.model_copy(update={"city": city_of_posts(store)})
    places = city_places(store)
    refresh(store)
    rows = detect_events(
        store.frame(_PLACED_POSTS), lambda posts: store.frame(_TEXTS, wanted=posts.to_frame()), places, settings
    )
    with store.transaction():
        store.execute(f"DELETE FROM {EVENTS}")
        store.insert(EVENTS, rows)
        products.record(store, products.EVENTS)
    metadata = {"dagster/row_count": len(rows), "highest score": max(rows["score"], default=0.0)}
    return dg.MaterializeResult(metadata=metadata, check_results=[check_rows(store, EVENTS)])
