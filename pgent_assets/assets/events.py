"""From geotagged posts to local events."""

import dagster as dg

from pgent_assets.assets.by_slot import computed
from pgent_assets.assets.common import check_rows, check_spec, described, guarded
from pgent_assets.orchestration.resources import StoreParam
from pgent_assets.planning import products, stages
from pgent_assets.planning.batches import Batch
from pgent_assets.planning.not_places import refresh
from pgent_assets.planning.stage import lineage
from pgent_assets.planning.workers import Task
from pgent_lib.catalog.events import NOT_PLACES
from pgent_lib.events.clusters import find_clusters
from pgent_lib.events.keywords import find_burst_keywords
from pgent_lib.events.seeds import find_seeds
from pgent_lib.events.vectors import weigh_keywords


@dg.asset(**described(NOT_PLACES, "events"), deps=lineage(products.NOT_PLACES), check_specs=[check_spec(NOT_PLACES)])
@guarded
def not_places(store: StoreParam) -> dg.MaterializeResult:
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
